"""Records in queue order. Those past `decided_through` are the queue."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dedupe_lab.core.errors import NotFound
from dedupe_lab.core.model import SEVERITIES, Record
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import kind_named
from dedupe_lab.matching.items import Queued
from dedupe_lab.store.database import Database, Session, among
from dedupe_lab.store.schema import INT
from dedupe_lab.text.normalize import clean

_DEFAULT_TYPE = "eval"
_PAGE = 5000
COLUMNS = "seq, record_id, fields, content_hash, metadata, origin, revision"
Row = tuple[Any, ...]


def enqueue(
    session: Session, records: Sequence[Record], kind: Kind[Any], types: Mapping[str, str], equal_fields: Sequence[str]
) -> list[Queued]:
    """Add the records whose key is new, each as the next revision of its id."""
    ids = list({record.id for record in records})
    keyed = session.by_key()
    seen = {record.key: record for _, record in _select(keyed, kind.name, f"record_id {among(1)}", ids)}
    revisions = Counter(record_id for record_id, _ in seen)
    queued: list[Queued] = []
    first = session.last_number("records") + 1
    old_keys = _keys_of_format_1(session, keyed, [record.earlier_key[0] for record in records if record.earlier_key])
    for record in (record for record in records if record.earlier_key not in old_keys):
        if record.key in seen:
            record = kind.told_apart(record, seen[record.key], equal_fields)
        if record.key not in seen:
            seen[record.key] = record
            revisions[record.id] += 1
            revised = record if revisions[record.id] == 1 else replace(record, revision=revisions[record.id])
            queued.append((first + len(queued), revised))
    rows = [{**_row(record, kind, types), "seq": seq, "queued_at": session.now} for seq, record in queued]
    session.insert("records", rows)
    return queued


def _keys_of_format_1(session: Session, keyed: Session, ids: Sequence[str]) -> set[tuple[Any, ...]]:
    if not ids:
        return set()
    through = int(session.meta().get("format_1_through", 0))
    query = f"SELECT record_id, content_hash FROM records WHERE seq <= $1 AND record_id {among(2)}"
    return set(keyed.run(query, through, ids))


def _row(record: Record, kind: Kind[Any], types: Mapping[str, str]) -> dict[str, Any]:
    row = {
        "record_id": record.id,
        "revision": record.revision,
        "content_hash": record.content_hash,
        "fields": json.dumps(record.fields),
        "metadata": json.dumps(record.metadata),
        "origin": record.origin,
        "title": kind.title(record),
    }
    return row | review_facts(record, kind, types)


def review_facts(record: Record, kind: Kind[Any], types: Mapping[str, str]) -> dict[str, Any]:
    """What a record adds to its suggestion. A record of another kind is its own trace."""
    if not kind.makes_suggestions:
        return {"trace_id": record.id, "severity": None, "type": None}
    fields = record.fields
    return {
        "trace_id": fields["source_trace_id"],
        "severity": SEVERITIES.index(fields["severity"]),
        "type": fields.get("type") or types.get(fields["failure_type"], _DEFAULT_TYPE),
    }


def any_has(session: Session, name: str) -> bool:
    """Whether a stored record has this field among its metadata."""
    return bool(session.run("SELECT 1 FROM records WHERE strpos(metadata, $1) > 0 LIMIT 1", f"{json.dumps(name)}:"))


def decided_through(session: Session) -> int:
    return int(session.meta()["decided_through"])


def queue_length(session: Session) -> int:
    return session.last_number("records") - decided_through(session)


def between(session: Session, kind: str, after: int, through: int, are_masked: bool = False) -> list[Queued]:
    """`are_masked` says that today's masks were applied when these records were queued."""
    return _select(session, kind, "seq > $1 AND seq <= $2", after, through, are_masked=are_masked)


def by_seq(session: Session, kind: str, seqs: Collection[int]) -> dict[int, Record]:
    return dict(_select(session, kind, f"seq {among(1, INT)}", list(seqs))) if seqs else {}


def paged(database: Database, kind: str, through: int) -> Iterator[Queued]:
    """The store is free between pages."""
    for after in range(0, through, _PAGE):
        with database.session() as session:
            page = between(session, kind, after, min(after + _PAGE, through))
        yield from page


def of_group(session: Session, kind: str, group_id: str, most: int) -> list[Record]:
    """The oldest."""
    seqs = session.column(f"SELECT seq FROM placements WHERE group_id = $1 ORDER BY seq LIMIT {most:d}", group_id)
    return list(by_seq(session, kind, seqs).values())


def find(session: Session, kind: str, record_id: str, revision: int | None = None) -> Queued:
    """The latest revision, unless one is named."""
    revisions = _select(session, kind, "record_id = $1", clean(record_id))
    found = [(seq, record) for seq, record in revisions if revision in (None, record.revision)]
    if not found:
        what = f'revision {revision} of "{record_id}"' if revisions else f'record "{record_id}"'
        raise NotFound(f"the store has no {what}; `dedupe-lab decisions` lists the records")
    return found[-1]


def _select(session: Session, kind: str, condition: str, *values: Any, are_masked: bool = False) -> list[Queued]:
    rows = session.run(f"SELECT {COLUMNS} FROM records WHERE {condition} ORDER BY seq", *values)
    read, of_kind = _as_stored if are_masked else as_record, kind_named(kind)
    return [(row[0], read(row, of_kind)) for row in rows]


def as_record(row: Row, kind: Kind[Any]) -> Record:
    """From the `COLUMNS` of a row. Format 1 masked only CI failures, and missed some tokens in those."""
    return kind.without_secrets(_as_stored(row, kind))


def _as_stored(row: Row, kind: Kind[Any]) -> Record:
    _, record_id, fields, content_hash, metadata, origin, revision = row
    return Record(record_id, kind.name, json.loads(fields), content_hash, json.loads(metadata), origin, revision)
