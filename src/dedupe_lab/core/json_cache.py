"""JSON values by key, in the cache folder."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from dedupe_lab.core.cache_file import CacheFile

_TABLE = "entries (key TEXT PRIMARY KEY, value BLOB, checksum INT)"


class JsonCache:
    """An entry that was damaged on disk counts as missing."""

    def __init__(self, folder: Path, name: str) -> None:
        self._file = CacheFile(folder.expanduser() / f"{name}.sqlite", name, _TABLE)

    def get(self, keys: Collection[str]) -> dict[str, Any]:
        def read(database: sqlite3.Connection) -> dict[str, Any]:
            query = "SELECT CAST(value AS BLOB), checksum FROM entries WHERE key = ?"
            rows = {key: row for key in keys for row in database.execute(query, (key,))}
            return {key: json.loads(value) for key, (value, crc) in rows.items() if value and zlib.crc32(value) == crc}

        return self._file.run(read) or {}

    def put(self, entries: Mapping[str, Any]) -> None:
        encoded = ((key, json.dumps(value).encode()) for key, value in entries.items())
        if rows := [(key, value, zlib.crc32(value)) for key, value in encoded]:
            self._file.run(lambda database: database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows))
