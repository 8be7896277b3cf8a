"""Conflicts between the values and the templates of two texts."""

from collections.abc import Iterable

from dedupe_lab.core.model import Conflict
from dedupe_lab.text.alignment import differing_spans
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.values import SLOT

# Two reports of one issue can differ in these, so a person or a calibrated scorer may overrule them.
_PARTICULAR = frozenset({"amount", "number", "count", "duration", "size", "time", "measure", "unit", "acronym"})


def listed(values: Iterable[str]) -> str:
    return shorten(", ".join(sorted(values)).replace(SLOT, "…"), 80) or "(none)"


def rival_values(name: str, ours: frozenset[str], theirs: frozenset[str], firm: bool = True) -> Conflict | None:
    """A conflict when each side has a value that the other lacks. Saying less is no conflict."""
    if ours <= theirs or theirs <= ours:
        return None
    return Conflict(name, listed(ours - theirs), listed(theirs - ours), firm)


def rival_facts(ours: frozenset[tuple[str, str]], theirs: frozenset[tuple[str, str]]) -> list[Conflict]:
    if ours == theirs or not (ours and theirs):
        return []
    found = (
        rival_values(name, _of_type(name, ours), _of_type(name, theirs), name not in _PARTICULAR)
        for name in sorted({name for name, _ in ours - theirs})
    )
    return [conflict for conflict in found if conflict]


def _of_type(name: str, facts: frozenset[tuple[str, str]]) -> frozenset[str]:
    return frozenset(value for of, value in facts if of == name)


def first_difference(name: str, ours: str, theirs: str) -> Conflict:
    """Where two texts that must be twins first differ."""
    one, other = ours.replace(SLOT, "…").split(), theirs.replace(SLOT, "…").split()
    spans = differing_spans([word.casefold() for word in one], [word.casefold() for word in other])
    start, end, their_start, their_end = next(spans, (0, len(one), 0, len(other)))
    here, there = (shorten(" ".join(words), 60) for words in (one[start:end], other[their_start:their_end]))
    return Conflict(name, here or "(nothing)", there or "(nothing)", firm=False)
