"""What a kind of record must define."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar, cast

from pydantic import BaseModel

from dedupe_lab.core.model import Evidence, Record, Value, digest
from dedupe_lab.kinds.fields import field_text, validate
from dedupe_lab.kinds.link_odds import PLAIN_PROSE, LinkOdds
from dedupe_lab.text.normalize import is_placeholder, shorten
from dedupe_lab.text.passages import Passage, compare_passages, first_signals, read_passage
from dedupe_lab.text.secrets import Masking, mask_nested_secrets
from dedupe_lab.text.style import Style

Features = TypeVar("Features")


@dataclass(frozen=True)
class Profile(Generic[Features]):
    """A parsed record.

    `text` is embedded, and `features` are what the kind compares. Records with one `fingerprint` are twins. Records
    that share one of the `keys` are compared even when their vectors are far apart. `values` are for `explain`.
    """

    text: str
    fingerprint: str
    features: Features
    keys: tuple[str, ...] = ()
    values: tuple[Value, ...] = ()
    style: Style | None = None
    # What must be equal for a merge, by name. The parsing stage fills it in from the kind's and the user's rules.
    required: Mapping[str, str] = field(default_factory=dict)
    # True where the embedded text may not show those, so that records which cannot merge can have one vector.
    is_scoped: bool = False


@dataclass(frozen=True, slots=True)
class Defaults:
    """A kind that `is_tuned` gets the shipped adapter, unless the user names a model."""

    cosine_threshold: float = 0.85
    threshold: float = 0.85
    link_threshold: float = 0.72
    min_similarity: float = 0.6
    candidates: int = 10
    text_version: int = 1
    link_odds: LinkOdds = PLAIN_PROSE
    is_tuned: bool = False


class Kind(Generic[Features]):
    """A kind of record. Subclass it, and pass the class as `kind`.

    Attributes:
        name: What policies and stores call it.
        schema: A pydantic model of its fields. Other fields are metadata.
        meaning_fields: The fields that say what a record is about. By default they are compared as one text.
        equal_fields: Records that differ in one of these never merge.
        relies_on_vectors: Whether `compare` gives the similarity as its score. If so, a group's centre counts, and
            text past the model's window is a conflict.
        revision: Raise it whenever the kind decides differently. The policy then gets a new id.
    """

    name: ClassVar[str]
    schema: ClassVar[type[BaseModel]]
    meaning_fields: ClassVar[tuple[str, ...]]
    # Evidence beside the meaning fields, which does not make a record a new revision.
    describing_fields: ClassVar[tuple[str, ...]] = ()
    # Any one of these fields marks a row as this kind.
    telltale_fields: ClassVar[frozenset[str]] = frozenset()
    id_fields: ClassVar[tuple[str, ...]] = ("id",)
    defaults: ClassVar[Defaults] = Defaults()
    text_versions: ClassVar[tuple[int, ...]] = (1,)
    revision: ClassVar[int] = 1
    equal_fields: ClassVar[tuple[str, ...]] = ()
    relies_on_vectors: ClassVar[bool] = True
    # The reason given when two records have one fingerprint.
    twins: ClassVar[str] = "the same but for incidentals"
    makes_suggestions: ClassVar[bool] = False
    # By default a key comes from the text as it was given, so that it stays the same when the masks improve.
    is_keyed_by_masked_text: ClassVar[bool] = False
    masking: ClassVar[Masking] = "marked"

    @property
    def required_fields(self) -> list[str]:
        return [name for name, field in self.schema.model_fields.items() if field.is_required()]

    @property
    def scores_by_cosine(self) -> bool:
        """Whether a pair's score is sure to be its cosine, so that a pair too far apart need not be compared."""
        return type(self).compare is Kind.compare

    def recognizes(self, field_names: Collection[str]) -> bool:
        return not self.telltale_fields.isdisjoint(field_names)

    def parse(self, row: Mapping[str, Any], record_id: str | None, origin: str) -> Record:
        """Validate a row whose field names are already slugs. Raises FieldError."""
        fields = self.complete(validate(self.schema, row))
        content_hash = digest([fields.get(name) for name in self.meaning_fields])[:32]
        metadata = {name: value for name, value in row.items() if name not in self.schema.model_fields and name != "id"}
        record_id = record_id or self.default_id(fields, content_hash)
        return Record(record_id, self.name, fields, content_hash, metadata, origin)

    def without_secrets(self, record: Record) -> Record:
        """Every record goes through this, on its way from a source or from a store. Its key stays."""
        fields, metadata = (mask_nested_secrets(dict(one), self.masking) for one in (record.fields, record.metadata))
        is_clean = fields == record.fields and metadata == record.metadata
        return record if is_clean else replace(record, fields=fields, metadata=metadata)

    def complete(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Check what spans several fields, and add the fields derived from them."""
        return fields

    def default_id(self, fields: Mapping[str, Any], content_hash: str) -> str:
        """The id of a row that has none. Empty leaves it to the reader."""
        return ""

    def told_apart(self, record: Record, known: Record, equal_fields: Sequence[str]) -> Record:
        """The record under a hash of its own, if it shares a known record's key and is another all the same.

        Two tenants may use one id, and one trace may give two patterns that have no id and differ in their titles.
        """
        names = [*self.equal_fields, *equal_fields]
        if record.id == self.default_id(record.fields, record.content_hash):
            names += self.describing_fields
        ours, theirs = ([field_text(one, name) for name in names] for one in (record, known))
        # A record that was stored before it had the field is the same one.
        is_other = any(value and other and value != other for value, other in zip(ours, theirs, strict=True))
        return replace(record, content_hash=digest(record.content_hash, ours)[:32]) if is_other else record

    def canonical_text(self, record: Record, version: int) -> str:
        return "\n".join(str(record.fields[name]) for name in self.meaning_fields if name in record.fields)

    def normalized_text(self, record: Record, version: int) -> str:
        """What the cosine policy embeds."""
        return self.canonical_text(record, version)

    def full_text(self, record: Record) -> str:
        """Everything that carries meaning, unmasked, as a person reads it."""
        return self.canonical_text(record, 1)

    def whole_text(self, record: Record) -> str:
        """What a page shows: the full text, with nothing cut, and the fields that describe the record."""
        return self.judged_text(record)

    def judged_text(self, record: Record) -> str:
        """What a user's judge reads: the full text, and below it the fields that describe the record."""
        described = (f"{name}: {text}" for name in self.describing_fields if (text := record.fields.get(name)))
        return "\n".join([self.full_text(record), *described])

    def search_text(self, record: Record) -> str:
        """What a search matches words against."""
        return self.full_text(record)

    def body_text(self, record: Record) -> str:
        """What pasted steps are matched against, if the kind has steps."""
        return ""

    def steps_of(self, record: Record) -> list[Any]:
        """The steps as JSON values, which a search index keeps for `fits`."""
        return []

    def fits(self, query: str, steps: Sequence[list[Any]]) -> list[float]:
        """How well pasted steps line up with each of these records' steps, from 0 to 1."""
        return [0.0] * len(steps)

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

    def is_placeholder(self, record: Record) -> bool:
        return all(map(is_placeholder, self.full_text(record).split("\n")))

    def profile(self, record: Record, version: int, style: Style | None) -> Profile[Any]:
        """`style` is who the user says wrote the text, or None if the kind and the text must tell."""
        passage = read_passage(self.canonical_text(record, version), style)
        return Profile(passage.text, passage.parsed.template, passage, (), passage.parsed.values, passage.parsed.style)

    def compare(self, ours: Features, theirs: Features, similarity: float) -> Evidence:
        """Score two records that are not twins, from their profiles' features and the cosine of their vectors."""
        return compare_passages(cast(Passage, ours), cast(Passage, theirs), similarity)

    def first_signals(self, ours: Features, theirs: Features) -> Iterable[tuple[str, float]]:
        """Some of the signals that `compare` would give. It is asked only of a kind that `scores_by_cosine`."""
        return first_signals(cast(Passage, ours), cast(Passage, theirs))
