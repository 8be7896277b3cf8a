"""Fits the weights of kinds/test_case/chances.json, and prints how well they do on suites that they did not see."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from scenarios import HELD_OUT_SUITES, read_step_families, read_suites, suite_study
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from dedupe_lab.evaluation.study import Study, open_study
from dedupe_lab.kinds.test_case.chances import BIAS, WEIGHTS_FILE
from dedupe_lab.kinds.test_case.comparison import read_pair
from dedupe_lab.kinds.test_case.phrases import may_be_same_step, without_values
from dedupe_lab.kinds.test_case.signals import Signals, part_signals, phrase_signals, written_signals
from dedupe_lab.kinds.test_case.steps import read_step

STUDIED = ("bdd-sylius", "bdd-aruba", "suite-sylius")
REGULARIZATION = {"renamed": 0.1, "edited": 0.1, "worth a look": 0.03, "reworded": 0.03, "same step": 1.0}
# Where a second author put a scenario says nothing about it, and our suites only guess at it.
ABOUT_THE_FEATURE = {"feature", "same feature", "side by side", "rival features", "same steps and feature"}
# These also count for a pair of one shape, beside the signals of its values.
ABOUT_TITLES = ("title", "acts in the background", "meaning of title", "negation in one title", "edited title")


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
            if reading.question == "renamed":
                if not (reading.changes or (pairing and pairing.extra)):
                    continue
                of_values = list(signals)[list(signals).index("names echoed") :]
                signals = {
                    name: signals[name] for name in signals if name in of_values or name.startswith(ABOUT_TITLES)
                }
            elif reading.question == "reworded":
                signals = {name: value for name, value in signals.items() if name not in ABOUT_THE_FEATURE}
                cheap = written_signals(*pair) | part_signals(*pair)
                yield Example("worth a look", {n: cheap[n] for n in cheap if n in signals}, same, is_held_out, weight)
            yield Example(reading.question, signals, same, is_held_out, weight)


def examples_of(source: str | Path) -> list[Example]:
    if isinstance(source, Path):
        return list(pair_examples(open_study(source), is_held_out=False, weight=1))
    suite, is_held_out = read_suites()[source], source in HELD_OUT_SUITES
    return [
        *pair_examples(suite_study(suite), is_held_out, 1),
        *pair_examples(suite_study(suite, True), is_held_out, 0.5),
    ]


def step_examples() -> Iterator[Example]:
    """Only the families that the step encoder did not learn show how far it can be trusted."""
    for number, family in enumerate(read_step_families()[::10]):
        steps = [
            (without_values(read_step("Given ", text, "setup", "")), at)
            for at, line in enumerate(family)
            for text in line
        ]
        for (one, meaning), (other, other_meaning) in combinations(steps, 2):
            if may_be_same_step(one, other):
                yield Example("same step", phrase_signals(one, other), meaning == other_meaning, number % 3 == 0)


def fit(examples: Sequence[Example]) -> dict[str, float]:
    names = [name for name in examples[0].signals if all(name in example.signals for example in examples)]
    matrix = np.array([[example.signals[name] for name in names] for example in examples], dtype=float)
    # A floor on the scale keeps a rare flag from being blown up into a decisive one.
    centre, scale = matrix.mean(axis=0), np.maximum(matrix.std(axis=0), 0.1)
    model = LogisticRegression(C=REGULARIZATION[examples[0].question], max_iter=2000)
    model.fit((matrix - centre) / scale, [one.same for one in examples], [one.weight for one in examples])
    weights = model.coef_[0] / scale
    fitted = {BIAS: model.intercept_[0] - weights @ centre, **dict(zip(names, weights, strict=True))}
    return {name: rounded for name, weight in fitted.items() if (rounded := round(float(weight), 3))}


def report(question: str, examples: Sequence[Example]) -> None:
    tested = [one for one in examples if one.is_held_out]
    told = f"{question}: {sum(one.same for one in examples):,} of {len(examples):,} pairs are the same"
    if any(one.same for one in tested):
        weights = fit([one for one in examples if not one.is_held_out])
        odds = [sum(weight * one.signals.get(name, 1) for name, weight in weights.items()) for one in tested]
        told += f"; held-out average precision {average_precision_score([one.same for one in tested], odds):.2f}"
    print(told)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets that docs/benchmarks.md describes")
    sources = [*(parser.parse_args().data / name for name in STUDIED), *read_suites()]
    by_question = defaultdict(list)
    with ProcessPoolExecutor(2) as pool:
        for examples in (*pool.map(examples_of, sources), step_examples()):
            for example in examples:
                by_question[example.question].append(example)
    for question in REGULARIZATION:
        report(question, by_question[question])
    weights = {question: fit(by_question[question]) for question in REGULARIZATION}
    WEIGHTS_FILE.write_text(json.dumps(weights, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
