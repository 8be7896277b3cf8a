"""The embedding stage: a parsed record with its vector, computed once and outside any lock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.model import Record, digest
from dedupe_lab.embedding.embedder import Embedder
from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.kinds.base import Kind, Profile

Queued = tuple[int, Record]
_VECTORS_AT_ONCE = 250


@dataclass(eq=False)
class Item:
    seq: int
    record: Record
    profile: Profile[Any]
    vector: Vectors
    unread: int
    # A record that a service refused to embed is a placeholder too: nothing is known of it, so it never merges.
    placeholder: bool = False
    refusal: str | None = None

    @property
    def required(self) -> Mapping[str, str]:
        return self.profile.required

    @cached_property
    def content(self) -> str:
        """Equal for two items that every judge reads alike."""
        return digest(self.record.fields, self.profile.required)

    @property
    def unread_text(self) -> str:
        return self.profile.text[len(self.profile.text) - self.unread :]


def similarities(vector: Vectors, others: Sequence[Vectors]) -> list[float]:
    return _cosines(np.array(others), vector) if len(others) else []


def similarities_of_each(vectors: Vectors, others: Sequence[Sequence[Vectors]]) -> list[list[float]]:
    """`similarities` for many vectors, each with others of its own."""
    found = []
    for start in range(0, len(others), _VECTORS_AT_ONCE):
        some = others[start : start + _VECTORS_AT_ONCE]
        sizes, theirs = list(map(len, some)), [other for own in some for other in own]
        ours = vectors[start : start + len(some)].repeat(sizes, axis=0)
        cosines = iter(_cosines(np.array(theirs), ours) if theirs else ())
        found += [list(islice(cosines, size)) for size in sizes]
    return found


def _cosines(theirs: Vectors, ours: Vectors) -> list[float]:
    """The one scoring function: cosine in float64, rounded to six decimals. Indexes only propose."""
    cosines: list[float] = np.einsum("...j,...j", theirs, ours, dtype=np.float64).round(6).clip(max=1).tolist()
    return cosines


def embed_available(
    queued: Sequence[Queued], profiles: Sequence[Profile[Any]], kind: Kind[Any], embedder: Embedder
) -> tuple[list[Item], ServiceUnavailable | None]:
    """Items for the leading records that could be embedded, and the outage that stopped the rest."""
    encoded, outage = embedder.embed_available([profile.text for profile in profiles])
    embedded = zip(queued, profiles, encoded.vectors, encoded.unread, strict=False)
    refusals = encoded.refusals
    items = [
        Item(seq, record, profile, vector, unread, at in refusals or kind.is_placeholder(record), refusals.get(at))
        for at, ((seq, record), profile, vector, unread) in enumerate(embedded)
    ]
    return items, outage
