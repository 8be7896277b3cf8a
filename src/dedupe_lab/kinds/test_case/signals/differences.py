"""What sets two scenarios apart, step by step and word by word."""

import math
from collections.abc import Collection, Sequence
from statistics import fmean

import numpy as np

from dedupe_lab.kinds.test_case.behaviour import Behaviour, direction_of
from dedupe_lab.kinds.test_case.meanings import Vector, shipped_meanings, unit
from dedupe_lab.kinds.test_case.signals import Signals, both
from dedupe_lab.kinds.test_case.steps import PHASES, Step, closest_in_words, step_cosines
from dedupe_lab.text.words import overlap

# Of a very long scenario, this many steps or words that the other lacks are weighed.
_MOST_WEIGHED = 200
_COPIED_STEP = 0.65


def difference_signals(ours: Behaviour, theirs: Behaviour) -> Signals:
    """What the steps that only one of the two has are like: as a whole, step by step, and word by word."""
    sides = (ours, theirs), (theirs, ours)
    rests = [one.steps_not_in(other)[:_MOST_WEIGHED] for one, other in sides]
    directions = unit(np.array(list(map(direction_of, rests))))
    closest = _closest(rests[0], theirs.run), _closest(rests[1], ours.run)
    phrases = [{term for step in rest for term in step.phrase_terms} for rest in rests]
    details = [frozenset(term for step in rest for term in step.detail_terms) for rest in rests]
    titles = [set(ours.title.terms), set(theirs.title.terms)]
    signals = {
        "meaning of the rest": float(directions[0] @ directions[1]),
        "details of the rest": overlap(*details),
        **both("share of steps unmatched", len(rests[0]) / len(ours.run), len(rests[1]) / len(theirs.run)),
        **both("steps aligned", *map(fmean, closest)),
        **both("worst step", *map(min, closest)),
        **both(
            "details unmatched", *(math.log1p(len(d - o.vocabulary)) for d, (_, o) in zip(details, sides, strict=True))
        ),
        **_lacking("words", phrases, [phrases[1] | details[1], phrases[0] | details[0]]),
        **_lacking("title words", titles, titles[::-1]),
        **_lacking("title topics", titles, [titles[1] | theirs.vocabulary, titles[0] | ours.vocabulary]),
    }
    for phase in PHASES:
        signals |= both(f"{phase} unmatched", *(math.log1p(sum(s.phase == phase for s in rest)) for rest in rests))
    return signals | _edit_signals(*rests) | _title_edit_signals(ours, theirs)


def _edit_signals(ours: Sequence[Step], theirs: Sequence[Step]) -> Signals:
    """A second author words whole steps anew. The first copies a step, and changes the word that matters."""
    copies: list[tuple[Step, Step]] = []
    for step in ours if theirs else ():
        likeness, closest = closest_in_words(step, theirs)
        if likeness >= _COPIED_STEP or step.template == closest.template:
            copies.append((step, closest))
    edits = [_step_distance(*pair) for pair in copies if pair[0].template != pair[1].template]
    return {
        "share of steps copied": len(copies) / max(1, min(len(ours), len(theirs)), len(copies)),
        "steps with other values": math.log1p(len(copies) - len(edits)),
        "steps edited": math.log1p(len(edits)),
        "largest edit": max(edits, default=0),
        "one side only": not (ours and theirs),
    }


def _title_edit_signals(ours: Behaviour, theirs: Behaviour) -> Signals:
    """Where one title is written from the other, the words that were changed are the point."""
    sides = (ours, theirs), (theirs, ours)
    carried = [
        set(one.title.terms) & one.vocabulary - other.vocabulary - set(other.title.terms) for one, other in sides
    ]
    weights = [
        float(_uncovered(words, other.vocabulary).max(initial=0))
        for words, (_, other) in zip(carried, sides, strict=True)
    ]
    frame = ours.title.shared_frame(theirs.title)
    return {**both("title word only in its own steps", *weights), "edited title": frame * (frame < 1) * (frame >= 0.5)}


def _step_distance(one: Step, other: Step) -> float:
    """The weight of the heaviest word in either phrase that has nothing like it in the other."""
    sides = (one.phrase_terms, other.phrase_terms), (other.phrase_terms, one.phrase_terms)
    return max(float(_uncovered(*side).max(initial=0)) for side in sides)


def _closest(steps: Sequence[Step], others: Sequence[Step]) -> list[float]:
    if not steps:
        return [1.0]
    closest: list[float] = step_cosines(steps, others).max(axis=1).tolist()
    return closest


def _uncovered(words: Collection[str], others: Collection[str]) -> Vector:
    """Each word's weight, by how far it is from the closest of the others."""
    meanings = shipped_meanings()
    lacking = sorted({word for word in words if word not in others})[:_MOST_WEIGHED]
    if not lacking:
        return np.zeros(0, dtype=np.float32)
    covered = (meanings.directions(lacking) @ meanings.directions(others).T).max(axis=1, initial=0)
    uncovered: Vector = (1 - covered) * meanings.weights(lacking)
    return uncovered


def _lacking(name: str, words: Sequence[Collection[str]], others: Sequence[Collection[str]]) -> Signals:
    uncovered = [_uncovered(*pair).tolist() for pair in zip(words, others, strict=True)]
    return {
        **both(f"{name} lacking", *(math.log1p(max(0.0, sum(some))) for some in uncovered)),
        **both(f"heaviest of the {name} lacking", *(max(some, default=0) for some in uncovered)),
    }
