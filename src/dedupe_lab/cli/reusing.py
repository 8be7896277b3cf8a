"""reuse lookup, record, history, feedback, retry and stats."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import FAILURES, OWN_RULES, Actor, Flags, Format, Notes, SwitchPolicy, takes

if TYPE_CHECKING:
    from dedupe_lab.workflows.reuse.library import Library
    from dedupe_lab.workflows.reuse.results import Lookup

app = Typer(help="Reuse diagnoses of CI failures.")


def _library(flags: Flags, create: bool, switch_policy: bool = False) -> "Library":
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.reuse.library import Library

    return Library(load_settings(**flags), switch_policy=switch_policy, create=create)


def _print(lookups: list["Lookup"], form: str) -> bool:
    """True if one of them is still without the diagnosis that was asked for."""
    from dedupe_lab.core.tables import Table, counted
    from dedupe_lab.workflows.reuse.results import Lookup

    table = Table.of((lookup.row() for lookup in lookups), Lookup.columns())
    if len(lookups) == 1:
        output.print_one(lookups[0], form)
    else:
        output.print_table(table, form, "lookup_id", "failure_id", "outcome", "reason", "diagnosis")
    if errors := [lookup.error for lookup in lookups if lookup.error]:
        output.say(f"{errors[0]}. {counted(len(errors), 'failure')} kept without a diagnosis; run `reuse retry` later.")
    return bool(errors)


@app.command()
@takes("store", "policy", "threshold", *OWN_RULES, "model", "rules", "diagnoser", "prompt_characters", *FAILURES)
def lookup(
    flags: Flags,
    failure: Annotated[Path, Argument(help="Records, a CI log, a test report, an archive, a folder, or -.")],
    switch_policy: SwitchPolicy = False,
    form: Format = "table",
) -> None:
    """Find a diagnosis to reuse, or ask the diagnoser."""
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.reuse.failures import read_failures
    from dedupe_lab.workflows.reuse.results import Lookup

    found = read_failures(failure, load_settings(**flags))
    if not found.records:
        output.print_one(Lookup.of_passed_run(found.passed), form)
        return
    library = _library(flags, True, switch_policy)
    failed = _print(list(map(library.lookup, found.records)), form)
    output.report_problems(found.rejects)
    output.finish(in_part=failed or output.too_many_rejects(flags, len(found.rejects), len(found.records)))


@app.command()
@takes("store", "policy", "model", *FAILURES)
def record(
    flags: Flags,
    failure: Annotated[str, Argument(help="A JSON failure, a raw log, or the id of a lookup or its failure.")],
    diagnosis: Annotated[str, Option(help="The cause and the fix.")],
    method: Annotated[str, Option(help="How it was found: manual, llm or pattern.")] = "manual",
    actor: Actor = None,
) -> None:
    """Store a diagnosis. It replaces the one that the failure and its reruns had."""
    from dedupe_lab.kinds.registry import KINDS
    from dedupe_lab.workflows.reuse.naming import names_a_lookup

    library = _library(flags, create=not names_a_lookup(failure))
    named = library.failure(failure)
    replaced = library.record(named, diagnosis, method, actor)
    print("Recorded.", flush=True)
    output.say(f"It is for {named.id}: {KINDS['ci_failure'].title(named)}")
    for old in replaced:
        output.say(f"It replaces: {old}")


@app.command()
@takes("store", "encoding")
def history(
    flags: Flags,
    failure: Annotated[str | None, Argument(help="Only this failure: a file, or the id of a lookup.")] = None,
    form: Format = "table",
) -> None:
    """List each diagnosis, who recorded it, and what it replaced."""
    output.print_table(_library(flags, create=False).history(failure), form)


@app.command()
@takes("store")
def feedback(
    flags: Flags,
    lookup_id: Annotated[str, Argument(help="The id of a lookup, or of its failure.")],
    wrong: Annotated[bool, Option("--wrong/--right", help="Whether the reused diagnosis was wrong.")] = True,
    actor: Actor = None,
    notes: Notes = None,
) -> None:
    """Mark a reuse wrong, so that the match is not made again."""
    _library(flags, create=False).feedback(lookup_id, wrong, actor, notes)
    print("Marked wrong; that match will not be made again." if wrong else "Marked right.")


@app.command()
@takes("store", "rules", "diagnoser", "prompt_characters")
def retry(flags: Flags, form: Format = "table") -> None:
    """Look up again each failure that still has no diagnosis."""
    output.finish(in_part=_print(_library(flags, create=False).retry(), form))


@app.command()
@takes("store")
def stats(flags: Flags, form: Format = "table") -> None:
    """Count exact hits, semantic hits, hints and calls saved."""
    output.print_one(_library(flags, create=False).stats(), form)
