"""Vectors by the hash of model and text, in one SQLite file that processes share."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from dedupe_lab.core.logs import log
from dedupe_lab.embedding.encoder import Vectors

Entry = tuple[Vectors, int]
_KEYS_PER_QUERY = 500


class VectorCache:
    """Never fails its caller: a damaged file is dropped and refilled, and an unwritable one only costs time."""

    def __init__(self, folder: Path, model_identity: str) -> None:
        self._path = folder.expanduser() / "embeddings.sqlite"
        self._salt = model_identity.encode() + b"\0"

    def get(self, texts: Sequence[str]) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        with self._surviving_damage(), self._connect() as database:
            for start in range(0, len(texts), _KEYS_PER_QUERY):
                wanted = {self._key(text): text for text in texts[start : start + _KEYS_PER_QUERY]}
                query = (
                    f"SELECT key, vector, unread, checksum FROM vectors WHERE key IN ({','.join('?' * len(wanted))})"
                )
                for key, vector, unread, checksum in database.execute(query, list(wanted)):
                    if key in wanted and isinstance(vector, bytes) and checksum == _checksum(key, vector, unread):
                        found[wanted[key]] = np.frombuffer(vector, dtype=np.float32), unread
        return found

    def put(self, entries: Mapping[str, Entry]) -> None:
        rows = [(self._key(text), vector.tobytes(), unread) for text, (vector, unread) in entries.items()]
        with self._surviving_damage(), self._connect() as database, database:
            database.executemany(
                "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", [(*row, _checksum(*row)) for row in rows]
            )

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(self._salt + text.encode(errors="replace")).digest()

    def _connect(self) -> closing[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, timeout=30)
        try:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, unread INT, checksum INT)"
            )
        except sqlite3.Error:
            database.close()
            raise
        return closing(database)

    @contextmanager
    def _surviving_damage(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            log.warning("embedding_cache_unavailable", path=str(self._path), error=str(error))
        except sqlite3.DatabaseError as error:
            log.warning("embedding_cache_rebuilt", path=str(self._path), error=str(error))
            self._path.unlink(missing_ok=True)


def _checksum(key: bytes, vector: bytes, unread: object) -> int:
    return zlib.crc32(key + vector + str(unread).encode())
