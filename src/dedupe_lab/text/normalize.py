"""Cleaning that every text gets, and the versioned normalizer for scenarios."""

import re
import unicodedata

_INVISIBLE = re.compile("[\x00\ufeff\u200b\u00ad]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]|\x1b\(B")
_PLACEHOLDER = re.compile(r"<[^<>\n]{1,80}>")
_QUOTED = re.compile(r'"[^"\n]*"')
_PLAIN_PUNCTUATION = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"', "–": "-", "−": "-", "—": " - "})
_NO_CONTENT = frozenset(
    {"", "n a", "na", "none", "null", "nil", "nan", "unknown", "undefined", "unspecified", "tbd", "tba", "todo"}
    | {"to do", "not available", "not applicable", "not provided", "not specified", "no description", "no data"}
    | {"placeholder", "empty", "blank", "redacted", "see above", "same as above", "see attached", "xxx"}
)


def clean(text: str) -> str:
    """Remove what depends on how a file was saved: line ends, Unicode form, NULs, outer space."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text)).replace("\u00a0", " ")
    return _INVISIBLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n").strip()


def collapse(text: str) -> str:
    return " ".join(text.split())


def without_colours(text: str) -> str:
    return _TERMINAL_CODE.sub("", text)


def plain_punctuation(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN_PUNCTUATION)


def shorten(text: str, length: int) -> str:
    text = collapse(text[: length * 4])
    return text if len(text) <= length else text[: length - 1] + "…"


def slug(text: str) -> str:
    """`Failure Type`, `failure-type` and `failureType` all give `failure_type`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", clean(text))).strip("_").casefold()


def is_placeholder(text: str) -> bool:
    """True for `N/A`, `unknown`, `-` and the like: text that says nothing about the record."""
    return len(text) < 60 and collapse(re.sub(r"[\W_]", " ", text)).casefold() in _NO_CONTENT


def normalize_scenario(text: str, version: int) -> str:
    """Version 1 masks outline placeholders and quoted values. Version 2 keeps quoted values."""
    text = _PLACEHOLDER.sub("<VAR>", text)
    if version == 1:
        text = _QUOTED.sub('"VALUE"', text)
    return collapse(text)
