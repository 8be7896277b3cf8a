"""The grouping stage: scored pairs in, decisions out. `group` is pure: it reads no text, model or file."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dedupe_lab.core.model import Conflict, Decision, Evidence, Join, Match, Opinion, describe
from dedupe_lab.kinds.link_odds import LinkOdds
from dedupe_lab.matching.joins import GrowingGroups
from dedupe_lab.matching.links import JUDGED, LinkBar, choose_links, least_worth_reading
from dedupe_lab.matching.policy import Judge, Policy
from dedupe_lab.matching.scored import Arrival, Grouped, Groups, Scored, SecondLooks
from dedupe_lab.matching.tuned import supported, with_support


def group(arrivals: Sequence[Arrival], earlier: Groups, looks: SecondLooks, policy: Policy, odds: LinkOdds) -> Grouped:
    """Place the records in order. No argument is changed."""
    grouper = _Grouper(earlier, looks, policy, odds)
    for arrival in arrivals:
        grouper.place(arrival)
    # The explainers refer to the grouper. If it kept them too, each batch would wait for Python's collector.
    result = replace(grouper.result, explainers=grouper.result.explainers.copy())
    grouper.result.explainers.clear()
    return result


class _Rival(NamedTuple):
    """A group among a record's candidates, with the places of its members. The best sorts first, then the oldest."""

    shortfall: float
    seq: int
    group_id: str
    places: list[int]
    lift: float = 0.0

    @property
    def score(self) -> float:
        return -self.shortfall


