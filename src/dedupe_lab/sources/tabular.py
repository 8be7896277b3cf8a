"""Excel, Parquet and data frames, and the header of any table."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, count, islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import tell
from dedupe_lab.sources.rows import RawRow, field_name
from dedupe_lab.text.secrets import SECRET, is_secret_field

# How many of these column names the caller knows.
Recognize = Callable[[Collection[str]], int]

TITLE_ROWS = 20
# How a workbook spells a control character, such as the carriage return of a Windows line end.
_ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")


class DoubtfulRow(list[str]):
    """Cells that may not be what the file's author meant."""

    def __init__(self, cells: Iterable[str], problem: str) -> None:
        super().__init__(cells)
        self.problem = problem


def read_workbook(path: Path, recognize: Recognize) -> Iterator[RawRow]:
    """Every visible sheet that has a header we know or, if none has, the first."""
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file:
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()
            visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            known = [one for one in visible if header_fit(list(islice(one.values, TITLE_ROWS)), recognize)[0][0]]
            for sheet in sheets:
                if sheet in (known or visible[:1]):
                    source = f"{path} ({sheet.title})" if len(known) > 1 else str(path)
                    yield from under_header(source, ([*map(_shown, row)] for row in sheet.iter_rows()), recognize)
                elif any(map(any, islice(sheet.values, TITLE_ROWS))):
                    why = "has none of the columns that are read" if sheet in visible else "is hidden"
                    tell(f"{path} ({sheet.title}): left out: the sheet {why}")
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path}: not an .xlsx workbook ({error}); save it again from the spreadsheet") from None


def _shown(cell: Any) -> Any:
    """A number that the sheet pads with zeros is an id such as 007."""
    if isinstance(cell.value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), cell.value)
    padded = isinstance(cell.value, int) and len(cell.number_format) > 1 and set(cell.number_format) == {"0"}
    return str(cell.value).zfill(len(cell.number_format)) if padded else cell.value


def read_parquet(path: Path, recognize: Recognize) -> Iterator[RawRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            table = pyarrow.parquet.ParquetFile(file)
            named = _naming(str(path), table.schema_arrow.names, recognize)
            columns = ([column.to_pylist() for column in batch.columns] for batch in table.iter_batches(1000))
            yield from numbered(str(path), (named(row) for batch in columns for row in zip(*batch, strict=True)))
    except pyarrow.ArrowException as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None


def read_frame(frame: Any, recognize: Recognize) -> Iterator[RawRow]:
    if hasattr(frame, "iter_rows"):
        return numbered("frame", frame.iter_rows(named=True))
    frame = frame.reset_index() if frame.index.name and frame.index.name not in frame.columns else frame
    cells = frame.astype(object).where(frame.notna().to_numpy(), None).itertuples(index=False, name=None)
    return numbered("frame", map(_naming("frame", list(frame.columns), recognize), cells))


def _naming(source: str, names: Sequence[Any], recognize: Recognize) -> Callable[[Sequence[Any]], dict[Any, Any]]:
    """Puts a row's cells under their names. A repeated column, as Jira's Labels is, gives a list, if it is not used."""
    repeated = {
        name: [at for at, one in enumerate(names) if one == name] for name, n in Counter(names).items() if n > 1
    }
    fields = set(_names(names))
    for name in _names(list(repeated)):
        if recognize(fields - {name}) != recognize(fields):
            raise InputError(f'{source}: two columns are named "{name}"; rename or remove one')

    def named(cells: Sequence[Any]) -> dict[Any, Any]:
        row = dict(zip_longest(names, cells[: len(names)]))
        for name, places in repeated.items():
            row[name] = [cells[at] for at in places if at < len(cells) and cells[at] not in (None, "")] or None
        return row

    return named


def numbered(source: str, rows: Iterable[Any]) -> Iterator[RawRow]:
    return (RawRow(source, number, values) for number, values in enumerate(rows, 1))


def _names(cells: Sequence[Any]) -> list[str]:
    return [field_name(str(cell)) if cell is not None and len(str(cell)) < 200 else "" for cell in cells]


def header_fit(top: Sequence[Sequence[Any]], recognize: Recognize) -> tuple[tuple[int, int], int]:
    """How well the best row does as a header, and where it is: the most known names, or else the most names."""
    fits = []
    for cells in top:
        names = set(_names(cells)) - {""}
        known = recognize(names)
        fits.append((known, 0 if known else sum(map(bool, _names(cells)))))
    return (max(fits), fits.index(max(fits))) if fits else ((0, 0), 0)


def under_header(source: str, rows: Iterator[Sequence[Any]], recognize: Recognize) -> Iterator[RawRow]:
    top = list(islice(rows, TITLE_ROWS))
    if not top:
        return
    at = header_fit(top, recognize)[1]
    header = _names(top[at])
    names = [name or f"column_{place}" for place, name in enumerate(header, 1)]
    named, headings = _naming(source, names, recognize), _distinct(top[at], names)
    for number, cells in enumerate(chain(top[at + 1 :], rows), at + 2):
        filled = [place for place, cell in enumerate(cells) if cell is not None and str(cell).strip("\x1a \t\r\n")]
        if not filled or (_names(cells[:1]) == header[:1] and _names(cells) == header):
            continue
        if isinstance(cells, DoubtfulRow):
            yield RawRow(source, number, _kept(cells, names), cells.problem, headings, cells)
        elif filled[-1] >= len(names):
            problem = f"has {filled[-1] + 1} cells under {len(names)} headers; quote a value that holds the delimiter"
            yield RawRow(source, number, _kept(cells, names), problem, headings, cells)
        else:
            yield RawRow(source, number, named(cells), None, headings, cells)


def _distinct(header: Sequence[Any], names: Sequence[str]) -> list[str]:
    """The header as it is written. A name that comes again is numbered, as pandas does it."""
    headings: dict[str, None] = {}
    for cell, name in zip(header, names, strict=True):
        written = name if cell in (None, "") else str(cell)
        headings[next(one for n in count() if (one := f"{written}.{n}" if n else written) not in headings)] = None
    return list(headings)


def _kept(cells: Sequence[Any], names: Sequence[str]) -> list[Any]:
    """A row that does not fit its header. A secret may have slid to any cell from its own on."""
    first = next((at for at, name in enumerate(names) if is_secret_field(name)), len(cells))
    return [*cells[:first], *[SECRET] * len(cells[first:])]
