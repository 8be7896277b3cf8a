"""Nearest neighbours: exact while the set is small, and through a graph once it is not. Both only propose."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.matching.exact import NOTHING, SPARE, Labelled, Neighbours, exact_search

# Up to here an exact search in blocks is faster than building and searching the graph, and cannot miss.
EXACT_LIMIT = 60_000
# Searching fewer than this beside the graph costs less than loading a saved graph to add them.
WORTH_INSERTING = 2000
_LINKS = 16
_EF_CONSTRUCTION = 64
# The graph looks at this many candidates for each neighbour that is wanted, and at 64 in any case.
_BREADTH, _LEAST_BREADTH = 8, 64
# The graph holds a byte for each number, which puts a cosine off by about a thousandth.
_GRAPH_SLACK = 5e-3


class _Ahead(NamedTuple):
    """What a search found before it was asked for, and the row of each query, by its bytes."""

    rows: dict[bytes, int]
    found: Neighbours
    expected: list[int]


class NeighbourIndex:
    """Holds unit vectors under integer labels, on top of a `saved` graph if there is one.

    New vectors wait in a list that is searched exactly. One other thread adds them to the graph and searches ahead,
    strictly in the order asked, so that what is found never depends on timing.
    """

    def __init__(self, saved: bytes | None = None) -> None:
        # A view of a saved graph opens at once, but takes no new vectors.
        self._saved = saved
        self._graph: Any = _restored(saved, view=True) if saved else None
        self._helper = ThreadPoolExecutor(1)
        self._inserting: Future[None] | None = None
        self._waiting = Labelled()
        self._ahead: Future[_Ahead] | None = None
        self._added_since_ahead: list[int] = []
        self.is_exact = saved is None

    def whole_graph(self) -> Any:
        self._start_inserting()
        return self._helper.submit(self._finished_graph, self._inserting).result()

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        self._waiting = self._waiting.plus(labels, vectors)
        self._added_since_ahead += labels if self._ahead else ()
        if len(self._waiting) > EXACT_LIMIT:
            self._start_inserting()

    def search_ahead(self, coming: Callable[[], Iterable[Vectors]], count: int, expected: Labelled) -> None:
        """Start on the queries of the next call to `nearest`. It is of use if just the `expected` are added by then."""
        search = self._searcher(count)

        def run() -> _Ahead:
            distinct = {vector.tobytes(): vector for vector in coming()}
            queries = np.array(list(distinct.values()))
            found = _side_by_side(search(queries), exact_search(queries, expected, count))
            return _Ahead({key: row for row, key in enumerate(distinct)}, found, expected.labels.tolist())

        self._ahead, self._added_since_ahead = self._helper.submit(run), []

    def nearest(self, queries: Vectors, count: int, floor: float) -> list[list[int]]:
        ahead, self._ahead = self._ahead and self._ahead.result(), None
        if not len(queries):
            return []
        rows = [ahead.rows.get(query.tobytes(), -1) for query in queries] if ahead else []
        if ahead and ahead.expected == self._added_since_ahead and min(rows) >= 0:
            found = Neighbours(ahead.found.labels[rows], ahead.found.scores[rows])
        else:
            found = self._helper.submit(self._searcher(count), queries).result()
        return found.best(count, floor if self.is_exact else floor - _GRAPH_SLACK)

    def _searcher(self, count: int) -> Callable[[Vectors], Neighbours]:
        """Searches what the index holds now. It is for the helper to run."""
        if not self.is_exact and len(self._waiting) >= WORTH_INSERTING:
            self._start_inserting()
        waiting, inserting = self._waiting, self._inserting

        def search(queries: Vectors) -> Neighbours:
            found, graph = exact_search(queries, waiting, count), self._finished_graph(inserting)
            if graph is None or not len(queries):
                return found
            return _side_by_side(_graph_search(graph, queries, count + SPARE), found)

        return search

    def _finished_graph(self, inserting: Future[None] | None) -> Any:
        if inserting:
            inserting.result()
        return self._graph

    def _start_inserting(self) -> None:
        if self._waiting:
            self._inserting = self._helper.submit(self._insert, self._waiting, self._inserting)
            self._waiting, self.is_exact = Labelled(), False

    def _insert(self, block: Labelled, earlier: Future[None] | None) -> None:
        if self._finished_graph(earlier) is None:
            self._graph = _new_graph(block.parts[0].shape[1])
        elif self._saved:
            self._graph, self._saved = _restored(self._saved, view=False), None
        # One thread: parallel insertion builds a different graph each time.
        self._graph.add(block.labels, np.concatenate(list(map(_as_bytes, block.parts))), threads=1)


def _side_by_side(one: Neighbours, other: Neighbours) -> Neighbours:
    return Neighbours(np.hstack([one.labels, other.labels]), np.hstack([one.scores, other.scores]))


def _graph_search(graph: Any, queries: Vectors, count: int) -> Neighbours:
    graph.expansion_search = max(_LEAST_BREADTH, _BREADTH * count)
    found = graph.search(_as_bytes(queries), count)
    # One query gets a plain list back.
    labels, distances = np.atleast_2d(found.keys, found.distances)
    is_found = np.arange(labels.shape[1]) < np.reshape(getattr(found, "counts", count), (-1, 1))
    return Neighbours(labels.astype(np.int64), np.where(is_found, 1 - distances, NOTHING))


def _as_bytes(vectors: Vectors) -> NDArray[np.int8]:
    """A cosine ignores length, so each vector can use a byte's whole range."""
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    scaled: NDArray[np.int8] = np.rint(vectors * (127 / largest)).astype(np.int8)
    return scaled


def _new_graph(dimensions: int) -> Any:
    from usearch.index import Index

    return Index(
        ndim=dimensions,
        metric="cos",
        dtype="i8",
        connectivity=_LINKS,
        expansion_add=_EF_CONSTRUCTION,
        enable_key_lookups=False,
    )


def _restored(saved: bytes, view: bool) -> Any:
    from usearch.index import Index

    return Index.restore(saved, view=view, expansion_add=_EF_CONSTRUCTION, enable_key_lookups=False)
