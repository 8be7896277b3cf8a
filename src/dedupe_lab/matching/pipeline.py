"""Runs the stages in order, for ingest, `deduplicate`, `duplicates`, reuse, replay and evaluation alike."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from dedupe_lab.core.model import Decision, Evidence, new_group_id
from dedupe_lab.matching.archive import MemoryArchive
from dedupe_lab.matching.candidates import CandidateSearch, FounderRanking, Shortlist
from dedupe_lab.matching.grouping import Arrival, Groups, Scored, SecondLooks, group
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.judges import Judges, Pair
from dedupe_lab.matching.policy import Policy

_BATCH = 1000


def find_candidates(items: Sequence[Item], policy: Policy) -> Iterator[list[Shortlist]]:
    """The shortlists of records that are all in memory, a batch at a time."""
    archive = MemoryArchive()
    for start in range(0, len(items), _BATCH):
        shortlists, members = CandidateSearch(items[start : start + _BATCH], policy, archive).run()
        archive.add(members)
        yield shortlists


def judge(shortlists: Sequence[Shortlist], judges: Judges, policy: Policy) -> list[Arrival]:
    pairs = [Pair(one.item, *candidate) for one in shortlists if not one.exact for candidate in one.candidates]
    found = iter(judges.score(pairs, policy))
    by_centre = judges.kind.relies_on_vectors and policy.rule == "guarded" and policy.scorer is None
    arrivals = []
    for shortlist in shortlists:
        item, basis = shortlist.item, judges.kind.twins
        if shortlist.exact == "copy":
            basis = "a copy of a record that a person placed"
        scored = [
            Scored(other.seq, other.record.id, Evidence(cosine, 1.0, basis=basis) if shortlist.exact else next(found))
            for other, cosine in shortlist.candidates
        ]
        cosines = _cosines_among(shortlist) if by_centre and len(scored) > 1 else ()
        arrivals.append(Arrival(_alone(item), scored, bool(shortlist.exact), item.placeholder, cosines))
    return arrivals


def _cosines_among(shortlist: Shortlist) -> list[list[float]]:
    vectors = np.array([other.vector for other, _ in shortlist.candidates], dtype=np.float64)
    cosines: list[list[float]] = (vectors @ vectors.T).tolist()
    return cosines


def _alone(item: Item) -> Decision:
    record = item.record
    return Decision(
        item.seq,
        record.id,
        record.revision,
        "created",
        new_group_id(record),
        reason="",
        text=item.profile.text,
        unread_characters=item.unread,
    )


def settle(
    arrivals: Sequence[Arrival], earlier: Groups, items: Mapping[int, Item], judges: Judges, policy: Policy
) -> list[Decision]:
    """Group, and judge the further pairs that grouping asks for, until it asks for none.

    `items` holds the arrivals, their candidates, and the first records of the candidates' groups.
    """
    looks = SecondLooks()
    while True:
        grouped = group(arrivals, earlier, looks, policy)
        if wanted := grouped.founders_wanted:
            found = judges.score([Pair.of(items[seq], items[other]) for seq, other in wanted], policy)
            for (seq, other), evidence in zip(wanted, found, strict=True):
                looks.founders[seq, other] = Scored(other, items[other].record.id, evidence)
        elif policy.verifier and (wanted := grouped.agreements_wanted):
            agreed = judges.verify([Pair.of(items[seq], items[other]) for seq, other in wanted], policy.verifier.model)
            looks.agreements.update(zip(wanted, agreed, strict=True))
        else:
            return grouped.decisions


def _settle_all(
    batches: Iterator[Sequence[Arrival]], items: Sequence[Item], judges: Judges, policy: Policy
) -> list[Decision]:
    by_seq, groups = {item.seq: item for item in items}, Groups()
    decided: list[Decision] = []
    for arrivals in batches:
        for decision in settle(arrivals, groups, by_seq, judges, policy):
            groups.add(decision)
            decided.append(decision)
    return decided


def decide(items: Sequence[Item], judges: Judges, policy: Policy) -> list[Decision]:
    """Decide once, as an ingest into an empty store would. Only the evidence that a decision cites is kept."""
    batches = (judge(shortlists, judges.fresh(), policy) for shortlists in find_candidates(items, policy))
    return _settle_all(batches, items, judges, policy)


class Replayer:
    """Decides one list of items any number of times, under policies that parse and embed alike.

    Under the guarded rule, a new threshold reruns grouping alone.
    """

    def __init__(self, items: Sequence[Item], judges: Judges) -> None:
        self.items, self.judges = items, judges
        self._shortlists: dict[tuple[int, float], list[Shortlist]] = {}
        self._judged: tuple[object, list[Arrival]] = None, []

    def shortlists(self, policy: Policy) -> list[Shortlist]:
        reach = policy.candidates, policy.min_similarity
        if policy.rule == "cosine" and reach in self._shortlists and len(self.items) <= FounderRanking.MOST_ITEMS:
            return list(self._ranking.shortlists(policy))
        if policy.rule == "cosine" or reach not in self._shortlists:
            self._shortlists[reach] = list(chain.from_iterable(find_candidates(self.items, policy)))
        return self._shortlists[reach]

    @cached_property
    def _ranking(self) -> FounderRanking:
        return FounderRanking(self.items)

    def decide(self, policy: Policy) -> list[Decision]:
        judged_under = policy.candidates, policy.min_similarity, policy.scorer
        if policy.rule == "cosine" or self._judged[0] != judged_under:
            self._judged = judged_under, judge(self.shortlists(policy), self.judges, policy)
        arrivals = self._judged[1]
        batches = (arrivals[start : start + _BATCH] for start in range(0, len(arrivals), _BATCH))
        return _settle_all(batches, self.items, self.judges, policy)
