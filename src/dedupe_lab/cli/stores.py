"""store check, backup, export, reindex and replay."""

from typing import Annotated

from typer import Argument, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import JUDGE, MODEL, OWN_RULES, Actor, Flags, Format, Notes, takes
from dedupe_lab.cli.reviewing import opened

app = Typer(help="Check, copy, re-embed or regroup a store.")


@app.command()
@takes("store")
def check(flags: Flags, form: Format = "table") -> None:
    """Verify the store's invariants. Exits 1 if one is broken."""
    table = opened(flags).check()
    output.print_table(table, form)
    output.finish(failed=not all(table.column("holds")))


def _copy(flags: Flags, target: str) -> None:
    counts = {row["table"]: row["rows"] for row in opened(flags).copy_to(target)}
    print(
        f"Copied {counts['records']:,} records, {counts['decisions']:,} decisions and {counts['history']:,} "
        "history rows."
    )


@app.command()
@takes("store")
def backup(flags: Flags, target: Annotated[str, Argument(help="A new DuckDB file.")]) -> None:
    """Copy one consistent state to a file, also during an ingest."""
    _copy(flags, target)


@app.command()
@takes("store")
def export(
    flags: Flags, target: Annotated[str, Argument(help="The postgresql:// address of an empty database.")]
) -> None:
    """Copy the whole store into PostgreSQL."""
    _copy(flags, target)


@app.command()
@takes("store", "text_version", *MODEL)
def reindex(flags: Flags) -> None:
    """Embed the records again, with the model named or else the tuned default. Groups and history stay."""
    policy = opened(flags).reindex()
    print(f"The store now uses {policy.encoder}, text version {policy.text_version}.")
    output.say("No record has moved. To see what would, run `store replay --dry-run`.")
    if policy.scorer and not policy.calibration:
        output.say("Its policy was calibrated on other vectors, so the bound no longer holds; calibrate again.")


@app.command()
@takes("store", "policy", "threshold", "text_version", *OWN_RULES, *JUDGE)
def replay(
    flags: Flags,
    dry_run: Annotated[bool, Option("--dry-run", help="List the changes, and make none.")] = False,
    actor: Actor = None,
    notes: Notes = None,
    form: Format = "table",
) -> None:
    """Regroup under today's rules or another policy. Ids, verdicts and corrections are kept."""
    from dedupe_lab.core.tables import counted

    changes = opened(flags).replay(dry_run=dry_run, actor=actor, notes=notes)
    output.print_table(changes, form, "change", "suggestion_id", "other_suggestion_id", "held", "records")
    made = [row["change"] for row in changes if not row["held"]]
    splits, joins = (counted(made.count(change), change) for change in ("split", "join"))
    output.say(
        f"{'Dry run, nothing changed' if dry_run else 'Applied'}: {splits} and {joins}. "
        f"{len(changes) - len(made):,} more are held back by a verdict or a correction."
    )
