"""Finds the database for a path or address, and copies a store from one to another."""

import os
import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp

from dedupe_lab.core.addresses import is_address, is_server_address
from dedupe_lab.core.errors import StoreError
from dedupe_lab.store.database import Database, ReadOnlyStore, Session
from dedupe_lab.store.duck import DuckDatabase
from dedupe_lab.store.held import HeldDatabase
from dedupe_lab.store.postgres import PostgresDatabase
from dedupe_lab.store.schema import TABLES, TEXT

_ROWS_PER_COPY = 5000


def database_at(location: str | Path, lock_timeout: float = 120, is_held: bool = False) -> Database:
    """A file that `is_held` stays attached between transactions, as suits a server."""
    name = str(location)
    # os.path takes any text calmly.
    is_file = os.path.isfile(name)  # noqa: PTH113
    if is_server_address(name) and is_file:
        raise StoreError(
            "the store is a PostgreSQL address, and also the name of a file in this folder, which an earlier release "
            "made by mistake. Rename the file, and copy it into the database with `dedupe-lab store export`"
        )
    if is_server_address(name):
        return PostgresDatabase(name, lock_timeout)
    if is_address(name) and not is_file:
        raise StoreError("a store is a file, an address that starts with postgresql://, or host=HOST dbname=NAME")
    return (HeldDatabase if is_held else DuckDatabase)(Path(location), lock_timeout)


def open_at(location: str | Path, lock_timeout: float, create: bool = False, is_held: bool = False) -> Database:
    """Ready for use. A read-only store in an earlier format cannot be migrated, so it is read from a copy that is."""
    database = database_at(location, lock_timeout, is_held)
    try:
        return database.ready(create)
    except ReadOnlyStore:
        copy = scratch_copy(database)
        copy.refuses_writes = True
        return copy


def scratch_copy(database: Database) -> DuckDatabase:
    """A copy in today's format, which is deleted once nothing refers to it."""
    folder = mkdtemp()
    copy = DuckDatabase(Path(folder, "store.duckdb"), 0)
    weakref.finalize(copy, shutil.rmtree, folder, ignore_errors=True)
    copy.name = database.name
    if database.exists():
        copy_store(database.ready(migrate=False), copy)
    copy.ready(create=True)
    return copy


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
                    rows = session.stored_rows(f"SELECT * FROM {table} {page} ORDER BY {key}")
                    into.insert(table, rows)
                    counts[table] += len(rows)

    if target.exists() or not target.create(fill):
        raise StoreError(f"{target.name} already exists and is not overwritten; choose a new file or an empty database")
    return counts
