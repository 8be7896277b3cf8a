"""The signs that a value or a step which only one of two scenarios has is the point of its test."""

import re
from collections.abc import Iterator
from statistics import fmean

from dedupe_lab.core.model import Conflict
from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.choices import may_be_choice, odds_of_choice
from dedupe_lab.kinds.test_case.meanings import terms
from dedupe_lab.kinds.test_case.pairing import Pairing
from dedupe_lab.kinds.test_case.renaming import LONGEST_SWITCH, Change, Renaming, form_of
from dedupe_lab.kinds.test_case.steps import Step
from dedupe_lab.text import lexicon
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.words import is_content, opposites

_BOUNDARIES = frozenset({"empty", "zero", "negative"})
_SYNTAX = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*|[|{}\[\]=<>*&;\\]")
_EXTENSION = re.compile(r"(?<![\w@.-])[\w-]+(\.[a-z]{1,5})(?![\w@.-])")
_MOST_CHANGES = 100
# The log odds from which a renamed value is taken for another choice.
_CHOICE, _CHOICE_IF_SUSPECT = 0.5, -0.5
# A value this long, in the place of one a quarter of its length, tests a limit.
_VERY_LONG = 64


def deciding_values(ours: Behaviour, theirs: Behaviour, pairing: Pairing, renaming: Renaming) -> Iterator[Conflict]:
    """Why the differences are no mere renaming. The firm reasons come first."""
    if len(renaming.changes) > _MOST_CHANGES:
        yield renaming.changes[0].conflict(f"one of over {_MOST_CHANGES} other values", firm=False)
        return
    for change in renaming.changes:
        if name := _point_of_test(change, ours, theirs):
            yield change.conflict(name)
    if found := other_examples(ours, theirs, renaming):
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
    yield from (change.conflict("choice", firm=False) for change in _choices(ours, theirs, named))
    # Whoever writes a title twice has seen both scenarios, so only a plain renaming is taken for a slip.
    if ours.title.is_written_from(theirs.title):
        unclear = (change for change in renaming.changes if not (change.is_echoed or change.is_made_up))
        yield from (change.conflict("other values under like titles", firm=False) for change in unclear)
        if pairing.extra:
            yield _about_extra("further step under like titles", pairing.extra, ours, theirs, firm=False)


def _choices(ours: Behaviour, theirs: Behaviour, named: list[Change]) -> list[Change]:
    """The value that is most like one of the program's own words, if it is enough so."""
    weighed = [(odds_of_choice(change), change) for change in named if may_be_choice(change)]
    if not weighed:
        return []
    most, change = max(weighed, key=lambda pair: pair[0])
    # A copy with one value changed is how a tester writes the next case, and a lone value is how they pick one.
    is_suspect = ours.title.is_written_from(theirs.title) or (len(named) == 1 and not change.is_echoed)
    is_choice = most > _CHOICE_IF_SUSPECT if is_suspect else fmean(odds for odds, _ in weighed) > _CHOICE
    return [change] * is_choice


def _point_of_test(change: Change, ours: Behaviour, theirs: Behaviour) -> str | None:
    old, new = change.old, change.new
    if not (old and new):
        return "added words"
    forms = form_of(old), form_of(new)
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
    if max(len(here), len(there)) <= LONGEST_SWITCH:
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


def _named(words: set[str], one: Behaviour, other: Behaviour) -> set[str]:
    """The words that this scenario's title, rule or feature names, and that the other scenario has nowhere."""
    ours, theirs = ({term for name in (s.title, s.rule, s.feature) for term in name.terms} for s in (one, other))
    return {word for word in words & ours - theirs - other.vocabulary if is_content(word)}


def _about_extra(name: str, extra: Step, ours: Behaviour, theirs: Behaviour, firm: bool = True) -> Conflict:
    sides = shorten(extra.text, 90), "(nothing)"
    here, there = sides if len(ours.run) > len(theirs.run) else sides[::-1]
    return Conflict(name, here, there, firm)


def other_examples(ours: Behaviour, theirs: Behaviour, renaming: Renaming) -> Conflict | None:
    """An outline's rows are its cases. Only the names of its columns are incidental."""
    columns = renaming.columns
    rows = {tuple(sorted((columns.get(name, name), cell) for name, cell in row)) for row in ours.example_rows}
    if rows == theirs.example_rows:
        return None
    only = (min(some, default=()) for some in (rows - theirs.example_rows, theirs.example_rows - rows))
    here, there = (shorten(", ".join(cell for _, cell in row), 60) or "(nothing)" for row in only)
    return Conflict("examples", here, there)
