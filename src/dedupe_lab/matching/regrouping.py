"""The groups at any threshold, without the reasons and links that take most of grouping's time.

This repeats the rule of `grouping` and `joins` on plain numbers, for a policy with no judge and no verifier. A test
holds the two to the same groups.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dedupe_lab.core.model import Evidence
from dedupe_lab.matching.grouping import centre_lift
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.joins import MOST_PAIRS, SLACK
from dedupe_lab.matching.scored import Arrival
from dedupe_lab.matching.tuned import supported

# For each record, the place of its group's first record.
Founders = list[int]


class _Candidate(NamedTuple):
    score: float
    place: int
    has_conflict: bool
    has_firm_conflict: bool
    among_candidates: int


class Regrouper:
    """Records are known by their place, which is their `seq` less one. `compare` scores any two of them."""

    def __init__(
        self, arrivals: Sequence[Arrival], compare: Callable[[int, int], Evidence], needs_support: bool
    ) -> None:
        self._arrivals, self._compare, self._needs_support = arrivals, compare, needs_support
        self._candidates = list(map(_candidates_of, arrivals))
        self._ceilings = [_ceiling(*pair) for pair in zip(arrivals, self._candidates, strict=True)]
        self._lift = cache(lambda place, members: centre_lift(arrivals[place], members))
        self._pairs: dict[tuple[int, int], tuple[float, bool]] = {}

    def founders(self, threshold: float) -> Founders:
        founder = list(range(len(self._arrivals)))
        members: dict[int, list[int]] = {}
        twins: dict[int, list[int]] = {}
        for place in (place for place, ceiling in enumerate(self._ceilings) if ceiling >= threshold):
            if self._arrivals[place].is_twin:
                founder[place] = founder[self._candidates[place][0].place]
                twins.setdefault(founder[place], []).append(place)
            elif matches := self._matches(place, founder, threshold):
                ours = matches[0]
                for theirs in matches[1:]:
                    older, younger = sorted((ours, theirs))
                    if self._can_join(members.get(older, [older]), members.get(younger, [younger]), threshold):
                        moved, moved_twins = members.pop(younger, [younger]), twins.pop(younger, [])
                        members.setdefault(older, [older]).extend(moved)
                        twins.setdefault(older, []).extend(moved_twins)
                        for one in (*moved, *moved_twins):
                            founder[one] = older
                        ours = older
                founder[place] = ours
                members.setdefault(ours, [ours]).append(place)
        return founder

    def _matches(self, place: int, founder: Founders, threshold: float) -> list[int]:
        """The groups that the record could merge with, best first."""
        arrival = self._arrivals[place]
        groups: dict[int, list[_Candidate]] = {}
        for candidate in self._candidates[place]:
            if (group := founder[candidate.place]) in groups:
                groups[group].append(candidate)
            elif candidate.score >= threshold or arrival.vectors:
                groups[group] = [candidate]
        passing = []
        for group, some in groups.items():
            score, lift = some[0].score, 0.0
            if some[0].has_conflict:
                continue
            if len(some) > 1 and arrival.vectors:
                lift = self._lift(place, tuple(sorted(one.among_candidates for one in some)))
                score = round(score + lift, 6)
            if len(some) > 1 and self._needs_support:
                score = supported(score, some[1].score)
            if score >= threshold:
                passing.append((-score, some[0].place, group, lift))
        matches = []
        for _, _, group, lift in sorted(passing):
            if not self._is_objected_to(place, group, groups[group], threshold - lift - 1e-9):
                matches.append(group)
                if not arrival.may_join_groups:
                    break
        return matches

    def _is_objected_to(self, place: int, group: int, members: list[_Candidate], least_score: float) -> bool:
        has_founder = False
        for one in members:
            has_founder = has_founder or one.place == group
            if one.has_firm_conflict and (one.place == group or one.score >= least_score):
                return True
        return not has_founder and self._pair(place, group)[1]

    def _can_join(self, ours: list[int], theirs: list[int], threshold: float) -> bool:
        if len(ours) * len(theirs) > MOST_PAIRS:
            return False
        scores, shortfall, allowed = [], 0.0, (1 - threshold + SLACK) * len(ours) * len(theirs) + 1e-6
        for one in ours:
            for other in theirs:
                scores.append(score := (self._pair(one, other) if one > other else self._pair(other, one))[0])
                # Once perfect scores could not make up the mean, the other pairs need no scoring.
                if (shortfall := shortfall + 1 - score) > allowed:
                    return False
        return fmean(scores) >= threshold - SLACK

    def _pair(self, later: int, earlier: int) -> tuple[float, bool]:
        """The score, which any conflict makes minus infinity, and whether there is a firm conflict."""
        if (found := self._pairs.get((later, earlier))) is None:
            evidence = self._compare(later, earlier)
            found = -math.inf if evidence.conflicts else evidence.score, bool(evidence.firm_conflict)
            self._pairs[later, earlier] = found
        return found


def _candidates_of(arrival: Arrival) -> list[_Candidate]:
    listed = (
        _Candidate(one.evidence.score, one.seq - 1, bool(one.evidence.conflicts), bool(one.evidence.firm_conflict), at)
        for at, one in enumerate(map(arrival.candidates.read, range(len(arrival.candidates.seqs))))
    )
    return sorted(listed, key=lambda one: (-one.score, one.place))


def _ceiling(arrival: Arrival, candidates: Sequence[_Candidate]) -> float:
    """No threshold above this merges the record. Only a group's centre can raise a score."""
    best = max((one.score for one in candidates if not one.has_conflict), default=-math.inf)
    return math.inf if arrival.is_twin else best + bool(arrival.vectors)


class CosineRegrouper:
    """Under the cosine rule, a record joins the closest first record. Neighbours rank alike at every threshold."""

    # Ranking every pair can take six times this number squared, halved, in bytes.
    MOST_ITEMS = 10_000

    def __init__(self, items: Sequence[Item], lowest: float) -> None:
        self.lowest = lowest
        vectors = np.array([item.vector for item in items], dtype=np.float64)
        is_real = np.array([not item.placeholder for item in items])
        self._neighbours = []
        for place, vector in enumerate(vectors):
            millionths = np.rint((vectors[:place] @ vector).clip(max=1) * 1e6)
            near = np.flatnonzero((millionths >= lowest * 1e6 - 1) & is_real[:place] & is_real[place])
            near = near[np.argsort(-millionths[near], kind="stable")]
            self._neighbours.append((near.astype(np.int16), millionths[near].astype(np.int32)))

    def founders(self, threshold: float) -> Founders:
        founder, founds = list(range(len(self._neighbours))), np.ones(len(self._neighbours), dtype=bool)
        for place, (near, millionths) in enumerate(self._neighbours):
            if len(near) and millionths[0] / 1e6 >= threshold:
                first = founds.take(near).argmax()
                if founds[near[first]] and millionths[first] / 1e6 >= threshold:
                    founder[place], founds[place] = int(near[first]), False
        return founder
