"""Fits the weights that find the cause in a log, and measures them on projects and tools that they did not see."""

import argparse
import gzip
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from dedupe_lab.kinds.ci_failure.finder import BIAS, WEIGHTS_FILE, Finder
from dedupe_lab.kinds.ci_failure.lines import Line, plain, read_lines
from dedupe_lab.kinds.ci_failure.signals import Numbers, context_signals, own_signals
from dedupe_lab.sources.ci.console import read_jobs

HERE = Path(__file__).resolve().parent
LAST_STUDIED_LETTER = "l"
MARK = ">>|"
FOLDS = 6
# A word of fewer projects or tools than this is that project's own.
LEAST_GROUPS = 3


@dataclass
class Example:
    """The output of one failed step. `group` is its project or tool."""

    group: str
    is_real: bool
    lines: list[Line]
    causes: np.ndarray
    share: float = 1.0

    @property
    def fold(self) -> int:
        return zlib.crc32(self.group.encode()) % FOLDS

    @property
    def weights(self) -> Numbers:
        """A long log counts for little more than a short one."""
        causes, others = self.causes.sum(), (~self.causes).sum()
        return self.share * np.where(self.causes, min(causes, 8) / causes, min(others, 60) / max(others, 1))


def letters(text: str) -> str:
    return " ".join(re.findall(r"[a-z]+", re.sub(r"\[[\d;]*[mK]", "", text).lower()))


def examples_in(log: str, causes: Sequence[str], group: str, is_real: bool) -> Iterator[Example]:
    marked = set(filter(None, map(letters, causes)))
    for job in read_jobs([log]):
        for step in job.failed_steps or [job.last_step]:
            lines = read_lines(step.output.take_lines())
            found = np.array([letters(line.text) in marked for line in lines], dtype=bool)
            if found.any():
                yield Example(group, is_real, lines, found)


def written_examples() -> Iterator[Example]:
    for path in sorted((HERE / "logs").glob("*.txt")):
        for text in path.read_text("utf-8").split("=====LOG ")[1:]:
            tool, *lines = text.splitlines()
            causes = [plain(line.removeprefix(MARK)) for line in lines if line.startswith(MARK)]
            yield from examples_in("".join(f"{line.removeprefix(MARK)}\n" for line in lines), causes, tool, False)


def real_examples(folder: Path) -> list[Example]:
    """The projects after the studied ones are kept for scoring."""
    found: list[Example] = []
    for row in map(json.loads, (folder / "causes.jsonl").read_text("utf-8").splitlines()):
        if row["log"][0] <= LAST_STUDIED_LETTER:
            with gzip.open(folder / row["log"], "rt", encoding="utf-8", errors="replace") as file:
                found += examples_in(file.read(), row["cause"], row["log"].split("/")[0], True)
    # One project's logs are much alike.
    sizes = Counter(example.group for example in found)
    for example in found:
        example.share = min(1, 4 / sizes[example.group])
    return found


def regression(rows: object, names: Sequence[str], examples: Sequence[Example], strength: float) -> dict[str, float]:
    model = LogisticRegression(C=strength, max_iter=3000).fit(
        rows, np.concatenate([one.causes for one in examples]), np.concatenate([one.weights for one in examples])
    )
    weights = {BIAS: model.intercept_[0], **dict(zip(names, model.coef_[0], strict=True))}
    return {name: round(float(weight), 2) for name, weight in weights.items()}


def fit_own(examples: Sequence[Example]) -> dict[str, float]:
    signals = [[own_signals(line.text) for line in example.lines] for example in examples]
    groups = defaultdict(set)
    for example, lines in zip(examples, signals, strict=True):
        for signal in set().union(*lines):
            groups[signal].add(example.group)
    table = DictVectorizer()
    rows = table.fit_transform(
        {signal: 1 for signal in line if len(groups[signal]) >= LEAST_GROUPS} for lines in signals for line in lines
    )
    weights = regression(rows, table.feature_names_, examples, 0.3)
    return {name: weight for name, weight in weights.items() if abs(weight) >= 0.03}


def fit_context(examples: Sequence[Example], unseen: Sequence[Finder]) -> dict[str, float]:
    """It learns from what the first regression says of unseen logs, since that is what it will be given."""
    signals = [context_signals(one.lines, unseen[one.fold].own_odds(one.lines)) for one in examples]
    return regression(np.vstack([np.column_stack(list(one.values())) for one in signals]), [*signals[0]], examples, 1)


def fit_folds(examples: Sequence[Example]) -> list[Finder]:
    """For each fold, a finder that has learned from the other folds."""
    rests = [[example for example in examples if example.fold != fold] for fold in range(FOLDS)]
    first = [Finder(fit_own(rest), {}) for rest in rests]
    return [Finder(finder.own, fit_context(rest, first)) for finder, rest in zip(first, rests, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="the folder of LogChunks' logs that docs/benchmarks.md describes")
    examples = [*real_examples(parser.parse_args().logs), *written_examples()]
    unseen = fit_folds(examples)
    for name, is_real in (("real", True), ("written", False)):
        part = [example for example in examples if example.is_real == is_real]
        precisions = [average_precision_score(one.causes, unseen[one.fold].chances(one.lines)) for one in part]
        print(f"{name}: average precision {np.mean(precisions):.2f} over {len(part)} steps of unseen groups")
    weights = {"own": fit_own(examples), "context": fit_context(examples, unseen)}
    WEIGHTS_FILE.write_text(json.dumps(weights, indent=0, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
