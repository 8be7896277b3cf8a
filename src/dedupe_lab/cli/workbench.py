"""demo, init, evaluate, calibrate, train, labels and data."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import OWN_RULES, POLICY, READING, Actor, Flags, Force, Format, Seed, takes

if TYPE_CHECKING:
    from dedupe_lab.evaluation.study import Study

app = Typer()
labels = Typer(help="Label pairs through a CSV file.")
data = Typer(help="Rebuild or check a versioned data folder.")

DatasetArgument = Annotated[str, Argument(help="A folder with a records file and its labels, or a records file.")]
DataFolder = Annotated[Path, Argument(help="The folder that holds raw/, processed/ and eval/.")]


@app.command()
@takes("model")
def demo(
    flags: Flags,
    out: Annotated[Path, Option(help="Folder for the store and reports.")] = Path("reports/demo"),
    force: Force = False,
) -> None:
    """Ingest the sample data, and write a report for each kind."""
    from dedupe_lab.core.settings import Settings, load_settings
    from dedupe_lab.reports.workspace import demo

    # The samples are not the user's data, so the settings made for that do not apply.
    kept = load_settings(**flags).model_dump(include={"model", "cache_dir", "embedding_url"})
    for line in demo(out, Settings.model_construct(**kept), force):
        print(line, flush=True)


@app.command()
@takes()
def init(_: Flags, folder: Annotated[Path, Argument(metavar="DIR", help="Where to lay it out.")]) -> None:
    """Lay out a workspace: notebooks, sample data, settings and a CI workflow."""
    from dedupe_lab.reports.workspace import init

    written, kept = init(folder)
    print(
        f"Wrote {len(written)} files in {folder}"
        + (f", and left the {len(kept)} that were there alone." if kept else ".")
    )
    print("Next, in that folder: dedupe-lab evaluate data/eval/failure_patterns --out reports")
    print("Before using the GitHub Actions workflow, see that requirements.txt names where to install dedupe-lab from.")


@app.command()
@takes(*POLICY, *READING, "max_reject_share")
def evaluate(
    flags: Flags,
    dataset: Annotated[str, Argument(help="A folder with a records file and its labels, a records file, or a store.")],
    out: Annotated[Path, Option(help="Folder for the report.")],
    max_false_merge_rate: Annotated[float | None, Option(help="Gate: exit 1 above this, such as 0.02.")] = None,
    min_merge_recall: Annotated[float | None, Option(help="Gate: exit 1 below this.")] = None,
    min_mrr: Annotated[float | None, Option(help="Gate: exit 1 below this.")] = None,
    baseline: Annotated[Path | None, Option(help="Gate: exit 1 if worse than this metrics.json.")] = None,
    tolerance: Annotated[float, Option(help="How much worse than the baseline still passes.")] = 0.0,
    gate_on: Annotated[Literal["estimate", "bound"], Option(help="What the limits judge.")] = "estimate",
    compare: Annotated[
        list[str] | None,
        Option(help="Settings to compare with, as model=NAME or policy=cosine,threshold=0.9. Repeatable."),
    ] = None,
    notebooks: Annotated[Path | None, Option(help="Run your own copies of the notebooks from this folder.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Measure a policy on a data set or a store, write a report, and gate on it."""
    from dedupe_lab.api import measuring as api

    variants = [[part.strip().split("=", 1) for part in variant.split(",")] for variant in compare or ()]
    if any(len(part) != 2 for variant in variants for part in variant):
        raise BadParameter("write it as NAME=VALUE, such as model=all-MiniLM-L12-v2", param_hint="--compare")
    if sys.stderr.isatty():
        output.say("Replaying the records and running the notebooks…")
    report = api.evaluate(
        dataset,
        out,
        max_false_merge_rate=max_false_merge_rate,
        min_merge_recall=min_merge_recall,
        min_mrr=min_mrr,
        baseline=baseline,
        on_bound=gate_on == "bound",
        tolerance=tolerance,
        compare=[{name.replace("-", "_"): value for name, value in variant} for variant in variants],
        notebooks=notebooks,
        seed=seed,
        force=force,
        **flags,
    )
    if report.set_aside:
        output.say(f"{report.set_aside:,} rows were set aside; the ingestion page lists them.")
    print("\n".join([report.verdict, *report.gates, report.path]))
    output.finish(not report.passed, output.too_many_rejects(flags, report.set_aside, report.metrics.get("records", 1)))


