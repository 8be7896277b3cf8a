"""Groups, which a reviewer sees as suggestions, and their status history."""

from collections.abc import Collection, Mapping
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import as_group_id
from dedupe_lab.store.database import Session, among
from dedupe_lab.store.records import decided_through
from dedupe_lab.store.schema import INT, TEXT

SYSTEM_ACTOR = "system"


def found(session: Session, founders: Mapping[str, int], actor: str | None, notes: str | None) -> None:
    """Add the groups that do not exist yet, each pending, with the first row of its history."""
    if not founders:
        return
    known = set(session.column(f"SELECT group_id FROM groups WHERE group_id {among(1)}", list(founders)))
    new = {group_id: seq for group_id, seq in founders.items() if group_id not in known}
    if not new:
        return
    session.run(
        f"""INSERT INTO groups (group_id, founder_seq, title, type, status, created_at, updated_at)
        SELECT n.group_id, n.seq, r.title, r.type, 'pending', $3::TIMESTAMPTZ, $3::TIMESTAMPTZ
        FROM (SELECT unnest($1::{TEXT}[]) AS group_id, unnest($2::{INT}[]) AS seq) n JOIN records r ON r.seq = n.seq
        WHERE r.seq >= $4 ORDER BY n.seq""",
        list(new),
        list(new.values()),
        session.now,
        min(new.values()),
    )
    created = {"new_status": "pending", "actor": actor or SYSTEM_ACTOR, "notes": notes, "changed_at": session.now}
    session.append("history", [{"group_id": group_id, **created} for group_id in new])


def recount(session: Session, group_ids: Collection[str]) -> None:
    """Work a group's figures out again from its placements. Its first record gives it its title and type."""
    session.run(
        f"""UPDATE groups SET record_count = c.records, trace_count = c.traces, recurrences = c.recurred,
            severity = coalesce(c.severity, groups.severity), updated_at = $2
        FROM (
            SELECT g.group_id, count(p.seq) AS records, count(DISTINCT p.trace_id) AS traces,
                max(p.severity) AS severity, count(*) FILTER (WHERE p.seq > g.verdict_through) AS recurred
            FROM groups g LEFT JOIN (SELECT * FROM placements WHERE group_id {among(1)}) p ON p.group_id = g.group_id
            WHERE g.group_id {among(1)} GROUP BY g.group_id
        ) c WHERE groups.group_id = c.group_id""",
        list(group_ids),
        session.now,
    )


def refound(session: Session, group_id: str) -> None:
    """If a group's first record has left it, the oldest that remains stands for it."""
    session.run(
        """UPDATE groups SET founder_seq = r.seq, title = r.title, type = r.type FROM records r
        WHERE group_id = $1 AND r.seq = (SELECT min(seq) FROM placements WHERE group_id = $1)
        AND founder_seq NOT IN (SELECT seq FROM placements WHERE group_id = $1)""",
        group_id,
    )


def resolve(session: Session, group_or_suggestion_id: str) -> dict[str, Any]:
    """The group that an id means today: an absorbed id leads to the group that took it in."""
    rows = session.rows("SELECT * FROM groups WHERE group_id = $1", as_group_id(group_or_suggestion_id))
    if not rows:
        raise InputError(f'the store has no suggestion or group "{group_or_suggestion_id}"; see `suggestions list`')
    return resolve(session, rows[0]["merged_into"]) if rows[0]["merged_into"] else rows[0]


def redirect(session: Session, absorbed_by: Mapping[str, str]) -> None:
    """Make each absorbed id, and its links, lead to the group that took it in, or to the one that took that in."""
    if not absorbed_by:
        return

    def end(group_id: str) -> str:
        return end(absorbed_by[group_id]) if group_id in absorbed_by else group_id

    moves = f"FROM (SELECT unnest($1::{TEXT}[]) AS old_id, unnest($2::{TEXT}[]) AS new_id) m"
    ids = list(absorbed_by), list(map(end, absorbed_by))
    for column in ("merged_into", "group_id"):
        session.run(f"UPDATE groups SET merged_into = m.new_id {moves} WHERE groups.{column} = m.old_id", *ids)
    for column in ("group_id", "other_group_id"):
        session.run(f"UPDATE links SET {column} = m.new_id {moves} WHERE links.{column} = m.old_id", *ids)
    session.run("DELETE FROM links WHERE group_id = other_group_id")


def follow_records(session: Session) -> None:
    """An absorbed id whose records have all moved on leads to where its first record is now. A verdict stays put."""
    session.run(
        """UPDATE groups SET merged_into = p.group_id FROM placements p
        WHERE p.seq = groups.founder_seq AND groups.status = 'pending' AND groups.merged_into <> p.group_id
        AND groups.group_id NOT IN (
            SELECT d.group_id FROM decisions d JOIN placements n ON n.seq = d.seq
            JOIN groups g ON g.group_id = d.group_id AND g.merged_into = n.group_id
        )"""
    )


def set_status(
    session: Session, group: Mapping[str, Any], status: str, actor: str, notes: str | None, through: int | None = None
) -> None:
    """Records queued after `through`, which by default is this moment, count as recurrences."""
    session.run(
        "UPDATE groups SET status = $2, verdict_through = $3, updated_at = $4 WHERE group_id = $1",
        group["group_id"],
        status,
        decided_through(session) if through is None else through,
        session.now,
    )
    change = {"previous_status": group["status"], "new_status": status, "actor": actor, "notes": notes}
    session.append("history", [{"group_id": group["group_id"], "changed_at": session.now, **change}])
