"""What a reviewer looks at: a page of the queue, one suggestion, the possible duplicates, the audit, the failures."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from dedupe_lab.core.errors import NotFound
from dedupe_lab.core.model import Record, suggestion_id
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.review.acts import Seen, acts_on
from dedupe_lab.review.content import Content, content_of
from dedupe_lab.review.members import Comparison, compare_members
from dedupe_lab.review.sheets import cell_text
from dedupe_lab.store import diagnoses, groups, known_failures, records, suggestions
from dedupe_lab.store.database import Database, Session, among
from dedupe_lab.store.suggestions import Selection
from dedupe_lab.workflows.engine import Engine

TREND_DAYS = 14
_LINKS_SHOWN, _LOOKUPS_SHOWN = 10, 50
# How far a suggestion is looked for around its last place in the queue.
_DRIFT = 20
_FAILURES = KINDS["ci_failure"]

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Queue:
    """`counts` are by status, under the other filters. Each suggestion has its `trend`."""

    suggestions: Rows
    counts: dict[str, int]
    total: int
    seen: str


@dataclass(frozen=True)
class Detail:
    """`traces` is a page of the lineage, each with its `text`. `comparison` is of those traces."""

    suggestion: dict[str, Any]
    content: Content
    first_text: str
    traces: Rows
    comparison: Comparison
    possible_duplicates: Rows
    history: Rows
    seen: str


@dataclass(frozen=True)
class Pairs:
    """Each pair has `one` and `other`, which are suggestions with the text of their first record."""

    pairs: Rows
    total: int
    seen: str


@dataclass(frozen=True)
class Failures:
    """`counts` say how many the search finds with and without a diagnosis."""

    failures: Rows
    counts: dict[bool, int]
    total: int
    seen: str


def queue(database: Database, selection: Selection) -> Queue:
    with database.session() as session:
        (ids, counts), status = suggestions.counted_page(session, selection), selection.equal().get("status")
        total = counts[status] if status else sum(counts.values())
        return Queue(
            _with_trends(session, Selection(sort=selection.sort, group_ids=ids)), counts, total, Seen.now(session)
        )


def _with_trends(session: Session, selection: Selection) -> Rows:
    listed = suggestions.listing(session, selection)
    trends = suggestions.trends(session, listed.column("group_id"), TREND_DAYS)
    return [{**row, "trend": trends[row["group_id"]]} for row in listed]


def following(database: Database, selection: Selection, group_id: str, place: int) -> tuple[str, int] | None:
    """The id and the place of the suggestion after this one, which stood at `place` before others came and went."""
    start = max(0, place - _DRIFT)
    with database.session() as session:
        ids = suggestions.listing(session, replace(selection, limit=2 * _DRIFT, offset=start)).column("group_id")
    at = ids.index(group_id) + 1 if group_id in ids else place - start
    return (suggestion_id(ids[at]), start + at) if at < len(ids) else None


def detail(database: Database, engine: Engine, given_id: str, limit: int, offset: int) -> Detail:
    with database.session() as session:
        group = groups.resolve(session, given_id)
        group_id, seen = group["group_id"], Seen.now(session)
        [suggestion] = _with_trends(session, Selection(group_ids=[group_id]))
        lineage = suggestions.lineage(session, group_id, limit, offset)
        found = records.by_seq(session, engine.kind.name, {group["founder_seq"], *(row["seq"] for row in lineage)})
        links = [
            row | {"group_id": group_id, "other_group_id": row["group_id"]}
            for row in suggestions.links(session, [group_id])[:_LINKS_SHOWN]
        ]
        pairs = _side_by_side(session, engine, links)
        history = [act._asdict() for act in acts_on(session, group_id)]
        content = content_of(database, engine, group_id)
    members = [found[row["seq"]] for row in lineage]
    traces = [
        row | {"text": cell_text(engine.kind, record), "severity": record.fields.get("severity")}
        for row, record in zip(lineage, members, strict=True)
    ]
    return Detail(
        suggestion,
        content,
        cell_text(engine.kind, found[group["founder_seq"]]),
        traces,
        compare_members(members, engine) if members else Comparison((), ()),
        pairs,
        history,
        seen,
    )


def possible_duplicates(database: Database, engine: Engine | None, limit: int, offset: int) -> Pairs:
    with database.session() as session:
        links, total = suggestions.linked_pairs(session, limit, offset)
        return Pairs(_side_by_side(session, engine, links) if engine else [], total, Seen.now(session))


def _side_by_side(session: Session, engine: Engine, links: Rows) -> Rows:
    """Each pair of groups once, by its first link. Groups that have merged may have several."""
    pairs: dict[frozenset[str], dict[str, Any]] = {}
    for link in links:
        pairs.setdefault(frozenset((link["group_id"], link["other_group_id"])), link)
    sides = _sides(session, engine, frozenset().union(*pairs)) if pairs else {}
    return [link | {"one": sides[link["group_id"]], "other": sides[link["other_group_id"]]} for link in pairs.values()]


def _sides(session: Session, engine: Engine, group_ids: Collection[str]) -> dict[str, dict[str, Any]]:
    rows = session.rows(f"SELECT * FROM groups WHERE group_id {among(1)}", list(group_ids))
    firsts = records.by_seq(session, engine.kind.name, [row["founder_seq"] for row in rows])
    return {
        row["group_id"]: {name: row[name] for name in ("title", "status", "trace_count")}
        | {
            "suggestion_id": suggestion_id(row["group_id"]),
            "record_id": firsts[row["founder_seq"]].id,
            "text": cell_text(engine.kind, firsts[row["founder_seq"]]),
        }
        for row in rows
    }


def failures(database: Database, diagnosed: bool, search: str, limit: int, offset: int) -> Failures:
    with database.session() as session:
        numbers, counts = known_failures.numbers(session, diagnosed, search, limit, offset)
        found, rows = diagnoses.failures(session, numbers), known_failures.summaries(session, numbers)
        seen = Seen.now(session)
    return Failures([row | _named(found[row["number"]]) for row in rows], counts, counts[diagnosed], seen)


def _named(failure: Record) -> dict[str, str]:
    return {"failure_id": failure.id, "title": _FAILURES.title(failure)}


def failure(database: Database, number: int) -> dict[str, Any]:
    """With its `record`, its text, every diagnosis that it has had, and its latest lookups."""
    with database.session() as session:
        if not (record := diagnoses.failures(session, [number]).get(number)):
            raise NotFound(f"the store has no failure {number}")
        [summary] = known_failures.summaries(session, [number])
        history, lookups = (
            diagnoses.history(session, record),
            known_failures.lookups_of(session, number, _LOOKUPS_SHOWN),
        )
        seen = Seen.now(session)
    shown = {"text": cell_text(_FAILURES, record), "history": history, "lookups": lookups, "seen": seen}
    return summary | _named(record) | shown | {"record": record}
