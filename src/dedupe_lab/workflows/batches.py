"""Batches that are parsed and embedded on other threads, while the one before them is decided."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.embedding.embedder import Embedder
from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.kinds.base import Kind, Profile
from dedupe_lab.matching.items import Item, Queued, embed_available
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.matching.policy import Policy
from dedupe_lab.workflows.parsers import Parsers

# One is embedded or searched for while the other is parsed.
_AHEAD = 2


@dataclass(frozen=True)
class Batch:
    """Items for the leading records that could be embedded. `left` counts the records that wait behind them."""

    items: list[Item]
    outage: ServiceUnavailable | None
    texts_embedded: int
    left: int

    def whole(self) -> list[Item]:
        if self.outage:
            raise self.outage
        return self.items


class Batches:
    def __init__(self) -> None:
        self._parsers = Parsers()
        self._parsing, self._embedding = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._coming: deque[Future[Batch]] = deque()
        self._outage: ServiceUnavailable | None = None
        # The last record that was added.
        self.through = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for thread in (self._parsing, self._embedding):
            thread.shutdown(wait=False, cancel_futures=True)
        self._parsing.shutdown()
        self._parsers.close()
        self._embedding.shutdown()

    @property
    def has_room(self) -> bool:
        return len(self._coming) < _AHEAD

    @property
    def next(self) -> Future[Batch] | None:
        return self._coming[0] if self._coming else None

    def take(self) -> Batch:
        return self._coming.popleft().result()

    def forget(self) -> None:
        while self._coming:
            self._coming.pop().cancel()
        self.through = 0

    def add(self, queued: Sequence[Queued], waiting: int, kind: Kind[Any], policy: Policy, embedder: Embedder) -> None:
        """`waiting` counts these records and those behind them."""
        records, is_first = [record for _, record in queued], not self.through
        profiles: Future[list[Profile[Any]]] = self._parsing.submit(self._parsers.parse, records, waiting, kind, policy)

        def embed() -> Batch:
            if is_first and len(records) > 1:
                embedder.load_for(parse_record(records[0], kind, policy).text)
            before = embedder.texts_encoded
            items: list[Item] = []
            # A service that has failed is not asked again.
            if not self._outage:
                items, self._outage = embed_available(queued, profiles.result(), kind, embedder)
            return Batch(items, self._outage, embedder.texts_encoded - before, waiting - len(items))

        self._coming.append(self._embedding.submit(embed))
        self.through = queued[-1][0]


def vectors_of(batch: Future[Batch]) -> list[Vectors]:
    """Waits for the batch. One that was given up or has failed has none."""
    try:
        return [item.vector for item in batch.result().items]
    except Exception:
        # Whoever takes the batch hears of it.
        return []
