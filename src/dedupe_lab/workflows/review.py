"""Listing suggestions, and giving verdicts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from markupsafe import Markup

from dedupe_lab.errors import InputError, StoreError
from dedupe_lab.model import SEVERITIES, STATUSES, SUGGESTION_TYPES
from dedupe_lab.store import groups, suggestions
from dedupe_lab.store.database import Database
from dedupe_lab.tables import OneRow, Table
from dedupe_lab.text.normalize import clean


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


def choice(name: str, given: str, choices: Collection[str]) -> str:
    if given.strip().lower() not in choices:
        raise InputError(f'{name} "{given}" is not one of {", ".join(choices)}')
    return given.strip().lower()


def list_suggestions(
    database: Database,
    wanted: Mapping[str, str | None],
    linked: bool = False,
    recurred: bool = False,
    sort: str = "severity",
    limit: int | None = None,
    offset: int = 0,
) -> Table:
    """`wanted` may name a status, a type and a severity."""
    if offset < 0 or (limit or 0) < 0:
        raise InputError("limit and offset cannot be negative")
    choices = {"status": STATUSES, "type": SUGGESTION_TYPES, "severity": SEVERITIES}
    equal: dict[str, Any] = {name: choice(name, value, choices[name]) for name, value in wanted.items() if value}
    if "severity" in equal:
        equal["severity"] = SEVERITIES.index(equal["severity"])
    order = choice("sort", sort, suggestions.ORDERS)
    with database.session() as session:
        return suggestions.listing(
            session, equal, linked=linked, recurred=recurred, sort=order, limit=limit, offset=offset
        )


def show(database: Database, suggestion_id: str) -> Suggestion:
    with database.session() as session:
        group_id = groups.resolve(session, suggestion_id)["group_id"]
        row = dict(suggestions.listing(session, {"group_id": group_id})[0])
        row["possible_duplicates"] = tuple(row["possible_duplicates"])
        return Suggestion(
            **row,
            lineage=suggestions.lineage(session, group_id),
            history=suggestions.history(session, group_id),
            links=Table.of(suggestions.links(session, [group_id]), ("group_id", "score", "reason")),
        )


def history(database: Database, suggestion_id: str | None = None) -> Table:
    with database.session() as session:
        return suggestions.history(session, suggestion_id and groups.resolve(session, suggestion_id)["group_id"])


def give_verdict(database: Database, suggestion_id: str, status: str, actor: str, notes: str | None) -> Suggestion:
    """The check and the change share one lock, so of two racing verdicts exactly one wins."""
    with database.session(write=True) as session:
        group = groups.resolve(session, suggestion_id)
        if group["status"] != "pending":
            verdict = suggestions.history(session, group["group_id"])[-1]
            raise StoreError(f"{suggestion_id} is already {group['status']} (by {verdict['actor']}), which is final")
        groups.set_status(session, group, status, clean(actor), notes and clean(notes))
        return show(database, group["group_id"])
