"""Scenarios that could be the rows of one Scenario Outline."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.gherkin import outline_keywords
from dedupe_lab.kinds.test_case.steps import Step
from dedupe_lab.text import lexicon

# A larger outline is harder to read than its scenarios.
_MOST_COLUMNS, _MOST_ROWS = 5, 30
# How many of the latest outlines of one shape a scenario is tried against.
_MOST_TRIED = 200
_NO_NAME = lexicon.FUNCTION_WORDS | lexicon.NEGATIONS


@dataclass(frozen=True)
class Outline:
    """`places` are its scenarios in the suite, and `text` is the outline in Gherkin."""

    places: Sequence[int]
    text: str


def find_outlines(suite: Sequence[Behaviour]) -> Iterator[Outline]:
    by_shape: defaultdict[object, list[list[int]]] = defaultdict(list)
    for place, one in enumerate(suite):
        # A table's cell cannot keep the spaces around a value.
        if one.examples or not one.steps or any(value != value.strip() for step in one.steps for value in step.values):
            continue
        outlines = by_shape[tuple(step.content for step in one.background), *map(_frame, one.steps)]
        for places in (places for places in outlines[-_MOST_TRIED:] if len(places) < _MOST_ROWS):
            if len(_columns([suite[at] for at in (*places, place)])) <= _MOST_COLUMNS:
                places.append(place)
                break
        else:
            outlines.append([place])
    for places in sorted(places for outlines in by_shape.values() for places in outlines if len(places) > 1):
        if _columns(members := [suite[at] for at in places]):
            yield Outline(places, _outline_text(members))


def _frame(step: Step) -> tuple[object, ...]:
    """Every command fits "I run `...`", so commands share a frame only if they start alike."""
    commands = [piece.strip("`").split()[:2] for piece in step.pieces[1::2] if piece[0] == "`"]
    return step.shape, step.argument, *(word for command in commands for word in command)


def _columns(members: Sequence[Behaviour]) -> list[tuple[str, ...]]:
    """The distinct ways in which a value varies over the members."""
    slots = zip(*([value for step in one.steps for value in step.values] for one in members), strict=True)
    return [column for column in dict.fromkeys(slots) if len(set(column)) > 1]


def _outline_text(members: Sequence[Behaviour]) -> str:
    names: dict[tuple[str, ...], str] = {}
    literal = re.findall(r"<([^<>]+)>", " ".join(step.as_written for step in members[0].steps))
    lines = []
    for steps in zip(*(one.steps for one in members), strict=True):
        pieces = list(steps[0].pieces)
        for slot, column in enumerate(zip(*(step.values for step in steps), strict=True)):
            if len(set(column)) > 1:
                name = names.setdefault(column, _column_name(steps[0], 2 * slot + 1, [*names.values(), *literal]))
                quote = pieces[2 * slot + 1][0] if pieces[2 * slot + 1][0] in "\"'`" else ""
                pieces[2 * slot + 1] = f"{quote}<{name}>{quote}"
        lines += [f"  {steps[0].keyword}{''.join(pieces)}", *(f"    {line}" for line in steps[0].argument_lines)]
    table = [
        [name, *(cell.replace("\\", "\\\\").replace("|", "\\|") for cell in column)] for column, name in names.items()
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in table]
    rows = [f"    | {' | '.join(row)} |" for row in zip(*padded, strict=True)]
    outline, examples = outline_keywords(frozenset(step.keyword for step in members[0].run))
    return "\n".join([f"{outline}: {members[0].title.text}".rstrip(), *lines, "", f"  {examples}:", *rows])


def _column_name(step: Step, piece: int, taken: Sequence[str]) -> str:
    """After the nearest word that says something, as "price" in `the price is 5` and "books" in `I have 5 books`."""
    before, after = (
        [w for w in side.casefold().split() if w.isalpha()] for side in step.pieces[piece - 1 : piece + 2 : 2]
    )
    name = next((word for word in (*after[:1], *reversed(before)) if word not in _NO_NAME), "value")
    return next(one for one in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if one not in taken)
