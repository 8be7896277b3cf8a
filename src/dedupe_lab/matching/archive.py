"""Where the candidates stage finds the records that came before."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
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


class Archive(Protocol):
    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        """For each vector, at least the `count` nearest members above `floor`, and the nearest in any case."""

    def filed_under(self, keys: Collection[int], count: int) -> dict[int, list[int]]:
        """The latest `count` members under each key, oldest first."""

    def load(self, seqs: Collection[int]) -> Mapping[int, Item]: ...


class KeyedIndex:
    """The vectors and keys of members, in memory."""

    def __init__(self) -> None:
        self._index = NeighbourIndex()
        self._filed: defaultdict[int, list[int]] = defaultdict(list)

    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        return self._index.nearest(vectors, count, floor)

    def filed_under(self, keys: Collection[int], count: int) -> dict[int, list[int]]:
        return {key: self._filed[key][-count:] for key in keys if key in self._filed}

    def file(self, vectors: Mapping[int, Vectors], keys: Mapping[int, Sequence[int]]) -> None:
        self._index.add(list(vectors), np.array(list(vectors.values())))
        for seq, own in keys.items():
            for key in own:
                self._filed[key].append(seq)


class MemoryArchive(KeyedIndex):
    def __init__(self) -> None:
        super().__init__()
        self._items: dict[int, Item] = {}

    def load(self, seqs: Collection[int]) -> Mapping[int, Item]:
        return self._items

    def add(self, members: Sequence[Member]) -> None:
        self._items.update((member.item.seq, member.item) for member in members)
        self.file({m.item.seq: m.item.vector for m in members if m.indexed}, {m.item.seq: m.keys for m in members})
