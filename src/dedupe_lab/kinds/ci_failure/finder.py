"""Gives each line of a log the chance that it says why the job failed. training/README.md describes the weights."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from dedupe_lab.kinds.ci_failure.lines import Line
from dedupe_lab.kinds.ci_failure.signals import Numbers, context_signals, own_signals

WEIGHTS_FILE = Path(__file__).with_name("finder.json")
BIAS = "bias: always"


@dataclass(frozen=True)
class Finder:
    """Two logistic regressions. The first reads each line alone, and the second reads it among the first's results."""

    own: Mapping[str, float]
    context: Mapping[str, float]

    def own_odds(self, lines: Sequence[Line]) -> Numbers:
        texts = [line.text for line in lines]
        sums = {text: sum(self.own.get(signal, 0.0) for signal in own_signals(text)) for text in set(texts)}
        return np.array([sums[text] + self.own[BIAS] for text in texts])

    def chances(self, lines: Sequence[Line]) -> Numbers:
        if not lines:
            return np.zeros(0)
        signals = context_signals(lines, self.own_odds(lines))
        odds = self.context[BIAS] + np.sum([self.context[name] * values for name, values in signals.items()], axis=0)
        chances: Numbers = 1 / (1 + np.exp(-odds))
        return chances


@cache
def shipped_finder() -> Finder:
    return Finder(**json.loads(WEIGHTS_FILE.read_bytes()))
