"""Failures, their diagnoses, each lookup, and feedback on reuses."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dedupe_lab.core.model import Record
from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.kinds.ci_failure.prompt import build_prompt, prompt_hash
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.twins import keys_of
from dedupe_lab.store.database import Session, among
from dedupe_lab.store.schema import INT
from dedupe_lab.text.secrets import mask_nested_secrets

HISTORY_COLUMNS = ("recorded_at", "failure_id", "diagnosis", "method", "actor", "replaced", "is_current")
WRONG = "(SELECT lookup FROM feedback WHERE wrong AND number IN (SELECT max(number) FROM feedback GROUP BY lookup))"
REUSED = "outcome IN ('exact', 'semantic')"
_LATEST = "(SELECT * FROM diagnoses WHERE number IN (SELECT max(number) FROM diagnoses GROUP BY failure))"
_UNDIAGNOSED = f"""SELECT l.failure FROM lookups l LEFT JOIN {_LATEST} d ON d.failure = l.failure
    WHERE l.number IN (SELECT max(number) FROM lookups GROUP BY failure)
    AND (NOT {REUSED} OR l.number IN {WRONG}) AND (d.number IS NULL OR d.recorded_at < l.looked_at)"""


def keep_failure(session: Session, record: Record) -> int:
    """The failure's number. Equal content is stored once, under the first id that it came with."""
    number: int | None = session.value("SELECT number FROM failures WHERE content_hash = $1", record.content_hash)
    row = {
        "failure_id": record.id,
        "content_hash": record.content_hash,
        "prompt_hash": prompt_hash(build_prompt(record.fields)),
        "fields": json.dumps(record.fields),
        "seen_at": session.now,
    }
    return number or session.append("failures", [row])[0]


def failures(session: Session, numbers: Collection[int]) -> dict[int, Record]:
    rows = session.run(
        f"SELECT number, failure_id, fields, content_hash FROM failures WHERE number {among(1, INT)}", list(numbers)
    )
    return {
        number: Record(id_, "ci_failure", mask_nested_secrets(json.loads(fields)), hashed)
        for number, id_, fields, hashed in rows
    }


def add_diagnosis(session: Session, record: Record, text: str, method: str, actor: str | None) -> int:
    row = {"failure": keep_failure(session, record), "diagnosis": text, "method": method, "actor": actor}
    return session.append("diagnoses", [row | {"recorded_at": session.now}])[0]


class Derived(NamedTuple):
    """What finds a diagnosed failure, without its being parsed or embedded again."""

    vector: Vectors
    unread: int
    keys: Sequence[int]

    @classmethod
    def of(cls, item: Item) -> "Derived":
        return cls(item.vector, item.unread, keys_of(item).filed)


def add_derived(session: Session, derived: Mapping[int, Derived], derivation: str) -> None:
    rows = [
        {
            "failure": failure,
            "derivation": derivation,
            "vector": vector.tobytes(),
            "unread": unread,
            "key_hashes": np.array(keys, dtype="<i8").tobytes(),
        }
        for failure, (vector, unread, keys) in derived.items()
    ]
    session.append("failure_vectors", rows)


def diagnosed_since(session: Session, diagnosis: int, derivation: str) -> dict[int, Derived | None]:
    """The failure of each later diagnosis, in order. None stands for one that is not derived yet."""
    rows = session.run(
        """SELECT d.failure, v.vector, v.unread, v.key_hashes FROM diagnoses d
        LEFT JOIN failure_vectors v ON v.failure = d.failure AND v.derivation = $2 WHERE d.number > $1
        ORDER BY d.number""",
        diagnosis,
        derivation,
    )
    return {
        failure: vector and Derived(np.frombuffer(vector, np.float32), unread, np.frombuffer(keys, "<i8").tolist())
        for failure, vector, unread, keys in rows
    }


def numbers_with(session: Session, column: str, hashed: str) -> list[int]:
    return session.column(f"SELECT number FROM failures WHERE {column} = $1", hashed)


