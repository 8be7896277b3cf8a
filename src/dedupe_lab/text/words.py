"""Reads a text as stemmed words, and knows which words are synonyms or opposites."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import Any, TypeVar

import regex
from Stemmer import Stemmer

from dedupe_lab.text import lexicon

_TOKEN = regex.compile(r"[\p{L}\p{N}\p{M}]+(?:(?:[_.]|(?<=\d),(?=\d))[\p{L}\p{N}\p{M}]+)*(?:\+\+|#)?|[,;:.?!](?=\s|$)")
_SYMBOL = regex.compile(
    r"[=!]==?|[<>]=|(?<= )(?:[-+*/%^&|<>]|[+*/&|<>?][+*/&|<>?.=]{1,2})(?= )|(?<=\w)[<>](?=\d)|[\p{So}≠≤≥±×÷]"
)
# "US" and "IT" are names, though they are spelt like pronouns.
_ACRONYM = re.compile(r"\b(?=US\b|IT\b)(.)(.)")
# With a group for each phrase, the search would take three times as long.
_PHRASE = re.compile(rf"\b(?:{'|'.join(lexicon.PHRASES)})\b")
_WHICH_PHRASE = re.compile(r"(?:" + "|".join(f"({phrase})" for phrase in lexicon.PHRASES) + r")\b")
_REPLACEMENTS = list(lexicon.PHRASES.values())
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+")
_NEGATING_PREFIXES = ("un", "non")
PUNCTUATION = frozenset(",;:.?!")
_EMPTY: frozenset[Any] = frozenset()

Member = TypeVar("Member")


def tokens(text: str) -> list[str]:
    """Lower-case words and clause punctuation, with set phrases and contractions made uniform."""
    text = _ACRONYM.sub(r"\1.\2", text) if "US" in text or "IT" in text else text
    text = _PHRASE.sub(_replacement, text.casefold())
    text = re.sub(r"\b(\w{1,30})-free\b", r"no \1", text) if "-free" in text else text
    # By default, `regex` lets go of Python's lock for each text, and must then wait to get it back.
    return _TOKEN.findall(text.replace("won't", "will not").replace("n't", " not"), concurrent=False)


def _replacement(phrase: re.Match[str]) -> str:
    found = _WHICH_PHRASE.match(phrase.string, phrase.start())
    assert found and found.lastindex
    return _REPLACEMENTS[found.lastindex - 1]


def compact(values: Collection[Member]) -> frozenset[Member]:
    """Most of a record's sets are empty, and each would take 216 bytes. A copy of a set also has less spare room."""
    return frozenset(values) if values else _EMPTY


def symbols(text: str) -> frozenset[str]:
    """Operators and pictographs, which a model barely sees. A dash between two words is punctuation."""
    return frozenset(_SYMBOL.findall(text, concurrent=False)) - {"-", "°"}


def name_parts(name: str) -> list[str]:
    """`testReadTimeout` gives test, read, timeout."""
    return [part.casefold() for part in _CAMEL_BOUNDARY.split(name) if part]


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """Strip inflections, so that `rejects`, `rejected` and `rejecting` agree."""
    if word in lexicon.FUNCTION_WORDS or word in lexicon.NEGATIONS or not word.isalpha():
        return word
    # A stemmer keeps state, so threads must not share one.
    stemmed: str = Stemmer("english", 0).stemWord(lexicon.IRREGULAR.get(word, word))
    return stemmed if is_content(stemmed) else word


@lru_cache(maxsize=100_000)
def is_content(word: str) -> bool:
    return not (word in lexicon.FUNCTION_WORDS or word in lexicon.NEGATIONS or word in PUNCTUATION)


def _related(lines: str, split_sides: bool) -> dict[str, frozenset[str]]:
    related: defaultdict[str, set[str]] = defaultdict(set)
    for line in lines.strip().splitlines():
        sides = [{stem(word) for word in side.split()} for side in line.split(" / ")]
        for ours, theirs in (sides, sides[::-1]) if split_sides else (sides * 2,):
            for word in ours:
                related[word] |= theirs
    return {word: frozenset(others) for word, others in related.items()}


SYNONYMS = _related(lexicon.SYNONYMS, split_sides=False)
_OPPOSITES = _related(lexicon.OPPOSITES, split_sides=True)
NEGATIVE_STEMS = frozenset(map(stem, lexicon.NEGATIVE_WORDS.split())) | lexicon.NEGATIONS


@lru_cache(maxsize=100_000)
def opposites(word: str) -> frozenset[str]:
    """The stems that mean the opposite of this one, by the lexicon or by a prefix (`lock`, `unlock`)."""
    found = set(_OPPOSITES.get(word, ()))
    for prefix in _NEGATING_PREFIXES if len(word) > 2 else ():
        found.add(prefix + word)
        if word.startswith(prefix) and len(word) > len(prefix) + 2:
            found.add(word[len(prefix) :])
    for one, other in (("over", "under"), ("under", "over")):
        if word.startswith(one) and len(word) > len(one) + 2:
            found.add(other + word[len(one) :])
    return frozenset(found)


def overlap(ours: frozenset[str], theirs: frozenset[str]) -> float:
    """Dice coefficient: 1 for equal sets, 0 when nothing is shared or both are empty."""
    return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 0.0
