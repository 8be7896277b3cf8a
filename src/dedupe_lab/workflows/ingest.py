"""Reads sources into the store's queue, and drains it."""

import pickle
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from dedupe_lab.core.errors import StoreError
from dedupe_lab.core.logs import log
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import OneRow
from dedupe_lab.kinds.base import Kind
from dedupe_lab.sources.readers import Source
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.rows import Notice
from dedupe_lab.store import decisions, policies, records, rejects
from dedupe_lab.store.database import Database
from dedupe_lab.store.duck import DuckDatabase
from dedupe_lab.store.local_index import index_files
from dedupe_lab.store.location import copy_store, database_at
from dedupe_lab.workflows.adoption import settle_policy, store_engine, store_location
from dedupe_lab.workflows.engine import Engine, check_equal_fields
from dedupe_lab.workflows.policies import choose_policy
from dedupe_lab.workflows.queue import OnBatch, QueueWorker

Parsed = Record | Reject
_REJECTS_KEPT = 20
_ROWS_PER_WRITE = 5000


@dataclass(frozen=True)
class IngestResult(OneRow):
    """`problems` describes the first rows that were set aside; the store's rejects hold them all.

    `joined` counts the groups that a record of this run showed to be one with an older group. `notices` name the files
    that gave no record, such as the log of a run that passed.
    """

    read: int = 0
    already_known: int = 0
    created: int = 0
    merged: int = 0
    with_possible_duplicates: int = 0
    recurrences: int = 0
    set_aside: int = 0
    queued: int = 0
    complete: bool = True
    outage: str | None = None
    problems: tuple[str, ...] = ()
    joined: int = 0
    notices: tuple[str, ...] = ()


class Intake:
    """One run's additions to a store, and their tally."""

    def __init__(self, database: Database, settings: Settings, switch_policy: bool = False) -> None:
        self.database, self._settings, self._switch = database, settings, switch_policy
        self._worker: QueueWorker | None = None
        self._kind: Kind[Any] | None = None
        self._equal_fields: Sequence[str] = ()
        self._has_checked_fields = False
        self.start()

    def start(self) -> None:
        """Count from here."""
        self._read = self._known = self._set_aside = 0
        self._problems: list[str] = []
        self.notices: list[Notice] = []
        self._outage: str | None = None
        if self._worker:
            self._worker.renew_budget()
        with self.database.session() as session:
            self._after = records.decided_through(session)

    def kind(self) -> Kind[Any] | None:
        with self.database.session() as session:
            return store_engine(self.database, self._settings).kind if policies.current(session) else None

    def expect(self, kind: Kind[Any], field_names: Collection[str] | None = None) -> None:
        """Check the coming records' kind and fields, and the policy asked for, against the store."""
        if field_names is not None and not self._has_checked_fields:
            self._check_fields(kind, field_names)
        if kind is not self._kind:
            engine = settle_policy(self.database, kind, self._settings, self._switch)
            self._kind, self._worker = kind, QueueWorker(self.database, engine)
            self._equal_fields = engine.policy.equal_fields

    def _check_fields(self, kind: Kind[Any], field_names: Collection[str]) -> None:
        """Before the policy is adopted, so that a misspelt field does not replace a working rule."""
        with self.database.session() as session:
            stored = policies.current(session)
            wanted = choose_policy(kind, self._settings, stored if stored and stored.kind == kind.name else None)
            lacking = [name for name in wanted.equal_fields if name not in field_names]
            check_equal_fields([name for name in lacking if not records.any_has(session, name)], kind, field_names)
        self._has_checked_fields = True

    def add(self, batch: Sequence[Parsed]) -> None:
        good = [parsed for parsed in batch if isinstance(parsed, Record)]
        bad = [parsed for parsed in batch if isinstance(parsed, Reject)]
        with self.database.session(write=True) as session:
            queued = (
                records.enqueue(session, good, self._kind, self._settings.suggestion_types, self._equal_fields)
                if self._kind
                else []
            )
            rejects.mark_mended(session, [record for _, record in queued])
            rejects.set_aside(session, bad)
        for reject in bad:
            log.info("row_set_aside", source=reject.source, row=reject.row, field=reject.field, reason=reject.reason)
        self._read += len(batch)
        self._known += len(good) - len(queued)
        self._set_aside += len(bad)
        self._problems += map(str, bad[: _REJECTS_KEPT - len(self._problems)])

    def drain(self, on_batch: OnBatch | None = None, stop: Callable[[], bool] = bool) -> bool:
        """False if an outage left records queued."""
        if self._worker is None and (kind := self.kind()):
            self.expect(kind)
        if self._worker and (outage := self._worker.drain(on_batch, stop)):
            self.failed(outage)
        return self._outage is None

    def failed(self, outage: Exception) -> None:
        self._outage = str(outage)

    def result(self) -> IngestResult:
        with self.database.session() as session:
            tally, queued = decisions.tally(session, self._after), records.queue_length(session)
        result = IngestResult(
            read=self._read,
            already_known=self._known,
            **tally,
            set_aside=self._set_aside,
            queued=queued,
            complete=self._settings.tolerates(self._set_aside, self._read) and not self._outage,
            outage=self._outage,
            problems=tuple(self._problems),
            notices=tuple(map(str, self.notices)),
        )
        log.info("ingest", **{name: value for name, value in asdict(result).items() if not isinstance(value, tuple)})
        return result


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
    """Queues what the reader gives. In a dry run, the intake's store is a copy that lasts as long as the block."""
    database = database_at(store_location(settings), settings.lock_timeout)
    if require_existing_store and not database.exists():
        raise StoreError(
            f"there is no store at {database.name}, so every record would look new. Restore it, or leave out "
            "--require-existing-store to start afresh"
        )
    with spooled(iter(rows)) as batches, ExitStack() as stack:
        if reader.kind and not database.exists():
            # A policy that cannot be used must not leave an empty store behind.
            policy = Engine(choose_policy(reader.kind, settings), settings).policy
            # A run that passed has no fields to check.
            if reader.field_names:
                check_equal_fields(policy.equal_fields, reader.kind, reader.field_names)
        target = stack.enter_context(_scratch_copy(database)) if dry_run else database.ready(create=True)
        intake = Intake(target, settings, switch_policy)
        if reader.kind:
            intake.expect(reader.kind, reader.field_names or None)
        intake.notices += reader.notices
        for batch in batches:
            intake.add(batch)
        yield intake


@contextmanager
def spooled(rows: Iterator[Parsed]) -> Iterator[Iterator[list[Parsed]]]:
    """Reads to the end first, so that a file that turns out unreadable changes nothing. The rows wait on disk."""
    with TemporaryFile() as spool:
        count = 0
        while batch := list(islice(rows, _ROWS_PER_WRITE)):
            pickle.dump(batch, spool)
            count += 1
        spool.seek(0)
        yield (pickle.load(spool) for _ in range(count))


@contextmanager
def _scratch_copy(database: Database) -> Iterator[Database]:
    """A dry run is a real run on a copy, so it cannot differ from one."""
    with TemporaryDirectory() as folder:
        copy = DuckDatabase(Path(folder, "store.duckdb"), 0)
        copy.name = database.name
        if database.exists():
            copy_store(database.ready(migrate=False), copy)
        if isinstance(database, DuckDatabase):
            for file, copied in zip(index_files(database.path), index_files(copy.path), strict=True):
                if file.exists():
                    shutil.copyfile(file, copied)
        yield copy.ready(create=True)
