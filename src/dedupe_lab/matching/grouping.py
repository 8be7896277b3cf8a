"""The grouping stage: scored pairs in, decisions out. `group` is pure: it reads no text, model or file."""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dedupe_lab.core.model import MAX_LINKS, Conflict, Decision, Evidence, Match, describe
from dedupe_lab.matching.policy import Policy

# A second possible duplicate is shown only when it is nearly as likely as the first.
_LINK_MARGIN = 0.02

# A record's place in the queue, and that of an earlier one.
Seqs = tuple[int, int]


class Scored(NamedTuple):
    """An earlier record, and what the judges found."""

    seq: int
    record_id: str
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class Arrival:
    """A record to place. `alone` is its decision if nothing matches, and its twin is its only candidate.

    `cosines` are those among the candidates. They are given where the score is a cosine, and a group's centre counts.
    """

    alone: Decision
    candidates: Sequence[Scored] = ()
    is_twin: bool = False
    is_placeholder: bool = False
    cosines: Sequence[Sequence[float]] = ()


@dataclass
class Groups:
    """The group of each earlier record, and the first record of each group, by `seq`."""

    group_of: dict[int, str] = field(default_factory=dict)
    founder_of: dict[str, int] = field(default_factory=dict)

    def add(self, decision: Decision) -> None:
        self.group_of[decision.seq] = decision.group_id
        if decision.match is None:
            self.founder_of.setdefault(decision.group_id, decision.seq)


@dataclass
class SecondLooks:
    """Scores of pairs that only the groups make important: a record with a group's first, and a doubtful merge."""

    founders: dict[Seqs, Scored] = field(default_factory=dict)
    agreements: dict[Seqs, float] = field(default_factory=dict)


@dataclass
class Grouped:
    """The decisions are final when no pair is wanted. Otherwise have those judged, and group again."""

    decisions: list[Decision] = field(default_factory=list)
    founders_wanted: list[Seqs] = field(default_factory=list)
    agreements_wanted: list[Seqs] = field(default_factory=list)


def group(arrivals: Sequence[Arrival], earlier: Groups, looks: SecondLooks, policy: Policy) -> Grouped:
    """Place the records in order. No argument is changed."""
    grouper = _Grouper(earlier, looks, policy)
    for arrival in arrivals:
        grouper.place(arrival)
    return grouper.result


