"""Vectors by the hash of model and text, in one SQLite file that processes share."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from dedupe_lab.core.cache_file import CacheFile
from dedupe_lab.embedding.encoder import Vectors

Entry = tuple[Vectors, int]
_KEYS_PER_QUERY = 500
_TABLE = "vectors (key BLOB PRIMARY KEY, vector BLOB, unread INT, checksum INT)"


class VectorCache:
    def __init__(self, folder: Path, model_identity: str) -> None:
        self._file = CacheFile(folder.expanduser() / "embeddings.sqlite", "embedding", _TABLE)
        self._salt = model_identity.encode() + b"\0"

    def get(self, texts: Sequence[str]) -> dict[str, Entry]:
        return self._file.run(lambda database: dict(self._entries(database, texts))) or {}

    def _entries(self, database: sqlite3.Connection, texts: Sequence[str]) -> Iterator[tuple[str, Entry]]:
        for start in range(0, len(texts), _KEYS_PER_QUERY):
            wanted = {self._key(text): text for text in texts[start : start + _KEYS_PER_QUERY]}
            query = f"SELECT key, vector, unread, checksum FROM vectors WHERE key IN ({','.join('?' * len(wanted))})"
            for key, vector, unread, checksum in database.execute(query, list(wanted)):
                if key in wanted and isinstance(vector, bytes) and checksum == _checksum(key, vector, unread):
                    yield wanted[key], (np.frombuffer(vector, dtype=np.float32), unread)

    def put(self, entries: Mapping[str, Entry]) -> None:
        plain = ((self._key(text), vector.tobytes(), unread) for text, (vector, unread) in entries.items())
        rows = [(*row, _checksum(*row)) for row in plain]
        self._file.run(
            lambda database: database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)
        )

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(self._salt + text.encode(errors="replace")).digest()


def _checksum(key: bytes, vector: bytes, unread: object) -> int:
    return zlib.crc32(key + vector + str(unread).encode())
