"""The one deduplicator, which ingest and evaluation both run."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.core.model import Decision
from dedupe_lab.kinds.base import Kind
from dedupe_lab.matching.archive import Archive, Grouping, MemoryArchive
from dedupe_lab.matching.comparer import Comparer, EvidenceMemo, Verify
from dedupe_lab.matching.index import SPARE
from dedupe_lab.matching.items import Item, similarities
from dedupe_lab.matching.judge import Judge
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.shortlist import BatchShortlister, Shortlist

_BATCH = 1000
# Ranking every pair takes this number squared in bytes.
_MOST_RANKED = 10_000


def decide_batch(
    items: Sequence[Item], policy: Policy, judge: Judge, archive: Archive
) -> list[tuple[Decision, Shortlist]]:
    """Decide the items in order, and add the new members to the archive."""
    decided = []
    for start in range(0, len(items), _BATCH):
        batch = items[start : start + _BATCH]
        shortlister = BatchShortlister(batch, policy, archive)
        for at, item in enumerate(batch):
            shortlist = shortlister.shortlist(at)
            decision = judge.decide(item, shortlist, shortlister.grouping)
            # The cosine rule compares with a group's first record alone; guarded compares with every distinct one.
            joins = decision.match is None if policy.rule == "cosine" else not shortlist.exact
            if joins and not item.placeholder:
                shortlister.admit(at)
            decided.append((decision, shortlist))
        archive.add(shortlister.new_members)
    return decided


class Replayer:
    """Decides one list of items in memory, any number of times, under policies that embed the same text.

    Guarded shortlists and evidence depend on neither threshold nor scorer, so they are worked out once.
    """

    def __init__(self, items: Sequence[Item], kind: Kind[Any], verify: Verify | None = None) -> None:
        self.items, self._kind, self.verify = items, kind, verify
        self._memo: EvidenceMemo = {}
        self._latest: tuple[object, Comparer] | None = None
        self._shortlists: dict[tuple[int, float], list[Shortlist]] = {}

    def comparer(self, policy: Policy) -> Comparer:
        if self._latest is None or self._latest[0] != (policy.rule, policy.scorer):
            self._latest = (policy.rule, policy.scorer), Comparer(self._kind, policy, self._memo)
        return self._latest[1]

    def shortlists(self, policy: Policy) -> list[Shortlist]:
        if _reach(policy) not in self._shortlists:
            self.decide(policy)
        return self._shortlists[_reach(policy)]

    def decide(self, policy: Policy) -> list[Decision]:
        judge = Judge(policy, self.comparer(policy), self.verify)
        if policy.rule == "guarded" and _reach(policy) in self._shortlists:
            grouping = Grouping()
            return [judge.decide(*pair, grouping) for pair in zip(self.items, self.shortlists(policy), strict=True)]
        if policy.rule == "cosine" and _reach(policy) in self._shortlists and len(self.items) <= _MOST_RANKED:
            grouping = Grouping()
            shortlists = self._nearest_founders(policy, grouping)
            return [judge.decide(*pair, grouping) for pair in zip(self.items, shortlists, strict=True)]
        decided = decide_batch(self.items, policy, judge, MemoryArchive())
        self._shortlists[_reach(policy)] = [shortlist for _, shortlist in decided]
        return [decision for decision, _ in decided]

    @cached_property
    def _earlier_by_closeness(self) -> list[NDArray[np.int16]]:
        vectors = np.array([item.vector for item in self.items])
        return [
            np.argsort(-(vectors[:at] @ vector), kind="stable").astype(np.int16) for at, vector in enumerate(vectors)
        ]

    def _nearest_founders(self, policy: Policy, grouping: Grouping) -> Iterator[Shortlist]:
        """The cosine rule's shortlists change with the threshold, but the order of the neighbours does not."""
        founds = np.zeros(len(self.items), dtype=bool)
        for at, (item, earlier) in enumerate(zip(self.items, self._earlier_by_closeness, strict=True)):
            near = [self.items[place] for place in earlier[founds[earlier]][: policy.candidates + SPARE].tolist()]
            scored = zip(near, similarities(item.vector, [other.vector for other in near]), strict=True)
            best = sorted(scored, key=lambda pair: (-pair[1], pair[0].seq))[: policy.candidates]
            yield Shortlist(() if item.placeholder else best)
            founds[at] = grouping.founder_of[grouping.group_of[item.seq]] is item and not item.placeholder


def _reach(policy: Policy) -> tuple[int, float]:
    return policy.candidates, policy.min_similarity
