"""Scores prose from the cosine of a tuned encoder, which knows better than a word list which changes matter."""

import math
from collections.abc import Mapping
from dataclasses import replace

from dedupe_lab.core.model import Evidence
from dedupe_lab.matching.scored import Scored

# The figures here were chosen on families that the adapter was not trained on. This one makes 0.85 the right
# threshold, as it is for the plain model.
_SCALE = 0.73
_FREELY_REWORDED, _STRETCH = 0.3, 2.5
# The rules guess at these from single words. The encoder's view replaces theirs, except between near copies.
_GUESSES = frozenset({"wording", "cause", "possible negation", "possible roles"})
_NEAR_COPY = 0.9
_LONE_MATCH = 0.05


def rescored(evidence: Evidence) -> Evidence:
    """score = 1 - scale * stretch * (1 - cosine)"""
    signals = evidence.signals
    if "same word order" not in signals:
        return evidence
    is_near_copy = signals["same word order"] >= _NEAR_COPY
    standing = tuple(conflict for conflict in evidence.conflicts if is_near_copy or conflict.name not in _GUESSES)
    # Where one text has no word that the other lacks, nothing was put in another's place.
    factor = _SCALE * (stretch(signals) if signals["most covered"] < 1 else 1)
    score = max(0.0, 1 - factor * (1 - evidence.similarity))
    return replace(evidence, score=round(score, 6), conflicts=standing)


def stretch(signals: Mapping[str, float]) -> float:
    """A distance in meaning says more when it comes from a few changed words than when the whole text is reworded."""
    alike = (signals["shared words"] + signals["same word order"]) / 2
    return math.exp(_STRETCH * max(0.0, alike - _FREELY_REWORDED))


def with_support(members: list[Scored]) -> list[Scored]:
    """One stray member must not draw look-alikes into its group, so a best score far above the next is lowered."""
    best, *others = members
    score = supported(best.evidence.score, others[0].evidence.score) if others else best.evidence.score
    if score == best.evidence.score:
        return members
    basis = f"lowered since {others[0].record_id} in its group is further off"
    return [best._replace(evidence=replace(best.evidence, score=score, basis=basis)), *others]


def supported(best: float, second: float) -> float:
    excess = best - second - _LONE_MATCH
    return round(best - excess / 2, 6) if excess > 0 else best
