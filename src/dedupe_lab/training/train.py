"""Fits an adapter to a user's labels, and keeps it only if it does better on labels that it never saw."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from dedupe_lab.core.errors import InputError, needs_extra
from dedupe_lab.core.model import digest
from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.core.tables import OneRow, counted
from dedupe_lab.embedding import adapters
from dedupe_lab.evaluation.study import Study
from dedupe_lab.evaluation.tallies import MISSES_PER_FALSE_MERGE, Headline
from dedupe_lab.matching.policy import Policy, training_mark
from dedupe_lab.training.lessons import TEXTS_PER_LESSON, LabelledRecords
from dedupe_lab.workflows.policies import policy_writer, write_policy

OnStep = Callable[[int, int], None]

_FOLDS = 3
_FEWEST_REPEATED = 6
_PASSES = 6
_FEWEST_STEPS, _MOST_STEPS = 20, 200
_NEW_RANK = 16
# At the rate that suits a new adapter, a few labels make a trained one forget more than it learns.
_NEW_RATE, _FURTHER_RATE = 1e-3, 2.5e-4
# Fewer decisions than this can go either way by chance.
_LEAST_GAIN = 3


@dataclass(frozen=True)
class Training(OneRow):
    """The figures are on held-out labels. Without a gain, `policy` is the one that training started from."""

    summary: str
    gained: bool
    false_merge_rate_before: float | None
    false_merge_rate_after: float | None
    merge_recall_before: float | None
    merge_recall_after: float | None
    trained_on: int
    held_out: int
    steps: int
    seconds: float
    adapter: str | None
    seed: int
    policy: Policy = field(repr=False)
    before: Headline = field(repr=False)
    after: Headline = field(repr=False)

    @classmethod
    def columns(cls) -> tuple[str, ...]:
        return super().columns()[:-3]

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write the policy file, with the adapter in it.

        Args:
            path: A new file, or one that an earlier run wrote and nobody has edited.
            force: Replace any file but a store.
        """
        write_policy(self.policy, Path(path), policy_writer("train", force))


def train(study: Study, steps: int | None = None, on_step: OnStep | None = None) -> Training:
    _check(study, steps)
    # A judge would hide what the encoder does, and cost calls. It stays in the policy that is written.
    given, study = study.policy, study.under(study.policy.changed(judge=None))
    held = _held_out(study)
    labelled = LabelledRecords(study, study.unit_of.keys() - held)
    if not (labelled.has_rewordings and labelled.has_rivals):
        lacking = "records known to differ" if labelled.has_rewordings else "two wordings of one thing"
        raise InputError(f"with a third of its labels held out, {study.dataset.name} has no {lacking}; label more")
    steps = steps or min(_MOST_STEPS, max(_FEWEST_STEPS, math.ceil(_PASSES * labelled.texts / TEXTS_PER_LESSON)))
    with needs_extra("models", "training"):
        from dedupe_lab.training.fitting import fit

    started, start = time.perf_counter(), study.policy.adapter
    factors = fit(
        labelled.lessons(study.seed),
        adapters.unpack(adapters.bytes_of(start)) if start else _NEW_RANK,
        steps,
        _FURTHER_RATE if start else _NEW_RATE,
        study.seed,
        study.settings.device,
        on_step,
    )
    trained = study.under(study.policy.changed(name="trained", adapter=adapters.remember(adapters.pack(factors))))
    before, after = (one.headline(only=held.__contains__) for one in (study, trained))
    gained = after.worth - before.worth >= _LEAST_GAIN and not _is_less_safe(before, after)
    fitted = {training_mark(study.item_named[id_].record) for id_ in study.unit_of.keys() - held}
    marks = tuple(sorted({*fitted, *(given.trained_on or ())}))
    policy = trained.policy.changed(judge=given.judge, trained_on=marks) if gained else given
    return Training(
        summary=_summary(study, before, after, gained),
        gained=gained,
        false_merge_rate_before=before.false_merge_rate.value,
        false_merge_rate_after=after.false_merge_rate.value,
        merge_recall_before=before.merge_recall.value,
        merge_recall_after=after.merge_recall.value,
        trained_on=len(study.unit_of) - len(held),
        held_out=len(held),
        steps=steps,
        seconds=round(time.perf_counter() - started, 1),
        adapter=policy.adapter,
        seed=study.seed,
        policy=policy,
        before=before,
        after=after,
    )


def _check(study: Study, steps: int | None) -> None:
    policy = study.policy
    study.need_labels()
    if steps is not None and steps < 1:
        raise InputError(f"steps must be 1 or more, not {steps}")
    if policy.model != DEFAULT_MODEL:
        raise InputError(f"an adapter fits only {DEFAULT_MODEL}, not {policy.model}; leave the model out")
    if policy.rule == "cosine":
        raise InputError("the cosine policy always uses the plain model; train the guarded one")
    if policy.scorer:
        raise InputError("a scorer holds only for the vectors that it was fitted to; train first, and then calibrate")
    if not study.kind.relies_on_vectors:
        raise InputError(f"{study.kind.name} records merge by their structure, not by vectors; use `calibrate` instead")
    if (repeated := sum(size > 1 for size in Counter(study.unit_of.values()).values())) < _FEWEST_REPEATED:
        raise InputError(
            f"{study.dataset.name} has labelled repeats of {counted(repeated, 'thing')}, and training needs "
            f"{_FEWEST_REPEATED} so that some can be held out; label more"
        )


def _held_out(study: Study) -> set[str]:
    """A third of the things that repeat, and a third of those that do not."""
    sizes = Counter(study.unit_of.values())
    held = set(sorted(sizes, key=lambda unit: (sizes[unit] == 1, digest(study.seed, unit)))[::_FOLDS])
    return {record_id for record_id, unit in study.unit_of.items() if unit in held}


def _is_less_safe(before: Headline, after: Headline) -> bool:
    """More merges must not be bought with a clearly higher share of false ones."""
    return (after.false_merge_rate.value or 0) > (before.false_merge_rate.value or 0) + 0.02


def _summary(study: Study, before: Headline, after: Headline, gained: bool) -> str:
    def counts(headline: Headline) -> list[str]:
        return [f"{rate.count:,.0f} of {rate.total:,} ({rate.shown})" for rate in headline]

    (false_before, right_before), (false_after, right_after) = counts(before), counts(after)
    seen = (
        f"On the held-out {'groups' if study.dataset.groups else 'pairs'}, false merges went from {false_before} to "
        f"{false_after}, and repeats merged from {right_before} to {right_after}."
    )
    if gained:
        return f"The adapter gains. {seen} These are counts, not a bound; audit the store to bound the rate."
    return (
        f"No gain, so the adapter is left out and the policy stays {study.policy.label}. {seen} A gain takes "
        f"{_LEAST_GAIN} more right merges, and {MISSES_PER_FALSE_MERGE} more for each added false one."
    )
