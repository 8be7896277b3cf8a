"""Replays at many thresholds, and recommends one that keeps to the budget, if there is any."""

from collections.abc import Sequence
from dataclasses import dataclass

from dedupe_lab.core.errors import InputError
from dedupe_lab.evaluation.study import Study
from dedupe_lab.evaluation.tallies import Headline, Tally

THRESHOLDS = tuple(step / 100 for step in range(50, 100))
# A smaller gain on half of the labels is mostly noise, and no reason to leave the threshold in use.
_WORTHWHILE_RECALL = 0.02
# Any budget can be kept by merging next to nothing.
USEFUL_SHARE = 0.5


@dataclass(frozen=True)
class Point:
    threshold: float
    everything: Headline
    tuning: Headline
    held_out: Headline


def sweep(study: Study, thresholds: Sequence[float] = THRESHOLDS) -> list[Point]:
    """The policy's own threshold is always among the points."""
    study.need_labels()
    if outside := [threshold for threshold in thresholds if not 0 < threshold <= 1]:
        raise InputError(f"a threshold is over 0 and at most 1, not {outside[0]:g}")
    half = study.fold_of(2)
    halves = [{id_ for id_ in half if half[id_] == side}.__contains__ for side in (0, 1)]
    tallies = [Tally(study.dataset, only) for only in (bool, *halves)]
    points = []
    for threshold in sorted({*map(float, thresholds), study.policy.threshold}):
        founders = study.replayer.founders(study.policy.changed(threshold=threshold))
        points.append(Point(threshold, *(tally.of(founders) for tally in tallies)))
    return points


def recommend(study: Study, points: Sequence[Point], budget: float) -> Point | None:
    """Never one whose measured rate is over the budget, and a looser one only if the labels bound its rate."""
    own = next(point for point in points if point.threshold == study.policy.threshold)

    def is_shown_within(point: Point) -> bool:
        if study.dataset.groups:
            return point.held_out.false_merge_rate.bound() <= budget
        measured = study.measured(study.policy.changed(threshold=point.threshold))
        return measured.state(budget) == "within" and measured.rate.bound() <= budget

    def keeps_to_it(point: Point) -> bool:
        if not study.dataset.groups:
            # The rate among labelled pairs depends on which pairs were picked.
            measured = study.measured(study.policy.changed(threshold=point.threshold))
            if measured.estimate > budget or measured.state(budget) == "over":
                return False
        return max(point.everything.false_share, point.held_out.false_share * (point is not own)) <= budget

    useful = [point for point in points if point.everything.right >= USEFUL_SHARE * own.everything.right]
    best = own if keeps_to_it(own) else None
    if best is None:
        stricter = [point for point in useful if point.threshold > own.threshold and keeps_to_it(point)]
        return max(stricter, key=lambda point: (point.everything.right, -point.threshold), default=None)
    # The tuning half says which are worth a test. The held-out half tests them in order, until one fails.
    for point in (point for point in reversed(points) if point.threshold < own.threshold):
        if not (keeps_to_it(point) and point.tuning.false_share <= budget):
            break
        if _is_a_gain(point, best):
            if not is_shown_within(point):
                break
            best = point
    return best


def tempting(points: Sequence[Point], recommended: Point, budget: float) -> Point | None:
    """A threshold that merges more and looks within the budget, though the labels are too few to show it."""
    gains = (point for point in points if _is_a_gain(point, recommended))
    within = [point for point in gains if max(point.tuning.false_share, point.held_out.false_share) <= budget]
    return max(within, key=lambda point: (point.tuning.right, point.threshold), default=None)


def _is_a_gain(point: Point, over: Point) -> bool:
    repeats = max(point.tuning.merge_recall.total, point.tuning.right, 1)
    return (point.tuning.right - over.tuning.right) / repeats >= _WORTHWHILE_RECALL
