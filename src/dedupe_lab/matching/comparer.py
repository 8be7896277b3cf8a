"""Evidence for one pair of records under a policy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dedupe_lab.core.model import Conflict, Evidence
from dedupe_lab.kinds.base import Kind
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.policy import Policy, Scorer, scorer_signals
from dedupe_lab.text.normalize import shorten

Verify = Callable[[str, str], float]
Members = Sequence[tuple[Item, float]]
Compared = list[tuple[Item, Evidence]]
EvidenceMemo = dict[tuple[int, int], Evidence]


class Comparer:
    """`memo` keeps the kind's evidence, which no threshold or scorer changes, for replays of the same items."""

    def __init__(self, kind: Kind[Any], policy: Policy, memo: EvidenceMemo | None = None) -> None:
        self._kind, self._policy, self._memo = kind, policy, memo
        self._by_vectors = kind.relies_on_vectors and policy.rule == "guarded" and policy.scorer is None
        self.twins = kind.twins
        self._weighed: dict[int, tuple[Evidence, Evidence]] = {}

    def ranked(self, item: Item, groups: Mapping[str, Members]) -> Iterator[tuple[str, float, Callable[[], Compared]]]:
        """Each group with its score, best first, and a function that gives its evidence.

        Where the vectors alone set the score, a group's words are read only if its evidence is asked for.
        """
        order: list[tuple[float, int, str, Callable[[], Compared]]] = []
        for group_id, members in groups.items():
            compare: Callable[[], Compared] = partial(self.compare_group, item, members)
            if self._by_vectors and len(members) == 1:
                [(best, score)] = members
            elif self._by_vectors:
                best, cosine = min(members, key=lambda member: (-member[1], member[0].seq))
                score = round(cosine + _lift(members), 6)
            else:
                compared = compare()
                best, score, compare = compared[0][0], compared[0][1].score, compared.copy
            order.append((-score, best.seq, group_id, compare))
        return ((group_id, -score, compare) for score, _, group_id, compare in sorted(order))

    def compare_group(self, item: Item, members: Members) -> Compared:
        """Evidence against each shortlisted member of one group, best first."""
        if self._policy.rule == "cosine":
            compared = [(other, Evidence(cosine, cosine)) for other, cosine in members]
        else:
            compared = [(other, self._scored(evidence)) for other, evidence in self.in_group(item, members)]
        return sorted(compared, key=lambda pair: (-pair[1].score, pair[0].seq)) if len(compared) > 1 else compared

    def in_group(self, item: Item, members: Members) -> Compared:
        """The kind's evidence.

        Where it rests on vectors, the members' centre counts too: paraphrases scatter round it.
        """
        compared = [(other, self.unscored(item, other, cosine)) for other, cosine in members]
        lift = _lift(members) if self._kind.relies_on_vectors else 0.0
        if lift <= 0:
            return compared
        basis = f"with the centre of {len(members)} members of its group"
        return [(other, replace(seen, score=round(seen.score + lift, 6), basis=basis)) for other, seen in compared]

    def _scored(self, evidence: Evidence) -> Evidence:
        if self._policy.scorer is None:
            return evidence
        if self._memo is None:
            return self._weigh(evidence, self._policy.scorer)
        # The entry holds the evidence, so its id cannot pass to another object.
        if id(evidence) not in self._weighed:
            self._weighed[id(evidence)] = evidence, self._weigh(evidence, self._policy.scorer)
        return self._weighed[id(evidence)][1]

    def _weigh(self, evidence: Evidence, scorer: Scorer) -> Evidence:
        firm = tuple(self.strong_conflicts(evidence))
        signals = scorer_signals(evidence)
        weighed = [f"weighed {conflict}" for conflict in evidence.conflicts if conflict not in firm]
        basis = "; ".join(filter(None, ["calibrated score", evidence.basis, *weighed]))
        return Evidence(evidence.similarity, round(scorer.probability(signals), 6), firm, basis, signals)

    def strong_conflicts(self, evidence: Evidence) -> list[Conflict]:
        return [conflict for conflict in evidence.conflicts if conflict.name not in self._kind.weak_conflicts]

    def unscored(self, item: Item, other: Item, similarity: float) -> Evidence:
        if self._memo is not None and (item.seq, other.seq) in self._memo:
            return self._memo[item.seq, other.seq]
        evidence = self._kind.compare(item.profile.features, other.profile.features, similarity)
        if self._kind.relies_on_vectors and (item.unread or other.unread) and (hidden := _unread_conflict(item, other)):
            evidence = replace(evidence, conflicts=(*evidence.conflicts, hidden))
        if self._memo is not None:
            self._memo[item.seq, other.seq] = evidence
        return evidence


def _lift(members: Members) -> float:
    """How much closer the members' centre is than the closest of them."""
    if len(members) == 1:
        return 0.0
    centre = np.sum([other.vector for other, _ in members], axis=0, dtype=np.float64)
    cosines = [cosine for _, cosine in members]
    return max(0.0, round(sum(cosines) / max(float(np.linalg.norm(centre)), 1e-9), 6) - max(cosines))


def _unread_conflict(item: Item, other: Item) -> Conflict | None:
    """The vectors say nothing about text past the model's window, so the other record must end the same way."""
    if item.profile.text.endswith(other.unread_text) and other.profile.text.endswith(item.unread_text):
        return None
    ours, theirs = item.unread_text.split(), other.unread_text.split()
    start = next((at for at, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), 0)
    return Conflict("unread text", *(shorten(" ".join(words[start:]), 50) or "(nothing)" for words in (ours, theirs)))
