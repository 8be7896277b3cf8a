"""Scores two scenarios by what they do. Only those with the same steps, but for order and example data, can merge."""

from dataclasses import dataclass, replace
from itertools import islice

from dedupe_lab.core.model import Conflict, Evidence
from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.chances import Question, odds
from dedupe_lab.kinds.test_case.conflicts import opposed_steps, opposed_titles, other_case, other_codes, other_steps
from dedupe_lab.kinds.test_case.containment import contains
from dedupe_lab.kinds.test_case.deciding import deciding_values, other_examples
from dedupe_lab.kinds.test_case.pairing import Pairing, pair_steps
from dedupe_lab.kinds.test_case.renaming import Change, read_renaming
from dedupe_lab.kinds.test_case.signals import Signals
from dedupe_lab.kinds.test_case.signals.differences import difference_signals
from dedupe_lab.kinds.test_case.signals.values import renaming_signals
from dedupe_lab.kinds.test_case.signals.whole import part_signals, written_signals
from dedupe_lab.text.conflicts import first_difference
from dedupe_lab.text.normalize import shorten

# Scores are laid out around the default thresholds: a pair whose log odds are at a bar scores exactly this.
MERGE, LINK = 0.85, 0.6
_MERGE_BAR = 1.75
_LINK_BARS: dict[Question, float] = {
    "renamed": 0.0,
    "in doubt": 0.0,
    "edited": -1.0,
    "reworded": -1.4,
    "worth a look": -2.0,
}
_SCORE_OF_ONE_ODD = 0.04
# The most that any but twins score. It is low enough that a judge is asked.
_SURE = 0.97
# Under these odds a pair is read no further, unless its steps are nearly the same words and so need a reason.
WORTH_A_LOOK, _NEAR_COPY = -6.0, 0.8
_CHANGES_SHOWN = 3


@dataclass(frozen=True)
class Reading:
    """What is known of a pair, and the question that it raises. With no `pairing`, the two differ in shape."""

    question: Question
    signals: Signals
    conflicts: tuple[Conflict, ...] = ()
    pairing: Pairing | None = None
    changes: tuple[Change, ...] = ()


def read_pair(ours: Behaviour, theirs: Behaviour, screened: bool = True) -> Reading:
    signals = written_signals(ours, theirs) | part_signals(ours, theirs)
    pairing = pair_steps(ours, theirs)
    is_close = pairing or signals["same title"] or signals["steps"] >= _NEAR_COPY
    if screened and not is_close and odds("worth a look", signals) < WORTH_A_LOOK:
        return Reading("worth a look", signals)
    signals |= difference_signals(ours, theirs)
    opposed = (other_codes(pairing) if pairing else opposed_steps(ours, theirs)) or other_case(ours, theirs)
    conflicts = tuple(found for found in (opposed_titles(ours, theirs), opposed) if found)
    if pairing is None:
        return Reading("edited" if signals["same title"] else "reworded", signals, conflicts)
    renaming = read_renaming(pairing, bool(ours.examples and theirs.examples))
    signals |= renaming_signals(ours, theirs, pairing, renaming)
    conflicts += tuple(islice(deciding_values(ours, theirs, pairing, renaming), 1))
    if conflicts and signals["same title"]:
        # An edit may change any value, so what stops the merge must still leave a link.
        is_edit = signals["same feature"] and not opposed
        return Reading(
            "edited",
            signals,
            tuple(replace(one, firm=one.firm and not is_edit) for one in conflicts),
            pairing,
            renaming.changes,
        )
    return Reading("in doubt" if conflicts else "renamed", signals, conflicts, pairing, renaming.changes)


def compare_behaviour(ours: Behaviour, theirs: Behaviour, similarity: float) -> Evidence:
    if not (ours.run and theirs.run):
        return Evidence(similarity, 0.0, basis="a scenario has no steps")
    reading = read_pair(ours, theirs)
    conflicts, pairing, weighed = reading.conflicts, reading.pairing, odds(reading.question, reading.signals)
    if pairing and not conflicts and not (reading.changes or pairing.extra):
        score = _SURE
    elif pairing and not conflicts and weighed >= _MERGE_BAR:
        score = min(MERGE + _SCORE_OF_ONE_ODD * (weighed - _MERGE_BAR), _SURE)
    else:
        score = max(0.0, min(LINK + _SCORE_OF_ONE_ODD * (weighed - _LINK_BARS[reading.question]), MERGE - 0.005))
    if score >= LINK and reading.question == "reworded" and (contains(ours, theirs) or contains(theirs, ours)):
        # That is advice, and no possible duplicate.
        score = LINK - 0.005
    if not (pairing or conflicts):
        conflicts = (other_steps(ours, theirs),)
    if ours.style == "machine":
        conflicts = (first_difference("machine text", ours.fingerprint, theirs.fingerprint), *conflicts)
    signals = {name: round(float(value), 4) for name, value in reading.signals.items()}
    return Evidence(similarity, round(score, 4), conflicts, _basis(reading, score >= MERGE), signals)


def _basis(reading: Reading, merges: bool) -> str:
    signals, pairing = reading.signals, reading.pairing
    if pairing is None:
        title = "the same title" if signals["same title"] else f"titles {max(0, signals['meaning of title']):.0%} alike"
        background = f", Backgrounds {signals['background']:.0%} alike" * (signals["background"] < 1)
        return f"{title}, steps {max(0, signals['meaning of flow']):.0%} alike in meaning{background}"
    changes = [str(change) for change in reading.changes[:_CHANGES_SHOWN]]
    more = f" and {len(reading.changes) - len(changes)} more" * (len(reading.changes) > len(changes))
    parts = [
        *["their order"] * pairing.is_reordered,
        *[f"{'renamed' if merges else 'other'} values ({', '.join(changes)}{more})"] * bool(changes),
        *([f'a further set-up step ("{shorten(pairing.extra.text, 60)}")'] if pairing.extra else []),
    ]
    return f"the same steps but for {' and '.join(parts) or 'small words and punctuation'}"


def sort_of(ours: Behaviour, theirs: Behaviour, merged: bool) -> str:
    """How two scenarios that were merged or linked differ."""
    pairing = pair_steps(ours, theirs)
    if pairing is None:
        return "edited" if ours.title.key and ours.title.key == theirs.title.key else "reworded"
    renaming = read_renaming(pairing, bool(ours.examples and theirs.examples))
    if renaming.changes or other_examples(ours, theirs, renaming):
        return "renamed values" if merged else "other values"
    return "further set-up" if pairing.extra else "reordered" if pairing.is_reordered else "identical"


def why_apart(ours: Behaviour, theirs: Behaviour) -> str:
    """Of two scenarios of one shape that did not merge."""
    pairing = pair_steps(ours, theirs)
    found = pairing and next(deciding_values(ours, theirs, pairing, read_renaming(pairing, of_outlines=False)), None)
    return str(found or "nothing shows that they are only example data")
