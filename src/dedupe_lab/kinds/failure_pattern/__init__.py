"""Failure patterns extracted from LLM traces. Their groups are suggestions."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel

from dedupe_lab.core.model import SEVERITIES, SUGGESTION_TYPES, Evidence, Record
from dedupe_lab.kinds import prose
from dedupe_lab.kinds.base import Defaults, Kind, Profile
from dedupe_lab.kinds.fields import Share, Slug, Text, one_of
from dedupe_lab.text.normalize import is_placeholder, shorten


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


class FailurePattern(Kind[prose.Prose]):
    name = "failure_pattern"
    schema = PatternFields
    meaning_fields = ("failure_type", "trigger_condition")
    telltale_fields = frozenset({"trigger_condition", "failure_type"})
    id_fields = ("id", "pattern_id")
    defaults = Defaults(link_threshold=0.58, min_similarity=0.55)
    weak_conflicts = prose.WEAK_CONFLICTS
    relies_on_vectors = True
    makes_suggestions = True

    def default_id(self, fields: Mapping[str, Any], content_hash: str) -> str:
        return f"{fields['source_trace_id']}-{content_hash[:8]}"

    def canonical_text(self, record: Record, version: int) -> str:
        return f"{record.fields['failure_type']}: {record.fields['trigger_condition']}"

    def title(self, record: Record) -> str:
        return shorten(record.fields.get("title") or record.fields["trigger_condition"], 160)

    def is_placeholder(self, record: Record) -> bool:
        return is_placeholder(record.fields["trigger_condition"])

    def profile(self, record: Record, version: int) -> Profile[prose.Prose]:
        return prose.profile_prose(record.fields["trigger_condition"], record.fields["failure_type"])

    def compare(self, ours: prose.Prose, theirs: prose.Prose, similarity: float) -> Evidence:
        return prose.compare_prose(ours, theirs, similarity)
