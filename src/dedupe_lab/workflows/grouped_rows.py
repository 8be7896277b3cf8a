"""Ties a source's own rows to what was decided about them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, get_args

import numpy as np

from dedupe_lab.core.errors import InputError, choice
from dedupe_lab.core.model import Decision, Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import counted
from dedupe_lab.sources.listed import collected
from dedupe_lab.sources.own_rows import Columns, ListedRows, OwnRows, ParquetRows, held_rows, parquet_file
from dedupe_lab.sources.readers import Source
from dedupe_lab.sources.records import RecordReader, is_named_by_content
from dedupe_lab.sources.rows import IN_MEMORY
from dedupe_lab.sources.whole import Whole, read_whole
from dedupe_lab.workflows.duplicates.suite import OTHER, read_other_set
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.policies import choose_policy

Keep = Literal["first", "longest", "central"]


@dataclass(frozen=True)
class GroupedRows:
    """`decided` has a decision for each of the source's records. `others` are those that it was checked against."""

    engine: Engine
    whole: Whole
    decided: Sequence[Decision]
    own: OwnRows
    others: Sequence[Record]
    rejects: Sequence[Reject]
    has_two_sets: bool

    def with_groups(self) -> Any:
        firsts, seen = set(self.kept("first")), set()
        added: list[tuple[str | None, bool | None, str]] = []
        for row, outcome in enumerate(self.whole.outcomes):
            if isinstance(outcome, Reject):
                added.append((None, None, f"set aside: {outcome.reason}"))
                continue
            decision = self.decided[outcome]
            is_copy = outcome in seen and not self.has_two_sets
            reason = f"the same id and content as an earlier row, {decision.record_id}" if is_copy else None
            added.append((decision.group_id, row in firsts, reason or self._reason(decision)))
            seen.add(outcome)
        columns: Columns = {
            self._unused(name): (of, [row[at] for row in added])
            for at, (name, of) in enumerate((("group_id", str), ("is_first", bool), ("reason", str)))
        }
        return self.own.chosen(None, columns)

    def _reason(self, decision: Decision) -> str:
        """An id that was made from a row's content is in none of the user's columns, so the row is named instead."""
        if not (match := decision.match or decision.runner_up):
            return decision.reason
        place = match.seq - 1
        record = self.others[place] if self.has_two_sets else self.whole.records[place]
        name = record.id
        if is_named_by_content(record):
            source, _, row = record.origin.rpartition(":")
            name = f"row {row}" if source.removeprefix(OTHER) in IN_MEMORY else f"row {row} of {source}"
        name += " in the other set" * self.has_two_sets
        return decision.reason.replace(f" {record.id} at ", f" {name} at ", 1)

    def unique(self, keep: Keep) -> Any:
        return self.own.chosen(self.kept(keep), {})

    def summary(self) -> str:
        rows, set_aside = len(self.own), len(self.whole.rejects)
        repeats = counted(rows - len(self.kept("first")), "repeat") + " of the other set" * self.has_two_sets
        return f"Read {counted(rows, 'row')}: {repeats}{f', {set_aside:,} set aside' * bool(set_aside)}."

    def kept(self, keep: Keep) -> list[int]:
        """The places of the rows that are no repeats."""
        way, outcomes = choice("keep", keep, get_args(Keep)), self.whole.outcomes
        if len(self.own) != len(outcomes):
            raise InputError("the frame's rows do not each hold one record, so they cannot be given groups")
        kept, groups = [], defaultdict(list)
        for row, outcome in enumerate(outcomes):
            if isinstance(outcome, Reject) or (self.has_two_sets and not self.decided[outcome].match):
                kept.append(row)
            elif not self.has_two_sets:
                groups[self.decided[outcome].group_id].append((row, self.whole.records[outcome]))
        larger = [group for group in groups.values() if len(group) > 1]
        kept += [group[0][0] for group in groups.values() if len(group) == 1]
        merits = self._merits([[record for _, record in group] for group in larger], way)
        # A tie goes to the first.
        return sorted(kept + [group[np.argmax(own)][0] for group, own in zip(larger, merits, strict=True)])

    def _merits(self, groups: Sequence[Sequence[Record]], way: str) -> list[Any]:
        if way != "central":
            return [
                [len(self.engine.kind.whole_text(one)) for one in group] if way == "longest" else [0]
                for group in groups
            ]
        items = iter(self.engine.prepare([(0, record) for group in groups for record in group]))
        vectors = (np.array([item.vector for item in islice(items, len(group))], np.float64) for group in groups)
        # With its own cosine left out, rounding cannot tell the two of a pair apart.
        return [((own @ own.sum(axis=0) - (own * own).sum(axis=1)) / len(own)).round(6) for own in vectors]

    def _unused(self, name: str) -> str:
        return self._unused(f"dedupe_{name}") if name in self.own.names else name


def group_rows(source: Source, settings: Settings, against: Source = None) -> tuple[GroupedRows, tuple[str, ...]]:
    """With the notices of the files that gave no record."""
    source = collected(source)
    reader, own, parquet = RecordReader(settings), held_rows(source), parquet_file(source)
    if settings.records_path:
        own, parquet = None, None
    reader.rows_read = [] if own is None and parquet is None else None
    whole = read_whole(source, settings, reader)
    if own is None:
        own = ParquetRows(parquet) if parquet else ListedRows(reader.rows_read or [])
    engine = Engine(choose_policy(whole.kind, settings), settings)
    other_set = None if against is None else read_other_set(against, whole.kind, settings)
    others, rejects = (other_set.records, [*whole.rejects, *other_set.rejects]) if other_set else ((), whole.rejects)
    other_items = engine.items_of(others)
    with engine.streaming(whole.records, "Deciding", len(others) + 1) as items:
        decided = engine.decide_against(items, other_items) if other_set else engine.decide(items)
    rows = GroupedRows(engine, whole, decided, own, others, rejects, against is not None)
    return rows, tuple(map(str, reader.notices))
