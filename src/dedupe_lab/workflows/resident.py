"""A store with its model, vectors and search index kept in memory, for a server that answers many small requests."""

import time
import uuid
from collections.abc import Iterable, Mapping
from threading import Lock
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table
from dedupe_lab.search.filters import Filters
from dedupe_lab.search.index import Query, SearchIndex
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.uploads import Upload
from dedupe_lab.store import policies, records
from dedupe_lab.store.duck import DuckDatabase
from dedupe_lab.store.location import database_at, open_at
from dedupe_lab.workflows.adoption import store_engine, store_location
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.ingest import spooled
from dedupe_lab.workflows.intake import IngestResult, Intake, Parsed
from dedupe_lab.workflows.reuse.failures import Failures, read_failures
from dedupe_lab.workflows.reuse.library import Library
from dedupe_lab.workflows.reuse.naming import looked_up_failure
from dedupe_lab.workflows.reuse.results import Lookup
from dedupe_lab.workflows.triage.answer import Triage
from dedupe_lab.workflows.triage.run import answered

# A search index is built whole. Past this many records that is too slow to do for each new one.
_ALWAYS_SEARCHABLE = 5000
_SEARCH_LAG_SECONDS = 300

# The settings that say how one upload is read, such as `kind` and `run`.
Reading = Mapping[str, Any]


class Resident:
    """Any thread may call it. It follows what other processes do to the store, a change of policy included."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = open_at(store_location(settings), settings.lock_timeout, create=True, is_held=True)
        # On PostgreSQL a reader need not wait for a writer, as it would on the writer's own connection.
        is_a_file = isinstance(self.database, DuckDatabase)
        self.for_reading = self.database if is_a_file else database_at(store_location(settings), settings.lock_timeout)
        self._ingesting, self._opening, self._searching = Lock(), Lock(), Lock()
        self._engine: Engine | None = None
        self._intake: Intake | None = None
        self._library: Library | None = None
        self._index: SearchIndex | None = None
        self._indexed: tuple[str, int, float] = ("", 0, 0.0)

    def engine(self) -> Engine | None:
        """What the store decides with today. None until it has been given a record."""
        with self.for_reading.session() as session:
            policy = policies.current(session)
        if policy and not (self._engine and self._engine.policy == policy):
            self._engine = store_engine(self.database, self.settings)
        return self._engine

    def warm_up(self) -> None:
        """Load what the first request would wait for, and decide what an earlier run left queued."""
        if engine := self.engine():
            engine.embedder.load_for(uuid.uuid4().hex)
            with self.database.session() as session:
                has_queue, has_diagnoses = records.queue_length(session), session.last_number("diagnoses")
            if has_diagnoses:
                self.library().warm_up()
            if has_queue:
                self._take_in([], RecordReader(self.settings))

    def ingest(self, upload: Upload, reading: Reading) -> IngestResult:
        reader = RecordReader(self.settings.model_copy(update=reading))
        with spooled(reader.read(upload)) as (_, batches):
            return self._take_in(batches, reader)

    def _take_in(self, batches: Iterable[list[Parsed]], reader: RecordReader) -> IngestResult:
        with self._ingesting:
            intake = self._intake or Intake(self.database, self.settings)
            if reader.kind:
                intake.expect(reader.kind, reader.field_names or None)
            # One that fails halfway would carry its counts into the next request.
            self._intake = None
            intake.notices += reader.notices
            for batch in batches:
                intake.add(batch)
            intake.drain()
            result, self._intake = intake.result(), intake
        return result

    def library(self) -> Library:
        """Raises InputError if the store holds another kind than CI failures."""
        with self._opening:
            if not (self._library and self._library.is_current()):
                self._library = Library(self.settings, database=self.database, ignores_repeats=True)
            return self._library

    def look_up(self, upload: Upload, reading: Reading) -> tuple[list[Lookup], Failures]:
        found = read_failures(upload, self.settings.model_copy(update=reading))
        return list(map(self.library().lookup, found.records)) if found.records else [], found

    def looked_up(self, lookup_id: str) -> Record:
        """The failure of a lookup. Unlike the command line, this never takes the id for a file's name."""
        with self.database.session() as session:
            return looked_up_failure(session, lookup_id)

    def triage(self, upload: Upload, reading: Reading) -> Triage:
        """A run with no name is named after its content, so that sending it again counts nothing twice."""
        run = reading.get("run") or f"upload-{upload.checksum()[:12]}"
        found = read_failures(upload, self.settings.model_copy(update={**reading, "run": run}))
        result = self._take_in([[*found.records, *found.rejects]], found.reader)
        return answered(run, found, result, self.database, self.library())

    def search(self, query: Query, k: int, filters: Filters) -> tuple[Table, int]:
        """The best records, and how many of the latest the index does not hold yet."""
        engine = self.engine()
        with self.for_reading.session() as session:
            last = session.last_number("records")
        if not (engine and last):
            raise InputError("the store holds no records to search")
        with self._searching:
            model, through, built_at = self._indexed
            is_due = last <= _ALWAYS_SEARCHABLE or time.monotonic() - built_at > _SEARCH_LAG_SECONDS
            if not self._index or model != engine.policy.model or (through < last and is_due):
                stored = [record for _, record in records.paged(self.for_reading, engine.kind.name, last)]
                self._index = SearchIndex.build(engine.kind, stored, engine.policy.model, self.settings)
                self._indexed = engine.policy.model, last, time.monotonic()
            return self._index.search([query], k, filters), max(0, last - self._indexed[1])
