"""Replays at many thresholds, and recommends one."""

from collections.abc import Sequence
from dataclasses import dataclass

from dedupe_lab.evaluation.study import Headline, Study

THRESHOLDS = tuple(step / 100 for step in range(50, 100))
# A smaller gain on half of the labels is mostly noise, and no reason to leave the threshold in use.
_WORTHWHILE_RECALL = 0.02


@dataclass(frozen=True)
class Point:
    threshold: float
    everything: Headline
    tuning: Headline
    held_out: Headline


def sweep(study: Study, thresholds: Sequence[float] = THRESHOLDS) -> list[Point]:
    """The policy's own threshold is always among the points."""
    study.need_labels()
    half = study.fold_of(2)
    halves = [{id_ for id_ in half if half[id_] == side}.__contains__ for side in (0, 1)]
    return [
        Point(
            threshold, *study.headlines(study.replayer.decide(study.policy.changed(threshold=threshold)), bool, *halves)
        )
        for threshold in sorted({*thresholds, study.policy.threshold})
    ]


def recommend(points: Sequence[Point], current: float, budget: float) -> Point:
    """The most recall within the budget on the tuning half; if none is within it, the fewest false merges there."""

    def false_rate(point: Point) -> float:
        return point.tuning.false_merge_rate.value or 0.0

    def recall(point: Point) -> float:
        return point.tuning.merge_recall.value or 0.0

    own = next(point for point in points if point.threshold == current)
    useful = [point for point in points if recall(point) >= recall(own) / 2]
    # Half of a small data set is noisy, so the threshold in use gets the benefit of the doubt, and the others do not.
    within = [p for p in useful if false_rate(p) + 1 / (p.tuning.false_merge_rate.total + 1) <= budget]
    if false_rate(own) <= 1.5 * budget and (own.tuning.false_merge_rate.low or 0) <= budget:
        within.append(own)
    if not within:
        return min(useful, key=lambda point: (round(false_rate(point), 2), abs(point.threshold - current)))
    best = max(within, key=lambda point: (recall(point), -abs(point.threshold - current)))
    return own if own in within and recall(best) - recall(own) < _WORTHWHILE_RECALL else best
