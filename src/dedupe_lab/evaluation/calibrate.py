"""Learns a policy from a user's labels, and promises only what they support."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import OneRow
from dedupe_lab.evaluation import fitting
from dedupe_lab.evaluation.certify import Certificate, best_guess, certify, merit
from dedupe_lab.evaluation.merges import MergeRates, Scored, merge_trials, score_decisions
from dedupe_lab.evaluation.rates import Trial, grouped_upper_bound, sample_needed
from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.judges import Judges
from dedupe_lab.matching.pipeline import decide
from dedupe_lab.matching.policy import Policy, Verifier, builtin_policy
from dedupe_lab.review.bounds import CONFIDENCE
from dedupe_lab.workflows.engine import open_verifier
from dedupe_lab.workflows.policies import policy_writer, write_policy

_PROBABILITIES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.965, 0.98, 0.99, 0.997)
_SCORES = tuple(step / 100 for step in (*range(72, 84, 2), *range(84, 90), *range(90, 100, 2)))
_LINK_PROBABILITY = 0.15
# A scorer that looks better on fewer groups than this has most likely learned those groups.
_FEWEST_GROUPS = 10
_FOLDS = 3
_ASSUMPTIONS = (
    "The labels are right, later records resemble these, and true groups are independent of each other. "
    "The bound is for one look; retrying with more labels until it passes weakens it. "
    "A larger store holds more look-alikes, so audit it as it grows."
)


@dataclass(frozen=True)
class Calibration(OneRow):
    """The observed figures come from labels that were not used for fitting. They are None if there were none."""

    summary: str
    certified: bool
    max_false_merge_rate: float
    bound: float
    confidence: float
    threshold: float
    tuned: str
    fitted_on: int
    merges_checked: int
    false_merges: int
    merge_recall: float | None
    queue_reduction: float
    more_labels_needed: int | None
    sampling_unit: str
    assumptions: str
    warnings: tuple[str, ...]
    verifier: str | None
    data_checksum: str
    seed: int
    policy: Policy = field(repr=False)

    @classmethod
    def columns(cls) -> tuple[str, ...]:
        return super().columns()[:-1]

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write the policy file.

        Args:
            path: A new file, or one that an earlier run wrote and nobody has edited.
            force: Replace any file but a store.
        """
        measured = self.row() | {"policy_id": self.policy.id}
        write_policy(
            self.policy.model_copy(update={"calibration": measured}), Path(path), policy_writer("calibrate", force)
        )


@dataclass(frozen=True)
class _Fit:
    policy: Policy
    certificate: Certificate
    examples: int
    checked: Sequence[Trial]
    recall: float | None
    warnings: Sequence[str] = ()


def calibrate(study: Study, budget: float, verifier: str | None = None) -> Calibration:
    if not 0 < budget < 1:
        raise InputError(f"the false-merge budget is a share between 0 and 1, such as 0.01 for 1%, not {budget:g}")
    study.need_labels()
    if study.policy.scorer or study.policy.verifier:
        study = study.under(_uncalibrated(study))
    base = study.policy.changed(name="calibrated", verifier=Verifier(model=verifier) if verifier else None)
    fit = _from_groups(study, base, budget) if study.dataset.groups else _from_pairs(study, base, budget)
    certificate, errors = fit.certificate, sum(wrong for _, wrong in fit.checked)
    needed = None if certificate.certified else _labels_needed(study, fit.checked, budget)
    unit = "true group" if study.dataset.groups else "group that a sampled merge went into"
    return Calibration(
        summary=_summary(study, fit, budget, needed),
        certified=certificate.certified,
        max_false_merge_rate=budget,
        bound=round(certificate.bound, 6),
        confidence=CONFIDENCE,
        threshold=fit.policy.threshold,
        tuned="scorer and threshold" if fit.policy.scorer else "threshold only",
        fitted_on=fit.examples,
        merges_checked=len(fit.checked),
        false_merges=errors,
        merge_recall=fit.recall,
        queue_reduction=len(study.decisions) / len({d.group_id for d in study.replayer.decide(fit.policy)}),
        more_labels_needed=needed,
        sampling_unit=(
            f"{unit}: the bound is the larger of one that counts each merge and one that counts each group once"
        ),
        assumptions=_ASSUMPTIONS,
        warnings=tuple(fit.warnings),
        verifier=_verifier_effect(study, fit.policy) if verifier else None,
        data_checksum=study.dataset.checksum,
        seed=study.seed,
        policy=fit.policy,
    )