class _Grouper:
    def __init__(self, earlier: Groups, looks: SecondLooks, policy: Policy, odds: LinkOdds) -> None:
        self._looks, self._policy, self._odds = looks, policy, odds
        self._needs_support = bool(policy.adapter and not policy.scorer)
        self._link_bar = LinkBar(policy, odds)
        self.result = Grouped()
        self._groups = GrowingGroups(earlier, looks, self.result, policy)

    def place(self, arrival: Arrival) -> None:
        ranked = self._ranked(arrival)
        # With a judge, a pair that could be a link could also merge.
        least = self._policy.link_floor if self._policy.judge else self._policy.threshold
        close = [rival for rival in ranked if rival.score >= least] if ranked and ranked[0].score >= least else []
        matches, others = ([self._match(arrival, ranked[0])], []) if arrival.is_twin else self._weigh(arrival, close)
        match = matches[0] if matches else None
        joins: list[Join] = []
        unjoined = []
        for second in matches[1:]:
            assert match
            if join := self._groups.join(arrival.alone.record_id, match, second):
                joins.append(join)
                match = replace(match, group_id=join.match.group_id)
            else:
                unjoined.append(second)
        self._groups.add(arrival.alone.seq, (match or arrival.alone).group_id, match is None, arrival.is_twin)
        distant = ranked[len(close) :]
        self.result.explainers.append(partial(self._decision, arrival, match, joins, unjoined, others, distant))

    def _decision(
        self,
        arrival: Arrival,
        match: Match | None,
        joins: list[Join],
        unjoined: list[Match],
        others: list[Match],
        distant: list[_Rival],
    ) -> Decision:
        """Of the groups too `distant` to merge with, only the closest and those that could be a link are read."""
        others, next_score = list(others), -1.0
        may_link = bool(match) or self._may_link(arrival, distant, others)
        has_links = not match and (may_link or bool(others))
        for rival in distant:
            if others and (match or not may_link or rival.score < least_worth_reading(others, self._policy)):
                next_score = rival.score
                break
            others.append(self._match(arrival, rival, may_link))
        runner_up = min([*unjoined[:1], *others[:1]], key=_best_first, default=None)
        alone = arrival.alone
        return Decision(
            alone.seq,
            alone.record_id,
            alone.revision,
            "merged" if match else "created",
            (match or alone).group_id,
            self._reason(arrival, match, runner_up),
            match,
            runner_up,
            choose_links(others, next_score, self._policy, self._odds) if has_links else (),
            alone.text,
            alone.unread_characters,
            tuple(joins),
        )

    def _may_link(self, arrival: Arrival, distant: list[_Rival], closer: list[Match]) -> bool:
        """False if none of the `distant` groups can be a link."""
        if not (signals := arrival.candidates.first_signals):
            return True
        floor = least_worth_reading(closer, self._policy)
        scores = [*(one.evidence.score for one in closer), *(rival.score for rival in distant), -1.0]
        for at, rival in enumerate(distant, len(closer)):
            if rival.score < floor:
                break
            if self._link_bar.may_be_reached(rival.score, scores[0 if at else 1], signals(rival.places[0])):
                return True
        return False

    def _weigh(self, arrival: Arrival, rivals: Sequence[_Rival]) -> tuple[list[Match], list[Match]]:
        """The groups that the record could merge with, and the others, each best first."""
        matches: list[Match] = []
        others: list[Match] = []
        seq, policy, judge = arrival.alone.seq, self._policy, self._policy.judge
        questions_left = judge.most_questions if judge else 0
        for rival in rivals:
            members = self._members(arrival, rival)
            best = members[0]
            evidence = best.evidence
            is_open = not matches or arrival.may_join_groups
            passes = is_open and evidence.score >= policy.threshold and not evidence.conflicts
            in_doubt = is_open and judge is not None and _is_in_doubt(evidence, judge, policy, passes, bool(matches))
            if (passes or (in_doubt and questions_left)) and (objection := self._objection(seq, members)):
                evidence, passes = replace(evidence, conflicts=(objection,)), False
            elif judge and in_doubt and questions_left:
                questions_left -= 1
                if opinion := self._looks.opinions.get((seq, best.seq)):
                    evidence = _overruled(evidence, opinion, judge)
                    passes = not evidence.conflicts
                else:
                    # The answer decides whether there is a further question.
                    self.result.want_opinion((seq, best.seq))
                    questions_left = 0
            elif in_doubt and passes:
                unasked = Conflict("judge", "not asked", "closer groups came first", firm=False)
                evidence, passes = replace(evidence, conflicts=(unasked,)), False
            (matches if passes else others).append(Match(rival.group_id, best.record_id, best.seq, evidence))
        return matches, others

    def _ranked(self, arrival: Arrival) -> list[_Rival]:
        """From the scores alone, with no candidate read."""
        seqs, scores = arrival.candidates.seqs, arrival.candidates.scores
        groups: dict[str, list[int]] = {}
        for place, group_id in enumerate(map(self._groups.group_of, seqs)):
            groups.setdefault(group_id, []).append(place)
        rivals = []
        for group_id, places in groups.items():
            score, lift = scores[places[0]], 0.0
            if len(places) > 1:
                lift = centre_lift(arrival, places) if arrival.vectors else 0.0
                places.sort(key=lambda place: (-scores[place], seqs[place]))
                score = round(scores[places[0]] + lift, 6) if lift else scores[places[0]]
                score = supported(score, scores[places[1]]) if self._needs_support else score
            rivals.append(_Rival(-score, seqs[places[0]], group_id, places, lift))
        return sorted(rivals)

    def _members(self, arrival: Arrival, rival: _Rival, most: int | None = None) -> list[Scored]:
        """Best first, with the scores that they have as members of their group."""
        members = list(map(arrival.candidates.read, rival.places[:most]))
        if rival.lift:
            basis = f"with the centre of {len(rival.places)} members of its group"
            members = [_lifted(member, rival.lift, basis) for member in members]
        return with_support(members) if self._needs_support else members

    def _match(self, arrival: Arrival, rival: _Rival, may_link: bool = True) -> Match:
        if not (may_link and rival.score >= self._policy.link_floor) and not (rival.lift or self._needs_support):
            best = arrival.candidates.glance(rival.places[0])
        else:
            best = self._members(arrival, rival, 1 + self._needs_support)[0]
        return Match(rival.group_id, best.record_id, best.seq, best.evidence)

    def _objection(self, seq: int, members: list[Scored]) -> Conflict | None:
        """A group must not drift by chaining: its first record, and each member as close as a match, can object."""
        if self._policy.rule == "cosine":
            return None
        founder = self._groups.founder_of[self._groups.group_of(members[0].seq)]
        witnesses = [one for one in members if one.seq == founder or one.evidence.score >= self._policy.threshold]
        if all(witness.seq != founder for witness in witnesses) and (seq, founder) in self._looks.pairs:
            witnesses.append(self._looks.pairs[seq, founder])
        for witness in witnesses:
            if conflict := witness.evidence.firm_conflict:
                return replace(conflict, theirs=f"{conflict.theirs} (in member {witness.record_id})")
        if all(witness.seq != founder for witness in witnesses):
            self.result.pairs_wanted.append((seq, founder))
            return None
        return self._veto(seq, members[0])

    def _veto(self, seq: int, best: Scored) -> Conflict | None:
        verifier = self._policy.verifier
        if verifier is None or best.evidence.score >= verifier.below:
            return None
        agreement = self._looks.agreements.get((seq, best.seq))
        if agreement is None:
            self.result.agreements_wanted.append((seq, best.seq))
        elif agreement < verifier.min_agreement:
            return Conflict("verifier", f"agreement {agreement:.2f}", f"{verifier.min_agreement:g} needed")
        return None

    def _reason(self, arrival: Arrival, match: Match | None, runner_up: Match | None) -> str:
        if match:
            return f"merged with {describe(match)}"
        if arrival.is_placeholder:
            why = arrival.alone.reason or "a placeholder says nothing about the record"
            return f"new group: {why}, so it never merges"
        if runner_up is None:
            return "new group: no earlier record to compare with"
        if runner_up.evidence.conflicts:
            return f"kept apart from {describe(runner_up)}"
        return f"new group: under the threshold of {self._policy.threshold:g} with the closest, {describe(runner_up)}"


