"""Turns a pair's signals into the log odds that the two are one. training/README.md describes the weights."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

WEIGHTS_FILE = Path(__file__).with_name("chances.json")
BIAS = "bias"

# Each has a logistic regression of its own, since what speaks for one speaks against another: a scenario that was
# edited keeps its words, and one that a second author wrote does not.
Question = Literal["renamed", "in doubt", "edited", "worth a look", "reworded"]


@cache
def _weights() -> dict[str, dict[str, float]]:
    weights: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_bytes())
    return weights


def odds(question: Question, signals: Mapping[str, float]) -> float:
    return sum(weight * (1.0 if name == BIAS else signals[name]) for name, weight in _weights()[question].items())
