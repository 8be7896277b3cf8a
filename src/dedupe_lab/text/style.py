"""Tells who wrote a text. A program prints one template with new values, and a person or a model rewords freely."""

import re
from typing import Literal

from dedupe_lab.text import lexicon

# Terse text, such as a title or a short status message, could be either.
Style = Literal["machine", "terse", "prose"]

_CHARACTERS_READ = 3000
# Any one of these settles it: a log line's header, a stack frame, or a JSON object.
_PRINTED = re.compile(
    r"""(?x)
      \A\W{0,2}(?:\d{2,4}[-/.]?\w{2,3}[-/.]?\d{2,4}[T :_-]\d\d?:?\d\d?:?\d\d?|\d\d[-.]\d\d\ \d\d:\d\d:\d\d
        |\d\d:\d\d:\d\d|(?:[A-Z][a-z]{2}\ {1,2}){1,2}\d{1,2}\ \d\d:\d\d:\d\d)
    | \A.{0,60}?(?:\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL)\b|\w\[\d{1,7}\]:)
    | \A[IWEF]\d{4}\ \d\d:
    | \A\s{0,9}\{\s{0,9}"
    | \n[ \t]{1,20}(?:at\ \S{1,300}[ (:]|File\ "|/\S{1,300}:\d)
    """
)
_MACHINE_MARK = re.compile(
    r"""(?x)
      \w=[^\s=] | \[ | \{ | \w\( | \w:\w | :\ ?-?\d | \b0x[0-9a-f] | \b\d{1,3}(?:\.\d{1,3}){3}\b | -[0-9a-f]{4}-
    | (?<!\w)/\w{1,80}/ | [a-z][._]-?\d | \b[a-z]{1,30}\.[a-z]{1,30}\.[A-Za-z] | \A(?:[a-z](?=.*\d)|\S{1,60}:\ )
    """
)
_FIGURE = re.compile(r"\b\d[\d.,]*")
_CODE_NAME = re.compile(r"[a-z][A-Z]|[a-z]_[a-z]|[A-Z]_[A-Z]")
_WORD = re.compile(r"(?<![\w./=-])[^\W\d_]{1,30}(?![\w/=])")
# Log messages drop these words, and people do not.
_PROSE_WORDS = (lexicon.ARTICLES - {"s", "one", "any", "some", "each", "every"}) | frozenset(
    "i me we us you he she they them it who how what why because although though but yet when whenever while instead "
    "was were had would".split()
)
_LATIN = re.compile(r"[A-Za-z]")
_QUESTION = re.compile(
    r"(?i)\?\s*\Z|\bplease\b|\A(?:how (?:do|can|to|much|many)|what is)\b|\b(?:I|we)(?: want| need|(?: would|'d) like)\b"
)
_FIRST_VERB = re.compile(
    r"([A-Z][a-z]{1,15})(?<!ed)(?<!ing)(?<!ly)(?<![^s]s) (?:the|an?|my|our|me|us|[$€£]?\d[\d,.]*) "
)
# With no article after it, a first word is known for an order only if it is one of these.
_ORDER = re.compile(
    r"(?:Set|Change|Add|Remove|Increase|Decrease|Reduce|Raise|Lower|Extend|Move|Convert|Send|Give|Make|Keep|Show|Find"
    r"|Take|Allow|Create|Delete) (?![a-z]+(?:ed|s)\b)"
)
_NO_ORDER = lexicon.FUNCTION_WORDS | lexicon.NUMBERED | lexicon.IRREGULAR.keys() | {"error", "read", "only"}


def style_of(text: str) -> Style:
    text = text[:_CHARACTERS_READ]
    if _PRINTED.search(text):
        return "machine"
    words = [word.casefold() for word in _WORD.findall(text)]
    is_sentence = len(words) > 4 and not text[0].islower() and text.rstrip("\"')").endswith((".", "?", "!"))
    person = sum(word in _PROSE_WORDS for word in words) + is_sentence + (len(words) > 10)
    figures = len(_FIGURE.findall(text))
    # A run of figures with few words between them is a readout.
    program = len(_MACHINE_MARK.findall(text)) + (figures > 2 and len(words) < 4 * figures)
    if program + bool(_CODE_NAME.search(text)) > person:
        return "machine"
    # The word lists are English, so they cannot vouch for a rewording in another script.
    is_latin = 2 * sum(bool(_LATIN.match(word)) for word in words) > len(words)
    return "prose" if is_latin and person >= program + 2 else "terse"


def is_request(text: str) -> bool:
    """A question or an order. Its numbers and dates are what is asked for; in a report they are circumstances."""
    verb = _FIRST_VERB.match(text)
    return bool(_QUESTION.search(text) or _ORDER.match(text)) or bool(verb and verb[1].lower() not in _NO_ORDER)
