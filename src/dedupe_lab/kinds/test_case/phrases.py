"""Whether two step phrases say the same."""

import math
from dataclasses import replace

from dedupe_lab.kinds.test_case.chances import odds
from dedupe_lab.kinds.test_case.signals import phrase_signals
from dedupe_lab.kinds.test_case.steps import SLOT, Step
from dedupe_lab.text import alignment


def without_values(step: Step) -> Step:
    pieces = tuple(
        f'"{SLOT}"' if at % 2 and piece[0] in "\"'`" else SLOT if at % 2 else piece
        for at, piece in enumerate(step.pieces)
    )
    return replace(step, text="".join(pieces), pieces=pieces, argument=SLOT * bool(step.argument))


def may_be_same_step(one: Step, other: Step) -> bool:
    """One step definition could serve both, and neither turns the other round."""
    if (len(one.values), bool(one.argument), one.negations) != (
        len(other.values),
        bool(other.argument),
        other.negations,
    ):
        return False
    if (one.phase == "assertion") != (other.phase == "assertion"):
        return False
    return not (alignment.antonym(one.wording, other.wording) or alignment.swapped_roles(one.wording, other.wording))


def chance_of_same_step(one: Step, other: Step) -> float:
    if not (may_be_same_step(one, other) and one.phrase_terms and other.phrase_terms):
        return 0.0
    return 1 / (1 + math.exp(-odds("same step", phrase_signals(one, other))))
