"""Which near misses are worth a look, and how likely each is to be a duplicate."""

import math
from collections.abc import Iterable, Sequence

from dedupe_lab.core.model import MAX_LINKS, Evidence, Match
from dedupe_lab.kinds.link_odds import LinkOdds
from dedupe_lab.matching.policy import Policy, logistic

# The signal that holds a judge's chance, on a pair that it turned down.
JUDGED = "judge"
# A second possible duplicate is shown only when it scores nearly as high as the first.
_MARGIN = 0.02


class LinkBar:
    """Tells from a few signals that a group under the threshold is too unlikely to be shown, whatever the rest are."""

    def __init__(self, policy: Policy, odds: LinkOdds) -> None:
        self._weights, self._min_similarity = odds.weights, policy.min_similarity
        # A likelihood is rounded to hundredths before it is held against the bar.
        least = _least_shown(policy, odds) - 0.006
        best = sum(max(0.0, weight) for name, weight in odds.weights.items() if name not in ("score", "lead"))
        self._spare = odds.intercept + best - math.log(least / (1 - least)) if least > 0 else math.inf

    def may_be_reached(self, score: float, rival_score: float, signals: Iterable[tuple[str, float]]) -> bool:
        """The `signals` run from 0 to 1. No more of them are asked for than it takes."""
        weights, lead = self._weights, score - max(self._min_similarity, rival_score)
        spare = self._spare + weights["score"] * score + weights["lead"] * lead
        for name, value in signals if spare >= 0 else ():
            weight = weights.get(name, 0.0)
            if (spare := spare + weight * value - max(0.0, weight)) < 0:
                break
        return spare >= 0


def _least_shown(policy: Policy, odds: LinkOdds) -> float:
    return odds.least_shown if policy.min_likelihood is None else policy.min_likelihood


def least_worth_reading(ranked: Sequence[Match], policy: Policy) -> float:
    """After these groups, the least score of one that can change a record's links."""
    if policy.scorer and len(ranked) < 2:
        # A calibrated score does not show the one under it, which a link's lead is over.
        return -1.0
    open_to_doubt = (one.evidence for one in ranked if not one.evidence.firm_conflict)
    best = next((evidence.score for evidence in open_to_doubt if JUDGED not in evidence.signals), 0)
    return max(policy.link_floor, best - _MARGIN)


def choose_links(ranked: Sequence[Match], next_score: float, policy: Policy, odds: LinkOdds) -> tuple[Match, ...]:
    """`ranked` holds the groups that a record did not merge with, best first. `next_score` is the best of the rest."""
    if policy.rule == "cosine":
        return ()

    def weighed(match: Match) -> Match:
        rivals = (_unweighed(other.evidence) for other in ranked if other.group_id != match.group_id)
        return _with_likelihood(match, next(rivals, next_score), policy, odds)

    floor = policy.link_floor
    near = [match for match in ranked if not match.evidence.firm_conflict and match.evidence.score >= floor]
    best = next((match.evidence.score for match in near if JUDGED not in match.evidence.signals), 0)
    close = [match for match in near if JUDGED in match.evidence.signals or match.evidence.score >= best - _MARGIN]
    least = _least_shown(policy, odds)
    shown = [link for link in map(weighed, close) if (link.likelihood or 0) >= least or _was_blocked(link, policy)]
    # A near miss that also has a firm conflict is hardly ever a duplicate.
    blocked = next((match for match in ranked if match.evidence.firm_conflict and _was_blocked(match, policy)), None)
    shown[:0] = [weighed(blocked)] if blocked else []
    return tuple(sorted(shown[:MAX_LINKS], key=lambda link: (-(link.likelihood or 0), -link.evidence.score, link.seq)))


def _was_blocked(match: Match, policy: Policy) -> bool:
    """A merge that the rules alone stopped is always shown, however unlikely it is."""
    return match.evidence.score >= policy.threshold and JUDGED not in match.evidence.signals


def _with_likelihood(match: Match, rival_score: float, policy: Policy, odds: LinkOdds) -> Match:
    seen = match.evidence
    evidence = Evidence(
        seen.similarity, seen.score, seen.conflicts, seen.basis, _link_signals(seen, rival_score, policy)
    )
    if JUDGED in evidence.signals:
        likelihood = evidence.signals[JUDGED]
    elif policy.scorer and not evidence.conflicts:
        likelihood = evidence.score
    else:
        likelihood = logistic(odds.intercept, odds.weights, evidence.signals)
    return Match(match.group_id, match.record_id, match.seq, evidence, round(likelihood, 2))


def _link_signals(evidence: Evidence, rival_score: float, policy: Policy) -> dict[str, float]:
    """Where many groups are about as close, none of them is likely, so the `lead` over the next counts too."""
    score = _unweighed(evidence)
    return {
        **evidence.signals,
        "score": score,
        "lead": score - max(policy.min_similarity, rival_score),
        "firm conflict": float(bool(evidence.firm_conflict)),
        "doubtful conflict": float(bool(evidence.conflicts) and not evidence.firm_conflict),
    }


def _unweighed(evidence: Evidence) -> float:
    return evidence.signals.get("default score", evidence.score)
