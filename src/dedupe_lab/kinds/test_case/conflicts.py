"""Differences that make two similar scenarios different tests."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import Indel

from dedupe_lab.core.model import Conflict
from dedupe_lab.kinds.test_case.behaviour import Behaviour, Step
from dedupe_lab.text import alignment
from dedupe_lab.text.conflicts import first_difference, rival_facts, rival_values
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.words import opposites, stem

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_SAME_STEP = 0.7


def scenario_conflicts(ours: Behaviour, theirs: Behaviour) -> Iterator[Conflict]:
    if ours.style == "machine":
        yield first_difference("machine text", ours.fingerprint, theirs.fingerprint)
    if ours.title_key != theirs.title_key:
        for judge in (alignment.negation, alignment.antonym, alignment.swapped_roles):
            if found := judge(ours.title, theirs.title):
                yield Conflict("title", found.ours, found.theirs)
                break
    elif found := _other_inflection(ours, theirs):
        yield found
    if ours.rule and theirs.rule and ours.rule != theirs.rule and ours.feature_key == theirs.feature_key:
        yield Conflict("rule", ours.rule, theirs.rule)
    edits = list(_edited_steps(ours.background + ours.steps, theirs.background + theirs.steps))
    for one, other in edits:
        name = "outcome" if one in ours.assertions else "setup"
        if opposed := rival_facts(one.codes, other.codes) or _opposed(name, one, other):
            yield opposed[0]
            return
    if found := _other_subject(ours, theirs) or _other_values(ours, theirs) or _other_case(ours, theirs):
        yield found


def rival_features(ours: Behaviour, theirs: Behaviour) -> bool:
    """Each feature's name has a word of its own. A name that only gained or lost words was probably renamed."""
    return not (ours.feature.content <= theirs.feature.content or theirs.feature.content <= ours.feature.content)


def _other_inflection(ours: Behaviour, theirs: Behaviour) -> Conflict | None:
    """Titles such as "A missing field" and "Missing fields" are one title, unless the steps differ in that very
    word."""
    for one, other in ((ours, theirs), (theirs, ours)):
        only = {word for word in one.title.written if stem(word) in other.title.stems} - set(other.title.written)
        if only and not only.isdisjoint(set(one.parts["steps"]) - set(other.parts["steps"])):
            return Conflict(
                "title", shorten(" ".join(ours.title.written), 60), shorten(" ".join(theirs.title.written), 60)
            )
    return None


def _other_subject(ours: Behaviour, theirs: Behaviour) -> Conflict | None:
    """Parallel features reuse titles. What sets their names apart then sets their steps apart too."""
    if not rival_features(ours, theirs):
        return None
    words = [one.vocabulary.union(map(stem, set(one.parts["background"]))) for one in (ours, theirs)]
    for one, other, only in ((ours, theirs, words[0] - words[1]), (theirs, ours, words[1] - words[0])):
        if not only.isdisjoint(one.feature.content - other.feature.content):
            here, there = (shorten(" ".join(side.feature.written), 60) for side in (ours, theirs))
            return Conflict("subject", here, there, firm=False)
    return None


def _other_case(ours: Behaviour, theirs: Behaviour) -> Conflict | None:
    """In one feature and under one Background, other numbers or table rows are another case of the same rule."""
    if ours.feature_key != theirs.feature_key or ours.parts["background"] != theirs.parts["background"]:
        return None
    here, there = (frozenset(_NUMBER.findall(" ".join(one.values))) for one in (ours, theirs))
    if found := rival_values("numbers", here, there, firm=False):
        return found
    if [step.text for step in ours.steps] != [step.text for step in theirs.steps]:
        return None
    return rival_values("table", frozenset(ours.table_rows), frozenset(theirs.table_rows))


def _edited_steps(ours: tuple[Step, ...], theirs: tuple[Step, ...]) -> Iterator[tuple[Step, Step]]:
    """Each step that only we have, with the closest step that only they have."""
    our_steps, their_steps = ({(step.words, step.codes) for step in side} for side in (ours, theirs))
    spare = [step for step in theirs if (step.words, step.codes) not in our_steps][:50]
    for step in [step for step in ours if (step.words, step.codes) not in their_steps][:50] if spare else ():
        likeness, index = max(
            (Indel.normalized_similarity(step.words, other.words), -at) for at, other in enumerate(spare)
        )
        if likeness >= _SAME_STEP or step.template == spare[-index].template:
            yield step, spare[-index]
        else:
            yield from ((step, other) for other in spare if sorted(step.words) == sorted(other.words))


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


def _other_values(ours: Behaviour, theirs: Behaviour) -> Conflict | None:
    """The same steps word for word, expecting other values: a second case of the same flow, not a copy."""
    if [step.template for step in ours.steps] != [step.template for step in theirs.steps]:
        return None
    given = [
        {word for part in ("background", "setup", "action") for word in behaviour.parts[part]}
        for behaviour in (ours, theirs)
    ]
    for one, other in zip(ours.assertions, theirs.assertions, strict=False):
        # A value that the scenario itself put in is example data, and changes with it.
        fresh = set(one.words) - set(other.words) - given[0], set(other.words) - set(one.words) - given[1]
        if all(fresh):
            here, there = (
                shorten(" ".join(word for word in step.words if word in only), 60)
                for step, only in zip((one, other), fresh, strict=True)
            )
            return Conflict("expected value", here, there, firm=False)
    return None
