"""What reviewers read: suggestions, their lineage, their possible duplicates and their history."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from dedupe_lab.model import SEVERITIES, suggestion_id
from dedupe_lab.store.database import Session, among
from dedupe_lab.tables import Table

COLUMNS = (
    *("suggestion_id", "group_id", "type", "status", "severity", "trace_count", "record_count", "recurrences"),
    *("possible_duplicates", "title", "created_at", "updated_at"),
)
LINEAGE_COLUMNS = ("trace_id", "record_id", "revision", "added_at", "action", "similarity", "reason", "title", "origin")
HISTORY_COLUMNS = ("suggestion_id", "previous_status", "new_status", "actor", "timestamp", "notes")
ORDERS = {
    "severity": "severity DESC, trace_count DESC",
    "size": "trace_count DESC, severity DESC",
    "newest": "founder_seq DESC",
    "oldest": "founder_seq",
}
_LINKED = "group_id IN (SELECT group_id FROM links UNION ALL SELECT other_group_id FROM links)"


def listing(
    session: Session,
    equal: dict[str, Any],
    *,
    linked: bool = False,
    recurred: bool = False,
    sort: str = "severity",
    limit: int | None = None,
    offset: int = 0,
) -> Table:
    """`equal` maps columns to the values that they must have."""
    conditions = ["merged_into IS NULL", *(f"{name} = ${at}" for at, name in enumerate(equal, 1))]
    conditions += [_LINKED] * linked + ["recurrences > 0"] * recurred
    page = f"OFFSET {offset:d}" if limit is None else f"LIMIT {limit:d} OFFSET {offset:d}"
    rows = session.rows(
        f"SELECT * FROM groups WHERE {' AND '.join(conditions)} ORDER BY {ORDERS[sort]}, founder_seq, group_id {page}",
        *equal.values(),
    )
    others = defaultdict(list)
    ids = [row["group_id"] for row in rows]
    for one, other in session.run(
        f"SELECT group_id, other_group_id FROM links WHERE group_id {among(1)} OR other_group_id {among(1)} "
        "ORDER BY score DESC, seq",
        ids,
    ):
        others[one].append(other)
        others[other].append(one)
    for row in rows:
        row["suggestion_id"] = suggestion_id(row["group_id"])
        row["severity"] = None if row["severity"] is None else SEVERITIES[row["severity"]]
        row["possible_duplicates"] = list(dict.fromkeys(others[row["group_id"]]))
    return Table.of(rows, COLUMNS)


def links(session: Session, group_ids: Collection[str]) -> list[dict[str, Any]]:
    """A link shows from both of its ends."""
    return session.rows(
        f"""SELECT group_id AS "of", other_group_id AS group_id, seq, score, reason FROM links WHERE group_id {among(1)}
        UNION ALL SELECT other_group_id, group_id, seq, score, reason FROM links WHERE other_group_id {among(1)}
        ORDER BY score DESC, seq""",
        list(group_ids),
    )


def lineage(session: Session, group_id: str) -> Table:
    rows = session.rows(
        """SELECT p.trace_id, r.record_id, r.revision, p.added_at, d.action, d.similarity, d.reason, r.title, r.origin
        FROM placements p JOIN records r ON r.seq = p.seq JOIN decisions d ON d.number = p.decision
        WHERE p.group_id = $1 ORDER BY p.decision""",
        group_id,
    )
    return Table.of(rows, LINEAGE_COLUMNS)


def history(session: Session, group_id: str | None = None) -> Table:
    """A group's history includes that of the groups it absorbed."""
    ours = "WHERE group_id IN (SELECT group_id FROM groups WHERE group_id = $1 OR merged_into = $1)"
    query = f'SELECT *, changed_at AS "timestamp" FROM history {ours if group_id else ""} ORDER BY number'
    rows = session.rows(query, group_id) if group_id else session.rows(query)
    return Table.of((row | {"suggestion_id": suggestion_id(row["group_id"])} for row in rows), HISTORY_COLUMNS)
