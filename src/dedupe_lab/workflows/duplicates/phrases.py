"""Step phrases that say the same in other words, each of which needs a step definition of its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record
from dedupe_lab.core.tables import Table
from dedupe_lab.kinds.test_case.behaviour import read_behaviour
from dedupe_lab.kinds.test_case.meanings import DIMENSIONS, shipped_meanings, unit
from dedupe_lab.kinds.test_case.phrases import SAME_PHRASE, phrase_likeness, without_values
from dedupe_lab.kinds.test_case.steps import Step
from dedupe_lab.workflows.duplicates.findings import place_of
from dedupe_lab.workflows.duplicates.suite import Suite

COLUMNS = ("step", "uses", "location", "other_step", "other_uses", "other_location", "score")
# The most phrases that one is compared with, and the least cosine that they have with it.
_NEIGHBOURS, _LEAST_COSINE = 10, 0.6


@dataclass(frozen=True)
class Phrase:
    """`step` has no values, and `location` is the first scenario that uses it."""

    step: Step
    uses: int
    location: str


def similar_phrases(suite: Suite) -> Table:
    """Each phrase beside the most used one that says the same. The most used come first."""
    if suite.kind.name != "test_case":
        raise InputError(f"{suite.name} holds {suite.kind.name} records, and only test cases have steps")
    phrases = sorted(_phrases(suite.records), key=lambda phrase: (-phrase.uses, phrase.step.text))
    vectors = [shipped_meanings().sum(phrase.step.phrase_terms) for phrase in phrases]
    directions = unit(np.array(vectors, dtype=np.float32).reshape(-1, DIMENSIONS))
    found = []
    for at, phrase in enumerate(phrases):
        cosines = directions[:at] @ directions[at]
        near = sorted(np.flatnonzero(cosines >= _LEAST_COSINE).tolist(), key=lambda place: -cosines[place])
        alike = [(phrase_likeness(phrase.step, phrases[place].step), place) for place in near[:_NEIGHBOURS]]
        if same := [(place, at, round(likeness, 2)) for likeness, place in alike if likeness >= SAME_PHRASE]:
            found.append(min(same))
    rows = [(*_described(phrases[at]), *_described(phrases[place]), score) for place, at, score in sorted(found)]
    return Table.of((dict(zip(COLUMNS, row, strict=True)) for row in rows), COLUMNS)


def _described(phrase: Phrase) -> tuple[str, int, str]:
    return phrase.step.text, phrase.uses, phrase.location


def _phrases(records: Sequence[Record]) -> Iterator[Phrase]:
    """A Background's steps count once, however many scenarios run them."""
    uses: defaultdict[object, list[tuple[Step, str]]] = defaultdict(list)
    counted: set[object] = set()
    for record in records:
        behaviour = read_behaviour(record.fields)
        file = record.fields["filename"] or place_of(record)[0], behaviour.feature.text
        background = [step for at, step in enumerate(behaviour.background) if (file, at, step) not in counted]
        counted.update((file, at, step) for at, step in enumerate(behaviour.background))
        for step in (*background, *behaviour.steps):
            uses[step.shape].append((step, record.origin))
    for (step, location), *others in uses.values():
        yield Phrase(without_values(step), 1 + len(others), location)
