"""The public functions that measure against labels, and learn from them. Each imports its work when it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from dedupe_lab.api.options import (
    LibraryOptions,
    Location,
    MatchingOptions,
    lists_options,
    named,
    refuse_objects,
    settings_of,
)
from dedupe_lab.core.errors import InputError

if TYPE_CHECKING:
    from dedupe_lab.evaluation.calibrate import Calibration
    from dedupe_lab.reports.publishing import Report
    from dedupe_lab.training.train import OnStep, Training


@lists_options(LibraryOptions)
def evaluate(
    dataset: Location,
    out: Location,
    *,
    max_false_merge_rate: float | None = None,
    min_merge_recall: float | None = None,
    min_mrr: float | None = None,
    baseline: Location | None = None,
    on_bound: bool = False,
    tolerance: float = 0.0,
    compare: Sequence[Mapping[str, Any]] = (),
    notebooks: Location | None = None,
    seed: int = 0,
    force: bool = False,
    **settings: Unpack[LibraryOptions],
) -> "Report":
    """Write a report on a data set or a store. `passed` says whether the gates held.

    Args:
        dataset: A folder of records with their labels, or a records file. A store gets a report on its health.
        out: The folder for the report.
        max_false_merge_rate: A gate on the share of merges that are false.
        min_merge_recall: A gate on the share of repeats that are merged.
        min_mrr: A gate on the mean reciprocal rank of search.
        baseline: An earlier run's metrics.json, which this run must not fall behind.
        on_bound: Gate on the worse end of each interval, not on the figure.
        tolerance: How far behind the baseline a figure may fall.
        compare: Settings for each further variant to compare.
        notebooks: A folder of notebooks to run in the place of the built-in ones.
        seed: Seeds the random choices.
        force: Replace output files that were edited, or written by anything else.
    """
    from dedupe_lab.reports import evaluate as report
    from dedupe_lab.reports.gates import Gates, read_baseline

    for options in (settings, *compare):
        refuse_objects(options)
    earlier = read_baseline(Path(baseline)) if baseline else None
    gates = Gates(max_false_merge_rate, min_merge_recall, min_mrr, earlier, on_bound, tolerance)
    own = Path(notebooks) if notebooks else None
    return report.evaluate(
        dataset,
        Path(out),
        settings_of(settings),
        gates,
        compare=compare,
        notebooks=own,
        seed=seed,
        force=force,
        baseline_file=Path(baseline) if baseline else None,
    )


@lists_options(MatchingOptions)
def calibrate(
    dataset: Location,
    max_false_merge_rate: float,
    out: Location | None = None,
    *,
    report: Location | None = None,
    verifier: str | None = None,
    seed: int = 0,
    force: bool = False,
    **settings: Unpack[MatchingOptions],
) -> "Calibration":
    """Learn a policy from labels, and bound its false-merge rate.

    Args:
        dataset: A folder of records with their labels, or a records file.
        max_false_merge_rate: The budget, such as 0.01 for 1%.
        out: The policy file to write.
        report: A folder for a page on the policy.
        verifier: A cross-encoder that may veto doubtful merges.
        seed: Seeds the division of the labels.
        force: Replace output files that were edited, or written by anything else.
    """
    from dedupe_lab.evaluation import calibrate as workflow
    from dedupe_lab.evaluation.study import open_study

    if report:
        refuse_objects(settings)
    if report and not out:
        raise InputError("a report describes a policy file, so name that file with `out`")
    study = open_study(dataset, seed, **named(settings))
    if out:
        study.check_policy_file("calibrate", Path(out), force)
    if report:
        from dedupe_lab.reports.evaluate import calibration_writer, report_calibration

        writer = calibration_writer(study, Path(report), force)
    result = workflow.calibrate(study, max_false_merge_rate, verifier)
    if out:
        result.save(out, force)
    if out and report:
        report_calibration(
            study, dataset, Path(out), Path(report), replace(writer, sources=[*writer.sources, Path(out)])
        )
    return result


@lists_options(MatchingOptions)
def train(
    dataset: Location,
    out: Location | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
    on_step: "OnStep | None" = None,
    **settings: Unpack[MatchingOptions],
) -> "Training":
    """Fit an adapter to labels, and measure it on a third of them that is held out. It needs the `models` extra.

    Args:
        dataset: A folder of records with their labels, a records file, or a store with corrections.
        out: The policy file to write. It holds the adapter if there was a gain, and else the policy as it was.
        steps: How long to train. The default depends on the number of labels.
        seed: Seeds the division of the labels, and the training.
        force: Replace output files that were edited, or written by anything else.
        on_step: Called as `on_step(1, left)` after each step.
    """
    from dedupe_lab.evaluation.study import open_corrected
    from dedupe_lab.training import train as workflow

    study = open_corrected(dataset, seed, **named(settings))
    if out:
        study.check_policy_file("train", Path(out), force)
    result = workflow.train(study, steps, on_step)
    if out:
        result.save(out, force)
    return result
