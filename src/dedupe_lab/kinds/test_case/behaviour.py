"""What a scenario does: its Background and its steps as one run, beside the names that say what it is for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from rapidfuzz.distance import Indel

from dedupe_lab.core.model import Value, digest
from dedupe_lab.kinds.test_case.meanings import DIMENSIONS, Vector, shipped_meanings, terms, unit
from dedupe_lab.kinds.test_case.steps import PHASES, Step, read_step, words_of
from dedupe_lab.text.normalize import collapse, is_placeholder, plain_punctuation
from dedupe_lab.text.style import Style
from dedupe_lab.text.values import parse
from dedupe_lab.text.wording import Wording, read_wording
from dedupe_lab.text.words import stem

_NAME_PART = re.compile(r"\d+(?:\W\d+)+|[^\W_]+|[<>=+*#%]|-(?=\d)")
_CELL_BORDER = re.compile(r"(?<= )\|(?= )")
_SHARED_FRAME = 0.6
# The rows of `Behaviour.directions`.
PARTS = ("title", *PHASES, "flow", "whole")


@dataclass(frozen=True, eq=False)
class Name:
    """A title, or the name of a feature or a rule."""

    text: str

    @cached_property
    def key(self) -> str:
        """Equal for "Editing an e-mail" and "Edit email". Signs stay: they may be all that tells two titles apart."""
        stems = [stem(word) for word in _NAME_PART.findall(self.text.casefold()) if word not in ("a", "an", "the")]
        # The stemmer drops a final "e" from long words alone, and "commandline" must equal "command line".
        return "".join(word[0] + word[1:].removesuffix("e") for word in stems)

    @cached_property
    def wording(self) -> Wording:
        return read_wording(self.text)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return terms(self.text)

    def shared_frame(self, other: "Name") -> float:
        """The share of their words that the two have in one order."""
        return Indel.normalized_similarity(self.wording.stems, other.wording.stems)

    def is_written_from(self, other: "Name") -> bool:
        return self.shared_frame(other) >= _SHARED_FRAME


@dataclass(frozen=True, eq=False)
class Behaviour:
    """`examples` are an outline's tables, and `ignored` the incidental values of a scenario that a program wrote."""

    title: Name
    feature: Name
    rule: Name
    background: tuple[Step, ...]
    steps: tuple[Step, ...]
    examples: tuple[str, ...]
    fingerprint: str
    style: Style
    ignored: tuple[Value, ...]

    @cached_property
    def run(self) -> tuple[Step, ...]:
        """Where the Background ends does not change what runs."""
        return self.background + self.steps

    @cached_property
    def phases(self) -> dict[str, tuple[Step, ...]]:
        return {phase: tuple(step for step in self.run if step.phase == phase) for phase in PHASES}

    @cached_property
    def flow(self) -> tuple[Step, ...]:
        """All but the set-up, which a feature's scenarios mostly share."""
        return tuple(step for step in self.run if step.phase != "setup") or self.steps

    @cached_property
    def acts_in_background(self) -> bool:
        return any(step.phase != "setup" for step in self.background)

    @property
    def keys(self) -> tuple[str, ...]:
        """Scenarios that could merge, and versions of one scenario, meet however far apart their vectors are."""
        named = (f"scenario {self.feature.key}/{self.title.key}",) if self.title.key else ()
        same_steps = "\n".join(sorted(step.text + step.argument for step in self.run))
        return (f"steps {same_steps}", "shape " + "\n".join(sorted(step.template for step in self.run)), *named)

    @cached_property
    def contents(self) -> frozenset[object]:
        return frozenset(step.content for step in self.run)

    def steps_not_in(self, other: "Behaviour") -> list[Step]:
        return [step for step in self.run if step.content not in other.contents]

    @cached_property
    def example_rows(self) -> frozenset[tuple[tuple[str, str], ...]]:
        """Each row as its columns and cells, in no order."""
        tables = [list(map(cells, table.split("\n"))) for table in self.examples]
        return frozenset(tuple(sorted(zip(head, row, strict=False))) for head, *rows in tables for row in rows)

    @cached_property
    def directions(self) -> Vector:
        parts = (*self.phases.values(), self.flow, self.run)
        return unit(np.array([shipped_meanings().sum(self.title.terms), *map(direction_of, parts)]))

    @cached_property
    def written(self) -> dict[str, tuple[str, ...]]:
        """The words of each part, with the Background apart from the scenario's own steps."""
        own = {phase: [step for step in self.steps if step.phase == phase] for phase in PHASES}
        parts: dict[str, Iterable[Step]] = {**own, "background": self.background, "steps": self.steps}
        written = {name: tuple(word for step in steps for word in step.words) for name, steps in parts.items()}
        return written | {"examples": words_of("\n".join(self.examples))}

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(stem, self.written["steps"]))

    @cached_property
    def phrases(self) -> frozenset[str]:
        return frozenset(step.template for step in self.flow)

    @cached_property
    def negations(self) -> dict[str, int]:
        return {phase: sum(step.negations for step in steps) for phase, steps in self.phases.items()}

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(term for step in self.run for term in (*step.phrase_terms, *step.detail_terms))

    @cached_property
    def values(self) -> frozenset[str]:
        return frozenset(value.casefold() for step in self.steps for value in step.values)


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in _CELL_BORDER.split(row.removeprefix("|").removesuffix("|"))]


def direction_of(steps: Iterable[Step]) -> Vector:
    return sum((step.vector for step in steps), np.zeros(DIMENSIONS, dtype=np.float32))


def read_behaviour(fields: Mapping[str, Any], style: Style = "prose") -> Behaviour:
    body = fields["parsed_scenario"]
    background, steps = (tuple(read_step(**step) for step in body[part]) for part in ("background", "steps"))
    exact = [(step.text, step.argument) for step in background + steps]
    examples = collapse("\n".join(body["examples"]))
    printed = parse("\n".join([*map("\n".join, exact), examples]), style) if style == "machine" else None
    return Behaviour(
        title=_name("" if is_placeholder(fields["summary"]) else fields["summary"]),
        feature=_name(fields["feature_name"]),
        rule=_name(fields["rule_name"]),
        background=background,
        steps=steps,
        examples=tuple(body["examples"]),
        fingerprint=printed.template if printed else digest(exact, examples),
        style=style,
        ignored=printed.values if printed else (),
    )


@lru_cache(maxsize=4096)
def _name(text: str) -> Name:
    return Name(plain_punctuation(text))
