"""triage."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import FAILURES, POLICY, Flags, RequireStore, SwitchPolicy, takes

app = Typer()


@app.command()
@takes("store", *POLICY, *FAILURES, "max_reject_share", "rules", "diagnoser", "prompt_characters")
def triage(
    flags: Flags,
    sources: Annotated[list[Path], Argument(help="One run's logs, reports, archives or folders. - is standard input.")],
    fail_on: Annotated[Literal["new", "any"] | None, Option(help="Exit 1 on a new failure, or on any.")] = None,
    form: Annotated[
        Literal["table", "jsonl", "csv", "markdown"], Option("--format", help="How to print the result.")
    ] = "table",
    summary: Annotated[Path | None, Option(help="Also add the Markdown to the end of this file.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Answer, and change nothing.")] = False,
    switch_policy: SwitchPolicy = False,
    require_existing_store: RequireStore = False,
) -> None:
    """Say which of a CI run's failures are new and which are known, with their diagnoses."""
    from dedupe_lab.api import functions as api
    from dedupe_lab.core.outputs import Writer
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.corpus import files_of

    settings = load_settings(**flags)
    writer = Writer("triage", sources=files_of(sources, settings), consulted=settings.files)
    if summary:
        writer.check_append(summary)
    result = api.triage(
        sources, dry_run=dry_run, switch_policy=switch_policy, require_existing_store=require_existing_store, **flags
    )
    if form == "markdown":
        print(result.to_markdown(), end="")
    elif form != "table":
        output.print_table(result.failures, form)
    else:
        if result.failures:
            output.print_table(result.brief(), form)
        print(f"{result!r}.")
    if summary:
        writer.append_text(summary, f"\n{result.to_markdown()}")
    output.report_problems(result.problems)
    for error in result.errors:
        output.say(error)
    output.finish(result.fails(fail_on), not result.complete)
