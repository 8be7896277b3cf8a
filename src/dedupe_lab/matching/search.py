"""Ranks records by vectors and lexical evidence together, weighted to suit the query."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.matching.lexical import Postings, character_terms, word_terms


class Blend(NamedTuple):
    vectors: float
    characters: float
    words: float


# Pasted steps share their exact wording with what they seek; a question shares its meaning and a few rare words.
BLENDS = {
    "natural_language": Blend(0.55, 0.25, 0.2),
    "steps": Blend(0.1, 0.6, 0.3),
    "like": Blend(0.4, 0.4, 0.2),
}


@dataclass(frozen=True)
class Ranker:
    vectors: Vectors
    characters: Postings
    words: Postings

    @classmethod
    def of(cls, texts: Sequence[str], vectors: Vectors) -> "Ranker":
        return cls(vectors, *(Postings.of([terms(text) for text in texts]) for terms in (character_terms, word_terms)))

    def evidence(self, text: str, vector: Vectors) -> NDArray[np.float64]:
        """Three cosines for every record, in the order of `Blend`. A blend is their weighted sum."""
        size = len(self.vectors)
        lexical = self.characters.cosines(character_terms(text), size), self.words.cosines(word_terms(text), size)
        return np.stack([self.vectors @ vector, *lexical], axis=1)


def best(scores: NDArray[np.float64], allowed: NDArray[np.bool_], count: int) -> list[int]:
    """Every record is scored, so a filter cannot lose one. Ties go to the oldest."""
    places = np.flatnonzero(allowed)
    return [int(place) for place in places[np.argsort(-scores[places].round(6), kind="stable")[:count]]]
