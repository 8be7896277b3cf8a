"""The store on PostgreSQL, for several machines."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dedupe_lab.core.errors import StoreError, needs_extra
from dedupe_lab.store import schema
from dedupe_lab.store.database import Database, Session

_WRITER_LOCK = 0x6465_6475_7065


class PostgresDatabase(Database):
    def __init__(self, url: str, lock_timeout: float) -> None:
        super().__init__()
        with needs_extra("postgres", "a PostgreSQL store"):
            import psycopg  # noqa: F401
        self._url, self._lock_timeout = url, lock_timeout
        self.name = re.sub(r"(?<=://).*@", "", url).partition("?")[0]
        self._connection: Any = None

    def __del__(self) -> None:
        if getattr(self, "_connection", None):
            self._connection.close()

    def exists(self) -> bool:
        with self.session() as session:
            return session.value("SELECT to_regclass('meta')::text") is not None

    def create(self, fill: Callable[[Session], None]) -> bool:
        with self.session(write=True) as session:
            if self.exists():
                return False
            session.run("CREATE EXTENSION IF NOT EXISTS vector")
            for statement in schema.create_statements():
                session.run(statement)
            fill(session)
            for unique, indexes in (("UNIQUE", schema.UNIQUE_INDEXES), ("", schema.INDEXES)):
                for index in indexes:
                    session.run(f"CREATE {unique} INDEX ON {index}")
            return True

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Session]:
        import psycopg

        try:
            with self._connected().transaction():
                if write:
                    self._execute(f"SET LOCAL lock_timeout = {max(1, int(self._lock_timeout * 1000))}", ())
                    self._execute("SELECT pg_advisory_xact_lock($1)", [_WRITER_LOCK])
                else:
                    self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", ())
                yield Session(self._execute)
        except psycopg.errors.LockNotAvailable:
            raise StoreError(
                f"{self.name} stayed busy for {self._lock_timeout:g} s; try again, or raise DEDUPE_LAB_LOCK_TIMEOUT"
            ) from None
        except psycopg.ProgrammingError as error:
            # A malformed address is quoted back, password and all.
            said = str(error).splitlines()[0] if self._connection else "the address is not a valid PostgreSQL URL"
            raise StoreError(f"{self.name}: {said}") from None
        except psycopg.Error as error:
            raise StoreError(f"{self.name}: {str(error).splitlines()[0]}") from error

    def _connected(self) -> Any:
        import psycopg

        if self._connection is not None:
            try:
                self._connection.execute("SELECT 1")
                return self._connection
            except psycopg.OperationalError:
                # The server restarted, or dropped an idle connection.
                self._connection.close()
        self._connection = psycopg.connect(
            self._url, autocommit=True, cursor_factory=psycopg.RawCursor, connect_timeout=10, prepare_threshold=None
        )
        self._connection.execute("SET TIME ZONE 'UTC'; SET jit = off")
        return self._connection

    def _execute(self, sql: str, values: Sequence[Any]) -> tuple[list[str], list[tuple[Any, ...]]]:
        cursor = self._connection.execute(sql, list(values) or None)
        return ([column.name for column in cursor.description], cursor.fetchall()) if cursor.description else ([], [])
