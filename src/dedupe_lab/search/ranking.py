"""Ranks records by vectors and lexical evidence together, weighted to suit the query."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.search.lexical import Postings, character_terms, word_terms


class Blend(NamedTuple):
    vectors: float
    characters: float
    words: float
    body: float = 0.0


# Pasted steps share their exact wording with what they seek; a question shares its meaning and a few rare words.
BLENDS = {
    "natural_language": Blend(0.55, 0.25, 0.2),
    "steps": Blend(0.12, 0.0, 0.33, 0.55),
    "like": Blend(0.4, 0.4, 0.2),
}
# For pasted steps, this many records get this share of their score from how their steps line up with the query's.
RERANKED, ALIGNMENT = 30, 0.6


@dataclass(frozen=True)
class Ranker:
    vectors: Vectors
    characters: Postings
    words: Postings
    # The characters of a record's body alone, for queries that are a piece of one.
    body: Postings

    @classmethod
    def of(cls, texts: Sequence[str], bodies: Sequence[str], vectors: Vectors) -> "Ranker":
        read = ((character_terms, texts), (word_terms, texts), (character_terms, bodies))
        return cls(vectors, *(Postings.of([terms(text) for text in some]) for terms, some in read))

    def evidence(self, text: str, vector: Vectors) -> NDArray[np.float64]:
        """Four cosines for every record, in the order of `Blend`. A blend is their weighted sum."""
        runs = character_terms(text)
        asked = ((self.characters, runs), (self.words, word_terms(text)), (self.body, runs))
        return np.stack([self.vectors @ vector, *(p.cosines(terms, len(self.vectors)) for p, terms in asked)], axis=1)


def best(scores: NDArray[np.float64], allowed: NDArray[np.bool_], count: int) -> list[int]:
    """Every record is scored, so a filter cannot lose one. Ties go to the oldest."""
    places = np.flatnonzero(allowed)
    return [int(place) for place in places[np.argsort(-scores[places].round(6), kind="stable")[:count]]]
