"""A text prepared for word-level comparison. Built once a record."""

import re
from dataclasses import dataclass
from itertools import takewhile
from sys import intern

from dedupe_lab.text import lexicon
from dedupe_lab.text.words import NEGATIVE_STEMS, PUNCTUATION, SYNONYMS, compact, is_content, name_parts, stem, tokens

_EXCEPTION = re.compile(
    r"\b[A-Z]\w{1,80}(?:Error|Exception|Fault|Warning|Timeout|Denied|Refused|NotFound|Exceeded)\b"
    r"|\b(?:E[A-Z]{4,14}|SIG[A-Z]{3,6})\b"
)
_CAMEL_CASE = re.compile(r"\b[A-Z][a-z]{1,30}(?:[A-Z][a-z]{1,30}){1,9}\b")
_FILLERS = lexicon.OTHER_FUNCTION_WORDS - {"is", "are", "was", "were", "be", "been", "than"}
# "Not yet" goes on to what it denies.
_CLAUSE_OPENERS = lexicon.CLAUSE_OPENERS - {"yet"}
_SHOUTED_WORDS = frozenset("ERROR ERRORS EMPTY EMAIL EVENT EVERY EXPIRED EXPORT ENABLED EXISTS SIGNAL SIGNED".split())
_IDENTIFIER = re.compile(
    r"`([^`\s]{2,80})`"
    r"|(?<![\w./-])(--[a-z][\w-]{1,60}|/[A-Za-z][\w./-]{2,200}(?<!\.)"
    r"|[A-Za-z][A-Za-z0-9]{1,60}(?:[_.][A-Za-z][A-Za-z0-9]{0,60}){1,12}|[A-Za-z][a-z]{1,30}(?:[A-Z][a-z0-9]{1,30}){1,9})"
)


@dataclass(frozen=True, slots=True)
class Wording:
    """`stems` and `written` are parallel: each word as it is compared and as it is shown."""

    stems: tuple[str, ...]
    written: tuple[str, ...]
    content: frozenset[str]
    synonyms: frozenset[str]
    negated: frozenset[str]
    negatives: frozenset[str]
    # The stems without auxiliaries and adverbs, but with the "was" and "by" that mark a passive.
    skeleton: tuple[str, ...]
    # The content words of a "because" clause.
    cause: tuple[str, ...]
    # The words within names such as NullPointerException.
    spelled_out: frozenset[str]
    function_words: frozenset[str]

    def show(self, word: str) -> str:
        return self.written[self.stems.index(word)]


def read_wording(text: str) -> Wording:
    words = tokens(text)
    written = tuple([intern(word) for word in words if word not in lexicon.ARTICLES])
    stems = tuple(map(stem, written))
    content = compact(set(filter(is_content, stems)))
    spelled_out = compact([stem(part) for name in _CAMEL_CASE.findall(text) for part in name_parts(name)])
    synonyms = set(content).union(spelled_out, *[SYNONYMS[word] for word in content if word in SYNONYMS])
    negatives = NEGATIVE_STEMS.intersection(stems)
    return Wording(
        stems,
        written,
        content,
        content if synonyms == content else compact(synonyms),
        compact(() if negatives.isdisjoint(lexicon.NEGATIONS) else _negated(stems)),
        compact(negatives),
        tuple([word for word in stems if word not in _FILLERS]),
        _cause(stems),
        spelled_out,
        compact(lexicon.FUNCTION_WORDS.intersection(words)),
    )


def _cause(stems: tuple[str, ...]) -> tuple[str, ...]:
    if "because" not in stems:
        return ()
    clause = takewhile(lambda word: word not in PUNCTUATION, stems[stems.index("because") + 1 :])
    return tuple(dict.fromkeys(filter(is_content, clause)))


def _negated(stems: tuple[str, ...]) -> frozenset[str]:
    """The first two content words after a negation, within its phrase. A word that is also affirmed is left out."""
    negated: set[str] = set()
    affirmed: set[str] = set()
    reach = 0
    for word in stems:
        if word in lexicon.NEGATIONS:
            reach = 2
        elif word in PUNCTUATION or word in _CLAUSE_OPENERS or (reach == 1 and word in lexicon.PREPOSITIONS):
            reach = 0
        elif is_content(word):
            (negated if reach else affirmed).add(word)
            reach = max(0, reach - 1)
    return frozenset(negated - affirmed or negated)


def exception_types(text: str) -> frozenset[str]:
    """Exception classes, errno names and signal names."""
    return frozenset(_EXCEPTION.findall(text)) - _SHOUTED_WORDS


def identifiers(text: str) -> frozenset[str]:
    """Names written as code: snake_case, camelCase, dotted names, paths, flags and anything in backticks."""
    names = (quoted or bare for quoted, bare in _IDENTIFIER.findall(text))
    return frozenset(name for name in names if not _EXCEPTION.search(name))
