"""Says of a failed run which failures are new and which are known, and what is known of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from dedupe_lab.core.model import Record
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table, as_markdown, counted
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.sources.readers import Source
from dedupe_lab.store.occurrences import Occurrence, in_groups_of
from dedupe_lab.text.normalize import shorten
from dedupe_lab.workflows.ingest import Parsed, ingesting
from dedupe_lab.workflows.reuse.diagnosers import Diagnoser
from dedupe_lab.workflows.reuse.failures import read_failures
from dedupe_lab.workflows.reuse.library import Library
from dedupe_lab.workflows.reuse.results import Lookup

COLUMNS = (
    *("status", "title", "where", "times_seen", "first_seen", "first_run", "diagnosis", "hint", "reason"),
    *("group_id", "lookup_id", "record_ids", "run"),
)
# GitHub drops a job summary of over a megabyte.
_SUMMARY_ROWS, _SUMMARY_CHARACTERS = 100, 1000


@dataclass(frozen=True)
class Triage:
    """`failures` has a row for each distinct failure of the run, new ones first.

    `problems` are the files that were set aside, and `errors` say why a failure has no row or no diagnosis.
    """

    run: str
    failures: Table
    notices: tuple[str, ...]
    problems: tuple[str, ...]
    errors: tuple[str, ...]
    complete: bool

    @property
    def new(self) -> int:
        return self.failures.column("status").count("new")

    @property
    def known(self) -> int:
        return len(self.failures) - self.new

    def brief(self) -> Table:
        """The columns that a person reads."""
        columns = ("status", "failure", "where", "seen", "diagnosis", "lookup")
        return Table.of((dict(zip(columns, _brief(row), strict=True)) for row in self.failures), columns)

    def to_markdown(self) -> str:
        """For a job summary or a comment."""
        parts = [f"### {self!r}"]
        if self.failures:
            parts.append(as_markdown(Table.of(self.brief().rows[:_SUMMARY_ROWS])))
        if len(self.failures) > _SUMMARY_ROWS:
            parts.append(f"These are the first {_SUMMARY_ROWS} of {len(self.failures):,} failures.")
        if missed := [*self.problems, *self.errors][:_SUMMARY_ROWS]:
            parts.append(as_markdown(Table.of({"not done": shorten(one, _SUMMARY_CHARACTERS)} for one in missed)))
        return "\n\n".join(parts) + "\n"

    def __repr__(self) -> str:
        if not self.failures and self.complete:
            return "Nothing failed"
        return f"{counted(self.new, 'new failure')}, {self.known:,} known"

    def _repr_html_(self) -> str:
        return f"<p>{self!r}.</p>{self.brief()._repr_html_()}"


def _brief(row: Mapping[str, Any]) -> tuple[str, ...]:
    more = len(row["record_ids"]) - 1
    since = f"in {row['times_seen']:,} runs since {row['first_seen']:%Y-%m-%d}"
    advice = row["diagnosis"] or (f"None yet. A related failure's: {row['hint']}" if row["hint"] else "")
    return (
        row["status"],
        row["title"],
        shorten(row["where"], 120) + (f", and {more:,} more" if more else ""),
        since if row["times_seen"] > 1 else "first time",
        shorten(advice, _SUMMARY_CHARACTERS),
        row["lookup_id"],
    )


def triage(
    sources: Iterable[Source],
    settings: Settings,
    diagnoser: Diagnoser | None = None,
    *,
    dry_run: bool = False,
    switch_policy: bool = False,
    require_existing_store: bool = False,
) -> Triage:
    run = settings.run or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    settings = settings.model_copy(update={"run": run})
    found = read_failures(sources, settings)
    parsed: list[Parsed] = [*found.records, *found.rejects]
    with ingesting(parsed, found.reader, settings, dry_run, switch_policy, require_existing_store) as intake:
        library = Library(settings, diagnoser, database=intake.database)
        intake.drain()
        result = intake.result()
        with intake.database.session() as session:
            occurrences = in_groups_of(session, {record.id for record in found.records})
        by_key = {record.key: record for record in found.records}
        groups: dict[str, list[Occurrence]] = defaultdict(list)
        for occurrence in occurrences:
            groups[occurrence.group_id].append(occurrence)
        rows, errors = [], [result.outage]
        for members in groups.values():
            if ours := [member for member in members if member.key in by_key]:
                lookup = library.lookup(by_key[ours[0].key])
                rows.append(_row(by_key[ours[0].key], ours, members, lookup) | {"run": run})
                errors.append(lookup.error)
    rows.sort(key=lambda row: row["status"] != "new")
    said = tuple(dict.fromkeys(filter(None, errors)))
    notices = tuple(map(str, found.reader.notices))
    return Triage(run, Table.of(rows, COLUMNS), notices, result.problems, said, result.complete and not said)


def _row(record: Record, ours: Sequence[Occurrence], members: Sequence[Occurrence], lookup: Lookup) -> dict[str, Any]:
    """A failure is new in the run that first showed it, however often that run is triaged."""
    first = members[0]
    # A diagnosis may have been recorded for a failure that was never ingested.
    is_known = first.run != ours[0].run or (lookup.diagnosed_at or first.seen_at) < first.seen_at
    return {
        "status": "known" if is_known else "new",
        "title": KINDS["ci_failure"].title(record),
        "where": record.id.removesuffix(f"@{ours[0].run}"),
        "times_seen": len({member.run or member.key for member in members}),
        "first_seen": first.seen_at,
        "first_run": first.run,
        "diagnosis": lookup.diagnosis,
        "hint": lookup.hint,
        "reason": ours[0].reason,
        "group_id": first.group_id,
        "lookup_id": lookup.lookup_id,
        "record_ids": [member.key[0] for member in ours],
    }
