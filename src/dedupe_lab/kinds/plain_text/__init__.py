"""Any table with a column of text: tickets, log lines, titles."""

import re

from pydantic import BaseModel

from dedupe_lab.core.model import Evidence, Record
from dedupe_lab.kinds import prose
from dedupe_lab.kinds.base import Kind, Profile
from dedupe_lab.kinds.fields import Text
from dedupe_lab.text.normalize import is_placeholder, shorten


class TextFields(BaseModel):
    text: Text


class PlainText(Kind[prose.Prose]):
    name = "text"
    schema = TextFields
    meaning_fields = ("text",)
    telltale_fields = frozenset({"text"})
    weak_conflicts = prose.WEAK_CONFLICTS
    relies_on_vectors = True

    def canonical_text(self, record: Record, version: int) -> str:
        return str(record.fields["text"])

    def title(self, record: Record) -> str:
        return shorten(_as_sentences(record.fields["text"][:1000]), 160)

    def is_placeholder(self, record: Record) -> bool:
        return all(map(is_placeholder, record.fields["text"].split("\n")))

    def profile(self, record: Record, version: int) -> Profile[prose.Prose]:
        return prose.profile_prose(_as_sentences(record.fields["text"]))

    def compare(self, ours: prose.Prose, theirs: prose.Prose, similarity: float) -> Evidence:
        return prose.compare_prose(ours, theirs, similarity)


def _as_sentences(text: str) -> str:
    """A subject must not run on into its body."""
    return re.sub(r"(?<=\w)\n(?=\n*[A-Z])", ". ", text)
