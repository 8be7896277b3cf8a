"""Reads the families of look-alike issues. One in eight is held out, and no training sees it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from dedupe_lab.evaluation.study import Study, open_study

HERE = Path(__file__).parent
_PLAIN_TEXT = ("bug", "ticket", "question")
# Each pattern's files were written without sight of the others', so two may hold one issue. They are scored apart.
HELD_OUT_SETS = {
    "Look-alike failures": ("failures-[abc]*", *(f"failures-{letter}*" for letter in "defghijkl")),
    "Incidents": ("incidents-[1-5]", "incidents-[6-9]"),
    "Minimal edits": ("edits-[1-5]", "edits-[6-9]", "edits-1?"),
    "Tickets, bug titles and questions": ("[bqt]*",),
}


@dataclass(frozen=True)
class Family:
    """Each report comes with the letter of its issue."""

    file: str
    category: str
    reports: Sequence[tuple[str, str]]

    @property
    def is_held_out(self) -> bool:
        return int(hashlib.sha256(self.reports[0][1].encode()).hexdigest(), 16) % 8 == 0


def read_families(pattern: str = "*") -> list[Family]:
    families = []
    for path in sorted((HERE / "families").glob(f"{pattern}.txt")):
        for block in f"\n{path.read_text('utf-8')}".split("\n# ")[1:]:
            category, *lines = filter(None, map(str.strip, block.splitlines()))
            families.append(Family(path.stem, category, [(line[0], line[2:]) for line in lines]))
    return families


def read_anchors() -> list[str]:
    texts = (path.read_text("utf-8") for path in sorted((HERE / "anchors").glob("*.txt")))
    return [line.strip() for text in texts for line in text.splitlines() if line.strip()]


def held_out_study(pattern: str, **settings: object) -> Study:
    """The held-out reports of these files in a random order, as plain text or else as failure patterns."""
    families = [family for family in read_families(pattern) if family.is_held_out]
    rows, groups = [], {}
    is_text = all(family.category in _PLAIN_TEXT for family in families)
    for number, family in enumerate(families):
        for line, (issue, text) in enumerate(family.reports):
            pattern = {"failure_type": family.category, "trigger_condition": text, "source_trace_id": "none"}
            rows.append({"id": f"{number}-{line}", **({"text": text} if is_text else pattern)})
            groups[rows[-1]["id"]] = f"{number}{issue}"
    Random(0).shuffle(rows)
    study = open_study(rows, **settings)
    return Study(replace(study.dataset, groups=groups), study.settings)
