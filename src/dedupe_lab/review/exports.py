"""Suggestions with their content and lineage, as Markdown, YAML or JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError, choice
from dedupe_lab.core.tables import Table, as_cell, as_markdown, counted, markdown_text, printable, to_json
from dedupe_lab.review.content import Content, content_of
from dedupe_lab.review.verdicts import Suggestion, show
from dedupe_lab.store import suggestions
from dedupe_lab.store.database import Database
from dedupe_lab.store.suggestions import Selection
from dedupe_lab.workflows.engine import Engine

FORMATS = ("markdown", "yaml", "jsonl")
_FORMAT_OF_ENDING = {".md": "markdown", ".yaml": "yaml", ".yml": "yaml", ".jsonl": "jsonl"}


@dataclass(frozen=True)
class Export:
    text: str
    count: int


def exported(database: Database, engine: Engine, form: str, status: str, of_type: str | None) -> Export:
    """Oldest first, so that a later export differs from an earlier one as little as it can."""
    form = choice("format", form, FORMATS)
    with database.session() as session:
        ids = suggestions.listing(session, Selection(status, of_type, sort="oldest")).column("group_id")
    found = {}
    for group_id in ids:
        # The store is free in between, so a pending group may since have joined another.
        with database.session():
            suggestion = show(database, group_id)
            found[suggestion.group_id] = suggestion, content_of(database, engine, group_id)
    return Export(_as_text(found.values(), form), len(found))


def format_of(path: str | Path | None) -> str:
    if path and Path(path).suffix.lower() not in _FORMAT_OF_ENDING:
        raise InputError(f"{path}: give a format, or end the file's name in {', '.join(_FORMAT_OF_ENDING)}")
    return _FORMAT_OF_ENDING[Path(path).suffix.lower()] if path else "markdown"


def _as_text(found: Iterable[tuple[Suggestion, Content]], form: str) -> str:
    if form == "markdown":
        return "\n\n".join(["# Suggestions", *(part for one in found for part in _markdown(*one))]) + "\n"
    lines = [to_json(_row(*one)) + "\n" for one in found]
    if form == "jsonl":
        return "".join(lines)
    import yaml

    text: str = yaml.safe_dump(list(map(json.loads, lines)), sort_keys=False, allow_unicode=True, width=120)
    return text


def _row(suggestion: Suggestion, content: Content) -> dict[str, Any]:
    own = {name: value for name, value in content.row().items() if name not in ("suggestion_id", "type")}
    return suggestion.flat_row() | {"content": own, "lineage": suggestion.lineage, "history": suggestion.history}


def _markdown(suggestion: Suggestion, content: Content) -> Iterator[str]:
    facts = [suggestion.suggestion_id, suggestion.type, suggestion.severity, counted(suggestion.trace_count, "trace")]
    yield f"## {markdown_text(suggestion.title)}"
    yield f"{', '.join(filter(None, facts))}. {_verdict(suggestion)}"
    if content.proposal:
        yield markdown_text(content.proposal)
    sections = [*content.sections(None), ("What its traces share", list(content.shared))]
    for heading, lines in sections:
        if lines:
            yield f"### {heading}"
            yield "\n".join(f"- {_as_a_line(line)}" for line in lines)
    if content.draft:
        yield f"### {markdown_text(content.draft_notice)}"
        # A fence that is longer than any in the draft keeps all of it text, and lets it be copied as it is.
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", content.draft)))
        yield f"{fence}text\n{printable(content.draft)}\n{fence}"
    yield "### Lineage"
    shown = {"trace": "trace_id", "record": "record_id", "added": "added_at", "reason": "reason"}
    yield as_markdown(Table.of({name: row[column] for name, column in shown.items()} for row in suggestion.lineage))


def _verdict(suggestion: Suggestion) -> str:
    changes = (row for row in suggestion.history if row["suggestion_id"] == suggestion.suggestion_id)
    verdict = next((row for row in changes if row["previous_status"]), None)
    if verdict is None:
        return "It is pending."
    notes = f": {markdown_text(verdict['notes'])}" if verdict["notes"] else "."
    actor, time = markdown_text(verdict["actor"]), as_cell(verdict["timestamp"])
    return f"{suggestion.status.capitalize()} by {actor} on {time}{notes}"


def _as_a_line(text: str) -> str:
    """At the start of a line, a dash or a numbered point would begin a list."""
    return re.sub(r"\A(\d*)([-+.)=])", r"\1\\\2", markdown_text(text))
