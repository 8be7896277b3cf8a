"""What the values that differ between two scenarios of one shape are like."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.meanings import shipped_meanings, terms
from dedupe_lab.kinds.test_case.pairing import Pairing
from dedupe_lab.kinds.test_case.renaming import Change, Renaming
from dedupe_lab.kinds.test_case.signals import Signals

_MOST_NUMBERS = 200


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
    numbers = [(_amount(old), _amount(new)) for old, new in values if Change(old, new).is_number][:_MOST_NUMBERS]
    return sum(np.sign(a[0] - b[0]) != np.sign(a[1] - b[1]) for a, b in combinations(numbers, 2))


def _amount(number: str) -> float:
    whole, _, fraction = "".join(c for c in number[:30] if c.isdecimal() or c in "-.").partition(".")
    return float(f"{whole}.{fraction.replace('.', '')}")


def _hint(one: Behaviour, other: Behaviour, values: Sequence[str]) -> float:
    """How close a word of this title alone comes to a value of this scenario alone."""
    meanings, titled = shipped_meanings(), sorted(set(one.title.terms) - set(other.title.terms))
    changed = meanings.directions(set(terms(" ".join(values)[:2000])) - other.vocabulary)
    return float(((meanings.directions(titled) @ changed.T) * meanings.weights(titled)[:, None]).max(initial=0))
