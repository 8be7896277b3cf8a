"""A failure as a set of causes, and what one such set has that another lacks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from dedupe_lab.kinds.ci_failure.lines import TAG
from dedupe_lab.kinds.ci_failure.masking import masked
from dedupe_lab.kinds.ci_failure.signals import shape_of

# Tools cut long lines at a fixed length, so longer values earlier in a line move its end by a few characters.
_LONG_LINE, _CUT_CHARACTERS = 250, 12
# The chance from which the finder is taken to have found the cause.
_CLEAR = 0.75
# A program's own errors vary a little from run to run. Beside a clear cause, this share of them is no other cause.
_STRAY_SHARE = 0.15
_LIKE_LINES_READ = 20


@dataclass(frozen=True)
class CauseSet:
    """`reported` and `suspected` are lines by their templates. `best_chance` is None but for a raw log."""

    reported: Mapping[str, str]
    suspected: Mapping[str, str]
    every_line: Sequence[str]
    best_chance: float | None

    @property
    def is_in_doubt(self) -> bool:
        return self.best_chance is not None and self.best_chance < _CLEAR

    def beyond(self, other: "CauseSet") -> list[str]:
        """The causes that the other lacks, masked.

        A tool that repeats a shared line behind its own prefix adds nothing, and nor does one that cuts it later.
        """
        shared = self.reported.keys() & other.reported.keys()
        endings = tuple(f" : {template}" for template in shared if template.count(" ") > 2)
        long = [template for template in other.reported if len(template) > _LONG_LINE]
        causes = [
            line
            for template, line in self.reported.items()
            if not (other._prints(template, line) or template.endswith(endings))
            and not any(_cut_apart(template, theirs) for theirs in long)
        ]
        strays = [line for template, line in self.suspected.items() if not other._prints(template, line, True)]
        if self.is_in_doubt or len(strays) > _STRAY_SHARE * len(self.suspected):
            causes += strays
        return [masked(line).masked for line in causes]

    def _prints(self, template: str, line: str, in_any_version: bool = False) -> bool:
        """A log may hold the line, and have ranked it lower."""
        if template in self.reported or template in self.suspected:
            return True
        alike = self._by_outline.get(_outline(line), [])[:_LIKE_LINES_READ]
        if in_any_version and set(dict(masked(line).facts)) == {"version"}:
            return bool(alike)
        return any(masked(one).template.rstrip(" ,") == template.rstrip(" ,") for one in alike)

    @cached_property
    def _by_outline(self) -> dict[str, list[str]]:
        """Masking every line would be slow, so only those that look like a wanted one are masked."""
        lines = defaultdict(list)
        for line in dict.fromkeys(self.every_line):
            lines[_outline(line)].append(line)
        return lines


def by_template(lines: Sequence[str]) -> dict[str, str]:
    return {masked(line).template: line for line in lines}


def _outline(line: str) -> str:
    return "".join(shape_of(TAG.sub("", line.strip())).split()).rstrip(",")


def _cut_apart(one: str, other: str) -> bool:
    return abs(len(one) - len(other)) < _CUT_CHARACTERS and (one.startswith(other) or other.startswith(one))
