"""ingest, poll and prepare."""

import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import POLICY, READING, Flags, Force, Format, Logs, RequireStore, SwitchPolicy, takes

if TYPE_CHECKING:
    from dedupe_lab.core.model import Decision
    from dedupe_lab.workflows.intake import IngestResult

app = Typer()
DECISION_BRIEF = ("record_id", "outcome", "group_id", "reason")


@app.command()
@takes("store", *POLICY, *READING, "max_reject_share")
def ingest(
    flags: Flags,
    sources: Annotated[
        list[Path],
        Argument(help="Records, .feature files, CI logs, reports, folders, or -."),
    ],
    dry_run: Annotated[bool, Option("--dry-run", help="Print the decisions, and change nothing.")] = False,
    switch_policy: SwitchPolicy = False,
    require_existing_store: RequireStore = False,
    fail_on: Annotated[str, Option(help="Exit 1 on: new, recurrence, or new,recurrence.")] = "",
    form: Format = "table",
    logs: Logs = None,
) -> None:
    """Merge records into a store."""
    from dedupe_lab.api import functions as api

    events = {event.strip().lower() for event in fail_on.split(",")} - {""}
    if unknown := events - {"new", "recurrence"}:
        raise BadParameter(f'"{min(unknown)}" is not new or recurrence', param_hint="--fail-on")
    previewed: list[dict[str, Any]] = []

    def preview(decisions: "Sequence[Decision]", left: int) -> None:
        previewed.extend(decision.row() for decision in decisions)

    result = api.ingest(
        sources,
        dry_run=dry_run,
        switch_policy=switch_policy,
        require_existing_store=require_existing_store,
        on_batch=preview if dry_run else None,
        **flags,
    )
    if dry_run:
        output.print_rows(previewed, list(previewed[0] if previewed else DECISION_BRIEF), form, DECISION_BRIEF)
        output.say(f"Dry run, nothing stored. {_summary(result)}")
    _report(result, None if dry_run else form)
    tripped = {"new": result.created, "recurrence": result.recurrences}
    for event in sorted(event for event in events if tripped[event]):
        output.say(f"failed on {event}: {tripped[event]:,} found")
    output.finish(any(tripped[event] for event in events), not result.complete)


def _summary(result: "IngestResult") -> str:
    from dedupe_lab.core.tables import counted

    counts = {
        "already known": result.already_known,
        "joined to an older group": result.joined,
        "recurred after a verdict": result.recurrences,
        "with possible duplicates": result.with_possible_duplicates,
        "set aside": result.set_aside,
        "still queued": result.queued,
    }
    rest = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    return (
        f"Read {counted(result.read, 'row')}: {counted(result.created, 'new group')}, {result.merged:,} merged{rest}."
    )


def _report(result: "IngestResult", form: str | None) -> None:
    output.report_reading()
    output.report_problems(result.problems, result.set_aside)
    if result.outage:
        output.say(f"{result.outage}. Nothing is lost: the next run takes up where this one stopped.")
    if form == "table":
        print(_summary(result))
    elif form:
        output.print_one(result, form)
    sys.stdout.flush()


@app.command()
@takes("store", *POLICY, *READING, "max_reject_share")
def poll(
    flags: Flags,
    source: Annotated[str, Argument(help="A folder that files are dropped into, or firestore://PROJECT/COLLECTION.")],
    once: Annotated[bool, Option("--once", help="One cycle, then exit.")] = False,
    interval: Annotated[float, Option(min=0.01, max=86_400, help="Seconds between cycles.")] = 30,
    switch_policy: SwitchPolicy = False,
    form: Format = "table",
    logs: Logs = None,
) -> None:
    """Keep ingesting from a folder or Firestore. SIGTERM finishes the batch and exits."""
    output.start_logs(logs, is_a_service=True)
    stop = Event()
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: stop.set())
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.poll import poll

    for result in poll(source, load_settings(**flags), interval, stop, switch_policy):
        if once or result.read or result.created or result.merged or result.outage or result.notices:
            _report(result, form)
        output.report_reading()
        if once:
            output.finish(in_part=not result.complete)
            return


@app.command()
@takes("text_version", *READING, "max_reject_share")
def prepare(
    flags: Flags,
    source: Annotated[Path, Argument(help="A records file, .feature file, CI log, test report or folder.")],
    out: Annotated[Path, Option(help="The JSON Lines file to write.")],
    force: Force = False,
) -> None:
    """Write records with their canonical and normalized texts."""
    from dedupe_lab.api import functions as api

    result = api.prepare(source, out, force=force, **flags)
    output.report_reading()
    output.report_problems(result.problems)
    print(f"Wrote {result.written:,} records to {result.path}.")
    output.finish(in_part=output.too_many_rejects(flags, result.set_aside, result.written))
