"""What a check finds, named for what a tester does about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from dedupe_lab.core.model import Record, Reject, score_text
from dedupe_lab.core.tables import Table, counted
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.test_case.alignment import line_up
from dedupe_lab.kinds.test_case.behaviour import read_behaviour
from dedupe_lab.kinds.test_case.comparison import why_apart
from dedupe_lab.matching.policy import Policy
from dedupe_lab.sources.features import is_feature_file
from dedupe_lab.text.diff import differences
from dedupe_lab.workflows.duplicates.suite import Suite

COLUMNS = (
    *("finding", "accepted", "group_id", "record_id", "location", "title"),
    *("other_record_id", "other_location", "other_title", "score", "differences", "reason", "likelihood"),
    *("sort", "outline"),
)
# Each finding's heading, and what to do about it.
FINDINGS = {
    "duplicate": ("Duplicate", "Delete one."),
    "possible": ("Possible duplicate", "Compare the two, and delete one if they test the same."),
    "outline": ("Could be one Scenario Outline", "Put the values in an Examples table."),
    "contained": ("Contained in another scenario", "Delete the shorter one if the longer one covers it."),
}
_BETWEEN_SETS = {
    "duplicate": ("Duplicate", "Remove it from one of the sets."),
    "possible": ("Possible duplicate", "Compare the two, and remove it from one of the sets if they are the same."),
}
ADVICE = ("outline", "contained")


@dataclass(frozen=True)
class Finding:
    """`ours` is the later of two duplicates, or the scenario that is contained. `outline` is its text in Gherkin."""

    finding: str
    sort: str
    group_id: str
    ours: Record
    theirs: Record
    basis: str
    score: float | None = None
    likelihood: float | None = None
    accepted: bool = False
    outline: str | None = None

    @property
    def reason(self) -> str:
        """A terminal shows few of the outlines, so theirs is worked out on demand."""
        if self.outline is None:
            return self.basis
        return f"{self.basis} ({why_apart(read_behaviour(self.ours.fields), read_behaviour(self.theirs.fields))})"

    def row(self, kind: Kind[Any]) -> dict[str, Any]:
        row = {name: getattr(self, name, None) for name in COLUMNS}
        if self.score is not None:
            row["reason"] = ": ".join(filter(None, [f"at {score_text(self.score)}", self.reason]))
        for prefix, record in (("", self.ours), ("other_", self.theirs)):
            row |= {f"{prefix}record_id": record.id, f"{prefix}location": record.origin}
            row[f"{prefix}title"] = kind.title(record)
        return row | {"differences": differences(_compared_text(self.theirs, kind), _compared_text(self.ours, kind))}

    def steps_side_by_side(self) -> list[tuple[str, str]]:
        """Ours beside theirs. The steps that both Backgrounds start with are left out."""
        ours, theirs = read_behaviour(self.ours.fields), read_behaviour(self.theirs.fields)
        pairs = zip(ours.background, theirs.background, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        rows = [
            (one.as_written if one else "", other.as_written if other else "")
            for one, other in line_up(ours.run[shared:], theirs.run[shared:])
        ]
        examples = ["\n".join(f"Examples:\n{table}" for table in one.examples) for one in (ours, theirs)]
        return [*rows, (examples[0], examples[1])] if any(examples) else rows


def _compared_text(record: Record, kind: Kind[Any]) -> str:
    """Of a scenario, neither its keywords nor where its Background ends make a difference."""
    if record.kind != "test_case":
        return kind.full_text(record)
    behaviour = read_behaviour(record.fields)
    steps = (f"{step.text} {step.argument}" for step in behaviour.run)
    return "\n".join([record.fields["summary"], *steps, *behaviour.examples])


def label_of(record: Record, kind: Kind[Any]) -> str:
    """Tags decide nothing, but a reader must see that one copy runs as @mobile and the other as @desktop."""
    return " ".join([kind.title(record), *(record.fields["tags"] if record.kind == "test_case" else ())])


def is_from_feature_file(record: Record) -> bool:
    return record.kind == "test_case" and is_feature_file(Path(record.origin.rpartition(":")[0]))


def place_of(record: Record) -> tuple[str, int]:
    """The file and the line. A scenario's file is named from the repository's root."""
    path, _, line = record.origin.rpartition(":")
    return record.fields["filename"] if is_from_feature_file(record) else path, int(line) if line.isdecimal() else 1


def folder_of(record: Record) -> str:
    return str(PurePosixPath(record.fields.get("filename") or place_of(record)[0]).parent)


@dataclass(frozen=True)
class Findings:
    """`silenced` counts the scenarios that a tag left out. `against` is the other set, in a check of two."""

    found: Sequence[Finding] = field(repr=False)
    groups: Sequence[Sequence[Record]] = field(repr=False)
    suite: Suite = field(repr=False)
    policy: Policy
    silenced: int = 0
    against: Suite | None = field(default=None, repr=False)

    @property
    def rejects(self) -> list[Reject]:
        return [*self.suite.rejects, *(self.against.rejects if self.against else ())]

    @property
    def headings(self) -> dict[str, tuple[str, str]]:
        return FINDINGS | _BETWEEN_SETS if self.against else FINDINGS

    def table(self, with_advice: bool = True) -> Table:
        shown = (one for one in self.found if with_advice or one.finding not in ADVICE)
        return Table.of([one.row(self.suite.kind) for one in shown], COLUMNS)

    def of(self, finding: str) -> list[Finding]:
        return [one for one in self.found if one.finding == finding]

    def grouped(self, finding: str) -> list[list[Finding]]:
        """Duplicates of one group, and cases of one outline, are told together."""
        if finding in ("duplicate", "outline"):
            return [list(some) for _, some in groupby(self.of(finding), lambda one: one.group_id)]
        return [[one] for one in self.of(finding)]

    def to_annotate(self) -> list[Finding]:
        """What the baseline does not accept, with each outline once."""
        outlines = {id(group[0]) for group in self.grouped("outline")}
        return [one for one in self.found if not one.accepted and (one.finding != "outline" or id(one) in outlines)]

    @property
    def unaccepted(self) -> list[Finding]:
        return [one for one in self.of("duplicate") if not one.accepted]

    def summary(self) -> str:
        duplicates = len(self.of("duplicate"))
        accepted = duplicates - len(self.unaccepted)
        against = f" against {counted(len(self.against.records), 'other')}" if self.against else ""
        groups = "" if self.against else f" in {counted(len(self.groups), 'group')}"
        sentences = [
            f"{counted(len(self.suite.records), 'record')}{against}: {counted(duplicates, 'duplicate')}{groups}"
            f"{f' ({accepted:,} accepted)' if accepted else ''}, and "
            f"{counted(len(self.of('possible')), 'possible duplicate')}."
        ]
        outlines, contained = len(self.grouped("outline")), len(self.of("contained"))
        if outlines or contained:
            sentences.append(f"Advice: {counted(outlines, 'outline')} and {counted(contained, 'contained scenario')}.")
        if self.silenced:
            sentences.append(f"A tag silenced {counted(self.silenced, 'scenario')}.")
        return " ".join(sentences)
