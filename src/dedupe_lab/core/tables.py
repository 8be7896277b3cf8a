"""Rows of results, and their forms: frames, HTML, CSV and JSON Lines. Users' text stays text in each."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, TextIO

from markupsafe import Markup, escape

from dedupe_lab.core.outputs import Writer

if TYPE_CHECKING:
    import pandas
    import polars

Row = Mapping[str, Any]

TO_CSV = "to_csv"
_MOST_COLUMNS = 0.7
_ROWS_SHOWN = 60
# Ids and figures are not broken across lines.
_UNBROKEN = 24
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
# Also what makes a link, a mention, a formula or an emoji on GitHub and GitLab.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!@#%{}]|:(?=//|[\w+-]+:)|(?<=[Ww]{3})\.")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Table:
    """Read-only rows. Iterate over it, index it, or turn it into a frame."""

    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    @classmethod
    def of(cls, rows: Iterable[Row], columns: Sequence[str] = ()) -> Self:
        listed = list(rows)
        names = tuple(columns or dict.fromkeys(name for row in listed for name in row))
        return cls(names, tuple(MappingProxyType({name: row.get(name) for name in names}) for row in listed))

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Row:
        return self.rows[position]

    def column(self, name: str) -> list[Any]:
        return [row[name] for row in self.rows]

    def select(self, *columns: str) -> "Table":
        return Table.of(self.rows, columns)

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame({name: self.column(name) for name in self.columns}, strict=False)

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame({name: self.column(name) for name in self.columns})

    def to_csv(self, path: str | Path, force: bool = False) -> None:
        """Write the rows for a spreadsheet.

        Args:
            path: A new file, or one that an earlier call wrote and nobody has edited.
            force: Replace any file but a store.
        """
        self.save_csv(Path(path), Writer(TO_CSV, partial(is_untouched_csv, columns=self.columns), force))

    def save_csv(self, path: Path, writer: Writer) -> None:
        # The byte-order mark makes Excel read it as UTF-8.
        with writer.writing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
            write_csv(self.rows, self.columns, file)

    def __repr__(self) -> str:
        lines = [self.columns, *([as_cell(value) for value in row.values()] for row in self.rows[:_ROWS_SHOWN])]
        return "\n".join([*(printable(" | ".join(line)) for line in lines), f"({len(self):,} rows)"])

    def __html__(self) -> Markup:
        return self.html(len(self))

    def _repr_html_(self) -> str:
        return str(self.html(_ROWS_SHOWN))

    def html(self, limit: int) -> Markup:
        if not self.rows:
            return Markup("<p>None.</p>")
        head = "".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in self.columns)
        body = "".join(f"<tr>{''.join(map(_html_cell, row.values()))}</tr>" for row in self.rows[:limit])
        more = f"<p>The first {limit} of {len(self):,} rows.</p>" if len(self) > limit else ""
        # The classes keep Jupyter from typesetting text between dollar signs.
        return Markup(
            '<div class="rows tex2jax_ignore mathjax_ignore">'
            f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}</div>"
        )


@dataclass(frozen=True)
class OneRow:
    """Gives a frozen result the forms that a table has."""

    @classmethod
    def columns(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))

    def row(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.columns()}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def flat_row(self) -> dict[str, Any]:
        return {name: value for name, value in self.row().items() if not isinstance(value, Table)}

    def listing(self) -> Table:
        """A line for each field that has a value."""
        filled = {name: value for name, value in self.flat_row().items() if value not in (None, [], "")}
        return Table.of({"field": name.replace("_", " "), "value": value} for name, value in filled.items())

    def to_polars(self) -> "polars.DataFrame":
        return Table.of([self.flat_row()]).to_polars()

    def to_pandas(self) -> "pandas.DataFrame":
        return Table.of([self.flat_row()]).to_pandas()

    def _repr_html_(self) -> str:
        return self.listing()._repr_html_()


def _html_cell(value: Any) -> str:
    text = printable(as_cell(value))
    wrapping = "pre" if max(map(len, text.split("\n"))) <= _UNBROKEN else "pre-wrap"
    return f'<td style="text-align:left;vertical-align:top;white-space:{wrapping}">{escape(text)}</td>'


def as_cell(value: Any) -> str:
    """A value as a person reads it."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"
    return ", ".join(map(as_cell, value)) if isinstance(value, list | tuple) else str(value)


def printable(text: str) -> str:
    """Control characters are shown, so that a record cannot move the cursor or recolour a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def markdown_text(value: Any) -> str:
    """On one line, and with no markup, as long as it does not start that line."""
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(as_cell(value).split())))


def as_markdown(table: Table) -> str:
    def line(values: Iterable[Any]) -> str:
        return f"| {' | '.join(map(markdown_text, values))} |"

    head = [line(name.capitalize() for name in table.columns), "|---" * len(table.columns) + "|"]
    return "\n".join([*head, *(line(row.values()) for row in table)])


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, default=_json_value, indent=indent)


def _json_value(value: Any) -> Any:
    if isinstance(value, Table):
        return value.rows
    return value.astimezone(UTC).isoformat() if isinstance(value, datetime) else dict(value)


def write_jsonl(rows: Iterable[Row], file: TextIO) -> None:
    file.writelines(to_json(row) + "\n" for row in rows)


def save_jsonl(rows: Iterable[Row], path: Path, writer: Writer) -> None:
    with writer.writing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        write_jsonl(rows, file)


def write_csv(rows: Iterable[Row], columns: Sequence[str], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_csv_cell(row[name]) for name in columns] for row in rows)


def is_untouched_csv(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> bool:
    """Whether the file looks as `save_csv` writes these columns, with nothing in a sheet's verdicts and notes."""
    with path.open(encoding="utf-8", newline="") as file:
        if file.read(1) != "\ufeff":
            return False
        rows = csv.DictReader(file)
        theirs = ("verdict", "notes", None) if "verdict" in columns else ()
        try:
            is_filled = theirs and any(row.get(name) for row in rows for name in theirs)
            # An earlier release had a few columns less.
            names = set(rows.fieldnames or ()) - set(optional)
            return names <= set(columns) and len(names) >= _MOST_COLUMNS * len(columns) and not is_filled
        except csv.Error:
            return False


def _csv_cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = _json_value(value) if isinstance(value, datetime) else printable(as_cell(value))
    return formula_safe(text)


def formula_safe(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell."""
    return f"'{text}" if _FORMULA.match(text) else text


def without_apostrophe(cell: str) -> str:
    """A cell of our own CSV, without the apostrophe that kept a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" + ("" if count == 1 else "s")
