"""Bounds on a rate that hold at any sample size, by betting against each candidate rate.

A bet that is fair when the true rate is r multiplies its stake by 20 with a chance of at most 1 in 20, however often
one looks (Ville's inequality). So a rate that such a bet has beaten is ruled out, at 95% confidence. The stake is
spread over bold bets, which win fastest when there are no errors, and timid ones, which survive some.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

CONFIDENCE = 0.95
# No sample can rule out a rare group that is huge and all wrong. So a group counts for at most this many of its trials.
GROUP_CAP = 5

# How many groups there are with each (hits, size).
Groups = Mapping[tuple[float, float], float]
_BOLDNESS = np.array([1 - 1e-9, 0.7, 0.45, 0.28, 0.16, 0.08, 0.03])
_STAKES = np.array([0.4, 0.16, 0.14, 0.11, 0.09, 0.06, 0.04])
_HALVINGS = 22


def capped_upper_bound(groups: Groups, cap: int = GROUP_CAP, confidence: float = CONFIDENCE) -> float:
    """On sum(weight * hits / size) / sum(weight) over all groups like these, where weight = min(size, cap).

    The groups must be independent. The trials within one may depend on each other in any way.
    """
    if not groups:
        return 1.0
    hits, sizes = np.array(list(groups), dtype=float).T
    counts, shares, weights = np.array(list(groups.values())), hits / sizes, np.minimum(sizes, cap) / cap

    def log_winnings(rate: float) -> NDArray[np.float64]:
        gains = weights * (rate - shares) / (1 - rate)
        return np.asarray(np.log1p(np.outer(_BOLDNESS, gains)) @ counts)

    return _lowest_beaten(log_winnings, confidence)


def capped_lower_bound(groups: Groups, cap: int = GROUP_CAP, confidence: float = CONFIDENCE) -> float:
    return 1 - capped_upper_bound({(size - hits, size): n for (hits, size), n in groups.items()}, cap, confidence)


def stratified_upper_bound(rate: float, thinnest: float) -> float:
    """On the rate among all of several strata, each sampled at random, where `rate` is the weighted estimate.

    `thinnest` is the size that the whole sample would have, had all strata been sampled as thinly as the thinnest.
    """

    def log_winnings(candidate: float) -> NDArray[np.float64]:
        return np.asarray(thinnest * (rate * np.log1p(-_BOLDNESS) + _BOLDNESS * candidate))

    return _lowest_beaten(log_winnings, CONFIDENCE)


def _lowest_beaten(log_winnings: Callable[[float], NDArray[np.float64]], confidence: float) -> float:
    low, high, needed = 0.0, 1.0, -math.log(1 - confidence)
    for _ in range(_HALVINGS):
        rate = (low + high) / 2
        is_beaten = np.logaddexp.reduce(log_winnings(rate) + np.log(_STAKES)) >= needed
        low, high = (low, rate) if is_beaten else (rate, high)
    return high
