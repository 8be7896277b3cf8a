"""Gives a type to a number, by what stands around it."""

import re
from http import HTTPStatus
from itertools import takewhile

from dedupe_lab.text import lexicon
from dedupe_lab.text.context import Token, Typed
from dedupe_lab.text.names import type_of_name

_STATUSES = {str(status.value) for status in HTTPStatus} | {"499", "520", "521", "522", "524", "529"}
_STATUS_PHRASES = "|".join(sorted({status.phrase.split()[0] for status in HTTPStatus if status.value >= 400}))
# Most ports are picked at random, but these say which service it is.
_SERVICE_PORTS = frozenset(
    "21 22 25 53 80 389 443 587 636 1433 1521 2181 2379 3306 4222 5432 5672 6379 8200 9042 9092 9200 "
    "11211 27017".split()
)
_STATUS_AFTER = re.compile(rf"[ :]\(?(?:errors?\b|response|status|OK\b|{_STATUS_PHRASES})")
_LIMIT_AFTER = re.compile(
    r"(?i)[ -]?(?:(?!(?:the|an?|its|their|of|to|and|over|above|against|hit|\w{1,12}(?:ed|ing))\b)[a-z]{1,12}[ -]){0,3}"
    r"(?:limit|quota|cap|maximum)\b"
)
_HTTP = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|HTTP)\b|https?://")
_ABOUT_VERSIONS = re.compile(r"(?i)version|support|requir|compatib|deprecat|upgrad")
_ABOUT_IMAGES = re.compile(r"(?i)image|manifest")
_WORD_AFTER = re.compile(r"[ -]?(%|°|[^\W\d_]*)((?:[ -][a-z]+){0,3})")
_NUMBER = re.compile(r"([-+]?\d[\d,]*(?:\.\d+)*)([A-Za-zµ]*)")
_DURATION = re.compile(r"(?:[\d.]+(?:ms|[hmsd]))+")
_YEAR = re.compile(r"(?:19|20)\d\d")


def type_of(token: Token) -> Typed:
    text = token.text
    if text.lower() in lexicon.NUMBER_WORDS:
        return _measured(token, text, "")
    if len(text) < 6 and not token.is_printed and _touches_another_script(token):
        # The cues are English, so nothing here can show it to be incidental.
        return "number", False
    if _DURATION.fullmatch(text) and len(re.findall(r"\d+", text.replace(".", ""))) > 1:
        return "duration", _is_circumstance(token, "duration")
    number = _NUMBER.fullmatch(text)
    if number and len(number[2]) == 1 and len(number[1]) < 4 and not _is_letter_unit(token, *number.groups()):
        return "limit" if token.follows("limit") or _LIMIT_AFTER.match(token.after) else "number", False
    if number and number[2] == "k" and (counted := _measured(token, number[1], "")) and counted[0] == "count":
        return counted
    if number and (not number[2] or number[2].lower() in lexicon.UNITS):
        return _number(token, *number.groups())
    return type_of_name(token)


def _touches_another_script(token: Token) -> bool:
    return any(character.isalpha() and character > "\u036f" for character in token.word[-1:] + token.after[:1])


def _is_letter_unit(token: Token, digits: str, letter: str) -> bool:
    """In 3D, 5G, 70B and 4K the letter is part of a name. Programs do write 5m and 512M."""
    is_size = letter in "kKMG" and len(digits) > 1 and token.gap != "-"
    is_thousands = letter == "k" and _measured(token, digits, "") == ("count", True)
    return letter in "shx" or is_thousands or (token.is_printed and (letter in "md" or is_size))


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
    if not unit and (token.follows("money") or re.match(r" ?[€£]", token.after)):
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
    if is_free and len(digits) < 5 and not counts and _is_outcome(token):
        return "error code", False
    if digits in ("0", "1") and token.follows("flag") and token.gap.strip():
        return "flag", False
    return _port(token, digits) if is_whole and token.follows("port") else None


def _is_outcome(token: Token) -> bool:
    """As in "ioctl failed: -22" and "curl: (28)"."""
    stands_out = token.before.endswith(": (") and token.after[:1] in (")", ",")
    return token.follows("outcome") or (token.context.reports_fault and stands_out)


def _port(token: Token, digits: str) -> Typed:
    if token.word != "port":
        return ("service port", False) if digits in _SERVICE_PORTS and len(digits) > 3 else None
    is_chosen = digits in _SERVICE_PORTS or (not token.is_printed and len(digits) < 5)
    return ("service port", False) if is_chosen else ("port", True)


def _is_status(token: Token, stands_alone: bool) -> bool:
    if _STATUS_AFTER.match(token.after) and token.gap[-1:] not in (".", "/", "-"):
        return True
    if not stands_alone or (token.word in lexicon.NUMBERED and token.gap == " "):
        return False
    if token.follows("code") or (token.follows("reply") and not (token.is_printed and token.text[0] in "13")):
        return True
    if token.context.status_seen or token.before[-1:] not in ("", " ", "(", "[", ",", ">"):
        return False
    is_unlabelled_failure = token.text[0] in "45" and token.gap == " " and token.word.endswith("ed")
    return is_unlabelled_failure or token.follows("path") or token.context.mentions(_HTTP, token.start)


