"""Turns logs and test reports, wherever they lie, into rows of `ci_failure` fields."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.model import digest
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources.ci import files, logs
from dedupe_lab.sources.ci.console import has_marks, read_jobs
from dedupe_lab.sources.ci.failed_tests import FailedTest
from dedupe_lab.sources.ci.go_events import EVENT
from dedupe_lab.sources.ci.go_test import read_go_test
from dedupe_lab.sources.ci.junit import NotAReport, read_junit
from dedupe_lab.sources.ci.streams import MAX_XML_BYTES, as_text, chunks_of
from dedupe_lab.sources.rows import WHOLE_FILE, Notice, RawRow
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.secrets import mask_secrets

MAX_ZIP_FILES = 10_000
MAX_ZIP_BYTES = 2_000_000_000
_ID_CHARACTERS = 400
_REPORT = re.compile(r"(?s)\s*(?:<[?!].*?)?<(?:\w+:)?test(?:suite|case|run)")
_HTML = re.compile(r"(?i)\s*<(?:!doctype )?html")
_PACKED_OTHERWISE = re.compile(r"(?i)\.(?:tar(?:\.gz)?|tgz|bz2|xz|zst|7z)$")
_TABLE_NAME = re.compile(r"(?i)\.(?:jsonl?|ndjson|csv|tsv|parquet|xlsx)(?:\.gz)?$")

Found = Iterator[RawRow | Notice]
Failure = tuple[str, dict[str, Any]]


class _LeftOut(InputError):
    """A file that is no log or report. That is a fault only where the user named the file."""


class CiReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sources_by_name: dict[str, Path] = {}
        self._harmless = _harmless_in(settings.passing_logs, settings.encoding)

    def read(self, path: Path, name: str | None = None, is_log: bool = True) -> Found:
        """`name` starts the ids. The default is the file's own. Unless it `is_log` for sure, it must look like one."""
        return self._read_path(path, name or path.name, lambda _: is_log)

    def read_folder(self, folder: Path, members: Iterable[Path], is_mixed: bool) -> Found:
        """One bad file among many is set aside. In a folder that `is_mixed` with other work, a name proves nothing."""
        is_log = (lambda _: False) if is_mixed else files.is_surely_ci
        for file in members:
            name = file.relative_to(folder).as_posix()
            yield from _set_aside(self._read_path(file, name, is_log), str(file), is_log(name))

    def _read_path(self, path: Path, name: str, is_log: Callable[[str], bool]) -> Found:
        # Two runs' folders hold the same names, and one run's failure is no revision of the other's.
        is_first = self._sources_by_name.setdefault(name, path.resolve()) == path.resolve()
        place = "" if is_first else f"@{str(path).removesuffix(name).rstrip('/') or '.'}"
        whole: list[RawRow | Notice] = []
        with reading(path), path.open("rb") as file:
            for inner, member, size in _members(file, str(path), path.stat().st_size):
                source, is_sure = f"{path}{inner}", is_log(name + inner) and (not inner or files.is_surely_ci(inner))
                found = self._read_file(member, source, size, name + inner, place, is_sure)
                whole += _set_aside(found, source, is_sure) if inner else found
        yield from _without_cancelled(whole)

    def _read_file(self, file: IO[bytes], source: str, size: int, name: str, place: str, is_log: bool) -> Found:
        if _PACKED_OTHERWISE.search(name):
            raise _LeftOut(f"{source}: only .gz and .zip are read packed; unpack it first")
        with as_text(file, source, size, self._settings.encoding) as (head, text, limited):
            if not head.strip():
                raise _LeftOut(f"{source}: the file is empty")
            if _HTML.match(head) and not has_marks(head):
                raise _LeftOut(f"{source}: this is a web page, not a log; download the raw log")
            if _REPORT.match(head) or name.lower().removesuffix(".gz").endswith(".xml"):
                limited.limit(MAX_XML_BYTES, "XML")
                failures = _of_tests(read_junit(text, source))
            elif EVENT.search(head) and not has_marks(head):
                failures = _of_tests(read_go_test(chunks_of(text)))
            elif _TABLE_NAME.search(name):
                raise _LeftOut(f"{source}: only logs and test reports are read packed; unpack it first")
            else:
                failures = self._of_jobs(chunks_of(text), source, is_log)
        if not failures:
            yield Notice(source, "nothing failed: this is from a run that passed", passed=True)
        repeats: Counter[str] = Counter()
        for part, fields in failures:
            record_id = mask_secrets(f"{name}::{part}" if part else name)
            if len(record_id) > _ID_CHARACTERS:
                record_id = f"{shorten(record_id, _ID_CHARACTERS - 20)}{digest(record_id)[:8]}"
            repeats[record_id] += 1
            number = f"#{repeats[record_id]}" if repeats[record_id] > 1 else ""
            yield RawRow(source, WHOLE_FILE, {"id": record_id + number + place, **fields})

    def _of_jobs(self, chunks: Iterable[str], source: str, is_log: bool) -> list[Failure]:
        jobs = []
        for job in read_jobs(chunks):
            failure = logs.failure_of(job, self._harmless)
            if not (is_log or job.is_marked or (failure and logs.shows_a_failure(failure))):
                raise _LeftOut(f"{source}: it does not look like a log; name the file itself to read it as one")
            jobs.append((job.name, failure))
        return [(name if len(jobs) > 1 else "", failure) for name, failure in jobs if failure]


