"""Reads the failures to look up: dicts, a records file, logs or test reports."""

from dataclasses import dataclass

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.rows import Notice


@dataclass(frozen=True)
class Failures:
    """There are no `records` only if the run passed."""

    records: list[Record]
    rejects: list[Reject]
    notices: list[Notice]


def as_failures(settings: Settings) -> Settings:
    return settings.model_copy(update={"kind": "ci_failure", "text_columns": ()})


def read_failures(source: Source, settings: Settings) -> Failures:
    if isinstance(source, Record):
        return Failures([source], [], [])
    reader = RecordReader(as_failures(settings))
    found = list(reader.read(source))
    records = [parsed for parsed in found if isinstance(parsed, Record)]
    rejects = [parsed for parsed in found if isinstance(parsed, Reject)]
    if not records and (rejects or not any(notice.passed for notice in reader.notices)):
        said = [*rejects, *reader.notices, f"{source if is_path(source) else 'the source'}: no failures"]
        raise InputError(str(said[0]))
    return Failures(records, rejects, reader.notices)


def read_failure(source: Source, settings: Settings) -> Record:
    found = read_failures(source, settings)
    if not found.records:
        raise InputError(str(found.notices[0]))
    if (count := len(found.records) + len(found.rejects)) > 1:
        raise InputError(f"expected one failure, and found {count}; look them up, and name one by its lookup's id")
    return found.records[0]
