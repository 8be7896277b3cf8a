"""Picks a threshold whose false-merge rate is bounded, allowing for the many that were tried."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from dedupe_lab.evaluation.rates import Trial, grouped_upper_bound


@dataclass(frozen=True)
class Certificate:
    threshold: float
    bound: float
    certified: bool


def _errors(trials: Sequence[Trial]) -> int:
    return sum(wrong for _, wrong in trials)


def _right(trials: Sequence[Trial]) -> int:
    return len(trials) - _errors(trials)


def best_guess(tuning: Mapping[float, Sequence[Trial]], budget: float) -> float:
    """The most right merges within the budget as observed, the stricter on a tie. Failing that, the lowest bound."""
    within = [threshold for threshold, trials in tuning.items() if trials and _errors(trials) <= budget * len(trials)]
    if not within:
        return min(tuning, key=lambda threshold: (grouped_upper_bound(tuning[threshold]), -threshold))
    return max(within, key=lambda threshold: (_right(tuning[threshold]), threshold))


def certify(
    tuning: Mapping[float, Sequence[Trial]], held_out: Callable[[float], Sequence[Trial]], budget: float
) -> Certificate:
    """Fixed-sequence testing. The tuning data orders the thresholds; the held-out data tests them in that order, until
    one fails. A threshold over the budget is then certified only if the first such one passes: a 5% chance at most.
    """
    start = min(tuning, key=lambda threshold: (round(grouped_upper_bound(tuning[threshold]), 6), -threshold))
    passed: dict[float, int] = {}
    for threshold in sorted((threshold for threshold in tuning if threshold <= start), reverse=True):
        trials = held_out(threshold)
        reached = grouped_upper_bound(trials)
        if reached > budget:
            break
        passed[threshold] = _right(trials)
    if passed:
        best = max(passed, key=lambda threshold: (passed[threshold], threshold))
        return Certificate(best, max(grouped_upper_bound(held_out(t)) for t in passed if t >= best), True)
    guess = best_guess(tuning, budget)
    return Certificate(guess, max(reached, grouped_upper_bound(held_out(guess))), False)
