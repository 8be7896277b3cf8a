"""What the cause finder sees of a line: its own words and shape, and then its place among the others."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.kinds.ci_failure.frames import names_a_test, parse_frame
from dedupe_lab.kinds.ci_failure.lines import CHATTER, ERROR_LINE, NOT_FAILED, Line, indent, is_closing

Numbers = NDArray[np.float64]

_READ_CHARACTERS = 240
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]+")
_PATH = re.compile(r"[\w.@~:-]*[/\\][\w.@~/\\-]+")
_PLACE = re.compile(r"\w\.[A-Za-z]\w{0,5}(?:: ?\[?\d| ?\(\d+[,)]|\", line \d)|^\s+\d+:\d+ |\b[Ll]ine \d")
_LETTERS, _DIGITS = re.compile(r"[^\W\d_]+"), re.compile(r"\d+")
_VALUES = re.compile(r"\b[0-9a-f]{7,}\b|\d+")
_REACHES = (1, 3, 8, 25)


def shape_of(text: str) -> str:
    """Equal for two lines that differ only in numbers and hashes."""
    return _VALUES.sub("", text.strip())


def own_signals(text: str) -> tuple[str, ...]:
    # Long logs repeat themselves but for their numbers, and reading a line is slow.
    return _signals_of(_VALUES.sub("0", text[:_READ_CHARACTERS]))


@lru_cache(maxsize=20_000)
def _signals_of(text: str) -> tuple[str, ...]:
    bare = text.lstrip()
    words = [word.lower() for word in _WORD.findall(_PATH.sub(" ", bare))]
    outline = _DIGITS.sub("0", _LETTERS.sub("a", bare))
    marks = {
        "reports an error": ERROR_LINE.search(text),
        "closes": is_closing(text),
        "did not fail": NOT_FAILED.search(text),
        "chatter": CHATTER.match(text),
        "names a failing test": names_a_test(text),
        "names a place": _PLACE.search(text),
        "stack frame": parse_frame(text),
        "indented": bare != text,
    }
    return (
        *(f"is: {name}" for name, found in marks.items() if found),
        *dict.fromkeys(words[:14]),
        *(f"first: {word}" for word in words[:1]),
        *(f"last: {word}" for word in words[-1:]),
        *(f"starts: {outline[:length]}" for length in (1, 3)),
        f"ends: {outline[-2:]}",
    )


def context_signals(lines: Sequence[Line], own_odds: Numbers) -> dict[str, Numbers]:
    """`own_odds` are the log odds that each line is a cause, by its own signals."""
    alone = 1 / (1 + np.exp(-own_odds))
    count = len(lines)
    texts = [line.text for line in lines]
    shapes = [shape_of(text) for text in texts]
    openings = [" ".join(shape.split()[:1]) for shape in shapes]
    repeats, like_openings = Counter(shapes), Counter(openings)
    red = np.array([line.is_red for line in lines], dtype=float)
    paragraphs = np.cumsum([line.follows_blank for line in lines])
    sizes = np.bincount(paragraphs)
    paragraph_best = np.zeros(len(sizes))
    np.maximum.at(paragraph_best, paragraphs, alone)
    signals = {
        "own odds": own_odds,
        "alone": alone,
        "against the best": alone - alone.max(),
        "heading": _of_headings(texts, alone),
        "paragraph's best": paragraph_best[paragraphs],
        "paragraph's mean": (np.bincount(paragraphs, alone) / np.maximum(sizes, 1))[paragraphs],
        "paragraph's size": np.log(sizes[paragraphs]),
        "lines to the end": np.log(count - np.arange(count) + 1.0),
        "suspects after": np.log1p(np.cumsum(alone[::-1] ** 3)[::-1] - alone**3),
        "suspects before": np.log1p(np.cumsum(alone**3) - alone**3),
        "repeats": np.log([repeats[shape] for shape in shapes]),
        "like openings": np.log([like_openings[opening] for opening in openings]),
        "red": red,
        "red before": _around(red, -3).max(axis=1),
        "follows a blank": np.array([line.follows_blank for line in lines], dtype=float),
    }
    for reach in _REACHES:
        for side, near in (("before", _around(alone, -reach)), ("after", _around(alone, reach))):
            signals[f"best of {reach} {side}"] = near.max(axis=1)
            if reach > 1:
                signals[f"mean of {reach} {side}"] = near.mean(axis=1)
    return signals


def _around(values: Numbers, reach: int) -> Numbers:
    """A row for each line, with the values of so many lines after it or, if negative, before it."""
    padding = np.zeros(abs(reach))
    padded = np.concatenate([values[1:], padding] if reach > 0 else [padding, values[:-1]])
    return np.lib.stride_tricks.sliding_window_view(padded, abs(reach))


def _of_headings(texts: Sequence[str], alone: Numbers) -> Numbers:
    """The best of the lines that each line is indented under."""
    found = np.zeros(len(texts))
    above: list[tuple[int, float]] = []
    for at, text in enumerate(texts):
        depth = indent(text)
        while above and above[-1][0] >= depth:
            above.pop()
        found[at] = above[-1][1] if above else 0
        above.append((depth, max(found[at], alone[at])))
    return found
