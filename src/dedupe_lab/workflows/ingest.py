"""Reads sources into the store's queue, and drains it."""

import pickle
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from tempfile import TemporaryFile

from dedupe_lab.core.errors import StoreError
from dedupe_lab.core.messages import option
from dedupe_lab.core.progress import counting, progress
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources.readers import Source
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.store.database import Database
from dedupe_lab.store.duck import DuckDatabase
from dedupe_lab.store.local_index import index_files
from dedupe_lab.store.location import database_at, scratch_copy
from dedupe_lab.workflows.adoption import store_location
from dedupe_lab.workflows.engine import Engine, check_equal_fields
from dedupe_lab.workflows.intake import IngestResult, Intake, Parsed
from dedupe_lab.workflows.policies import choose_policy
from dedupe_lab.workflows.queue import OnBatch

_ROWS_PER_WRITE = 5000


def ingest(
    source: Source,
    settings: Settings,
    *,
    dry_run: bool = False,
    switch_policy: bool = False,
    require_existing_store: bool = False,
    on_batch: OnBatch | None = None,
) -> IngestResult:
    reader = RecordReader(settings)
    with ingesting(reader.read(source), reader, settings, dry_run, switch_policy, require_existing_store) as intake:
        intake.drain(on_batch)
        return intake.result()


@contextmanager
def ingesting(
    rows: Iterable[Parsed],
    reader: RecordReader,
    settings: Settings,
    dry_run: bool,
    switch_policy: bool,
    require_existing_store: bool,
) -> Iterator[Intake]:
    """Queues what the reader gives. In a dry run, the intake's store is a copy."""
    database = database_at(store_location(settings), settings.lock_timeout)
    if require_existing_store and not database.exists():
        raise StoreError(
            f"there is no store at {database.name}, so every record would look new. Restore it, or leave out "
            f"{option('require_existing_store')} to start afresh"
        )
    with spooled(counting(rows, "Reading", "rows")) as (count, batches):
        if reader.kind and not database.exists():
            # A policy that cannot be used must not leave an empty store behind.
            policy = Engine(choose_policy(reader.kind, settings), settings).policy
            # A run that passed has no fields to check.
            if reader.field_names:
                check_equal_fields(policy.equal_fields, reader.kind, reader.field_names)
        target = _copy_with_index(database) if dry_run else database.ready(create=True)
        intake = Intake(target, settings, switch_policy)
        if reader.kind:
            intake.expect(reader.kind, reader.field_names or None)
        intake.notices += reader.notices
        with progress("Queueing", "rows") as advance:
            for batch in batches:
                intake.add(batch)
                advance(len(batch), count := count - len(batch))
        yield intake


@contextmanager
def spooled(rows: Iterator[Parsed]) -> Iterator[tuple[int, Iterator[list[Parsed]]]]:
    """Reads to the end first, so that a file that turns out unreadable changes nothing. The rows wait on disk.

    Gives their number, and their batches.
    """
    with TemporaryFile() as spool:
        count = 0
        while batch := list(islice(rows, _ROWS_PER_WRITE)):
            pickle.dump(batch, spool)
            count += len(batch)
        spool.seek(0)
        yield count, (pickle.load(spool) for _ in range(0, count, _ROWS_PER_WRITE))


def _copy_with_index(database: Database) -> Database:
    """A dry run is a real run on a copy, so it cannot differ from one."""
    copy = scratch_copy(database)
    if isinstance(database, DuckDatabase):
        for file, copied in zip(index_files(database.path), index_files(copy.path), strict=True):
            if file.exists():
                shutil.copyfile(file, copied)
    return copy
