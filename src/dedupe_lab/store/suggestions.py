"""What reviewers read: suggestions, their lineage, their possible duplicates and their history."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from dedupe_lab.core.errors import InputError, choice
from dedupe_lab.core.model import SEVERITIES, STATUSES, SUGGESTION_TYPES, suggestion_id
from dedupe_lab.core.tables import Table
from dedupe_lab.store.database import Session, among

COLUMNS = (
    *("suggestion_id", "group_id", "type", "status", "severity", "trace_count", "record_count", "recurrences"),
    *("possible_duplicates", "title", "created_at", "updated_at"),
)
LINEAGE_COLUMNS = ("trace_id", "record_id", "revision", "added_at", "action", "similarity", "reason", "title", "origin")
HISTORY_COLUMNS = ("suggestion_id", "previous_status", "new_status", "actor", "timestamp", "notes")
_ORDERS = {
    "severity": "severity DESC, trace_count DESC",
    "size": "trace_count DESC, severity DESC",
    "newest": "founder_seq DESC",
    "oldest": "founder_seq",
}
_LINKED = "group_id IN (SELECT group_id FROM links UNION ALL SELECT other_group_id FROM links)"


@dataclass(frozen=True)
class Selection:
    """Which suggestions to list, and in what order. Names are as a user typed them."""

    status: str | None = None
    type: str | None = None
    severity: str | None = None
    linked: bool = False
    recurred: bool = False
    sort: str = "severity"
    limit: int | None = None
    offset: int = 0
    group_id: str | None = None

    def equal(self) -> dict[str, Any]:
        """The value that each column must have."""
        wanted = {
            "status": choice("status", self.status, STATUSES) if self.status else None,
            "type": choice("type", self.type, SUGGESTION_TYPES) if self.type else None,
            "severity": SEVERITIES.index(choice("severity", self.severity, SEVERITIES)) if self.severity else None,
            "group_id": self.group_id,
        }
        return {column: value for column, value in wanted.items() if value is not None}

    def page(self) -> str:
        if self.offset < 0 or (self.limit or 0) < 0:
            raise InputError("limit and offset cannot be negative")
        return f"OFFSET {self.offset:d}" if self.limit is None else f"LIMIT {self.limit:d} OFFSET {self.offset:d}"


def listing(session: Session, selection: Selection) -> Table:
    equal, order = selection.equal(), _ORDERS[choice("sort", selection.sort, _ORDERS)]
    conditions = ["merged_into IS NULL", *(f"{name} = ${at}" for at, name in enumerate(equal, 1))]
    conditions += [_LINKED] * selection.linked + ["recurrences > 0"] * selection.recurred
    rows = session.rows(
        f"SELECT * FROM groups WHERE {' AND '.join(conditions)} "
        f"ORDER BY {order}, founder_seq, group_id {selection.page()}",
        *equal.values(),
    )
    others = defaultdict(list)
    ids = [row["group_id"] for row in rows]
    for one, other in session.run(
        f"SELECT group_id, other_group_id FROM links WHERE group_id {among(1)} OR other_group_id {among(1)} "
        "ORDER BY likelihood DESC NULLS LAST, score DESC, seq",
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
        f"""SELECT group_id AS "of", other_group_id AS group_id, seq, score, reason, likelihood
        FROM links WHERE group_id {among(1)}
        UNION ALL SELECT other_group_id, group_id, seq, score, reason, likelihood
        FROM links WHERE other_group_id {among(1)} ORDER BY likelihood DESC NULLS LAST, score DESC, seq""",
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
