"""Tells a value that the tester made up from one of the program's own words, such as a role, a state or a format.

training/README.md describes the weights. Each word has one for standing in a value, and one for standing beside it.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from dedupe_lab.kinds.test_case.renaming import Change, form_of
from dedupe_lab.text.words import is_content

CHOICES_FILE = Path(__file__).with_name("choices.npz")
_WORD = re.compile(r"[a-z]+")
_MOST_CHARACTERS = 80


@dataclass(frozen=True)
class Slot:
    """A value's words, the nearest word that says something on each side, and how the value is spelt."""

    words: list[str]
    beside: list[str]
    spelling: list[float]

    @classmethod
    def of(cls, before: str, value: str, after: str) -> "Slot":
        earlier, later = (
            list(filter(is_content, _WORD.findall(text.lower())))
            for text in (before[-_MOST_CHARACTERS:], after[:_MOST_CHARACTERS])
        )
        marks = any(map(str.isdigit, value)), value.isupper(), value.islower(), "." in value.strip(".")
        spelling = [1.0, min(len(value.split()), 4) / 4, *map(float, marks)]
        return cls(_WORD.findall(value[:_MOST_CHARACTERS].lower()), earlier[-1:] + later[:1], spelling)


def may_be_choice(change: Change) -> bool:
    """An outcome only follows its inputs, and no program has an address, a date or a corrected name as a word."""
    has_words = all(side.lstrip("/.")[:1].isalpha() for side in (change.old, change.new))
    is_corrected = change.old.casefold() == change.new.casefold()
    return change.is_input and has_words and not is_corrected and form_of(change.old) != "address"


def slots_of(change: Change) -> list[Slot]:
    step = change.steps[0]
    before, _, after = f"{step.text}\n{step.argument}".partition(change.old)
    return [Slot.of(before, value, after) for value in (change.old, change.new)]


def odds_of_choice(change: Change) -> float:
    """The mean of both values' log odds."""
    inside, beside, spelling = _weights()
    return fmean(
        _mean(inside, slot.words) + _mean(beside, slot.beside) + float(np.dot(spelling, slot.spelling))
        for slot in slots_of(change)
    )


def _mean(weights: dict[str, float], words: list[str]) -> float:
    return sum(weights.get(word, 0.0) for word in words) / max(1, len(words))


@cache
def _weights() -> tuple[dict[str, float], dict[str, float], list[float]]:
    with np.load(CHOICES_FILE) as saved:
        words = saved["words"].tobytes().decode().split()
        inside, beside = (dict(zip(words, saved[name].tolist(), strict=True)) for name in ("inside", "beside"))
        return inside, beside, saved["spelling"].tolist()
