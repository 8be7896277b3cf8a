"""search."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import MODEL, READING, Flags, Format, takes

app = Typer()
SourceArgument = Annotated[str, Argument(help="A folder of .feature files, a records file, or a store.")]


@app.command()
@takes(*MODEL, "text_version", *READING, "max_reject_share")
def search(
    flags: Flags,
    source: SourceArgument,
    query: Annotated[str | None, Argument(help="A question, or a few pasted steps.")] = None,
    like: Annotated[str | None, Option(help="Find the records most like the one with this id.")] = None,
    queries: Annotated[Path | None, Option(help="A file with query_id and query on each line.")] = None,
    k: Annotated[int, Option("-k", min=1, help="Results for each query.")] = 10,
    filename: Annotated[str | None, Option(help="Part of the file name, or a pattern.")] = None,
    feature: Annotated[str | None, Option(help="Part of the feature's name.")] = None,
    scenario: Annotated[str | None, Option(help="Part of the scenario's name.")] = None,
    tag: Annotated[list[str] | None, Option(help="A tag that must be there. Repeatable.")] = None,
    min_steps: Annotated[int | None, Option(help="At least this many steps.")] = None,
    max_steps: Annotated[int | None, Option(help="At most this many steps.")] = None,
    form: Format = "table",
) -> None:
    """Search by meaning and wording. Needs no set-up."""
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.search.filters import Filters
    from dedupe_lab.search.index import Query
    from dedupe_lab.workflows.search import open_index, read_queries

    if sum(given is not None for given in (query, like, queries)) != 1:
        raise BadParameter("give exactly one of QUERY, --like and --queries")
    settings = load_settings(**flags)
    asked = (
        [one for _, one, _ in read_queries(queries, settings.encoding)] if queries else [Query("1", query or "", like)]
    )
    index = open_index(source, settings)
    hits = index.search(asked, k, Filters(filename, feature, scenario, tag or (), min_steps, max_steps))
    # A scenario's id repeats its file and title.
    named = ["record_id"] * any(".feature:" not in row["location"] for row in hits)
    output.print_table(hits, form, *["query_id"] * bool(queries), "rank", "score", *named, "title", "location")
    output.report_problems(index.problems)
    output.finish(in_part=output.too_many_rejects(flags, len(index.problems), len(index.entries)))
