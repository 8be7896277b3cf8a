"""The numbers that describe a pair of scenarios. None depends on the rest of the suite."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Indel

from dedupe_lab.kinds.test_case.behaviour import PARTS, Behaviour, direction_of
from dedupe_lab.kinds.test_case.meanings import Vector, shipped_meanings, terms, unit
from dedupe_lab.kinds.test_case.pairing import Pairing
from dedupe_lab.kinds.test_case.renaming import Change, Renaming
from dedupe_lab.kinds.test_case.steps import PHASES, Step
from dedupe_lab.text import lexicon
from dedupe_lab.text.alignment import unmatched
from dedupe_lab.text.words import overlap

Signals = dict[str, float]
# Of a very long scenario, this many steps or words that the other lacks are weighed.
_MOST_WEIGHED = 200
_COPIED_STEP = 0.65


def written_signals(ours: Behaviour, theirs: Behaviour) -> Signals:
    """How alike the two are word for word. Calibrated policies weigh these by name, so none may go or change."""
    alike = {name: Indel.normalized_similarity(words, theirs.written[name]) for name, words in ours.written.items()}
    same_title = bool(ours.title.key) and ours.title.key == theirs.title.key
    same_feature = ours.feature.key == theirs.feature.key
    same_steps = _contents(ours.steps) == _contents(theirs.steps) and ours.examples == theirs.examples
    siblings = same_feature and alike["background"] == 1
    features = ours.feature.wording.content, theirs.feature.wording.content
    return {
        **alike,
        "title": 1.0 if same_title else overlap(ours.title.wording.content, theirs.title.wording.content),
        "feature": 1.0 if same_feature else overlap(*features),
        "same title": same_title,
        "same feature": same_feature,
        "same title and feature": same_title and same_feature,
        "same steps": same_steps,
        "same steps and feature": same_steps and same_feature,
        "side by side": siblings,
        "same title side by side": siblings and same_title,
        "title carried into steps": _title_carried_into_steps(ours, theirs) or _title_carried_into_steps(theirs, ours),
        "no background": not (ours.background or theirs.background),
        "one background": bool(ours.background) != bool(theirs.background),
        "same step wording": [step.template for step in ours.steps] == [step.template for step in theirs.steps],
        "other example data only": _frames(ours.steps) == _frames(theirs.steps)
        or _frames(ours.run) == _frames(theirs.run),
        "rival features": not (features[0] <= features[1] or features[1] <= features[0]),
        "extra assertions": len(ours.phases["assertion"]) != len(theirs.phases["assertion"]),
        "values": overlap(ours.values, theirs.values) if ours.values or theirs.values else 1.0,
    }


def _contents(steps: Sequence[Step]) -> list[object]:
    return [step.content for step in steps]


def _frames(steps: Sequence[Step]) -> list[tuple[str, str]]:
    return [(step.template, step.argument) for step in steps]


def _title_carried_into_steps(one: Behaviour, other: Behaviour) -> bool:
    """A word that sets one title apart also sets its steps apart, so the titles differ on purpose."""
    return not unmatched(one.title.wording, other.title.wording).isdisjoint(one.stems - other.stems)


def part_signals(ours: Behaviour, theirs: Behaviour) -> Signals:
    """How alike the parts are to the step encoder. These are cheap, and rule out most pairs."""
    cosines = (ours.directions @ theirs.directions.T).tolist()
    flow = PARTS.index("flow")
    lengths = sorted(len(one.flow) for one in (ours, theirs))
    return {
        **{f"meaning of {part}": cosines[at][at] for at, part in enumerate(PARTS)},
        **_both("title against flow", cosines[0][flow], cosines[flow][0]),
        **{f"negations in {phase}": min(2, abs(ours.negations[phase] - theirs.negations[phase])) for phase in PHASES},
        "negation in one title": len({lexicon.NEGATIONS.isdisjoint(one.title.terms) for one in (ours, theirs)}) - 1,
        "title frame": ours.title.shared_frame(theirs.title),
        "title length": math.log1p(min(len(one.title.wording.content) for one in (ours, theirs))),
        "same phrases": overlap(ours.phrases, theirs.phrases),
        "length ratio": lengths[0] / lengths[1],
        "length": math.log1p(lengths[0]),
        "acts in the background": ours.acts_in_background or theirs.acts_in_background,
    }


def difference_signals(ours: Behaviour, theirs: Behaviour) -> Signals:
    """What the steps that only one of the two has are like: as a whole, step by step, and word by word."""
    sides = (ours, theirs), (theirs, ours)
    rests = [[step for step in one.run if step.content not in other.contents][:_MOST_WEIGHED] for one, other in sides]
    directions = unit(np.array(list(map(direction_of, rests))))
    closest = _closest(rests[0], theirs.run), _closest(rests[1], ours.run)
    phrases = [{term for step in rest for term in step.phrase_terms} for rest in rests]
    details = [frozenset(term for step in rest for term in step.detail_terms) for rest in rests]
    titles = [set(ours.title.terms), set(theirs.title.terms)]
    signals = {
        "meaning of the rest": float(directions[0] @ directions[1]),
        "details of the rest": overlap(*details),
        **_both("share of steps unmatched", len(rests[0]) / len(ours.run), len(rests[1]) / len(theirs.run)),
        **_both("steps aligned", *map(fmean, closest)),
        **_both("worst step", *map(min, closest)),
        **_both(
            "details unmatched", *(math.log1p(len(d - o.vocabulary)) for d, (_, o) in zip(details, sides, strict=True))
        ),
        **_lacking("words", phrases, [phrases[1] | details[1], phrases[0] | details[0]]),
        **_lacking("title words", titles, titles[::-1]),
        **_lacking("title topics", titles, [titles[1] | theirs.vocabulary, titles[0] | ours.vocabulary]),
    }
    for phase in PHASES:
        signals |= _both(f"{phase} unmatched", *(math.log1p(sum(s.phase == phase for s in rest)) for rest in rests))
    return signals | _edit_signals(*rests) | _title_edit_signals(ours, theirs)


def _edit_signals(ours: Sequence[Step], theirs: Sequence[Step]) -> Signals:
    """A second author words whole steps anew. The first copies a step, and changes the word that matters."""
    copies: list[tuple[Step, Step]] = []
    for step in ours if theirs else ():
        likeness, at = max(
            (Indel.normalized_similarity(step.words, other.words), -at) for at, other in enumerate(theirs)
        )
        if likeness >= _COPIED_STEP or step.template == theirs[-at].template:
            copies.append((step, theirs[-at]))
    edits = [step_distance(*pair) for pair in copies if pair[0].template != pair[1].template]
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
    return {**_both("title word only in its own steps", *weights), "edited title": frame * (frame < 1) * (frame >= 0.5)}


def step_distance(one: Step, other: Step) -> float:
    """The weight of the heaviest word in either phrase that has nothing like it in the other."""
    sides = (one.phrase_terms, other.phrase_terms), (other.phrase_terms, one.phrase_terms)
    return max(float(_uncovered(*side).max(initial=0)) for side in sides)


def _both(name: str, one: float, other: float) -> Signals:
    """The order of the two scenarios must not matter."""
    return {f"{name}, less": min(one, other), f"{name}, more": max(one, other)}


def _closest(steps: Sequence[Step], others: Sequence[Step]) -> list[float]:
    if not steps:
        return [1.0]
    cosines = np.array([step.direction for step in steps]) @ np.array([step.direction for step in others]).T
    closest: list[float] = cosines.max(axis=1).tolist()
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
        **_both(f"{name} lacking", *(math.log1p(max(0.0, sum(some))) for some in uncovered)),
        **_both(f"heaviest of the {name} lacking", *(max(some, default=0) for some in uncovered)),
    }


def renaming_signals(ours: Behaviour, theirs: Behaviour, pairing: Pairing, renaming: Renaming) -> Signals:
    """A second author changes all the example data and echoes it. A second case changes the one value that matters."""
    changes = renaming.changes
    numbers, names = ([change for change in changes if change.is_number is wanted] for wanted in (True, False))
    lone = [change for change in names if change.is_input and not change.is_echoed]
    counts = {
        "names echoed": sum(change.is_echoed for change in names),
        "names not echoed": len(lone),
        "names changed in part": sum(_is_changed_in_part(change) for change in names),
        "numbers echoed": sum(change.is_echoed for change in numbers),
        "numbers not echoed": sum(change.is_input and not change.is_echoed for change in numbers),
        "results changed": sum(not change.is_input for change in changes),
        "numbers in another order": _crossings(pairing),
    }
    slots = [
        a != b
        for one, other in pairing.pairs
        if one in ours.steps
        for a, b in zip(one.values, other.values, strict=True)
    ]
    sides = [(ours, theirs, [change.old for change in changes]), (theirs, ours, [change.new for change in changes])]
    extra = [pairing.extra.text] if pairing.extra else []
    return {
        **{name: math.log1p(count) for name, count in counts.items()},
        "share of values changed": sum(slots) / len(slots) if slots else 0,
        "title hints at a value": max(_hint(one, other, [*values, *extra]) for one, other, values in sides),
        "reordered": pairing.is_reordered,
        "extra step": bool(extra),
        "extra step is like another": any(
            pairing.extra and pairing.extra.template == s.template for s, _ in pairing.pairs
        ),
    }


def _is_changed_in_part(change: Change) -> bool:
    """Such as one function or setting of a family. A shared ending is only a domain or a file type."""
    old, new = terms(change.old), terms(change.new)
    return not set(old[:-1]).isdisjoint(new[:-1]) and "@" not in change.old


def _crossings(pairing: Pairing) -> int:
    """Pairs of numbers of which another is the larger, as when a price comes to equal a limit."""
    values = dict.fromkeys(pair for one, other in pairing.pairs for pair in zip(one.values, other.values, strict=True))
    numbers = [(_amount(old), _amount(new)) for old, new in values if Change(old, new).is_number][:_MOST_WEIGHED]
    return sum(np.sign(a[0] - b[0]) != np.sign(a[1] - b[1]) for a, b in combinations(numbers, 2))


def _amount(number: str) -> float:
    whole, _, fraction = "".join(c for c in number[:30] if c.isdecimal() or c in "-.").partition(".")
    return float(f"{whole}.{fraction.replace('.', '')}")


def _hint(one: Behaviour, other: Behaviour, values: Sequence[str]) -> float:
    """How close a word of this title alone comes to a value of this scenario alone."""
    meanings, titled = shipped_meanings(), sorted(set(one.title.terms) - set(other.title.terms))
    changed = meanings.directions(set(terms(" ".join(values)[:2000])) - other.vocabulary)
    return float(((meanings.directions(titled) @ changed.T) * meanings.weights(titled)[:, None]).max(initial=0))
