"""Two groups become one when a later record matches both, and nothing in one speaks against anything in the other."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from dedupe_lab.core.model import Decision, Join, Match
from dedupe_lab.matching.policy import Judge, Policy
from dedupe_lab.matching.scored import Grouped, Groups, SecondLooks, Seqs

# Every pair across the two groups is judged. Groups that have more pairs than this are left for a person to merge.
MOST_PAIRS = 1000
# One vague record can match two issues, so the groups' own members must average within this of the threshold.
SLACK = 0.05


class GrowingGroups:
    """The earlier groups, under the placements and joins of one batch."""

    def __init__(self, earlier: Groups, looks: SecondLooks, wanted: Grouped, policy: Policy) -> None:
        self._earlier, self._looks, self._wanted, self._policy = earlier, looks, wanted, policy
        self._placed_in: dict[int, str] = {}
        self.founder_of: ChainMap[str, int] = ChainMap({}, earlier.founder_of)
        self._new_members: defaultdict[str, list[int]] = defaultdict(list)
        self._absorbed: defaultdict[str, list[str]] = defaultdict(list)
        self._absorbed_by: dict[str, str] = {}

    def group_of(self, seq: int) -> str:
        placed = self._placed_in.get(seq) or self._earlier.group_of[seq]
        return self._absorbed_by.get(placed, placed)

    def add(self, seq: int, group_id: str, founds_it: bool, is_twin: bool) -> None:
        self._placed_in[seq] = group_id
        if founds_it and group_id not in self._earlier.founder_of:
            self.founder_of.maps[0].setdefault(group_id, seq)
        if not is_twin:
            self._new_members[group_id].append(seq)

    def join(self, bridge: str, ours: Match, theirs: Match) -> Join | None:
        """Join the groups of a record's two matches under the older one's id, if they can be joined."""
        older, younger = sorted((ours, theirs), key=lambda match: self.founder_of[match.group_id])
        firsts = self.founder_of[younger.group_id], self.founder_of[older.group_id]
        if self._earlier.held & {ours.group_id, theirs.group_id} or not self._can_join(older, younger, firsts):
            return None
        parts = [younger.group_id, *self._absorbed.pop(younger.group_id, ())]
        self._absorbed[older.group_id] += parts
        self._absorbed_by.update(dict.fromkeys(parts, older.group_id))
        first, why = self._looks.pairs[firsts], f"{bridge} matches both {younger.record_id} and {older.record_id}"
        match = Match(older.group_id, first.record_id, first.seq, replace(first.evidence, conflicts=(), basis=why))
        return Join(younger.group_id, match, f"{younger.group_id} joined {older.group_id}: {why}")

    def _can_join(self, older: Match, younger: Match, firsts: Seqs) -> bool:
        # The first records alone often settle it, and cost little.
        if not self._are_free_of_conflicts([firsts]):
            return False
        ours, theirs = self._members(older.group_id), self._members(younger.group_id)
        if not 0 < len(ours) * len(theirs) <= MOST_PAIRS:
            return False
        across = [(max(one, other), min(one, other)) for one in ours for other in theirs]
        if not self._are_free_of_conflicts(across):
            return False
        scores = {pair: self._looks.pairs[pair].evidence.score for pair in across}
        if judge := self._policy.judge:
            # The closest pair is the one that the judge may have kept apart before.
            closest = max(sorted(scores), key=scores.__getitem__)
            return all(self._is_vouched_for(pair, judge) for pair in (closest, firsts))
        return fmean(scores.values()) >= self._policy.threshold - SLACK

    def _is_vouched_for(self, pair: Seqs, judge: Judge) -> bool:
        if (opinion := self._looks.opinions.get(pair)) is None:
            self._wanted.want_opinion(pair)
        return opinion is not None and (opinion.chance or 0) >= judge.min_chance

    def _are_free_of_conflicts(self, pairs: Sequence[Seqs]) -> bool:
        """A judge can overrule all but a firm conflict."""
        if unknown := [pair for pair in pairs if pair not in self._looks.pairs]:
            self._wanted.pairs_wanted += unknown
            return False
        found = (conflict for pair in pairs for conflict in self._looks.pairs[pair].evidence.conflicts)
        return not any(conflict.firm or not self._policy.judge for conflict in found)

    def _members(self, group_id: str) -> list[int]:
        """Empty until they are all known."""
        parts = [group_id, *self._absorbed.get(group_id, ())]
        if unknown := [part for part in parts if part in self._earlier.founder_of and part not in self._looks.members]:
            self._wanted.members_wanted += unknown
            return []
        return [seq for part in parts for seq in (*self._looks.members.get(part, ()), *self._new_members.get(part, ()))]


def with_moves(decisions: Iterable[Decision], placed: dict[str, list[Decision]]) -> Iterator[Decision]:
    """Each decision, followed by a new one for every record that its joins move.

    `placed` holds the standing decisions of each group that is absorbed, and is kept up to date.
    """
    for decision in decisions:
        placed.setdefault(decision.group_id, []).append(decision)
        yield decision
        for join in decision.joins:
            moved = [_moved(earlier, join) for earlier in placed.pop(join.group_id)]
            placed.setdefault(join.match.group_id, []).extend(moved)
            yield from moved


def _moved(decision: Decision, join: Join) -> Decision:
    """A record keeps the match that it had. The group's first record, which had none, takes the join's."""
    group_id = join.match.group_id
    match = replace(decision.match, group_id=group_id) if decision.match else join.match
    return replace(
        decision,
        outcome="merged",
        group_id=group_id,
        reason=join.reason,
        match=match,
        runner_up=None,
        links=(),
        joins=(),
    )


def as_they_stand(placed: Mapping[str, Sequence[Decision]]) -> list[Decision]:
    """Each record's latest decision, in the records' order, naming the groups that other records are in now."""
    latest = sorted((decision for group in placed.values() for decision in group), key=lambda decision: decision.seq)
    group_of = {decision.seq: decision.group_id for decision in latest}

    def followed(decision: Decision) -> Decision:
        if all(link.group_id in placed for link in decision.links):
            return decision
        links: dict[str, Match] = {}
        for link in decision.links:
            links.setdefault(group_of[link.seq], replace(link, group_id=group_of[link.seq]))
        return replace(decision, links=tuple(links.values()))

    return list(map(followed, latest))
