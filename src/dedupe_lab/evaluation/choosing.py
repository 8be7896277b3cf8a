"""Chooses among the candidates. The default stays unless the labels show another to be better."""

from collections.abc import Sequence
from dataclasses import dataclass

from dedupe_lab.evaluation.budget import Measured, on_groups
from dedupe_lab.evaluation.candidates import SCORER, Candidate
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.merges import score_decisions
from dedupe_lab.evaluation.samples import on_random_merges
from dedupe_lab.evaluation.sweep import USEFUL_SHARE
from dedupe_lab.evaluation.tallies import Headline, Tally
from dedupe_lab.matching.policy import Policy
from dedupe_lab.review.bounds import CONFIDENCE

# The default and one challenger are tested, so each gets half of the chance to be wrong.
EACH_OF_TWO = (1 + CONFIDENCE) / 2
_WORTHWHILE_GAIN = 1.02
_LEAST_LIKELIHOODS = (0.1, 0.2, 0.35, 0.5)
# A link is worth showing if it is right one time in three.
_COST_OF_A_WRONG_LINK, _FEWEST_LINKS_GAINED = 0.5, 3


@dataclass(frozen=True)
class Choice:
    """`measured` bounds the chosen policy at `confidence`. `why` says why it is the default, or why it is not."""

    chosen: Candidate
    measured: Measured
    confidence: float
    recall: float | None
    why: str


def challenger_of(found: Sequence[Candidate], budget: float) -> Candidate | None:
    """The one that the tuning labels favour over the default, which comes first. A tie goes to the earliest."""
    default = found[0].tuning
    useful = [one for one in found if one.tuning.right >= USEFUL_SHARE * default.right]
    ranked = sorted(useful, key=lambda one: (-one.tuning.right, one.tuning.false))
    is_bounded = default.false_merge_rate.scaled(2).bound(EACH_OF_TWO) <= budget

    def may_be_certified(one: Headline) -> bool:
        is_gain = (one.right >= _WORTHWHILE_GAIN * default.right and one.worth > default.worth) or (
            not is_bounded and one.false < default.false
        )
        return is_gain and one.false_merge_rate.bound(EACH_OF_TWO) <= budget

    if certifiable := next((one for one in ranked if may_be_certified(one.tuning)), None):
        return certifiable
    # Without a bound, only fewer false merges will do, and never from a lower threshold.
    strict = [one for one in ranked if one.tuned == SCORER or one.policy.threshold >= found[0].policy.threshold]
    safer = [one for one in strict if one.tuning.false < default.false]
    if default.false_share <= budget:
        return next((one for one in safer if one.tuning.right >= default.right), None)
    # The best of many looks better than it is, so one with room to spare goes first.
    limits = (budget / 2, budget, min((one.tuning.false_share for one in safer), default=0))
    return next((one for limit in limits for one in safer if one.tuning.false_share <= limit), None)


def is_confirmed(default: Headline, other: Headline, budget: float, default_overall: Measured) -> bool:
    """Whether the held-out labels, on which `default` and `other` were measured, bear the challenger out."""
    if other.false_merge_rate.bound(EACH_OF_TWO) <= budget:
        is_safer = other.false < default.false and default_overall.bound(EACH_OF_TWO) > budget
        return is_safer or (other.right >= default.right and other.worth >= default.worth)
    if other.right == default.right and other.false == default.false:
        return True
    is_needed = other.right >= default.right or (default_overall.rate.value or 0) > budget
    return is_needed and other.false < default.false and other.false_share < default.false_share


