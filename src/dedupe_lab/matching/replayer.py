"""Decides one list of items any number of times, under policies that parse and embed alike."""

from collections.abc import Sequence
from itertools import chain

from dedupe_lab.core.model import Decision, Evidence
from dedupe_lab.matching.candidates import Shortlist
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.judges import Judges, Pair
from dedupe_lab.matching.pipeline import BATCH, find_candidates, judge, settle_all
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.regrouping import CosineRegrouper, Founders, Regrouper
from dedupe_lab.matching.scored import Arrival

_LOWEST_RANKED = 0.5


class Replayer:
    """A new threshold reruns grouping alone. The items' `seq` counts from 1."""

    def __init__(self, items: Sequence[Item], judges: Judges) -> None:
        self.items, self.judges = items, judges
        self._shortlists: dict[tuple[int, float], list[Shortlist]] = {}
        self._judged_under: object = None
        self._arrivals: list[Arrival] = []
        self._regrouper: Regrouper | None = None
        self._by_cosine: CosineRegrouper | None = None

    def shortlists(self, policy: Policy) -> list[Shortlist]:
        """The cosine rule's depend on the threshold, since only a group's first record is a candidate."""
        reach = policy.candidates, policy.min_similarity
        if policy.rule == "cosine" or reach not in self._shortlists:
            self._shortlists[reach] = list(chain.from_iterable(find_candidates(self.items, policy)))
        return self._shortlists[reach]

    def _judged(self, policy: Policy) -> list[Arrival]:
        judged_under = policy.candidates, policy.min_similarity, policy.scorer
        if policy.rule == "cosine" or self._judged_under != judged_under:
            self._arrivals = judge(self.shortlists(policy), self.judges, policy)
            self._judged_under, self._regrouper = judged_under, None
        return self._arrivals

    def decide(self, policy: Policy) -> list[Decision]:
        arrivals = self._judged(policy)
        batches = (arrivals[start : start + BATCH] for start in range(0, len(arrivals), BATCH))
        return settle_all(batches, {item.seq: item for item in self.items}, self.judges, policy)

    def founders(self, policy: Policy) -> Founders:
        """The groups that `decide` would give, in a small part of its time."""
        if policy.rule == "cosine" and len(self.items) <= CosineRegrouper.MOST_ITEMS:
            if self._by_cosine is None or policy.threshold < self._by_cosine.lowest:
                self._by_cosine = CosineRegrouper(self.items, min(policy.threshold, _LOWEST_RANKED))
            return self._by_cosine.founders(policy.threshold)
        if policy.rule == "cosine" or policy.judge or policy.verifier:
            return founders_of(self.decide(policy))

        def compare(later: int, earlier: int) -> Evidence:
            return self.judges.score([Pair.of(self.items[later], self.items[earlier])], policy)[0]

        arrivals = self._judged(policy)
        self._regrouper = self._regrouper or Regrouper(arrivals, compare, bool(policy.adapter and not policy.scorer))
        return self._regrouper.founders(policy.threshold)


def founders_of(decisions: Sequence[Decision]) -> Founders:
    first: dict[str, int] = {}
    return [first.setdefault(decision.group_id, place) for place, decision in enumerate(decisions)]
