"""A cache in one SQLite file that processes share."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from dedupe_lab.core.logs import log

Result = TypeVar("Result")


@dataclass(frozen=True)
class CacheFile:
    """Never fails its caller: a damaged file is dropped and refilled, and an unwritable one only costs time.

    `name` starts the warnings' events, and `table` is the definition of the file's one table.
    """

    path: Path
    name: str
    table: str

    def run(self, work: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """In one transaction. None if the file could not be used."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute(f"CREATE TABLE IF NOT EXISTS {self.table}")
                return work(database)
        except (sqlite3.OperationalError, OSError) as error:
            log.warning(f"{self.name}_cache_unavailable", path=str(self.path), error=str(error))
        except sqlite3.DatabaseError as error:
            log.warning(f"{self.name}_cache_rebuilt", path=str(self.path), error=str(error))
            self.path.unlink(missing_ok=True)
        return None
