"""Writes processed records: their fields, and the texts built from them. The file reads back as the same records."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import OneRow, save_jsonl
from dedupe_lab.kinds.base import Kind
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.workflows.policies import choose_policy


@dataclass(frozen=True)
class Prepared(OneRow):
    path: str
    written: int
    set_aside: int
    problems: tuple[str, ...]
    notices: tuple[str, ...] = ()


def record_row(record: Record) -> dict[str, Any]:
    return {"id": record.id, **record.metadata, **record.fields}


def processed_row(record: Record, kind: Kind[Any], version: int) -> dict[str, Any]:
    return {
        **record_row(record),
        **kind.facets(record),
        "canonical_text": kind.canonical_text(record, version),
        "canonical_text_normalized": kind.normalized_text(record, version),
        "text_version": version,
    }


def prepare(source: Source, out: Path, settings: Settings) -> Prepared:
    if is_path(source) and Path(source).resolve() == out.resolve():
        raise InputError(f"{out} is the source; write the processed records to another file")
    reader = RecordReader(settings)
    problems: list[str] = []
    written = 0

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal written
        version = None
        for parsed in reader.read(source):
            if isinstance(parsed, Reject):
                problems.append(str(parsed))
            elif reader.kind:
                version = version or choose_policy(reader.kind, settings).text_version
                written += 1
                yield processed_row(parsed, reader.kind, version)

    save_jsonl(rows(), out)
    return Prepared(str(out), written, len(problems), tuple(problems), tuple(map(str, reader.notices)))
