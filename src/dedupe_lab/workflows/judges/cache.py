"""A language model's answers, in the cache folder, for runs that have no store to keep them in."""

import sqlite3
from collections.abc import Collection, Mapping
from pathlib import Path

from dedupe_lab.core.cache_file import CacheFile
from dedupe_lab.core.model import Opinion, digest

_TABLE = "opinions (service TEXT, question TEXT, chance REAL, reason TEXT, PRIMARY KEY (service, question))"


class CachedOpinions:
    """Two services may give one name to different models, so answers are filed under the service's address."""

    def __init__(self, folder: Path, url: str) -> None:
        self._file = CacheFile(folder.expanduser() / "opinions.sqlite", "judge", _TABLE)
        self._service = digest(url)[:16]

    def recall(self, keys: Collection[str]) -> dict[str, Opinion]:
        def read(database: sqlite3.Connection) -> dict[str, Opinion]:
            query = "SELECT chance, reason FROM opinions WHERE service = ? AND question = ?"
            return {key: Opinion(*row) for key in keys for row in database.execute(query, (self._service, key))}

        return self._file.run(read) or {}

    def keep(self, opinions: Mapping[str, Opinion]) -> None:
        rows = [(self._service, key, one.chance, one.reason) for key, one in opinions.items()]
        self._file.run(
            lambda database: database.executemany("INSERT OR IGNORE INTO opinions VALUES (?, ?, ?, ?)", rows)
        )
