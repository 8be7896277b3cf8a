"""Tells a model from another that has the same name."""

import hashlib
from functools import cache
from pathlib import Path

from dedupe_lab.core.files import reading
from dedupe_lab.core.model import digest
from dedupe_lab.core.settings import DEFAULT_MODEL

# The commits of the default model's ONNX export and of its original. The adapter and every threshold were fitted to
# these weights, so other weights would need another name.
ONNX_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
TORCH_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


def model_revision(model: str) -> str | None:
    return ONNX_REVISION if model == DEFAULT_MODEL else None


def model_checksum(model: str) -> str | None:
    """Of a folder's files. Any other model is known by its name."""
    if not Path(model).is_absolute():
        return None
    folder = Path(model)
    # Hidden files are a downloader's or git's notes, which change while the model does not.
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and not _is_hidden(path.relative_to(folder))]
    return digest([(path.relative_to(folder).as_posix(), file_hash(path)) for path in files])[:16]


def file_hash(path: Path) -> str:
    stat = path.stat()
    return _hashed(path, stat.st_size, stat.st_mtime_ns)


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
