"""Rates with their uncertainty. Records of one group tend to fail together, so the group is the sampling unit."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dedupe_lab.review.bounds import CONFIDENCE, GROUP_CAP, Groups, capped_lower_bound, capped_upper_bound

Codes = NDArray[np.int_]
_EACH_SIDE = (1 + CONFIDENCE) / 2


@dataclass(frozen=True)
class Rate:
    """`value` is what was counted. `low` and `high` are a 95% interval for further data of the same kind.

    The interval is for the rate in which a group counts for at most `cap` trials, and is widened to hold `value`. All
    three are None when there was nothing to count.
    """

    groups: Groups = field(repr=False)
    cap: int = GROUP_CAP

    @classmethod
    def of(cls, trials: Iterable[tuple[Hashable, float]]) -> "Rate":
        """An outcome may be any share from 0 to 1, such as a reciprocal rank."""
        outcomes = defaultdict(list)
        for group, outcome in trials:
            outcomes[group].append(outcome)
        return cls(Counter((sum(some), len(some)) for some in outcomes.values()))

    @classmethod
    def of_sample(cls, hits: int, total: int) -> "Rate":
        """Trials that were drawn at random, one by one, so that groups do not matter."""
        return cls({(1, 1): hits, (0, 1): total - hits}, cap=1)

    @property
    def count(self) -> float:
        return sum(hits * times for (hits, _), times in self.groups.items())

    @property
    def total(self) -> int:
        return round(sum(size * times for (_, size), times in self.groups.items()))

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    @cached_property
    def low(self) -> float | None:
        return None if self.value is None else min(self.value, capped_lower_bound(self.groups, self.cap, _EACH_SIDE))

    @cached_property
    def high(self) -> float | None:
        return None if self.value is None else self.bound(_EACH_SIDE)

    def bound(self, confidence: float = CONFIDENCE) -> float:
        """One-sided, from above."""
        return max(self.value or 0, capped_upper_bound(self.groups, self.cap, confidence))

    def opposite(self) -> "Rate":
        return Rate({(size - hits, size): times for (hits, size), times in self.groups.items()}, self.cap)

    def scaled(self, times: float) -> "Rate":
        """What so many times the data would give, if it looked the same."""
        return replace(self, groups={group: count * times for group, count in self.groups.items()})

    @property
    def shown(self) -> str:
        return "undefined" if self.value is None else f"{self.value:.1%}"

    @property
    def interval(self) -> str:
        return "nothing to count" if self.value is None else f"{self.low:.1%} to {self.high:.1%}"

    def __repr__(self) -> str:
        return f"{self.shown} ({self.interval})"

    def figures(self, name: str) -> dict[str, Any]:
        """As metrics.json holds it."""
        interval = None if self.value is None else [self.low, self.high]
        return {name: self.value, f"{name}_interval": interval, f"{name}_of": self.total}

    def columns(self, name: str) -> dict[str, Any]:
        """As a frame holds it."""
        shares = {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}
        return {column: float("nan") if share is None else share for column, share in shares.items()}


def clusters(true_groups: Codes, groups: Codes, counted: NDArray[np.bool_] | slice = slice(None)) -> Codes:
    """Each record's sampling unit. True groups that a false merge ties together fail together, so they are one.

    Both sorts of group are numbered from 0 to at most the number of records. Only `counted` records tie anything.
    """
    nodes = len(groups) + 1
    ties = (true_groups[counted], groups[counted] + nodes)
    graph = coo_array((np.ones(len(ties[0]), dtype=bool), ties), shape=(2 * nodes, 2 * nodes))
    units: Codes = connected_components(graph, directed=False)[1][true_groups]
    return units