def _uncalibrated(study: Study) -> Policy:
    """The policy's encoder, own rules and judge, at the built-in thresholds."""
    built_in = builtin_policy(study.policy.rule, study.kind, study.policy.model)
    defaults = built_in.model_dump(include={"name", "threshold", "link_threshold", "scorer", "verifier"})
    return study.policy.changed(**defaults)


def held_out_ids(study: Study) -> set[str]:
    return {record_id for record_id, half in study.fold_of(2).items() if half}


def _scored(study: Study, policy: Policy, ids: set[str]) -> list[Scored]:
    scored = score_decisions(study.replayer.decide(policy), study.dataset.groups)
    return [one for one in scored if one.decision.record_id in ids]


def _from_groups(study: Study, base: Policy, budget: float) -> _Fit:
    """Half of the groups fit the scorer and order the thresholds; the other half gives the bound."""
    held = held_out_ids(study)
    fit_ids = study.dataset.groups.keys() - held
    examples = []
    if base.rule == "guarded":
        labelled = [*fitting.group_examples(study), *fitting.pair_examples(study, study.dataset.pairs)]
        examples = [example for example in labelled if held.isdisjoint(example.ids) and _open(example)]
    tuning = {t: merge_trials(_scored(study, base.changed(threshold=t), fit_ids)) for t in _thresholds(base)}
    default: float | None = base.threshold
    if fitting.enough_for_scorer(examples):
        learned = _cross_validated(study, base, examples, fit_ids)
        plain, weighed = tuning[best_guess(tuning, budget, default)], learned[best_guess(learned, budget)]
        if merit(weighed, budget) > merit(plain, budget) and len({unit for unit, _ in weighed}) >= _FEWEST_GROUPS:
            base, tuning, default = _with_scorer(base, examples), learned, None
    checked = cache(lambda threshold: _scored(study, base.changed(threshold=threshold), held))
    certificate = certify(tuning, lambda threshold: merge_trials(checked(threshold)), budget, default)
    final = checked(certificate.threshold)
    policy = base.changed(threshold=certificate.threshold)
    return _Fit(policy, certificate, len(examples), merge_trials(final), MergeRates.of(final).merge_recall.value)


def _open(example: fitting.Example) -> bool:
    """The scorer is never asked about a pair that a conflict settles."""
    return not example.evidence.firm_conflict


def _thresholds(policy: Policy) -> Sequence[float]:
    return _PROBABILITIES if policy.scorer else sorted({*_SCORES, policy.threshold})


def _with_scorer(base: Policy, examples: Sequence[fitting.Example]) -> Policy:
    return base.changed(scorer=fitting.fit_scorer(examples), link_threshold=_LINK_PROBABILITY)


def _cross_validated(
    study: Study, base: Policy, examples: Sequence[fitting.Example], ids: set[str]
) -> dict[float, list[Trial]]:
    """The merges of `ids` at each threshold, each made by a scorer that was fitted without its group."""
    trials: dict[float, list[Trial]] = {threshold: [] for threshold in _PROBABILITIES}
    fold_of = study.fold_of(2 * _FOLDS)
    for fold in {fold_of[record_id] for record_id in ids}:
        left_out = {record_id for record_id in ids if fold_of[record_id] == fold}
        rest = [example for example in examples if left_out.isdisjoint(example.ids)]
        if len({example.same for example in rest}) == 2:
            policy = _with_scorer(base, rest)
            for threshold in trials:
                trials[threshold] += merge_trials(_scored(study, policy.changed(threshold=threshold), left_out))
    return trials


