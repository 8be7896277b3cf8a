"""The keys under which twins, and other records worth comparing, are found without a vector search."""

import hashlib
from dataclasses import dataclass

from dedupe_lab.matching.items import Item


@dataclass(frozen=True, slots=True)
class Keys:
    fingerprint: int
    text: int
    # Only a record that a person split off is filed under this one, so that its later copies follow it.
    copy: int
    shared: tuple[int, ...]

    @property
    def filed(self) -> tuple[int, ...]:
        return self.fingerprint, self.text, *self.shared


def keys_of(item: Item) -> Keys:
    """Records that may not merge share no key, so that one tenant's records do not crowd out another's."""
    profile = item.profile
    scope = repr(sorted(profile.required.items()))
    return Keys(
        _hash("fingerprint", profile.fingerprint),
        _hash("text", scope + profile.text),
        _hash("copy", item.record.content_hash + profile.fingerprint),
        tuple(dict.fromkeys(_hash("shared", scope + key) for key in profile.keys)),
    )


def _hash(space: str, text: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{space} {text}".encode(), digest_size=8).digest(), signed=True)
