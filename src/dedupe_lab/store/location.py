"""Finds the database for a path or address, and copies a store from one to another."""

from pathlib import Path

from dedupe_lab.core.errors import StoreError
from dedupe_lab.core.settings import is_server_address
from dedupe_lab.store.database import Database, Session
from dedupe_lab.store.duck import DuckDatabase
from dedupe_lab.store.postgres import PostgresDatabase
from dedupe_lab.store.schema import TABLES, TEXT

_ROWS_PER_COPY = 5000


def database_at(location: str | Path, lock_timeout: float = 120) -> Database:
    if is_server_address(str(location)):
        return PostgresDatabase(str(location), lock_timeout)
    if "://" in str(location):
        raise StoreError("a store is a file, or an address that starts with postgresql://")
    return DuckDatabase(Path(location), lock_timeout)


def copy_store(source: Database, target: Database) -> dict[str, int]:
    """Copy one consistent state, and give the rows copied by table. The target must not hold a store."""
    counts = dict.fromkeys(TABLES, 0)

    def fill(into: Session) -> None:
        with source.session() as session:
            # A store in an earlier format lacks the later tables.
            present = session.column("SELECT table_name FROM information_schema.tables")
            for table, columns in ((table, columns) for table, columns in TABLES.items() if table in present):
                key, kind = next(iter(columns.items()))
                last = 0 if kind == TEXT else session.last_number(table)
                for start in range(0, last + 1, _ROWS_PER_COPY):
                    page = "" if kind == TEXT else f"WHERE {key} >= {start} AND {key} < {start + _ROWS_PER_COPY}"
                    rows = session.rows(f"SELECT * FROM {table} {page} ORDER BY {key}")
                    into.insert(table, rows)
                    counts[table] += len(rows)

    if target.exists() or not target.create(fill):
        raise StoreError(f"{target.name} already exists and is not overwritten; choose a new file or an empty database")
    return counts