def _from_pairs(study: Study, base: Policy, budget: float) -> _Fit:
    """Chosen pairs fit the policy. Only a random sample of that very policy's merges can bound it."""
    chosen = [pair for pair in study.dataset.pairs if pair.sampling != "random"]
    examples = [example for example in fitting.pair_examples(study, chosen) if _open(example)]
    imported = [pair for pair in chosen if pair.sampling == "imported"]
    easy = fitting.easier_than_candidates(study, imported) if imported else None
    unsafe = bool(chosen) and fitting.easier_than_candidates(study, chosen) is not None
    warnings = [f"{easy} Label look-alikes with `dedupe-lab labels draw`."] if easy else []
    if base.rule == "guarded" and fitting.enough_for_scorer(examples) and not unsafe:
        base = _with_scorer(base, examples)
    evidence = [(study.evidence(study.item_named[p.a], study.item_named[p.b], base), p) for p in chosen]
    tuning = {
        threshold: [
            (pair.a, not pair.same) for seen, pair in evidence if seen.score >= threshold and not seen.conflicts
        ]
        for threshold in _thresholds(base)
        if not unsafe or threshold >= base.threshold
    }
    policy = base.changed(threshold=best_guess(tuning, budget, None if base.scorer else base.threshold))
    fitted = {record_id for pair in chosen for record_id in pair.key}
    group_of = {decision.record_id: decision.group_id for decision in study.replayer.decide(policy)}
    sampled = [pair for pair in study.dataset.pairs if pair.sampling == "random"]
    ours = [pair for pair in sampled if pair.policy_id == policy.id and fitted.isdisjoint(pair.key)]
    if len(ours) < len(sampled):
        warnings.append(f"{len(sampled) - len(ours)} random merges were drawn under another policy, and do not count.")
    checked: list[Trial] = [(group_of[pair.a], not pair.same) for pair in ours]
    bound = grouped_upper_bound(checked)
    return _Fit(policy, Certificate(policy.threshold, bound, bound <= budget), len(chosen), checked, None, warnings)


def _labels_needed(study: Study, checked: Sequence[Trial], budget: float) -> int | None:
    """More labelled records or, with pairs alone, more random merges. None if the rate itself is too high."""
    units = len({unit for unit, _ in checked})
    needed = sample_needed(budget, sum(wrong for _, wrong in checked) / max(len(checked), 1))
    if needed is None:
        return None
    per_unit = len(study.dataset.groups) / max(units, 1) if study.dataset.groups else 1
    return max(1, round((needed - units) * per_unit))


def _summary(study: Study, fit: _Fit, budget: float, needed: int | None) -> str:
    errors, units = sum(wrong for _, wrong in fit.checked), len({unit for unit, _ in fit.checked})
    seen = f"{errors} of {len(fit.checked):,} held-out merges were false, in {units:,} groups"
    bound = f"at most {fit.certificate.bound:.1%} of merges are false, at {CONFIDENCE:.0%} confidence"
    if fit.certificate.certified:
        recall = "" if fit.recall is None else f" It merged {fit.recall:.1%} of the held-out repeats."
        return f"Certified at threshold {fit.policy.threshold:g}: {bound} ({seen}).{recall}"
    takes = f"{budget * 100:g}% takes {sample_needed(budget):,} error-free merges from different groups"
    if needed is None:
        advice = (
            f"The observed rate is too near or over the budget: raise the budget, or label more to fit on ({takes})."
        )
    elif study.dataset.groups:
        advice = f"Too few labels: {takes}, so label about {needed:,} more records like these."
    elif needed > (merges := sum(decision.match is not None for decision in study.replayer.decide(fit.policy))):
        advice = (
            f"Too few labels: {takes}, about {needed:,} more, and these records give only {merges:,} merges. "
            "Add records, or use the policy as it is and audit the store as it grows."
        )
    else:
        advice = (
            f"Too few labels: {takes}. Label about {needed:,} more, drawn with "
            "`dedupe-lab labels draw DATASET --random --policy FILE`, and calibrate again."
        )
    reached = f"{bound} ({seen})" if fit.checked else "no held-out merge bounds it"
    return f"Uncertified for {budget * 100:g}%. At threshold {fit.policy.threshold:g}, {reached}. {advice}"


def _verifier_effect(study: Study, policy: Policy) -> str:
    seconds: list[float] = []

    def timed(model: str, texts: Sequence[tuple[str, str]]) -> Sequence[float]:
        verify, started = open_verifier(model, study.settings.device), time.perf_counter()
        agreements = verify(texts)
        seconds.extend([(time.perf_counter() - started) / len(texts)] * len(texts))
        return agreements

    # New judges have no memory of the pairs, so the verifier really runs on each.
    judges = Judges(study.kind, lambda model: partial(timed, model), study.engine.consultant)
    decided = decide(study.replayer.items, judges, policy)
    only = held_out_ids(study).__contains__
    helped = study.headline(decided, only)
    alone = study.headline(study.replayer.decide(policy.changed(verifier=None)), only)
    each = sum(seconds) / max(len(seconds), 1)
    return (
        f"False merges {alone.false_merge_rate.shown} without it and {helped.false_merge_rate.shown} with it; recall "
        f"{alone.merge_recall.shown} and {helped.merge_recall.shown}. It judged {len(seconds):,} doubtful pairs for "
        f"{len(study.decisions):,} records, at {each * 1000:.0f} ms each."
    )
