"""Chooses a record's group from its shortlist, and says why."""

from dataclasses import replace

from dedupe_lab.core.model import MAX_LINKS, Conflict, Decision, Evidence, Match, describe, new_group_id
from dedupe_lab.matching.archive import Grouping
from dedupe_lab.matching.comparer import Comparer, Verify
from dedupe_lab.matching.items import Item, similarities
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.shortlist import Shortlist

# A second possible duplicate is shown only when it is nearly as likely as the first.
_LINK_MARGIN = 0.02


class Judge:
    def __init__(self, policy: Policy, comparer: Comparer, verify: Verify | None = None) -> None:
        self._policy, self._comparer, self._verify = policy, comparer, verify

    def decide(self, item: Item, shortlist: Shortlist, grouping: Grouping) -> Decision:
        """Decide, and enter the record in `grouping`."""
        match, others = self._exact(shortlist, grouping) if shortlist.exact else self._best(item, shortlist, grouping)
        group_id = match.group_id if match else new_group_id(item.record)
        grouping.group_of[item.seq] = group_id
        grouping.founder_of.setdefault(group_id, item)
        links = () if match else self._links(others)
        runner_up = others[0] if others else None
        return Decision(
            seq=item.seq,
            record_id=item.record.id,
            revision=item.record.revision,
            outcome="merged" if match else "created",
            group_id=group_id,
            reason=self._reason(item, match, runner_up),
            match=match,
            runner_up=runner_up,
            links=links,
            text=item.profile.text,
            unread_characters=item.unread,
        )

    def _exact(self, shortlist: Shortlist, grouping: Grouping) -> tuple[Match, list[Match]]:
        twin, similarity = shortlist.candidates[0]
        basis = "a copy of a record that a person placed" if shortlist.exact == "copy" else self._comparer.twins
        return _match(twin, Evidence(similarity, 1.0, basis=basis), grouping), []

    def _best(self, item: Item, shortlist: Shortlist, grouping: Grouping) -> tuple[Match | None, list[Match]]:
        """The best group that nothing blocks, and the other groups that matter, best first."""
        by_group: dict[str, list[tuple[Item, float]]] = {}
        for candidate in shortlist.candidates:
            by_group.setdefault(grouping.group_of[candidate[0].seq], []).append(candidate)
        chosen: Match | None = None
        others: list[Match] = []
        # Groups that score under this can be neither the match nor a link.
        floor = min(self._policy.link_threshold, self._policy.threshold)
        for group_id, score, compare in self._comparer.ranked(item, by_group):
            if others and (chosen or score < floor):
                break
            members = compare()
            other, evidence = members[0]
            if chosen is None and evidence.score >= self._policy.threshold and not evidence.conflicts:
                objection = self._objection(item, members, grouping.founder_of[group_id])
                if objection is None:
                    chosen = _match(other, evidence, grouping)
                    continue
                evidence = replace(evidence, conflicts=(objection,))
            others.append(_match(other, evidence, grouping))
            if not self._comparer.strong_conflicts(evidence):
                floor = max(floor, min(score - _LINK_MARGIN, self._policy.threshold))
        return chosen, others

    def _objection(self, item: Item, members: list[tuple[Item, Evidence]], founder: Item) -> Conflict | None:
        """A group must not drift by chaining: its first record, and each member as close as a match, can object."""
        if self._policy.rule == "cosine":
            return None
        witnesses = [pair for pair in members if pair[0].seq == founder.seq or pair[1].score >= self._policy.threshold]
        if all(other.seq != founder.seq for other, _ in members):
            cosine = similarities(item.vector, [founder.vector])[0]
            witnesses += self._comparer.compare_group(item, [(founder, cosine)])
        for other, evidence in witnesses:
            for conflict in self._comparer.strong_conflicts(evidence):
                return replace(conflict, theirs=f"{conflict.theirs} (in member {other.record.id})")
        verifier, (best, evidence) = self._policy.verifier, members[0]
        if verifier and self._verify and evidence.score < verifier.below:
            agreement = self._verify(item.profile.text, best.profile.text)
            if agreement < verifier.min_agreement:
                return Conflict("verifier", f"agreement {agreement:.2f}", f"{verifier.min_agreement:g} needed")
        return None

    def _links(self, others: list[Match]) -> tuple[Match, ...]:
        if self._policy.rule == "cosine":
            return ()
        threshold = self._policy.threshold
        blocked = [other for other in others if self._comparer.strong_conflicts(other.evidence)]
        near = [
            other
            for other in others
            if other not in blocked and other.evidence.score >= min(self._policy.link_threshold, threshold)
        ]
        links = [other for other in near if other.evidence.score >= near[0].evidence.score - _LINK_MARGIN]
        # A near miss that also has a conflict is hardly ever a duplicate, but a merge that was blocked is always shown.
        shown = [other for other in blocked[:1] if other.evidence.score >= threshold] + links
        return tuple(sorted(shown[:MAX_LINKS], key=lambda link: (-link.evidence.score, link.seq)))

    def _reason(self, item: Item, match: Match | None, runner_up: Match | None) -> str:
        if match:
            return f"merged with {describe(match)}"
        if item.placeholder:
            return "new group: a placeholder says nothing about the record, so it never merges"
        if runner_up is None:
            return "new group: no earlier record to compare with"
        if runner_up.evidence.conflicts:
            return f"kept apart from {describe(runner_up)}"
        return f"new group: under the threshold of {self._policy.threshold:g} with the closest, {describe(runner_up)}"


def _match(other: Item, evidence: Evidence, grouping: Grouping) -> Match:
    return Match(grouping.group_of[other.seq], other.record.id, other.seq, evidence)
