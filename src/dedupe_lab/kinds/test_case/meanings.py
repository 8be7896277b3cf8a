"""The step encoder: a vector and a weight for each word. training/README.md says what it learned from.

A text's vector is a sum, so every difference between two texts can be traced to its words, and no model has to load.
"""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import regex
from numpy.typing import NDArray

from dedupe_lab.text.words import stem, tokens

Vector = NDArray[np.float32]
MEANINGS_FILE = Path(__file__).with_name("meanings.npz")
DIMENSIONS = 128
UNKNOWN_WORD, NUMBER = "<word>", "<number>"
_PART = regex.compile(r"[\p{L}\p{M}]+|\p{N}+(?:[.,]\p{N}+)*")


def terms(text: str) -> tuple[str, ...]:
    return tuple(stem(part) for token in tokens(text) for part in _PART.findall(token))


def stand_in(term: str) -> str:
    """The entry whose weight a term outside the table takes."""
    return NUMBER if term[0].isdigit() else UNKNOWN_WORD


def own_direction(term: str) -> Vector:
    """A term outside the table is like itself and nothing else."""
    hashed = hashlib.blake2b(term.encode(errors="replace"), digest_size=DIMENSIONS // 8).digest()
    signs = np.unpackbits(np.frombuffer(hashed, dtype=np.uint8)).astype(np.float32) * 2 - 1
    return signs / np.float32(DIMENSIONS**0.5)


def unit(vectors: Vector) -> Vector:
    """Along the last axis. Zero stays zero."""
    scaled: Vector = vectors / np.maximum(np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)), np.float32(1e-9))
    return scaled


class Meanings:
    def __init__(self, names: Sequence[str], directions: NDArray[np.int8], weights: Vector) -> None:
        self._place = {name: at for at, name in enumerate(names)}
        self._directions, self._weights = directions, weights
        self._direction = lru_cache(maxsize=50_000)(self._read_direction)

    def __contains__(self, term: str) -> bool:
        return term in self._place

    def _read_direction(self, term: str) -> Vector:
        return unit(self._directions[self._place[term]].astype(np.float32)) if term in self else own_direction(term)

    def directions(self, some: Iterable[str]) -> Vector:
        return np.array(list(map(self._direction, some)), dtype=np.float32).reshape(-1, DIMENSIONS)

    def weights(self, some: Iterable[str]) -> Vector:
        return self._weights[[self._place[term if term in self._place else stand_in(term)] for term in some]]

    def sum(self, some: Sequence[str]) -> Vector:
        total: Vector = self.weights(some) @ self.directions(some)
        return total


@cache
def shipped_meanings() -> Meanings:
    with np.load(MEANINGS_FILE) as saved:
        return Meanings(saved["terms"].tobytes().decode().split("\n"), saved["directions"], saved["weights"])
