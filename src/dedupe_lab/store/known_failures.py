"""What reviewers read of a library: the failures that were looked up, with their diagnoses."""

from typing import Any

from dedupe_lab.store.database import Session, among
from dedupe_lab.store.diagnoses import REUSED, WRONG, current
from dedupe_lab.store.schema import INT
from dedupe_lab.store.suggestions import holding_words, page
from dedupe_lab.text.normalize import clean

# A failure that was answered with another's diagnosis is listed under that one.
_UNANSWERED = f"""number NOT IN (SELECT failure FROM diagnoses) AND number NOT IN (
    SELECT failure FROM lookups WHERE {REUSED} AND number NOT IN {WRONG}
)"""
_DIAGNOSED = "number IN (SELECT failure FROM diagnoses)"


def numbers(
    session: Session, diagnosed: bool, search: str, limit: int, offset: int
) -> tuple[list[int], dict[bool, int]]:
    """A page of failures, the newest first, and how many the search finds with and without a diagnosis."""
    values: list[Any] = []
    found = "TRUE"
    if words := clean(search):
        values.append(words.lower())
        said = "SELECT failure FROM diagnoses WHERE strpos(lower(diagnosis), $1) > 0"
        found = f"(number IN ({said}) OR {holding_words(words, values, 'failure_id')})"
    rows = session.run(
        f"""WITH found AS MATERIALIZED (SELECT number FROM failures WHERE {found}),
        listed AS MATERIALIZED (
            SELECT number, TRUE AS diagnosed FROM found WHERE {_DIAGNOSED}
            UNION ALL SELECT number, FALSE FROM found WHERE {_UNANSWERED}
        )
        SELECT diagnosed, count(*), NULL FROM listed GROUP BY diagnosed UNION ALL (
            SELECT diagnosed, NULL, number FROM listed WHERE diagnosed = {diagnosed!r}
            ORDER BY number DESC {page(limit, offset)}
        )""",
        *values,
    )
    counts = {True: 0, False: 0} | {has: count for has, count, _ in rows if count}
    return sorted((number for _, _, number in rows if number), reverse=True), counts


def summaries(session: Session, failure_numbers: list[int]) -> list[dict[str, Any]]:
    """In the order given, each with its standing diagnosis if it has one."""
    standing = {row["failure"]: row for row in current(session, failure_numbers)}
    seen = dict(session.run(f"SELECT number, seen_at FROM failures WHERE number {among(1, INT)}", failure_numbers))
    said = ("diagnosis", "method", "actor", "recorded_at", "reuses")
    return [
        {"number": number, "first_seen": seen[number]} | {name: standing.get(number, {}).get(name) for name in said}
        for number in failure_numbers
    ]


def lookups_of(session: Session, failure: int, most: int) -> list[dict[str, Any]]:
    """The latest lookups of this failure, and those of others that were given one of its diagnoses."""
    return session.rows(
        f"""SELECT 'l-' || l.number AS lookup_id, l.failure, l.failure_id, l.outcome, l.reason, l.looked_at,
            d.diagnosis, l.number IN {WRONG} AS is_wrong
        FROM (
            SELECT * FROM lookups WHERE failure = $1 OR diagnosis IN (SELECT number FROM diagnoses WHERE failure = $1)
            ORDER BY number DESC LIMIT {most:d}
        ) l LEFT JOIN diagnoses d ON d.number = l.diagnosis ORDER BY l.number DESC""",
        failure,
    )
