"""Gives a type to a number, or to a word with digits in it, by what stands around it."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from itertools import takewhile

from dedupe_lab.text import lexicon
from dedupe_lab.text.style import Style

# A type, and whether the value is incidental. None is an ordinary word, such as "s3" or "utf8".
Typed = tuple[str, bool] | None

_STATUSES = {str(status.value) for status in HTTPStatus} | {"499", "520", "521", "522", "524", "529"}
_STATUS_PHRASES = "|".join(sorted({status.phrase.split()[0] for status in HTTPStatus if status.value >= 400}))
# Most ports are picked at random, but these say which service it is.
_SERVICE_PORTS = frozenset(
    "21 22 25 53 80 389 443 587 636 1433 1521 2181 2379 3306 4222 5432 5672 6379 8200 9042 9092 9200 "
    "11211 27017".split()
)
_GAP = r"[\s\"':=(\[#]{0,4}"
_BEFORE = {
    "exit code": rf"(?:\bexit(?:ed|s|ing)?(?: with)?(?: non-zero)?(?: exit)?[ _]?(?:code|status|value)?|return[ _]?code"
    rf"|\brc|\bsignal){_GAP}",
    "code": r"(?:\b(?:errno|err|error|fault|reason|cause|sqlstate|hresult|hr|smtp|response|reply)"
    rf"(?:[ _]?(?:no|number))?|code|status|state|http(?:/[\d.]+)?){_GAP}",
    "reply": r"\b(?:return\w*|respond\w*|answer\w*|repl(?:ies|ied)|got|gets?|gave|gives?|receive[sd]|threw|throws"
    r"|hit|with|an?|be|was|is|expected)[ :]{1,2}",
    "limit": r"(?:(?:\b|_)(?:limit|quota|maximum|minimum|max|min|cap|capped|threshold)(?: [a-z]{1,12})?"
    r"(?: of| is| was| at| to|:|=)|(?<![-=<>])(?:<=?|>=?|[=!]=) "
    r"|\b(?:limit|maximum|minimum|at most|at least) )\s?[$€£]?",
    "bar": r"\b(?:every|than|above|below|under|over) ",
    "total": r"\d (?:out )?of ",
    "port": r"[\w\]]:|\bport[ =:\"']{1,2}",
    "line number": r"\.[a-z]{1,6}(?::\[?|\()(?:\d+[:,])?|\b(?:line|column|col)[ :]{1,2}",
    "version": r"\b(?:version|release|sdk|api level)[ :=\"']{1,3}|(?:[<>~=^]=?|@)(?<=[=^~@])(?<![a-z]=)",
}
_CUES = {name: re.compile(rf"(?i)(?:{pattern})\Z") for name, pattern in _BEFORE.items()}
_STATUS_AFTER = re.compile(rf"[ :]\(?(?:errors?\b|response|status|OK\b|{_STATUS_PHRASES})")
_LIMIT_AFTER = re.compile(
    r"(?i)[ -]?(?:(?!(?:the|an?|its|their|of|to|and|over|above|against|hit|\w{1,12}(?:ed|ing))\b)[a-z]{1,12}[ -]){0,3}"
    r"(?:limit|quota|cap|maximum)\b"
)
_HTTP = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|HTTP)\b|https?://")
_ABOUT_VERSIONS = re.compile(r"(?i)version|support|requir|compatib|deprecat|upgrad")
_WORD_BEFORE = re.compile(r"([^\W\d_]*)(\W{0,3}|_-?)\Z")
_WORD_AFTER = re.compile(r"[ -]?(%|°|[^\W\d_]*)((?:[ -][a-z]+){0,3})")
_NUMBER = re.compile(r"([-+]?\d[\d,]*(?:\.\d+)*)([A-Za-zµ]*)")
_DURATION = re.compile(r"(?:[\d.]+(?:ms|[hmsd]))+")
_DIGITS = re.compile(r"\d+")
_HEX = re.compile(r"(?i)[0-9a-f]+")
_WINDOWS_CODE = re.compile(r"(?i)0x(?:80[0-2][0-9a-f]{5}|c000[0-9a-f]{4})")
_CATALOGUED = re.compile(r"[A-Z]{1,8}[-_]?\d{3,5}[A-Z]?|(?:CVE|CWE)-[\d-]+")
_FAULT_WORDS = frozenset("error err errno fault code warning exception status failure alarm rule got threw hit".split())


@dataclass
class Context:
    """What is known of the whole text."""

    text: str
    style: Style
    is_request: bool
    # The first status in a text about HTTP is the reply's. Later numbers are sizes and times.
    status_seen: bool = False

    def mentions(self, pattern: re.Pattern[str], start: int) -> bool:
        return bool(pattern.search(self.text, max(0, start - 300), start + 100))


class Token:
    """`word` is the word before the token, and `gap` what stands between the two."""

    def __init__(self, context: Context, start: int, end: int) -> None:
        self.context, self.start, self.text = context, start, context.text[start:end]
        self.before, self.after = context.text[max(0, start - 40) : start], context.text[end : end + 50]
        found = _WORD_BEFORE.search(self.before, max(0, len(self.before) - 24))
        self.written_word, self.gap = found.groups() if found else ("", "")
        self.word = self.written_word.lower()
        self.is_printed = context.style == "machine"

    def follows(self, cue: str) -> bool:
        return bool(_CUES[cue].search(self.before))

    @property
    def follows_noun(self) -> bool:
        """A noun says what the token is the name of, as in "order 48213"."""
        word = self.word
        is_verb = word.endswith("ed") or word in lexicon.IRREGULAR or (word.endswith("s") and word[-2:] != "ss")
        plain = word not in lexicon.FUNCTION_WORDS and word not in _FAULT_WORDS and not is_verb
        return bool(word) and self.gap.startswith(" ") and (plain or word in lexicon.NUMBERED)


def type_of(token: Token) -> Typed:
    if token.text.lower() in lexicon.NUMBER_WORDS:
        return _measured(token, token.text, "")
    if _DURATION.fullmatch(token.text) and len(_DIGITS.findall(token.text.replace(".", ""))) > 1:
        return "duration", not token.context.is_request
    number = _NUMBER.fullmatch(token.text)
    if number and (not number[2] or number[2].lower() in lexicon.UNITS):
        return _number(token, *number.groups())
    return _word_with_digits(token)


def _number(token: Token, digits: str, unit: str) -> Typed:
    if unit == "s" and digits[0] in "45" and digits in _STATUSES and not token.is_printed:
        return "status code", False
    if not unit and token.follows("line number") and digits not in _SERVICE_PORTS:
        return "line number", True
    if token.gap == "[" and token.word and token.after.startswith("]:") and token.word != "error":
        return "process id", True
    if token.follows("limit") or _LIMIT_AFTER.match(token.after):
        return "limit", False
    if token.gap[-1:] in ("$", "€", "£", "¥", "₹") and (len(token.gap) > 1 or not token.before[-2:-1].isalnum()):
        return "amount", False
    if not unit and (coded := _code(token, digits)):
        return coded
    return _measured(token, digits, unit) or _version(token, digits) or _bare(token, digits)


def _code(token: Token, digits: str) -> Typed:
    is_whole = digits.lstrip("-").isdigit()
    is_free = is_whole and not re.match(r"[#/:.-]\d| ---", token.after)
    if is_free and len(digits) < 5 and token.follows("exit code"):
        return "exit code", False
    counts = _measured(token, digits, "")
    if digits in _STATUSES and _is_status(token, is_free and not counts):
        token.context.status_seen = True
        return "status code", False
    is_labelled = token.follows("code") and not (counts and (counts[0] != "count" or token.gap == ": "))
    is_labelled = is_labelled and not token.after.startswith(" times")
    if is_free and len(digits) < 12 and is_labelled:
        return "error code", False
    if is_whole and token.follows("port") and not token.before[-3:-1].endswith((" ", ":")):
        chosen = digits in _SERVICE_PORTS or (not token.is_printed and token.word == "port" and len(digits) < 5)
        return ("service port", False) if chosen and (len(digits) > 3 or token.word == "port") else None
    return None


def _is_status(token: Token, stands_alone: bool) -> bool:
    if _STATUS_AFTER.match(token.after) and token.gap[-1:] not in (".", "/", "-"):
        return True
    if not stands_alone or (token.word in lexicon.NUMBERED and token.gap == " "):
        return False
    if token.follows("code") or (token.follows("reply") and not (token.is_printed and token.text[0] in "13")):
        return True
    is_apart = token.before[-1:] in ("", " ", "(", "[")
    return is_apart and not token.context.status_seen and token.context.mentions(_HTTP, token.start)


def _measured(token: Token, digits: str, unit: str) -> Typed:
    """A number with a unit, or a count of things."""
    found = _WORD_AFTER.match(token.after)
    following = "".join(found.groups()).lower().replace("-", " ").split() if found and found[1] else []
    unit = unit.lower() or next(iter(following), "")
    measure = lexicon.UNITS.get(unit) or lexicon.UNITS.get(unit.removesuffix("s") if len(unit) > 3 else "")
    if measure == "amount":
        return measure, token.is_printed and unit not in lexicon.CURRENCIES
    # "A 14-day window" and "over 5 MB" say what a thing is, not how it went.
    is_a_term = not token.is_printed and (token.follows("bar") or token.after.startswith("-"))
    is_circumstance = not (token.context.is_request or is_a_term)
    if measure:
        return measure, is_circumstance
    if unit == "times" or token.follows("total") or re.match(r" (?:out )?of \d", token.after):
        return "count", is_circumstance
    is_name = token.word in lexicon.NUMBERED or _is_product(token)
    if is_name or "." in digits or not token.after.startswith(" ") or unit in lexicon.FUNCTION_WORDS:
        return None
    if (
        not any(map(_is_plural, takewhile(lambda word: word not in lexicon.FUNCTION_WORDS, following)))
        and digits != "1"
    ):
        return None
    # "0 rows" says that there were none.
    return "count", is_circumstance and (digits != "0" or token.is_printed)


def _is_plural(word: str) -> bool:
    return len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")) and word != "does"


def _is_product(token: Token) -> bool:
    """A capital within a sentence marks a name, as in "on Node 18"."""
    word, earlier = token.written_word, token.before[: -len(token.written_word) - 1]
    is_capitalized = token.gap == " " and word != token.word and token.word not in lexicon.FUNCTION_WORDS
    return is_capitalized and bool(re.search(r"[a-z,] \Z", earlier)) and len(token.text.split(".")[0]) < 3


def _version(token: Token, digits: str) -> Typed:
    parts = digits.split(".")
    if token.word in lexicon.VERSIONED and token.gap in (" ", "-", "/") and len(parts[0]) < 5:
        return "version", False
    if len(parts[0]) > 3 or not parts[0].isdigit():
        return None
    if token.follows("version") and (len(parts) > 1 or not token.before.endswith(("=", "~"))):
        return "version", False
    if len(parts) > 2:
        return ("version", False) if len(parts) == 3 or not token.is_printed else None
    if len(parts[0]) > 2 or not token.word or token.word in lexicon.FUNCTION_WORDS:
        return None
    if token.word in lexicon.NUMBERED:
        # "Node" names a runtime as well as a machine.
        is_runtime = _is_product(token) or token.context.mentions(_ABOUT_VERSIONS, token.start)
        return ("version", False) if token.word == "node" and token.gap == " " and is_runtime else None
    if token.gap == "-" and len(parts) == 2:
        return "version", False
    is_named = token.gap == " " and token.follows_noun and token.context.mentions(_ABOUT_VERSIONS, token.start)
    return ("version", False) if is_named or _is_product(token) else None


def _bare(token: Token, digits: str) -> Typed:
    """A number with no unit and no label."""
    is_joined = token.before[-1:] in ("-", "_", ".", "/", "#", "$", ":", "@") or token.after[:1] == "_"
    is_long = (
        digits.isdigit() and len(digits) > 2 and digits not in _STATUSES and not re.fullmatch(r"(?:19|20)\d\d", digits)
    )
    if is_joined or (token.word in lexicon.NUMBERED and token.gap.startswith(" ")) or (is_long and len(digits) > 8):
        return "id", True
    # After a capital it is part of a name, as in "Boeing 737", or follows the verb of an order.
    is_plain = token.written_word.islower() or not (token.context.is_request or " " in token.before.strip())
    if is_long and token.follows_noun and is_plain:
        return "id", True
    return "number", token.is_printed or (token.context.style == "terse" and _fills_a_slot(token))


def _fills_a_slot(token: Token) -> bool:
    """In "reading variable 9" a program has filled in a number. In "a fever of 39" or "on android 9" it matters."""
    is_platform = len(token.text) < 5 and re.search(r"(?i)(?:\A|\b(?:on|in|with|under) )\w+ \Z", token.before)
    is_position = token.word in lexicon.PREPOSITIONS - {"of"} and token.text.isdigit() and len(token.text) > 2
    is_stated = token.word in lexicon.FUNCTION_WORDS and token.gap == " " and not is_position
    return not (token.context.is_request or is_platform or is_stated or "-" in token.text)


def _word_with_digits(token: Token) -> Typed:
    text = token.text
    if text[:2].lower() == "0x":
        is_code = _WINDOWS_CODE.fullmatch(text) or (len(text) < 11 and (token.follows("code") or token.word == "with"))
        return ("error code", False) if is_code or token.follows("exit code") else ("address", True)
    if re.fullmatch(r"v\d{1,3}(?:\.\d+)*", text):
        return "version", False
    if len(text) < 12 and (token.follows("code") or text.startswith(("ERR", "CVE", "CWE"))):
        return ("error code", False) if text.isupper() or token.word in ("code", "sqlstate") else _generated(token)
    if _CATALOGUED.fullmatch(text) and text.rstrip("-_0123456789").lower() not in lexicon.VERSIONED:
        names_a_thing = token.follows_noun or token.word in lexicon.NUMBERED or token.word.endswith("id")
        return ("id", True) if names_a_thing else ("error code", False)
    return _generated(token)


def _generated(token: Token) -> Typed:
    """s3, log4j and Base64Decoder are names. ZX4410982, K7PDQ, a1bcdef and worker12 were generated."""
    text = token.text
    runs, letters = _DIGITS.findall(text), _DIGITS.sub("", text).lower()
    if letters.strip("-_.") in lexicon.VERSIONED:
        return None
    is_random = (
        (_HEX.fullmatch(text) and len(text) > (2 if token.is_printed else 4) and text not in ("ec2", "e2e"))
        or (len(runs) > 1 and (len(text) > 7 or text.isupper() or token.gap[-1:] in ("_", "-")))
        or (len(text) > 4 and not re.search("[aeiouy]", letters))
        or any(len(run) > 2 or (len(run) > 1 and run[0] == "0") for run in runs)
        or "$" in token.before.rpartition(" ")[2][-4:]
        or re.search("Generated|Proxy|Mock|Lambda|DisplayClass", text)
    )
    # In R02-M1-N0, each part is a coordinate.
    in_a_chain = re.search(r"\d[-:]\Z", token.before) or re.match(r"[-:][A-Z]{1,2}\d", token.after)
    is_serial = token.word in lexicon.NUMBERED or re.fullmatch(r"[a-z]{3,}(?!32|64)\d\d", text)
    is_numbered = letters in lexicon.NUMBERED or (is_serial and token.is_printed)
    return ("id", True) if is_random or is_numbered or (in_a_chain and token.is_printed) else None
