"""CSV, TSV, Excel, Parquet and data frames."""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from dedupe_lab.core.errors import InputError
from dedupe_lab.sources.rows import MAX_RECORD_CHARACTERS, RawRow, field_name

# How many of these column names the caller knows.
Recognize = Callable[[Collection[str]], int]

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20


def read_delimited(path: Path, encoding: str, recognize: Recognize) -> Iterator[RawRow]:
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    with path.open(encoding=encoding, newline="") as file:
        top = file.read(1 << 16).splitlines()[:_TITLE_ROWS]
        file.seek(0)
        # The delimiter is the one that gives a header we know.
        delimiter = max(
            "\t" + _DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS,
            key=lambda sign: _header([next(csv.reader([line], delimiter=sign), []) for line in top], recognize)[0],
        )
        yield from _under_header(str(path), _csv_rows(path, encoding, delimiter), recognize)


def _csv_rows(path: Path, encoding: str, delimiter: str) -> Iterator[list[str]]:
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        with path.open(encoding=encoding, newline="") as file:
            yield from file
        ended = True

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # The reader asks for a line past the last only while a quote is open.
            if ended:
                raise InputError(f'{path}, line {line}: a quote (") opens here and never closes')
            yield cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}") from None


def read_workbook(path: Path, recognize: Recognize) -> Iterator[RawRow]:
    """Every sheet that has a header we know or, if none has, the first."""
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file:
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()
            known = [s for s in sheets if _header(list(islice(s.values, _TITLE_ROWS)), recognize)[0][0]]
            for sheet in known or sheets[:1]:
                source = f"{path} ({sheet.title})" if len(known) > 1 else str(path)
                yield from _under_header(source, ([*map(_shown, row)] for row in sheet.iter_rows()), recognize)
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path}: not an .xlsx workbook ({error}); save it again from the spreadsheet") from None


def _shown(cell: Any) -> Any:
    """A number that the sheet pads with zeros is an id such as 007."""
    padded = isinstance(cell.value, int) and len(cell.number_format) > 1 and set(cell.number_format) == {"0"}
    return str(cell.value).zfill(len(cell.number_format)) if padded else cell.value


def read_parquet(path: Path) -> Iterator[RawRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(1000)
            yield from numbered(str(path), (row for batch in batches for row in batch.to_pylist()))
    except pyarrow.ArrowException as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None


def read_frame(frame: Any) -> Iterator[RawRow]:
    if hasattr(frame, "iter_rows"):
        return numbered("frame", frame.iter_rows(named=True))
    frame = frame.reset_index() if frame.index.name and frame.index.name not in frame.columns else frame
    return numbered("frame", frame.astype(object).where(frame.notna(), None).to_dict("records"))


def numbered(source: str, rows: Iterable[Any]) -> Iterator[RawRow]:
    return (RawRow(source, number, values) for number, values in enumerate(rows, 1))


def _names(cells: Sequence[Any]) -> list[str]:
    return [field_name(str(cell)) if cell is not None and len(str(cell)) < 200 else "" for cell in cells]


def _header(top: Sequence[Sequence[Any]], recognize: Recognize) -> tuple[tuple[int, int], int]:
    """How well the best row does as a header, and where it is: the most known names, or else the most names."""
    fits = []
    for cells in top:
        names = set(_names(cells)) - {""}
        known = recognize(names)
        fits.append((known, 0 if known else len(names)))
    return (max(fits), fits.index(max(fits))) if fits else ((0, 0), 0)


def _under_header(source: str, rows: Iterator[Sequence[Any]], recognize: Recognize) -> Iterator[RawRow]:
    top = list(islice(rows, _TITLE_ROWS))
    if not top:
        return
    at = _header(top, recognize)[1]
    header = _names(top[at])
    if twice := [name for name, times in Counter(header).items() if name and times > 1]:
        raise InputError(f'{source}: two columns are named "{twice[0]}"; rename or remove one')
    names = [name or f"column_{place}" for place, name in enumerate(header, 1)]
    for number, cells in enumerate(chain(top[at + 1 :], rows), at + 2):
        filled = [place for place, cell in enumerate(cells) if cell is not None and str(cell).strip("\x1a \t\r\n")]
        if not filled or (_names(cells[:1]) == header[:1] and _names(cells) == header):
            continue
        if filled[-1] >= len(names):
            problem = f"has {filled[-1] + 1} cells under {len(names)} headers; quote a value that holds the delimiter"
            yield RawRow(source, number, list(cells), problem)
        else:
            yield RawRow(source, number, dict(zip_longest(names, cells[: len(names)])))
