"""The embedding stage: a parsed record with its vector, computed once and outside any lock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.model import Record, digest
from dedupe_lab.embedding.embedder import Embedder
from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.kinds.base import Kind, Profile
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.matching.policy import Policy

Queued = tuple[int, Record]


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    seq: int
    record: Record
    profile: Profile[Any]
    vector: Vectors
    unread: int
    # A record that a service refused to embed is a placeholder too: nothing is known of it, so it never merges.
    placeholder: bool = False
    refusal: str | None = None
    # Equal for two items that every judge reads alike.
    content: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "content", digest(self.record.fields, self.profile.required))

    @property
    def unread_text(self) -> str:
        return self.profile.text[len(self.profile.text) - self.unread :]


def similarities(item_vector: Vectors, others: Sequence[Vectors]) -> list[float]:
    """The one scoring function: cosine in float64, rounded to six decimals. Indexes only propose."""
    if not len(others):
        return []
    products = np.einsum("ij,j->i", np.array(others), item_vector, dtype=np.float64)
    return [min(cosine, 1.0) for cosine in products.round(6).tolist()]


def prepare_available(
    queued: Sequence[Queued], kind: Kind[Any], policy: Policy, embedder: Embedder
) -> tuple[list[Item], ServiceUnavailable | None]:
    """Items for the leading records that could be embedded, and the outage that stopped the rest."""
    profiles = [parse_record(record, kind, policy) for _, record in queued]
    encoded, outage = embedder.embed_available([profile.text for profile in profiles])
    embedded = zip(queued, profiles, encoded.vectors, encoded.unread, strict=False)
    refusals = encoded.refusals
    items = [
        Item(seq, record, profile, vector, unread, at in refusals or kind.is_placeholder(record), refusals.get(at))
        for at, ((seq, record), profile, vector, unread) in enumerate(embedded)
    ]
    return items, outage


def prepare(queued: Sequence[Queued], kind: Kind[Any], policy: Policy, embedder: Embedder) -> list[Item]:
    items, outage = prepare_available(queued, kind, policy, embedder)
    if outage:
        raise outage
    return items
