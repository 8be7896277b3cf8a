"""Compares two pieces of free text. Machine text must be twins; prose is scored by the encoder, and can be vetoed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import regex
from rapidfuzz.distance import Indel

from dedupe_lab.core.model import Conflict, Evidence
from dedupe_lab.text import alignment, lexicon
from dedupe_lab.text.conflicts import first_difference, listed, rival_facts, rival_values
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.style import Style
from dedupe_lab.text.values import SLOT, Parsed, parse
from dedupe_lab.text.wording import Wording, exception_types, identifiers, read_wording
from dedupe_lab.text.words import PUNCTUATION, compact, overlap, symbols

# Under this share of common words, the same thing may be denied or ordered in another way, but not in few words.
_REWORDED, _FEW_WORDS = 0.6, 5
# Unrelated texts differ everywhere, and naming one place would explain nothing.
_RELATED = 0.6
# Other words with the same vector mean that the encoder did not read them, or does not know them.
_BLIND = 0.99999
_LONG_WORD = re.compile(r"\b[a-z]{4,}\b")
_METRIC_PREFIX = re.compile(r"\A(?:milli|centi|micro)")
_ACRONYM = re.compile(r"\b[A-Z][A-Z_]{1,40}(?=s?\b)(?!-?\d|-[ .,]|-\Z)")
_OTHER_SCRIPT = regex.compile(r"[^\P{L}\p{Latin}][\p{L}\p{M}]*")


@dataclass(frozen=True)
class Passage:
    """`text` is what the encoder reads. The rest is worked out on first use, since many are never compared.

    `lines` are those of a text whose lines each say something of their own, as the columns of a table do.
    """

    parsed: Parsed
    text: str
    lines: tuple[str, ...] = ()

    @cached_property
    def parsed_lines(self) -> dict[str, str]:
        """Each line without its incidental values, by what its twins share."""
        lines = (parse(line, self.parsed.style) for line in self.lines)
        return {line.template: line.masked for line in lines}

    @cached_property
    def wording(self) -> Wording:
        return read_wording(self.text)

    @cached_property
    def facts(self) -> frozenset[tuple[str, str]]:
        return compact(self.parsed.facts | {("exception", name) for name in exception_types(self.text)})

    @cached_property
    def names(self) -> frozenset[str]:
        names = {name.casefold() for name in identifiers(self.parsed.masked)}
        foreign = [] if self.text.isascii() else _OTHER_SCRIPT.findall(self.text.casefold())
        # Within English, a word in another script is a name or a quotation, which the encoder may not know.
        if foreign and 2 * sum(map(len, foreign)) < len(re.sub(r"\W", "", self.text)):
            names.update(foreign)
        return compact(names)

    @cached_property
    def symbols(self) -> frozenset[str]:
        return compact(symbols(self.text))

    @cached_property
    def terms(self) -> frozenset[tuple[str, str]]:
        """Units, acronyms and sorts of measure, which lack synonyms."""
        return compact(_terms(self.parsed, self.text))


def read_passage(text: str, style: Style | None) -> Passage:
    parsed = parse(text, style)
    return Passage(parsed, parsed.words_only or parsed.masked)


def _terms(parsed: Parsed, words: str) -> frozenset[tuple[str, str]]:
    """Machine text needs none, since any changed word keeps it apart."""
    if parsed.style == "machine":
        return frozenset()
    units = (word.removesuffix("s") for word in _LONG_WORD.findall(words))
    return frozenset(
        [
            *(("measure", name) for name in parsed.measures),
            *(("unit", unit) for unit in units if _METRIC_PREFIX.sub("", unit) in lexicon.UNITS),
            *(("acronym", name) for name in _ACRONYM.findall("" if words.isupper() else words)),
        ]
    )


def compare_passages(ours: Passage, theirs: Passage, similarity: float) -> Evidence:
    one, other = ours.wording, theirs.wording
    conflicts = [] if ours.parsed.template == theirs.parsed.template else _conflicts(ours, theirs, similarity)
    covered = sorted(len(a.content & b.synonyms) / max(len(a.content), 1) for a, b in ((one, other), (other, one)))
    signals = {
        **likeness(one, other),
        "least covered": covered[0],
        "most covered": covered[1],
        "terse": _terse(ours, theirs),
        "shared codes and names": float(bool(ours.facts & theirs.facts or ours.names & theirs.names)),
    }
    return Evidence(similarity, similarity, tuple(conflicts), "", signals)


def first_signals(ours: Passage, theirs: Passage) -> Iterator[tuple[str, float]]:
    """Those of a comparison's signals that cost little, the cheapest first."""
    yield "terse", _terse(ours, theirs)
    yield "shared words", overlap(ours.wording.content, theirs.wording.content)


