"""Failure patterns extracted from LLM traces. Their groups are suggestions."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel

from dedupe_lab.core.model import SEVERITIES, SUGGESTION_TYPES, Evidence, Record, digest
from dedupe_lab.kinds.base import Defaults, Kind, Profile
from dedupe_lab.kinds.failure_pattern.comparison import Pattern, compare_patterns, read_pattern
from dedupe_lab.kinds.fields import Share, Slug, Text, one_of
from dedupe_lab.text.normalize import is_placeholder, shorten
from dedupe_lab.text.passages import first_signals
from dedupe_lab.text.style import Style


class PatternFields(BaseModel):
    failure_type: Slug
    trigger_condition: Text
    source_trace_id: Text
    title: Text | None = None
    summary: Text | None = None
    severity: Annotated[str, one_of(SEVERITIES)] = "medium"
    confidence: Share = None
    reproduction_context: Any = None
    type: Annotated[str, one_of(SUGGESTION_TYPES)] | None = None


class FailurePattern(Kind[Pattern]):
    name = "failure_pattern"
    schema = PatternFields
    meaning_fields = ("failure_type", "trigger_condition")
    describing_fields = ("title", "summary")
    telltale_fields = frozenset({"trigger_condition", "failure_type"})
    id_fields = ("id", "pattern_id")
    defaults = Defaults(link_threshold=0.58, min_similarity=0.55, is_tuned=True)
    equal_fields = ("failure_type",)
    makes_suggestions = True

    @property
    def scores_by_cosine(self) -> bool:
        return type(self).compare is FailurePattern.compare

    def default_id(self, fields: Mapping[str, Any], content_hash: str) -> str:
        return f"{fields['source_trace_id']}-{content_hash[:8]}"

    def canonical_text(self, record: Record, version: int) -> str:
        return f"{record.fields['failure_type']}: {record.fields['trigger_condition']}"

    def title(self, record: Record) -> str:
        return shorten(record.fields.get("title") or record.fields["trigger_condition"], 160)

    def is_placeholder(self, record: Record) -> bool:
        return is_placeholder(record.fields["trigger_condition"])

    def profile(self, record: Record, version: int, style: Style | None) -> Profile[Pattern]:
        pattern = read_pattern(record.fields, style)
        passages = [pattern.trigger, *pattern.descriptions.values()]
        return Profile(
            text=f"{record.fields['failure_type']}: {pattern.subject.text}",
            fingerprint=digest([passage.parsed.template for passage in passages]),
            features=pattern,
            values=tuple(value for passage in passages for value in passage.parsed.values),
            style=pattern.subject.parsed.style,
        )

    def compare(self, ours: Pattern, theirs: Pattern, similarity: float) -> Evidence:
        return compare_patterns(ours, theirs, similarity)

    def first_signals(self, ours: Pattern, theirs: Pattern) -> Iterable[tuple[str, float]]:
        return first_signals(ours.subject, theirs.subject)
