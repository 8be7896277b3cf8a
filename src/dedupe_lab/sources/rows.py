"""A row as a source gave it, and its values made plain."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from functools import lru_cache
from typing import Any

from dedupe_lab.core.errors import FieldError
from dedupe_lab.text.normalize import clean, slug

MAX_RECORD_CHARACTERS = 16_000_000
MAX_NESTING = 64
TOO_LARGE = f"is over the limit of {MAX_RECORD_CHARACTERS:,} characters a record"
TOO_DEEP = f"is nested deeper than the limit of {MAX_NESTING} levels"

# The number of a row that stands for a log or a report, which have no rows.
WHOLE_FILE = 0
# What rows from no file give as their source.
IN_MEMORY = ("frame", "records")

field_name = lru_cache(maxsize=4096)(slug)


@dataclass(frozen=True, slots=True)
class RawRow:
    """`number` is what an editor or spreadsheet shows. A `problem` means that the row could not be read.

    A row of a table also has its `headings` and `cells`, just as they stand in the file.
    """

    source: str
    number: int
    values: Any
    problem: str | None = None
    headings: Sequence[str] = ()
    cells: Sequence[Any] = ()


@dataclass(frozen=True, slots=True)
class Notice:
    """What became of a file that gave no rows and had no fault. One that cannot hold records does not matter."""

    source: str
    text: str
    passed: bool = False
    may_matter: bool = True

    def __str__(self) -> str:
        return f"{self.source}: {self.text}"


def plain_fields(values: Any, used: Collection[str]) -> dict[str, Any]:
    """Field names as slugs and values as JSON has them. Blank fields are left out.

    A field that comes twice becomes a list, unless it is one of those that are `used`.
    """
    if not isinstance(values, Mapping):
        raise FieldError(None, "is not an object with named fields")
    fields: dict[str, Any] = {}
    for given, value in values.items():
        name = field_name(str(given))
        plain = _plain(value, name, 1)
        plain = clean(plain) if isinstance(plain, str) else plain
        if plain is not None and plain != "" and (earlier := fields.setdefault(name, plain)) != plain:
            if name in used:
                raise FieldError(name, "is given twice, with different values")
            fields[name] = [*earlier, plain] if isinstance(earlier, list) else [earlier, plain]
    return fields


def _plain(value: Any, name: str, depth: int) -> Any:
    if isinstance(value, str) and len(value) > MAX_RECORD_CHARACTERS:
        raise FieldError(name, TOO_LARGE)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth > MAX_NESTING:
        raise FieldError(name, TOO_DEEP)
    if isinstance(value, Mapping):
        return {str(key): _plain(item, name, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, name, depth + 1) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), name, depth + 1)
    # An object with no text of its own would be stored as its place in memory.
    return None if (text := str(value)) == object.__repr__(value) else text
