"""JSON and JSON Lines, streamed."""

import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, TextIO

import ijson

from dedupe_lab.core.errors import InputError
from dedupe_lab.sources.rows import MAX_NESTING, MAX_RECORD_CHARACTERS, TOO_DEEP, TOO_LARGE, RawRow

_READ_AHEAD = 1 << 16


def read_jsonl(path: Path, encoding: str) -> Iterator[RawRow]:
    with path.open(encoding=encoding) as file:
        for number in count(1):
            line = file.readline(MAX_RECORD_CHARACTERS + 1)
            if not line:
                return
            if len(line) > MAX_RECORD_CHARACTERS:
                yield RawRow(str(path), number, line[:1000], f"the line {TOO_LARGE}")
                while line and not line.endswith("\n"):
                    line = file.readline(MAX_RECORD_CHARACTERS)
                continue
            # Files joined with `cat` keep each one's byte-order mark.
            line = line.strip("\ufeff \t\n\x1a")
            if number == 1 and (line == "{" or line.startswith("[")):
                raise InputError(f"{path}: this is one JSON document, not JSON Lines; name the file .json")
            if line:
                yield _parse_line(str(path), number, line)


def _parse_line(source: str, number: int, line: str) -> RawRow:
    try:
        return RawRow(source, number, json.loads(line, strict=False))
    except RecursionError:
        return RawRow(source, number, line[:1000], f"the line {TOO_DEEP}")
    except ValueError as error:
        detail = (
            f"{error.msg.removesuffix(' at')} at column {error.colno}"
            if isinstance(error, json.JSONDecodeError)
            else error
        )
        return RawRow(source, number, line, f"not valid JSON: {detail}")


class _Bounded:
    """Feeds the parser UTF-8, and stops it when one value runs past the limit."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path = file, path
        self.pending = 0
        self.blank = True

    def read(self, size: int) -> bytes:
        text = self._file.read(size)
        self.pending += len(text)
        self.blank = self.blank and not text.strip()
        if self.pending > MAX_RECORD_CHARACTERS + _READ_AHEAD:
            raise InputError(f"{self._path}: a value {TOO_LARGE}; write many records as one array, or as JSON Lines")
        return text.encode()


def read_json(path: Path, encoding: str) -> Iterator[RawRow]:
    """An array of records, one record, or records one after another."""
    number = 0
    with path.open(encoding=encoding) as file:
        bounded = _Bounded(file, path)
        try:
            for value in _values(ijson.basic_parse(bounded, multiple_values=True), path):
                bounded.pending = 0
                number += 1
                yield RawRow(str(path), number, value)
        except ijson.JSONError as error:
            if not bounded.blank:
                said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
                cause, *context = said.splitlines()
                near = f" near {context[0].strip()!r}" if context and context[0].strip() else ""
                raise InputError(f"{path}: not valid JSON in record {number + 1}: {cause.rstrip('.')}{near}") from None


def _values(events: Iterator[tuple[str, Any]], path: Path) -> Iterator[Any]:
    depth, builder = 0, ijson.ObjectBuilder()
    for event, value in events:
        if depth == 0 and event in ("start_array", "end_array"):
            continue
        builder.event(event, float(value) if event == "number" and not isinstance(value, int) else value)
        depth += event.startswith("start_") - event.startswith("end_")
        if depth > 2 * MAX_NESTING:
            raise InputError(f"{path}: a value {TOO_DEEP}")
        if depth == 0:
            yield builder.value
            builder = ijson.ObjectBuilder()
