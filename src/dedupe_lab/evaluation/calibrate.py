"""Learns a policy from a user's labels, and promises only what they support."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import OneRow
from dedupe_lab.evaluation import fitting
from dedupe_lab.evaluation.budget import State, Verdict, check_budget, percent
from dedupe_lab.evaluation.candidates import DEFAULT, Candidate, candidates, starting_points
from dedupe_lab.evaluation.choosing import Choice, choose_on_groups, choose_on_pairs, with_link_band
from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.judges import Judges
from dedupe_lab.matching.pipeline import decide
from dedupe_lab.matching.policy import Policy, Verifier, training_mark
from dedupe_lab.review.bounds import CONFIDENCE
from dedupe_lab.workflows.engine import open_verifier
from dedupe_lab.workflows.policies import policy_writer, write_policy

_ASSUMPTIONS = "The labels are right. A larger store holds more look-alikes, so audit it as it grows."
_ASSUMPTIONS_OF_GROUPS = (
    " Later records resemble these, and true groups are independent of each other."
    " The bound is for one run: trying seeds or adding labels until it passes weakens it."
)


@dataclass(frozen=True)
class Calibration(OneRow):
    """The observed figures come from labels that the policy was not fitted to. They are None if there were none.

    `verdict` is within, over or unknown. `promise` says what `bound` is a bound on; an earlier release made none that
    holds. `candidates` are the best of each sort that were tried, on the tuning labels.
    """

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
    verdict: State = "unknown"
    promise: str | None = None
    candidates: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    policy: Policy = field(repr=False, kw_only=True)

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


def calibrate(study: Study, budget: float, verifier: str | None = None) -> Calibration:
    check_budget(budget)
    study.need_labels()
    study = study.under(
        study.policy.changed(name="calibrated", verifier=Verifier(model=verifier) if verifier else None)
    )
    if study.dataset.groups:
        tuning, held = halves(study)
        found = candidates(study, tuning.__contains__)
        choice = choose_on_groups(study.dataset, found, tuning, held, budget)
        policy, fitted_on, warnings = with_link_band(choice.chosen, tuning, held), len(tuning), []
    else:
        found, fitted_on = _candidates_on_pairs(study)
        choice = choose_on_pairs(study.dataset, found, budget)
        policy, warnings = choice.chosen.policy, _warnings_on_pairs(study, choice.chosen.policy)
    if policy != choice.chosen.policy:
        why = f"{choice.why} Possible duplicates are shown from a likelihood of {policy.min_likelihood:.0%}."
        tuned = "link band" if choice.chosen.tuned == DEFAULT else f"{choice.chosen.tuned}; link band"
        choice = replace(choice, chosen=replace(choice.chosen, policy=policy, tuned=tuned), why=why)
    verdict, rate = choice.measured.verdict(budget, choice.confidence), choice.measured.rate
    return Calibration(
        summary=_summary(study, choice, verdict),
        certified=verdict.state == "within",
        max_false_merge_rate=budget,
        bound=round(verdict.bound, 6),
        confidence=CONFIDENCE,
        threshold=policy.threshold,
        tuned=choice.chosen.tuned,
        fitted_on=fitted_on,
        merges_checked=rate.total,
        false_merges=round(rate.count),
        merge_recall=choice.recall,
        queue_reduction=len(study.dataset.records) / len(set(choice.chosen.founders())),
        more_labels_needed=verdict.more_labels,
        sampling_unit="true group" if study.dataset.groups else "merge, drawn at random",
        assumptions=_ASSUMPTIONS + (_ASSUMPTIONS_OF_GROUPS if study.dataset.groups else ""),
        warnings=tuple(warnings),
        verifier=_verifier_effect(choice.chosen.study, policy) if verifier else None,
        data_checksum=study.dataset.checksum,
        seed=study.seed,
        verdict=verdict.state,
        promise=verdict.promise,
        candidates=_best_of_each_sort(found, budget),
        policy=policy,
    )


def halves(study: Study) -> tuple[set[str], set[str]]:
    """The records that tune, and those held out. A group that the user's adapter learned from is in neither."""
    trained_on, groups = set(study.policy.trained_on or ()), study.dataset.groups
    seen = {groups.get(record.id) for record in study.dataset.records if training_mark(record) in trained_on}
    half = {id_: side for id_, side in study.fold_of(2).items() if study.unit_of[id_] not in seen}
    if not half:
        raise InputError("the adapter was trained on every labelled group, so none can test it; label other records")
    return {id_ for id_, side in half.items() if not side}, {id_ for id_, side in half.items() if side}


def held_out_ids(study: Study) -> set[str]:
    return halves(study)[1]


def _candidates_on_pairs(study: Study) -> tuple[list[Candidate], int]:
    """Random merges of another policy than the default tune nothing, or labelling them would change that policy."""
    default_id = starting_points(study)[0].policy.id
    pairs = [pair for pair in study.dataset.pairs if pair.sampling != "random" or pair.policy_id == default_id]
    tuning = Study(replace(study.dataset, pairs=pairs), study.settings, study.seed, study.policy)
    tuning.replayer = study.replayer
    found = candidates(tuning, bool)
    given = Candidate(study.policy, study, "policy that was given", tuning.headline())
    return found + [given] * all(one.policy.id != study.policy.id for one in found), len(pairs)


def _warnings_on_pairs(study: Study, policy: Policy) -> list[str]:
    pairs, warnings = study.dataset.pairs, []
    imported = [pair for pair in pairs if pair.sampling == "imported"]
    if imported and (easy := fitting.easier_than_candidates(study, imported)):
        warnings.append(f"{easy} Label look-alikes with `dedupe-lab labels draw`.")
    if others := sum(pair.sampling == "random" and pair.policy_id != policy.id for pair in pairs):
        warnings.append(f"{others} random merges were drawn under another policy, and do not bound this one.")
    if by_judge := sum(pair.is_by_judge for pair in pairs):
        warnings.append(f"{by_judge} labels come from a judge alone. They tune, and do not count toward the bound.")
    return warnings


def _best_of_each_sort(found: Sequence[Candidate], budget: float) -> tuple[dict[str, Any], ...]:
    best: dict[str, Candidate] = {}
    for one in sorted(
        found,
        key=lambda one: (
            one.tuning.false_share > budget,
            -one.tuning.right * (one.tuning.false_share <= budget),
            one.tuning.false_share,
        ),
    ):
        best.setdefault(one.tuned, one)
    return tuple(
        {
            "tuned": tuned,
            "threshold": best[tuned].policy.threshold,
            "right_merges": round(best[tuned].tuning.right),
            "false_merges": round(best[tuned].tuning.false),
        }
        for tuned in dict.fromkeys(one.tuned for one in found)
    )


def _summary(study: Study, choice: Choice, verdict: Verdict) -> str:
    status = "Certified" if verdict.state == "within" else "Uncertified"
    said = [
        f"{verdict}",
        choice.why,
        f"{status} for {percent(verdict.budget)}, at threshold {choice.chosen.policy.threshold:g}.",
    ]
    if choice.recall is not None:
        said.append(f"It merges {choice.recall:.1%} of the repeats.")
    if verdict.state == "unknown" and not study.dataset.groups:
        said.append(
            "Draw random merges with `dedupe-lab labels draw DATASET --random --policy FILE`, and calibrate again."
        )
    return " ".join(said)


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
