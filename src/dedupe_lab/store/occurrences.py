"""When, and in which runs, the failures of a group were seen."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from dedupe_lab.store.database import Session, among


class Occurrence(NamedTuple):
    group_id: str
    key: tuple[str, str]
    run: str | None
    seen_at: datetime
    reason: str


def in_groups_of(session: Session, record_ids: Collection[str]) -> list[Occurrence]:
    """Every member of these records' groups, oldest first."""
    rows = session.run(
        f"""SELECT p.group_id, r.record_id, r.content_hash, r.metadata, r.queued_at, d.reason
        FROM placements p JOIN records r ON r.seq = p.seq JOIN decisions d ON d.number = p.decision
        WHERE p.group_id IN (
            SELECT group_id FROM placements WHERE seq IN (SELECT seq FROM records WHERE record_id {among(1)})
        ) ORDER BY p.seq""",
        list(record_ids),
    )
    return [
        Occurrence(group_id, (record_id, hashed), str(json.loads(metadata).get("run", "")) or None, seen_at, reason)
        for group_id, record_id, hashed, metadata, seen_at, reason in rows
    ]
