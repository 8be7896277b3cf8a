"""The rows of any source: a path, a frame, or dicts."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import FieldError, InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.tables import without_apostrophe
from dedupe_lab.sources import delimited, features, json_files, tabular
from dedupe_lab.sources.rows import RawRow, field_name, plain_fields
from dedupe_lab.sources.tabular import Recognize

# A path, dicts, strings, a pandas or polars frame or Series, or a Hugging Face dataset.
Source = Any

DATA_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx")


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def is_readable(path: Path) -> bool:
    """False for hidden files and a spreadsheet's lock files too."""
    known = path.suffix.lower() in DATA_SUFFIXES or features.is_feature_file(path)
    return known and not path.name.startswith((".", "~$")) and path.is_file()


def read_rows(source: Source, encoding: str, recognize: Recognize, unwrap: bool = True) -> Iterator[RawRow]:
    """Of one file, not of a folder."""
    if is_path(source):
        path = Path(source).expanduser()
        with reading(path, encoding):
            yield from _read_path(path, encoding, recognize, unwrap)
    elif hasattr(source, "columns") and hasattr(source, "dtypes"):
        yield from tabular.read_frame(source, recognize)
    elif isinstance(source, Mapping):
        if hasattr(source, "column_names"):
            raise InputError(f"the dataset has the splits {', '.join(map(str, source))}; give one of them")
        yield RawRow("records", 1, source)
    elif isinstance(source, Iterable):
        yield from tabular.numbered("records", map(_as_row, source))
    else:
        raise InputError(f"cannot read records from {type(source).__name__}: give a path, texts, dicts or a data frame")


def _as_row(item: Any) -> Any:
    """A gap among texts is a row with no text."""
    is_gap = item is None or (isinstance(item, float) and math.isnan(item)) or type(item).__name__ == "NAType"
    return {"text": None} if is_gap else {"text": item} if isinstance(item, str) else item


def _read_path(path: Path, encoding: str, recognize: Recognize, unwrap: bool) -> Iterator[RawRow]:
    path.stat()
    suffix = path.suffix.lower()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if features.is_feature_file(path):
        yield from features.read_feature_file(path, encoding)
    elif suffix in (".jsonl", ".ndjson"):
        yield from json_files.read_jsonl(path, encoding)
    elif suffix == ".json":
        rows = json_files.read_json(path, encoding)
        yield from _unwrapped(rows, recognize) if unwrap else rows
    elif suffix in (".csv", ".tsv"):
        yield from delimited.read_delimited(path, encoding, recognize)
    elif suffix == ".xlsx":
        yield from tabular.read_workbook(path, recognize)
    elif suffix == ".parquet":
        yield from tabular.read_parquet(path, recognize)
    else:
        raise InputError(f"{path}: the file's name must end in {', '.join(DATA_SUFFIXES)}, .feature, .xml or .log")


def _unwrapped(rows: Iterator[RawRow], recognize: Recognize) -> Iterator[RawRow]:
    """An export such as {"test_cases": [...]} stands for the records in it."""

    def known(value: Any) -> int:
        return recognize([field_name(name) for name in value]) if isinstance(value, dict) else 0

    for row in rows:
        members = row.values.values() if row.number == 1 and isinstance(row.values, dict) else ()
        lists = [
            value for value in members if isinstance(value, list) and value and known(value[0]) > known(row.values)
        ]
        yield from tabular.numbered(row.source, lists[0]) if len(lists) == 1 else [row]


def read_sheet(
    path: Path, required: tuple[str, ...], encoding: str = "utf-8-sig", also: tuple[str, ...] = ()
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row of a file of labels or queries, with where it stands. Any unreadable row stops the reading."""
    for row in read_rows(path, encoding, lambda names: len({*required, *also} & set(names))):
        where = f"{row.source}, row {row.number}"
        try:
            if row.problem:
                raise FieldError(None, row.problem)
            fields = plain_fields(row.values, (*required, *also))
        except FieldError as error:
            raise InputError(f"{where}: {error}") from None
        if lacking := [name for name in required if name not in {field_name(str(given)) for given in row.values}]:
            raise InputError(f"{where}: {lacking[0]} is missing; the fields needed are {', '.join(required)}")
        yield (
            where,
            {name: without_apostrophe(value) if isinstance(value, str) else value for name, value in fields.items()},
        )
