"""A record with everything that a decision needs, computed once and outside any lock."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.model import Record
from dedupe_lab.embedding.embedder import Embedder
from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.kinds.base import Kind, Profile
from dedupe_lab.matching.policy import Policy

Queued = tuple[int, Record]


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    seq: int
    record: Record
    profile: Profile[Any]
    vector: Vectors
    unread: int
    placeholder: bool = False

    @property
    def unread_text(self) -> str:
        return self.profile.text[len(self.profile.text) - self.unread :]


@dataclass(frozen=True, slots=True)
class Keys:
    """The hashes under which a member is found without a vector search."""

    fingerprint: int
    text: int
    # Only a record that a person split off is filed under this one, so that its later copies follow it.
    copy: int
    shared: tuple[int, ...]

    @property
    def filed(self) -> tuple[int, ...]:
        return self.fingerprint, self.text, *self.shared


def keys_of(item: Item) -> Keys:
    profile = item.profile
    return Keys(
        _hash("fingerprint", profile.fingerprint),
        _hash("text", profile.text),
        _hash("copy", item.record.content_hash),
        tuple(dict.fromkeys(_hash("shared", key) for key in profile.keys)),
    )


def _hash(space: str, text: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{space} {text}".encode(), digest_size=8).digest(), signed=True)


def similarities(item_vector: Vectors, others: Sequence[Vectors]) -> list[float]:
    """The one scoring function: cosine in float64, rounded to six decimals. Indexes only propose."""
    if not len(others):
        return []
    products = np.einsum("ij,j->i", np.array(others), item_vector, dtype=np.float64)
    return [min(cosine, 1.0) for cosine in products.round(6).tolist()]


def profile_for(record: Record, kind: Kind[Any], policy: Policy) -> Profile[Any]:
    if policy.rule == "guarded":
        return kind.profile(record, policy.text_version)
    text = kind.normalized_text(record, policy.text_version)
    return Profile(text, text, None)


def prepare_available(
    queued: Sequence[Queued], kind: Kind[Any], policy: Policy, embedder: Embedder
) -> tuple[list[Item], ServiceUnavailable | None]:
    """Items for the leading records that could be embedded, and the outage that stopped the rest."""
    profiles = [profile_for(record, kind, policy) for _, record in queued]
    encoded, outage = embedder.embed_available([profile.text for profile in profiles])
    items = [
        Item(seq, record, profile, vector, unread, kind.is_placeholder(record))
        for (seq, record), profile, vector, unread in zip(
            queued, profiles, encoded.vectors, encoded.unread, strict=False
        )
    ]
    return items, outage


def prepare(queued: Sequence[Queued], kind: Kind[Any], policy: Policy, embedder: Embedder) -> list[Item]:
    items, outage = prepare_available(queued, kind, policy, embedder)
    if outage:
        raise outage
    return items
