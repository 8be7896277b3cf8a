"""Reads the failures to look up: dicts, a records file, logs or test reports."""

from collections.abc import Iterable
from dataclasses import dataclass

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.sources.records import RecordReader


@dataclass(frozen=True)
class Failures:
    """There are no `records` only if the run passed."""

    records: list[Record]
    rejects: list[Reject]
    reader: RecordReader

    @property
    def passed(self) -> str:
        return "; ".join(str(notice) for notice in self.reader.notices[:10] if notice.passed)


def read_failures(sources: Iterable[Source], settings: Settings) -> Failures:
    reader = RecordReader(settings.model_copy(update={"kind": "ci_failure", "text_columns": ()}))
    sources = list(sources)
    found = [parsed for source in sources for parsed in reader.read(source)]
    records = [parsed for parsed in found if isinstance(parsed, Record)]
    rejects = [parsed for parsed in found if isinstance(parsed, Reject)]
    if not records and (rejects or not any(notice.passed for notice in reader.notices)):
        said = [*rejects, *reader.notices, f"{sources[0] if is_path(sources[0]) else 'the source'}: no failures"]
        raise InputError(str(said[0]))
    return Failures(records, rejects, reader)


def read_failure(source: Source, settings: Settings) -> Record:
    found = read_failures([source], settings)
    if not found.records:
        raise InputError(found.passed)
    if (count := len(found.records) + len(found.rejects)) > 1:
        raise InputError(f"expected one failure, and found {count}; look them up, and name one by its lookup's id")
    return found.records[0]
