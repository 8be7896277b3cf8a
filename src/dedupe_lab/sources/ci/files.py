"""Which files of a folder or an archive are logs and test reports."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from dedupe_lab.sources.ci.go_events import EVENT

SUFFIXES = (".log", ".txt", ".out", ".trace", ".xml", ".gz", ".zip")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OTHERS_FOLDERS = ("node_modules", "__MACOSX", "__pycache__")
_JOB_FILE = re.compile(r"-?\d+_(.+)\.txt")


def is_ci_file(path: Path, encoding: str) -> bool:
    """JSON is read as records, unless it holds the events of `go test`."""
    if path.suffix.lower() not in JSON_SUFFIXES:
        return has_ci_name(path.name)
    try:
        with path.open(errors="replace", encoding=encoding) as file:
            return bool(EVENT.search(file.read(1 << 16)))
    except (OSError, UnicodeError):
        return False


def has_ci_name(name: str) -> bool:
    """Jenkins' consoleText has no suffix, and a rotated log has a number for one."""
    suffix = PurePosixPath(name).suffix.lower()
    return suffix in ("", *SUFFIXES) or suffix[1:].isdigit()


def is_surely_ci(name: str) -> bool:
    """Notes and licences are text files too."""
    return ".log" in PurePosixPath(name.lower()).suffixes


def ci_files(folder: Path, encoding: str) -> list[Path]:
    """At any depth, in the order of their names."""
    names = []
    for parent, folders, files in os.walk(folder):
        folders[:] = filter(is_own, folders)
        paths = (Path(parent, name) for name in files)
        names += [
            path.relative_to(folder).as_posix() for path in paths if path.is_file() and is_ci_file(path, encoding)
        ]
    return [folder / name for name in without_copies(names)]


def without_copies(names: Iterable[str]) -> list[str]:
    """A run's archive has each job whole and again step by step. Surefire writes each report as XML and as text."""
    paths = {name: PurePosixPath(name) for name in sorted(names)}
    jobs = {path.parent / found[1] for path in paths.values() if (found := _JOB_FILE.fullmatch(path.name))}
    reports = {
        path.parent / f"{path.name[5:-4]}{end}"
        for path in paths.values()
        if path.match("TEST-*.xml")
        for end in (".txt", "-output.txt")
    }
    return [
        name
        for name, path in paths.items()
        if all(map(is_own, path.parts))
        and path not in reports
        and not (path.parent in jobs and (path.name == "system.txt" or _JOB_FILE.fullmatch(path.name)))
    ]


def is_own(name: str) -> bool:
    return not name.startswith(".") and name not in _OTHERS_FOLDERS
