"""Nearest neighbours: exact while the set is small, hnswlib once it is not."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import hnswlib
import numpy as np

from dedupe_lab.embedding.encoder import Vectors

# Up to here a batch's exact search is faster than the graph, and cannot miss.
EXACT_LIMIT = 20_000
_LINKS = 16
_EF_CONSTRUCTION = 64
_EF_SEARCH = 64
# float32 sums may order near-ties differently from the float64 score that decides.
SPARE = 2
SLACK = 1e-4


def best_of(scores: Vectors, count: int, floor: float) -> list[int]:
    """The places of the `count` highest scores that reach `floor`, and always of the best."""
    if not len(scores):
        return []
    places = (scores >= min(floor, scores[scores.argmax()]) - SLACK).nonzero()[0]
    found: list[int] = (
        places[scores[places].argpartition(-count)[-count:]] if len(places) > count else places
    ).tolist()
    return found


class NeighbourIndex:
    """Holds unit vectors under integer labels."""

    def __init__(self, graph: Any = None, exact_limit: int | None = None) -> None:
        self._graph = graph
        self._inserting: Future[None] | None = None
        self._exact_limit = EXACT_LIMIT if exact_limit is None else exact_limit
        self._labels: list[int] = []
        self._vectors: Vectors = np.empty((0, 0), dtype=np.float32)

    @property
    def graph(self) -> Any:
        """None while the search is exact. Waits for the insertion that `add` started."""
        if self._inserting:
            self._inserting.result()
        return self._graph

    def __len__(self) -> int:
        return len(self._labels) + (self.graph.get_current_count() if self.graph else 0)

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        if not len(labels):
            return
        self._vectors = np.concatenate([self._vectors, vectors]) if self._labels else vectors
        self._labels += labels
        if self.graph is None and len(self._labels) > self._exact_limit:
            self._graph = new_graph(vectors.shape[1])
            self.graph.init_index(max_elements=1, M=_LINKS, ef_construction=_EF_CONSTRUCTION, random_seed=1)
        if self.graph is not None:
            if len(self) > self.graph.get_max_elements():
                self.graph.resize_index(len(self) * 5 // 4)
            # One thread: parallel insertion builds a different graph each time.
            # It runs beside the caller, who has the next batch to prepare.
            worker = ThreadPoolExecutor(1)
            self._inserting = worker.submit(self.graph.add_items, self._vectors, self._labels, num_threads=1)
            worker.shutdown(wait=False)
            self._labels, self._vectors = [], self._vectors[:0].copy()

    def nearest(self, queries: Vectors, count: int, floor: float) -> list[list[int]]:
        count = min(count + SPARE, len(self))
        if count == 0 or not len(queries):
            return [[] for _ in queries]
        if self.graph is None:
            return _exact(queries, self._labels, self._vectors, count, floor)
        self.graph.set_ef(max(_EF_SEARCH, count))
        try:
            labels, distances = self.graph.knn_query(queries, k=count)
        except RuntimeError:
            # Fewer than `count` points were reachable for some query.
            every = self.graph.get_ids_list()
            return _exact(queries, every, self.graph.get_items(every), count, floor)
        keep = 1 - distances >= floor - SLACK
        keep[:, 0] = True
        return [row[kept].tolist() for row, kept in zip(labels, keep, strict=True)]


def _exact(queries: Vectors, labels: Sequence[int], vectors: Vectors, count: int, floor: float) -> list[list[int]]:
    return [[labels[at] for at in best_of(row, count, floor)] for row in queries @ vectors.T]


def new_graph(dimensions: int) -> Any:
    return hnswlib.Index(space="ip", dim=dimensions)
