"""A language model's answers, in the cache folder, for runs that have no store to keep them in."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from dedupe_lab.core.logs import log
from dedupe_lab.core.model import Opinion, digest


class CachedOpinions:
    """Two services may give one name to different models, so answers are filed under the service's address."""

    def __init__(self, folder: Path, url: str) -> None:
        self._path, self._service = folder.expanduser() / "opinions.sqlite", digest(url)[:16]

    def recall(self, keys: Collection[str]) -> dict[str, Opinion]:
        query = "SELECT chance, reason FROM opinions WHERE service = ? AND question = ?"
        with self._surviving_faults(), self._connect() as database:
            return {key: Opinion(*row) for key in keys for row in database.execute(query, (self._service, key))}
        return {}

    def keep(self, opinions: Mapping[str, Opinion]) -> None:
        rows = [(self._service, key, one.chance, one.reason) for key, one in opinions.items()]
        with self._surviving_faults(), self._connect() as database, database:
            database.executemany("INSERT OR IGNORE INTO opinions VALUES (?, ?, ?, ?)", rows)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=30)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS opinions "
                "(service TEXT, question TEXT, chance REAL, reason TEXT, PRIMARY KEY (service, question))"
            )
            yield database

    @contextmanager
    def _surviving_faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            log.warning("judge_cache_unavailable", path=str(self._path), error=str(error))
