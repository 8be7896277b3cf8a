"""The one deduplicator, which ingest and evaluation both run."""

from collections.abc import Sequence
from typing import Any

from dedupe_lab.kinds.base import Kind
from dedupe_lab.matching.archive import Archive, Grouping, MemoryArchive
from dedupe_lab.matching.comparer import Comparer, EvidenceMemo, Verify
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.judge import Judge
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.shortlist import BatchShortlister, Shortlist
from dedupe_lab.model import Decision

_BATCH = 1000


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
        decided = decide_batch(self.items, policy, judge, MemoryArchive())
        self._shortlists[_reach(policy)] = [shortlist for _, shortlist in decided]
        return [decision for decision, _ in decided]


def _reach(policy: Policy) -> tuple[int, float]:
    return policy.candidates, policy.min_similarity
