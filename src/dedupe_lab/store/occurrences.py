"""When, and in which runs, the failures of a group were seen."""

import json
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from dedupe_lab.store.database import Session, among


class Occurrence(NamedTuple):
    seq: int
    key: tuple[str, str]
    run: str | None
    stored_at: datetime
    seen_at: datetime
    reason: str


def groups_of(session: Session, record_ids: Collection[str]) -> dict[str, list[str]]:
    """These records' groups, each with the groups that it is linked to."""
    ours = f"SELECT group_id FROM placements WHERE seq IN (SELECT seq FROM records WHERE record_id {among(1)})"
    groups: dict[str, list[str]] = {group: [] for group in session.column(f"{ours} ORDER BY seq", list(record_ids))}
    links = session.run(f"SELECT group_id, other_group_id FROM links WHERE group_id {among(1)}", list(groups))
    for group, other in sorted(set(links)):
        groups[group].append(other)
    return groups


def members_of(session: Session, group_ids: Collection[str]) -> dict[str, list[Occurrence]]:
    """In the order in which they were stored."""
    rows = session.run(
        f"""SELECT p.group_id, p.seq, r.record_id, r.content_hash, r.metadata, r.queued_at, d.reason
        FROM placements p JOIN records r ON r.seq = p.seq JOIN decisions d ON d.number = p.decision
        WHERE p.group_id {among(1)} ORDER BY p.seq""",
        list(group_ids),
    )
    members = defaultdict(list)
    for group_id, seq, record_id, hashed, stored, stored_at, reason in rows:
        metadata = json.loads(stored)
        run, seen_at = str(metadata.get("run", "")) or None, _logged_at(metadata) or stored_at
        members[group_id].append(Occurrence(seq, (record_id, hashed), run, stored_at, seen_at, reason))
    return members


def _logged_at(metadata: dict[str, Any]) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(metadata.get("logged_at"))).astimezone(UTC)
    return None
