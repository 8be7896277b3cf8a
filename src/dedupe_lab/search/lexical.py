"""TF-IDF over hashed terms, as plain arrays: it loads in milliseconds, where importing scikit-learn takes a second."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.text import lexicon
from dedupe_lab.text.words import name_parts, stem

Terms = NDArray[np.uint32]
_MOST_CHARACTERS = 6000
_WORD = re.compile(r"[^\W_]+")
_MIXER = np.uint32(0x9E3779B1)


def character_terms(text: str) -> Terms:
    """Runs of 3 to 5 characters, across words, so that word order counts."""
    plain = f" {' '.join(text[:_MOST_CHARACTERS].casefold().split())} "
    codes = np.frombuffer(plain.encode("utf-32-le", "replace"), dtype=np.uint32)
    runs, rolling = [], codes
    for length in range(2, 6):
        rolling = rolling[:-1] * _MIXER + codes[length - 1 :]
        runs += [rolling] if length >= 3 else []
    return np.concatenate(runs)


def word_terms(text: str) -> Terms:
    """Stems and pairs of stems. A name such as `readTimeout` counts whole and in its parts."""
    written = _WORD.findall(text[:_MOST_CHARACTERS])
    stems = [stem(part) for word in written for part in name_parts(word) if part not in lexicon.FUNCTION_WORDS]
    whole = [word.casefold() for word in written if not word[1:].islower() and len(name_parts(word)) > 1]
    terms = [*stems, *whole, *map(" ".join, pairwise(stems))]
    return np.array([zlib.crc32(term.encode(errors="replace")) for term in terms], dtype=np.uint32)


@dataclass(frozen=True)
class Postings:
    """Term i is in `documents[starts[i]:starts[i + 1]]`, with those `weights`. Each document has unit length."""

    terms: Terms
    starts: NDArray[np.int64]
    documents: NDArray[np.int32]
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, texts: Sequence[Terms]) -> "Postings":
        counted = [np.unique(terms, return_counts=True) for terms in texts]
        flat = np.concatenate([terms for terms, _ in counted])
        order = np.argsort(flat, kind="stable")
        documents = np.repeat(np.arange(len(texts), dtype=np.int32), [len(terms) for terms, _ in counted])[order]
        terms, spread = np.unique(flat, return_counts=True)
        weights = 1 + np.log(np.concatenate([counts for _, counts in counted])[order], dtype=np.float32)
        weights *= np.repeat(_rarity(spread, len(texts)), spread)
        weights /= np.sqrt(np.bincount(documents, weights**2, len(texts))).astype(np.float32)[documents]
        return cls(terms, np.concatenate([[0], np.cumsum(spread)]), documents, weights)

    def cosines(self, query: Terms, size: int) -> NDArray[np.float64]:
        terms, counts = np.unique(query, return_counts=True)
        known = np.searchsorted(self.terms, terms, "right") > np.searchsorted(self.terms, terms)
        places = np.searchsorted(self.terms, terms[known])
        if not len(places):
            return np.zeros(size)
        starts, spread = self.starts[places], self.starts[places + 1] - self.starts[places]
        weights = (1 + np.log(counts[known])) * _rarity(spread, size)
        entries = np.repeat(starts - (np.cumsum(spread) - spread), spread) + np.arange(spread.sum())
        products = self.weights[entries] * np.repeat(weights / np.linalg.norm(weights), spread)
        return np.asarray(np.bincount(self.documents[entries], products, size), dtype=np.float64)


def _rarity(spread: NDArray[np.int64], size: int) -> NDArray[np.float32]:
    return np.asarray(1 + np.log((1 + size) / (1 + spread)), dtype=np.float32)
