"""A user's own rows, in the form that they came in, to be handed back with more columns or with fewer rows."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.sources.rows import WHOLE_FILE, RawRow
from dedupe_lab.text.secrets import mask_nested_secrets

# By name, the type of a column's values and the values, of which any may be None.
Columns = Mapping[str, tuple[type[str] | type[bool], Sequence[Any]]]
UNREADABLE = "unreadable_row"


class OwnRows(Protocol):
    names: list[Any]

    def __len__(self) -> int: ...

    def chosen(self, places: Sequence[int] | None, added: Columns) -> Any:
        """The rows at these places, or else all of them with the `added` columns."""


class _PandasRows:
    def __init__(self, frame: Any) -> None:
        self._frame, self.names = frame.copy(), [*frame.columns, *frame.index.names]

    def __len__(self) -> int:
        return len(self._frame)

    def chosen(self, places: Sequence[int] | None, added: Columns) -> Any:
        import pandas

        frame = self._frame if places is None else self._frame.take(places)
        types = {str: "string", bool: "boolean"}
        return frame.assign(**{name: pandas.array(values, types[of]) for name, (of, values) in added.items()})


class _PolarsRows:
    def __init__(self, frame: Any) -> None:
        self._frame, self.names = frame.clone(), frame.columns

    def __len__(self) -> int:
        return len(self._frame)

    def chosen(self, places: Sequence[int] | None, added: Columns) -> Any:
        import polars

        frame = self._frame if places is None else self._frame[list(places)]
        types = {str: polars.String, bool: polars.Boolean}
        return frame.with_columns(*(polars.Series(name, values, types[of]) for name, (of, values) in added.items()))


class _DatasetRows:
    def __init__(self, dataset: Any) -> None:
        self._dataset, self.names = dataset, dataset.column_names

    def __len__(self) -> int:
        return len(self._dataset)

    def chosen(self, places: Sequence[int] | None, added: Columns) -> Any:
        dataset = self._dataset if places is None else self._dataset.select(places)
        for name, (_, values) in added.items():
            dataset = dataset.add_column(name, list(values))
        return dataset


class ParquetRows:
    """They are given as an Arrow table, which keeps the file's types."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        with path.open("rb") as file:
            self._table = pyarrow.parquet.ParquetFile(file).read()
        self.names = self._table.column_names

    def __len__(self) -> int:
        return len(self._table)

    def chosen(self, places: Sequence[int] | None, added: Columns) -> Any:
        import pyarrow

        table = self._table if places is None else self._table.take(pyarrow.array(places, "int64"))
        for name, (of, values) in added.items():
            table = table.append_column(name, pyarrow.array(values, "string" if of is str else "bool"))
        return table


class ListedRows:
    """Any other rows, as they were read. They are given as dicts."""

    def __init__(self, rows: Sequence[RawRow]) -> None:
        self._rows = list(map(_as_given, rows))
        self.names = list(dict.fromkeys(name for row in self._rows for name in row))

    def __len__(self) -> int:
        return len(self._rows)

    def chosen(self, places: Sequence[int] | None, added: Columns) -> list[dict[Any, Any]]:
        if places is not None:
            return [self._rows[place] for place in places]
        return [row | {name: values[at] for name, (_, values) in added.items()} for at, row in enumerate(self._rows)]


def _as_given(row: RawRow) -> dict[Any, Any]:
    if row.headings:
        extra = (f"column_{place}" for place in range(len(row.headings) + 1, len(row.cells) + 1))
        return dict.fromkeys(row.headings) | dict(zip([*row.headings, *extra], row.cells, strict=False))
    if not isinstance(row.values, Mapping):
        return {UNREADABLE: row.values}
    # What was taken from a log is no row of the user's, so it is masked like any other output.
    return mask_nested_secrets(dict(row.values)) if row.number == WHOLE_FILE else dict(row.values)


def _is_a(source: Source, library: str, name: str) -> bool:
    """Imports nothing, since whoever made the source has imported its library."""
    return isinstance(source, getattr(sys.modules.get(library), name, ()))


def held_rows(source: Source) -> OwnRows | None:
    """Of a source that holds its own rows. None for one whose rows must be kept as they are read."""
    if _is_a(source, "pandas", "Series"):
        return _PandasRows(source.to_frame("text" if source.name is None else source.name))
    if _is_a(source, "polars", "Series"):
        return _PolarsRows(source.to_frame(source.name or "text"))
    if _is_a(source, "pandas", "DataFrame"):
        return _PandasRows(source)
    if _is_a(source, "polars", "DataFrame"):
        return _PolarsRows(source)
    return _DatasetRows(source) if _is_a(source, "datasets", "Dataset") else None


def parquet_file(source: Source) -> Path | None:
    path = Path(source).expanduser() if is_path(source) else None
    return path if path and path.suffix.lower() == ".parquet" and path.is_file() else None


def as_frame(rows: Any, names: Sequence[Any]) -> Any:
    """What `chosen` gave, as pandas unless it is a frame of the user's already. Whole numbers with gaps stay whole.

    `names` are the columns that it has even with no rows.
    """
    if not (isinstance(rows, list) or _is_a(rows, "pyarrow", "Table")):
        return rows
    import pandas
    from pyarrow.types import is_boolean, is_integer

    if isinstance(rows, list):
        frame = pandas.DataFrame(rows, columns=None if rows else names, dtype=object).convert_dtypes()
        whole = frame.select_dtypes("integer")
        floats = [name for name in whole if any(isinstance(row.get(name), float) for row in rows)]
        return frame.astype(dict.fromkeys(floats, "Float64"))
    gapped = {one.type for one in rows.columns if one.null_count and (is_integer(one.type) or is_boolean(one.type))}
    return rows.to_pandas(types_mapper=lambda of: pandas.ArrowDtype(of) if of in gapped else None)
