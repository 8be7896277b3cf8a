"""Scenarios that another has within it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile

from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.text.normalize import shorten

# How many of the scenarios with one step a scenario is tried against.
_MOST_TRIED = 200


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


def _starts_alike(longer: Behaviour, shorter: Behaviour) -> bool:
    """With a further Given at its start, the longer one tests another state, and covers nothing."""
    return all(step.content in shorter.contents for step in takewhile(lambda step: step.phase == "setup", longer.run))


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
        return f'it also has "{shorten(between[0].text, 90)}" on the way, so keep both if that makes it another case'
    return f'it checks all of that, and goes on to "{shorten(further[0].text, 90)}"'


def find_contained(suite: Sequence[Behaviour]) -> Iterator[tuple[int, int]]:
    """The place of each scenario that another contains, with that of the shortest such other."""
    having: defaultdict[object, list[int]] = defaultdict(list)
    for place, one in enumerate(suite):
        for content in one.contents:
            having[content].append(place)
    for place, one in enumerate(suite):
        fewest = min((having[step.content] for step in one.run), key=len, default=[])
        if longer := [at for at in fewest[:_MOST_TRIED] if contains(suite[at], one) and _starts_alike(suite[at], one)]:
            yield place, min(longer, key=lambda at: len(suite[at].run))
