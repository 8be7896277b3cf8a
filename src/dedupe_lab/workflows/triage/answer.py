"""The answer for a failed run, and its forms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dedupe_lab.core.tables import Table, as_markdown, counted
from dedupe_lab.kinds.ci_failure.comparison import KNOWN_AND_NEW
from dedupe_lab.text.normalize import shorten

if TYPE_CHECKING:
    import pandas
    import polars

COLUMNS = (
    *("status", "title", "new_cause", "where", "times_seen", "first_seen", "first_run", "diagnosis", "hint"),
    *("reason", "group_id", "lookup_id", "record_ids", "run"),
)
# GitHub drops a job summary of over a megabyte.
_SUMMARY_ROWS, _SUMMARY_CHARACTERS = 100, 1000


@dataclass(frozen=True)
class Triage:
    """`failures` has a row for each distinct failure of the run, new ones first.

    `notices` name the files that gave no record, and `left_out` those of them that were not read as logs or reports.
    `problems` are the files that were set aside, and `errors` say why a failure has no row or no diagnosis.
    """

    run: str
    failures: Table
    notices: tuple[str, ...]
    left_out: tuple[str, ...]
    problems: tuple[str, ...]
    errors: tuple[str, ...]
    complete: bool

    @property
    def new(self) -> int:
        return self.failures.column("status").count("new")

    @property
    def known(self) -> int:
        return len(self.failures) - self.new

    def fails(self, fail_on: str | None) -> bool:
        """Whether a gate on `new` failures, or on `any`, is failed."""
        return bool({"new": self.new, "any": len(self.failures), None: 0}[fail_on])

    def brief(self) -> Table:
        """The columns that a person reads."""
        columns = ("status", "failure", "where", "seen", "diagnosis", "lookup")
        return Table.of((dict(zip(columns, _brief(row), strict=True)) for row in self.failures), columns)

    def to_markdown(self) -> str:
        """For a job summary or a comment."""
        parts = [f"### {self!r}"]
        if self.failures:
            parts.append(as_markdown(Table.of(self.brief().rows[:_SUMMARY_ROWS])))
        if len(self.failures) > _SUMMARY_ROWS:
            parts.append(f"These are the first {_SUMMARY_ROWS} of {len(self.failures):,} failures.")
        if missed := [*self.problems, *self.errors, *self.left_out][:_SUMMARY_ROWS]:
            parts.append(as_markdown(Table.of({"not done": shorten(one, _SUMMARY_CHARACTERS)} for one in missed)))
        return "\n\n".join(parts) + "\n"

    def to_polars(self) -> "polars.DataFrame":
        return self.failures.to_polars()

    def to_pandas(self) -> "pandas.DataFrame":
        return self.failures.to_pandas()

    def __repr__(self) -> str:
        if not self.failures and self.complete:
            return "Nothing failed"
        return f"{counted(self.new, 'new failure')}, {self.known:,} known"

    def _repr_html_(self) -> str:
        return f"<p>{self!r}.</p>{self.brief()._repr_html_()}"


def _brief(row: Mapping[str, Any]) -> tuple[str | None, ...]:
    more = len(row["record_ids"]) - 1
    since = f"in {row['times_seen']:,} runs since {row['first_seen']:%Y-%m-%d}"
    advice = row["diagnosis"] or (f"None yet. A related failure's: {row['hint']}" if row["hint"] else "")
    return (
        row["status"],
        f"{KNOWN_AND_NEW.capitalize()}. New: {row['new_cause']}" if row["new_cause"] else row["title"],
        shorten(row["where"], 120) + (f", and {more:,} more" if more else ""),
        since if row["times_seen"] > 1 else "first time",
        shorten(advice, _SUMMARY_CHARACTERS),
        row["lookup_id"],
    )
