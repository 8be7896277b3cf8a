"""Sheets of pairs for a person to judge, and the verdicts written in them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import is_untouched_csv
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.fields import as_text
from dedupe_lab.sources.readers import read_sheet
from dedupe_lab.text.diff import differences
from dedupe_lab.text.normalize import slug

_SAME = frozenset({"dup", "duplicate", "same", "yes", "y", "true", "1"})
_DIFFERENT = frozenset({"not_dup", "not_duplicate", "different", "no", "n", "false", "0"})
SHEET_COLUMNS = ("verdict", "notes", "differences", "text_a", "text_b", "a", "b", "sampling", "policy_id", "decision")

# A spreadsheet's cell holds 32,767 characters.
_CELL_CHARACTERS = 8000

# A row of a sheet, with where it stands and its verdict.
Judged = tuple[str, Mapping[str, Any], bool]


def sheet_row(kind: Kind[Any], ours: Record, theirs: Record, sampling: str, policy_id: str) -> dict[str, Any]:
    one, other = kind.full_text(ours)[:_CELL_CHARACTERS], kind.full_text(theirs)[:_CELL_CHARACTERS]
    texts = {"differences": differences(one, other), "text_a": one, "text_b": other}
    return {**texts, "a": ours.id, "b": theirs.id, "sampling": sampling, "policy_id": policy_id}


def read_verdicts(path: Path, keys: tuple[str, ...]) -> Iterator[Judged]:
    """A blank verdict and `skip` are left out. Sheets are written as UTF-8, whatever the records' encoding."""
    for where, row in read_sheet(path, ("verdict", *keys)):
        verdict = cell(row, "verdict")
        if (same := read_verdict(verdict)) is not None:
            yield where, row, same
        elif slug(verdict) not in ("", "skip"):
            raise InputError(f'{where}: verdict "{verdict}" is not same, different or skip')


def sheet_writer(command: str, force: bool, sources: Sequence[Path], settings: Settings) -> Writer:
    recognizes = partial(is_untouched_csv, columns=(*SHEET_COLUMNS, "audit_id"))
    return Writer(command, recognizes, force, sources, settings.files)


def holds_only_verdicts(path: Path) -> bool:
    """Whether taking the verdicts in, with their notes, keeps all that a person wrote in the sheet."""
    rows = [row for _, row in read_sheet(path, ("verdict",))]
    is_known = all(row.keys() <= {*SHEET_COLUMNS, "audit_id"} for row in rows)
    return is_known and all(read_verdict(cell(row, "verdict")) is not None for row in rows if "notes" in row)


def read_verdict(value: Any) -> bool | None:
    """True for the same, False for different, None for anything else."""
    word = slug(str(int(value) if isinstance(value, float) else value))
    return True if word in _SAME else False if word in _DIFFERENT else None


def cell(row: Mapping[str, Any], name: str) -> str:
    value = row.get(name, "")
    return str(value) if isinstance(value, bool | list | dict) else as_text(value)
