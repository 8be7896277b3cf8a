"""A DuckDB store that a server keeps attached between its transactions, until another process asks for it.

Attaching, reading every column cold and checkpointing would take most of a short request's time.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread

from dedupe_lab.core.errors import DedupeLabError, StoreError
from dedupe_lab.store.database import Session
from dedupe_lab.store.duck import DuckDatabase
from dedupe_lab.store.file_lock import is_waited_for

_WATCH_SECONDS = 0.02
_IDLE_SECONDS = 30
# A process that has asked will soon ask again, as an ingest does for each batch.
_SHARED_SECONDS = 2


class HeldDatabase(DuckDatabase):
    """A write begins the hold. Until there is one, readers share the file as usual."""

    def __init__(self, path: Path, lock_timeout: float) -> None:
        super().__init__(path, lock_timeout)
        self._hold: ExitStack | None = None
        self._used_at = self._shared_until = 0.0

    def close(self) -> None:
        with self._threads:
            hold, self._hold = self._hold, None
            if hold:
                # Each transaction was committed as it ended, so nothing is lost if this fails.
                with suppress(StoreError):
                    hold.close()

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Session]:
        self._give_way()
        if not self._hold and write and time.monotonic() >= self._shared_until:
            hold = ExitStack()
            hold.enter_context(super()._transaction(write=True))
            self._hold = hold
            Thread(target=self._watch, args=[hold], daemon=True).start()
        with self._within(self._hold, write) if self._hold else super()._transaction(write) as session:
            yield session

    @contextmanager
    def _within(self, hold: ExitStack, write: bool) -> Iterator[Session]:
        refusal = None
        try:
            try:
                yield self._new_session()
            except DedupeLabError as error:
                refusal = error
            if write:
                self._connection.execute("ROLLBACK; BEGIN" if refusal else "COMMIT; BEGIN")
        except BaseException:
            # Ending the hold with the error rolls back, and words it as any other transaction's.
            self._hold = None
            with hold:
                raise
        self._used_at = time.monotonic()
        if refusal:
            raise refusal

    def _give_way(self) -> None:
        if self._hold and is_waited_for(self.path):
            self.close()
            self._shared_until = time.monotonic() + _SHARED_SECONDS

    def _watch(self, hold: ExitStack) -> None:
        while self._hold is hold:
            time.sleep(_WATCH_SECONDS)
            with self._threads:
                self._give_way()
                if time.monotonic() - self._used_at > _IDLE_SECONDS:
                    self.close()
