"""The public functions that work on records. Each imports its work when it runs, so that importing is fast."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from dedupe_lab.api.options import (
    DuplicatesOptions,
    IngestOptions,
    LibraryOptions,
    Location,
    MatchingOptions,
    ReadingOptions,
    ReviewOptions,
    SearchOptions,
    TriageOptions,
    lists_options,
    settings_of,
)
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import Table
from dedupe_lab.sources.readers import Source

if TYPE_CHECKING:
    from dedupe_lab.api.store import Store
    from dedupe_lab.workflows.deduplicate import Deduplication
    from dedupe_lab.workflows.intake import IngestResult
    from dedupe_lab.workflows.prepare import Prepared
    from dedupe_lab.workflows.queue import OnBatch
    from dedupe_lab.workflows.reuse.diagnosers import Diagnoser
    from dedupe_lab.workflows.reuse.library import Library
    from dedupe_lab.workflows.triage.answer import Triage


@lists_options(MatchingOptions)
def deduplicate(source: Source, *, against: Source = None, **settings: Unpack[MatchingOptions]) -> "Deduplication":
    """Group the records in memory. The result gives your rows back through `with_groups` and `unique`.

    It also has `groups`, `decisions`, `rejects` and `explain`.

    Args:
        source: A path, strings, dicts, a pandas or polars frame or Series, or a Hugging Face dataset.
        against: Another source. A record then repeats only a record of that one, and nothing within either is compared.
    """
    from dedupe_lab.workflows import deduplicate as workflow

    return workflow.deduplicate(source, settings_of(settings), against)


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
        source: A path, dicts, or a pandas or polars frame. A list of paths is several sources.
        store: A DuckDB file or a postgresql:// address. The default is the `store` setting.
        dry_run: Decide on a copy of the store, and keep nothing.
        switch_policy: Make the policy given the store's, from here on.
        require_existing_store: Stop if there is no store, where every record would look new.
        on_batch: Called as `on_batch(decisions, left)` after each commit.
    """
    from dedupe_lab.workflows import ingest as workflow

    return workflow.ingest(
        source,
        settings_of(settings, store=store),
        dry_run=dry_run,
        switch_policy=switch_policy,
        require_existing_store=require_existing_store,
        on_batch=on_batch,
    )


@lists_options(TriageOptions)
def triage(
    source: Source,
    store: Location | None = None,
    diagnoser: "Diagnoser | None" = None,
    *,
    dry_run: bool = False,
    switch_policy: bool = False,
    require_existing_store: bool = False,
    **settings: Unpack[TriageOptions],
) -> "Triage":
    """Add one CI run's failures to a store, and say which are new and which are known.

    Args:
        source: A log, test report, archive, folder or records. A list of paths is several sources.
        store: A DuckDB file or a postgresql:// address. The default is the `store` setting.
        diagnoser: Called as `diagnoser(prompt, hint)` when nothing can be reused.
        dry_run: Answer from a copy of the store, and keep nothing.
        switch_policy: Make the policy given the store's, from here on.
        require_existing_store: Stop if there is no store, where every failure would look new.
    """
    from dedupe_lab.workflows.triage import run as workflow

    return workflow.triage(
        source,
        settings_of(settings, store=store),
        diagnoser,
        dry_run=dry_run,
        switch_policy=switch_policy,
        require_existing_store=require_existing_store,
    )


@lists_options(ReviewOptions)
def open_store(store: Location | None = None, **settings: Unpack[ReviewOptions]) -> "Store":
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
def prepare(source: Source, out: Location, *, force: bool = False, **settings: Unpack[ReadingOptions]) -> "Prepared":
    """Write the records as JSON Lines, with their canonical texts.

    Args:
        source: A path, dicts, or a pandas or polars frame.
        out: The file to write.
        force: Replace it even if it was edited, or written by anything else.
    """
    from dedupe_lab.workflows import prepare as workflow

    return workflow.prepare(source, Path(out), settings_of(settings), force)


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


@lists_options(DuplicatesOptions)
def duplicates(
    source: Source,
    baseline: Location | None = None,
    *,
    against: Source = None,
    advice: bool = False,
    **settings: Unpack[DuplicatesOptions],
) -> Table:
    """A row for each duplicate and possible duplicate, with both places and what differs.

    Args:
        source: A path, dicts, a pandas or polars frame, or a store. A list of paths is several sources.
        baseline: A file of accepted duplicates, which fills the `accepted` column.
        against: Another source. The rows are then the records that repeat one of its, and none within either source.
        advice: Add rows for the scenarios that could be one outline, and for those that another contains.
    """
    from dedupe_lab.workflows.deduplicate import warn_of
    from dedupe_lab.workflows.duplicates.baseline import Baseline, read_baseline
    from dedupe_lab.workflows.duplicates.check import find_duplicates
    from dedupe_lab.workflows.duplicates.suite import read_other_set, read_suite

    loaded = settings_of(settings)
    accepted = read_baseline(Path(baseline)) if baseline else Baseline()
    suite = read_suite(source, loaded)
    others = None if against is None else read_other_set(against, suite.kind, loaded)
    findings = find_duplicates(suite, loaded, accepted, advice, others)
    warn_of(findings.rejects)
    return findings.table()


@lists_options(ReadingOptions)
def similar_steps(source: Source, **settings: Unpack[ReadingOptions]) -> Table:
    """A row for each step phrase that says the same as a more used one, with how often each is used.

    Args:
        source: A path, dicts, a pandas or polars frame, or a store. A list of paths is several sources.
    """
    from dedupe_lab.workflows.deduplicate import warn_of
    from dedupe_lab.workflows.duplicates.phrases import similar_phrases
    from dedupe_lab.workflows.duplicates.suite import read_suite

    suite = read_suite(source, settings_of(settings))
    warn_of(suite.rejects)
    return similar_phrases(suite)
