"""Stores a run's failures, looks each one up, and reads its history."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from dedupe_lab.core.model import Record
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table
from dedupe_lab.kinds.ci_failure.comparison import all_seen, known_and_new
from dedupe_lab.kinds.ci_failure.signature import read_signature
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.sources.readers import Source
from dedupe_lab.store import occurrences, records
from dedupe_lab.store.database import Database
from dedupe_lab.store.occurrences import Occurrence
from dedupe_lab.workflows.ingest import ingesting
from dedupe_lab.workflows.intake import IngestResult, Parsed
from dedupe_lab.workflows.reuse.diagnosers import Diagnoser
from dedupe_lab.workflows.reuse.failures import Failures, read_failures
from dedupe_lab.workflows.reuse.library import Library, check_kept
from dedupe_lab.workflows.reuse.results import Lookup
from dedupe_lab.workflows.triage.answer import COLUMNS, Triage

_KIND = KINDS["ci_failure"]
# A group's first record, and all of its members.
Group = tuple[Record, Sequence[Occurrence]]


def triage(
    source: Source,
    settings: Settings,
    diagnoser: Diagnoser | None = None,
    *,
    dry_run: bool = False,
    switch_policy: bool = False,
    require_existing_store: bool = False,
) -> Triage:
    check_kept(settings.equal_fields or ())
    run = settings.run or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    settings = settings.model_copy(update={"run": run})
    found = read_failures(source, settings)
    parsed: list[Parsed] = [*found.records, *found.rejects]
    with ingesting(parsed, found.reader, settings, dry_run, switch_policy, require_existing_store) as intake:
        intake.drain()
        result, library = intake.result(), Library(settings, diagnoser, database=intake.database)
        return answered(run, found, result, intake.database, library, dry_run)


def answered(
    run: str, found: Failures, result: IngestResult, database: Database, library: Library, dry_run: bool = False
) -> Triage:
    """For a run's failures, once they have been ingested with this result."""
    rows = list(_rows(found.records, database, library))
    # A dry run's lookup ids will be given to other failures.
    rows = [row | {"run": run} | ({"lookup_id": None} if dry_run else {}) for row in rows]
    failures = Table.of(sorted(rows, key=lambda row: row["status"] != "new"), COLUMNS)
    errors = tuple(dict.fromkeys(filter(None, [result.outage, *(row["error"] for row in rows)])))
    left_out = tuple(str(notice) for notice in found.reader.notices if not notice.passed)
    return Triage(run, failures, result.notices, left_out, result.problems, errors, result.complete and not errors)


def _rows(failures: Sequence[Record], database: Database, library: Library) -> Iterator[dict[str, Any]]:
    by_key = {record.key: record for record in failures}
    with database.session() as session:
        links = occurrences.groups_of(session, {record.id for record in failures})
        linked = {other for others in links.values() for other in others}
        members = occurrences.members_of(session, {*links, *linked})
        founders = records.by_seq(session, _KIND.name, [members[other][0].seq for other in linked])
    for group_id, others in links.items():
        if ours := [member for member in members[group_id] if member.key in by_key]:
            record = by_key[ours[0].key]
            older = [members[other] for other in others if members[other][0].run != ours[0].run]
            related = [(founders[group[0].seq], group) for group in older]
            lookup = library.lookup(record)
            yield {
                **{name: getattr(lookup, name) for name in ("diagnosis", "hint", "lookup_id", "error")},
                **_history(record, ours[0], members[group_id], related, lookup),
                "title": _KIND.title(record),
                "where": record.id.removesuffix(f"@{ours[0].run}"),
                "reason": ours[0].reason,
                "group_id": group_id,
                "record_ids": [member.key[0] for member in ours],
            }


def _history(
    record: Record, ours: Occurrence, members: Sequence[Occurrence], related: Sequence[Group], lookup: Lookup
) -> Mapping[str, Any]:
    """A failure is new in the run that first showed it, however often that run is triaged.

    One that is a part of an earlier failure, or the sum of several, has a group of its own and still no new cause.
    """
    signature, earlier = read_signature(record.fields), [read_signature(other.fields) for other, _ in related]
    covering = all_seen(signature, earlier)
    seen = [*members, *(member for at in covering for member in related[at][1])]
    # A diagnosis may have been recorded for a failure that was never ingested.
    was_diagnosed = lookup.diagnosed_at is not None and lookup.diagnosed_at < members[0].stored_at
    is_known = members[0].run != ours.run or bool(covering) or was_diagnosed
    first = min(seen, key=lambda member: (member.seen_at, member.seq))
    return {
        "status": "known" if is_known else "new",
        "new_cause": None if is_known else next(filter(None, (known_and_new(signature, one) for one in earlier)), None),
        "times_seen": len({member.run or member.key for member in seen}),
        "first_seen": first.seen_at,
        "first_run": first.run,
    }
