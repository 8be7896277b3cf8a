"""Differences that make two similar scenarios different tests."""

from collections.abc import Iterator

from dedupe_lab.core.model import Conflict
from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.pairing import Pairing
from dedupe_lab.kinds.test_case.steps import Step, closest_in_words
from dedupe_lab.text import alignment
from dedupe_lab.text.conflicts import rival_facts
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.words import opposites, stem

OTHER_STEPS = "other steps"
_SAME_STEP = 0.7


def opposed_titles(ours: Behaviour, theirs: Behaviour) -> Conflict | None:
    """Titles that were worded freely often deny or oppose each other's words, and still agree."""
    if not ours.title.is_written_from(theirs.title):
        return None
    one, other = ours.title.wording, theirs.title.wording
    found = alignment.negation(one, other) or alignment.antonym(one, other) or alignment.swapped_roles(one, other)
    return Conflict("title", found.ours, found.theirs) if found else None


def other_case(ours: Behaviour, theirs: Behaviour) -> Conflict | None:
    """Where a Background acts, it is the test, and titles such as "result" only say which part of it is checked."""
    if not (ours.acts_in_background and theirs.acts_in_background):
        return None
    sides = (ours, theirs), (theirs, ours)
    only = [next((s for s in one.background if s.content not in other.contents), None) for one, other in sides]
    here, there = (shorten(f"{step.text} {step.argument}", 90) if step else "(nothing)" for step in only)
    return Conflict("case that the Background runs", here, there) if any(only) else None


def other_steps(ours: Behaviour, theirs: Behaviour) -> Conflict:
    """What keeps scenarios of two shapes apart at any threshold, until a judge or a scorer that knows it says more."""
    sides = (ours, theirs), (theirs, ours)
    only = [next((step.text for step in one.steps_not_in(other)), "") for one, other in sides]
    if not any(only):
        return Conflict("order of steps", "one order", "another that may matter", firm=False)
    return Conflict(OTHER_STEPS, shorten(only[0], 90) or "(nothing)", shorten(only[1], 90) or "(nothing)", firm=False)


def other_codes(pairing: Pairing) -> Conflict | None:
    rivals = (rival_facts(one.codes, other.codes) for one, other in pairing.pairs if one.text != other.text)
    return next((found[0] for found in rivals if found), None)


def opposed_steps(ours: Behaviour, theirs: Behaviour) -> Conflict | None:
    for one, other in _edited_steps(ours, theirs):
        name = "outcome" if one.phase == "assertion" else "setup"
        if opposed := rival_facts(one.codes, other.codes) or _opposed(name, one, other):
            return opposed[0]
    return None


def _edited_steps(ours: Behaviour, theirs: Behaviour) -> Iterator[tuple[Step, Step]]:
    """Each step that only we have, with the closest step that only they have."""
    spare = theirs.steps_not_in(ours)[:50]
    for step in ours.steps_not_in(theirs)[:50] if spare else ():
        likeness, closest = closest_in_words(step, spare)
        if likeness >= _SAME_STEP or step.template == closest.template:
            yield step, closest
        else:
            as_long = (other for other in spare if len(other.words) == len(step.words))
            yield from ((step, other) for other in as_long if sorted(step.words) == sorted(other.words))


def _opposed(name: str, one: Step, other: Step) -> list[Conflict]:
    """The same step with its sense turned round, in its words or in its table or doc string."""
    is_swapped = sorted(one.words) == sorted(other.words) and alignment.swapped_roles(one.wording, other.wording)
    is_denied = alignment.negation(one.wording, other.wording)
    turned = is_swapped or is_denied or alignment.antonym(one.wording, other.wording)
    if (
        turned
        and len(alignment.unmatched(one.wording, other.wording) | alignment.unmatched(other.wording, one.wording)) <= 2
    ):
        return [Conflict(name, shorten(one.text, 90), shorten(other.text, 90))]
    if len(one.words) == len(other.words):
        for word, counterpart in zip(one.words, other.words, strict=True):
            if word != counterpart and stem(counterpart) in opposites(stem(word)):
                return [Conflict(name, word, counterpart)]
    return []