def _measured(token: Token, digits: str, unit: str) -> Typed:
    """A number with a unit, or a count of things."""
    found = _WORD_AFTER.match(token.after)
    following = "".join(found.groups()).lower().replace("-", " ").split() if found and found[1] else []
    unit = unit.lower() or next(iter(following), "")
    measure = lexicon.UNITS.get(unit) or lexicon.UNITS.get(unit.removesuffix("s") if len(unit) > 3 else "")
    # To a person, "5 g" and "5 m" are grams and metres.
    if measure == "amount" or (unit in ("g", "m") and not token.is_printed):
        return "amount", token.is_printed and unit not in lexicon.CURRENCIES
    if measure:
        return measure, _is_circumstance(token, measure) and (digits != "0" or token.is_printed)
    if not (unit == "times" or token.follows("total") or re.match(r" (?:out )?of \d|/\d+ [a-z]", token.after)):
        is_name = token.word in lexicon.NUMBERED or _is_product(token) or token.follows("release")
        if is_name or "." in digits or not token.after.startswith(" ") or unit in lexicon.FUNCTION_WORDS:
            return None
        things = takewhile(lambda word: word not in lexicon.FUNCTION_WORDS, following)
        if digits != "1" and not any(map(_is_plural, things)):
            return None
    # "0 rows" says that there were none.
    return "count", _is_circumstance(token, "count") and digits != "0"


def _is_circumstance(token: Token, measure: str) -> bool:
    """It says how a thing went. "A 14-day window", "over 5 MB" and "expires in 2 days" say what a thing is."""
    if token.is_printed:
        return True
    is_term = token.follows("bar") or token.after.startswith("-") or token.follows("reported")
    return not (token.context.is_request or is_term or (measure != "count" and token.follows("standing")))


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
    if token.follows("release") and len(parts[0]) < 5:
        return "version", False
    if len(parts[0]) > 3 or not parts[0].isdigit():
        return None
    if token.follows("version") and (len(parts) > 1 or not token.before.endswith(("=", "~"))):
        return "version", False
    if len(parts) > 2:
        return ("version", False) if len(parts) == 3 or not token.is_printed else None
    if len(parts[0]) > 2 or not token.word or token.word in lexicon.FUNCTION_WORDS:
        return None
    if token.word in lexicon.NUMBERED and token.gap != ":":
        # "Node" names a runtime as well as a machine.
        is_runtime = _is_product(token) or token.context.mentions(_ABOUT_VERSIONS, token.start)
        return ("version", False) if token.word == "node" and token.gap == " " and is_runtime else None
    is_tag = token.gap == ":" and token.context.mentions(_ABOUT_IMAGES, token.start)
    if is_tag or (token.gap in ("-", "_") and len(parts) == 2):
        return "version", False
    is_named = token.gap == " " and token.follows_noun and token.context.mentions(_ABOUT_VERSIONS, token.start)
    return ("version", False) if is_named or _is_product(token) else None


def _bare(token: Token, digits: str) -> Typed:
    """A number with no unit and no label."""
    is_joined = token.before[-1:] in ("-", "_", ".", "/", "#", "$", "@") or token.gap == ":" or token.after[:1] == "_"
    is_long = digits.isdigit() and len(digits) > 2 and digits not in _STATUSES and not _YEAR.fullmatch(digits)
    is_labelled = token.word in lexicon.NUMBERED or token.written_word.endswith(("ID", "Id"))
    if is_joined or (is_labelled and token.gap[:1] in (" ", "=")) or (is_long and len(digits) > 8):
        return "id", True
    # After a capital it is part of a name, as in "Boeing 737", or follows the verb of an order.
    is_plain = token.written_word.islower() or not (token.context.is_request or " " in token.before.strip())
    is_serial = len(digits) > 4 and token.context.style == "prose" and not token.context.is_request
    if is_long and token.follows_noun and (is_plain or is_serial):
        return "id", True
    is_slot = token.context.style == "terse" and (is_plain or token.gap != " ") and _fills_a_slot(token)
    return "number", token.is_printed or is_slot


def _fills_a_slot(token: Token) -> bool:
    """In "reading variable 9" a program has filled in a number. In "a fever of 39" or "on android 9" it matters."""
    is_platform = len(token.text) < 5 and re.search(r"(?i)(?:\A|\b(?:on|in|with|under) )\w+ \Z", token.before)
    is_position = token.word in lexicon.PREPOSITIONS - {"of"} and token.text.isdigit() and len(token.text) > 2
    is_stated = token.word in lexicon.FUNCTION_WORDS and token.gap == " " and not is_position
    return not (token.context.is_request or is_platform or is_stated or _YEAR.fullmatch(token.text))
