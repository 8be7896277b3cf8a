"""Picks a threshold whose false-merge rate is bounded, allowing for the many that were tried."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from dedupe_lab.evaluation.rates import Trial, grouped_upper_bound

_USEFUL = 0.7


@dataclass(frozen=True)
class Certificate:
    threshold: float
    bound: float
    certified: bool


def _errors(trials: Sequence[Trial]) -> int:
    return sum(wrong for _, wrong in trials)


def _right(trials: Sequence[Trial]) -> int:
    return len(trials) - _errors(trials)


def best_guess(tuning: Mapping[float, Sequence[Trial]], budget: float, default: float | None = None) -> float:
    """The most right merges that the trials show to be within the budget, or failing that the lowest bound.

    A few lucky merges are no reason to loosen the `default`, and a threshold that merges little is of no use.
    """
    most = max(map(_right, tuning.values()))
    useful = {threshold: trials for threshold, trials in tuning.items() if _right(trials) >= _USEFUL * most}
    within = [threshold for threshold, trials in useful.items() if _cautious_rate(trials) <= budget]
    if default is not None and default in tuning and _errors(tuning[default]) <= budget * len(tuning[default]):
        within.append(default)
    if within:
        return max(within, key=lambda threshold: (_right(tuning[threshold]), threshold == default, threshold))
    stricter = [threshold for threshold in useful if threshold >= (default or 0)] or list(useful)
    return min(stricter, key=lambda threshold: (round(grouped_upper_bound(tuning[threshold]), 6), -threshold))


def _cautious_rate(trials: Sequence[Trial]) -> float:
    """The best of many thresholds looks better than it is, so errors count twice, and one more group counts as
    false."""
    return 2 * _errors(trials) / max(len(trials), 1) + 1 / (len({unit for unit, _ in trials}) + 1)


def merit(trials: Sequence[Trial], budget: float) -> tuple[bool, float]:
    """Orders candidates: those within the budget by their right merges, and before the rest, which go by their
    bound."""
    within = bool(trials) and _errors(trials) <= budget * len(trials)
    return within, _right(trials) if within else -grouped_upper_bound(trials)


def certify(
    tuning: Mapping[float, Sequence[Trial]],
    held_out: Callable[[float], Sequence[Trial]],
    budget: float,
    default: float | None = None,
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
    guess = best_guess(tuning, budget, default)
    return Certificate(guess, max(reached, grouped_upper_bound(held_out(guess))), False)
