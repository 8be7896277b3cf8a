"""Any table with a column of text: tickets, log lines, titles."""

import re
from dataclasses import replace

from pydantic import BaseModel

from dedupe_lab.core.model import Record
from dedupe_lab.kinds.base import Defaults, Kind, Profile
from dedupe_lab.kinds.fields import Text
from dedupe_lab.text.normalize import shorten, without_colours
from dedupe_lab.text.passages import Passage
from dedupe_lab.text.style import Style


class TextFields(BaseModel):
    text: Text


class PlainText(Kind[Passage]):
    name = "text"
    schema = TextFields
    meaning_fields = ("text",)
    revision = 2
    telltale_fields = frozenset({"text"})
    defaults = Defaults(link_threshold=0.58, min_similarity=0.55, is_tuned=True)

    def title(self, record: Record) -> str:
        return shorten(_as_sentences(record.fields["text"][:1000]), 160)

    def profile(self, record: Record, version: int, style: Style | None) -> Profile[Passage]:
        text = record.fields["text"]
        profile = super().profile(replace(record, fields={"text": _as_sentences(text)}), version, style)
        if "\n" not in text or profile.style == "machine":
            return profile
        lines = tuple(filter(str.strip, without_colours(text).split("\n")))
        return replace(profile, features=replace(profile.features, lines=lines))


def _as_sentences(text: str) -> str:
    """A subject must not run on into its body."""
    return re.sub(r"(?<=\w)\n(?=\n*[A-Z])", ". ", without_colours(text))
