"""What a kind of record must define."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel

from dedupe_lab.core.model import Conflict, Evidence, Record, digest
from dedupe_lab.kinds.fields import validate
from dedupe_lab.text.normalize import shorten

Features = TypeVar("Features")


@dataclass(frozen=True, slots=True)
class Profile(Generic[Features]):
    """A record as the guarded policy sees it.

    `text` is embedded. Records with one `fingerprint` differ in incidental values alone. Records that share one of
    the `keys` are compared even when their vectors are far apart.
    """

    text: str
    fingerprint: str
    features: Features
    keys: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Defaults:
    cosine_threshold: float = 0.85
    threshold: float = 0.85
    link_threshold: float = 0.72
    min_similarity: float = 0.6
    candidates: int = 10
    text_version: int = 1


class Kind(ABC, Generic[Features]):
    name: ClassVar[str]
    schema: ClassVar[type[BaseModel]]
    meaning_fields: ClassVar[tuple[str, ...]]
    # Any one of these fields marks a row as this kind.
    telltale_fields: ClassVar[frozenset[str]]
    id_fields: ClassVar[tuple[str, ...]] = ("id",)
    defaults: ClassVar[Defaults] = Defaults()
    text_versions: ClassVar[tuple[int, ...]] = (1,)
    # Raise this when `profile` changes: stores then derive their vectors and keys again.
    profile_revision: ClassVar[int] = 1
    # Conflicts that a rewording can also cause. They block a match with that member, not with its whole group, and a
    # calibrated scorer weighs them. Any other conflict always blocks.
    weak_conflicts: ClassVar[frozenset[str]] = frozenset()
    # True when `compare` gives the similarity as its score. False when it reads the whole record to score it, so that
    # the model's window hides nothing from it.
    relies_on_vectors: ClassVar[bool] = False
    # The reason given when two records have one fingerprint.
    twins: ClassVar[str] = "the same but for incidentals"
    makes_suggestions: ClassVar[bool] = False

    def recognizes(self, field_names: Collection[str]) -> bool:
        return not self.telltale_fields.isdisjoint(field_names)

    def parse(self, row: Mapping[str, Any], record_id: str | None, origin: str) -> Record:
        """Validate a row whose field names are already slugs. Raises FieldError."""
        fields = self.complete(validate(self.schema, row))
        content_hash = digest([fields.get(name) for name in self.meaning_fields])[:32]
        metadata = {name: value for name, value in row.items() if name not in self.schema.model_fields and name != "id"}
        record_id = record_id or self.default_id(fields, content_hash)
        return Record(record_id, self.name, fields, content_hash, metadata, origin)

    def complete(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Check what spans several fields, and add the fields derived from them."""
        return fields

    def default_id(self, fields: Mapping[str, Any], content_hash: str) -> str:
        """The id of a row that has none. Empty leaves it to the reader."""
        return ""

    @abstractmethod
    def canonical_text(self, record: Record, version: int) -> str: ...

    def normalized_text(self, record: Record, version: int) -> str:
        """What the cosine policy embeds."""
        return self.canonical_text(record, version)

    def full_text(self, record: Record) -> str:
        """Everything that carries meaning, unmasked, as a person reads it."""
        return self.canonical_text(record, 1)

    def search_text(self, record: Record) -> str:
        """What a search matches words against."""
        return self.full_text(record)

    def body_text(self, record: Record) -> str:
        """What pasted steps are matched against, if the kind has steps."""
        return ""

    def meaning_text(self, record: Record, version: int) -> str:
        """What a search embeds."""
        return self.normalized_text(record, version)

    def read_query(self, query: str, version: int) -> tuple[str, str]:
        """A query's type, and the text to embed for it."""
        return "natural_language", query

    def title(self, record: Record) -> str:
        return shorten(self.full_text(record), 160)

    def facets(self, record: Record) -> dict[str, Any]:
        """Derived fields for `prepare` and for search filters."""
        return {}

    @abstractmethod
    def is_placeholder(self, record: Record) -> bool: ...

    @abstractmethod
    def profile(self, record: Record, version: int) -> Profile[Features]: ...

    @abstractmethod
    def compare(self, ours: Features, theirs: Features, similarity: float) -> Evidence: ...


def rival_values(name: str, ours: frozenset[str], theirs: frozenset[str]) -> Conflict | None:
    """A conflict when each side has a value that the other lacks. Saying less is no conflict."""
    if ours <= theirs or theirs <= ours:
        return None
    return Conflict(name, *(shorten(", ".join(sorted(only)), 80) for only in (ours - theirs, theirs - ours)))


def rival_facts(ours: frozenset[tuple[str, str]], theirs: frozenset[tuple[str, str]]) -> list[Conflict]:
    if ours == theirs or not (ours and theirs):
        return []
    found = (
        rival_values(name, *(frozenset(value for of, value in facts if of == name) for facts in (ours, theirs)))
        for name in sorted({name for name, _ in ours - theirs})
    )
    return [conflict for conflict in found if conflict]
