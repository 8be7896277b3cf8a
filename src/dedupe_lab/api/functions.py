"""The public functions.

A source is a path, dicts, or a pandas or polars frame; `settings` are those of the reference.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.settings import load_settings
from dedupe_lab.core.tables import Table
from dedupe_lab.sources.readers import Source

if TYPE_CHECKING:
    from dedupe_lab.api.store import Store
    from dedupe_lab.evaluation.calibrate import Calibration
    from dedupe_lab.reports.evaluate import Report
    from dedupe_lab.workflows.deduplicate import Deduplication
    from dedupe_lab.workflows.ingest import IngestResult
    from dedupe_lab.workflows.prepare import Prepared
    from dedupe_lab.workflows.queue import OnBatch
    from dedupe_lab.workflows.reuse.diagnosers import Diagnoser
    from dedupe_lab.workflows.reuse.library import Library

Location = str | Path


def deduplicate(source: Source, **settings: Any) -> "Deduplication":
    """Group the records in memory. The result has `groups`, `decisions`, `rejects` and `explain`."""
    from dedupe_lab.workflows import deduplicate as workflow

    return workflow.deduplicate(source, load_settings(**settings))


def ingest(
    source: Source,
    store: Location | None = None,
    *,
    dry_run: bool = False,
    switch_policy: bool = False,
    require_existing_store: bool = False,
    on_batch: "OnBatch | None" = None,
    **settings: Any,
) -> "IngestResult":
    """Add records to a store.

    A list of `Path` objects is several sources. `on_batch(decisions, left)` follows each commit.
    """
    from dedupe_lab.workflows import ingest as workflow

    several = isinstance(source, list | tuple) and source and all(isinstance(one, os.PathLike) for one in source)
    return workflow.ingest(
        source if several else [source],
        load_settings(store=store, **settings),
        dry_run=dry_run,
        switch_policy=switch_policy,
        require_existing_store=require_existing_store,
        on_batch=on_batch,
    )


def open_store(store: Location | None = None, **settings: Any) -> "Store":
    """Read, review and correct a store. It is locked only while a call runs, so it may stay open."""
    from dedupe_lab.api.store import Store

    return Store(load_settings(store=store, **settings))


def open_library(
    store: Location | None = None, diagnoser: "Diagnoser | None" = None, *, switch_policy: bool = False, **settings: Any
) -> "Library":
    """Reuse diagnoses of CI failures. `diagnoser(prompt, hint)` answers when nothing can be reused."""
    from dedupe_lab.workflows.reuse.library import Library

    return Library(load_settings(store=store, **settings), diagnoser, switch_policy)


def prepare(source: Source, out: Location, **settings: Any) -> "Prepared":
    """Write the records as JSON Lines, with their canonical texts."""
    from dedupe_lab.workflows import prepare as workflow

    return workflow.prepare(source, Path(out), load_settings(**settings))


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
    **settings: Any,
) -> Table:
    """The best k records for a question or pasted steps, or those most `like` a record. The source may be a store."""
    from dedupe_lab.search.filters import Filters
    from dedupe_lab.search.index import Query
    from dedupe_lab.workflows.deduplicate import warn_of
    from dedupe_lab.workflows.search import open_index

    if (query is None) == (like is None):
        raise InputError("give a query or `like`, and not both")
    index = open_index(source, load_settings(**settings))
    warn_of(index.problems)
    filters = Filters(filename, feature, scenario, [tags] if isinstance(tags, str) else tags, min_steps, max_steps)
    return index.search([Query("1", query or "", like)], k, filters)


def duplicates(source: Source, baseline: Location | None = None, **settings: Any) -> Table:
    """A row for each duplicate and possible duplicate, with both places and what differs."""
    from dedupe_lab.workflows.corpus import Corpus
    from dedupe_lab.workflows.deduplicate import warn_of
    from dedupe_lab.workflows.duplicates import find_duplicates

    findings = find_duplicates(Corpus(source, load_settings(**settings)), Path(baseline) if baseline else None)
    warn_of(findings.rejects)
    return findings.table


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
    **settings: Any,
) -> "Report":
    """Write a report on a data set or a store. `passed` says whether the gates held."""
    from dedupe_lab.reports import evaluate as report
    from dedupe_lab.reports.gates import Gates, read_baseline

    earlier = read_baseline(Path(baseline)) if baseline else None
    gates = Gates(max_false_merge_rate, min_merge_recall, min_mrr, earlier, on_bound, tolerance)
    own = Path(notebooks) if notebooks else None
    return report.evaluate(
        dataset, Path(out), load_settings(**settings), gates, compare=compare, notebooks=own, seed=seed
    )


def calibrate(
    dataset: Location,
    max_false_merge_rate: float,
    out: Location | None = None,
    *,
    report: Location | None = None,
    verifier: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> "Calibration":
    """Learn a policy from labels. `out` takes the policy file, and `report` a folder for its page."""
    from dedupe_lab.evaluation import calibrate as workflow
    from dedupe_lab.evaluation.study import open_study
    from dedupe_lab.workflows.policies import read_policy

    if report and not out:
        raise InputError("a report describes a policy file, so name that file with `out`")
    if out and Path(out).exists():
        # Only a policy file is overwritten.
        read_policy(Path(out))
    study = open_study(dataset, seed, **settings)
    result = workflow.calibrate(study, max_false_merge_rate, verifier)
    if out:
        result.save(out)
    if out and report:
        from dedupe_lab.reports.evaluate import report_calibration

        report_calibration(study, dataset, Path(out), Path(report))
    return result
