"""Reads the model-written suites, steps and values beside this file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from tokenizers import Tokenizer

from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.evaluation.study import Study, open_study
from dedupe_lab.kinds.test_case import scenario_fields
from dedupe_lab.kinds.test_case.gherkin import Scenario, parse_scenarios

HERE = Path(__file__).parent
DUPLICATES = ("values", "reordered", "reworded", "rewritten")
# One of each style: a web application, a command line and an API.
HELD_OUT_SUITES = ("casework", "packages-cli", "file-sharing", "travel")


@dataclass(frozen=True)
class Labelled:
    """`origin` names the standing scenario that this one repeats or resembles, and `sort` says how."""

    scenario: Scenario
    origin: str
    sort: str

    @property
    def group(self) -> str:
        return self.origin if self.sort in ("standing", *DUPLICATES) else f"{self.origin} {self.scenario.line}"


def read_suites() -> dict[str, list[Labelled]]:
    return {path.stem: list(_read_suite(path)) for path in sorted((HERE / "suites").glob("*.txt"))}


def _read_suite(path: Path) -> Iterator[Labelled]:
    for number, feature in enumerate(re.split(r"(?m)^(?=Feature:)", path.read_text("utf-8"))):
        for scenario in parse_scenarios(feature):
            letter, sort = (tag.lstrip("@") for tag in [*scenario.tags, "standing"][:2])
            yield Labelled(scenario, f"{path.stem} {number} {letter}", sort)


def read_step_families() -> list[list[list[str]]]:
    """Each family is a few look-alike meanings, and each meaning is a few wordings."""
    texts = (path.read_text("utf-8").strip() for path in sorted((HERE / "steps").glob("*.txt")))
    return [[line.split(" | ") for line in family.splitlines()] for text in texts for family in text.split("\n\n")]


def suite_study(suite: list[Labelled], varied: bool = False) -> Study:
    """The suite in a random order. A second author's scenario stands in a feature of another name half of the time.

    `varied` gives what the written duplicates lack: steps that are reworded only in part, and another Background.
    """
    random = Random(varied)
    standing = {one.origin: one.scenario for one in suite if one.sort == "standing"}
    rows, groups, slices = [], {}, {}
    for at, one in enumerate(suite):
        scenario, origin = one.scenario, standing[one.origin]
        if one.sort != "standing" and random.random() < 0.5:
            scenario = replace(scenario, feature=" ".join(scenario.name.split()[-3:]))
        if varied and one.sort == "reworded" and len(scenario.steps) == len(origin.steps):
            kept, changed = random.random(), random.randrange(len(origin.steps))
            steps = [
                old if random.random() < kept else new for old, new in zip(origin.steps, scenario.steps, strict=True)
            ]
            scenario = replace(scenario, steps=[*steps[:changed], scenario.steps[changed], *steps[changed + 1 :]])
        if varied and one.sort in ("reworded", "rewritten") and len(scenario.background) > 2 and random.random() < 0.3:
            scenario = replace(scenario, background=scenario.background[1:])
        rows.append({"id": str(at), **scenario_fields(scenario)})
        groups[str(at)], slices[str(at)] = one.group, one.sort
    random.shuffle(rows)
    study = open_study(rows)
    return Study(replace(study.dataset, groups=groups, slices=slices), study.settings)


def read_values() -> Iterator[tuple[bool, str, list[str], str]]:
    """Whether a step's slot holds a choice and not example data, the text before it, its values, and the text after."""
    for path in sorted((HERE / "values").glob("*.txt")):
        for label, before, values, after in re.findall(r"(?m)^(\w+): (.*)\[\[(.*)\]\](.*)", path.read_text("utf-8")):
            yield label == "choice", before, values.split("|"), after


def common_words() -> list[str]:
    """The base model's whole words, the commonest first."""
    ranked = Tokenizer.from_pretrained(f"sentence-transformers/{DEFAULT_MODEL}").get_vocab()
    return [word for word in sorted(ranked, key=ranked.__getitem__) if word.isascii() and word.isalpha()]
