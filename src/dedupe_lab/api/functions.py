"""The public functions. Each imports its work when it runs, so that importing the package is fast."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from dedupe_lab.api.options import (
    IngestOptions,
    LibraryOptions,
    MatchingOptions,
    ReadingOptions,
    SearchOptions,
    StoreOptions,
    lists_options,
    named,
    refuse_objects,
    settings_of,
)
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import Table
from dedupe_lab.sources.readers import Source

if TYPE_CHECKING:
    from dedupe_lab.api.store import Store
    from dedupe_lab.evaluation.calibrate import Calibration
    from dedupe_lab.reports.evaluate import Report
    from dedupe_lab.training.train import OnStep, Training
    from dedupe_lab.workflows.deduplicate import Deduplication
    from dedupe_lab.workflows.ingest import IngestResult
    from dedupe_lab.workflows.prepare import Prepared
    from dedupe_lab.workflows.queue import OnBatch
    from dedupe_lab.workflows.reuse.diagnosers import Diagnoser
    from dedupe_lab.workflows.reuse.library import Library

Location = str | Path


@lists_options(MatchingOptions)
def deduplicate(source: Source, **settings: Unpack[MatchingOptions]) -> "Deduplication":
    """Group the records in memory. The result has `groups`, `decisions`, `rejects` and `explain`.

    Args:
        source: A path, dicts, or a pandas or polars frame.
    """
    from dedupe_lab.workflows import deduplicate as workflow

    return workflow.deduplicate(source, settings_of(settings))


@lists_options(IngestOptions)
def ingest(
    source: Source,
    store: Location | None = None,
    *,
    dry_run: bool = False,
    switch_policy: bool = False,
    require_existing_store: bool = False,
    on_batch: "OnBatch | None" = None,
    **settings: Unpack[IngestOptions],
) -> "IngestResult":
    """Add records to a store, and count what became of them.

    Args:
        source: A path, dicts, or a pandas or polars frame. A list of `Path` objects is several sources.
        store: A DuckDB file or a postgresql:// address. The default is the `store` setting.
        dry_run: Decide on a copy of the store, and keep nothing.
        switch_policy: Make the policy given the store's, from here on.
        require_existing_store: Stop if there is no store, where every record would look new.
        on_batch: Called as `on_batch(decisions, left)` after each commit.
    """
    from dedupe_lab.workflows import ingest as workflow

    several = isinstance(source, list | tuple) and source and all(isinstance(one, os.PathLike) for one in source)
    return workflow.ingest(
        source if several else [source],
        settings_of(settings, store=store),
        dry_run=dry_run,
        switch_policy=switch_policy,
        require_existing_store=require_existing_store,
        on_batch=on_batch,
    )


@lists_options(StoreOptions)
def open_store(store: Location | None = None, **settings: Unpack[StoreOptions]) -> "Store":
    """Read, review and correct a store. It is locked only while a call runs, so it may stay open.

    Args:
        store: A DuckDB file or a postgresql:// address. The default is the `store` setting.
    """
    from dedupe_lab.api.store import Store

    return Store(settings_of(settings, store=store))


@lists_options(LibraryOptions)
def open_library(
    store: Location | None = None,
    diagnoser: "Diagnoser | None" = None,
    *,
    switch_policy: bool = False,
    **settings: Unpack[LibraryOptions],
) -> "Library":
    """Reuse diagnoses of CI failures.

    Args:
        store: A DuckDB file or a postgresql:// address. The default is the `store` setting.
        diagnoser: Called as `diagnoser(prompt, hint)` when nothing can be reused.
        switch_policy: Make the policy given the store's, from here on.
    """
    from dedupe_lab.workflows.reuse.library import Library

    return Library(settings_of(settings, store=store), diagnoser, switch_policy)


@lists_options(ReadingOptions)
def prepare(source: Source, out: Location, **settings: Unpack[ReadingOptions]) -> "Prepared":
    """Write the records as JSON Lines, with their canonical texts.

    Args:
        source: A path, dicts, or a pandas or polars frame.
        out: The file to write.
    """
    from dedupe_lab.workflows import prepare as workflow

    return workflow.prepare(source, Path(out), settings_of(settings))


@lists_options(SearchOptions)
def search(
    source: Source,
    query: str | None = None,
    *,
    like: str | None = None,
    k: int = 10,
    filename: str | None = None,
    feature: str | None = None,
    scenario: str | None = None,
    tags: str | Sequence[str] = (),
    min_steps: int | None = None,
    max_steps: int | None = None,
    **settings: Unpack[SearchOptions],
) -> Table:
    """The best records for a question or pasted steps, or those most like a record.

    Args:
        source: A path, dicts, a pandas or polars frame, or a store.
        query: A question, or steps.
        like: The id of a record, in the place of a query.
        k: How many records to give.
        filename: Part of a file name, or a pattern for it.
        feature: Part of a feature's name.
        scenario: Part of a scenario's name.
        tags: Tags that a scenario must all have.
        min_steps: The fewest steps.
        max_steps: The most steps.
    """
    from dedupe_lab.search.filters import Filters
    from dedupe_lab.search.index import Query
    from dedupe_lab.workflows.deduplicate import warn_of
    from dedupe_lab.workflows.search import open_index

    if (query is None) == (like is None):
        raise InputError("give a query or `like`, and not both")
    index = open_index(source, settings_of(settings))
    warn_of(index.problems)
    filters = Filters(filename, feature, scenario, [tags] if isinstance(tags, str) else tags, min_steps, max_steps)
    return index.search([Query("1", query or "", like)], k, filters)


@lists_options(MatchingOptions)
def duplicates(source: Source, baseline: Location | None = None, **settings: Unpack[MatchingOptions]) -> Table:
    """A row for each duplicate and possible duplicate, with both places and what differs.

    Args:
        source: A path, dicts, a pandas or polars frame, or a store.
        baseline: A file of accepted duplicates, which fills the `accepted` column.
    """
    from dedupe_lab.workflows.corpus import Corpus
    from dedupe_lab.workflows.deduplicate import warn_of
    from dedupe_lab.workflows.duplicates import find_duplicates

    findings = find_duplicates(Corpus(source, settings_of(settings)), Path(baseline) if baseline else None)
    warn_of(findings.rejects)
    return findings.table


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
    """
    from dedupe_lab.reports import evaluate as report
    from dedupe_lab.reports.gates import Gates, read_baseline

    for options in (settings, *compare):
        refuse_objects(options)
    earlier = read_baseline(Path(baseline)) if baseline else None
    gates = Gates(max_false_merge_rate, min_merge_recall, min_mrr, earlier, on_bound, tolerance)
    own = Path(notebooks) if notebooks else None
    return report.evaluate(dataset, Path(out), settings_of(settings), gates, compare=compare, notebooks=own, seed=seed)