class _Grouper:
    def __init__(self, earlier: Groups, looks: SecondLooks, policy: Policy) -> None:
        self._looks, self._policy, self._new = looks, policy, Groups()
        self._group_of: Mapping[int, str] = ChainMap(self._new.group_of, earlier.group_of)
        self._founder_of: Mapping[str, int] = ChainMap(self._new.founder_of, earlier.founder_of)
        self.result = Grouped()

    def place(self, arrival: Arrival) -> None:
        match, others = (self._match(arrival.candidates[0]), []) if arrival.is_twin else self._best(arrival)
        runner_up = others[0] if others else None
        decision = replace(
            arrival.alone,
            outcome="merged" if match else "created",
            group_id=match.group_id if match else arrival.alone.group_id,
            reason=self._reason(arrival, match, runner_up),
            match=match,
            runner_up=runner_up,
            links=() if match else self._links(others),
        )
        self._new.add(decision)
        self.result.decisions.append(decision)

    def _best(self, arrival: Arrival) -> tuple[Match | None, list[Match]]:
        """The best group that nothing blocks, and the other groups that matter, best first."""
        chosen: Match | None = None
        others: list[Match] = []
        threshold = self._policy.threshold
        # Groups that score under this can be neither the match nor a link.
        floor = min(self._policy.link_threshold, threshold)
        for members in self._ranked(arrival):
            best = members[0]
            if others and (chosen or best.evidence.score < floor):
                break
            if chosen is None and best.evidence.score >= threshold and not best.evidence.conflicts:
                objection = self._objection(arrival.alone.seq, members)
                if objection is None:
                    chosen = self._match(best)
                    continue
                best = best._replace(evidence=replace(best.evidence, conflicts=(objection,)))
            others.append(self._match(best))
            if not best.evidence.firm_conflict:
                floor = max(floor, min(best.evidence.score - _LINK_MARGIN, threshold))
        return chosen, others

    def _ranked(self, arrival: Arrival) -> list[list[Scored]]:
        """The candidates by group. Groups and members are best first, and a tie goes to the oldest."""
        places: dict[str, list[int]] = {}
        for at, candidate in enumerate(arrival.candidates):
            places.setdefault(self._group_of[candidate.seq], []).append(at)
        groups = [sorted(_with_centre(arrival, own), key=_best_first) for own in places.values()]
        return sorted(groups, key=lambda members: _best_first(members[0]))

    def _objection(self, seq: int, members: list[Scored]) -> Conflict | None:
        """A group must not drift by chaining: its first record, and each member as close as a match, can object."""
        if self._policy.rule == "cosine":
            return None
        founder = self._founder_of[self._group_of[members[0].seq]]
        witnesses = [one for one in members if one.seq == founder or one.evidence.score >= self._policy.threshold]
        if (seq, founder) in self._looks.founders:
            witnesses.append(self._looks.founders[seq, founder])
        for witness in witnesses:
            if conflict := witness.evidence.firm_conflict:
                return replace(conflict, theirs=f"{conflict.theirs} (in member {witness.record_id})")
        if all(witness.seq != founder for witness in witnesses):
            self.result.founders_wanted.append((seq, founder))
            return None
        return self._doubt(seq, members[0])

    def _doubt(self, seq: int, best: Scored) -> Conflict | None:
        verifier = self._policy.verifier
        if verifier is None or best.evidence.score >= verifier.below:
            return None
        agreement = self._looks.agreements.get((seq, best.seq))
        if agreement is None:
            self.result.agreements_wanted.append((seq, best.seq))
        elif agreement < verifier.min_agreement:
            return Conflict("verifier", f"agreement {agreement:.2f}", f"{verifier.min_agreement:g} needed")
        return None

    def _links(self, others: list[Match]) -> tuple[Match, ...]:
        if self._policy.rule == "cosine":
            return ()
        threshold = self._policy.threshold
        floor = min(self._policy.link_threshold, threshold)
        blocked = [other for other in others if other.evidence.firm_conflict]
        near = [other for other in others if not other.evidence.firm_conflict and other.evidence.score >= floor]
        links = [other for other in near if other.evidence.score >= near[0].evidence.score - _LINK_MARGIN]
        # A near miss that also has a conflict is hardly ever a duplicate, but a merge that was blocked is always shown.
        shown = [other for other in blocked[:1] if other.evidence.score >= threshold] + links
        return tuple(sorted(shown[:MAX_LINKS], key=lambda link: (-link.evidence.score, link.seq)))

    def _reason(self, arrival: Arrival, match: Match | None, runner_up: Match | None) -> str:
        if match:
            return f"merged with {describe(match)}"
        if arrival.is_placeholder:
            return "new group: a placeholder says nothing about the record, so it never merges"
        if runner_up is None:
            return "new group: no earlier record to compare with"
        if runner_up.evidence.conflicts:
            return f"kept apart from {describe(runner_up)}"
        return f"new group: under the threshold of {self._policy.threshold:g} with the closest, {describe(runner_up)}"

    def _match(self, scored: Scored) -> Match:
        return Match(self._group_of[scored.seq], scored.record_id, scored.seq, scored.evidence)


def _best_first(scored: Scored) -> tuple[float, int]:
    return -scored.evidence.score, scored.seq


def _with_centre(arrival: Arrival, places: list[int]) -> list[Scored]:
    """Rewordings scatter round their group's centre, so the scores rise by how much closer that is than any member."""
    members = [arrival.candidates[at] for at in places]
    if len(places) == 1 or not arrival.cosines:
        return members
    similarities = [member.evidence.similarity for member in members]
    length = math.sqrt(max(sum(arrival.cosines[one][other] for one in places for other in places), 1e-9))
    lift = min(round(sum(similarities) / length, 6), 1.0) - max(similarities)
    if lift <= 0:
        return members
    basis = f"with the centre of {len(members)} members of its group"
    return [
        member._replace(evidence=replace(member.evidence, score=round(member.evidence.score + lift, 6), basis=basis))
        for member in members
    ]
