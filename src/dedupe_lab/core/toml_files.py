"""Reads a TOML file that a user wrote, and says where it is wrong."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading

Shape = TypeVar("Shape", bound=BaseModel)


def read_toml(path: Path, shape: type[Shape], expected: str) -> Shape:
    """`expected` says in words what the file should hold."""
    with reading(path):
        text = path.expanduser().read_text("utf-8-sig")
    try:
        return shape.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}. Put text with backslashes in 'single quotes'") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        raise InputError(f"{path}, {where}: {first['msg'].lower()}; {expected}") from None
