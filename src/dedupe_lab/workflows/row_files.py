"""Writes a user's own rows as CSV, JSON Lines or Parquet."""

import csv
import json
import math
import re
from collections.abc import Mapping, Sequence
from datetime import date, time
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import tell
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.tables import counted, formula_safe

SUFFIXES = (".csv", ".jsonl", ".ndjson", ".parquet")
_NUMBER = re.compile(r"[-+]\d[\d.,]*(?:[eE][-+]?\d+)?|-inf")

Rows = Sequence[Mapping[Any, Any]]


def check_output(path: Path, writer: Writer) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name says how to write it, so it must end in {', '.join(SUFFIXES)}")
    writer.check(path)


def write_rows(rows: Any, names: Sequence[Any], path: Path, writer: Writer) -> None:
    """`rows` are dicts, or an Arrow table. `names` are the columns that they have at least."""
    suffix = path.suffix.lower()
    if suffix != ".parquet" and not isinstance(rows, list):
        rows = rows.to_pylist()
    if isinstance(rows, list):
        names = list(dict.fromkeys([*names, *(name for row in rows for name in row)]))
    with writer.writing(path) as scratch:
        if suffix == ".parquet":
            _write_parquet(rows, names, scratch)
        elif suffix != ".csv":
            with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.writelines(_as_json(row) + "\n" for row in rows)
        elif changed := _write_csv(rows, names, scratch):
            tell(
                f"{path}: {counted(changed, 'cell')} got an apostrophe in front, so that no spreadsheet runs a "
                "formula. Parquet and JSON Lines keep every value as it is."
            )


def _write_csv(rows: Rows, names: Sequence[Any], path: Path) -> int:
    """Gives the number of cells that had to be guarded."""
    changed = 0
    # The byte-order mark makes Excel read it as UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        lines = csv.writer(file)
        for values in (names, *([row.get(name) for name in names] for row in rows)):
            texts = [_as_text(value) or "" for value in values]
            cells = [text if _NUMBER.fullmatch(text) else formula_safe(text) for text in texts]
            changed += sum(cell != text for cell, text in zip(cells, texts, strict=True))
            lines.writerow(cells)
    return changed


def _write_parquet(rows: Any, names: Sequence[Any], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    def column(values: list[Any]) -> Any:
        """One that Parquet has no type for, such as numbers among words, becomes text."""
        try:
            typed = pyarrow.array(values)
            pyarrow.parquet.write_table(pyarrow.table([typed[:0]], ["values"]), pyarrow.MockOutputStream())
            return typed
        except (pyarrow.ArrowException, OverflowError, UnicodeError):
            texts = map(_as_text, values)
            return pyarrow.array([text and text.encode(errors="backslashreplace").decode() for text in texts], "string")

    if isinstance(rows, list):
        rows = pyarrow.table({str(name): column([row.get(name) for row in rows]) for name in names})
    with path.open("wb") as file:
        pyarrow.parquet.write_table(rows, file)


def _as_text(value: Any) -> str | None:
    if isinstance(value, list | tuple | dict):
        return _as_json(value)
    return None if (plain := _plain(value)) is None else str(plain)


def _as_json(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)


def _plain(value: Any) -> Any:
    """As JSON has it, which knows no NaN and no infinity."""
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    return (
        value.isoformat() if isinstance(value, date | time) else value.hex() if isinstance(value, bytes) else str(value)
    )
