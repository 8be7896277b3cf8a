"""Reads a whole source into memory."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.progress import counting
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


class Whole(NamedTuple):
    """`outcomes` has, for each row, its reject or the place of its record."""

    kind: Kind[Any]
    records: list[Record]
    rejects: list[Reject]
    outcomes: list[int | Reject]


def read_whole(source: Source, settings: Settings, reader: RecordReader | None = None) -> Whole:
    """A whole source in memory, keyed as a store would key it: a repeated key is dropped, new content is a revision."""
    reader = reader or RecordReader(settings)
    equal_fields = [field_name(name) for name in settings.equal_fields or ()]
    records: list[Record] = []
    places: dict[tuple[str, str], int] = {}
    revisions: Counter[str] = Counter()
    outcomes: list[int | Reject] = []
    for parsed in counting(reader.read(source), "Reading", "rows"):
        if isinstance(parsed, Reject):
            outcomes.append(parsed)
            continue
        if parsed.key in places and reader.kind:
            parsed = reader.kind.told_apart(parsed, records[places[parsed.key]], equal_fields)
        if parsed.key not in places:
            revisions[parsed.id] += 1
            places[parsed.key] = len(records)
            records.append(parsed if revisions[parsed.id] == 1 else replace(parsed, revision=revisions[parsed.id]))
        outcomes.append(places[parsed.key])
    rejects = [outcome for outcome in outcomes if isinstance(outcome, Reject)]
    has_passed = not rejects and any(notice.passed for notice in reader.notices)
    if reader.kind is None or not (records or has_passed):
        raise _no_records(source, rejects)
    return Whole(reader.kind, records, rejects, outcomes)