@app.command()
@takes(*POLICY, *READING)
def calibrate(
    flags: Flags,
    dataset: DatasetArgument,
    max_false_merge_rate: Annotated[float, Option(help="The budget, such as 0.01.")],
    out: Annotated[Path, Option(help="The policy file to write.")],
    report: Annotated[Path | None, Option(help="Folder for the report. Default: beside the policy file.")] = None,
    no_report: Annotated[bool, Option("--no-report", help="Write the policy file alone.")] = False,
    verifier: Annotated[str | None, Option(help="A cross-encoder that judges doubtful merges.")] = None,
    seed: Seed = 0,
    force: Force = False,
    form: Format = "table",
) -> None:
    """Learn a policy from labels, with a bound on its false merges. Exits 1 if uncertified."""
    from dedupe_lab.api import measuring as api

    folder = None if no_report else report or out.with_name(f"{out.stem}-report")
    result = api.calibrate(
        dataset, max_false_merge_rate, out, report=folder, verifier=verifier, seed=seed, force=force, **flags
    )
    for warning in result.warnings:
        output.say(f"warning: {warning}")
    if form == "table":
        print(
            "\n".join(filter(None, [result.summary, result.verifier, result.promise, f"Assumes: {result.assumptions}"]))
        )
        print(f"Wrote {out}" + (f" and {folder / 'index.html'}." if folder else "."))
    else:
        output.print_one(result, form)
    output.finish(failed=not result.certified)


@app.command()
@takes("policy", "threshold", "text_version", *OWN_RULES, "model", "device", *READING)
def train(
    flags: Flags,
    dataset: Annotated[str, Argument(help="A folder with a records file and its labels, a records file, or a store.")],
    out: Annotated[Path, Option(help="The policy file to write, with the adapter in it.")] = Path("trained.json"),
    steps: Annotated[int | None, Option(min=1, help="How long to train. Default: by the number of labels.")] = None,
    seed: Seed = 0,
    force: Force = False,
    form: Format = "table",
) -> None:
    """Tune the encoder on your groups, pairs and corrections, and measure the gain."""
    from dedupe_lab.api import measuring as api

    result = api.train(dataset, out, steps=steps, seed=seed, force=force, **flags)
    if form == "table":
        print(f"{result.summary}\nWrote {out}.")
    else:
        output.print_one(result, form)


def _study(flags: Flags, dataset: str, seed: int = 0) -> "Study":
    from dedupe_lab.evaluation.study import open_study

    return open_study(dataset, seed, **flags)


@labels.command()
@takes(*(name for name in POLICY if name != "judge"), *READING)
def draw(
    flags: Flags,
    dataset: DatasetArgument,
    out: Annotated[Path, Option(help="The CSV file to write.")],
    size: Annotated[int, Option(min=1, help="Pairs to draw.")] = 50,
    random: Annotated[bool, Option("--random", help="Random merges, for a bound, not the closest calls.")] = False,
    judge: Annotated[str | None, Option(help="Proposes a label for each pair: MODULE:FUNCTION, or llm.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Write a sheet of pairs to judge."""
    from dedupe_lab.evaluation.labelling import informative_pairs, random_merges, with_proposals
    from dedupe_lab.review.sheets import sheet_writer

    study = _study(flags, dataset, seed)
    writer = sheet_writer("labels draw", force, study.dataset.files, study.settings)
    writer.check(out)
    sheet = (random_merges if random else informative_pairs)(study, size)
    (with_proposals(sheet, study, judge) if judge else sheet).save_csv(out, writer)
    print(f"Wrote {len(sheet)} pairs to {out}. Put same or different under verdict, then run `labels import`.")


@labels.command("import")
@takes(*READING)
def import_verdicts(
    flags: Flags,
    dataset: DatasetArgument,
    sheet: Annotated[Path, Argument(help="A sheet or spot check whose verdict column is filled.")],
    take_proposals: Annotated[
        bool, Option("--take-proposals", help="Give a blank verdict the judge's, marked as its own.")
    ] = False,
    actor: Actor = None,
    form: Format = "table",
) -> None:
    """Save a sheet's verdicts as the next version of the pairs."""
    from dedupe_lab.evaluation.label_book import LabelBook
    from dedupe_lab.review.sheets import read_verdicts

    study = _study(flags, dataset)
    judged = list(read_verdicts(sheet, ("a", "b"), take_proposals))
    output.print_one(LabelBook(study.dataset, study.settings.acting(actor)).save(judged), form)


@data.command()
@takes(*READING)
def build(flags: Flags, folder: DataFolder = Path("data"), force: Force = False, form: Format = "table") -> None:
    """Rebuild processed/ from raw/, and record the checksums."""
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.evaluation import manifest

    output.print_table(manifest.build(folder, load_settings(**flags), force), form, "file", "text_version")


@data.command()
@takes(*READING)
def check(flags: Flags, folder: DataFolder = Path("data")) -> None:
    """Exit 1 if a file is stale or was edited."""
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.evaluation import manifest

    problems = manifest.check(folder, load_settings(**flags))
    print("\n".join(problems) or "Every file matches the manifest.")
    output.finish(failed=bool(problems))
