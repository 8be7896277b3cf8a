"""Tells whether a source holds records or what CI produced, and gives its rows as the user mapped them."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from dedupe_lab.core.addresses import is_address
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.messages import option, tell
from dedupe_lab.core.settings import Settings
from dedupe_lab.kinds.registry import infer_kind
from dedupe_lab.sources import features, folders, nested
from dedupe_lab.sources.ci import files
from dedupe_lab.sources.ci.reader import CiReader
from dedupe_lab.sources.readers import DATA_SUFFIXES, Source, is_path, read_rows
from dedupe_lab.sources.rows import Notice, RawRow, field_name
from dedupe_lab.sources.tabular import Recognize
from dedupe_lab.sources.uploads import UNNAMED, Upload

STANDARD_INPUT = "-"
COLUMNS_ARE_SET = "The columns to read are set by an option, a DEDUPE_LAB_* variable or dedupe-lab.toml"
_ROWS_SAMPLED = 100
_LINE_SUFFIXES = (".txt", ".log")


def is_standard_input(source: Source) -> bool:
    return is_path(source) and str(source) == STANDARD_INPUT


class Inputs:
    """`kind` is the one that the user named. For CI failures, a file of any name is a log.

    The `ignored` files are passed over in a folder, and nothing is said of them.
    """

    def __init__(
        self, settings: Settings, recognize: Recognize, kind: str | None, ignored: Collection[Path] = ()
    ) -> None:
        self._settings, self._recognize, self._kind = settings, recognize, kind
        self._is_ci_kind = kind == "ci_failure"
        self._ignored = {path.resolve() for path in ignored}
        self.ci = CiReader(settings)

    def rows(self, source: Source) -> Iterator[RawRow | Notice]:
        if is_standard_input(source):
            yield from self._piped(sys.stdin.buffer, "stdin")
        elif isinstance(source, Upload):
            yield from self._piped(source.file, source.name, source)
        elif not is_path(source):
            yield from self._records(source)
        elif is_address(str(source)) and not os.path.exists(source):  # noqa: PTH110
            raise InputError("the source is an address, and records are read from files and folders")
        elif (path := Path(source).expanduser()).is_dir():
            with reading(path):
                yield from self._folder(path)
        elif path.is_fifo() and not path.suffix:
            with reading(path), path.open("rb") as pipe:
                yield from self._piped(pipe, path.name)
        elif self._kind == "text" and path.suffix.lower() in _LINE_SUFFIXES:
            yield from self._lines(path)
        elif self._is_ci(path):
            if path.suffix.lower() == ".txt" and not self._kind:
                tell(f"{path} is read as one CI log. If each line is a text, give {option('kind', 'text')}.")
            yield from self.ci.read(path)
        else:
            yield from self._records(path)

    def _lines(self, path: Path) -> Iterator[RawRow]:
        with reading(path, self._settings.encoding), path.open(encoding=self._settings.encoding) as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield RawRow(str(path), number, {"text": line.rstrip("\n")})

    def _is_ci(self, path: Path) -> bool:
        is_table = path.suffix.lower() in DATA_SUFFIXES or features.is_feature_file(path)
        return files.is_ci_file(path, self._settings.encoding) or (self._is_ci_kind and not is_table)

    def _records(self, source: Source) -> Iterator[RawRow]:
        settings = self._settings
        rows = read_rows(source, settings.encoding, self._recognize, unwrap=not settings.records_path)
        rows = nested.records_at(rows, settings.records_path) if settings.records_path else rows
        return nested.with_fields(rows, settings.field_paths) if settings.field_paths else rows

    def suite_in(self, folder: Path) -> list[Path]:
        """The folder's .feature files, unless it is its tables that are to be read.

        A suite's fixtures may look like records, and a folder of records may have an example somewhere below it. So
        the tables win only if they are at the top alone, and have as many records as there are .feature files.
        """
        suite = features.feature_files(folder) if self._kind in (None, "test_case") else []
        if self._kind or not suite or any(path.parent == folder for path in suite):
            return suite
        kinds = (infer_kind(names) for table in self._tables(folder) for names in self._field_names(table))
        rivals = sum(kind is not None and kind.name != "test_case" for kind in kinds)
        return suite if rivals < min(len(suite), _ROWS_SAMPLED) else []

    def left_out(self, folder: Path, read: Iterable[Path]) -> Iterator[Notice]:
        ignored = (path for path in folder.iterdir() if self._ignored and path.resolve() in self._ignored)
        return folders.left_out(folder, {*read, *ignored})

    def _tables(self, folder: Path) -> list[Path]:
        return [
            path
            for path in folders.tables_in(folder)
            if not (folders.is_labels(path) or path.resolve() in self._ignored or self._is_go_test(path))
            and (not folders.may_be_labels(path) or self._holds_records(path))
        ]

    def _is_go_test(self, path: Path) -> bool:
        return files.is_ci_file(path, self._settings.encoding)

    def _folder(self, folder: Path) -> Iterator[RawRow | Notice]:
        """Records win over logs, but a run's artifacts also hold JSON that is no record, such as its coverage."""
        if suite := self.suite_in(folder):
            yield from features.read_feature_files(folder, suite, self._settings.encoding)
            yield from self.left_out(folder, suite)
            return
        tables = self._tables(folder)
        has_logs = self._kind in (None, "ci_failure") and not any(map(self._holds_records, tables))
        if logs := files.ci_files(folder, self._settings.encoding) if has_logs else []:
            found = list(self.ci.read_folder(folder, logs, is_mixed=bool(tables) and not self._is_ci_kind))
            if any(isinstance(one, RawRow) or one.passed for one in found):
                yield from found
                yield from (Notice(str(table), "left out: it holds no records of a known kind") for table in tables)
                yield from (replace(one, may_matter=False) for one in self.left_out(folder, [*logs, *tables]))
                return
        if not tables:
            said = next((f" ({one})" for one in self.left_out(folder, []) if one.may_matter), "")
            said = f". {COLUMNS_ARE_SET}" if self._settings.text_columns else said
            wanted = ".feature files, no " * (self._kind in (None, "test_case")) + ", ".join(DATA_SUFFIXES)
            raise InputError(f"{folder}: the folder holds no {wanted} files of records, and no CI logs{said}")
        for table in tables:
            yield from self._records(table)
        yield from self.left_out(folder, tables)

    def _holds_records(self, table: Path) -> bool:
        return any(self._recognize([name for name in names if name != "id"]) for names in self._field_names(table))

    def _field_names(self, table: Path) -> Iterator[list[str]]:
        with suppress(InputError):
            for row in islice(self._records(table), _ROWS_SAMPLED):
                if isinstance(row.values, dict):
                    yield [field_name(str(name)) for name, value in row.values.items() if value]

    def _piped(self, pipe: IO[bytes], name: str, upload: Upload | None = None) -> Iterator[RawRow | Notice]:
        """It waits on disk, since an archive is read from its end. With no known ending, it is JSON or a log."""
        has_lines = self._kind == "text" and Path(name).suffix.lower() in _LINE_SUFFIXES
        is_named = has_lines or Path(name).suffix.lower() in DATA_SUFFIXES or features.is_feature_file(Path(name))
        with TemporaryDirectory() as folder:
            # A scenario's id starts with the name of its folder.
            path = Path(folder, "uploads", name if is_named else "piped.json")
            path.parent.mkdir()
            with path.open("wb") as file:
                shutil.copyfileobj(pipe, file)
            is_mapped = self._settings.records_path or self._settings.field_paths
            is_records = is_mapped or (
                not files.is_ci_file(path, self._settings.encoding) and (is_named or any(self._field_names(path)))
            )
            rows: Iterator[RawRow | Notice]
            if has_lines:
                rows = self._lines(path)
            else:
                rows = self._records(path) if is_records else self._log(path, name, upload)
            try:
                for found in rows:
                    yield replace(found, source=found.source.replace(str(path), name))
            except InputError as error:
                raise InputError(str(error).replace(str(path), name)) from None

    def _log(self, path: Path, name: str, upload: Upload | None) -> Iterator[RawRow | Notice]:
        """Anything can be read as a log, so an upload that does not say what it is must look like one."""
        if upload:
            upload.check_has_lines()
        is_doubtful = bool(upload) and name == UNNAMED
        try:
            yield from self.ci.read(path, name, is_log=not is_doubtful)
        except InputError as error:
            how = ". To say what it is, add its name, as in ?name=build.log or ?name=tickets.csv" * is_doubtful
            raise InputError(f"{error}{how}") from None