def choose_on_groups(
    dataset: Dataset, found: Sequence[Candidate], tuning: set[str], held: set[str], budget: float
) -> Choice:
    default = found[0]
    overall = Tally(dataset, (tuning | held).__contains__).of(default.founders())
    measured = on_groups(overall.false_merge_rate, len(tuning | held))
    why = f"None of {len(found) - 1} other policies was shown to be better, so the default is kept."
    if other := challenger_of(found, budget):
        tally = Tally(dataset, held.__contains__)
        before, after = tally.of(default.founders()), tally.of(other.founders())
        seen = (
            f"{after.false:,.0f} false and {after.right:,.0f} right merges on the held-out half, against the default's "
            f"{before.false:,.0f} and {before.right:,.0f}"
        )
        is_tie = (before.right, before.false) == (after.right, after.false)
        if is_confirmed(before, after, budget, measured) and not (is_tie and other.tuned == SCORER):
            checked = on_groups(after.false_merge_rate, len(tuning | held))
            whole = Tally(dataset, (tuning | held).__contains__).of(other.founders())
            # A lucky half must not hide what all the labels show.
            if whole.false_share > budget:
                checked = on_groups(whole.false_merge_rate, len(tuning | held))
            why = f"Tuned the {other.tuned}, which gave {seen}."
            return Choice(other, checked, EACH_OF_TWO, after.merge_recall.value, why)
        why = f"Tuning the {other.tuned} gave {seen}. That does not show it to be better, so the default is kept."
    return Choice(default, measured, EACH_OF_TWO, overall.merge_recall.value, why)


def choose_on_pairs(dataset: Dataset, found: Sequence[Candidate], budget: float) -> Choice:
    """Chosen pairs can show that the default merges too much. Only random merges can clear a looser policy."""
    sampled = {pair.policy_id for pair in dataset.pairs if pair.sampling == "random" and not pair.is_by_judge}
    confidence = 1 - (1 - CONFIDENCE) / max(len(sampled), 1)

    def measured(one: Candidate) -> Measured:
        return on_random_merges(dataset, one.founders(), one.policy.id)

    default, known = found[0], measured(found[0])
    estimate = max(known.estimate, known.false / max(known.merges, 1))
    within = [one for one in found if one.policy.id in sampled and measured(one).state(budget, confidence) == "within"]
    # That a few merges are all right on these records is no reason to loosen a policy for others.
    looser = [
        one for one in within if measured(one).merges > known.merges and measured(one).rate.bound(confidence) <= budget
    ]
    stricter = [one for one in within if measured(one).merges <= known.merges and estimate > budget]
    if best := max(looser + stricter, key=lambda one: measured(one).merges, default=None):
        return Choice(
            best, measured(best), confidence, None, f"Tuned the {best.tuned}, and its random merges bear that out."
        )
    if estimate <= budget:
        why = "The labels do not show the default to be over the budget, so it is kept."
        return Choice(default, known, confidence, None, why)
    # The labelled false merges that a policy avoids stand for the unlabelled ones.
    safer = [one for one in found if one.tuning.false < default.tuning.false and measured(one).state(budget) != "over"]
    safer = [one for one in safer if USEFUL_SHARE <= measured(one).merges / known.merges <= 1]
    enough = [one for one in safer if estimate * one.tuning.false / default.tuning.false <= budget / 2]
    if best_guess := max(enough, key=lambda one: one.tuning.right, default=None) or min(
        safer, key=lambda one: one.tuning.false, default=None
    ):
        avoided = f"{default.tuning.false - best_guess.tuning.false:,.0f} of the default's {default.tuning.false:,.0f}"
        why = f"Tuned the {best_guess.tuned}, which avoids {avoided} labelled false merges."
        return Choice(best_guess, measured(best_guess), confidence, None, why)
    return Choice(
        default, known, confidence, None, "No useful policy avoids the default's false merges, so it is kept."
    )


def with_link_band(chosen: Candidate, tuning: set[str], held: set[str]) -> Policy:
    """Links merge nothing, so the bound holds whichever are shown."""
    policy, study = chosen.policy, chosen.study
    if policy.rule == "cosine":
        return policy

    def worth(one: Policy) -> list[float]:
        scored = score_decisions(study.replayer.decide(one), study.dataset.groups)
        halves = ([some for some in scored if some.decision.record_id in half] for half in (tuning, held))
        return [
            sum(
                (1 + _COST_OF_A_WRONG_LINK) * (one.verdict == "linked")
                - _COST_OF_A_WRONG_LINK * len(one.decision.links)
                for one in half
            )
            for half in halves
        ]

    before = worth(policy)
    banded = [policy.changed(min_likelihood=least) for least in _LEAST_LIKELIHOODS]
    after, best = max(((worth(one), one) for one in banded), key=lambda pair: pair[0][0])
    return best if after[0] >= before[0] + _FEWEST_LINKS_GAINED and after[1] > before[1] else policy
