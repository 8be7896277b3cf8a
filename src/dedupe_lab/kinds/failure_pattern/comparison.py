"""Scores two failure patterns by their triggers. Their titles and summaries can object."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dedupe_lab.core.model import Conflict, Evidence
from dedupe_lab.text import alignment
from dedupe_lab.text.normalize import is_placeholder, shorten
from dedupe_lab.text.passages import Passage, compare_passages, contradictions, read_passage
from dedupe_lab.text.style import Style

# A trigger with fewer content words, such as "Timeout", names a sort of failure and not what happened.
_TELLING_WORDS = 5


@dataclass(frozen=True, slots=True)
class Pattern:
    """`subject` is what says what happened: the trigger, with its descriptions if it is too short to."""

    trigger: Passage
    descriptions: Mapping[str, Passage]
    subject: Passage
    synonyms: frozenset[str]


def read_pattern(fields: Mapping[str, Any], style: Style | None) -> Pattern:
    trigger = subject = read_passage(fields["trigger_condition"], style)
    texts = {name: fields[name] for name in ("title", "summary") if not is_placeholder(fields.get(name, ""))}
    descriptions = {name: read_passage(text, style) for name, text in texts.items()}
    adds_words = any(not passage.wording.content <= trigger.wording.content for passage in descriptions.values())
    if adds_words and len(trigger.wording.content) < _TELLING_WORDS:
        sentences = [text.rstrip(".") + "." for text in (fields["trigger_condition"], *texts.values())]
        subject = read_passage(" ".join(sentences), style)
    synonyms = trigger.wording.synonyms.union(*(passage.wording.synonyms for passage in descriptions.values()))
    return Pattern(trigger, descriptions, subject, synonyms)


def compare_patterns(ours: Pattern, theirs: Pattern, similarity: float) -> Evidence:
    evidence = compare_passages(ours.subject, theirs.subject, similarity)
    if evidence.firm_conflict or not (ours.descriptions and theirs.descriptions):
        return evidence
    # One extractor's title may be another's summary.
    names = [(name, name) for name in ours.descriptions if name in theirs.descriptions]
    for name, their_name in names or zip(ours.descriptions, theirs.descriptions, strict=True):
        one, other = ours.descriptions[name], theirs.descriptions[their_name]
        if objection := _contradiction(name, one, other) or _other_story(name, one, ours, other, theirs):
            return replace(evidence, conflicts=(objection,))
    return evidence


def _contradiction(name: str, one: Passage, other: Passage) -> Conflict | None:
    if one.parsed.template == other.parsed.template:
        return None
    firm = next((conflict for conflict in contradictions(one, other) if conflict.firm), None)
    found = firm or alignment.rival_words(one.wording, other.wording)
    return Conflict(name, found.ours, found.theirs, found.firm) if found else None


def _other_story(name: str, one: Passage, ours: Pattern, other: Passage, theirs: Pattern) -> Conflict | None:
    """Most of what each description adds to its own trigger is nowhere in the other record."""
    for passage, own, rival in ((one, ours, theirs), (other, theirs, ours)):
        added = passage.wording.content - own.trigger.wording.synonyms
        unknown = added - rival.synonyms
        if 2 * len(unknown) < len(passage.wording.content) or not unknown:
            return None
    return Conflict(name, shorten(one.text, 60), shorten(other.text, 60), firm=False)
