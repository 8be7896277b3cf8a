"""Deduplicates a source in memory, with no store."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.logs import log
from dedupe_lab.core.model import Decision, Record, Reject, new_group_id
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table, counted
from dedupe_lab.sources.own_rows import as_frame
from dedupe_lab.sources.readers import Source
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.explain import Explanation, Placed, explain
from dedupe_lab.workflows.grouped_rows import GroupedRows, Keep, group_rows

if TYPE_CHECKING:
    import pandas
    import polars


@dataclass(frozen=True)
class Deduplication:
    """What `ingest` into an empty store would decide. `decisions` holds each record's latest.

    `notices` name the files that gave no record, such as the log of a run that passed. If there is another set, its
    records come first in `_records`, and have no decisions.
    """

    _engine: Engine = field(repr=False)
    _records: Sequence[Record] = field(repr=False)
    _decided: Sequence[Decision] = field(repr=False)
    _rejects: Sequence[Reject] = field(repr=False)
    _rows: GroupedRows = field(repr=False)
    notices: tuple[str, ...] = ()

    def with_groups(self) -> Any:
        """Your own rows in their order, with `group_id`, `is_first` and `reason`. Rows set aside have no group.

        A frame or a dataset comes back as what it was, a Series as a frame, and anything else as a pandas frame. If you
        have a column of one of those names, it stays, and the new one starts with `dedupe_`.
        """
        return as_frame(self._rows.with_groups(), self._rows.own.names)

    def unique(self, keep: Keep = "first") -> Any:
        """Your own rows in their order, with one of each group. Rows that were set aside are no repeats, and stay.

        Args:
            keep: The `first` of a group, the one with the `longest` text, or the most `central` in meaning.
        """
        return as_frame(self._rows.unique(keep), self._rows.own.names)

    @cached_property
    def decisions(self) -> Table:
        return Table.of(decision.row() for decision in self._decided)

    @cached_property
    def groups(self) -> Table:
        """Largest first."""
        members = defaultdict(list)
        for decision in self._decided:
            members[decision.group_id].append(decision)
        return Table.of(
            {
                "group_id": group_id,
                "size": len(group),
                "title": self._engine.kind.title(self._records[group[0].seq - 1]),
                "record_ids": [decision.record_id for decision in group],
                "possible_duplicates": [link.group_id for link in group[0].links],
                "link_likelihoods": [link.likelihood for link in group[0].links],
            }
            for group_id, group in sorted(members.items(), key=lambda pair: -len(pair[1]))
        )

    @property
    def rejects(self) -> Table:
        return rejects_table(self._rejects)

    def explain(self, record_id: str, other_id: str | None = None) -> Explanation:
        """Say why a record went where it did.

        Args:
            record_id: The record's id.
            other_id: A record to compare it with. With two sets, it is looked for in the other set first.
        """
        return explain(self._engine, self._placed(record_id), self._placed(other_id, True) if other_id else None)

    def _placed(self, record_id: str, prefers_other_set: bool = False) -> Placed:
        own = next((d for d in reversed(self._decided) if d.record_id == str(record_id)), None)
        others = enumerate(self._rows.others, 1)
        other = next((_in_other_set(*one) for one in others if one[1].id == str(record_id)), None)
        decision = (other or own) if prefers_other_set else (own or other)
        if decision is None:
            raise InputError(f'there is no record "{record_id}"')
        return Placed((decision.seq, self._records[decision.seq - 1]), decision, self._engine.policy, decision.group_id)

    def to_polars(self) -> "polars.DataFrame":
        return self.decisions.to_polars()

    def to_pandas(self) -> "pandas.DataFrame":
        return self.decisions.to_pandas()

    def __repr__(self) -> str:
        if self._rows.has_two_sets:
            return self._rows.summary()
        counts = f"{counted(len(self._decided), 'record')} in {counted(len(self.groups), 'group')}"
        counts += f", {counted(len(self._rejects), 'row')} set aside"
        return f"{counts}, {counted(len(self.notices), 'notice')}" if self.notices else counts

    def _repr_html_(self) -> str:
        return f"<p>{repr(self).removesuffix('.')}.</p>{self.groups._repr_html_()}"


def rejects_table(rejects: Sequence[Reject]) -> Table:
    columns = ("source", "row", "field", "reason", "record_id")
    return Table.of(({name: getattr(reject, name) for name in columns} for reject in rejects), columns)


def warn_of(rejects: Sequence[Reject | str]) -> None:
    if rejects:
        said = f"{counted(len(rejects), 'row')} set aside. The first: {rejects[0]}"
        log.warning("rows_set_aside", count=len(rejects), first=str(rejects[0]), message=said)


def _in_other_set(seq: int, record: Record) -> Decision:
    return Decision(seq, record.id, record.revision, "created", new_group_id(record), "a record of the other set")


def deduplicate(source: Source, settings: Settings, against: Source = None) -> Deduplication:
    rows, notices = group_rows(source, settings, against)
    warn_of(rows.rejects)
    return Deduplication(rows.engine, [*rows.others, *rows.whole.records], rows.decided, rows.rejects, rows, notices)
