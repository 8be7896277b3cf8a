"""Whether the labels show a policy to be within its false-merge budget, over it, or neither."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from scipy.special import betaincinv

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import counted
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.review.bounds import CONFIDENCE, GROUP_CAP

State = Literal["within", "over", "unknown"]

DEFAULT_BUDGET = 0.02
GROUP_PROMISE = (
    "The bound is on the share of false merges in further data like this, where a true group, together with any "
    "that it is wrongly merged with, counts for at most "
    f"{GROUP_CAP} of its merges. A rare, huge group that is all wrong can make the plain share higher; an audit of the "
    "store covers that."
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
        sampled: The share of all merges that `rate` stands for.
        known_false: The share that other labels show to be false. Those were not drawn at random.
        unsampled: The share that came after the sample. All of them may be false.
        merges: How many merges there are, where the bound is on those alone.
        false: How many of them are labelled false.
        unlabelled: How many of them have no label.
        seen: The counts in words, where `rate` does not give them.
    """

    rate: Rate
    promise: str
    labels: int
    unit: str
    sampled: float = 1.0
    known_false: float = 0.0
    unsampled: float = 0.0
    merges: int = 0
    false: int = 0
    unlabelled: int = 0
    seen: str = ""

    @property
    def estimate(self) -> float:
        return self.known_false + self.sampled * (self.rate.value or 0)

    def bound(self, confidence: float = CONFIDENCE) -> float:
        at_worst = (self.false + self.unlabelled) / self.merges if self.merges else 1.0
        return min(at_worst, self.known_false + self.unsampled + self.sampled * self.rate.bound(confidence))

    def state(self, budget: float, confidence: float = CONFIDENCE) -> State:
        # Many false merges in a few groups say little about other data, but on this data the budget is broken.
        false, right = self.rate.count, self.rate.total - self.rate.count
        least = betaincinv(false, right + 1, 1 - CONFIDENCE) if false else 0
        if self.merges and self.bound(confidence) <= budget:
            return "over" if self.false > budget * self.merges else "within"
        if self.known_false + self.sampled * least > budget or self.false > budget * self.merges:
            return "over"
        return "within" if self.bound(confidence) <= budget else "unknown"

    def verdict(self, budget: float, confidence: float = CONFIDENCE) -> Verdict:
        state, rate, bound = self.state(budget, confidence), self.rate, self.bound(confidence)
        limit, more = f"the budget of {percent(budget)}", None
        seen = self.seen or f"{rate.count:,.0f} of {counted(rate.total, 'labelled merge')} are false ({rate.shown})"
        if state == "over" or (self.merges and not self.unlabelled):
            reason = f"{seen}, against {limit}."
            if not self.merges and (rate.low or 0) < budget:
                reason += " That is too many on these records, though further data may fare better."
        elif state == "within":
            reason = f"{seen}. At {CONFIDENCE:.0%} confidence the rate is at most {bound:.1%}, against {limit}."
        else:
            more, advice = self._labels_to_settle(budget, confidence)
            if self.estimate > budget:
                reason = f"{seen}, which is above {limit} but may be chance. {advice}"
            elif rate.total or self.unlabelled < self.merges:
                reason = f"{seen}, but the rate could be as high as {bound:.1%}, against {limit}. {advice}"
            else:
                reason = f"No merge has been checked against {limit}. {advice}"
        estimate = self.estimate if rate.total or (self.merges and not self.unlabelled) else None
        return Verdict(state, budget, estimate, bound, more, reason, self.promise)

    def _labels_to_settle(self, budget: float, confidence: float) -> tuple[int | None, str]:
        is_fresh = not self.rate.total or self.unsampled > budget / 2
        start = replace(self, rate=Rate.of_sample(0, 1), labels=1, unit=RANDOM_MERGE, unsampled=0) if is_fresh else self

        def is_settled(times: float) -> bool:
            return replace(start, rate=start.rate.scaled(times)).state(budget, confidence) != "unknown"

        low, high = 1.0, _MOST_TIMES * max(1.0, _MOST_TIMES / start.labels)
        while high - low > 0.5 / start.labels:
            low, high = (low, middle) if is_settled(middle := (low + high) / 2) else (middle, high)
        more = max(1, math.ceil(high * start.labels) - (0 if is_fresh else self.labels))
        if self.merges and more >= self.unlabelled:
            return self.unlabelled, f"It may take labels on all of the other {counted(self.unlabelled, 'merge')}."
        if not is_settled(high):
            return None, "The rate is so near the budget that no practical number of labels would settle it."
        # Two digits are all that such a guess has.
        step = 10 ** max(0, len(str(more)) - 2)
        more, how = math.ceil(more / step) * step, "with no error" if is_fresh else "like these"
        outcome = "over" if start.estimate > budget else "within"
        return more, f"About {counted(more, f'more {start.unit}')} {how} would show it to be {outcome} the budget."


def percent(share: float) -> str:
    return f"{share * 100:g}%"


def check_budget(budget: float) -> None:
    if not 0 < budget < 1:
        raise InputError(f"the false-merge budget is a share between 0 and 1, such as 0.01 for 1%, not {budget:g}")


def on_groups(rate: Rate, labelled_records: int) -> Measured:
    return Measured(rate, GROUP_PROMISE, labelled_records, "labelled record")
