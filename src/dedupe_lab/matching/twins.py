"""The keys under which twins, and other records worth comparing, are found without a vector search."""

import hashlib
from dataclasses import dataclass

from dedupe_lab.matching.items import Item


@dataclass(frozen=True, slots=True)
class Keys:
    fingerprint: int
    text: int
    # The same text among the records that this one may merge with.
    scoped_text: int
    # Only a record that a person split off is filed under this one, so that its later copies follow it.
    copy: int
    shared: tuple[int, ...]

    @property
    def filed(self) -> tuple[int, ...]:
        return self.fingerprint, self.text, *([self.scoped_text] if self.scoped_text != self.text else []), *self.shared


def keys_of(item: Item) -> Keys:
    profile = item.profile
    scope = _scope(item)
    return Keys(
        _hash("fingerprint", profile.fingerprint),
        _hash("text", profile.text),
        text_key(item, profile.text),
        _hash("copy", item.record.content_hash + profile.fingerprint),
        tuple(dict.fromkeys(_hash("shared", scope + key) for key in profile.keys)),
    )


def text_key(item: Item, text: str) -> int:
    """Finds a text among the records that meet this one's requirements, such as those of its tenant."""
    return _hash("text", _scope(item) + text)


def _scope(item: Item) -> str:
    return repr(sorted(item.profile.required.items())) if item.profile.is_scoped else ""


def _hash(space: str, text: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{space} {text}".encode(), digest_size=8).digest(), signed=True)
