"""Pairs the steps of two scenarios one to one, where they have the same phrases in an order that does the same."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from operator import attrgetter

from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.steps import Step, is_english, words_of
from dedupe_lab.text import alignment

_POINTS_BACK = frozenset("this that these those it its they their them he his him she her".split())
_ADDS_A_THING = frozenset("a an another has have there add added create created".split())
_ONLY_OBSERVES = frozenset("should shouldn must will can cannot do don am have see get receive".split())
_TIME_PASSES = frozenset("pass passes passed wait waits waited later elapse elapses elapsed".split())
_STATE = re.compile(r"^(?:an?|no|some|the following) |^the \w+$|\b(?:am|is|are|has|have|exists?|contains?|allows?)\b")
_EVENT = re.compile(
    r"i (?!am|have)|(?!there )(?:\w+ ){1,4}(?:is|are|was|were) (?!(?:logged|signed) in)(?:\w+ed|sent)\b"
)
# Past this many steps in a row, they must be in one order.
_LONGEST_SHUFFLE = 60


@dataclass(frozen=True)
class Pairing:
    """`pairs` are in our order. `extra` is one set-up step that only one of the two has."""

    pairs: tuple[tuple[Step, Step], ...]
    is_reordered: bool = False
    extra: Step | None = None


def pair_steps(ours: Behaviour, theirs: Behaviour) -> Pairing | None:
    if abs(len(ours.run) - len(theirs.run)) > 1:
        return None
    one, other = (Counter(step.shape for step in side.run) for side in (ours, theirs))
    if (one - other).total() + (other - one).total() > 1:
        return None
    if pairing := _by_rounds(ours, theirs):
        return pairing
    # One author's Given is another's When.
    in_order = [step.shape for step in ours.run] == [step.shape for step in theirs.run]
    return Pairing(tuple(zip(ours.run, theirs.run, strict=True))) if in_order else None


def _rounds(steps: Sequence[Step]) -> list[tuple[str, list[Step]]]:
    """The runs of steps of one phase. The first is the set-up, even where that is empty."""
    rounds = [(phase, list(some)) for phase, some in groupby(steps, attrgetter("phase"))]
    return rounds if rounds and rounds[0][0] == "setup" else [("setup", []), *rounds]


def _by_rounds(ours: Behaviour, theirs: Behaviour) -> Pairing | None:
    our_rounds, their_rounds = _rounds(ours.run), _rounds(theirs.run)
    if [phase for phase, _ in our_rounds] != [phase for phase, _ in their_rounds]:
        return None
    pairs: list[tuple[Step, Step]] = []
    extras: list[Step] = []
    is_reordered = False
    for (phase, one), (_, other) in zip(our_rounds, their_rounds, strict=True):
        places = _places(one, other)
        extras += [step for at, step in enumerate(one) if at not in places]
        extras += [step for at, step in enumerate(other) if at not in places.values()]
        if list(places.values()) != sorted(places.values()):
            if phase == "action" or len(one) > _LONGEST_SHUFFLE or not _may_reorder(one, places):
                return None
            is_reordered = True
        pairs += [(one[at], other[place]) for at, place in places.items()]
    # A Background is there because its whole feature is about that state.
    if len(extras) > 1 or any(step.phase != "setup" or step in ours.background + theirs.background for step in extras):
        return None
    return Pairing(tuple(pairs), is_reordered, extras[0] if extras else None)


def _places(ours: Sequence[Step], theirs: Sequence[Step]) -> dict[int, int]:
    """The place of each step's partner. Equal steps are paired first, and then those of one shape, in order."""
    places: dict[int, int] = {}
    for key in (attrgetter("content"), attrgetter("shape")):
        free: dict[object, list[int]] = {}
        for place in sorted(set(range(len(theirs))) - set(places.values()), reverse=True):
            free.setdefault(key(theirs[place]), []).append(place)
        for at, step in enumerate(ours):
            if at not in places and free.get(key(step)):
                places[at] = free[key(step)].pop()
    return dict(sorted(places.items()))


def _may_reorder(steps: Sequence[Step], places: dict[int, int]) -> bool:
    swapped = ((steps[at], steps[later]) for at, later in combinations(places, 2) if places[at] > places[later])
    if any(_may_act(one) or _may_act(other) or _interfere(one, other) for one, other in swapped):
        return False
    here, there = _contexts(steps, list(places)), _contexts(steps, sorted(places, key=places.__getitem__))
    return all(here[at] == there[at] for at in here.keys() & there.keys())


def _may_act(step: Step) -> bool:
    """A step with no keyword may be any sort, and a Given or a Then may be a When in disguise."""
    if step.keyword.strip() in ("", "*") or not _TIME_PASSES.isdisjoint(step.template.split()):
        return True
    if step.phase == "setup":
        # Only English events are told from states.
        return not is_english(step.keyword)
    return step.words[:1] == ("i",) and _ONLY_OBSERVES.isdisjoint(step.words[1:3])


def _interfere(one: Step, other: Step) -> bool:
    """Two commands, two events, two values for one thing, or doing and undoing."""
    if one.phase != "setup":
        return False
    if "`" in one.text and "`" in other.text:
        return True
    if one.template != other.template:
        if (_is_event(one) and not _is_state(other)) or (_is_event(other) and not _is_state(one)):
            return True
        return bool(alignment.antonym(one.wording, other.wording) or alignment.negation(one.wording, other.wording))
    # Two steps of one phrase leave each other be if each adds a thing, or says something about the thing that it names.
    adds = not _ADDS_A_THING.isdisjoint(words_of(one.pieces[0]))
    describes = one.words[:1] != ("i",) and bool("".join(one.pieces[2:]).strip())
    return one.values[:1] == other.values[:1] or not (adds or describes)


def _is_event(step: Step) -> bool:
    """It says what happens, as "I request a token" and "the project is created" do."""
    return bool(_EVENT.match(_sentence(step)))


def _is_state(step: Step) -> bool:
    """It says what there is, as "a user exists" and "the shop has a sale" do. Many steps are plainly neither."""
    return bool(_STATE.search(_sentence(step))) and not _is_event(step)


def _sentence(step: Step) -> str:
    return " ".join(words_of(" value ".join(step.pieces[::2])))


def _contexts(steps: Sequence[Step], order: Sequence[int]) -> dict[int, int]:
    """The step that each "it" or "I" rests on, where there is more than one that it could."""
    repeated = Counter(steps[at].template for at in order)
    introducing = [at for at in order if not {"a", "an"}.isdisjoint(steps[at].words) and not _points_back(steps[at])]
    contexts = {}
    for position, at in enumerate(order):
        step = steps[at]
        for earlier in reversed(order[:position]):
            source = steps[earlier]
            is_repeated = repeated[source.template] > 1 and source.template != step.template
            same_actor = source.phase == "setup" and source.words[:1] == step.words[:1] == ("i",)
            is_meant = is_repeated and not _points_back(source) and (same_actor or _points_back(step))
            if is_meant or (step.words[:1] == ("it",) and earlier in introducing and len(introducing) > 1):
                contexts[at] = earlier
                break
    return contexts


def _points_back(step: Step) -> bool:
    """A later "it" or "that" mostly belongs to the step's own sentence."""
    words = step.template.split()
    return not _POINTS_BACK.isdisjoint(words[:2]) or "this" in words
