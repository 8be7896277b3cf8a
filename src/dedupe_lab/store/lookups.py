"""A large DuckDB store's rows by key, in an SQLite file beside it. It is a cache that follows the store.

DuckDB finds a row by scanning its column, and its indexes are rewritten at every commit. The tables here have the
store's names, so that one query runs on either.
"""

import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from dedupe_lab.core.logs import log
from dedupe_lab.store.database import Session, among
from dedupe_lab.store.schema import INT

SUFFIX = ".lookups"
# Up to this many records, a scan costs less than keeping the file.
SCANNED_RECORDS = 60_000
# So that nobody waits long for the store while a lost file is rebuilt. Until it is, the store answers.
_ROWS_PER_STEP = 25_000
_FORMAT = 1
_TABLES = """
    records (seq INTEGER PRIMARY KEY, record_id, fields, content_hash, metadata, origin, revision, trace_id);
    members (seq INTEGER PRIMARY KEY, vector, unread);
    member_keys (key INTEGER, seq INTEGER, PRIMARY KEY (key, seq)) WITHOUT ROWID;
    placements (seq INTEGER PRIMARY KEY, group_id, trace_id);
    groups (group_id PRIMARY KEY, founder_seq, status) WITHOUT ROWID;
    corrections (seq INTEGER PRIMARY KEY);
    followed (name PRIMARY KEY, through, mark)
""".split(";")
_INDEXES = {"by_id": "records (record_id)", "by_group": "placements (group_id)", "by_trace": "placements (trace_id)"}
# The append-only tables that are followed, in order, each with its number and what marks a row as this store's own.
_FOLLOWED = {
    "records": ("seq", "epoch_us(queued_at)"),
    "decisions": ("number", "epoch_us(decided_at)"),
    "members": ("number", "seq"),
    "history": ("number", "epoch_us(changed_at)"),
    "corrections": ("number", "epoch_us(made_at)"),
}
_LIST = re.compile(r"SELECT unnest\(\$(\d+)::[\w ]+\[\]\)")


class Lookups:
    def __init__(self, store: Path) -> None:
        self._store, self._path = store, Path(f"{store}{SUFFIX}")
        self._is_usable = True

    def following(self, store: Session) -> Session:
        """A session that answers as this one does, which must not have written yet."""
        if not self._is_usable or store.last_number("records") <= SCANNED_RECORDS:
            return store
        try:
            with closing(self._connect()) as file, file:
                if not _Follower(store, file).step():
                    return store
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)
            return store

        def execute(sql: str, values: Sequence[Any]) -> tuple[list[str], list[tuple[Any, ...]]]:
            try:
                with closing(self._connect()) as file:
                    return [], _run(file, sql, *values)
            except (sqlite3.Error, OSError) as error:
                self._give_up(error)
                return [], store.run(sql, *values)

        return Session(execute)

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            # It holds the records' text, so it is no more open to others than the store is.
            self._path.touch(self._store.stat().st_mode & 0o777)
        file = sqlite3.connect(self._path, timeout=60, isolation_level=None)
        try:
            file.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536")
        except sqlite3.Error:
            file.close()
            raise
        return file

    def _give_up(self, error: Exception) -> None:
        """A damaged file is dropped, and built again. One that cannot be written only costs time."""
        is_damaged = isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.OperationalError)
        log.warning("index_rebuilt" if is_damaged else "index_not_saved", path=str(self._path), cause=str(error))
        self._is_usable = False
        if is_damaged:
            with suppress(OSError):
                self._path.unlink()
                self._is_usable = True


def _run(file: sqlite3.Connection, sql: str, *values: Any) -> list[tuple[Any, ...]]:
    """The store's SQL, in SQLite's spelling."""
    bound = {str(at): json.dumps(value) if isinstance(value, list) else value for at, value in enumerate(values, 1)}
    return file.execute(_LIST.sub(r"SELECT value FROM json_each($\1)", sql), bound).fetchall()


