"""Fits the scorer: a logistic regression over the evidence that the guarded policy already gathers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dedupe_lab.core.model import Evidence
from dedupe_lab.evaluation.labels import Pair
from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.policy import Scorer, scorer_signals

_REGULARIZATION = 1.0
_FEWEST_EXAMPLES = 80
_FEWEST_OF_EACH = 20


@dataclass(frozen=True)
class Example:
    ids: tuple[str, str]
    evidence: Evidence
    same: bool


def group_examples(study: Study) -> Iterator[Example]:
    """Each labelled record against the shortlisted members of each true group: what the scorer will really be asked."""
    truth = study.dataset.groups
    for shortlist in study.replayer.shortlists(study.policy):
        item = shortlist.item
        if item.record.id not in truth or shortlist.exact:
            continue
        by_group = defaultdict(list)
        for other, _ in shortlist.candidates:
            by_group[truth.get(other.record.id, other.seq)].append((other, study.evidence(item, other)))
        for group, members in by_group.items():
            other, evidence = max(members, key=lambda pair: (not pair[1].conflicts, pair[1].score))
            yield Example((item.record.id, other.record.id), evidence, group == truth[item.record.id])


def pair_examples(study: Study, pairs: Sequence[Pair]) -> list[Example]:
    named = study.item_named
    return [Example((pair.a, pair.b), study.evidence(named[pair.a], named[pair.b]), pair.same) for pair in pairs]


def enough_for_scorer(examples: Sequence[Example]) -> bool:
    same = sum(example.same for example in examples)
    return len(examples) >= _FEWEST_EXAMPLES and min(same, len(examples) - same) >= _FEWEST_OF_EACH


def fit_scorer(examples: Sequence[Example]) -> Scorer:
    from sklearn.linear_model import LogisticRegression

    signals = [scorer_signals(example.evidence) for example in examples]
    names = sorted({name for row in signals for name in row})
    matrix = np.array([[row.get(name, 0.0) for name in names] for row in signals])
    # A floor on the scale keeps a rare flag from being blown up into a decisive one.
    centre, scale = matrix.mean(axis=0), np.maximum(matrix.std(axis=0), 0.1)
    model = LogisticRegression(C=_REGULARIZATION, max_iter=2000)
    conflicts = np.array([name.startswith("conflict: ") for name in names])
    weights = model.fit((matrix - centre) / scale, [example.same for example in examples]).coef_[0] / scale
    # A conflict that the labels happen to favour must still never count for a merge.
    if (favoured := conflicts & (weights > 0)).any():
        matrix[:, favoured] = centre[favoured] = 0
        weights = model.fit((matrix - centre) / scale, [example.same for example in examples]).coef_[0] / scale
        weights[conflicts] = np.minimum(weights[conflicts], 0)
    return Scorer(
        intercept=round(float(model.intercept_[0] - weights @ centre), 4),
        weights={name: round(float(weight), 4) for name, weight in zip(names, weights, strict=True)},
    )


def easier_than_candidates(study: Study, pairs: Sequence[Pair]) -> str | None:
    """Random pairs are far apart, so they cannot show where a threshold starts to merge look-alikes."""
    different = [example.evidence.similarity for example in pair_examples(study, pairs) if not example.same]
    closest = [d.similarity for d in study.decisions if d.match is None and d.similarity is not None]
    if not closest:
        return None
    if not different:
        return "No pair is labelled not_dup, so the labels cannot show where merges turn false."
    if np.quantile(different, 0.75) >= np.quantile(closest, 0.25):
        return None
    return (
        f"The imported pairs are easier than real merge candidates: the not_dup pairs have a median similarity of "
        f"{np.median(different):.2f}, and records kept apart have {np.median(closest):.2f} to their nearest neighbour."
    )
