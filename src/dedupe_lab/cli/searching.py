"""search and duplicates."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import MODEL, POLICY, READING, Flags, Format, takes

if TYPE_CHECKING:
    from dedupe_lab.workflows.duplicates import Findings

app = Typer()
SourceArgument = Annotated[str, Argument(help="A folder of .feature files, a records file, or a store.")]
_POSSIBLE_SHOWN = 20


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


@app.command()
@takes(*POLICY, *READING, "max_reject_share")
def duplicates(
    flags: Flags,
    source: SourceArgument,
    html: Annotated[Path | None, Option(help="Write a report to this file.")] = None,
    check: Annotated[bool, Option("--check", help="Exit 1 on any duplicate that is not accepted.")] = False,
    baseline: Annotated[Path | None, Option(help="File of accepted duplicates. Implies --check.")] = None,
    accept: Annotated[bool, Option("--accept", help="Write today's duplicates to the baseline.")] = False,
    form: Format = "table",
) -> None:
    """List duplicates and possible duplicates, with what differs."""
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.corpus import Corpus
    from dedupe_lab.workflows.duplicates import find_duplicates

    if accept and not baseline:
        raise BadParameter("name the file to write with --baseline", param_hint="--accept")
    corpus = Corpus(source, load_settings(**flags))
    findings = find_duplicates(corpus, None if accept else baseline)
    if form == "table":
        _print_findings(findings)
    else:
        output.print_table(findings.table, form)
    if html:
        from dedupe_lab.reports.pages import write_duplicates

        write_duplicates(html, findings, corpus.name, corpus.checksum())
        output.say(f"Wrote {html}.")
    if accept and baseline:
        findings.accept(baseline)
        output.say(f"Accepted {findings.count('duplicate'):,} duplicates in {baseline}.")
    new = findings.count("duplicate", accepted=False) if (check or baseline) and not accept else 0
    if new:
        output.say(f"failed: {new:,} not accepted. Remove what repeats, or run with --baseline FILE --accept.")
    output.report_problems(findings.rejects)
    output.finish(bool(new), output.too_many_rejects(flags, len(findings.rejects), findings.records))


def _print_findings(findings: "Findings") -> None:
    from dedupe_lab.core.tables import printable

    lines = []
    found = [row for row in findings.table if row["finding"] == "duplicate" and not row["accepted"]]
    possible = [row for row in findings.table if row["finding"] == "possible"]
    sections = [
        (f"Duplicates, group {group_id}", list(rows)) for group_id, rows in groupby(found, lambda row: row["group_id"])
    ]
    for heading, rows in sections + [("Possible duplicate", [row]) for row in possible[:_POSSIBLE_SHOWN]]:
        lines += [heading, f"  {rows[0]['other_location']}  {rows[0]['other_title']}"]
        for row in rows:
            lines += [
                f"  {row['location']}  {row['title']}",
                f"    {row['reason']}",
                f"    differs: {row['differences']}",
            ]
        lines.append("")
    if len(possible) > _POSSIBLE_SHOWN:
        lines.append(
            f"Only the likeliest {_POSSIBLE_SHOWN} possible duplicates are shown; --html and --format csv give more."
        )
    print(printable("\n".join([*lines, findings.summary()])))
