"""The values that differ between two scenarios of one shape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from dedupe_lab.core.model import Conflict
from dedupe_lab.kinds.test_case.meanings import terms
from dedupe_lab.kinds.test_case.pairing import Pairing
from dedupe_lab.kinds.test_case.steps import Step
from dedupe_lab.text.alignment import differing_spans
from dedupe_lab.text.normalize import shorten

# An address, a file name or a number is one token, and so is each mark of a command, a table or JSON.
_TOKEN = re.compile(r"<\w[\w -]{0,60}>|-?[$€£¥]?\d+(?:[-.,:/]\d+)*%?(?![\w@-])|[\w@#$-](?:[\w@+.'-]*\w)?|\S")
_NUMBER = re.compile(r"-?[$€£¥]?\d+(?:[.,]\d+)*%?")
_FORMS = re.compile(
    r"(?P<empty>\(empty\)|null|nil|none|\[ ?\]|\{ ?\})|(?P<zero>-?[$€£¥]?[0.,]+%?)|(?P<negative>-[$€£¥]?\d[\d.,]*%?)"
    r"|(?P<percentage>\d[\d.,]*%)|(?P<number>[$€£¥]?\d[\d.,]*)|(?P<address>[\w.+'-]+@[\w-]+\.[\w.-]+)",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"<([^<>]+)>")
_MOST_TOKENS = 5000
# A value of more words than this is free text, in which a "no" switches nothing.
LONGEST_SWITCH = 2


@dataclass
class Change:
    """One value put in the place of another, with every step of ours in which that happens."""

    old: str
    new: str
    steps: list[Step] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{shorten(self.new, 30) or '(nothing)'} → {shorten(self.old, 30) or '(nothing)'}"

    @property
    def is_number(self) -> bool:
        return bool(_NUMBER.fullmatch(self.old) and _NUMBER.fullmatch(self.new))

    @property
    def is_input(self) -> bool:
        return any(step.phase != "assertion" for step in self.steps)

    @property
    def is_echoed(self) -> bool:
        return len(self.steps) > 1

    @property
    def is_made_up(self) -> bool:
        """An address or a sentence, which no program has among its own words."""
        return all(form_of(side) == "address" or len(side.split()) > LONGEST_SWITCH for side in (self.old, self.new))

    def conflict(self, name: str, firm: bool = True) -> Conflict:
        here, there = (shorten(side, 60) or "(nothing)" for side in (self.old, self.new))
        return Conflict(name, here, there, firm)


@dataclass(frozen=True)
class Renaming:
    """`kept` has each token that stays as it is, between spaces. `columns` maps an outline's names to the other's."""

    changes: tuple[Change, ...]
    kept: str
    columns: dict[str, str]

    def is_also_kept(self, change: Change) -> bool:
        return any(f" {' '.join(_TOKEN.findall(side))} " in self.kept for side in (change.old, change.new))

    @cached_property
    def _input_terms(self) -> list[set[str]]:
        inputs = [change for change in self.changes if change.is_input]
        return [set(terms(" ".join(side))) for side in ([c.old for c in inputs], [c.new for c in inputs])]

    def comes_from_input(self, change: Change) -> bool:
        """An outcome may repeat an input in another spelling, as a title comes back in a link."""
        old, new = ({term for term in terms(side) if not term[0].isdigit()} for side in (change.old, change.new))
        return any(self._input_terms) and old - new <= self._input_terms[0] and new - old <= self._input_terms[1]


def read_renaming(pairing: Pairing, of_outlines: bool) -> Renaming:
    changes: dict[tuple[str, str], Change] = {}
    columns: dict[str, str] = {}
    kept: list[str] = []
    for one, other in pairing.pairs:
        for old, new in zip((*one.values, one.argument), (*other.values, other.argument), strict=True):
            for here, there in _differences(old, new, kept):
                ours, theirs = _PLACEHOLDER.fullmatch(here), _PLACEHOLDER.fullmatch(there)
                if not (of_outlines and ours and theirs and columns.setdefault(ours[1], theirs[1]) == theirs[1]):
                    changes.setdefault((here, there), Change(here, there)).steps.append(one)
    return Renaming(tuple(changes.values()), f" {' '.join(kept)} ", columns)


def _differences(old: str, new: str, kept: list[str]) -> Iterator[tuple[str, str]]:
    """The tokens that both have are added to `kept`."""
    one, other = _TOKEN.findall(old), _TOKEN.findall(new)
    if old == new:
        kept += [*one[:_MOST_TOKENS], "\n"]
    elif not (one and other):
        yield old.strip() or "(empty)", new.strip() or "(empty)"
    elif one == other or max(len(one), len(other)) > _MOST_TOKENS or _are_unrelated(one, other):
        yield old, new
    else:
        end, ours, theirs = 0, list(_TOKEN.finditer(old)), list(_TOKEN.finditer(new))
        for our_start, our_end, their_start, their_end in differing_spans(one, other):
            kept += [*one[end:our_start], "\n"]
            end = our_end
            yield _text_of(ours[our_start:our_end]), _text_of(theirs[their_start:their_end])
        kept += [*one[end:], "\n"]


def _are_unrelated(one: list[str], other: list[str]) -> bool:
    """Short values with no word in common are swapped whole, whatever marks they share."""
    return len(one) <= 8 and "|" not in one and not any(token[-1].isalnum() and token in other for token in one)


def _text_of(tokens: list[re.Match[str]]) -> str:
    return tokens[0].string[tokens[0].start() : tokens[-1].end()] if tokens else ""


def form_of(value: str) -> str | None:
    in_ascii = "".join(str(int(character)) if character.isdecimal() else character for character in value)
    return found.lastgroup if (found := _FORMS.fullmatch(in_ascii)) else None
