"""Reads a text into words and typed values. Nothing is erased: an incidental value keeps its text and its type."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice

import regex

from dedupe_lab.core.model import Value
from dedupe_lab.text import lexicon
from dedupe_lab.text.context import Context, Token
from dedupe_lab.text.normalize import collapse, plain_punctuation, without_colours
from dedupe_lab.text.numbers import type_of
from dedupe_lab.text.shapes import DOMAIN, SHAPES
from dedupe_lab.text.style import Style, style_of

# Stands where an incidental value stood. Unicode reserves it for a program's own use, so no text holds it.
SLOT = "\ufdd0"

# Typing is slow beside reading. Past this many, values stay in the text and must be equal.
_MOST_VALUES = 2000

_NUMBER = r"(?:(?<![^\s(\[=:<])[-+])?\d{1,3}(?:,\d{3}){1,9}(?!\d)|(?:(?<![^\s(\[=:<_])[-+])?\d{1,400}"
_TOKEN = (
    r"(?:\d{1,4}[hm]){1,2}\d{1,2}\.\d{1,9}s\b|(?:CVE|CWE)-[\d-]{2,20}|[A-Z]{1,8}-\d{3,30}(?![A-Za-z0-9])"
    rf"|(?:v?(?:{_NUMBER})(?:\.\d{{1,20}}){{0,5}}|(?=[A-Za-z]{{1,200}}\d))[A-Za-z0-9µ]{{0,400}}"
    rf"|(?i:{'|'.join(lexicon.NUMBER_WORDS)})\b|[a-f]{{8,64}}\b"
)
_RECURRING = re.compile(r"(?i)\b(?:every|each|only on|than|instead of|not) \Z")
_LONG_PERIODS = ("day", "week", "month", "year")
_ABOUT_LOGINS = re.compile(r"(?i)session|log ?(?:in|on|out)|auth|sign|password for|slice")
_UNIT = re.compile(r"[ -]?([%€£]|°[CF]?|[A-Za-zµ]+)")
_CURRENCY = re.compile(r"(?:(?<!\S)[-+])?[$€£¥₹]\Z")
_NAME = re.compile(r"[A-Za-z]{4,}(?=\d+\Z)")
_PIECE = regex.compile(r"[\w\p{M}]+|\S")
# "1 retry" and "3 retries" come from one template.
_PLURAL = re.compile(rf"({SLOT} [a-z]{{3,30}}?)(?:ies|y|s)\b")
_SLOTS = re.compile(rf"{SLOT}(?:[ ,:._/-]{{0,3}}{SLOT})+")
# "at <time>", "after <duration>", "for order <id>": the phrase says as little as its value.
_PARTICULARS = re.compile(
    rf"(?:^| )(?:[AaOo][tn]|after|for|in|within) {SLOT}(?= ?[,.;]|$| (?:and|because|after|when|while|with|the)\b)"
    rf"| (?:for|on|in) [a-z]{{2,15}} #?{SLOT}(?= (?:and|because|after|when|while|with|although)\b|[.,;]|$)"
)


@dataclass(frozen=True)
class Parsed:
    """`masked` has a SLOT for each incidental value. Two texts with one `template` are twins."""

    style: Style
    masked: str
    template: str
    values: tuple[Value, ...]

    @property
    def facts(self) -> frozenset[tuple[str, str]]:
        """The deciding values by type, such as `("status code", "409")`."""
        return frozenset((value.type, _comparable(value)) for value in self.values if not value.incidental)

    @property
    def measures(self) -> frozenset[str]:
        return _measures(self.values)

    @property
    def words_only(self) -> str:
        """Without the slots, which would make any two templated texts look alike to a model."""
        if SLOT not in self.masked:
            return self.masked
        bare = re.sub(f"#?{SLOT}", "", _PARTICULARS.sub("", self.masked))
        return re.sub(r" (?=[.,;](?: |$))", "", collapse(bare))


@cache
def _scanner(with_domains: bool) -> tuple[re.Pattern[str], list[str | None]]:
    """One pattern with a group for each shape, and each group's type. A token gets its type from its context."""
    shapes = [*SHAPES.items(), *[("host", DOMAIN)] * with_domains, (None, _TOKEN)]
    groups = "|".join(f"({shape})" for _, shape in shapes)
    return re.compile(rf"(?x)(?<![A-Za-z0-9])(?=\S)(?:{groups})"), [name for name, _ in shapes]