def current(session: Session, failure_numbers: Collection[int]) -> list[dict[str, Any]]:
    """Each of these failures' latest diagnosis, newest first, with how often it was rightly reused."""
    if not failure_numbers:
        return []
    rows = session.rows(
        f"""SELECT d.*, f.failure_id FROM diagnoses d JOIN failures f ON f.number = d.failure
        WHERE d.failure {among(1, INT)} ORDER BY d.number""",
        list(failure_numbers),
    )
    latest = {row["failure"]: row for row in rows}.values()
    reuses = Counter(
        session.column(
            f"SELECT diagnosis FROM lookups WHERE diagnosis {among(1, INT)} AND {REUSED} AND number NOT IN {WRONG}",
            [row["number"] for row in latest],
        )
    )
    return sorted((row | {"reuses": reuses[row["number"]]} for row in latest), key=lambda row: -row["number"])


def wrong_matches(session: Session) -> list[dict[str, Any]]:
    """Each failure that was given a diagnosis that a person marked wrong."""
    if not session.last_number("feedback"):
        return []
    return session.rows(
        f"""SELECT l.failure, d.diagnosis, (SELECT max(given_at) FROM feedback WHERE lookup = l.number) AS given_at
        FROM lookups l JOIN diagnoses d ON d.number = l.diagnosis WHERE l.number IN {WRONG}"""
    )


def recorded_for(session: Session, failure_numbers: Collection[int], after: int) -> list[dict[str, Any]]:
    query = f"SELECT * FROM diagnoses WHERE failure {among(1, INT)} AND number > $2"
    return session.rows(query, list(failure_numbers), after)


def latest_lookup(session: Session, failure: int, failure_id: str) -> dict[str, Any] | None:
    query = "SELECT number, outcome, diagnosis FROM lookups WHERE failure = $1 AND failure_id = $2 ORDER BY number DESC"
    return next(iter(session.rows(f"{query} LIMIT 1", failure, failure_id)), None)


def latest_feedback(session: Session, lookup: int) -> dict[str, Any] | None:
    query = "SELECT wrong, actor, notes FROM feedback WHERE lookup = $1 ORDER BY number DESC LIMIT 1"
    return next(iter(session.stored_rows(query, lookup)), None)


def undiagnosed(session: Session) -> list[int]:
    return session.column(f"{_UNDIAGNOSED} ORDER BY l.failure")


def statistics(session: Session) -> dict[str, int]:
    [counts] = session.rows(
        f"""SELECT count(*) AS lookups,
            count(*) FILTER (WHERE outcome = 'exact') AS exact_hits,
            count(*) FILTER (WHERE outcome = 'semantic') AS semantic_hits,
            count(*) FILTER (WHERE outcome = 'hint') AS hints,
            count(*) FILTER (WHERE outcome = 'miss') AS misses,
            count(*) FILTER (WHERE outcome = 'pattern') AS pattern_hits,
            count(*) FILTER (WHERE number IN {WRONG}) AS marked_wrong,
            count(*) FILTER (WHERE outcome NOT IN ('hint', 'miss') AND number NOT IN {WRONG}) AS calls_saved
        FROM lookups"""
    )
    return counts | {"diagnoses": session.last_number("diagnoses"), "undiagnosed": len(undiagnosed(session))}


def latest_logs(session: Session, but: Record, count: int) -> list[str]:
    rows = session.column(
        "SELECT fields FROM failures WHERE number > $1 AND content_hash <> $2",
        session.last_number("failures") - count,
        but.content_hash,
    )
    return [log for fields in rows if (log := json.loads(fields)["log"])]


def any_other(session: Session, failure_numbers: Collection[int]) -> bool:
    """Whether a failure other than these has a diagnosis."""
    sql = f"SELECT 1 FROM diagnoses WHERE NOT failure {among(1, INT)} LIMIT 1"
    return bool(session.run(sql, list(failure_numbers)))


def history(session: Session, record: Record | None) -> list[dict[str, Any]]:
    """Of one failure, its own diagnoses and those of the failures that it reused one from."""
    own = "(SELECT number FROM failures WHERE content_hash = $1)"
    reused = f"SELECT diagnosis FROM lookups WHERE failure IN {own} AND {REUSED}"
    only = f"WHERE d.failure IN {own} OR d.failure IN (SELECT failure FROM diagnoses WHERE number IN ({reused}))"
    return session.rows(
        f"""SELECT d.recorded_at, f.failure_id, d.diagnosis, d.method, d.actor,
            lag(d.diagnosis) OVER (PARTITION BY d.failure ORDER BY d.number) AS replaced,
            d.number = max(d.number) OVER (PARTITION BY d.failure) AS is_current
        FROM diagnoses d JOIN failures f ON f.number = d.failure {only if record else ""} ORDER BY d.number""",
        *([record.content_hash] if record else []),
    )