@lists_options(MatchingOptions)
def calibrate(
    dataset: Location,
    max_false_merge_rate: float,
    out: Location | None = None,
    *,
    report: Location | None = None,
    verifier: str | None = None,
    seed: int = 0,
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
    """
    from dedupe_lab.evaluation import calibrate as workflow
    from dedupe_lab.evaluation.study import open_study
    from dedupe_lab.workflows.policies import check_replaceable

    if report:
        refuse_objects(settings)
    if report and not out:
        raise InputError("a report describes a policy file, so name that file with `out`")
    if out:
        check_replaceable(Path(out))
    study = open_study(dataset, seed, **named(settings))
    result = workflow.calibrate(study, max_false_merge_rate, verifier)
    if out:
        result.save(out)
    if out and report:
        from dedupe_lab.reports.evaluate import report_calibration

        report_calibration(study, dataset, Path(out), Path(report))
    return result


@lists_options(MatchingOptions)
def train(
    dataset: Location,
    out: Location | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    on_step: "OnStep | None" = None,
    **settings: Unpack[MatchingOptions],
) -> "Training":
    """Fit an adapter to labels, and measure it on a third of them that is held out. It needs the `models` extra.

    Args:
        dataset: A folder of records with their labels, a records file, or a store with corrections.
        out: The policy file to write. It holds the adapter if there was a gain, and else the policy as it was.
        steps: How long to train. The default depends on the number of labels.
        seed: Seeds the division of the labels, and the training.
        on_step: Called as `on_step(1, left)` after each step.
    """
    from dedupe_lab.evaluation.study import open_corrected
    from dedupe_lab.training import train as workflow
    from dedupe_lab.workflows.policies import check_replaceable

    if out:
        check_replaceable(Path(out))
    result = workflow.train(open_corrected(dataset, seed, **named(settings)), steps, on_step)
    if out:
        result.save(out)
    return result
