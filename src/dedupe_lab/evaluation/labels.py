"""Label files: groups, pairs and queries. Every row that cannot be right is reported."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.kinds.fields import as_list
from dedupe_lab.review.sheets import DRAW_COLUMNS, JUDGE_PREFIX, cell, read_verdict
from dedupe_lab.search.index import Query
from dedupe_lab.sources.folders import LABEL_NAME
from dedupe_lab.sources.readers import is_readable, read_sheet
from dedupe_lab.text.normalize import slug
from dedupe_lab.workflows.search import read_queries

_PROBLEMS_SHOWN = 20
# Three zeros after the point may be a thousand.
_WHOLE_NUMBER = re.compile(r"(\d{1,18})(?:[.,]00?)?")


@dataclass(frozen=True)
class Pair:
    """`sampling` says how the pair was picked. Only `random` merges of the policy `policy_id` can bound its errors.

    At a random pair's draw, the policy made `merges`, and the sample came from a `pool` of them.
    """

    a: str
    b: str
    same: bool
    reason: str = ""
    sampling: str = "imported"
    policy_id: str | None = None
    labelled_by: str | None = None
    merges: int | None = None
    pool: int | None = None

    @property
    def key(self) -> frozenset[str]:
        return frozenset((self.a, self.b))

    @property
    def is_by_judge(self) -> bool:
        """No person has confirmed it."""
        return (self.labelled_by or "").startswith(JUDGE_PREFIX)

    @property
    def was_drawn_as_a_merge(self) -> bool:
        """Such pairs say nothing of what a policy misses, and favour the policy that they were drawn from."""
        return self.sampling in ("random", "audit")

    def row(self) -> dict[str, Any]:
        row = {"a": self.a, "b": self.b, "label": "dup" if self.same else "not_dup", "reason": self.reason}
        extra = ("sampling", "policy_id", "labelled_by", "merges", "pool")
        return row | {name: value for name in extra if (value := getattr(self, name))}


@dataclass(frozen=True)
class LabelledQuery:
    query: Query
    relevant: frozenset[str]
    type: str | None = None


def how_drawn(where: str, row: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a pair that a bound rests on, so a size that cannot be read is not passed over."""
    drawn: dict[str, Any] = {
        "sampling": slug(cell(row, "sampling")) or "imported",
        "policy_id": cell(row, "policy_id") or None,
    }
    if drawn["sampling"] != "random":
        return drawn
    for name in DRAW_COLUMNS:
        if size := _WHOLE_NUMBER.fullmatch(cell(row, name)):
            drawn[name] = int(size[1])
        elif cell(row, name):
            raise InputError(f'{where}: {name} "{cell(row, name)}" is not a number in plain digits, as it was drawn')
    return drawn


def label_files(folder: Path) -> dict[str, tuple[int, Path]]:
    """The highest version of each of groups, pairs and queries."""
    found = []
    for path in filter(is_readable, folder.iterdir() if folder.is_dir() else ()):
        if named := LABEL_NAME.fullmatch(path.stem.lower()):
            found.append((int(named[2] or 1), bool(named[2]), named[1].removeprefix("eval_"), path))
    return {name: (version, path) for version, _, name, path in sorted(found)}


