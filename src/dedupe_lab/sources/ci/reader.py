"""Turns logs and test reports, wherever they lie, into rows of `ci_failure` fields."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.model import digest
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources.ci import files, logs
from dedupe_lab.sources.ci.console import read_jobs
from dedupe_lab.sources.ci.failed_tests import FailedTest
from dedupe_lab.sources.ci.go_test import EVENT, read_go_test
from dedupe_lab.sources.ci.junit import NotAReport, read_junit
from dedupe_lab.sources.ci.streams import MAX_XML_BYTES, as_text
from dedupe_lab.sources.rows import Notice, RawRow
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.secrets import mask_secrets

MAX_ZIP_FILES = 10_000
MAX_ZIP_BYTES = 2_000_000_000
_ID_CHARACTERS = 400
_XML = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|(?:\w+:)?test(?:suite|case|run))")
_HTML = re.compile(r"(?i)\s*<(?:!doctype )?html")
_TABLE_NAME = re.compile(r"(?i)\.(?:jsonl?|ndjson|csv|tsv|parquet|xlsx|tar)(?:\.gz)?$")

Found = Iterator[RawRow | Notice]
Failure = tuple[str, dict[str, Any]]


class _LeftOut(InputError):
    """A file that is no log or report. That is a fault only where the user named the file."""


class CiReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sources_by_name: dict[str, Path] = {}
        self._harmless = {shape for name in settings.passing_logs for shape in _shapes_of(name, settings.encoding)}

    def read(self, path: Path, name: str | None = None) -> Found:
        """`name` starts the ids. The default is the file's own."""
        return self._read_path(path, name or path.name, is_named=True)

    def read_folder(self, folder: Path, members: Iterable[Path]) -> Found:
        """One bad file among many is set aside."""
        for file in members:
            yield from _set_aside(self._read_path(file, file.relative_to(folder).as_posix(), False), str(file))

    def _read_path(self, path: Path, name: str, is_named: bool) -> Found:
        # Two runs' folders hold the same names, and one run's failure is no revision of the other's.
        is_first = self._sources_by_name.setdefault(name, path.resolve()) == path.resolve()
        place = "" if is_first else f"@{str(path).removesuffix(name).rstrip('/') or '.'}"
        with reading(path), path.open("rb") as file:
            for inner, member, size in _members(file, str(path), path.stat().st_size):
                source = f"{path}{inner}"
                found = self._read_file(member, source, size, name + inner, place, is_named and not inner)
                yield from _set_aside(found, source) if inner else found

    def _read_file(self, file: IO[bytes], source: str, size: int, name: str, place: str, is_named: bool) -> Found:
        with as_text(file, source, size, self._settings.encoding) as (head, text, limited):
            if not head.strip():
                raise _LeftOut(f"{source}: the file is empty")
            if _HTML.match(head):
                raise _LeftOut(f"{source}: this is a web page, not a log; download the raw log")
            if _XML.match(head) or name.lower().endswith(".xml"):
                limited.limit(MAX_XML_BYTES, "XML")
                failures = _of_tests(read_junit(text, source))
            elif EVENT.search(head):
                failures = _of_tests(read_go_test(logs.chunks_of(text)))
            elif _TABLE_NAME.search(name):
                raise _LeftOut(f"{source}: only logs and test reports are read packed; unpack it first")
            else:
                failures = self._of_jobs(logs.chunks_of(text), source, is_named or files.is_surely_ci(name))
        if not failures:
            yield Notice(source, "nothing failed: this is from a run that passed", passed=True)
        repeats: Counter[str] = Counter()
        for part, fields in failures:
            record_id = mask_secrets(f"{name}::{part}" if part else name)
            if len(record_id) > _ID_CHARACTERS:
                record_id = f"{shorten(record_id, _ID_CHARACTERS - 20)}{digest(record_id)[:8]}"
            repeats[record_id] += 1
            number = f"#{repeats[record_id]}" if repeats[record_id] > 1 else ""
            yield RawRow(source, 0, {"id": record_id + number + place, **fields})

    def _of_jobs(self, chunks: Iterable[str], source: str, is_log: bool) -> list[Failure]:
        jobs = []
        for job in read_jobs(chunks):
            failure = logs.failure_of(job, self._harmless)
            if failure and not (is_log or job.is_marked or logs.shows_a_failure(failure)):
                raise _LeftOut(f"{source}: it does not look like a log; name the file itself to read it as one")
            jobs.append((job.name, failure))
        return [(name if len(jobs) > 1 else "", failure) for name, failure in jobs if failure]


def _shapes_of(passing_log: str, encoding: str) -> Iterator[int]:
    path = Path(passing_log).expanduser()
    with reading(path), path.open("rb") as file:
        for inner, member, size in _members(file, str(path)):
            with as_text(member, f"{path}{inner}", size, encoding) as (_, text, _):
                yield from logs.shapes_in(text)


def _of_tests(tests: Iterable[FailedTest]) -> list[Failure]:
    """A test that failed alike on each retry failed once."""
    return [("::".join(filter(None, (test.suite, test.name))), test.fields()) for test in dict.fromkeys(tests)]


def _set_aside(found: Found, source: str) -> Found:
    try:
        yield from found
    except (_LeftOut, NotAReport) as error:
        yield Notice(source, "left out: " + str(error).removeprefix(source).lstrip(": "))
    except InputError as error:
        yield RawRow(source, 0, "", str(error).removeprefix(source).lstrip(": "))


def _members(file: IO[bytes], source: str, size: int = 0) -> Iterator[tuple[str, IO[bytes], int]]:
    """Each log and report of a zip archive, or else the file itself, with its inner path and its size."""
    is_archive = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    file.seek(0)
    if not is_archive and not source.lower().endswith(".zip"):
        yield "", file, size
        return
    try:
        with ZipFile(file) as archive:
            members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
            if len(members) > MAX_ZIP_FILES or sum(member.file_size for member in members.values()) > MAX_ZIP_BYTES:
                raise InputError(
                    f"{source}: over the limit of {MAX_ZIP_FILES:,} files or {MAX_ZIP_BYTES:,} bytes in an archive"
                )
            if not (names := files.without_copies(filter(_may_be_ci, members))):
                raise _LeftOut(f"{source}: the archive holds no logs and no test reports")
            for name in names:
                with archive.open(members[name]) as member:
                    yield f"/{name}", member, members[name].file_size
    except BadZipFile:
        raise InputError(f"{source}: the archive is damaged or cut short; download it again") from None
    except (RuntimeError, NotImplementedError):
        raise InputError(f"{source}: the archive is encrypted or packed in an unknown way; unpack it first") from None


def _may_be_ci(name: str) -> bool:
    return files.has_ci_name(name) or PurePosixPath(name).suffix.lower() in files.JSON_SUFFIXES