def _is_in_doubt(evidence: Evidence, judge: Judge, policy: Policy, passes: bool, is_placed: bool) -> bool:
    """A record that already has a group is worth a question only for a join, which takes a closer pair."""
    if passes:
        return evidence.score < judge.below or is_placed
    floor = policy.link_floor
    return not evidence.firm_conflict and evidence.score >= ((floor + policy.threshold) / 2 if is_placed else floor)


def _overruled(evidence: Evidence, opinion: Opinion, judge: Judge) -> Evidence:
    if opinion.chance is None:
        unusable = Conflict("judge", opinion.reason, "a chance from 0 to 1", firm=False)
        return replace(evidence, conflicts=(unusable, *evidence.conflicts))
    said = f"chance {opinion.chance:.2f}" + (f" ({opinion.reason})" if opinion.reason else "")
    if opinion.chance < judge.min_chance:
        refusal = Conflict("judge", said, f"{judge.min_chance:g} needed", firm=False)
        signals = {**evidence.signals, JUDGED: opinion.chance}
        return replace(evidence, conflicts=(refusal, *evidence.conflicts), signals=signals)
    overruled = (f"overruled {conflict}" for conflict in evidence.conflicts)
    return replace(evidence, conflicts=(), basis="; ".join([f"judge: {said}", *overruled]))


def _best_first(match: Match) -> tuple[float, int]:
    return -match.evidence.score, match.seq


def _lifted(member: Scored, lift: float, basis: str) -> Scored:
    return member._replace(evidence=replace(member.evidence, score=round(member.evidence.score + lift, 6), basis=basis))


def centre_lift(arrival: Arrival, places: Sequence[int]) -> float:
    """Rewordings scatter round their group's centre, so the scores rise by how much closer that is than any member."""
    vectors, cosines = zip(*(arrival.vectors[place] for place in places), strict=True)
    total = np.add.reduce(vectors, dtype=np.float64)
    centre: float = min(round(sum(cosines) / math.sqrt(max(total @ total, 1e-9)), 6), 1.0)
    return max(0.0, centre - float(max(cosines)))
