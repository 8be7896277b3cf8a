"""Tells whether a source holds records or what CI produced, and gives its rows as the user mapped them."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources import features, nested
from dedupe_lab.sources.ci import files
from dedupe_lab.sources.ci.reader import CiReader
from dedupe_lab.sources.readers import DATA_SUFFIXES, Source, is_path, read_rows, record_files
from dedupe_lab.sources.rows import Notice, RawRow, field_name
from dedupe_lab.sources.tabular import Recognize

STANDARD_INPUT = "-"
_ROWS_SAMPLED = 100


def is_standard_input(source: Source) -> bool:
    return is_path(source) and str(source) == STANDARD_INPUT


def files_in(folder: Path, encoding: str) -> list[Path]:
    """Every file that reading the folder may depend on."""
    return features.feature_files(folder) or sorted({*record_files(folder), *files.ci_files(folder, encoding)})


class Inputs:
    """`is_ci_kind` says that the user asked for CI failures, so that a file of any name is a log."""

    def __init__(self, settings: Settings, recognize: Recognize, is_ci_kind: bool) -> None:
        self._settings, self._recognize, self._is_ci_kind = settings, recognize, is_ci_kind
        self.ci = CiReader(settings)

    def rows(self, source: Source) -> Iterator[RawRow | Notice]:
        if is_standard_input(source):
            yield from self._piped(sys.stdin.buffer, "stdin")
        elif not is_path(source):
            yield from self._records(source)
        elif (path := Path(source).expanduser()).is_dir():
            with reading(path):
                yield from self._folder(path)
        elif path.is_fifo() and not path.suffix:
            with reading(path), path.open("rb") as pipe:
                yield from self._piped(pipe, path.name)
        elif self._is_ci(path):
            yield from self.ci.read(path)
        else:
            yield from self._records(path)

    def several(self, source: Source) -> list[Path]:
        """A list of strings is texts, except to a reader of CI failures, which are never bare texts."""
        kinds = (os.PathLike, str) if self._is_ci_kind else os.PathLike
        is_paths = isinstance(source, list | tuple) and all(isinstance(one, kinds) for one in source)
        return list(map(Path, source)) if is_paths else []

    def _is_ci(self, path: Path) -> bool:
        is_table = path.suffix.lower() in DATA_SUFFIXES or features.is_feature_file(path)
        return files.is_ci_file(path, self._settings.encoding) or (self._is_ci_kind and not is_table)

    def _records(self, source: Source) -> Iterator[RawRow]:
        settings = self._settings
        rows = read_rows(source, settings.encoding, self._recognize, unwrap=not settings.records_path)
        rows = nested.records_at(rows, settings.records_path) if settings.records_path else rows
        return nested.with_fields(rows, settings.field_paths) if settings.field_paths else rows

    def _folder(self, folder: Path) -> Iterator[RawRow | Notice]:
        """Records win over logs, but a run's artifacts also hold JSON that is no record, such as its coverage."""
        logs = files.ci_files(folder, self._settings.encoding)
        tables = [path for path in record_files(folder) if path not in logs]
        has_features = not self._is_ci_kind and features.feature_files(folder)
        if logs and not has_features and not any(map(self._holds_records, tables)):
            found = list(self.ci.read_folder(folder, logs, is_mixed=bool(tables) and not self._is_ci_kind))
            if any(isinstance(one, RawRow) or one.passed for one in found):
                yield from found
                yield from (Notice(str(table), "left out: it holds no records of a known kind") for table in tables)
                return
        if has_features or not tables:
            yield from self._records(folder)
        for table in () if has_features else tables:
            yield from self._records(table)
        if skipped := [path for path in logs if files.is_surely_ci(path.name)]:
            yield Notice(str(folder), f"its records were read, and not its logs, such as {skipped[0].name}")

    def _holds_records(self, table: Path) -> bool:
        return any(self._recognize([name for name in names if name != "id"]) for names in self._field_names(table))

    def _field_names(self, table: Path) -> Iterator[list[str]]:
        with suppress(InputError):
            for row in islice(self._records(table), _ROWS_SAMPLED):
                if isinstance(row.values, dict):
                    yield [field_name(str(name)) for name, value in row.values.items() if value]

    def _piped(self, pipe: IO[bytes], name: str) -> Iterator[RawRow | Notice]:
        """It waits on disk, since an archive is read from its end."""
        with TemporaryDirectory() as folder:
            path = Path(folder, "stdin.json")
            with path.open("wb") as file:
                shutil.copyfileobj(pipe, file)
            is_mapped = self._settings.records_path or self._settings.field_paths
            is_records = is_mapped or (
                not files.is_ci_file(path, self._settings.encoding) and any(self._field_names(path))
            )
            try:
                for found in self._records(path) if is_records else self.ci.read(path, name):
                    yield replace(found, source=found.source.replace(str(path), name))
            except InputError as error:
                raise InputError(str(error).replace(str(path), name)) from None
