"""The vector index of a DuckDB store: a cache that follows the members table, with a file beside the store."""

import json
import zlib
from pathlib import Path

import numpy as np

from dedupe_lab.core.files import replacing, write_text
from dedupe_lab.core.logs import log
from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.matching.index import NeighbourIndex, new_graph
from dedupe_lab.store.database import Session
from dedupe_lab.store.duck import DuckDatabase

_MEMBERS_PER_READ = 25_000
# Adding this many again takes less time than writing the file.
_WORTH_SAVING = 500


def index_files(store: Path) -> tuple[Path, Path]:
    """The graph, and the stamp that says which members it holds."""
    return Path(f"{store}.hnsw"), Path(f"{store}.hnsw.json")


class LocalIndex:
    def __init__(self, database: DuckDatabase) -> None:
        self._database = database
        self._graph_file, self._stamp_file = index_files(database.path)
        self._index = NeighbourIndex()
        self._generation = ""
        self._through = self._unsaved = 0

    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        self.catch_up()
        return self._index.nearest(vectors, count, floor)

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
                self._index.add([seq for seq, _ in rows], vectors.reshape(len(rows), -1))
            self._through, self._unsaved = through, self._unsaved + len(rows)
            if through == last:
                return

    def save(self) -> None:
        if self._index.is_exact:
            return
        self.catch_up()
        if self._unsaved < _WORTH_SAVING:
            return
        graph = self._index.whole_graph()
        try:
            with self._database.session() as session:
                members = self._members_mark(session, self._through)
            with replacing(self._graph_file) as scratch:
                graph.save_index(str(scratch))
                # hnswlib reports no failed write.
                if scratch.stat().st_size != graph.index_file_size():
                    raise OSError("the file was cut short")
                stamp = {"members": members, "through": self._through, "size": graph.dim, "crc": _checksum(scratch)}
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
                raise ValueError("it was made from other records")
            # hnswlib would load a damaged file without a word.
            if stamp["crc"] != _checksum(self._graph_file):
                raise ValueError("its checksum is wrong")
            graph = new_graph(stamp["size"])
            graph.load_index(str(self._graph_file))
            return NeighbourIndex(graph), int(stamp["through"])
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            log.warning("index_rebuilt", path=str(self._graph_file), cause=str(error))
            return NeighbourIndex(), 0

    def _members_mark(self, session: Session, through: int) -> str:
        """Differs for a store that was restored from a backup and has gone another way since."""
        texts = session.value(
            "SELECT bit_xor(hash(k.seq, k.key)) FROM member_keys k JOIN members m ON m.seq = k.seq WHERE number <= $1",
            through,
        )
        return f"{self._generation} {min(through, session.last_number('members'))} {texts}"


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            checksum = zlib.crc32(block, checksum)
    return checksum
