"""Reads the failures to look up: dicts, a records file, logs or test reports."""

from dataclasses import dataclass

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.logs import log
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.rows import WHOLE_FILE


@dataclass(frozen=True)
class Failures:
    """There are no `records` only if the run passed."""

    records: list[Record]
    rejects: list[Reject]
    reader: RecordReader

    @property
    def passed(self) -> str:
        return "; ".join(str(notice) for notice in self.reader.notices[:10] if notice.passed)


def read_failures(source: Source, settings: Settings) -> Failures:
    reader = RecordReader(settings.model_copy(update={"kind": "ci_failure", "text_columns": ()}))
    found = list(reader.read(source))
    records = [parsed for parsed in found if isinstance(parsed, Record)]
    rejects = [parsed for parsed in found if isinstance(parsed, Reject)]
    if not records and (rejects or not any(notice.passed for notice in reader.notices)):
        said = [*rejects, *reader.notices, f"{source if is_path(source) else 'the source'}: no failures"]
        raise InputError(str(said[0]))
    return Failures(records, rejects, reader)


def first_failure(found: Failures, source: Source) -> Record:
    """A log may hold several jobs that the caller knows nothing of. Several records are the caller's mistake."""
    if not found.records:
        raise InputError(found.passed)
    if (count := len(found.records) + len(found.rejects)) > 1:
        if not found.records[0].origin.endswith(f":{WHOLE_FILE}"):
            raise InputError(f"expected one failure, and found {count}; look them all up, and name one by its id")
        log.warning("only_first_failure_taken", source=str(source), taken=found.records[0].id, failures=count)
    return found.records[0]


def read_failure(source: Source, settings: Settings) -> Record:
    return first_failure(read_failures(source, settings), source)
