"""Short transactions on either database. Everything else in the store is SQL over a Session."""

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from typing import Any

from dedupe_lab.core.errors import StoreError
from dedupe_lab.core.messages import either, option
from dedupe_lab.store import schema
from dedupe_lab.text.secrets import mask_secrets

Execute = Callable[[str, Sequence[Any]], tuple[list[str], list[tuple[Any, ...]]]]
_TEXTS = frozenset({"title", "reason", "content", "notes", "diagnosis"})


class Session:
    """One transaction. Values are always bound as $1, $2, …, never written into the SQL."""

    def __init__(self, execute: Execute) -> None:
        self._execute = execute
        self.now = datetime.now(UTC)

    def by_key(self) -> "Session":
        """For queries that find a few rows by key, in the tables that `lookups.py` has. Take it before any write."""
        return self

    def run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        return self._execute(sql, values)[1]

    def rows(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        """For showing. Format 1 stored secrets in its texts, so those are masked here."""
        rows = self.stored_rows(sql, *values)
        for name in _TEXTS.intersection(rows[0]) if rows else ():
            for row in (row for row in rows if isinstance(row[name], str)):
                # A reason quotes the values that told two records apart.
                row[name] = mask_secrets(row[name], "generated" if name in ("reason", "diagnosis") else "all")
        return rows

    def stored_rows(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        names, rows = self._execute(sql, values)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.run(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def insert(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """One array a column: both databases take that far faster than a row at a time."""
        if not rows:
            return
        columns = {name: [row.get(name) for row in rows] for name in schema.TABLES[table]}
        given = {name: values for name, values in columns.items() if any(value is not None for value in values)}
        selected: list[str] = []
        bound = []
        for at, (name, values) in enumerate(given.items(), 1):
            kind = schema.TABLES[table][name]
            constant = bool(selected) and values.count(values[0]) == len(values)
            selected.append(f"${at}::{kind}" if constant else f"unnest(${at}::{kind}[])")
            bound.append(values[0] if constant else values)
        self.run(f"INSERT INTO {table} ({', '.join(given)}) SELECT {', '.join(selected)}", *bound)

    def append(self, table: str, rows: Sequence[Mapping[str, Any]]) -> range:
        """Insert rows under the table's next numbers, and give those numbers."""
        if not rows:
            return range(0)
        first = self.last_number(table) + 1
        self.insert(table, [{**row, "number": number} for number, row in enumerate(rows, first)])
        return range(first, first + len(rows))

    def last_number(self, table: str) -> int:
        return self.value(f"SELECT max({next(iter(schema.TABLES[table]))}) FROM {table}") or 0

    def meta(self) -> dict[str, str]:
        return dict(self.run("SELECT name, value FROM meta"))

    def set_meta(self, name: str, value: object) -> None:
        self.run("DELETE FROM meta WHERE name = $1", name)
        self.insert("meta", [{"name": name, "value": str(value)}])


def among(place: int, kind: str = schema.TEXT) -> str:
    """SQL for "is in the list bound at this place"."""
    return f"IN (SELECT unnest(${place}::{kind}[]))"


class ReadOnlyStore(StoreError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is read-only for this user; it can be read, but not changed")


class Database(ABC):
    """`name` is safe to print."""

    name: str
    refuses_writes = False

    def __init__(self) -> None:
        self._threads = threading.RLock()
        self._open: Session | None = None

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def create(self, fill: Callable[[Session], None]) -> bool:
        """Make the tables and fill them, whole or not at all. False if a store is there already."""

    @abstractmethod
    def _transaction(self, write: bool) -> AbstractContextManager[Session]: ...

    def close(self) -> None:  # noqa: B027
        """Let go of whatever is kept between transactions."""

    @contextmanager
    def session(self, write: bool = False) -> Iterator[Session]:
        """Writers take turns. A session inside another one is the same transaction."""
        if write and self.refuses_writes:
            raise ReadOnlyStore(self.name)
        with self._threads:
            if self._open:
                yield self._open
                return
            with self._transaction(write) as session:
                self._open = session
                try:
                    yield session
                finally:
                    self._open = None

    def ready(self, create: bool = False, migrate: bool = True) -> "Database":
        """Create or migrate as needed. A store from a later release is refused untouched."""
        if not self.exists():
            if not create:
                raise StoreError(
                    f"there is no store at {self.name}; `{either('dedupe-lab ingest', 'ingest')}` makes one"
                )
            self.create(_start)
        with self.session() as session:
            found = self._format(session)
        if found < schema.FORMAT and migrate:
            with self.session(write=True) as session:
                for version in range(self._format(session), schema.FORMAT):
                    for statement in schema.MIGRATIONS[version]:
                        session.run(statement)
                session.set_meta("format", schema.FORMAT)
                self._add_indexes(session)
        return self

    def _add_indexes(self, session: Session) -> None:  # noqa: B027
        """Those that are missing, if the database has any."""

    def _format(self, session: Session) -> int:
        ours = "SELECT count(*) FROM information_schema.tables WHERE table_name IN ('meta', 'placements')"
        found = session.meta().get("format") if session.value(ours) >= 2 else None
        if found is None:
            raise StoreError(f"{self.name} is a database, but not a dedupe-lab store; choose another {option('store')}")
        if int(found) > schema.FORMAT:
            raise StoreError(
                f"{self.name} has format {found}, and this release reads up to {schema.FORMAT}; upgrade dedupe-lab"
            )
        return int(found)


def _start(session: Session) -> None:
    values = {"format": schema.FORMAT, "decided_through": 0, "generation": uuid.uuid4().hex}
    session.insert("meta", [{"name": name, "value": str(value)} for name, value in values.items()])
