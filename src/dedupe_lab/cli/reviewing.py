"""decisions, rejects, explain, audit, suggestions and correct."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.ingesting import DECISION_BRIEF
from dedupe_lab.cli.options import DRAFTER, Actor, Flags, Force, Format, Notes, Seed, takes

if TYPE_CHECKING:
    from dedupe_lab.api.store import Store
    from dedupe_lab.review.verdicts import Suggestion

app = Typer()
suggestions = Typer(help="List, read, approve, reject and export suggestions.")
correct = Typer(help="Split, merge or keep apart by hand, on the record.")

Id = Annotated[str, Argument(metavar="ID", help="A suggestion's or group's id.")]
RecordId = Annotated[str, Argument(help="A record's id.")]
Revision = Annotated[int | None, Option(help="Which revision of the record. Default: the latest.")]
_PAGE = 50


def opened(flags: Flags) -> "Store":
    from dedupe_lab.api.functions import open_store

    return open_store(**flags)


@app.command()
@takes("store")
def decisions(
    flags: Flags,
    current: Annotated[bool, Option("--current", help="Only each record's latest decision.")] = False,
    form: Format = "table",
) -> None:
    """Print every decision, in order."""
    from dedupe_lab.store.decisions import COLUMNS

    output.print_rows(opened(flags).iter_decisions(current), COLUMNS, form, DECISION_BRIEF)


@app.command()
@takes("store")
def rejects(
    flags: Flags,
    mended: Annotated[bool, Option("--all", help="Also the rows that were mended since.")] = False,
    form: Format = "table",
) -> None:
    """Print the rows that were set aside."""
    output.print_table(opened(flags).rejects(mended), form, "source", "row", "field", "reason")


@app.command()
@takes("store")
def explain(
    flags: Flags,
    record: RecordId,
    other: Annotated[str | None, Argument(help="A second record, to compare with.")] = None,
    revision: Revision = None,
    form: Format = "table",
) -> None:
    """Say why a record went where it did, or why two are or are not together."""
    output.print_one(opened(flags).explain(record, other, revision=revision), form)


@app.command()
@takes("store")
def audit(
    flags: Flags,
    out: Annotated[Path | None, Option(help="Draw a sample of recent merges into this CSV file.")] = None,
    verdicts: Annotated[Path | None, Option(help="Take in a sheet whose verdict column is filled.")] = None,
    size: Annotated[int, Option(help="Merges to draw.")] = 50,
    days: Annotated[float, Option(help="Draw from the merges of this many days.")] = 30,
    seed: Seed = 0,
    force: Force = False,
    actor: Actor = None,
    form: Format = "table",
) -> None:
    """Sample recent merges, take verdicts, and bound the live false-merge rate."""
    from dedupe_lab.review.audit import coverage
    from dedupe_lab.workflows.adoption import OUTDATED, is_outdated

    store = opened(flags)
    if out:
        sheet = store.renew_audit(out, verdicts, size=size, days=days, seed=seed, actor=actor, force=force)
        output.say(
            f"Wrote {len(sheet)} merges to {out}. Put same or different under verdict, then pass it as --verdicts."
        )
    report = store.audit(None if out else verdicts, actor=actor)
    if report and not out and not report[0]["judged"]:
        output.say("This policy has no verdicts yet. Draw a sample with --out sheet.csv.")
    if report and report[0]["judged"]:
        output.say(coverage(report[0]))
    if report and is_outdated(store.policy):
        output.say(OUTDATED)
    output.print_table(report, form)


@suggestions.command("list")
@takes("store")
def list_suggestions(
    flags: Flags,
    status: Annotated[str | None, Option(help="pending, approved or rejected.")] = None,
    type: Annotated[str | None, Option(help="eval, guardrail or runbook.")] = None,
    severity: Annotated[str | None, Option(help="low, medium, high or critical.")] = None,
    linked: Annotated[bool, Option("--with-possible-duplicates", help="Only those with possible duplicates.")] = False,
    recurred: Annotated[bool, Option("--recurred", help="Only those that recurred after their verdict.")] = False,
    search: Annotated[str | None, Option(help="An id, or words that one of its records must all hold.")] = None,
    sort: Annotated[str, Option(help="severity, size, newest or oldest.")] = "severity",
    limit: Annotated[int | None, Option(help=f"Most rows. Default: {_PAGE} in a table, all in other formats.")] = None,
    offset: Annotated[int, Option(help="Rows to pass over.")] = 0,
    form: Format = "table",
) -> None:
    """List suggestions."""
    paged = limit is None and form == "table"
    table = opened(flags).suggestions(
        status=status,
        type=type,
        severity=severity,
        with_possible_duplicates=linked,
        recurred=recurred,
        sort=sort,
        limit=_PAGE if paged else limit,
        offset=offset,
        search=search,
    )
    shown = [
        "suggestion_id",
        "type",
        "status",
        "severity",
        "trace_count",
        *["recurrences"] * recurred,
        *["possible_duplicates"] * linked,
        "title",
    ]
    output.print_table(table, form, *(name for name in shown if any(row[name] is not None for row in table)))
    if paged and len(table) == _PAGE:
        output.say(f"For the next page, add --offset {offset + _PAGE}.")


@suggestions.command()
@takes("store")
def show(flags: Flags, suggestion_id: Id, form: Format = "table") -> None:
    """Show a suggestion with its content, lineage, history and possible duplicates."""
    from dedupe_lab.core.tables import printable

    store = opened(flags)
    suggestion = store.suggestion(suggestion_id)
    if form == "csv":
        return output.print_table(suggestion.lineage, form)
    content = store.content(suggestion_id)
    if form == "jsonl":
        return output.print_rows([suggestion.row() | {"content": content.row()}], (), form)
    output.print_one(suggestion, form)
    print(f"\n{printable(str(content))}")
    parts = [
        ("Lineage", suggestion.lineage, ("trace_id", "record_id", "added_at", "reason")),
        ("History", suggestion.history, ()),
        ("Possible duplicates", suggestion.links, ("group_id", "likelihood", "reason")),
    ]
    for heading, table, brief in parts:
        if table:
            print(f"\n{heading}")
            output.print_table(table, form, *brief)


@suggestions.command()
@takes("store", *DRAFTER)
def draft(flags: Flags, suggestion_id: Id, actor: Actor = None) -> None:
    """Have a language model draft a suggestion's text. It is stored, and marked as a draft."""
    from dedupe_lab.core.tables import printable

    content = opened(flags).draft(suggestion_id, actor=actor)
    print(printable(f"{content.draft_notice}\n{content.draft}"))


