"""reuse lookup, record, feedback, retry and stats."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import OWN_RULES, Actor, Flags, Format, Notes, SwitchPolicy, takes

if TYPE_CHECKING:
    from dedupe_lab.workflows.reuse.library import Library, Lookup

app = Typer(help="Reuse diagnoses of CI failures.")


def _library(flags: Flags, create: bool, switch_policy: bool = False) -> "Library":
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.reuse.library import Library

    return Library(load_settings(**flags), switch_policy=switch_policy, create=create)


def _print(lookups: list["Lookup"], form: str) -> bool:
    """True if one of them is still without the diagnosis that was asked for."""
    from dedupe_lab.core.tables import Table
    from dedupe_lab.workflows.reuse.library import Lookup

    table = Table.of((lookup.row() for lookup in lookups), Lookup.columns())
    if len(lookups) == 1:
        output.print_one(lookups[0], form)
    else:
        output.print_table(table, form, "lookup_id", "failure_id", "outcome", "reason", "diagnosis")
    if errors := [lookup.error for lookup in lookups if lookup.error]:
        output.say(f"{errors[0]}. {len(errors):,} failures are kept without a diagnosis; run `reuse retry` later.")
    return bool(errors)


@app.command()
@takes("store", "policy", "threshold", *OWN_RULES, "model", "rules", "diagnoser", "encoding")
def lookup(
    flags: Flags,
    failure: Annotated[Path, Argument(help="A JSON failure, a file of several, or a raw log.")],
    switch_policy: SwitchPolicy = False,
    form: Format = "table",
) -> None:
    """Find a diagnosis to reuse, or ask the diagnoser."""
    from dedupe_lab.core.model import Record
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.reuse.failures import read_failures

    parsed = read_failures(failure, load_settings(**flags))
    library = _library(flags, True, switch_policy)
    failed = _print([library.lookup(one) for one in parsed if isinstance(one, Record)], form)
    rejects = [one for one in parsed if not isinstance(one, Record)]
    output.report_problems(rejects)
    output.finish(in_part=failed or output.too_many_rejects(flags, len(rejects), len(parsed) - len(rejects)))


@app.command()
@takes("store", "policy", "model", "encoding")
def record(
    flags: Flags,
    failure: Annotated[str, Argument(help="A JSON failure, a raw log, or the id of a lookup or its failure.")],
    diagnosis: Annotated[str, Option(help="The cause and the fix.")],
    method: Annotated[str, Option(help="How it was found: manual, llm or pattern.")] = "manual",
    actor: Actor = None,
) -> None:
    """Store a diagnosis. It replaces that failure's earlier one."""
    _library(flags, create=Path(failure).is_file()).record(failure, diagnosis, method, actor)
    print("Recorded.")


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
@takes("store", "rules", "diagnoser")
def retry(flags: Flags, form: Format = "table") -> None:
    """Look up again each failure that still has no diagnosis."""
    output.finish(in_part=_print(_library(flags, create=False).retry(), form))


@app.command()
@takes("store")
def stats(flags: Flags, form: Format = "table") -> None:
    """Count exact hits, semantic hits, hints and calls saved."""
    output.print_one(_library(flags, create=False).stats(), form)
