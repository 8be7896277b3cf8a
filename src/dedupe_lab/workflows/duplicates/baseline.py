"""The duplicates that a team has accepted, as a file that it commits."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.messages import either
from dedupe_lab.core.model import Record
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import Settings

# The start of a content hash, which only has to tell the few members of one group from other records.
_CONTENT_LENGTH = 8


class _Accepted(BaseModel):
    id: str
    content: str


class _Format1(BaseModel):
    format: Literal[1] = 1
    groups: list[list[_Accepted]]


class _Format2(BaseModel):
    format: Literal[2]
    groups: list[dict[str, str]]


@dataclass(frozen=True)
class Baseline:
    """Each group maps its members' ids to their contents. An earlier release, which found fewer, wrote format 1."""

    groups: Sequence[dict[str, str]] = ()
    format: int = 2

    def unaccepted(self, group: Sequence[Record]) -> Sequence[Record]:
        """An accepted record is known by its id or, once moved, by its content. Each stands for one record only."""
        fewest, present = group, {record.id for record in group}
        for accepted in self.groups:
            spare = [content for name, content in accepted.items() if name not in present]
            left = []
            for record in (record for record in group if record.id not in accepted):
                if _content(record) in spare:
                    spare.remove(_content(record))
                else:
                    left.append(record)
            fewest = min(fewest, left, key=len)
        return fewest


def _content(record: Record) -> str:
    return record.content_hash[:_CONTENT_LENGTH]


def read_baseline(path: Path) -> Baseline:
    if not path.exists():
        how = either("add --accept", "run `dedupe-lab duplicates --accept`")
        raise InputError(f"{path} does not exist; {how} to write it from today's duplicates")
    with reading(path):
        try:
            saved: _Format1 | _Format2 = TypeAdapter(_Format2 | _Format1).validate_json(path.read_text("utf-8-sig"))
        except ValidationError as error:
            raise InputError(f"{path}: not a baseline of accepted duplicates ({error.errors()[0]['msg']})") from None
    if isinstance(saved, _Format2):
        return Baseline(saved.groups)
    return Baseline([{one.id: one.content[:_CONTENT_LENGTH] for one in group} for group in saved.groups], format=1)


def baseline_writer(force: bool, sources: Sequence[Path], settings: Settings) -> Writer:
    """A team commits its baseline, and git merges it. So any baseline is renewed, unless someone added a field."""

    def is_baseline(path: Path) -> bool:
        read_baseline(path)
        return bool(json.loads(path.read_text("utf-8-sig")).keys() <= _Format2.model_fields.keys())

    return Writer("duplicates", is_baseline, force, sources, settings.files, keeps_receipts=False)


def write_baseline(path: Path, groups: Iterable[Sequence[Record]], writer: Writer) -> None:
    """Sorted, with a line for each record, so that a diff shows only the duplicates that came or went."""
    entries = sorted(sorted((record.id, _content(record)) for record in group) for group in groups)
    saved = _Format2(format=2, groups=list(map(dict, entries)))
    writer.write_text(path, json.dumps(saved.model_dump(), indent=1, ensure_ascii=False) + "\n")
