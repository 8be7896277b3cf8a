"""The vector index of a DuckDB store: a cache that follows the members table, with a file beside the store."""

import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from dedupe_lab.core.files import replacing, write_text
from dedupe_lab.core.logs import log
from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.matching import index
from dedupe_lab.matching.exact import Labelled
from dedupe_lab.matching.index import NeighbourIndex
from dedupe_lab.store.database import Session
from dedupe_lab.store.duck import DuckDatabase

_MEMBERS_PER_READ = 25_000


def index_files(store: Path) -> tuple[Path, Path]:
    """The graph, and the stamp that says which members it holds."""
    return Path(f"{store}.hnsw"), Path(f"{store}.hnsw.json")


class LocalIndex:
    def __init__(self, database: DuckDatabase, on_read: Callable[[list[int], Vectors], None]) -> None:
        """`on_read` hears of the members that are taken in, with their vectors."""
        self._database, self._on_read = database, on_read
        self._graph_file, self._stamp_file = index_files(database.path)
        self._index = NeighbourIndex()
        self._generation = ""
        self._through = self._unsaved = 0
        self._was_refused = False

    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        self.catch_up()
        return self._index.nearest(vectors, count, floor)

    def search_ahead(self, coming: Callable[[], Iterable[Vectors]], count: int, expected: Labelled) -> None:
        self._index.search_ahead(coming, count, expected)

    def catch_up(self) -> None:
        """Take in the members added since the last call. Call it before locking, so that little is left for then."""
        while True:
            with self._database.session() as session:
                if (generation := session.meta()["generation"]) != self._generation:
                    self._generation = generation
                    self._index, self._through = self._load(session)
                last = session.last_number("members")
                through = min(last, self._through + _MEMBERS_PER_READ)
                rows = session.run(
                    "SELECT seq, vector FROM members WHERE indexed AND number > $1 AND number <= $2 ORDER BY number",
                    self._through,
                    through,
                )
            if rows:
                vectors = np.frombuffer(b"".join(vector for _, vector in rows), dtype=np.float32)
                read = [seq for seq, _ in rows], vectors.reshape(len(rows), -1)
                self._index.add(*read)
                self._on_read(*read)
            self._through, self._unsaved = through, self._unsaved + len(rows)
            if through == last:
                return

    def save(self) -> None:
        if self._index.is_exact:
            # No new graph will replace one that was refused.
            for file in (self._graph_file, self._stamp_file) if self._was_refused else ():
                with suppress(OSError):
                    file.unlink()
            self._was_refused = False
            return
        self.catch_up()
        if self._unsaved < index.WORTH_INSERTING:
            return
        graph = self._index.whole_graph()
        try:
            with self._database.session() as session:
                members = self._members_mark(session, self._through)
            with replacing(self._graph_file) as scratch:
                scratch.write_bytes(saved := graph.save())
            stamp = {"members": members, "through": self._through, "crc": zlib.crc32(saved)}
            write_text(self._stamp_file, json.dumps(stamp))
            self._unsaved = 0
        except OSError as error:
            log.warning("index_not_saved", path=str(self._graph_file), error=str(error))

    def _load(self, session: Session) -> tuple[NeighbourIndex, int]:
        if not self._graph_file.exists():
            return NeighbourIndex(), 0
        try:
            stamp = json.loads(self._stamp_file.read_bytes())
            if stamp["members"] != self._members_mark(session, int(stamp["through"])):
                raise ValueError("it was made from other records, or by an earlier release")
            # A damaged graph could load without a word.
            if stamp["crc"] != zlib.crc32(saved := self._graph_file.read_bytes()):
                raise ValueError("its checksum is wrong")
            return NeighbourIndex(saved), int(stamp["through"])
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            log.warning("index_rebuilt", path=str(self._graph_file), cause=str(error))
            self._was_refused = True
            return NeighbourIndex(), 0

    def _members_mark(self, session: Session, through: int) -> str:
        """Differs for a store that was restored from a backup and has gone another way since."""
        seq = session.value("SELECT seq FROM members WHERE number = $1", through)
        decided_at = session.value("SELECT epoch_us(min(decided_at)) FROM decisions WHERE seq = $1", seq)
        return f"{self._generation} {seq} {decided_at}"
