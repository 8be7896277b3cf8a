"""One step, taken apart into its phrase and the values that fill it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import itemgetter

import numpy as np
import regex
from rapidfuzz.distance import Indel

from dedupe_lab.kinds.test_case.meanings import Vector, shipped_meanings, terms, unit
from dedupe_lab.text import lexicon
from dedupe_lab.text.normalize import plain_punctuation
from dedupe_lab.text.values import parse
from dedupe_lab.text.wording import Wording, read_wording
from dedupe_lab.text.words import symbols

SLOT = "…"
PHASES = ("setup", "action", "assertion")
_MARKED = (
    r""""[^"]*"|(?<!\w)'[^']*'(?!\w)|`[^`]*`|<[^<>\s][^<>]{0,79}>|(?<!\S)(?:https?://|[\w.+-]{1,64}@)\S*\w"""
    r"|(?<!\S)[./~]{0,3}[A-Za-z][\w-]{0,80}(?:[./][\w-]{2,80}){1,12}(?!\w)|(?<![\w-])-?[$€£¥]?\d+(?:[-.,:/]\d+)*%?(?!\w)"
)
_VALUE = re.compile(f"({_MARKED})")
# In English a capital marks a name. Other languages may give every noun one.
_VALUE_OR_NAME = re.compile(
    rf"({_MARKED}|(?<![\w-])(?!(?:The|An|My|It|No|Not)\b)[A-Z][a-z]+(?: [A-Z][a-z]+)*(?![\w-]))"
)
_ENGLISH_KEYWORDS = frozenset({"given", "when", "then", "and", "but"})
_SPACES = re.compile(r"\s+")
_SENTENCE_MARK = re.compile(r"(?<=[^\s.])[.,:;](?=\s|$)")
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
_ARGUMENT_WORDS = 2000
_ARGUMENT_CHARACTERS = 1500
# Other numbers in a step may be example data.
_CODES = frozenset({"status code", "exit code", "service port"})
# Example data says less about a step than its phrase does.
DETAIL_WEIGHT = 0.5


@dataclass(frozen=True)
class Step:
    """Most steps are never compared, so all but the template and the values is worked out on demand.

    Attributes:
        argument: Its table or doc string.
        pieces: The text, cut so that every second piece is a value with its quotes.
        template: The phrase with a slot for each value, without "the" and its punctuation.
        values: What fills the slots, without quotes.
    """

    keyword: str = field(compare=False)
    text: str
    argument: str
    phase: str
    pieces: tuple[str, ...]
    template: str
    values: tuple[str, ...]

    @cached_property
    def shape(self) -> tuple[str, int, bool]:
        """A phrase may hold the slot's own character, so the values are counted."""
        return self.template, len(self.values), bool(self.argument)

    @cached_property
    def content(self) -> tuple[str, tuple[str, ...], str]:
        """Equal for steps that do the same."""
        return self.template, self.values, self.argument

    @property
    def argument_lines(self) -> list[str]:
        """As they are written in a .feature file."""
        lines = self.argument.splitlines()
        return lines if all(line.startswith("| ") for line in lines) else ['"""', *lines, '"""']

    @property
    def as_written(self) -> str:
        return "\n  ".join([self.keyword + self.text, *self.argument_lines])

    @cached_property
    def words(self) -> tuple[str, ...]:
        return words_of(self.text) + words_of(self.argument)[:_ARGUMENT_WORDS]

    @cached_property
    def wording(self) -> Wording:
        return read_wording(self.text)

    @cached_property
    def codes(self) -> frozenset[tuple[str, str]]:
        facts = parse(self.text.replace('"', ""), "machine").facts if any(map(str.isdigit, self.text)) else ()
        # A voucher and a door have codes too.
        wanted = _CODES | {"error code"} if "error" in self.words else _CODES
        return frozenset(fact for fact in facts if fact[0] in wanted) | {("symbol", s) for s in symbols(self.text)}

    @cached_property
    def phrase_terms(self) -> tuple[str, ...]:
        """A command in backticks says what the step does, so it counts as phrase."""
        return terms(" ".join(piece for at, piece in enumerate(self.pieces) if at % 2 == 0 or piece[0] == "`"))

    @cached_property
    def detail_terms(self) -> tuple[str, ...]:
        details = [piece for piece in self.pieces[1::2] if piece[0] != "`"]
        return tuple(dict.fromkeys(terms(" ".join([*details, self.argument[:_ARGUMENT_CHARACTERS]]))))

    @cached_property
    def negations(self) -> int:
        return sum(term in lexicon.NEGATIONS for term in self.phrase_terms)

    @cached_property
    def vector(self) -> Vector:
        return shipped_meanings().sum(self.phrase_terms) + DETAIL_WEIGHT * shipped_meanings().sum(self.detail_terms)

    @cached_property
    def direction(self) -> Vector:
        return unit(self.vector)


def step_cosines(ours: Sequence[Step], theirs: Sequence[Step]) -> Vector:
    """A row for each of our steps, and a column for each of theirs."""
    return np.array([step.direction for step in ours]) @ np.array([step.direction for step in theirs]).T


def closest_in_words(step: Step, others: Sequence[Step]) -> tuple[float, Step]:
    """The share of words in one order, and the first of the others that has it."""
    return max(((Indel.normalized_similarity(step.words, other.words), other) for other in others), key=itemgetter(0))


def is_english(keyword: str) -> bool:
    return keyword.strip().casefold() in _ENGLISH_KEYWORDS


def words_of(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


# Suites repeat their steps, so most are read once.
@lru_cache(maxsize=50_000)
def read_step(keyword: str, text: str, phase: str, argument: str) -> Step:
    pieces = (_VALUE_OR_NAME if is_english(keyword) else _VALUE).split(plain_punctuation(text).strip())
    pieces[::2] = [_SPACES.sub(" ", piece) for piece in pieces[::2]]
    values = tuple(piece[1:-1] if piece[0] in "\"'`" else piece for piece in pieces[1::2])
    return Step(keyword, "".join(pieces), argument, phase, tuple(pieces), _template(SLOT.join(pieces[::2])), values)


@lru_cache(maxsize=20_000)
def _template(phrase: str) -> str:
    """Only "the", a sentence's first capital and its punctuation go. `-V`, `ADMIN` and `.env` stay as they are."""
    words = _SENTENCE_MARK.sub("", phrase[:1].lower() + phrase[1:]).split()
    return " ".join("a" if word == "an" else word for word in words if word != "the")
