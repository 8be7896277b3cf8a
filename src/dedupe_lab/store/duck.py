"""The default store: one DuckDB file, attached only while a transaction runs."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb

from dedupe_lab.core.errors import StoreError, StoreUnavailable
from dedupe_lab.core.files import replacing
from dedupe_lab.core.messages import option
from dedupe_lab.store.database import Database, ReadOnlyStore, Session
from dedupe_lab.store.file_lock import locked
from dedupe_lab.store.lookups import Lookups
from dedupe_lab.store.schema import BYTES, FLAG, REAL, TABLES, TEXT, TIME, create_statements

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Memory that a transaction has freed goes back to the system.
    "allocator_flush_threshold": "1MB",
    "allocator_bulk_deallocation_flush_threshold": "1MB",
}
# Small row groups make fetching by `seq` cheap; much smaller ones slow every commit.
_FOR_WRITING = "TYPE duckdb, ROW_GROUP_SIZE 4096"
# Fewer rows are bound as lists in less time than setting Arrow up takes.
_WORTH_ARROW = 200
_EPOCH = datetime.fromtimestamp(0, UTC)
# Connections with nothing attached, by process, since a forked child cannot use its parent's. A new one takes 30 ms.
_spare: defaultdict[int, list[duckdb.DuckDBPyConnection]] = defaultdict(list)


class DuckDatabase(Database):
    # While the file is attached.
    _connection: duckdb.DuckDBPyConnection

    def __init__(self, path: Path, lock_timeout: float) -> None:
        super().__init__()
        self.name, self.path = str(path), path.expanduser().resolve()
        if self.path.is_dir():
            raise StoreError(f"{path} is a folder; a store is a file, such as {path / 'store.duckdb'}")
        # DuckDB fails at once on a file in use. A lock of our own makes processes wait their turn.
        self._lock_timeout = lock_timeout
        self._lookups = Lookups(self.path)

    def exists(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def create(self, fill: Callable[[Session], None]) -> bool:
        with self._locked(write=True):
            if self.exists():
                return False
            Path(f"{self.path}.wal").unlink(missing_ok=True)
            with replacing(self.path) as scratch, self._attached(scratch, write=True) as session:
                for statement in create_statements():
                    # Vectors do not compress, and trying to takes a third of each commit.
                    session.run(statement.replace(BYTES, f"{BYTES} USING COMPRESSION uncompressed"))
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
            self._connection = _spare[os.getpid()].pop()
        except IndexError:
            self._connection = duckdb.connect(config=_CONFIG)
        try:
            self._connection.execute(f"ATTACH '{quoted}' AS store ({options}); USE store; BEGIN")
            yield self._new_session()
            self._connection.execute("COMMIT")
        except BaseException:
            # Closing rolls back, and also clears a connection that a failed write has invalidated.
            self._discard_connection()
            raise
        try:
            self._connection.execute("USE memory; DETACH store")
            _spare[os.getpid()].append(self._connection)
        except duckdb.Error:
            # The commit is safe in the log; only moving it into the file failed, and the next writer does that.
            self._discard_connection()

    def _new_session(self) -> Session:
        return _DuckSession(self._connection, self._lookups)

    def _discard_connection(self) -> None:
        with suppress(duckdb.Error):
            self._connection.close()


def _as_arrow(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> Any:
    """Times are in microseconds. pyarrow would import pandas as well, at a cost of 0.4 s and 60 MB."""
    import nanoarrow as arrow

    types = {TEXT: arrow.string(), REAL: arrow.float64(), FLAG: arrow.bool_(), BYTES: arrow.binary()}
    arrays = {}
    for name, kind in columns.items():
        values = [row.get(name) for row in rows]
        if kind == TIME:
            counted = {time: (time - _EPOCH) // timedelta(microseconds=1) for time in set(values) if time}
            values = list(map(counted.get, values))
        arrays[name] = arrow.c_array(values, types.get(kind, arrow.int64()))
    schema = arrow.struct({name: array.schema for name, array in arrays.items()})
    return arrow.ArrayStream(arrow.c_array_from_buffers(schema, len(rows), [None], children=list(arrays.values())))


class _DuckSession(Session):
    def __init__(self, connection: duckdb.DuckDBPyConnection, lookups: Lookups) -> None:
        super().__init__(self._run)
        self._connection, self._lookups = connection, lookups
        self._by_key: Session | None = None

    def by_key(self) -> Session:
        self._by_key = self._by_key or self._lookups.following(self)
        return self._by_key

    def insert(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        if len(rows) < _WORTH_ARROW:
            super().insert(table, rows)
            return
        self._connection.register("new_rows", _as_arrow(rows, TABLES[table]))
        selected = (f"make_timestamptz({name})" if kind == TIME else name for name, kind in TABLES[table].items())
        self.run(f"INSERT INTO {table} ({', '.join(TABLES[table])}) SELECT {', '.join(selected)} FROM new_rows")
        self._connection.unregister("new_rows")

    def _run(self, sql: str, values: Sequence[Any]) -> tuple[list[str], list[tuple[Any, ...]]]:
        result = self._connection.execute(sql, list(values))
        return [column[0] for column in result.description or ()], result.fetchall()


def _explained(error: Exception) -> str:
    said = str(error).splitlines()[0]
    if "not a valid DuckDB database" in said:
        return f"not a dedupe-lab store; choose another {option('store')}"
    if "Conflicting lock" in said:
        return "another program holds it open; close that connection, and read stores with dedupe_lab.open_store"
    return f"{said}. What was committed before is intact" if "write" in said.lower() else said
