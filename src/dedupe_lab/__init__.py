"""Semantic deduplication that explains each merge and measures its own error rate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dedupe_lab.core.errors import DedupeLabError
from dedupe_lab.version import __version__

if TYPE_CHECKING:
    from dedupe_lab.api.functions import (
        deduplicate,
        duplicates,
        ingest,
        open_library,
        open_store,
        prepare,
        search,
        similar_steps,
        triage,
    )
    from dedupe_lab.api.measuring import calibrate, evaluate, train
    from dedupe_lab.core.model import Conflict, Evidence, Record
    from dedupe_lab.kinds.base import Kind, Profile

# Importing the `search` package would put it in the place of the function. That happens once, so do it now and undo it.
import_module("dedupe_lab.search")
globals().pop("search", None)

__all__ = [
    "Conflict",
    "DedupeLabError",
    "Evidence",
    "Kind",
    "Profile",
    "Record",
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
    "similar_steps",
    "train",
    "triage",
]
_HOMES = {
    **dict.fromkeys(("calibrate", "evaluate", "train"), "api.measuring"),
    **dict.fromkeys(("Conflict", "Evidence", "Record"), "core.model"),
    **dict.fromkeys(("Kind", "Profile"), "kinds.base"),
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts fast."""
    if name in __all__:
        return getattr(import_module(f"dedupe_lab.{_HOMES.get(name, 'api.functions')}"), name)
    raise AttributeError(f"module 'dedupe_lab' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
