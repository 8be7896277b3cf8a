"""deduplicate."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import POLICY, READING, Against, Flags, Force, as_source, other_set, takes

app = Typer()


@app.command()
@takes(*POLICY, *READING, "max_reject_share")
def deduplicate(
    flags: Flags,
    sources: Annotated[list[str], Argument(help="Files or folders of records, or -.")],
    out: Annotated[Path, Option(help="The file to write: .csv, .parquet or .jsonl.")],
    unique: Annotated[bool, Option("--unique", help="Write the rows without the repeats, and add no columns.")] = False,
    keep: Annotated[
        Literal["first", "longest", "central"] | None,
        Option(help="Which row of each group to keep. Implies --unique. Default: first."),
    ] = None,
    against: Against = None,
    force: Force = False,
) -> None:
    """Write your rows again, each with its group and the reason, or without the repeats. No store is used."""
    from dedupe_lab.core.outputs import Writer
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.corpus import files_of
    from dedupe_lab.workflows.grouped_rows import group_rows
    from dedupe_lab.workflows.row_files import check_output, write_rows

    settings, others = load_settings(**flags), other_set(against, sources)
    read = files_of([*sources, *(against or ())], settings)
    writer = Writer("deduplicate", force=force, sources=read, consulted=settings.files)
    check_output(out, writer)
    rows, _ = group_rows(as_source(sources), settings, others)
    written = rows.unique(keep or "first") if unique or keep else rows.with_groups()
    write_rows(written, rows.own.names, out, writer)
    output.report_reading()
    output.report_problems(rows.rejects)
    print(f"{rows.summary()} Wrote {len(written):,} to {out}.")
    output.finish(in_part=output.too_many_rejects(flags, len(rows.rejects), len(rows.decided) + len(rows.others)))