def _harmless_in(passing_logs: Iterable[str], encoding: str) -> logs.Harmless:
    harmless = logs.Harmless()
    for path in (Path(name).expanduser() for name in passing_logs):
        with reading(path), path.open("rb") as file:
            for inner, member, size in _members(file, str(path)):
                with as_text(member, f"{path}{inner}", size, encoding) as (_, text, _):
                    harmless.learn(text)
    return harmless


def _without_cancelled(found: list[RawRow | Notice]) -> Found:
    """GitHub cancels a matrix when one job fails. A job that is cancelled alone may have timed out, and so it stays."""
    rows = [one for one in found if isinstance(one, RawRow) and not one.problem]
    cancelled = [row for row in rows if logs.was_cancelled(row.values)]
    for one in found:
        if len(cancelled) < len(rows) and isinstance(one, RawRow) and one in cancelled:
            yield Notice(one.source, f"left out: {one.values['job'] or 'a job'} was cancelled beside a failed job")
        else:
            yield one


def _of_tests(tests: Iterable[FailedTest]) -> list[Failure]:
    """A test that failed alike on each retry failed once."""
    return [("::".join(filter(None, (test.suite, test.name))), test.fields()) for test in dict.fromkeys(tests)]


def _set_aside(found: Found, source: str, is_log: bool) -> Found:
    """A file that should have been a log may have been the failed job's, so it is never just left out."""
    try:
        yield from found
    except InputError as error:
        why = str(error).removeprefix(source).lstrip(": ")
        is_other = isinstance(error, _LeftOut | NotAReport) and not is_log
        yield Notice(source, f"left out: {why}") if is_other else RawRow(source, WHOLE_FILE, "", why)


def _members(file: IO[bytes], source: str, size: int = 0) -> Iterator[tuple[str, IO[bytes], int]]:
    """Each log and report of a zip archive, or else the file itself, with its inner path and its size."""
    is_archive = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    file.seek(0)
    if not is_archive and not source.lower().endswith(".zip"):
        yield "", file, size
        return
    try:
        with ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if len(members) > MAX_ZIP_FILES or sum(member.file_size for member in members) > MAX_ZIP_BYTES:
                raise InputError(
                    f"{source}: over the limit of {MAX_ZIP_FILES:,} files or {MAX_ZIP_BYTES:,} bytes in an archive"
                )
            if not (names := set(files.without_copies(filter(_may_be_ci, archive.namelist())))):
                raise _LeftOut(f"{source}: the archive holds no logs and no test reports")
            for member in sorted((one for one in members if one.filename in names), key=lambda one: one.filename):
                with archive.open(member) as opened:
                    yield f"/{member.filename}", opened, member.file_size
    except BadZipFile:
        raise InputError(f"{source}: the archive is damaged or cut short; download it again") from None
    except (RuntimeError, NotImplementedError):
        raise InputError(f"{source}: the archive is encrypted or packed in an unknown way; unpack it first") from None


def _may_be_ci(name: str) -> bool:
    return files.has_ci_name(name) or PurePosixPath(name).suffix.lower() in files.JSON_SUFFIXES