def parse(text: str, style: Style | None = None) -> Parsed:
    """With no `style`, the text tells."""
    text = plain_punctuation(without_colours(text))
    style = style or style_of(text)
    text = collapse(text)
    context = Context(text, style)
    values: list[Value] = []
    pieces: list[str] = []
    end = 0
    scanner, types = _scanner(style == "machine" and not context.reports_fault)
    for found in islice(scanner.finditer(text), _MOST_VALUES):
        if found.start() < end or not (located := _read(found, types[(found.lastindex or 0) - 1], context)):
            continue
        value, start, stop = located
        values.append(value)
        pieces += [text[end:start], SLOT if value.incidental else text[start:stop]]
        end = stop
    masked = _SLOTS.sub(SLOT, "".join(pieces) + text[end:])
    if not any(map(str.isalpha, masked)) and SLOT not in text:
        # A text that is nothing but values is told apart by them.
        masked, values = text, [Value(value.type, value.text) for value in values]
    template = " ".join(_PIECE.findall(_PLURAL.sub(r"\1", masked.casefold()).rstrip(".! "), concurrent=False))
    if style == "prose":
        template = " ".join([template, *(SLOT + name for name in sorted(_measures(values)))])
    return Parsed(style, masked, template, tuple(values))


def _measures(values: Iterable[Value]) -> frozenset[str]:
    """How long or how large does not matter, but "cut off at 60 s" and "cut off at 64 KB" are two faults."""
    return frozenset(value.type for value in values if value.incidental and value.type in ("duration", "size"))


def _read(found: re.Match[str], shape: str | None, context: Context) -> tuple[Value, int, int] | None:
    """The value that a match holds, with where it starts and ends."""
    (start, end), text = found.span(), context.text
    if shape in ("time", "address") and Token(context, start, end).word == "version":
        return Value("version", found[0]), start, end
    if shape == "user" and not _is_user(Token(context, start, end)):
        return None
    if shape:
        is_the_point = shape == "time" and context.style != "machine" and _asks_for_time(context, start)
        return Value(shape, found[0], not is_the_point), start, end
    token = Token(context, start, end)
    typed = ("id", True) if found[0].isalpha() and len(found[0]) > 7 and max(found[0]) < "g" else type_of(token)
    if typed is None:
        return None
    name, incidental = typed
    unit = _UNIT.match(text, end) if name in ("duration", "size", "amount", "limit") else None
    # Seconds and minutes blur into each other, but days are another order of things.
    if unit and (found[0][-1].isdigit() or found[0].isalpha()) and _is_unit(unit[1]):
        end = end if incidental and unit[1].lower().removesuffix("s") in _LONG_PERIODS else unit.end()
    if name == "number" and incidental and found[0][0] == "-" and len(found[0]) < 8:
        # The sign stays as evidence.
        start += 1
    if name in ("amount", "limit") and (currency := _CURRENCY.search(text, max(0, start - 2), start)):
        start = currency.start()
    if name == "id" and (named := _NAME.match(found[0])) and not named[0].isupper() and max(named[0].lower()) > "f":
        start += named.end()
    return Value(name, text[start:end], incidental), start, end


def _is_user(token: Token) -> bool:
    """In "permission for user update", a plain word after "user" is no name."""
    is_plain = token.text.isalpha() and token.gap == " " and not token.after.startswith((" from ", " [", "("))
    return not is_plain or token.after[1:2].isdigit() or token.context.mentions(_ABOUT_LOGINS, token.start)


def _is_unit(word: str) -> bool:
    word = word.lower()
    return word[0] == "°" or word in lexicon.UNITS or word.removesuffix("s") in lexicon.UNITS


def _asks_for_time(context: Context, start: int) -> bool:
    is_weekday = context.text[start].isalpha() and _RECURRING.search(context.text, max(0, start - 9), start)
    is_stated = context.text.endswith(" is ", 0, start)
    return context.is_request or is_stated or bool(is_weekday and "day" in context.text[start : start + 9])


def _comparable(value: Value) -> str:
    """One spelling for one value: `8K` and `8,000` are the same limit, and `503s` are status 503."""
    text = value.text.lower().replace(",", "")
    if value.type in ("status code", "version"):
        return text.strip("sv")
    text = re.sub(r"(?<=\d)[ -]|(?<=[a-z]{2})s\Z|\.0+(?!\d)", "", text)
    return re.sub(r"(?<![.\d])(\d+)k\Z", r"\g<1>000", text)
