"""Fits the weights of kinds/test_case/chances.json, and prints how well they do on suites that they did not see."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fit_meanings import build
from scenarios import HELD_OUT_SUITES, read_suites, suite_study
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import average_precision_score

from dedupe_lab.evaluation.study import Study, open_study
from dedupe_lab.kinds.test_case import meanings
from dedupe_lab.kinds.test_case.chances import BIAS, WEIGHTS_FILE
from dedupe_lab.kinds.test_case.comparison import read_pair
from dedupe_lab.kinds.test_case.signals import Signals
from dedupe_lab.kinds.test_case.signals.whole import part_signals, written_signals

FOLDS = 3
STUDIED = ("bdd-sylius", "bdd-aruba", "suite-sylius")
# The penalty on the squares of the weights.
PENALTIES = {"renamed": 0.3, "in doubt": 0.3, "edited": 1.0, "worth a look": 1.0, "reworded": 1.0}
# Where a second author put a scenario says nothing about it, and our suites only guess at it.
ABOUT_THE_FEATURE = {"feature", "same feature", "side by side", "rival features", "same steps and feature"}
# Few pairs have one shape, so they get few signals, and each may count only for (1) or against (-1) a merge.
OF_ONE_SHAPE = {
    **dict.fromkeys(("meaning of title", "names echoed", "numbers echoed", "share of values changed", "reordered"), 1),
    **dict.fromkeys(("title", "edited title", "title carried into steps", "title topics lacking, less"), -1),
    **dict.fromkeys(("title hints at a value", "names not echoed", "numbers not echoed", "names changed in part"), -1),
    **dict.fromkeys(("results changed", "numbers in another order", "extra step", "extra step is like another"), -1),
}


@dataclass(frozen=True)
class Example:
    question: str
    signals: Signals
    same: bool
    is_held_out: bool
    weight: float = 1.0


def pair_examples(study: Study, is_held_out: bool, weight: float) -> Iterator[Example]:
    """The pairs that the pipeline would ask about, and that no rule settles."""
    truth = study.dataset.groups
    for shortlist in (one for one in study.replayer.shortlists(study.policy) if not one.exact):
        for other, _ in shortlist.candidates:
            pair = shortlist.item.profile.features, other.profile.features
            same = truth[shortlist.item.record.id] == truth[other.record.id]
            reading = read_pair(*pair, screened=False)
            signals, pairing = reading.signals, reading.pairing
            if any(conflict.firm for conflict in reading.conflicts):
                continue
            if reading.question in ("renamed", "in doubt"):
                if not (reading.changes or (pairing and pairing.extra)):
                    continue
                signals = {name: signals[name] for name in OF_ONE_SHAPE}
            elif reading.question == "reworded":
                signals = {name: value for name, value in signals.items() if name not in ABOUT_THE_FEATURE}
                cheap = written_signals(*pair) | part_signals(*pair)
                yield Example("worth a look", {n: cheap[n] for n in cheap if n in signals}, same, is_held_out, weight)
            yield Example(reading.question, signals, same, is_held_out, weight)


def studied_examples(data: Path) -> list[Example]:
    return [example for name in STUDIED for example in pair_examples(open_study(data / name), False, 1)]


def written_examples(names: Sequence[str]) -> list[Example]:
    """Read with a step encoder that has not seen these suites. One that has finds their duplicates far too alike.

    It replaces the shipped encoder, so each call needs a process of its own.
    """
    suites, is_held_out = read_suites(), names == HELD_OUT_SUITES
    with TemporaryDirectory() as folder:
        if not is_held_out:
            meanings.MEANINGS_FILE = Path(folder, "meanings.npz")
            build(meanings.MEANINGS_FILE, names)
        studies = [
            (suite_study(suites[name], varied), 0.5 if varied else 1) for name in names for varied in (False, True)
        ]
        return [example for study, weight in studies for example in pair_examples(study, is_held_out, weight)]


def fit(examples: Sequence[Example]) -> dict[str, float]:
    """A logistic regression. scikit-learn's cannot hold a weight to one sign."""
    names = [name for name in examples[0].signals if all(name in example.signals for example in examples)]
    matrix = np.array([[example.signals[name] for name in names] for example in examples], dtype=float)
    centre = matrix.mean(axis=0)
    matrix = np.column_stack([np.ones(len(matrix)), matrix - centre])
    same, counts = np.array([one.same for one in examples]), np.array([one.weight for one in examples])
    penalties = np.array([0, *[PENALTIES[examples[0].question]] * len(names)])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = matrix @ weights
        value = counts @ (np.logaddexp(0, odds) - same * odds) + penalties @ weights**2
        return value, matrix.T @ (counts * (expit(odds) - same)) + 2 * penalties * weights

    signs = OF_ONE_SHAPE if set(names) == set(OF_ONE_SHAPE) else {}
    bounds = [{1: (0, None), -1: (None, 0)}.get(signs.get(name), (None, None)) for name in (BIAS, *names)]
    bias, *weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    fitted = {BIAS: bias - centre @ weights, **dict(zip(names, weights, strict=True))}
    return {name: rounded for name, weight in fitted.items() if (rounded := round(float(weight), 3))}


def report(question: str, examples: Sequence[Example]) -> None:
    tested = [one for one in examples if one.is_held_out]
    told = f"{question}: {sum(one.same for one in examples):,} of {len(examples):,} pairs are the same"
    if any(one.same for one in tested):
        weights = fit([one for one in examples if not one.is_held_out])
        odds = [sum(weight * one.signals.get(name, 1) for name, weight in weights.items()) for one in tested]
        told += f"; held-out average precision {average_precision_score([one.same for one in tested], odds):.2f}"
    print(told)


def fit_all(examples: Iterable[Example]) -> dict[str, dict[str, float]]:
    by_question = defaultdict(list)
    for example in examples:
        by_question[example.question].append(example)
    for question in sorted(by_question):
        report(question, by_question[question])
    return {question: fit(by_question[question]) for question in sorted(by_question)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets that docs/benchmarks.md describes")
    data, taught = parser.parse_args().data, [name for name in read_suites() if name not in HELD_OUT_SUITES]
    with ProcessPoolExecutor(2, max_tasks_per_child=1) as pool:
        studied = pool.submit(studied_examples, data)
        written = pool.map(written_examples, [*(taught[fold::FOLDS] for fold in range(FOLDS)), HELD_OUT_SUITES])
        weights = fit_all(chain(studied.result(), *written))
    WEIGHTS_FILE.write_text(json.dumps(weights, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
