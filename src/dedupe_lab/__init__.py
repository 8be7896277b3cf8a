"""Semantic deduplication that explains each merge and measures its own error rate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dedupe_lab.core.errors import DedupeLabError
from dedupe_lab.version import __version__

if TYPE_CHECKING:
    from dedupe_lab.api.functions import (
        calibrate,
        deduplicate,
        duplicates,
        evaluate,
        ingest,
        open_library,
        open_store,
        prepare,
        search,
    )

__all__ = [
    "DedupeLabError",
    "__version__",
    "calibrate",
    "deduplicate",
    "duplicates",
    "evaluate",
    "ingest",
    "open_library",
    "open_store",
    "prepare",
    "search",
]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts fast."""
    if name in __all__:
        return getattr(import_module("dedupe_lab.api.functions"), name)
    raise AttributeError(f"module 'dedupe_lab' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
