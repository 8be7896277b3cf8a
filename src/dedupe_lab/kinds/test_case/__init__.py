"""Cucumber test cases: one record for each scenario or outline."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from textwrap import indent
from typing import Any

from pydantic import BaseModel

from dedupe_lab.core.errors import FieldError
from dedupe_lab.core.model import Evidence, Record
from dedupe_lab.kinds.base import Defaults, Kind, Profile
from dedupe_lab.kinds.fields import Text, TextList
from dedupe_lab.kinds.link_odds import TEST_CASES
from dedupe_lab.kinds.test_case.alignment import fit_of_pasted
from dedupe_lab.kinds.test_case.behaviour import Behaviour, read_behaviour
from dedupe_lab.kinds.test_case.comparison import compare_behaviour
from dedupe_lab.kinds.test_case.gherkin import (
    GherkinError,
    Scenario,
    loose_steps,
    parse_scenarios,
    pasted_steps,
    step_lines,
)
from dedupe_lab.kinds.test_case.steps import read_step
from dedupe_lab.text.normalize import collapse, is_placeholder, normalize_scenario, shorten
from dedupe_lab.text.style import Style

_STEP = re.compile(r"\A(?:Given|When|Then|And|But|\*) ")


class StepFields(BaseModel):
    keyword: str
    text: str
    phase: str
    argument: str


class BodyFields(BaseModel):
    background: list[StepFields]
    steps: list[StepFields]
    examples: list[str]


class CaseFields(BaseModel):
    summary: Text = ""
    steps: TextList = []
    gherkin: Text = ""
    filename: Text = ""
    feature_name: Text = ""
    scenario_name: Text = ""
    rule_name: Text = ""
    tags: TextList = []
    # The parsed scenario. The .feature reader and `prepare` supply it; otherwise it comes from `gherkin`.
    parsed_scenario: BodyFields | None = None


def scenario_fields(scenario: Scenario) -> dict[str, Any]:
    return {
        "summary": scenario.name,
        "steps": step_lines(scenario.steps),
        "feature_name": scenario.feature,
        "scenario_name": scenario.name,
        "rule_name": scenario.rule,
        "tags": scenario.tags,
        "parsed_scenario": {"background": scenario.background, "steps": scenario.steps, "examples": scenario.examples},
    }


class CucumberCase(Kind[Behaviour]):
    name = "test_case"
    schema = CaseFields
    meaning_fields = ("summary", "steps", "parsed_scenario")
    telltale_fields = frozenset({"steps", "gherkin"})
    defaults = Defaults(link_odds=TEST_CASES, link_threshold=0.6, min_similarity=0.35, candidates=12)
    twins = "identical Background, steps and examples"
    text_versions = (1, 2)
    revision = 2
    relies_on_vectors = False
    # Their passwords are made up, and tell one scenario from another.
    masking = "generated"

    def complete(self, fields: dict[str, Any]) -> dict[str, Any]:
        if "parsed_scenario" not in fields:
            scenario = _described_scenario(fields)
            if scenario:
                fields |= {name: value for name, value in scenario_fields(scenario).items() if not fields.get(name)}
            else:
                fields["parsed_scenario"] = {"background": [], "steps": loose_steps(fields["steps"]), "examples": []}
        if not (fields["summary"] or fields["steps"]):
            raise FieldError("steps", "and summary are both missing or blank")
        return fields

    def canonical_text(self, record: Record, version: int) -> str:
        if version == 1:
            return "\n".join([record.fields["summary"], "STEPS:", *record.fields["steps"]])
        body = record.fields["parsed_scenario"]
        parts = [record.fields["summary"], "STEPS:", *_with_arguments(body["steps"])]
        parts += ["EXAMPLES:", *body["examples"]] if body["examples"] else []
        # Last, because it is shared with the feature's other scenarios and is the first thing to cut.
        parts += ["BACKGROUND:", *_with_arguments(body["background"])] if body["background"] else []
        return "\n".join(parts)

    def normalized_text(self, record: Record, version: int) -> str:
        return normalize_scenario(self.canonical_text(record, version), version)

    def full_text(self, record: Record) -> str:
        return self.canonical_text(record, 2)

    def search_text(self, record: Record) -> str:
        """Without the Background, which a feature's other scenarios share."""
        body = record.fields["parsed_scenario"]
        return "\n".join([record.fields["summary"], *_with_arguments(body["steps"]), *body["examples"]])

    def body_text(self, record: Record) -> str:
        return "\n".join(record.fields["steps"])

    def steps_of(self, record: Record) -> list[Any]:
        return [[step[name] for name in StepFields.model_fields] for step in record.fields["parsed_scenario"]["steps"]]

    def fits(self, query: str, steps: Sequence[list[Any]]) -> list[float]:
        pasted = [read_step(**step) for step in pasted_steps(query)]
        # Who leaves out the tables and doc strings does not ask for steps that have none.
        has_arguments = any(step.argument for step in pasted)
        read = ([read_step(*step[:3], step[3] * has_arguments) for step in some] for some in steps)
        return [fit_of_pasted(pasted, some) for some in read]

    def read_query(self, query: str, version: int) -> tuple[str, str]:
        if _STEP.search(query) or "\n" in query:
            return "steps", normalize_scenario(f"STEPS: {query}", version)
        return "natural_language", query

    def title(self, record: Record) -> str:
        return shorten(record.fields["summary"] or " / ".join(record.fields["steps"]), 160)

    def facets(self, record: Record) -> dict[str, Any]:
        fields = record.fields
        return {
            "filename": fields["filename"],
            "feature_name": fields["feature_name"] or None,
            "scenario_name": fields["scenario_name"] or fields["summary"] or None,
            "tags": fields["tags"],
            "step_count": len(fields["steps"]),
        }

    def is_placeholder(self, record: Record) -> bool:
        """A scenario with no real step tests nothing yet, so nothing shows that it repeats another."""
        return all(is_placeholder(step["text"]) for step in record.fields["parsed_scenario"]["steps"])

    def profile(self, record: Record, version: int, style: Style | None) -> Profile[Behaviour]:
        """People write scenarios, unless the user says that a program did."""
        behaviour = read_behaviour(record.fields, style or "prose")
        text = self.normalized_text(record, version)
        return Profile(text, behaviour.fingerprint, behaviour, behaviour.keys, behaviour.ignored, behaviour.style)

    def compare(self, ours: Behaviour, theirs: Behaviour, similarity: float) -> Evidence:
        return compare_behaviour(ours, theirs, similarity)