@suggestions.command("export")
@takes("store")
def export_suggestions(
    flags: Flags,
    out: Annotated[Path | None, Option(help="A .md, .yaml or .jsonl file. Default: standard output.")] = None,
    form: Annotated[
        Literal["markdown", "yaml", "jsonl"] | None,
        Option("--format", help="Default: by the file's ending, or markdown."),
    ] = None,
    status: Annotated[str, Option(help="pending, approved, rejected or all.")] = "approved",
    type: Annotated[str | None, Option(help="eval, guardrail or runbook.")] = None,
    force: Force = False,
) -> None:
    """Write the approved suggestions with their content, lineage and history."""
    from dedupe_lab.core.tables import counted

    export = opened(flags).export_suggestions(out, format=form, status=status, type=type, force=force)
    said = counted(export.count, "suggestion" if status == "all" else f"{status} suggestion")
    if out:
        print(f"Wrote {said} to {out}.")
    else:
        print(export.text, end="")
        output.say(f"Exported {said}.")


def _done(suggestion: "Suggestion", form: str, what: str) -> None:
    if form == "table":
        print(f"{suggestion.suggestion_id} {what}.")
    else:
        output.print_one(suggestion, form)


@suggestions.command()
@takes("store")
def approve(flags: Flags, suggestion_id: Id, actor: Actor = None, notes: Notes = None, form: Format = "table") -> None:
    """Approve a pending suggestion. This is final."""
    _done(opened(flags).approve(suggestion_id, actor=actor, notes=notes), form, "is approved")


@suggestions.command()
@takes("store")
def reject(flags: Flags, suggestion_id: Id, actor: Actor = None, notes: Notes = None, form: Format = "table") -> None:
    """Reject a pending suggestion. This is final."""
    _done(opened(flags).reject(suggestion_id, actor=actor, notes=notes), form, "is rejected")


@suggestions.command()
@takes("store")
def history(
    flags: Flags,
    suggestion_id: Annotated[str | None, Argument(metavar="[ID]", help="Default: every suggestion.")] = None,
    form: Format = "table",
) -> None:
    """Print the status history, oldest first."""
    output.print_table(opened(flags).history(suggestion_id), form)


@correct.command()
@takes("store")
def split(
    flags: Flags,
    record: RecordId,
    revision: Revision = None,
    actor: Actor = None,
    notes: Notes = None,
    form: Format = "table",
) -> None:
    """Take a record out into a group of its own."""
    _done(
        opened(flags).split(record, revision=revision, actor=actor, notes=notes),
        form,
        "is new and pending, and holds the record",
    )


@correct.command()
@takes("store")
def merge(
    flags: Flags,
    group: Annotated[str, Argument(help="The group or suggestion to absorb. Its id still resolves.")],
    into_group: Annotated[str, Argument(help="The one that stays.")],
    actor: Actor = None,
    notes: Notes = None,
    form: Format = "table",
) -> None:
    """Merge one group into another."""
    merged = opened(flags).merge(group, into_group, actor=actor, notes=notes)
    _done(merged, form, f"now holds {merged.record_count:,} records, and is {merged.status}")


@correct.command()
@takes("store")
def different(
    flags: Flags,
    group: Annotated[str, Argument(help="A group or suggestion.")],
    other_group: Annotated[str, Argument(help="Another, which is not the same thing.")],
    actor: Actor = None,
    notes: Notes = None,
    form: Format = "table",
) -> None:
    """Say that two groups differ. Their link goes, nothing joins them, and the pair becomes a label."""
    marked = opened(flags).mark_different(group, other_group, actor=actor, notes=notes)
    _done(marked, form, f"is kept apart from {other_group}")


@correct.command()
@takes("store")
def export(flags: Flags, out: Annotated[Path, Option(help="A new folder for the data set.")]) -> None:
    """Write corrections and audit verdicts as a data set for calibrate."""
    print(f"Wrote the records and {opened(flags).export_labels(out):,} labelled pairs to {out}.")
