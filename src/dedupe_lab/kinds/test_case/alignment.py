"""Lines up the steps of two scenarios by meaning, keeping the order of both."""

from collections.abc import Sequence

from dedupe_lab.kinds.test_case.steps import Step, step_cosines

# Steps that are less alike than this are left without a partner.
_LEAST_ALIKE = 0.3
_MOST_STEPS = 200

Row = tuple[Step | None, Step | None]


def line_up(ours: Sequence[Step], theirs: Sequence[Step]) -> list[Row]:
    """Every step once, beside its partner or beside None. The partners are as alike as they can be in sum."""
    one, other = ours[:_MOST_STEPS], theirs[:_MOST_STEPS]
    rows: list[Row] = []
    at = place = 0
    if one and other:
        gains = (step_cosines(one, other) - _LEAST_ALIKE).tolist()
        best = [[0.0] * (len(other) + 1) for _ in range(len(one) + 1)]
        for i in reversed(range(len(one))):
            for j in reversed(range(len(other))):
                best[i][j] = max(best[i + 1][j + 1] + gains[i][j], best[i + 1][j], best[i][j + 1])
        while at < len(one) and place < len(other):
            if best[at][place] == best[at + 1][place + 1] + gains[at][place]:
                rows.append((one[at], other[place]))
            else:
                rows.append((one[at], None) if best[at][place] == best[at + 1][place] else (None, other[place]))
            at, place = at + (rows[-1][0] is not None), place + (rows[-1][1] is not None)
    return [*rows, *((step, None) for step in ours[at:]), *((None, step) for step in theirs[place:])]


def fit_of_pasted(pasted: Sequence[Step], steps: Sequence[Step]) -> float:
    """From 0 to 1: how much of each lines up with the other, and how many pasted steps are there word for word."""
    if not (pasted and steps):
        return 0.0
    aligned = sum(float(one.direction @ other.direction) for one, other in line_up(pasted, steps) if one and other)
    contents = {step.content for step in steps}
    verbatim = sum(step.content in contents for step in pasted)
    return 0.4 * aligned / len(pasted) + 0.4 * aligned / len(steps) + 0.2 * verbatim / len(pasted)
