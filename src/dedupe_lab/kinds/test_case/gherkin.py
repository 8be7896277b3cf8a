"""Scenarios out of Gherkin text, through the official parser."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from gherkin.dialect import DIALECTS
from gherkin.errors import CompositeParserException, ParserException
from gherkin.parser import Parser
from gherkin.token_matcher import TokenMatcher
from gherkin.token_matcher_markdown import GherkinInMarkdownTokenMatcher

_PHASES = {"Context": "setup", "Action": "action", "Outcome": "assertion"}
_KEYWORDS = ("given ", "when ", "then ", "and ", "but ")
# All text is read in Unicode's composed form, and the parser knows a few keywords only in another.
_SPELLINGS = {
    normalize("NFC", keyword): keyword
    for dialect in DIALECTS.values()
    for keywords in dialect.values()
    if isinstance(keywords, list)
    for keyword in keywords
    if normalize("NFC", keyword) != keyword
}
_COMPOSED_KEYWORD = re.compile(rf"^([ \t#*+-]*)({'|'.join(map(re.escape, _SPELLINGS))})", re.MULTILINE)


class GherkinError(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line, self.problem = line, problem


@dataclass(frozen=True, slots=True)
class Scenario:
    """Steps are plain dicts (`keyword`, `text`, `phase`, `argument`), as they are stored."""

    feature: str
    rule: str
    name: str
    line: int
    tags: list[str]
    background: list[dict[str, str]]
    steps: list[dict[str, str]]
    examples: list[str]
    language: str
    # A line such as "given a user", which the parser takes for description.
    miscased_step: str | None


@lru_cache(maxsize=16)
def parse_scenarios(text: str, markdown: bool = False) -> tuple[Scenario, ...]:
    if not text.isascii():
        text = _COMPOSED_KEYWORD.sub(lambda found: found[1] + _SPELLINGS.get(found[2], ""), text)
    try:
        document: Any = Parser().parse(text, GherkinInMarkdownTokenMatcher() if markdown else TokenMatcher())
    except (CompositeParserException, ParserException) as error:
        first = error.errors[0] if isinstance(error, CompositeParserException) else error
        problem = str(first).split("): ", 1)[-1]
        if problem.startswith("expected:") and ", got " in problem:
            problem = f"unexpected {problem.split(', got ', 1)[1][:120]}"
        raise GherkinError(first.location["line"], problem.split(", expected:")[0]) from None
    feature = document.get("feature")
    return tuple(_walk(feature, feature, [], [])) if feature else ()


def _walk(feature: Any, parent: Any, background: list[dict[str, str]], tags: list[str]) -> Iterator[Scenario]:
    tags = tags + _tags(parent)
    for child in parent["children"]:
        if "background" in child:
            background = background + _steps(child["background"])
        elif "rule" in child:
            yield from _walk(feature, child["rule"], background, tags)
        else:
            scenario = child["scenario"]
            described = (line.strip() for line in scenario["description"].splitlines() if not scenario["steps"])
            yield Scenario(
                feature=feature.get("name", ""),
                rule="" if parent is feature else parent["name"],
                name=scenario["name"],
                line=scenario["location"]["line"],
                tags=list(dict.fromkeys(tags + _tags(scenario, *scenario["examples"]))),
                background=background,
                steps=_steps(scenario),
                examples=[
                    _table([examples["tableHeader"], *examples["tableBody"]])
                    for examples in scenario["examples"]
                    if examples.get("tableHeader")
                ],
                language=feature["language"],
                miscased_step=next((line for line in described if line.casefold().startswith(_KEYWORDS)), None),
            )


def _tags(*nodes: Any) -> list[str]:
    return [tag["name"] for node in nodes for tag in node["tags"]]


def _table(rows: list[Any]) -> str:
    return "\n".join("| " + " | ".join(cell["value"] for cell in row["cells"]) + " |" for row in rows)


def _steps(node: Any) -> list[dict[str, str]]:
    steps = []
    phase = "setup"
    for step in node["steps"]:
        phase = _PHASES.get(step.get("keywordType"), phase)
        arguments = [_table(step["dataTable"]["rows"])] if "dataTable" in step else []
        arguments += [step["docString"]["content"]] if "docString" in step else []
        keyword = normalize("NFC", step["keyword"])
        steps.append({"keyword": keyword, "text": step["text"], "phase": phase, "argument": "\n".join(arguments)})
    return steps


def loose_steps(lines: list[str]) -> list[dict[str, str]]:
    """Steps from bare lines, for a record that has no Gherkin text."""
    steps: list[dict[str, str]] = []
    phase = "setup"
    for line in lines:
        if steps and line.startswith("|"):
            steps[-1]["argument"] = f"{steps[-1]['argument']}\n{line}".strip()
            continue
        line, _, argument = line.partition("\n")
        keyword = next((line[: len(word)] for word in (*_KEYWORDS, "* ") if line.casefold().startswith(word)), "")
        phase = {"given ": "setup", "when ": "action", "then ": "assertion"}.get(keyword.casefold(), phase)
        steps.append({"keyword": keyword, "text": line[len(keyword) :].strip(), "phase": phase, "argument": argument})
    return steps


def pasted_steps(text: str) -> list[dict[str, str]]:
    """Steps as someone copied them from a file, perhaps with the scenario's title."""
    with suppress(GherkinError):
        if steps := [step for one in parse_scenarios(f"Feature:\nScenario:\n{text}") for step in one.steps]:
            return steps
    return loose_steps([line.strip() for line in text.splitlines() if line.strip()])


def step_lines(steps: list[dict[str, str]]) -> list[str]:
    return [step["keyword"] + step["text"] for step in steps]


@lru_cache(maxsize=256)
def outline_keywords(step_keywords: frozenset[str]) -> tuple[str, str]:
    """The words for an outline and its examples, in the language that has these steps. A record keeps no language."""

    def known(language: str) -> int:
        words: Any = DIALECTS[language]
        return sum(normalize("NFC", word) in step_keywords for name in _KEYWORDS for word in set(words[name.strip()]))

    words = DIALECTS[max(["en", *DIALECTS], key=known)]
    return words["scenarioOutline"][0], words["examples"][0]
