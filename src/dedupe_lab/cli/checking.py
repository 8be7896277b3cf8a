"""duplicates and steps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import POLICY, READING, Against, Flags, Force, Format, as_source, other_set, takes

if TYPE_CHECKING:
    from dedupe_lab.workflows.duplicates.findings import Findings

app = Typer()
Sources = Annotated[list[str], Argument(help="Folders or files of .feature files or records, or one store.")]
FindingsFormat = Annotated[
    Literal["table", "jsonl", "csv", "github", "sarif"], Option("--format", help="How to print the result.")
]
Advice = Annotated[
    bool | None,
    Option("--advice/--no-advice", help="List outlines and contained scenarios. Default: unless it is jsonl or csv."),
]


@app.command()
@takes(*POLICY, *READING, "max_reject_share", "silence_tag")
def duplicates(
    flags: Flags,
    sources: Sources,
    against: Against = None,
    html: Annotated[Path | None, Option(help="Write a report to this file.")] = None,
    check: Annotated[bool, Option("--check", help="Exit 1 on any duplicate that is not accepted.")] = False,
    baseline: Annotated[Path | None, Option(help="File of accepted duplicates. Implies --check.")] = None,
    accept: Annotated[bool, Option("--accept", help="Write today's duplicates to the baseline.")] = False,
    advice: Advice = None,
    force: Force = False,
    form: FindingsFormat = "table",
) -> None:
    """List duplicates and possible duplicates, with what differs."""
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.core.tables import counted
    from dedupe_lab.workflows.corpus import files_of
    from dedupe_lab.workflows.duplicates.baseline import Baseline, baseline_writer, read_baseline, write_baseline
    from dedupe_lab.workflows.duplicates.check import find_duplicates
    from dedupe_lab.workflows.duplicates.suite import read_other_set, read_suite

    if accept and not baseline:
        raise BadParameter("name the file to write with --baseline", param_hint="--accept")
    settings, other = load_settings(**flags), other_set(against, sources)
    accepted = read_baseline(baseline) if baseline and not accept else Baseline()
    read = files_of([*sources, *(against or ())], settings) if html or accept else []
    if html:
        from dedupe_lab.reports.duplicates import page_writer

        pages = page_writer(force, read, [*settings.files, *filter(None, [baseline])])
        pages.check(html)
    baselines = baseline_writer(force, read, settings)
    if accept and baseline:
        baselines.check(baseline)
    suite = read_suite(as_source(sources), settings)
    shows_advice = bool(html) or form not in ("jsonl", "csv") if advice is None else advice
    others = read_other_set(other, suite.kind, settings) if other else None
    findings = find_duplicates(suite, settings, accepted, shows_advice, others)
    _print_findings(findings, form, bool(advice))
    if html:
        from dedupe_lab.reports.duplicates import write_duplicates

        write_duplicates(html, findings, pages)
        output.say(f"Wrote {html}.")
    if accept and baseline:
        write_baseline(baseline, findings.groups, baselines)
        output.say(f"Accepted {counted(len(findings.of('duplicate')), 'duplicate')} in {baseline}.")
    new = len(findings.unaccepted) if (check or baseline) and not accept else 0
    if new:
        tag = f", tag it {settings.silence_tag}" * (suite.kind.name == "test_case")
        output.say(f"failed: {new:,} not accepted. Remove what repeats{tag}, or run with --baseline FILE --accept.")
    if new and accepted.format == 1:
        output.say(f"{baseline} comes from an earlier release, which found fewer duplicates, so these may not be new.")
    output.report_problems(findings.rejects)
    kept = len(suite.records) + len(others.records if others else ())
    output.finish(bool(new), output.too_many_rejects(flags, len(findings.rejects), kept))


def _print_findings(findings: "Findings", form: str, advice_in_rows: bool) -> None:
    from dedupe_lab.core.tables import to_json
    from dedupe_lab.reports import annotations, listing

    if form == "table":
        print(listing.as_text(findings))
    elif form == "github":
        print(*annotations.github_annotations(findings), findings.summary(), sep="\n")
    elif form == "sarif":
        print(to_json(annotations.sarif(findings), indent=1))
    else:
        output.print_table(findings.table(advice_in_rows), form)


@app.command()
@takes(*READING, "max_reject_share")
def steps(flags: Flags, sources: Sources, form: Format = "table") -> None:
    """List step phrases that say the same in other words, with how often each is used."""
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.workflows.duplicates.phrases import similar_phrases
    from dedupe_lab.workflows.duplicates.suite import read_suite

    suite = read_suite(as_source(sources), load_settings(**flags))
    output.print_table(similar_phrases(suite), form, "step", "uses", "other_step", "other_uses", "location")
    output.report_problems(suite.rejects)
    output.finish(in_part=output.too_many_rejects(flags, len(suite.rejects), len(suite.records)))
