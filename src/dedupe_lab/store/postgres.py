"""The store on PostgreSQL, for several machines."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dedupe_lab.core.errors import StoreError, StoreUnavailable, needs_extra
from dedupe_lab.store import schema
from dedupe_lab.store.database import Database, ReadOnlyStore, Session

_WRITER_LOCK = 0x6465_6475_7065
# A failure to connect has no code. Waiting mends none of these.
_LASTING = re.compile(r"authentication|password|does not exist|pg_hba|permission denied|invalid|exceeds")


class PostgresDatabase(Database):
    def __init__(self, address: str, lock_timeout: float) -> None:
        super().__init__()
        with needs_extra("postgres", "a PostgreSQL store"):
            import psycopg  # noqa: F401
        self._parts, self._lock_timeout = _parts_of(address), lock_timeout
        self.name = _name_of(self._parts)
        self._connection: Any = None
        self._is_a_store = False

    def __del__(self) -> None:
        if getattr(self, "_connection", None):
            self._connection.close()

    def exists(self) -> bool:
        with self.session() as session:
            self._is_a_store = session.value("SELECT to_regclass('meta')::text") is not None
        return self._is_a_store

    def create(self, fill: Callable[[Session], None]) -> bool:
        with self.session(write=True) as session:
            if self.exists():
                return False
            session.run("CREATE EXTENSION IF NOT EXISTS vector")
            for statement in schema.create_statements():
                session.run(statement)
            fill(session)
            self._add_indexes(session)
            # A store that was copied in is planned for as if it were empty until then.
            if session.last_number("records") or session.last_number("failures"):
                session.run(f"ANALYZE {', '.join(schema.TABLES)}")
            return True

    def _add_indexes(self, session: Session) -> None:
        for unique, indexes in (("UNIQUE", schema.UNIQUE_INDEXES), ("", schema.INDEXES)):
            for index in indexes:
                # The name that PostgreSQL gives an index by itself, as it did in format 1.
                name = "_".join([*re.findall(r"\w+", index), "idx"])
                session.run(f"CREATE {unique} INDEX IF NOT EXISTS {name} ON {index}")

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
            raise StoreUnavailable(
                f"{self.name} stayed busy for {self._lock_timeout:g} s; try again, or raise DEDUPE_LAB_LOCK_TIMEOUT"
            ) from None
        except (psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction) as error:
            if write and self._is_a_store:
                raise ReadOnlyStore(self.name) from None
            raise StoreError(f"{self.name}: {self._said(error)}") from None
        except psycopg.Error as error:
            may_pass = isinstance(error, psycopg.OperationalError) and not _LASTING.search(str(error))
            raise (StoreUnavailable if may_pass else StoreError)(f"{self.name}: {self._said(error)}") from None

    def _said(self, error: Exception) -> str:
        said, password = str(error).splitlines()[0], self._parts.get("password")
        return re.sub(rf"(?<=\"){re.escape(password)}(?=\")", "[secret]", said) if password else said

    def _connected(self) -> Any:
        import psycopg

        if self._connection is not None:
            try:
                self._connection.execute("SELECT 1")
                return self._connection
            except psycopg.OperationalError:
                # The server restarted, or dropped an idle connection.
                self._connection.close()
        parts: dict[str, Any] = {"connect_timeout": 10} | self._parts
        self._connection = psycopg.connect(
            **parts, autocommit=True, cursor_factory=psycopg.RawCursor, prepare_threshold=None
        )
        self._connection.execute("SET TIME ZONE 'UTC'; SET jit = off")
        return self._connection

    def _execute(self, sql: str, values: Sequence[Any]) -> tuple[list[str], list[tuple[Any, ...]]]:
        cursor = self._connection.execute(sql, list(values) or None)
        return ([column.name for column in cursor.description], cursor.fetchall()) if cursor.description else ([], [])


def _parts_of(address: str) -> dict[str, Any]:
    """libpq quotes a part that it cannot read, and a password that it misread ends up in the host or the database."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        parts = conninfo_to_dict(re.sub(r"^\s*\w+://", lambda scheme: scheme[0].lstrip().lower(), address))
    except ProgrammingError:
        parts = None
    if parts is None or _is_misread(parts, address):
        raise StoreError(
            "the store's address is not one that PostgreSQL can read. In a URL, percent-encode a password's @, /, ?, % "
            "and spaces; in keywords, put it in single quotes; or leave it out and set PGPASSWORD"
        )
    return parts


def _is_misread(parts: dict[str, Any], address: str) -> bool:
    host, port, database = (str(parts.get(name, "")) for name in ("host", "port", "dbname"))
    is_url = "://" in address.partition("=")[0]
    has_query_at = is_url and bool(re.search(r"://[^/@]*\?[^/]*@", address))
    return "@" in host[1:] or not re.fullmatch(r"[\d,]*", port) or (is_url and "@" in database) or has_query_at


def _name_of(parts: dict[str, Any]) -> str:
    host, port, database = (parts.get(name) for name in ("host", "port", "dbname"))
    return f"postgresql://{host or ''}{f':{port}' if port else ''}{f'/{database}' if database else ''}"
