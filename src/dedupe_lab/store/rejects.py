"""Rows that were set aside, kept until a mended one comes in."""

from collections.abc import Sequence

from dedupe_lab.core.model import Record, Reject, digest
from dedupe_lab.core.tables import Table
from dedupe_lab.store.database import Session, among
from dedupe_lab.store.schema import INT
from dedupe_lab.text.normalize import clean

COLUMNS = ("source", "row", "field", "reason", "record_id", "content", "seen_at", "mended_at")
NOT_EMBEDDED = "stays in a group of its own, since"


def set_aside(session: Session, rejects: Sequence[Reject]) -> None:
    """A row that is already listed is not listed again."""
    keyed = {digest(reject.source, reject.row, reject.reason, reject.content): reject for reject in rejects}
    if not keyed:
        return
    listed = set(
        session.column(f"SELECT reject_key FROM rejects WHERE mended_at IS NULL AND reject_key {among(1)}", list(keyed))
    )
    rows = [
        {
            "reject_key": key,
            "source": clean(reject.source),
            "row_number": reject.row,
            "field": reject.field,
            "reason": clean(reject.reason),
            "content": reject.content,
            "record_id": reject.record_id,
            "seen_at": session.now,
        }
        for key, reject in keyed.items()
        if key not in listed
    ]
    session.append("rejects", rows)


def mark_mended(session: Session, records: Sequence[Record]) -> None:
    """A new record mends a reject with its id or, where the reject had none, one from the same place."""
    waiting = session.run("SELECT number, record_id, source, row_number FROM rejects WHERE mended_at IS NULL")
    ids, origins = {record.id for record in records}, {record.origin for record in records}
    files = {origin.rpartition(":")[0] for origin in origins}
    mended = [
        number
        for number, record_id, source, row in waiting
        if record_id in ids
        or (not record_id and f"{source}:{row}" in origins)
        or (not record_id and source in files and (row == 0 or ".feature" in source))
    ]
    if mended:
        session.run(f"UPDATE rejects SET mended_at = $1 WHERE number {among(2, INT)}", session.now, mended)


def mark_embedded(session: Session, still_refused: Sequence[str]) -> None:
    """After a replay, which has sent the service every text again."""
    session.run(
        f"UPDATE rejects SET mended_at = $1 WHERE mended_at IS NULL AND strpos(reason, $2) > 0 "
        f"AND NOT record_id {among(3)}",
        session.now,
        NOT_EMBEDDED,
        list(still_refused),
    )


def listing(session: Session, include_mended: bool) -> Table:
    condition = "" if include_mended else "WHERE mended_at IS NULL"
    return Table.of(session.rows(f'SELECT *, row_number AS "row" FROM rejects {condition} ORDER BY number'), COLUMNS)