def _with_arguments(steps: list[dict[str, str]]) -> list[str]:
    return [f"{step['keyword']}{step['text']}\n{indent(step['argument'], '  ')}".rstrip() for step in steps]


def _described_scenario(fields: Mapping[str, Any]) -> Scenario | None:
    """The scenario in `gherkin` that this record stands for. The text may hold a whole feature, or a fragment."""
    text = fields["gherkin"]
    if not text:
        return None
    if re.match(r"(?:\s*@[^\n]*\n)*\s*(?:Scenario|Background|Example)\b", text):
        text = f"Feature:\n{text}"
    try:
        scenarios = parse_scenarios(text)
    except GherkinError as error:
        if fields["steps"]:
            return None
        raise FieldError("gherkin", f"is not valid Gherkin, {error}") from None
    steps = [collapse(step) for step in fields["steps"]]

    def fit(scenario: Scenario) -> tuple[bool, bool]:
        own = [collapse(step) for step in step_lines(scenario.steps)]
        return bool(own) and own == steps[-len(own) :], scenario.name == (fields["scenario_name"] or fields["summary"])

    best = max(scenarios, key=fit, default=None)
    if best is None or (len(scenarios) > 1 and not any(fit(best))):
        return None
    # When the two disagree, `steps` is the meaning field.
    return best if not steps or fit(best)[0] else replace(best, steps=loose_steps(fields["steps"]))
