"""Whether a stored diagnosis is reused, passed on as a hint, or left alone. Lookups and evaluation share this."""

from collections.abc import Iterable
from dataclasses import dataclass

from dedupe_lab.core.model import Record, score_text
from dedupe_lab.kinds.ci_failure.prompt import build_prompt, prompt_hash
from dedupe_lab.matching.comparer import Comparer
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.policy import Policy

MATCH_SIMILARITY = 0.85
REUSE_SIMILARITY = 0.90
PROVEN_REUSES = 3
CANDIDATES = 10


@dataclass(frozen=True, slots=True)
class Candidate:
    """A diagnosed failure, and its similarity to the one looked up."""

    item: Item
    similarity: float
    method: str
    reuses: int


@dataclass(frozen=True, slots=True)
class Choice:
    """`outcome` is exact, semantic, hint or miss. `criterion` is what allowed a reuse."""

    outcome: str
    reason: str
    candidate: Candidate | None = None
    criterion: str | None = None


def exact_key(record: Record, policy: Policy) -> tuple[str, str]:
    """The column and hash of an exact hit. The prompt drops most of the log, so guarded hashes the whole failure."""
    if policy.rule == "cosine":
        return "prompt_hash", prompt_hash(build_prompt(record.fields))
    return "content_hash", record.content_hash


def reuse_similarity(policy: Policy) -> float:
    """A calibrated policy's threshold is on its scorer, not on similarity."""
    return REUSE_SIMILARITY if policy.scorer else policy.threshold


def match_similarity(policy: Policy) -> float:
    return min(MATCH_SIMILARITY, reuse_similarity(policy))


def choose(item: Item, candidates: Iterable[Candidate], policy: Policy, comparer: Comparer) -> Choice:
    """The most similar candidate that may be reused; failing that, the most similar as a hint."""
    if item.placeholder:
        return Choice("miss", "a placeholder says nothing about the failure")
    hint = None
    for candidate in sorted(candidates, key=lambda candidate: (-candidate.similarity, candidate.item.seq)):
        about = f"{candidate.item.record.id} at {score_text(candidate.similarity)}"
        if candidate.similarity < match_similarity(policy):
            return hint or Choice(
                "miss", f"the closest diagnosed failure, {about}, is under {match_similarity(policy):g}"
            )
        [(_, evidence)] = comparer.compare_group(item, [(candidate.item, candidate.similarity)])
        criterion = _criterion(candidate, policy)
        if evidence.conflicts:
            doubt = "; ".join(map(str, evidence.conflicts))
        elif policy.scorer and evidence.score < policy.threshold:
            doubt = f"its calibrated score is {evidence.score:.3f}, under {policy.threshold:g}"
        elif criterion is None:
            doubt = f"under {reuse_similarity(policy):g}, and neither proven by reuse nor found by pattern"
        else:
            return Choice("semantic", f"reused from {about}, by {criterion}", candidate, criterion)
        hint = hint or Choice("hint", f"only a hint from {about}: {doubt}", candidate)
    return hint or Choice("miss", "there is no diagnosed failure to compare with, but for any marked wrong")


def _criterion(candidate: Candidate, policy: Policy) -> str | None:
    if candidate.similarity >= reuse_similarity(policy):
        return "similarity"
    if candidate.reuses >= PROVEN_REUSES:
        return "reuse count"
    return "pattern" if candidate.method == "pattern" else None
