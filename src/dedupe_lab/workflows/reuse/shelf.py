"""The vectors of diagnosed failures, in memory and kept up with the store.

Only they are candidates, so matches cannot chain.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.matching.index import NeighbourIndex
from dedupe_lab.matching.items import Item, profile_for
from dedupe_lab.store import diagnoses
from dedupe_lab.store.database import Database, Session
from dedupe_lab.workflows.engine import Engine

_PAGE = 1000


class Shelf:
    def __init__(self, database: Database, engine: Engine) -> None:
        self._database, self._engine = database, engine
        self._index = NeighbourIndex()
        self._vectors: dict[int, tuple[Vectors, int]] = {}
        self._items: dict[int, Item] = {}
        self._through = 0

    def nearest(self, vector: Vectors, count: int, floor: float) -> list[int]:
        return self._index.nearest(vector[None], count, floor)[0]

    def items(self, failures: Collection[int]) -> dict[int, Item]:
        """Any stored failures. One with no diagnosis is embedded, through the cache."""
        if missing := [failure for failure in failures if failure not in self._items]:
            with self._database.session() as session:
                records = diagnoses.failures(session, missing)
            for item in self._engine.prepare([pair for pair in records.items() if pair[0] not in self._vectors]):
                self._items[item.seq] = item
            for failure in records.keys() & self._vectors.keys():
                profile = profile_for(records[failure], self._engine.kind, self._engine.policy)
                self._items[failure] = Item(failure, records[failure], profile, *self._vectors[failure])
        return {failure: self._items[failure] for failure in failures}

    def news(self, session: Session) -> list[tuple[Any, ...]]:
        """What `take_in` needs. The two are apart because that may have to embed, which must not hold the lock."""
        if session.last_number("diagnoses") == self._through:
            return []
        return diagnoses.diagnosed_since(session, self._through, self._engine.derivation)

    def take_in(self, rows: list[tuple[Any, ...]]) -> None:
        new = {failure: (vector, unread) for _, failure, vector, unread in rows if failure not in self._vectors}
        found = {f: (np.frombuffer(vector, dtype=np.float32), unread) for f, (vector, unread) in new.items() if vector}
        lacking = [failure for failure in new if failure not in found]
        for start in range(0, len(lacking), _PAGE):
            found |= {item.seq: (item.vector, item.unread) for item in self._derive(lacking[start : start + _PAGE])}
        self._vectors |= found
        self._index.add(list(found), np.array([vector for vector, _ in found.values()]))
        self._through = rows[-1][0] if rows else self._through

    def _derive(self, failures: list[int]) -> list[Item]:
        """A diagnosis was recorded without the model, or the store's model or policy has changed since."""
        with self._database.session() as session:
            records = diagnoses.failures(session, failures)
        items = self._engine.prepare(list(records.items()))
        with self._database.session(write=True) as session:
            diagnoses.add_vectors(session, items, self._engine.derivation)
        return items
