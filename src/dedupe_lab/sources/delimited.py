"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import tell
from dedupe_lab.sources.rows import MAX_RECORD_CHARACTERS, RawRow
from dedupe_lab.sources.tabular import TITLE_ROWS, DoubtfulRow, Recognize, header_fit, under_header

_DELIMITERS = ",;\t|"
_MEND = 'write a quote inside a value as "", and put quotes around that value'


def read_delimited(path: Path, encoding: str, recognize: Recognize) -> Iterator[RawRow]:
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    with path.open(encoding=encoding, newline="") as file:
        top = file.read(1 << 16).splitlines()[:TITLE_ROWS]
    # The delimiter is the one that gives a header we know.
    delimiter = max(
        "\t" + _DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS,
        key=lambda sign: header_fit([next(csv.reader([line], delimiter=sign), []) for line in top], recognize)[0],
    )
    yield from under_header(str(path), _rows(path, encoding, delimiter), recognize)


def _rows(path: Path, encoding: str, delimiter: str) -> Iterator[list[str]]:
    taken: list[str] = []
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        with path.open(encoding=encoding, newline="") as file:
            for text in file:
                taken.append(text)
                yield text
        ended = True

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # The reader asks for a line past the last only while a quote is open.
            if ended:
                raise InputError(f'{path}, line {line}: a quote (") opens here and never closes; {_MEND}')
            if len(taken) > 1 and not _is_well_quoted(taken, delimiter):
                raise InputError(
                    f'{path}, line {line}: a quote (") opens here and takes in the lines up to a stray one on line '
                    f"{reader.line_num}; {_MEND}"
                )
            if len(taken) > 1:
                doubt = f'a quote (") on line {line} takes in the lines up to {reader.line_num}, which look like rows'
                if _are_numbered(taken, delimiter):
                    cells = DoubtfulRow(cells, f"{doubt}; {_MEND}. If they are one value, save the table as .xlsx")
                elif _may_be_rows(cells, delimiter):
                    tell(f"{path}: {doubt}. They were read as one value; if they are rows, {_MEND}")
            yield cells
            line = reader.line_num + 1
            taken.clear()
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}") from None


def _is_well_quoted(lines: Sequence[str], delimiter: str) -> bool:
    """Whether each quoted value ends where its cell does. People leave spaces there."""
    tight = (re.sub(rf'" +(?={re.escape(delimiter)}|\r?$)', '"', line) for line in lines)
    try:
        list(csv.reader(tight, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _are_numbered(lines: Sequence[str], delimiter: str) -> bool:
    """A row that ends in a quote, as `3,a screen of 24"` does, closes an open one validly. Their ids give them away."""
    ids = [re.match(rf'([^\d\s"]{{0,20}})(\d{{1,18}}){re.escape(delimiter)}', line) for line in lines if line.strip()]
    numbers = [int(found[2]) for found in ids if found and ids[0] and found[1] == ids[0][1]]
    return len(numbers) == len(ids) and {later - earlier for earlier, later in pairwise(numbers)} in ({1}, {-1})


def _may_be_rows(cells: Sequence[str], delimiter: str) -> bool:
    """Whether the later lines inside the values look like rows. Prose has a space after its commas."""
    filled = [line for cell in cells for line in cell.splitlines()[1:] if line.strip()]
    return 2 * sum(bool(re.search(rf'[^\s"]{re.escape(delimiter)}\S', line)) for line in filled) > len(filled)
