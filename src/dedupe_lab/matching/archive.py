"""Where the deduplicator finds the records decided so far."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.matching.index import NeighbourIndex
from dedupe_lab.matching.items import Item


@dataclass(frozen=True, slots=True)
class Member:
    """A record that later ones are compared with. Only the first with a given text is `indexed` by vector."""

    item: Item
    keys: tuple[int, ...]
    indexed: bool


@dataclass
class Grouping:
    """The group of each member, by `seq`, and the first member of each group."""

    group_of: dict[int, str] = field(default_factory=dict)
    founder_of: dict[str, Item] = field(default_factory=dict)


class Archive(Protocol):
    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        """For each vector, at least the `count` nearest members above `floor`, and the nearest in any case."""

    def filed_under(self, keys: Collection[int], count: int) -> dict[int, list[int]]:
        """The latest `count` members under each key, oldest first."""

    def load(self, seqs: Collection[int]) -> tuple[dict[int, Item], Grouping]: ...

    def add(self, members: Sequence[Member]) -> None: ...


class MemoryArchive:
    def __init__(self, index: NeighbourIndex | None = None) -> None:
        self._index = NeighbourIndex() if index is None else index
        self._filed: defaultdict[int, list[int]] = defaultdict(list)
        self._items: dict[int, Item] = {}
        self._grouping = Grouping()

    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        return self._index.nearest(vectors, count, floor)

    def filed_under(self, keys: Collection[int], count: int) -> dict[int, list[int]]:
        return {key: self._filed[key][-count:] for key in keys if key in self._filed}

    def load(self, seqs: Collection[int]) -> tuple[dict[int, Item], Grouping]:
        return self._items, self._grouping

    def add(self, members: Sequence[Member]) -> None:
        indexed = [member.item for member in members if member.indexed]
        self._index.add([item.seq for item in indexed], np.array([item.vector for item in indexed]))
        for member in members:
            self._items[member.item.seq] = member.item
            for key in member.keys:
                self._filed[key].append(member.item.seq)
