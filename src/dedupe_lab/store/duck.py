"""The default store: one DuckDB file, attached only while a transaction runs."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from dedupe_lab.core.errors import StoreError, StoreUnavailable
from dedupe_lab.core.files import replacing
from dedupe_lab.core.messages import option
from dedupe_lab.store.database import Database, ReadOnlyStore, Session
from dedupe_lab.store.file_lock import locked
from dedupe_lab.store.schema import create_statements

_CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# Small row groups make fetching by `seq` cheap; much smaller ones slow every commit.
_FOR_WRITING = "TYPE duckdb, ROW_GROUP_SIZE 4096"


class DuckDatabase(Database):
    def __init__(self, path: Path, lock_timeout: float) -> None:
        super().__init__()
        self.name, self.path = str(path), path.expanduser().resolve()
        if self.path.is_dir():
            raise StoreError(f"{path} is a folder; a store is a file, such as {path / 'store.duckdb'}")
        # DuckDB fails at once on a file in use. A lock of our own makes processes wait their turn.
        self._lock_timeout = lock_timeout
        self._connection = duckdb.connect(config=_CONFIG)

    def exists(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def create(self, fill: Callable[[Session], None]) -> bool:
        with self._locked(write=True):
            if self.exists():
                return False
            Path(f"{self.path}.wal").unlink(missing_ok=True)
            with replacing(self.path) as scratch, self._attached(scratch, write=True) as session:
                for statement in create_statements():
                    session.run(statement)
                fill(session)
                # The log is not renamed with the file, so everything must be in the file itself.
                self._connection.execute("COMMIT; CHECKPOINT store; BEGIN")
            return True

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Session]:
        # The log of a write goes beside the file.
        if write and self.exists() and not all(os.access(path, os.W_OK) for path in (self.path, self.path.parent)):
            raise ReadOnlyStore(self.name)
        with self._locked(write):
            if not self.exists():
                raise StoreError(f"the store {self.name} is gone")
            with self._attached(self.path, write) as session:
                yield session

    @contextmanager
    def _locked(self, write: bool) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with locked(self.path, write, self._lock_timeout):
                yield
        except TimeoutError:
            raise StoreUnavailable(
                f"{self.name} stayed busy for {self._lock_timeout:g} s; try again, or raise DEDUPE_LAB_LOCK_TIMEOUT"
            ) from None
        except (duckdb.Error, OSError) as error:
            raise StoreError(f"{self.name}: {_explained(error)}") from error

    @contextmanager
    def _attached(self, path: Path, write: bool) -> Iterator[Session]:
        quoted = str(path).replace("'", "''")
        options = _FOR_WRITING if write else "TYPE duckdb, READ_ONLY"
        try:
            self._connection.execute(f"ATTACH '{quoted}' AS store ({options}); USE store; BEGIN")
            yield Session(self._execute)
            self._connection.execute("COMMIT")
        except BaseException:
            # Closing rolls back, and also clears a connection that a failed write has invalidated.
            self._reconnect()
            raise
        try:
            self._connection.execute("USE memory; DETACH store")
        except duckdb.Error:
            # The commit is safe in the log; only moving it into the file failed, and the next writer does that.
            self._reconnect()

    def _reconnect(self) -> None:
        with suppress(duckdb.Error):
            self._connection.close()
        self._connection = duckdb.connect(config=_CONFIG)

    def _execute(self, sql: str, values: Sequence[Any]) -> tuple[list[str], list[tuple[Any, ...]]]:
        result = self._connection.execute(sql, list(values))
        return [column[0] for column in result.description or ()], result.fetchall()


def _explained(error: Exception) -> str:
    said = str(error).splitlines()[0]
    if "not a valid DuckDB database" in said:
        return f"not a dedupe-lab store; choose another {option('store')}"
    if "Conflicting lock" in said:
        return "another program holds it open; close that connection, and read stores with dedupe_lab.open_store"
    return f"{said}. What was committed before is intact" if "write" in said.lower() else said
