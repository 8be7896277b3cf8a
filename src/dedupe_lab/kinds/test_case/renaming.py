"""The values that differ between two scenarios of one shape, and the signs that they are the point of the test."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from dedupe_lab.core.model import Conflict
from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.meanings import terms
from dedupe_lab.kinds.test_case.pairing import Pairing
from dedupe_lab.kinds.test_case.steps import Step
from dedupe_lab.text import lexicon
from dedupe_lab.text.alignment import differing_spans
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.words import is_content, opposites

# An address, a file name or a number is one token, and so is each mark of a command, a table or JSON.
_TOKEN = re.compile(r"-?[$€£¥]?\d+(?:[-.,:/]\d+)*%?(?![\w@-])|[\w@#$-](?:[\w@+.'-]*\w)?|\S")
_NUMBER = re.compile(r"-?[$€£¥]?\d+(?:[.,]\d+)*%?")
_FORMS = re.compile(
    r"(?P<empty>\(empty\)|null|nil|none|\[ \]|\{ \})|(?P<zero>-?[$€£¥]?[0.,]+%?)|(?P<negative>-[$€£¥]?\d[\d.,]*%?)"
    r"|(?P<percentage>\d[\d.,]*%)|(?P<number>[$€£¥]?\d[\d.,]*)|(?P<address>[\w.+'-]+@[\w-]+\.[\w.-]+)",
    re.IGNORECASE,
)
_BOUNDARIES = frozenset({"empty", "zero", "negative"})
_SYNTAX = re.compile(r"(?<!\S)--?[A-Za-z][\w-]*|[|{}\[\]=<>*&;\\]")
_EXTENSION = re.compile(r"(?<!\S)[\w-]+(\.[a-z]{1,5})(?!\S)")
_MOST_TOKENS, _MOST_CHANGES = 5000, 100
# A value this long, in the place of one a quarter of its length, tests a limit.
_VERY_LONG = 64
# A value of more words than this is free text, in which a "no" switches nothing.
_LONGEST_SWITCH = 2


@dataclass
class Change:
    """One value put in the place of another, with every step of ours in which that happens."""

    old: str
    new: str
    steps: list[Step] = field(default_factory=list)
    is_in_command: bool = False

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
        return all(_form(side) == "address" or len(side.split()) > _LONGEST_SWITCH for side in (self.old, self.new))

    @property
    def is_plain_word(self) -> bool:
        return not self.is_made_up and all(side.replace(" ", "").isalpha() for side in (self.old, self.new))

    def conflict(self, name: str, firm: bool = True) -> Conflict:
        here, there = (shorten(side, 60) or "(nothing)" for side in (self.old, self.new))
        return Conflict(name, here, there, firm)


@dataclass(frozen=True)
class Renaming:
    """`kept` holds the values that stay as they are, each between spaces."""

    changes: tuple[Change, ...]
    kept: str

    def is_also_kept(self, change: Change) -> bool:
        return any(f" {side} " in self.kept for side in (change.old, change.new))

    @cached_property
    def _input_terms(self) -> list[set[str]]:
        inputs = [change for change in self.changes if change.is_input]
        return [set(terms(" ".join(side))) for side in ([c.old for c in inputs], [c.new for c in inputs])]

    def comes_from_input(self, change: Change) -> bool:
        """An outcome may repeat an input in another spelling, as a title comes back in a link."""
        old, new = ({term for term in terms(side) if not term[0].isdigit()} for side in (change.old, change.new))
        return any(self._input_terms) and old - new <= self._input_terms[0] and new - old <= self._input_terms[1]


def read_renaming(pairing: Pairing) -> Renaming:
    changes: dict[tuple[str, str], Change] = {}
    kept: list[str] = []
    for one, other in pairing.pairs:
        quotes = [*(piece[0] for piece in one.pieces[1::2]), ""]
        for quote, old, new in zip(quotes, (*one.values, one.argument), (*other.values, other.argument), strict=True):
            for here, there in _differences(old, new, kept):
                change = changes.setdefault((here, there), Change(here, there))
                change.steps.append(one)
                change.is_in_command |= quote == "`"
    return Renaming(tuple(changes.values()), f" {' '.join(kept)} ")


def _differences(old: str, new: str, kept: list[str]) -> Iterator[tuple[str, str]]:
    """The tokens that both have are added to `kept`."""
    one, other = _TOKEN.findall(old), _TOKEN.findall(new)
    if old == new:
        kept += [*one[:_MOST_TOKENS], "\n"]
    elif not (one and other):
        yield " ".join(one) or "(empty)", " ".join(other) or "(empty)"
    elif one == other or max(len(one), len(other)) > _MOST_TOKENS:
        yield old, new
    elif len(one) <= 8 and not any(token[-1].isalnum() and token in other for token in one) and "|" not in one:
        yield " ".join(one), " ".join(other)
    else:
        end = 0
        for our_start, our_end, their_start, their_end in differing_spans(one, other):
            kept += [*one[end:our_start], "\n"]
            end = our_end
            yield " ".join(one[our_start:our_end]), " ".join(other[their_start:their_end])
        kept += [*one[end:], "\n"]


def deciding_values(ours: Behaviour, theirs: Behaviour, pairing: Pairing, renaming: Renaming) -> Iterator[Conflict]:
    """Why the differences are no mere renaming. The firm reasons come first."""
    if len(renaming.changes) > _MOST_CHANGES:
        yield renaming.changes[0].conflict(f"one of over {_MOST_CHANGES} other values", firm=False)
        return
    for change in renaming.changes:
        if name := _point_of_test(change, ours, theirs):
            yield change.conflict(name)
    if found := _other_examples(ours, theirs, renaming):
        yield found
    longer, shorter = (ours, theirs) if len(ours.run) > len(theirs.run) else (theirs, ours)
    if (extra := pairing.extra) and _named({*extra.phrase_terms, *extra.detail_terms}, longer, shorter):
        yield _about_extra("step named in a title", extra, ours, theirs)
    yield from _doubts(ours, theirs, pairing, renaming)


def _doubts(ours: Behaviour, theirs: Behaviour, pairing: Pairing, renaming: Renaming) -> Iterator[Conflict]:
    named = [change for change in renaming.changes if not change.is_number]
    for change in renaming.changes:
        if not (change.is_input or renaming.comes_from_input(change)):
            yield change.conflict("expected value", firm=False)
    for change in named:
        if _EXTENSION.findall(change.old) != _EXTENSION.findall(change.new):
            yield change.conflict("file type", firm=False)
        is_split = any((other.old == change.old) != (other.new == change.new) for other in named)
        if is_split or any(other.new == change.old for other in named) or renaming.is_also_kept(change):
            yield change.conflict("renamed only in places", firm=False)
    # Small numbers are often equal by chance.
    at_limit = (c for c in renaming.changes if c.is_number and c.is_input and min(len(c.old), len(c.new)) > 1)
    yield from (
        change.conflict("equal to another number", False) for change in at_limit if renaming.is_also_kept(change)
    )
    # A word that stands once may be one of the program's own, such as a button, a role or a subcommand.
    renames = any(change.is_echoed or change.is_made_up for change in named)
    for change in named:
        if change.is_plain_word and not change.is_echoed and (change.is_in_command or not renames):
            yield change.conflict("choice", firm=False)
    # Whoever writes a title twice has seen both scenarios, so only a plain renaming is taken for a slip.
    if ours.title.is_written_from(theirs.title):
        unclear = (change for change in renaming.changes if not (change.is_echoed or change.is_made_up))
        yield from (change.conflict("other values under like titles", firm=False) for change in unclear)
        if pairing.extra:
            yield _about_extra("further step under like titles", pairing.extra, ours, theirs, firm=False)


def _point_of_test(change: Change, ours: Behaviour, theirs: Behaviour) -> str | None:
    old, new = change.old, change.new
    if not (old and new):
        return "added words"
    forms = _form(old), _form(new)
    if forms[0] != forms[1]:
        return "boundary" if _BOUNDARIES.intersection(forms) else "form of a value"
    if max(len(old), len(new)) >= max(_VERY_LONG, 4 * min(len(old), len(new))):
        return "boundary"
    if not change.is_number and old.isascii() != new.isascii():
        return "form of a value"
    if _SYNTAX.findall(old) != _SYNTAX.findall(new):
        return "option or layout"
    # Under one title, a name that is spelt anew wherever it stands was only corrected.
    is_corrected = change.is_echoed and ours.title.key == theirs.title.key
    if not is_corrected and "".join(old.casefold().split()) == "".join(new.casefold().split()):
        return "capitals or spaces"
    words = [set(filter(is_content, terms(side))) for side in (old, new)]
    here, there = set(terms(old)) - set(terms(new)), set(terms(new)) - set(terms(old))
    if max(len(here), len(there)) <= _LONGEST_SWITCH:
        is_denied = lexicon.NEGATIONS.isdisjoint(here) != lexicon.NEGATIONS.isdisjoint(there)
        if is_denied or any(opposites(term) & there for term in here):
            return "opposite"
    # One word of an address or a sentence can be in a title by chance.
    if any(
        len(_named(some, *sides)) * 2 >= len(some) > 0
        for some, sides in zip(words, ((ours, theirs), (theirs, ours)), strict=True)
    ):
        return "value named in a title"
    return None


def _form(value: str) -> str | None:
    in_ascii = "".join(str(int(character)) if character.isdecimal() else character for character in value)
    return found.lastgroup if (found := _FORMS.fullmatch(in_ascii)) else None


def _named(words: set[str], one: Behaviour, other: Behaviour) -> set[str]:
    """The words that this scenario's title, rule or feature names, and that the other scenario has nowhere."""
    ours, theirs = ({term for name in (s.title, s.rule, s.feature) for term in name.terms} for s in (one, other))
    return {word for word in words & ours - theirs - other.vocabulary if is_content(word)}


def _about_extra(name: str, extra: Step, ours: Behaviour, theirs: Behaviour, firm: bool = True) -> Conflict:
    sides = shorten(extra.text, 90), "(nothing)"
    here, there = sides if len(ours.run) > len(theirs.run) else sides[::-1]
    return Conflict(name, here, there, firm)


def _other_examples(ours: Behaviour, theirs: Behaviour, renaming: Renaming) -> Conflict | None:
    """An outline's rows are its cases. Only the names of its columns are incidental."""
    columns = {change.old.strip("<> "): change.new.strip("<> ") for change in renaming.changes}
    rows = {tuple(sorted((columns.get(name, name), cell) for name, cell in row)) for row in ours.example_rows}
    if rows == theirs.example_rows:
        return None
    only = (min(some, default=()) for some in (rows - theirs.example_rows, theirs.example_rows - rows))
    here, there = (shorten(", ".join(cell for _, cell in row), 60) or "(nothing)" for row in only)
    return Conflict("examples", here, there)
