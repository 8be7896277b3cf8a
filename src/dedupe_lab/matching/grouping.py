"""The grouping stage: scored pairs in, decisions out. `group` is pure: it reads no text, model or file."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dedupe_lab.core.model import Conflict, Evidence, Join, Match, Opinion, describe
from dedupe_lab.kinds.link_odds import LinkOdds
from dedupe_lab.matching.joins import GrowingGroups
from dedupe_lab.matching.links import JUDGED, choose_links
from dedupe_lab.matching.policy import Judge, Policy
from dedupe_lab.matching.scored import Arrival, Grouped, Groups, Scored, SecondLooks
from dedupe_lab.matching.tuned import with_support


def group(arrivals: Sequence[Arrival], earlier: Groups, looks: SecondLooks, policy: Policy, odds: LinkOdds) -> Grouped:
    """Place the records in order. No argument is changed."""
    grouper = _Grouper(earlier, looks, policy, odds)
    for arrival in arrivals:
        grouper.place(arrival)
    return grouper.result


class _Grouper:
    def __init__(self, earlier: Groups, looks: SecondLooks, policy: Policy, odds: LinkOdds) -> None:
        self._looks, self._policy, self._odds = looks, policy, odds
        self.result = Grouped()
        self._groups = GrowingGroups(earlier, looks, self.result, policy)

    def place(self, arrival: Arrival) -> None:
        matches, others = ([self._match(arrival.candidates[0])], []) if arrival.is_twin else self._weigh(arrival)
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
        runner_up = min([*unjoined[:1], *others[:1]], key=_best_first, default=None)
        decision = replace(
            arrival.alone,
            outcome="merged" if match else "created",
            group_id=match.group_id if match else arrival.alone.group_id,
            reason=self._reason(arrival, match, runner_up),
            match=match,
            runner_up=runner_up,
            links=() if match else choose_links(others, self._policy, self._odds),
            joins=tuple(joins),
        )
        self._groups.add(decision, arrival.is_twin)
        self.result.decisions.append(decision)

    def _weigh(self, arrival: Arrival) -> tuple[list[Match], list[Match]]:
        """The groups that the record could merge with, and the others, each best first."""
        matches: list[Match] = []
        others: list[Match] = []
        seq, policy, judge = arrival.alone.seq, self._policy, self._policy.judge
        questions_left = judge.most_questions if judge else 0
        for members in self._ranked(arrival):
            best = members[0]
            evidence = best.evidence
            # The groups left can be neither a match nor a link, and a link's lead is over one of the first two.
            if len(others) > 1 and evidence.score < policy.link_floor:
                break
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
            (matches if passes else others).append(self._match(best._replace(evidence=evidence)))
        return matches, others

    def _ranked(self, arrival: Arrival) -> list[list[Scored]]:
        """The candidates by group. Groups and members are best first, and a tie goes to the oldest."""
        places: dict[str, list[int]] = {}
        for at, candidate in enumerate(arrival.candidates):
            places.setdefault(self._groups.group_of(candidate.seq), []).append(at)
        groups = [sorted(_with_centre(arrival, own), key=_best_first) for own in places.values()]
        if self._policy.adapter and not self._policy.scorer:
            groups = list(map(with_support, groups))
        return sorted(groups, key=lambda members: _best_first(members[0]))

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

    def _match(self, scored: Scored) -> Match:
        return Match(self._groups.group_of(scored.seq), scored.record_id, scored.seq, scored.evidence)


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


def _best_first(scored: Scored | Match) -> tuple[float, int]:
    return -scored.evidence.score, scored.seq


def _with_centre(arrival: Arrival, places: list[int]) -> list[Scored]:
    """Rewordings scatter round their group's centre, so the scores rise by how much closer that is than any member."""
    members = [arrival.candidates[at] for at in places]
    if len(places) == 1 or not arrival.cosines:
        return members
    lift = centre_lift(arrival, places)
    if not lift:
        return members
    basis = f"with the centre of {len(members)} members of its group"
    return [
        member._replace(evidence=replace(member.evidence, score=round(member.evidence.score + lift, 6), basis=basis))
        for member in members
    ]


def centre_lift(arrival: Arrival, places: Sequence[int]) -> float:
    similarities = [arrival.candidates[at].evidence.similarity for at in places]
    length = math.sqrt(max(sum(arrival.cosines[one][other] for one in places for other in places), 1e-9))
    return max(0.0, min(round(sum(similarities) / length, 6), 1.0) - max(similarities))
