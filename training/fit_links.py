"""Fits the likelihood of links on data that the adapter did not learn from, and prints kinds/link_odds.py's values."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from families import HELD_OUT_SETS, HERE, held_out_study, read_anchors
from scenarios import HELD_OUT_SUITES, read_suites, suite_study
from sklearn.linear_model import LogisticRegression

from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.evaluation.study import Study, open_study

SAMPLES = HERE.parent / "data" / "eval"
# The samples alone give too few links, and theirs are right far more often than real data's.
STUDIED = {
    "test_cases": ("suite-sylius",),
    "ci_failures": ("ci-bump-*", "ci-defects4j-lang", "ci-defects4j-math", "ci-defects4j-chart"),
}
SIGNALS = ("score", "lead", "firm conflict", "doubtful conflict")
PROSE_SIGNALS = (*SIGNALS, "shared words", "terse")


def prose_studies(**settings: object) -> Iterator[Study]:
    yield from (held_out_study(pattern, **settings) for patterns in HELD_OUT_SETS.values() for pattern in patterns)
    # Most real collections hold few repeats, and these titles hold none.
    titles = open_study([{"id": str(at), "text": text} for at, text in enumerate(read_anchors())], **settings)
    yield Study(replace(titles.dataset, groups={r.id: r.id for r in titles.dataset.records}), titles.settings)


def fit(name: str, studies: Sequence[Study], signals: Sequence[str]) -> None:
    rows, right = [], []
    for study in studies:
        truth = study.dataset.groups
        for decision in study.replayer.decide(study.policy.changed(min_likelihood=0)):
            for link in decision.links:
                rows.append([link.evidence.signals.get(signal, 0.0) for signal in signals])
                right.append(truth[link.record_id] == truth[decision.record_id])
    model = LogisticRegression(C=10, max_iter=2000).fit(rows, right)
    weights = {signal: round(float(weight), 2) for signal, weight in zip(signals, model.coef_[0], strict=True)}
    print(f"{name}: {model.intercept_[0]:.2f}, {weights}  # {sum(right)} of {len(right)} links were right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets that docs/benchmarks.md describes")
    data = parser.parse_args().data
    fit("TUNED_PROSE", list(prose_studies()), PROSE_SIGNALS)
    fit("PLAIN_PROSE", list(prose_studies(model=DEFAULT_MODEL)), PROSE_SIGNALS)
    fit("FAST_PROSE", list(prose_studies(policy="fast")), PROSE_SIGNALS)
    for name, studied in STUDIED.items():
        folders = [SAMPLES / name, *(folder for pattern in studied for folder in sorted(data.glob(pattern)))]
        written = [suite_study(read_suites()[suite]) for suite in HELD_OUT_SUITES if name == "test_cases"]
        fit(name.upper(), [*map(open_study, folders), *written], SIGNALS)


if __name__ == "__main__":
    main()
