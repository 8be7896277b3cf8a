"""Tells a model from another that has the same name."""

import hashlib
from functools import cache
from pathlib import Path

from dedupe_lab.core.files import reading
from dedupe_lab.core.model import digest


def model_checksum(model: str) -> str | None:
    """Of a folder's files. Any other model is known by its name alone."""
    if not Path(model).is_absolute():
        return None
    folder = Path(model)
    # Hidden files are a downloader's or git's notes, which change while the model does not.
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and not _is_hidden(path.relative_to(folder))]
    stamped = [(path, path.stat()) for path in files]
    return digest(
        [(path.relative_to(folder).as_posix(), _hashed(path, stat.st_size, stat.st_mtime_ns)) for path, stat in stamped]
    )[:16]


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


@cache
def _hashed(path: Path, size: int, changed_at: int) -> str:
    """The size and time are there for the cache, which must forget a file that has changed."""
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_identity(model: str) -> str:
    """What cached vectors are filed under, so that a model retrained in place is not served old ones."""
    checksum = model_checksum(model)
    return f"{model} {checksum}" if checksum else model
