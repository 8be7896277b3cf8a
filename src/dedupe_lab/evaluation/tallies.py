"""The two headline rates of a grouping, counted a column at a time, since a sweep counts them for many."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.rates import Rate, clusters

Flags = NDArray[np.bool_]
MISSES_PER_FALSE_MERGE = 5


class Headline(NamedTuple):
    false_merge_rate: Rate
    merge_recall: Rate

    @property
    def right(self) -> float:
        return self.false_merge_rate.total - self.false

    @property
    def false(self) -> float:
        return self.false_merge_rate.count

    @property
    def false_share(self) -> float:
        return self.false_merge_rate.value or 0.0

    @property
    def worth(self) -> float:
        """A false merge hides a problem, and a miss costs a glance."""
        return self.right - MISSES_PER_FALSE_MERGE * self.false

    @classmethod
    def pooled(cls, parts: Sequence["Headline"]) -> "Headline":
        """Of parts that share no group."""
        return cls(*(Rate(sum((Counter(part[at].groups) for part in parts), Counter())) for at in (0, 1)))


class Tally:
    """Counts on the true groups if there are any, and else on the pairs. `only` picks the record ids that count."""

    def __init__(self, dataset: Dataset, only: Callable[[str], bool] = bool) -> None:
        ids = [record.id for record in dataset.records]
        self._has_groups = bool(dataset.groups)
        codes: dict[str | None, int] = {None: 0}
        self._truth = np.array([codes.setdefault(dataset.groups.get(id_), len(codes)) for id_ in ids], dtype=int)
        self._counts = (self._truth > 0) & np.array([only(id_) for id_ in ids], dtype=bool)
        self._repeats = np.ones(len(ids), dtype=bool)
        self._repeats[np.unique(self._truth, return_index=True)[1]] = False
        place = {id_: at for at, id_ in enumerate(ids)}
        pairs = [
            (place[pair.a], place[pair.b], pair.same, not pair.was_drawn_as_a_merge)
            for pair in dataset.pairs
            if only(pair.a)
        ]
        self._pairs = np.array(pairs, dtype=int).reshape(-1, 4).T

    def of(self, founders: Sequence[int]) -> Headline:
        """`founders` holds, for each record, the place of its group's first record."""
        first = np.array(founders, dtype=int)
        if self._has_groups:
            merged, units = self._counts & (first != np.arange(len(first))), clusters(self._truth, first, self._counts)
            same, repeats = self._truth[first] == self._truth, self._counts & self._repeats
        else:
            units, same = first[self._pairs[0]], self._pairs[2].astype(bool)
            merged, repeats = units == first[self._pairs[1]], same & self._pairs[3].astype(bool)
        return Headline(_rate(units[merged], ~same[merged]), _rate(units[repeats], (merged & same)[repeats]))


def _rate(units: NDArray[np.int_], hits: Flags) -> Rate:
    sizes = np.bincount(units)
    counts = np.bincount(units[hits], minlength=len(sizes))
    return Rate(Counter(zip(counts[sizes > 0].tolist(), sizes[sizes > 0].tolist(), strict=True)))
