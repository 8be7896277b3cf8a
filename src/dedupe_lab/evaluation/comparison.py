"""Compares two set-ups on the same records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dedupe_lab.core.model import Decision
from dedupe_lab.evaluation.study import Study

_FLIPS = 20_000


@dataclass(frozen=True)
class PairedTest:
    """`better` and `worse` count what only the first, or only the second, got right."""

    better: int
    worse: int
    p_value: float


def sign_flip_test(differences: Sequence[int], seed: int = 0) -> float:
    """Two-sided: how often random signs on each group's difference give a total at least this far from zero."""
    sizes = Counter(abs(difference) for difference in differences if difference)
    random = np.random.default_rng(seed)
    totals = sum((size * (2 * random.binomial(n, 0.5, _FLIPS) - n) for size, n in sizes.items()), np.zeros(_FLIPS))
    return (1 + int((np.abs(totals) >= abs(sum(differences))).sum())) / (1 + _FLIPS)


def _correct(study: Study) -> list[tuple[str, bool]]:
    if study.dataset.groups:
        return [(one.true_group, one.correct) for one in study.scored]
    group_of = {decision.record_id: decision.group_id for decision in study.decisions}
    return [
        (study.unit_of[pair.a], (group_of[pair.a] == group_of[pair.b]) == pair.same)
        for pair in study.dataset.pairs
        if not pair.was_drawn_as_a_merge
    ]


def paired_test(ours: Study, theirs: Study) -> PairedTest:
    by_unit: Counter[str] = Counter()
    signs = []
    for (unit, right), (_, other_right) in zip(_correct(ours), _correct(theirs), strict=True):
        signs.append(right - other_right)
        by_unit[unit] += signs[-1]
    return PairedTest(signs.count(1), signs.count(-1), sign_flip_test(list(by_unit.values()), ours.seed))


def changed(ours: Study, theirs: Study) -> list[tuple[Decision, Decision]]:
    """A group is named after its first record, so equal ids mean the same placement."""
    return [pair for pair in zip(ours.decisions, theirs.decisions, strict=True) if pair[0].group_id != pair[1].group_id]