class LabelReader:
    """Labels of rows that were set aside are dropped; labels of ids that the data never had are problems."""

    def __init__(self, ids: Collection[str], set_aside: Collection[str] = ()) -> None:
        self._ids, self._set_aside = ids, set_aside
        self._problems: list[str] = []

    def finish(self) -> None:
        if self._problems:
            more = len(self._problems) - _PROBLEMS_SHOWN
            raise InputError("\n".join(self._problems[:_PROBLEMS_SHOWN] + [f"and {more:,} more"] * (more > 0)))

    def _known(self, where: str, *ids: str) -> bool:
        for record_id in ids:
            if record_id not in self._ids and record_id not in self._set_aside:
                padded = next(
                    (known for known in self._ids if record_id.isdigit() and known.lstrip("0") == record_id), None
                )
                hint = f'; a spreadsheet may have dropped the zeros of "{padded}"' if padded else ""
                self._problems.append(f'{where}: no record has the id "{record_id}"{hint}')
        return all(record_id in self._ids for record_id in ids)

    def groups(self, path: Path, encoding: str) -> tuple[dict[str, str], dict[str, str]]:
        """Each record's group, and its slice. A blank group leaves a record unlabelled."""
        groups: dict[str, str] = {}
        slices = {}
        for where, row in read_sheet(path, ("id", "group"), encoding, also=("slice",)):
            record_id, group = cell(row, "id"), cell(row, "group")
            if group and self._known(where, record_id):
                if groups.setdefault(record_id, group) != group:
                    self._problems.append(f'{where}: {record_id} is in group "{group}" and in "{groups[record_id]}"')
                if "slice" in row:
                    slices[record_id] = cell(row, "slice")
        return groups, slices

    def pairs(self, path: Path, encoding: str) -> Iterator[tuple[str, Pair]]:
        for where, row in read_sheet(path, ("a", "b", "label"), encoding):
            same = read_verdict(row.get("label"))
            if same is None:
                self._problems.append(f'{where}: label "{cell(row, "label")}" is not dup or not_dup')
                continue
            noted: dict[str, Any] = {name: cell(row, name) for name in ("reason", "labelled_by") if name in row}
            yield where, Pair(cell(row, "a"), cell(row, "b"), same, **noted, **how_drawn(where, row))

    def consistent(self, placed: Iterable[tuple[str, Pair]], groups: Mapping[str, str]) -> list[Pair]:
        """The pairs, each once. They must agree with each other, with the groups, and with chains of dup labels."""
        kept: dict[frozenset[str], tuple[str, Pair]] = {}
        for where, pair in placed:
            if not self._known(where, pair.a, pair.b):
                continue
            earlier_place, earlier = kept.setdefault(pair.key, (where, pair))
            if pair.a == pair.b:
                self._problems.append(f"{where}: {pair.a} is paired with itself")
            elif earlier.same != pair.same:
                self._problems.append(f"{where}: {pair.a} and {pair.b} have the opposite label in {earlier_place}")
            elif pair.a in groups and pair.b in groups and (groups[pair.a] == groups[pair.b]) != pair.same:
                said = "in different groups" if pair.same else "in one group"
                self._problems.append(f"{where}: {pair.a} and {pair.b} are {pair.row()['label']}, but {said}")
        pairs = [pair for _, pair in kept.values()]
        chained = chains(pairs)
        for where, pair in kept.values() if not self._problems else ():
            if not pair.same and chained[pair.a] == chained[pair.b]:
                self._problems.append(f"{where}: {pair.a} and {pair.b} are not_dup, but other rows chain them as dup")
        return pairs

    def queries(self, path: Path, encoding: str) -> list[LabelledQuery]:
        queries = []
        for where, query, row in read_queries(path, encoding):
            listed = row.get("relevant", row.get("relevant_ids", []))
            if isinstance(listed, str) and listed not in self._ids and not listed.startswith("["):
                listed = re.split(r"\s*[,;|\n]\s*", listed)
            relevant = [cell({"id": item}, "id") for item in as_list(listed)]
            if not set(relevant) - {query.like}:
                self._problems.append(f"{where}: relevant names no other record")
            elif self._known(where, *relevant, *filter(None, [query.like])):
                queries.append(
                    LabelledQuery(query, frozenset(relevant) - {query.like}, slug(cell(row, "type")) or None)
                )
        return queries


def chains(pairs: Iterable[Pair]) -> dict[str, str]:
    """For each labelled record, one name shared by all that dup labels connect it to."""
    parent: dict[str, str] = {}

    def root(record_id: str) -> str:
        while parent.setdefault(record_id, record_id) != record_id:
            record_id = parent[record_id]
        return record_id

    for pair in pairs:
        ours, theirs = root(pair.a), root(pair.b)
        if pair.same:
            parent[max(ours, theirs)] = min(ours, theirs)
    return {record_id: root(record_id) for record_id in list(parent)}
