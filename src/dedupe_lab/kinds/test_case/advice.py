"""Scenarios that are no duplicates, and could still be fewer: cases of one outline, and one inside another."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.steps import Step
from dedupe_lab.text import lexicon
from dedupe_lab.text.normalize import shorten

# A larger outline is harder to read than its scenarios.
_MOST_COLUMNS, _MOST_ROWS = 5, 30
# How many of the latest outlines of one shape, or of the scenarios with one step, a scenario is tried against.
_MOST_TRIED = 200
_NO_NAME = lexicon.FUNCTION_WORDS | lexicon.NEGATIONS


@dataclass(frozen=True)
class Outline:
    """`places` are its scenarios in the suite, and `text` is its steps with an Examples table."""

    places: Sequence[int]
    text: str


def find_outlines(suite: Sequence[Behaviour]) -> Iterator[Outline]:
    by_shape: defaultdict[object, list[list[int]]] = defaultdict(list)
    for place, one in enumerate(suite):
        if one.examples or not one.steps:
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
    return "\n".join([*lines, "", "  Examples:", *(f"    | {' | '.join(row)} |" for row in zip(*padded, strict=True))])


def _column_name(step: Step, piece: int, taken: Sequence[str]) -> str:
    """After the nearest word that says something, as "price" in `the price is 5` and "books" in `I have 5 books`."""
    before, after = (
        [w for w in side.casefold().split() if w.isalpha()] for side in step.pieces[piece - 1 : piece + 2 : 2]
    )
    name = next((word for word in (*after[:1], *reversed(before)) if word not in _NO_NAME), "value")
    return next(one for one in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if one not in taken)


def contains(longer: Behaviour, shorter: Behaviour) -> bool:
    """The longer has every step of the shorter, its actions in one order, and the rest between the same actions."""
    if not (len(longer.run) > len(shorter.run) > 1 and shorter.contents <= longer.contents):
        return False
    if longer.example_rows != shorter.example_rows or not shorter.phases["assertion"]:
        return False
    done: list[set[object]] = [set()]
    waiting = [step.content for step in shorter.phases["action"]]
    for step in longer.run:
        if waiting[:1] == [step.content]:
            waiting.pop(0)
            done.append(set())
        else:
            done[-1].add(step.content)
    actions_before = accumulate(step.phase == "action" for step in shorter.run)
    others = ((step, count) for step, count in zip(shorter.run, actions_before, strict=True) if step.phase != "action")
    return not waiting and all(step.content in done[count] for step, count in others)


def describe_containment(longer: Behaviour, shorter: Behaviour) -> str:
    left = Counter(step.content for step in shorter.run)
    further, between = [], []
    for step in longer.run:
        if left[step.content]:
            left[step.content] -= 1
        else:
            further.append(step)
            between += [step] * (step.phase != "assertion" and left.total() > 0)
    if between:
        return f'it also has "{shorten(between[0].text, 90)}" on the way, which may make it another case'
    return f'it checks all of that, and goes on to "{shorten(further[0].text, 90)}"'


def find_contained(suite: Sequence[Behaviour]) -> Iterator[tuple[int, int]]:
    """The place of each scenario that another contains, with that of the shortest such other."""
    having: defaultdict[object, list[int]] = defaultdict(list)
    for place, one in enumerate(suite):
        for content in one.contents:
            having[content].append(place)
    for place, one in enumerate(suite):
        fewest = min((having[step.content] for step in one.run), key=len, default=[])
        if longer := [at for at in fewest[:_MOST_TRIED] if contains(suite[at], one)]:
            yield place, min(longer, key=lambda at: len(suite[at].run))
