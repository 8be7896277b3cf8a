"""What reviewers read: suggestions, their lineage, their possible duplicates and their history."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from dedupe_lab.core.errors import InputError, choice
from dedupe_lab.core.model import SEVERITIES, STATUSES, SUGGESTION_TYPES, as_group_id, suggestion_id
from dedupe_lab.core.tables import Table
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.store.database import Session, among
from dedupe_lab.text.normalize import clean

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
_MOST_WORDS = 10
_FIELD_NAMES = sorted({name for kind in KINDS.values() for name in kind.schema.model_fields})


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
    group_ids: Sequence[str] | None = None
    search: str | None = None

    def equal(self) -> dict[str, Any]:
        """The value that each column must have."""
        wanted = {
            "status": choice("status", str(self.status), STATUSES) if self.status not in (None, "", "all") else None,
            "type": choice("type", self.type, SUGGESTION_TYPES) if self.type else None,
            "severity": SEVERITIES.index(choice("severity", self.severity, SEVERITIES)) if self.severity else None,
        }
        return {column: value for column, value in wanted.items() if value is not None}

    def where(self) -> tuple[str, list[Any]]:
        """The condition on the table of groups, and the values that it binds."""
        equal = self.equal()
        conditions = ["merged_into IS NULL", *(f"{name} = ${at}" for at, name in enumerate(equal, 1))]
        conditions += [_LINKED] * self.linked + ["recurrences > 0"] * self.recurred
        values = list(equal.values())
        if self.group_ids is not None:
            values.append(list(self.group_ids))
            conditions.append(f"group_id {among(len(values))}")
        if words := clean(self.search or ""):
            values.append(as_group_id(words))
            named = f"SELECT coalesce(merged_into, group_id) FROM groups WHERE group_id = ${len(values)}"
            holding = holding_words(words, values, "record_id", "trace_id")
            found = f"SELECT group_id FROM placements WHERE seq IN (SELECT seq FROM records WHERE {holding})"
            conditions.append(f"group_id IN ({named} UNION ALL {found})")
        return " AND ".join(conditions), values

    def order_and_page(self) -> str:
        order = _ORDERS[choice("sort", self.sort, _ORDERS)]
        return f"ORDER BY {order}, founder_seq, group_id {page(self.limit, self.offset)}"


def holding_words(words: str, values: list[Any], *columns: str) -> str:
    """SQL for a row that has each word in one of these columns or in its `fields`. It adds to the bound `values`."""
    if len(listed := words.split()) > _MOST_WORDS:
        raise InputError(f"a search takes at most {_MOST_WORDS} words")
    # Folding only ASCII is several times as fast. JSON spells other letters by their numbers, so each case is tried.
    text = f"""lower(({" || ' ' || ".join([*columns, "fields"])}) COLLATE "C")"""
    conditions = []
    for word in listed:
        cases = (word, word.lower(), word.title(), word.upper())
        forms = sorted({form.encode().lower().decode() for one in cases for form in (one, json.dumps(one)[1:-1])})
        places = range(len(values) + 1, len(values) + len(forms) + 1)
        values += forms
        # The names of the fields are no text of the record's.
        searched = text
        for name in (name for name in _FIELD_NAMES if word.lower() in name):
            searched = f"""replace({searched}, '"{name}": ', '')"""
        conditions.append(f"({' OR '.join(f'strpos({searched}, ${at}) > 0' for at in places)})")
    return " AND ".join(conditions)


def page(limit: int | None, offset: int) -> str:
    if offset < 0 or (limit or 0) < 0:
        raise InputError("limit and offset cannot be negative")
    return f"OFFSET {offset:d}" if limit is None else f"LIMIT {limit:d} OFFSET {offset:d}"


def listing(session: Session, selection: Selection) -> Table:
    condition, values = selection.where()
    rows = session.rows(f"SELECT * FROM groups WHERE {condition} {selection.order_and_page()}", *values)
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


def counted_page(session: Session, selection: Selection) -> tuple[list[str], dict[str, int]]:
    """The groups on the selection's page, and how many of each status its other filters let through.

    It is one query, so that a search is made once.
    """
    (condition, values), status = replace(selection, status=None).where(), selection.equal().get("status")
    rows = session.run(
        f"""WITH found AS MATERIALIZED (
            SELECT group_id, status, severity, trace_count, founder_seq FROM groups WHERE {condition}
        )
        SELECT status, count(*) FROM found GROUP BY status UNION ALL (
            SELECT group_id, NULL FROM found WHERE status {among(len(values) + 1)} {selection.order_and_page()}
        )""",
        *values,
        [status] if status else list(STATUSES),
    )
    found = dict(rows)
    return [name for name, count in rows if count is None], {one: found.get(one, 0) for one in STATUSES}


def trends(session: Session, group_ids: Collection[str], days: int) -> dict[str, list[int]]:
    """Each group's traces on each of the last days in UTC, oldest first. A trace counts on the day it was ingested."""
    first = session.now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days - 1)
    rows = session.run(
        f"""SELECT p.group_id, CAST(r.queued_at AT TIME ZONE 'UTC' AS DATE), count(DISTINCT p.trace_id)
        FROM placements p JOIN records r ON r.seq = p.seq WHERE p.group_id {among(1)} AND r.queued_at >= $2
        GROUP BY 1, 2""",
        list(group_ids),
        first,
    )
    by_day = {group_id: [0] * days for group_id in group_ids}
    for group_id, day, traces in rows:
        # Another machine's clock may be ahead.
        by_day[group_id][min((day - first.date()).days, days - 1)] += traces
    return by_day


