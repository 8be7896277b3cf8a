"""Reads a whole source into memory."""

from collections import Counter
from dataclasses import replace
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.kinds.base import Kind
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.rows import field_name


def kind_of(source: Source, settings: Settings) -> Kind[Any]:
    """Reads no further than the first good row."""
    reader = RecordReader(settings)
    rejects = []
    for parsed in reader.read(source):
        if isinstance(parsed, Reject):
            rejects.append(parsed)
        elif reader.kind:
            return reader.kind
    raise _no_records(source, rejects)


def _no_records(source: Source, rejects: list[Reject]) -> InputError:
    return InputError(str(rejects[0]) if rejects else f"{source if is_path(source) else 'the source'}: no records")


def read_records(
    source: Source, settings: Settings, reader: RecordReader | None = None
) -> tuple[Kind[Any], list[Record], list[Reject]]:
    """A whole source in memory, keyed as a store would key it: a repeated key is dropped, new content is a revision."""
    reader = reader or RecordReader(settings)
    equal_fields = [field_name(name) for name in settings.equal_fields or ()]
    records: dict[tuple[str, str], Record] = {}
    revisions: Counter[str] = Counter()
    rejects = []
    for parsed in reader.read(source):
        if isinstance(parsed, Reject):
            rejects.append(parsed)
            continue
        if parsed.key in records and reader.kind:
            parsed = reader.kind.told_apart(parsed, records[parsed.key], equal_fields)
        if parsed.key not in records:
            revisions[parsed.id] += 1
            records[parsed.key] = replace(parsed, revision=revisions[parsed.id])
    has_passed = not rejects and any(notice.passed for notice in reader.notices)
    if reader.kind is None or not (records or has_passed):
        raise _no_records(source, rejects)
    return reader.kind, list(records.values()), rejects