class _Follower:
    def __init__(self, store: Session, file: sqlite3.Connection) -> None:
        self._store, self._file = store, file
        self._generation = store.meta()["generation"]

    def step(self) -> bool:
        """Copy what is new. False if there is more."""
        self._file.execute("BEGIN IMMEDIATE")
        followed = self._followed()
        for table, (key, _) in _FOLLOWED.items():
            after, last = followed.get(table, 0), self._store.last_number(table)
            if (through := min(last, after + _ROWS_PER_STEP)) > after:
                getattr(self, f"_copy_{table}")(f"{key} > {after:d} AND {key} <= {through:d}")
                self._put("followed", [(table, through, self._mark(table, through))])
            if through < last:
                return False
        return True

    def _followed(self) -> dict[str, int]:
        """How far each table is copied. A file that another store filled, or this one before a restore, is emptied."""
        if self._file.execute("PRAGMA user_version").fetchall() == [(_FORMAT,)]:
            marks = self._file.execute("SELECT name, through, mark FROM followed").fetchall()
            if all(mark == self._mark(table, through) for table, through, mark in marks):
                return {table: through for table, through, _ in marks}
        for table in _TABLES:
            self._file.execute(f"DROP TABLE IF EXISTS {table.split()[0]}")
            self._file.execute(f"CREATE TABLE {table}")
        for name, columns in _INDEXES.items():
            self._file.execute(f"CREATE INDEX {name} ON {columns}")
        self._file.execute(f"PRAGMA user_version = {_FORMAT}")
        return {}

    def _mark(self, table: str, through: int) -> str:
        key, mark = _FOLLOWED[table]
        return f"{self._generation} {self._store.value(f'SELECT {mark} FROM {table} WHERE {key} = $1', through)}"

    def _copy_records(self, new: str) -> None:
        columns = "seq, record_id, fields, content_hash, metadata, origin, revision, trace_id"
        self._put("records", self._store.run(f"SELECT {columns} FROM records WHERE {new}"))

    def _copy_decisions(self, new: str) -> None:
        rows = self._store.run(f"SELECT seq, group_id, action FROM decisions WHERE {new} ORDER BY number")
        # A person or a replay can change a group's first record, and file more keys for its members.
        moves = {seq: group_id for seq, group_id, action in rows if action not in ("ingest", "join")}
        left = _run(self._file, f"SELECT group_id FROM placements WHERE seq {among(1, INT)}", list(moves))
        self._file.executemany(
            "INSERT OR REPLACE INTO placements SELECT seq, ?2, trace_id FROM records WHERE seq = ?1",
            [row[:2] for row in rows],
        )
        if ingested := [seq for seq, _, action in rows if action == "ingest"]:
            self._copy_groups("founder_seq BETWEEN $1 AND $2", ingested[0], ingested[-1])
        if moves:
            changed = list({*(row[1] for row in rows if row[0] in moves), *(group_id for (group_id,) in left)})
            self._copy_groups(f"group_id {among(1)}", changed)
            self._copy_keys(f"seq IN (SELECT seq FROM placements WHERE group_id {among(1)})", changed)

    def _copy_members(self, new: str) -> None:
        rows = self._store.run(f"SELECT seq, vector, unread FROM members WHERE {new}")
        self._put("members", rows)
        self._copy_keys("seq BETWEEN $1 AND $2", min(row[0] for row in rows), max(row[0] for row in rows))

    def _copy_history(self, new: str) -> None:
        if judged := self._store.column(f"SELECT group_id FROM history WHERE {new} AND previous_status IS NOT NULL"):
            self._copy_groups(f"group_id {among(1)}", judged)

    def _copy_corrections(self, new: str) -> None:
        self._put("corrections", self._store.run(f"SELECT seq FROM corrections WHERE {new}"))

    def _copy_groups(self, condition: str, *values: Any) -> None:
        query = f"SELECT group_id, founder_seq, status FROM groups WHERE {condition} ORDER BY group_id"
        self._put("groups", self._store.run(query, *values))

    def _copy_keys(self, condition: str, *values: Any) -> None:
        query = f"SELECT key, seq FROM member_keys WHERE {condition} ORDER BY key"
        self._put("member_keys", self._store.run(query, *values))

    def _put(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        if rows:
            self._file.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