def _terse(ours: Passage, theirs: Passage) -> float:
    return float("prose" not in (ours.parsed.style, theirs.parsed.style))


def likeness(one: Wording, other: Wording) -> dict[str, float]:
    return {
        "shared words": overlap(one.content, other.content),
        "same word order": Indel.normalized_similarity(one.stems, other.stems),
    }


def _conflicts(ours: Passage, theirs: Passage, similarity: float) -> list[Conflict]:
    found = contradictions(ours, theirs)
    if any(conflict.firm for conflict in found):
        return found
    styles, one, other = {ours.parsed.style, theirs.parsed.style}, ours.wording, theirs.wording
    if "machine" in styles:
        return [*found, first_difference("machine text", ours.parsed.masked, theirs.parsed.masked)]
    if styles == {"terse"} and not _same_words(ours, theirs):
        return [*found, first_difference("terse text", ours.parsed.masked, theirs.parsed.masked)]
    if similarity > _BLIND and one.content != other.content:
        return [*found, replace(first_difference("unread text", ours.text, theirs.text), firm=True)]
    rival = (alignment.rival_cause(one, other) or alignment.rival_words(one, other)) if similarity >= _RELATED else None
    return [*(found or filter(None, [rival])), *filter(None, [_outweighed_lines(ours, theirs)])]


def _outweighed_lines(ours: Passage, theirs: Passage) -> Conflict | None:
    """Where shared lines are most of two texts, their vectors agree whatever the other lines say, as with two questions
    on one passage. So the other lines of one must have no word that the other's lack."""
    if not (ours.lines and theirs.lines):
        return None
    one, other = ours.parsed_lines, theirs.parsed_lines
    shared = sum(len(one[line]) for line in one.keys() & other.keys())
    rests = [" ".join(a[line] for line in a if line not in b) for a, b in ((one, other), (other, one))]
    if shared <= max(map(len, rests)):
        return None
    here, there = map(read_wording, rests)
    if any(set(a.stems) - PUNCTUATION <= b.synonyms.union(b.stems) for a, b in ((here, there), (there, here))):
        return None
    shown = [shorten(rest.replace(SLOT, "…"), 60) for rest in rests]
    return Conflict("other lines", shown[0], shown[1], firm=False)


def contradictions(ours: Passage, theirs: Passage) -> list[Conflict]:
    """What the two texts state differently, whoever wrote them."""
    one, other = ours.wording, theirs.wording
    conflicts = rival_facts(ours.facts, theirs.facts)
    if ours.symbols != theirs.symbols and (one.content == other.content or (ours.symbols and theirs.symbols)):
        conflicts.append(
            Conflict("symbol", listed(ours.symbols - theirs.symbols), listed(theirs.symbols - ours.symbols))
        )
    judged = (
        rival_values("identifier", ours.names, theirs.names),
        alignment.negation(one, other),
        alignment.antonym(one, other),
        alignment.swapped_roles(one, other) or alignment.swapped_clauses(one, other),
    )
    is_reworded = overlap(one.content, other.content) < _REWORDED
    if not is_reworded:
        conflicts += rival_facts(ours.terms, theirs.terms)
    has_room = max(len(one.content), len(other.content)) > _FEW_WORDS
    for conflict in filter(None, judged):
        doubtful = is_reworded and has_room and conflict.name in ("negation", "roles") and "_" not in conflict.ours
        conflicts.append(replace(conflict, name=f"possible {conflict.name}", firm=False) if doubtful else conflict)
    return conflicts


def _same_words(ours: Passage, theirs: Passage) -> bool:
    """The same words, rearranged or nearly as they stand. A program would change "starting" to "started", or "to" to
    "from", and leave the order alone."""
    one, other = ours.wording, theirs.wording
    if one.content != other.content or one.negatives != other.negatives:
        return False
    first, second = (
        {word: form for word, form in zip(side.stems, side.written, strict=True) if word in side.content}
        for side in (one, other)
    )
    same_forms = all(form.rstrip("es") == second[word].rstrip("es") for word, form in first.items())
    same_direction = lexicon.DIRECTIONS.isdisjoint(one.function_words ^ other.function_words)
    return list(first) != list(second) or (same_forms and same_direction)
