"""Narrows a search by file, feature, scenario, tags and length."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any


@dataclass(frozen=True)
class Filters:
    """Names match in part and in any letter case; a file name may also be a pattern. Every tag must be there."""

    filename: str | None = None
    feature: str | None = None
    scenario: str | None = None
    tags: Sequence[str] = ()
    min_steps: int | None = None
    max_steps: int | None = None

    def admits(self, entry: Mapping[str, Any]) -> bool:
        filename = (entry.get("filename") or entry["location"].rpartition(":")[0]).casefold()
        pattern = (self.filename or "").casefold()
        names = ((self.feature, entry.get("feature_name")), (self.scenario, entry.get("scenario_name", entry["title"])))
        steps = entry.get("step_count", 0)
        return (
            (pattern in filename or fnmatch(filename, pattern) or fnmatch(filename, f"*/{pattern}"))
            and all((wanted or "").casefold() in (name or "").casefold() for wanted, name in names)
            and tag_names(self.tags) <= tag_names(entry.get("tags", ()))
            and (self.min_steps or 0) <= steps <= (steps if self.max_steps is None else self.max_steps)
        )


def tag_names(tags: Iterable[str]) -> set[str]:
    return {tag.strip().lstrip("@").casefold() for tag in tags}
