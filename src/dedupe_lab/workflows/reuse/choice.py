"""Whether a stored diagnosis is reused, passed on as a hint, or left alone. Lookups and evaluation share this.

The stages that ingest runs say whether two failures are the same. Only the criteria here belong to reuse.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from dedupe_lab.core.model import Decision, Match, Record, describe
from dedupe_lab.kinds.ci_failure.causes import shows_no_cause
from dedupe_lab.kinds.ci_failure.comparison import KNOWN_AND_NEW, SURE, known_and_new
from dedupe_lab.kinds.ci_failure.prompt import build_prompt, prompt_hash
from dedupe_lab.matching.archive import Archive
from dedupe_lab.matching.candidates import CandidateSearch, Shortlist
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.judges import Judges
from dedupe_lab.matching.pipeline import judge, settle
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.scored import Groups

# A diagnosis that has proved itself is reused from this score, and any other is a hint.
MATCH_SCORE = 0.85
PROVEN_REUSES = 3
_CANDIDATES = 10


class Standing(NamedTuple):
    """How a diagnosis was made, and how often it was rightly reused."""

    method: str
    reuses: int

    @property
    def criterion(self) -> str | None:
        return "reuse count" if self.reuses >= PROVEN_REUSES else "pattern" if self.method == "pattern" else None


@dataclass(frozen=True, slots=True)
class Choice:
    """`outcome` is exact, semantic, hint or miss. `criterion` is what allowed a reuse."""

    outcome: str
    reason: str
    match: Match | None = None
    criterion: str | None = None


def exact_key(record: Record, policy: Policy) -> tuple[str, str]:
    """The column and hash of an exact hit. The prompt drops most of the log, so guarded hashes the whole failure."""
    if policy.rule == "cosine":
        return "prompt_hash", prompt_hash(build_prompt(record.fields))
    return "content_hash", record.content_hash


def find_diagnosed(item: Item, archive: Archive, policy: Policy) -> Shortlist:
    """The cosine policy asks for two candidates, and a proven diagnosis may stand behind those."""
    wide = policy.changed(candidates=max(policy.candidates, _CANDIDATES))
    return CandidateSearch([item], wide, archive).run()[0][0]


def choose(shortlist: Shortlist, standing: Mapping[int, Standing], judges: Judges, policy: Policy) -> Choice:
    """A candidate with no `standing` is ruled out."""
    if shortlist.item.placeholder:
        return Choice("miss", shortlist.item.refusal or "a placeholder says nothing about the failure")
    usable = [candidate for candidate in shortlist.candidates if candidate[0].seq in standing]
    if not usable:
        return Choice("miss", "there is no usable diagnosis to compare with")
    decision = _as_ingest_would(replace(shortlist, candidates=usable), judges, policy)
    if decision.match:
        return Choice("semantic", f"reused from {describe(decision.match)}", decision.match, "similarity")
    proven = [candidate for candidate in usable if standing[candidate[0].seq].criterion]
    # A calibrated score is a probability, which the lower bar was not set for.
    if proven and policy.threshold > MATCH_SCORE and not policy.scorer:
        lenient = policy.changed(threshold=MATCH_SCORE)
        if match := _as_ingest_would(replace(shortlist, candidates=proven), judges, lenient).match:
            criterion = standing[match.seq].criterion
            return Choice("semantic", f"reused by {criterion} from {describe(match)}", match, criterion)
    return _known_part(shortlist, usable, judges, policy) or _hint(decision, policy)


def _known_part(
    shortlist: Shortlist, usable: list[tuple[Item, float]], judges: Judges, policy: Policy
) -> Choice | None:
    """The hint for an old failure with a new one is the old one's diagnosis, however little their texts share."""
    for candidate in usable if policy.rule != "cosine" else ():
        if known_and_new(shortlist.item.profile.features, candidate[0].profile.features):
            match = _as_ingest_would(replace(shortlist, candidates=[candidate]), judges, policy).runner_up
            if match and [conflict.name for conflict in match.evidence.conflicts] == [KNOWN_AND_NEW]:
                known, new = match.record_id, match.evidence.conflicts[0].ours
                return Choice("hint", f"{KNOWN_AND_NEW}: the known failure is {known}, and new is {new}", match)
    return None


def may_reuse(record: Record, policy: Policy) -> bool:
    """Any two faults may end with the same exit code and nothing else."""
    return policy.rule == "cosine" or not shows_no_cause(record.fields)


def unless_causeless(chosen: Choice, record: Record, policy: Policy) -> Choice:
    if chosen.outcome in ("exact", "semantic") and not may_reuse(record, policy):
        return Choice("hint", "only a hint: an earlier failure read the same, but neither shows its cause")
    return chosen


def reruns(item: Item, archive: Archive, judges: Judges, policy: Policy) -> dict[int, Record]:
    """The diagnosed failures that are surely this one, and not just likely to share its cause."""
    sure = policy if policy.scorer else policy.changed(threshold=max(policy.threshold, SURE))
    # With no fingerprint, the search goes on past a twin.
    shortlist = find_diagnosed(replace(item, profile=replace(item.profile, fingerprint="")), archive, policy)
    return {
        candidate[0].seq: candidate[0].record
        for candidate in shortlist.candidates
        if _as_ingest_would(replace(shortlist, candidates=[candidate]), judges, sure).match
    }


def _as_ingest_would(shortlist: Shortlist, judges: Judges, policy: Policy) -> Decision:
    """Each diagnosed failure is a group of its own."""
    items = {other.seq: other for other, _ in shortlist.candidates}
    groups = Groups({seq: str(seq) for seq in items}, {str(seq): seq for seq in items})
    items[shortlist.item.seq] = shortlist.item
    [arrival] = judge([shortlist], judges, policy)
    decided, outage = settle([replace(arrival, may_join_groups=False)], groups, items, lambda _: {}, judges, policy)
    if outage:
        raise outage
    return decided[0]


def _hint(decision: Decision, policy: Policy) -> Choice:
    closest = decision.runner_up
    assert closest
    hinted = closest if closest.evidence.similarity >= MATCH_SCORE else next(iter(decision.links), None)
    if hinted is None:
        return Choice("miss", f"the closest diagnosed failure is {describe(closest)}")
    unproven = f"; under {policy.threshold:g}, and neither proven by reuse nor found by pattern"
    return Choice("hint", f"only a hint from {describe(hinted)}{'' if hinted.evidence.conflicts else unproven}", hinted)
