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

JUDGE_PREFIX = "judge:"
_SAME = frozenset({"dup", "duplicate", "same", "yes", "y", "true", "1"})
_DIFFERENT = frozenset({"not_dup", "not_duplicate", "different", "no", "n", "false", "0"})

_PAIR_COLUMNS = ("verdict", "notes", "differences", "text_a", "text_b", "a", "b")
_SAMPLE_COLUMNS = ("sampling", "policy_id", "decision")
SHEET_COLUMNS = (*_PAIR_COLUMNS, *_SAMPLE_COLUMNS)
PROPOSAL_COLUMNS = ("proposed", "proposed_because", "proposed_by")
DRAW_COLUMNS = ("merges", "pool")
AUDIT_COLUMNS = (*_PAIR_COLUMNS, "audit_id")
_OPTIONAL_COLUMNS = (*_SAMPLE_COLUMNS, *DRAW_COLUMNS, *PROPOSAL_COLUMNS, "audit_id")

# A spreadsheet's cell holds 32,767 characters.
_CELL_CHARACTERS = 30_000

# A row of a sheet, with where it stands and its verdict. None withdraws an earlier one.
Judged = tuple[str, Mapping[str, Any], bool | None]


def cell_text(kind: Kind[Any], record: Record) -> str:
    text = kind.whole_text(record)
    return text if len(text) <= _CELL_CHARACTERS else f"{text[:_CELL_CHARACTERS]} [the rest is in {record.origin}]"


def sheet_row(kind: Kind[Any], ours: Record, theirs: Record, sampling: str, policy_id: str) -> dict[str, Any]:
    one, other = cell_text(kind, ours), cell_text(kind, theirs)
    texts = {"differences": differences(one, other), "text_a": one, "text_b": other}
    return {**texts, "a": ours.id, "b": theirs.id, "sampling": sampling, "policy_id": policy_id}


def read_verdicts(path: Path, keys: tuple[str, ...], take_proposals: bool = False) -> Iterator[Judged]:
    """A blank verdict and `skip` are left out. Sheets are written as UTF-8, whatever the records' encoding.

    With `take_proposals`, a blank verdict takes the judge's, and that row gets `labelled_by`.
    """
    for where, read in read_sheet(path, ("verdict", *keys)):
        verdict, row = cell(read, "verdict"), {name: value for name, value in read.items() if name != "labelled_by"}
        if (same := read_verdict(verdict)) is not None or slug(verdict) == "withdraw":
            yield where, row, same
        elif slug(verdict) not in ("", "skip"):
            raise InputError(f'{where}: verdict "{verdict}" is not same, different, skip or withdraw')
        elif take_proposals and not verdict and (same := read_verdict(cell(row, "proposed"))) is not None:
            yield where, row | {"labelled_by": JUDGE_PREFIX + cell(row, "proposed_by")}, same


def sheet_writer(command: str, force: bool, sources: Sequence[Path], settings: Settings) -> Writer:
    recognizes = partial(is_untouched_csv, columns=_PAIR_COLUMNS, optional=_OPTIONAL_COLUMNS)
    return Writer(command, recognizes, force, sources, settings.files)


def holds_only_verdicts(path: Path) -> bool:
    """Whether taking the verdicts in, with their notes, keeps all that a person wrote in the sheet."""
    rows = [row for _, row in read_sheet(path, ("verdict",))]
    is_known = all(row.keys() <= {*_PAIR_COLUMNS, *_OPTIONAL_COLUMNS} for row in rows)
    return is_known and all(read_verdict(cell(row, "verdict")) is not None for row in rows if "notes" in row)


def read_verdict(value: Any) -> bool | None:
    """True for the same, False for different, None for anything else."""
    word = slug(str(int(value) if isinstance(value, float) else value))
    return True if word in _SAME else False if word in _DIFFERENT else None


def cell(row: Mapping[str, Any], name: str) -> str:
    value = "" if row.get(name) is None else row[name]
    return str(value) if isinstance(value, bool | list | dict) else as_text(value)
