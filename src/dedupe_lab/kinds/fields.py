"""Field types that accept values as people and spreadsheets write them."""

import ast
import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from dedupe_lab.core.errors import FieldError
from dedupe_lab.core.model import Record
from dedupe_lab.text.normalize import clean, collapse, is_placeholder, shorten, slug

MAX_TEXT_CHARACTERS = 200_000


def as_text(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        raise ValueError(f"must be text, not {shorten(json.dumps(value), 40)}")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else clean(str(value))


def _bounded_text(value: Any) -> str:
    text = as_text(value)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"has {len(text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}")
    return text


def as_list(value: Any) -> list[Any]:
    """A list, or a table cell that holds one: as JSON, as pandas writes it, or one item a line."""
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            try:
                return list(parse(value))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    if isinstance(value, str):
        return list(value.split("\n"))
    return value if isinstance(value, list) else [value]


def _text_list(value: Any) -> list[str]:
    return [text for item in as_list(value) if item is not None and (text := _bounded_text(item))]


def _share(value: Any) -> float | None:
    text = as_text(value).replace(",", ".")
    if is_placeholder(text):
        return None
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise ValueError(f'"{shorten(str(value), 40)}" is not a number from 0 to 1')
    return round(share, 12)


def one_of(choices: tuple[str, ...]) -> BeforeValidator:
    def check(value: Any) -> str:
        choice = slug(as_text(value))
        if choice not in choices:
            raise ValueError(f'"{shorten(str(value), 40)}" is not one of {", ".join(choices)}')
        return choice

    return BeforeValidator(check)


Text = Annotated[str, BeforeValidator(_bounded_text)]
TextList = Annotated[list[str], BeforeValidator(_text_list)]
Slug = Annotated[str, BeforeValidator(lambda value: slug(_bounded_text(value)) or "unknown")]
Share = Annotated[float | None, BeforeValidator(_share)]


def validate(schema: type[BaseModel], row: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return schema.model_validate(row).model_dump(mode="json", exclude_none=True)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "is missing or blank" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
        raise FieldError(str(first["loc"][0]), problem) from None


def field_text(record: Record, name: str) -> str:
    """7 in JSON, "7" in CSV and 7.0 in a frame with gaps are one value."""
    value = record.fields.get(name, record.metadata.get(name, ""))
    return collapse(str(int(value) if isinstance(value, float) and value.is_integer() else value))
