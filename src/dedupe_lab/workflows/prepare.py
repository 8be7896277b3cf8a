"""Writes processed records: their fields, and the texts built from them. The file can be read as a source."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import OneRow, save_jsonl
from dedupe_lab.kinds.base import Kind
from dedupe_lab.sources.listed import sources_in
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.workflows.corpus import files_of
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


def is_prepared(path: Path) -> bool:
    with path.open(encoding="utf-8") as file:
        return all(list(json.loads(line))[-2:] == ["canonical_text_normalized", "text_version"] for line in file)


def prepare(source: Source, out: Path, settings: Settings, force: bool = False) -> Prepared:
    sources = sources_in(source)
    writer = Writer("prepare", is_prepared, force, consulted=settings.files)
    # Its own earlier output is no part of the folder that it lies in.
    is_in_folder = not any(is_path(one) and Path(one).resolve() == out.resolve() for one in sources)
    ignored = [out] if is_in_folder and writer.owns(out) else []
    read = [path for path in files_of(sources, settings) if not (ignored and path.resolve() == out.resolve())]
    reader = RecordReader(settings, ignored=ignored)
    return write_prepared(
        reader, sources if len(sources) > 1 else sources[0], out, settings, replace(writer, sources=read)
    )


def write_prepared(reader: RecordReader, source: Source, out: Path, settings: Settings, writer: Writer) -> Prepared:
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

    save_jsonl(rows(), out, writer)
    return Prepared(str(out), written, len(problems), tuple(problems), tuple(map(str, reader.notices)))
