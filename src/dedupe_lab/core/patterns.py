"""Users' own regular expressions."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex


@lru_cache(maxsize=1000)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """Raises ValueError, with the pattern and its fault."""
    # The settings import this module, and most runs have no pattern.
    import regex

    try:
        found = regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"the pattern '{pattern}' is not a regular expression: {error}") from None
    if found.match(""):
        raise ValueError(f"the pattern '{pattern}' matches empty text; make it match at least one character")
    if "\b" in pattern:
        raise ValueError(f"the pattern {pattern!r} holds a backspace; write \\b in single quotes in TOML, or in r'…'")
    return found


def checked_patterns(patterns: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(compiled(pattern).pattern for pattern in patterns))
