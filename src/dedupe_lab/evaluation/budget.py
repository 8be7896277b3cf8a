"""Whether the labels show a policy to be within its false-merge budget, over it, or neither."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from scipy.special import betaincinv

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import counted
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.review.bounds import CONFIDENCE, GROUP_CAP, stratified_upper_bound

State = Literal["within", "over", "unknown"]

DEFAULT_BUDGET = 0.02
GROUP_PROMISE = (
    "The bound is on the share of false merges in further data like this, where one true group counts for at most "
    f"{GROUP_CAP} of its merges. A rare, huge group that is all wrong can make the plain share higher; an audit of the "
    "store covers that."
)
SAMPLE_PROMISE = (
    "The bound is on the share of false merges among all that the policy makes on these records, from a random sample "
    "of them. It leaves out records that came after the sample, and takes skipped pairs to be like the others."
)
RANDOM_MERGE = "labelled random merge"
_HEADINGS = {"within": "Within the budget", "over": "Over the budget", "unknown": "Not enough labels to say"}
# Past this many times the labels, a rate is as good as on the budget.
_MOST_TIMES = 1000


@dataclass(frozen=True)
class Verdict:
    """`more_labels` is about how many more would settle it, if they look like those so far."""

    state: State
    budget: float
    false_merge_rate: float | None
    bound: float
    more_labels: int | None
    reason: str
    promise: str

    @property
    def heading(self) -> str:
        return _HEADINGS[self.state]

    def __repr__(self) -> str:
        return f"{self.heading}. {self.reason}"

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "reason"}


@dataclass(frozen=True)
class Measured:
    """What is known of a policy's false merges.

    Attributes:
        rate: Among the labelled merges that stand for the rest.
        promise: What the bound means, in plain words.
        labels: How many labels gave `rate`.
        unit: What one label is.
        known_false: The share of all merges that other labels show to be false. They were not drawn at random.
        most_labels: How many labels there can be, where that is known.
        seen: The counts in words, where `rate` weighs them.
    """

    rate: Rate
    promise: str
    labels: int
    unit: str
    known_false: float = 0.0
    most_labels: int | None = None
    seen: str = ""

    def bound(self, confidence: float = CONFIDENCE) -> float:
        return min(1.0, self.rate.bound(confidence) + self.known_false)

    def state(self, budget: float, confidence: float = CONFIDENCE) -> State:
        if self.bound(confidence) <= budget:
            return "within"
        # Many false merges in a few groups say little about other data, but on this data the budget is broken.
        false, right = self.rate.count, self.rate.total - self.rate.count
        is_over = (false and betaincinv(false, right + 1, 1 - CONFIDENCE) > budget) or self.known_false > budget
        return "over" if is_over else "unknown"

    def verdict(self, budget: float, confidence: float = CONFIDENCE) -> Verdict:
        state, rate, bound = self.state(budget, confidence), self.rate, self.bound(confidence)
        limit, more = f"the budget of {percent(budget)}", None
        seen = self.seen or (f"{rate.count:,.0f} of {counted(rate.total, 'labelled merge')} are false ({rate.shown})")
        if self.known_false > budget:
            reason = f"The labelled pairs alone show {self.known_false:.1%} of all merges to be false, against {limit}."
        elif state == "over":
            reason = f"{seen}, against {limit}."
        elif state == "within":
            reason = f"{seen}, and at {CONFIDENCE:.0%} confidence at most {bound:.1%} are, against {limit}."
        else:
            more, advice = self._labels_to_settle(budget, confidence)
            is_above = (rate.value or 0) > budget
            how = f"{seen}, which is above {limit} but may be chance." if is_above else ""
            how = how or f"{seen}, but the rate could be as high as {bound:.1%}, against {limit}."
            reason = f"{how if rate.total else f'No merge has been checked against {limit}.'} {advice}"
        return Verdict(state, budget, rate.value, bound, more, reason, self.promise)

    def _labels_to_settle(self, budget: float, confidence: float) -> tuple[int | None, str]:
        start = self if self.rate.total else replace(self, rate=Rate.of_sample(0, 1), labels=1, unit=RANDOM_MERGE)

        def is_settled(times: float) -> bool:
            return replace(start, rate=start.rate.scaled(times)).state(budget, confidence) != "unknown"

        low, high = 1.0, _MOST_TIMES * max(1.0, _MOST_TIMES / start.labels)
        if not is_settled(high):
            return None, "The rate is so near the budget that no practical number of labels would settle it."
        while high - low > 0.5 / start.labels:
            low, high = (low, middle) if is_settled(middle := (low + high) / 2) else (middle, high)
        needed = math.ceil(high * start.labels)
        more = max(1, needed - (self.labels if self.rate.total else 0))
        advice = f"It would take about {counted(more, f'more {start.unit}')}"
        advice += " like these" if self.rate.total else " with no error"
        if self.most_labels is not None and needed > self.most_labels:
            advice += f", and there are only {counted(self.most_labels, 'merge')} in all, so it takes more records too"
        return more, f"{advice}."


def percent(share: float) -> str:
    return f"{share * 100:g}%"


def check_budget(budget: float) -> None:
    if not 0 < budget < 1:
        raise InputError(f"the false-merge budget is a share between 0 and 1, such as 0.01 for 1%, not {budget:g}")


def on_groups(rate: Rate, labelled_records: int) -> Measured:
    return Measured(rate, GROUP_PROMISE, labelled_records, "labelled record")


def on_random_merges(dataset: Dataset, founders: Sequence[int], policy_id: str) -> Measured:
    """Close calls are no fair sample, and a judge's labels may be wrong, so neither can bound the rate."""
    ids = [record.id for record in dataset.records]
    merges = {frozenset((ids[place], ids[first])) for place, first in enumerate(founders) if ids[place] != ids[first]}
    by_people = [pair for pair in dataset.pairs if not pair.is_by_judge]
    sample = {pair.key: pair.same for pair in by_people if (pair.sampling, pair.policy_id) == ("random", policy_id)}
    group_of = dict(zip(ids, founders, strict=True))
    wrong = [pair for pair in by_people if not pair.same and group_of[pair.a] == group_of[pair.b]]
    # Two members that differ mean at least one false merge in their group.
    direct = [pair for pair in wrong if pair.key in merges]
    in_members = {group_of[pair.a] for pair in wrong} - {group_of[pair.a] for pair in direct}
    known_false = (sum(pair.key not in sample for pair in direct) + len(in_members)) / max(len(merges), 1)
    rate = Rate.of_sample(sum(not same for same in sample.values()), len(sample))
    return Measured(rate, SAMPLE_PROMISE, len(sample), RANDOM_MERGE, known_false, len(merges))


def audit_verdict(row: Mapping[str, Any], budget: float, promise: str) -> Verdict:
    """From a row of a store's audit. A sample of the smaller part of the merges says too little about the store."""
    rate, size = row["false_merge_rate"] or 0.0, row["effective_sample"] or 0.0
    sample = _Audited({(1, 1): rate * size, (0, 1): (1 - rate) * size}, cap=1)
    seen = f"{row['false']:,} of {counted(row['judged'], 'audited merge')} are false (a weighted rate of {rate:.1%})"
    verdict = Measured(sample, promise, row["judged"], "audited merge", 0, row["merges"], seen).verdict(budget)
    if verdict.state != "within" or row["left_out"] <= row["covered"]:
        return verdict
    more = math.ceil(size * row["left_out"] / row["covered"])
    reason = f"{verdict.reason} But most merges came outside the sample; it would take about {more:,} of those."
    return replace(verdict, state="unknown", more_labels=more, reason=reason)


class _Audited(Rate):
    def bound(self, confidence: float = CONFIDENCE) -> float:
        size = sum(self.groups.values())
        return stratified_upper_bound(self.count / size, size) if size else 1.0
