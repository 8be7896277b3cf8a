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
_EF_SEARCH = 96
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
    """Holds unit vectors under integer labels.

    New vectors wait in a list that is searched exactly. After a search they go into the graph on another thread, while
    the caller judges what was found.
    """

    def __init__(self, graph: Any = None) -> None:
        self._graph = graph
        self._inserting: Future[None] | None = None
        self._labels: list[int] = []
        self._vectors: Vectors = np.empty((0, 0), dtype=np.float32)

    @property
    def is_exact(self) -> bool:
        return self._graph is None

    def whole_graph(self) -> Any:
        self._start_inserting()
        return self._idle_graph()

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        if not len(labels):
            return
        self._vectors = np.concatenate([self._vectors, vectors]) if self._labels else vectors
        self._labels += labels
        if len(self._labels) > EXACT_LIMIT:
            if self._graph is None:
                self._graph = new_graph(vectors.shape[1])
                self._graph.init_index(max_elements=1, M=_LINKS, ef_construction=_EF_CONSTRUCTION, random_seed=1)
            self.whole_graph()

    def nearest(self, queries: Vectors, count: int, floor: float) -> list[list[int]]:
        if not len(queries):
            return []
        count += SPARE
        found = _exact(queries, self._labels, self._vectors, count, floor) if self._labels else [[] for _ in queries]
        if self._graph is not None:
            found = [old + new for old, new in zip(self._from_graph(queries, count, floor), found, strict=True)]
            self._start_inserting()
        return found

    def _from_graph(self, queries: Vectors, count: int, floor: float) -> list[list[int]]:
        graph = self._idle_graph()
        graph.set_ef(max(_EF_SEARCH, count))
        try:
            labels, distances = graph.knn_query(queries, k=count)
        except RuntimeError:
            # Fewer than `count` points were reachable for some query.
            every = graph.get_ids_list()
            return _exact(queries, every, graph.get_items(every), count, floor)
        keep = 1 - distances >= floor - SLACK
        keep[:, 0] = True
        return [row[kept].tolist() for row, kept in zip(labels, keep, strict=True)]

    def _idle_graph(self) -> Any:
        if self._inserting:
            self._inserting.result()
        return self._graph

    def _start_inserting(self) -> None:
        if not self._labels:
            return
        graph = self._idle_graph()
        if (size := graph.get_current_count() + len(self._labels)) > graph.get_max_elements():
            graph.resize_index(size * 5 // 4)
        worker = ThreadPoolExecutor(1)
        # One thread: parallel insertion builds a different graph each time.
        self._inserting = worker.submit(graph.add_items, self._vectors, self._labels, num_threads=1)
        worker.shutdown(wait=False)
        self._labels, self._vectors = [], self._vectors[:0].copy()


def _exact(queries: Vectors, labels: Sequence[int], vectors: Vectors, count: int, floor: float) -> list[list[int]]:
    return [[labels[at] for at in best_of(row, count, floor)] for row in queries @ vectors.T]


def new_graph(dimensions: int) -> Any:
    return hnswlib.Index(space="ip", dim=dimensions)
