"""Exact search for the nearest vectors, a block of queries at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.embedding.encoder import Vectors

# float32 sums may order near-ties differently from the float64 score that decides.
SPARE = 2
SLACK = 1e-4
_QUERIES_AT_ONCE = 160
_STRIPES = 32
_SMALLEST_PART = 500
NOTHING = np.float32(-2)


class Neighbours(NamedTuple):
    """A row for each query. A row with too few neighbours is filled up with scores that no cosine reaches."""

    labels: NDArray[np.int64]
    scores: Vectors

    def best(self, count: int, floor: float) -> list[list[int]]:
        """The `count` best of each row that reach `floor`, and the best in any case."""
        order = np.argsort(-self.scores, axis=1, kind="stable")[:, : count + SPARE]
        labels, scores = (np.take_along_axis(side, order, axis=1) for side in self)
        kept = (scores >= np.minimum(floor, scores[:, :1]) - SLACK) & (scores > NOTHING)
        found, ends = labels[kept].tolist(), kept.sum(axis=1).cumsum().tolist()
        return [found[start:end] for start, end in pairwise([0, *ends])]


@dataclass(frozen=True)
class Labelled:
    """Vectors in the arrays that they came in, so that none is held twice. It never changes, so threads share it."""

    labels: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    parts: tuple[Vectors, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def plus(self, labels: Sequence[int], vectors: Vectors) -> "Labelled":
        if not len(labels):
            return self
        parts = self.parts
        if parts and len(parts[-1]) < _SMALLEST_PART:
            parts, vectors = parts[:-1], np.concatenate([parts[-1], vectors])
        return Labelled(np.concatenate([self.labels, labels]), (*parts, vectors))


def exact_search(queries: Vectors, held: Labelled, count: int, visible: Sequence[int] | None = None) -> Neighbours:
    """`visible` says, for each query, how many of the first vectors it may find. It must not fall."""
    count += SPARE
    places = np.zeros((len(queries), count), dtype=np.int64)
    scores = np.full((len(queries), count), NOTHING)
    if not held:
        return Neighbours(places, scores)
    scratch = np.empty(min(len(queries), _QUERIES_AT_ONCE) * (len(held) + _STRIPES * count), dtype=np.float32)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        rows = slice(start, start + _QUERIES_AT_ONCE)
        some, seen = queries[rows], len(held) if visible is None else visible[rows][-1]
        stripes = min(_STRIPES, seen // count + 1)
        width = max(count, -(-seen // stripes))
        block = scratch[: len(some) * stripes * width].reshape(len(some), -1)
        column = 0
        for part in held.parts:
            vectors = part[: seen - column]
            np.matmul(some, vectors.T, out=block[:, column : column + len(vectors)])
            column += len(vectors)
        block[:, seen:] = NOTHING
        for row, limit in zip(block, visible[rows] if visible else (), strict=False):
            row[limit:] = NOTHING
        places[rows], scores[rows] = _highest(block, stripes, count)
    return Neighbours(held.labels.take(places, mode="clip"), scores)


def _highest(block: Vectors, stripes: int, count: int) -> tuple[NDArray[np.int64], Vectors]:
    """Selecting costs thirty times as much as taking a maximum. So each row is folded into stripes, and only the
    columns of the fold that have the highest maxima are searched."""
    folded = block.reshape(len(block), stripes, -1)
    columns = folded.max(axis=1).argpartition(-count, axis=1)[:, -count:]
    places = (columns[:, :, None] + np.arange(stripes) * folded.shape[2]).reshape(len(block), -1)
    scores = np.take_along_axis(block, places, axis=1)
    top = scores.argpartition(-count, axis=1)[:, -count:]
    return np.take_along_axis(places, top, axis=1), np.take_along_axis(scores, top, axis=1)
