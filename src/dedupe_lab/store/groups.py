"""Groups, which a reviewer sees as suggestions, and their status history."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from dedupe_lab.core.errors import NotFound
from dedupe_lab.core.model import as_group_id
from dedupe_lab.store.corrections import drop_dismissed_links
from dedupe_lab.store.database import Session, among
from dedupe_lab.store.records import decided_through
from dedupe_lab.store.schema import INT, TEXT
from dedupe_lab.text.normalize import clean

SYSTEM_ACTOR = "system"


def without_known(session: Session, founders: Mapping[str, int]) -> dict[str, int]:
    known = set(session.column(f"SELECT group_id FROM groups WHERE group_id {among(1)}", list(founders)))
    return {group_id: seq for group_id, seq in founders.items() if group_id not in known}


def found(session: Session, new: Mapping[str, int], actor: str | None, notes: str | None) -> None:
    """Add groups by their first records. Each is pending, with the first row of its history.

    They are counted from the placements of those records and later ones, which is all that they have after an ingest.
    """
    if not new:
        return
    session.run(
        f"""INSERT INTO groups (group_id, founder_seq, title, type, status, created_at, updated_at,
            record_count, trace_count, recurrences, severity)
        SELECT p.group_id, r.seq, r.title, r.type, 'pending', $2::TIMESTAMPTZ, $2::TIMESTAMPTZ,
            coalesce(c.records, 0), coalesce(c.traces, 0), 0, c.severity
        FROM (SELECT unnest($1::{INT}[]) AS seq, unnest($5::{TEXT}[]) AS group_id) p JOIN records r ON r.seq = p.seq
        LEFT JOIN (
            SELECT group_id, count(*) AS records, count(DISTINCT trace_id) AS traces, max(severity) AS severity
            FROM placements WHERE seq >= $3 GROUP BY group_id
        ) c ON c.group_id = p.group_id WHERE r.seq BETWEEN $3 AND $4 ORDER BY r.seq""",
        list(new.values()),
        session.now,
        min(new.values()),
        max(new.values()),
        list(new),
    )
    created = {"new_status": "pending", "actor": actor or SYSTEM_ACTOR, "notes": notes, "changed_at": session.now}
    session.append("history", [{"group_id": group_id, **created} for group_id in new])


class Growth(NamedTuple):
    """What a batch adds to an earlier group."""

    group_id: str
    founder_seq: int
    records: int
    traces: int
    severity: int


def growth(session: Session, keyed: Session, merged_into: Mapping[int, str]) -> list[Growth]:
    """Call it before the records are placed. It reads none of what the groups hold, which may be most of the store."""
    if not merged_into:
        return []
    added: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    facts = "SELECT seq, trace_id, coalesce(severity, -1) FROM records WHERE seq BETWEEN $1 AND $2"
    for seq, trace_id, severity in session.run(facts, min(merged_into), max(merged_into)):
        if seq in merged_into:
            added[merged_into[seq]].append((trace_id, severity))
    traces = list({trace_id for own in added.values() for trace_id, _ in own})
    seen = set(keyed.run(f"SELECT group_id, trace_id FROM placements WHERE trace_id {among(1)}", traces))
    return [
        Growth(
            group_id,
            founder_seq,
            len(added[group_id]),
            len({(group_id, trace_id) for trace_id, _ in added[group_id]} - seen),
            max(severity for _, severity in added[group_id]),
        )
        for group_id, founder_seq in keyed.run(
            f"SELECT group_id, founder_seq FROM groups WHERE group_id {among(1)}", list(added)
        )
    ]


def grow(session: Session, grown: Sequence[Growth]) -> None:
    """Each record that comes after a verdict is a recurrence."""
    if not grown:
        return
    columns = zip(Growth._fields, (TEXT, INT, INT, INT, INT), strict=True)
    listed = ", ".join(f"unnest(${at}::{kind}[]) AS {name}" for at, (name, kind) in enumerate(columns, 2))
    session.run(
        f"""UPDATE groups SET record_count = record_count + g.records, trace_count = trace_count + g.traces,
            recurrences = recurrences + CASE WHEN verdict_through IS NULL THEN 0 ELSE g.records END,
            severity = greatest(groups.severity, nullif(g.severity, -1)), updated_at = $1
        FROM (SELECT {listed}) g WHERE groups.founder_seq = g.founder_seq AND groups.group_id = g.group_id""",
        session.now,
        *map(list, zip(*grown, strict=True)),
    )


def recount(session: Session, group_ids: Collection[str]) -> None:
    """Work groups' figures out again from their placements."""
    if not group_ids:
        return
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
    rows = session.rows("SELECT * FROM groups WHERE group_id = $1", as_group_id(clean(group_or_suggestion_id)))
    if not rows:
        raise NotFound(f'the store has no suggestion or group "{group_or_suggestion_id}"; see `suggestions list`')
    return resolve(session, rows[0]["merged_into"]) if rows[0]["merged_into"] else rows[0]


def holding(session: Session, seqs: Collection[int]) -> set[str]:
    return set(session.column(f"SELECT DISTINCT group_id FROM placements WHERE seq {among(1, INT)}", list(seqs)))


def first_members(session: Session, group_ids: Collection[str], through: datetime) -> set[int]:
    """The groups' records, without those that were ingested after this time."""
    query = f"""SELECT p.seq FROM placements p JOIN decisions d ON d.number = p.decision
        WHERE p.group_id {among(1)} AND (d.action <> 'ingest' OR d.decided_at <= $2)"""
    return set(session.column(query, list(group_ids), through))


def first_records(session: Session, given_ids: Collection[str]) -> set[int]:
    """Of the groups as they are named, even those that have been absorbed since."""
    query = f"SELECT founder_seq FROM groups WHERE group_id {among(1)}"
    return set(session.column(query, [as_group_id(clean(given)) for given in given_ids]))


def judged_after(session: Session, group_ids: Collection[str], history_number: int) -> list[str]:
    query = f"SELECT group_id FROM history WHERE number > $1 AND group_id {among(2)} AND previous_status IS NOT NULL"
    return session.column(query, history_number, list(group_ids))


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
    drop_dismissed_links(session)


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
