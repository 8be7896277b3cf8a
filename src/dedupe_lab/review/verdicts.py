"""Showing a suggestion, and giving verdicts."""

from dataclasses import dataclass
from datetime import datetime

from markupsafe import Markup

from dedupe_lab.core.errors import Refusal
from dedupe_lab.core.tables import OneRow, Table
from dedupe_lab.store import groups, suggestions
from dedupe_lab.store.database import Database
from dedupe_lab.text.normalize import clean
from dedupe_lab.text.secrets import stored_note


@dataclass(frozen=True)
class Suggestion(OneRow):
    """A group of another kind than failure patterns has no type or severity."""

    suggestion_id: str
    group_id: str
    type: str | None
    status: str
    severity: str | None
    trace_count: int
    record_count: int
    recurrences: int
    possible_duplicates: tuple[str, ...]
    title: str
    created_at: datetime
    updated_at: datetime
    lineage: Table
    history: Table
    links: Table

    def _repr_html_(self) -> str:
        parts = {"Lineage": self.lineage, "History": self.history, "Possible duplicates": self.links}
        tables = (Markup("<h4>{}</h4>{}").format(name, table) for name, table in parts.items())
        return super()._repr_html_() + "".join(tables)


def show(database: Database, suggestion_id: str) -> Suggestion:
    with database.session() as session:
        group_id = groups.resolve(session, suggestion_id)["group_id"]
        row = dict(suggestions.listing(session, suggestions.Selection(group_ids=[group_id]))[0])
        row["possible_duplicates"] = tuple(row["possible_duplicates"])
        return Suggestion(
            **row,
            lineage=Table.of(suggestions.lineage(session, group_id), suggestions.LINEAGE_COLUMNS),
            history=suggestions.history(session, group_id),
            links=Table.of(suggestions.links(session, [group_id]), ("group_id", "score", "reason", "likelihood")),
        )


def history(database: Database, suggestion_id: str | None = None) -> Table:
    with database.session() as session:
        return suggestions.history(session, suggestion_id and groups.resolve(session, suggestion_id)["group_id"])


def give_verdict(database: Database, suggestion_id: str, status: str, actor: str, notes: str | None) -> str:
    """Gives the group's id. The check and the change share one lock, so of two racing verdicts exactly one wins."""
    with database.session(write=True) as session:
        group = groups.resolve(session, suggestion_id)
        if group["status"] != "pending":
            verdict = suggestions.history(session, group["group_id"])[-1]
            raise Refusal(f"{suggestion_id} is already {group['status']} (by {verdict['actor']}), which is final")
        groups.set_status(session, group, status, clean(actor), stored_note(notes))
        return str(group["group_id"])