def linked_pairs(session: Session, limit: int, offset: int) -> tuple[list[dict[str, Any]], int]:
    """A page of all links, the likeliest first, and how many links there are."""
    rows = session.rows(
        "SELECT group_id, other_group_id, likelihood, score, reason FROM links "
        f"ORDER BY likelihood DESC NULLS LAST, score DESC, seq, other_group_id {page(limit, offset)}"
    )
    return rows, session.value("SELECT count(*) FROM links")


def links(session: Session, group_ids: Collection[str]) -> list[dict[str, Any]]:
    """A link shows from both of its ends."""
    return session.rows(
        f"""SELECT group_id AS "of", other_group_id AS group_id, seq, score, reason, likelihood
        FROM links WHERE group_id {among(1)}
        UNION ALL SELECT other_group_id, group_id, seq, score, reason, likelihood
        FROM links WHERE other_group_id {among(1)} ORDER BY likelihood DESC NULLS LAST, score DESC, seq""",
        list(group_ids),
    )


def lineage(session: Session, group_id: str, limit: int | None = None, offset: int = 0) -> list[dict[str, Any]]:
    """The `LINEAGE_COLUMNS` of the group's records, with their `seq` and `queued_at`."""
    return session.rows(
        f"""SELECT p.trace_id, r.record_id, r.revision, p.added_at, d.action, d.similarity, d.reason, r.title, r.origin,
            r.seq, r.queued_at
        FROM (SELECT * FROM placements WHERE group_id = $1 ORDER BY decision {page(limit, offset)}) p
        JOIN records r ON r.seq = p.seq JOIN decisions d ON d.number = p.decision ORDER BY p.decision""",
        group_id,
    )


def history(session: Session, group_id: str | None = None) -> Table:
    """A group's history includes that of the groups it absorbed."""
    ours = "WHERE group_id IN (SELECT group_id FROM groups WHERE group_id = $1 OR merged_into = $1)"
    query = f'SELECT *, changed_at AS "timestamp" FROM history {ours if group_id else ""} ORDER BY number'
    rows = session.rows(query, group_id) if group_id else session.rows(query)
    return Table.of((row | {"suggestion_id": suggestion_id(row["group_id"])} for row in rows), HISTORY_COLUMNS)
