"""Reads the failures to look up: dicts, a records file, or a raw log."""

from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources.actions_log import read_actions_log
from dedupe_lab.sources.readers import DATA_SUFFIXES, Source, is_path
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.rows import RawRow


def read_failures(source: Source, settings: Settings) -> list[Record | Reject]:
    reader = RecordReader(settings.model_copy(update={"kind": "ci_failure", "text_columns": ()}))
    if is_path(source) and Path(source).suffix.lower() not in DATA_SUFFIXES and not Path(source).is_dir():
        found = list(reader.parse([RawRow(str(source), 0, read_actions_log(Path(source), settings.encoding))]))
    else:
        found = list(reader.read(source))
    if not any(isinstance(parsed, Record) for parsed in found):
        raise InputError(str(found[0]) if found else f"{source}: no failures")
    return found


def read_failure(source: Source, settings: Settings) -> Record:
    first, *more = read_failures(source, settings)
    if more or isinstance(first, Reject):
        raise InputError(f"expected one failure, and found {len(more) + 1}")
    return first
