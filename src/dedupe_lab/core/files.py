"""File helpers that several layers share."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import option


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move it over `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


@contextmanager
def reading(path: Path, encoding: str = "utf-8") -> Iterator[None]:
    """Turn a failure to open or decode a user's file into one clear line."""
    try:
        yield
    except UnicodeError:
        name = encoding.removesuffix("-sig").upper()
        raise InputError(
            f"{path}: not {name} text. Save it as UTF-8 or, for records and logs, name its encoding "
            f"({option('encoding', 'cp1252')} or utf-16)"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from None
