"""Rates with their uncertainty. Records of one group tend to fail together, so the group is the sampling unit."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from scipy.special import betaincinv

from dedupe_lab.review.bounds import CONFIDENCE

# Whether the event happened, and the group that it happened in.
Trial = tuple[Hashable, bool]


@dataclass(frozen=True)
class Rate:
    """`value`, `low` and `high` are None when there was nothing to count."""

    count: float
    total: int
    low: float | None
    high: float | None

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    @classmethod
    def of(cls, trials: Iterable[tuple[Hashable, float]]) -> "Rate":
        """A 95% Clopper-Pearson interval, on a sample size shrunk by the design effect of the groups (Korn-Graubard).

        That size is never more than the number of groups: a few groups with no error among them prove little.
        A trial may be any share from 0 to 1, such as a reciprocal rank; the interval is then on the wide side.
        """
        groups = _by_group(trials)
        count, total = sum(hits for hits, _ in groups), sum(size for _, size in groups)
        if not total:
            return cls(0, 0, None, None)
        share = count / total
        variance = sum((hits - share * size) ** 2 for hits, size in groups) / total**2
        size = min(len(groups), share * (1 - share) / variance) if variance > 1e-18 else len(groups)
        tail = (1 + CONFIDENCE) / 2
        return cls(count, total, 1 - upper_bound((1 - share) * size, size, tail), upper_bound(share * size, size, tail))

    @property
    def shown(self) -> str:
        return "undefined" if self.value is None else f"{self.value:.1%}"

    @property
    def interval(self) -> str:
        return "nothing to count" if self.value is None else f"{self.low:.1%} to {self.high:.1%}"

    def __str__(self) -> str:
        return f"{self.shown} ({self.interval})"

    def figures(self, name: str) -> dict[str, Any]:
        """As metrics.json holds it."""
        interval = None if self.value is None else [self.low, self.high]
        return {name: self.value, f"{name}_interval": interval, f"{name}_of": self.total}


def _by_group(trials: Iterable[tuple[Hashable, float]]) -> list[tuple[float, int]]:
    groups = defaultdict(list)
    for group, outcome in trials:
        groups[group].append(outcome)
    return [(sum(outcomes), len(outcomes)) for outcomes in groups.values()]


def upper_bound(errors: float, total: float, confidence: float = CONFIDENCE) -> float:
    """The exact one-sided binomial bound."""
    return 1.0 if errors >= total - 1e-9 else float(betaincinv(errors + 1, total - errors, confidence))


def grouped_upper_bound(trials: Iterable[Trial]) -> float:
    """The larger of two bounds: one counts each trial, the other counts each group once, at its share of errors."""
    groups = _by_group(trials)
    by_trial = upper_bound(sum(errors for errors, _ in groups), sum(size for _, size in groups))
    return max(by_trial, upper_bound(sum(errors / size for errors, size in groups), len(groups)))


def sample_needed(budget: float, rate: float = 0.0) -> int | None:
    """How many trials would bring the bound under the budget at this error rate. None if no number would."""
    if rate >= budget * 0.95:
        return None
    size = math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - budget))
    while upper_bound(rate * size, size) > budget:
        size = math.ceil(size * 1.02)
    return size
