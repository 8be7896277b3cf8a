"""Scores two failure patterns by their triggers. Their titles and summaries can object."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dedupe_lab.core.model import Conflict, Evidence
from dedupe_lab.text import alignment
from dedupe_lab.text.conflicts import first_difference
from dedupe_lab.text.normalize import is_placeholder, shorten
from dedupe_lab.text.passages import Passage, compare_passages, contradictions, read_passage
from dedupe_lab.text.style import Style

# A trigger with fewer content words, such as "Timeout", names a sort of failure and not what happened.
_TELLING_WORDS = 5
_ANOTHER_STORY = 0.5
# About what the encoder reads. The rest of a description is still compared on its own.
_JOINED_CHARACTERS = 1000


@dataclass(frozen=True)
class Pattern:
    """`subject` is what says what happened: the trigger, with its descriptions if it is too short to."""

    trigger: Passage
    descriptions: Mapping[str, Passage]
    subject: Passage

    @cached_property
    def synonyms(self) -> frozenset[str]:
        return self.trigger.wording.synonyms.union(*(one.wording.synonyms for one in self.descriptions.values()))


def read_pattern(fields: Mapping[str, Any], style: Style | None) -> Pattern:
    trigger = subject = read_passage(fields["trigger_condition"], style)
    texts = {name: fields[name] for name in ("title", "summary") if not is_placeholder(fields.get(name, ""))}
    descriptions = {name: read_passage(text, style) for name, text in texts.items()}
    adds_words = any(not passage.wording.content <= trigger.wording.content for passage in descriptions.values())
    if adds_words and len(trigger.wording.content) < _TELLING_WORDS:
        sentences = [
            text[:_JOINED_CHARACTERS].rstrip(".") + "." for text in (fields["trigger_condition"], *texts.values())
        ]
        subject = read_passage(" ".join(sentences), style)
    return Pattern(trigger, descriptions, subject)


def compare_patterns(ours: Pattern, theirs: Pattern, similarity: float) -> Evidence:
    evidence = compare_passages(ours.subject, theirs.subject, similarity)
    is_joined = ours.subject is not ours.trigger or theirs.subject is not theirs.trigger
    if is_joined and (conflicts := _between_triggers(ours.trigger, theirs.trigger)):
        return replace(evidence, conflicts=conflicts)
    if evidence.firm_conflict or not (ours.descriptions and theirs.descriptions):
        return evidence
    # One extractor's title may be another's summary.
    names = [(name, name) for name in ours.descriptions if name in theirs.descriptions]
    for name, their_name in names or zip(ours.descriptions, theirs.descriptions, strict=True):
        one, other = ours.descriptions[name], theirs.descriptions[their_name]
        if objection := _objection(one, ours, other, theirs):
            return replace(evidence, conflicts=(replace(objection, name=name),))
    return evidence


def _between_triggers(one: Passage, other: Passage) -> tuple[Conflict, ...]:
    """A shared title must not smooth over what the triggers themselves would be kept apart for."""
    if one.parsed.template == other.parsed.template:
        return ()
    found = tuple(contradictions(one, other))
    is_exact = any(side.parsed.style == "machine" or not any(map(str.isalpha, side.text)) for side in (one, other))
    return found or ((first_difference("machine text", one.parsed.masked, other.parsed.masked),) if is_exact else ())


def _objection(one: Passage, ours: Pattern, other: Passage, theirs: Pattern) -> Conflict | None:
    """Two descriptions contradict each other, or each brings in something that the other record never mentions."""
    if one.parsed.template == other.parsed.template:
        return None
    if firm := next((conflict for conflict in contradictions(one, other) if conflict.firm), None):
        return firm
    news = min(_share_of_news(one, ours, theirs), _share_of_news(other, theirs, ours))
    if news >= _ANOTHER_STORY:
        return Conflict("story", shorten(one.text, 60), shorten(other.text, 60), firm=False)
    return alignment.rival_words(one.wording, other.wording) if news else None


def _share_of_news(description: Passage, own: Pattern, rival: Pattern) -> float:
    """How much of a description is neither in its own trigger nor anywhere in the other record."""
    words = description.wording.content
    return len(words - own.trigger.wording.synonyms - rival.synonyms) / max(len(words), 1)
