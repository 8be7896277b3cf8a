"""Lists a suite's duplicates, and checks them against the ones that a team has accepted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading, write_text
from dedupe_lab.core.model import Record, Reject, describe
from dedupe_lab.core.tables import Table, counted
from dedupe_lab.kinds.base import Kind
from dedupe_lab.matching.policy import Policy
from dedupe_lab.text.diff import differences
from dedupe_lab.workflows.corpus import Corpus
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.policies import choose_policy

COLUMNS = (
    *("finding", "accepted", "group_id", "record_id", "location", "title"),
    *("other_record_id", "other_location", "other_title", "score", "differences", "reason", "likelihood"),
)


class _Accepted(BaseModel):
    id: str
    content: str


class _Baseline(BaseModel):
    format: Literal[1] = 1
    groups: list[list[_Accepted]]


@dataclass(frozen=True)
class Findings:
    """`pairs` holds the two records of each row of `table`."""

    table: Table
    pairs: Sequence[tuple[Record, Record]] = field(repr=False)
    groups: Sequence[Sequence[Record]] = field(repr=False)
    kind: Kind[Any]
    policy: Policy
    records: int
    rejects: Sequence[Reject]

    def count(self, finding: str, accepted: bool | None = None) -> int:
        return sum(row["finding"] == finding and accepted in (None, row["accepted"]) for row in self.table)

    def summary(self) -> str:
        accepted = self.count("duplicate", accepted=True)
        return (
            f"{counted(self.records, 'record')}: {counted(self.count('duplicate'), 'duplicate')} in "
            f"{counted(len(self.groups), 'group')}{f' ({accepted:,} accepted)' if accepted else ''}, and "
            f"{counted(self.count('possible'), 'possible duplicate')}."
        )

    def accept(self, path: Path) -> None:
        if path.exists():
            # Only a baseline is overwritten.
            _read_baseline(path)
        groups = [[_Accepted(id=record.id, content=record.content_hash) for record in group] for group in self.groups]
        write_text(path, _Baseline(groups=groups).model_dump_json(indent=1) + "\n")


def find_duplicates(corpus: Corpus, baseline: Path | None = None) -> Findings:
    settings = corpus.settings
    accepted_groups = _read_baseline(baseline) if baseline else []
    kind, records, rejects = corpus.read()
    engine = Engine(choose_policy(kind, settings), settings)
    decided = engine.decide(engine.items_of(records))
    members = defaultdict(list)
    for decision, record in zip(decided, records, strict=True):
        members[decision.group_id].append(record)
    groups = {group_id: group for group_id, group in members.items() if len(group) > 1}
    new = {record.key for group in groups.values() for record in _unaccepted(group, accepted_groups)}
    place = {group_id: at for at, group_id in enumerate(members)}
    found = [("duplicate", decision, decision.match) for decision in decided if decision.match]
    found.sort(key=lambda finding: place[finding[1].group_id])
    links = [("possible", decision, link) for decision in decided for link in decision.links]
    found += sorted(links, key=lambda finding: (-(finding[2].likelihood or 0), -finding[2].evidence.score))
    rows, pairs = [], []
    for finding, decision, match in found:
        ours, theirs = records[decision.seq - 1], records[match.seq - 1]
        pairs.append((ours, theirs))
        rows.append(
            {
                "finding": finding,
                "accepted": finding == "duplicate" and new.isdisjoint([ours.key, theirs.key]),
                "group_id": match.group_id,
                **_described(ours, kind, ""),
                **_described(theirs, kind, "other_"),
                "score": match.evidence.score,
                "differences": differences(kind.full_text(theirs), kind.full_text(ours)),
                "reason": describe(match).removeprefix(f"{match.record_id} "),
                "likelihood": match.likelihood,
            }
        )
    return Findings(Table.of(rows, COLUMNS), pairs, list(groups.values()), kind, engine.policy, len(records), rejects)


def _described(record: Record, kind: Kind[Any], prefix: str) -> dict[str, str]:
    return {f"{prefix}record_id": record.id, f"{prefix}location": record.origin, f"{prefix}title": kind.title(record)}


def _unaccepted(group: list[Record], accepted_groups: list[list[_Accepted]]) -> list[Record]:
    """An accepted record is known by its id or, once moved, by its content. Each stands for one record only."""
    fewest = group
    for accepted in accepted_groups:
        ids, present = {entry.id for entry in accepted}, {record.id for record in group}
        spare = [entry.content for entry in accepted if entry.id not in present]
        left = []
        for record in group:
            if record.id not in ids and record.content_hash in spare:
                spare.remove(record.content_hash)
            elif record.id not in ids:
                left.append(record)
        fewest = min(fewest, left, key=len)
    return fewest


def _read_baseline(path: Path) -> list[list[_Accepted]]:
    if not path.exists():
        raise InputError(f"{path} does not exist; add --accept to write it from today's duplicates")
    with reading(path):
        try:
            return _Baseline.model_validate_json(path.read_text("utf-8-sig")).groups
        except ValidationError as error:
            raise InputError(f"{path}: not a baseline that --accept wrote ({error.errors()[0]['msg']})") from None
