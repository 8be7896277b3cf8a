"""Scenarios out of .feature files."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.model import digest
from dedupe_lab.kinds.test_case import scenario_fields
from dedupe_lab.kinds.test_case.gherkin import GherkinError, parse_scenarios
from dedupe_lab.sources.rows import MAX_RECORD_CHARACTERS, RawRow
from dedupe_lab.text.normalize import clean, shorten

_SUFFIXES = (".feature", ".feature.md")


def is_feature_file(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES)


def feature_files(folder: Path) -> list[Path]:
    """Hidden files and installed packages are not part of a suite."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        found += [Path(parent, name) for name in names if name.lower().endswith(_SUFFIXES) and name[0] != "."]
    return sorted(found)


def read_feature_files(folder: Path, files: Iterable[Path], encoding: str) -> Iterator[RawRow]:
    prefix = from_root(folder)
    for path in files:
        yield from read_suite_file(path, (prefix / path.relative_to(folder)).as_posix(), encoding)


def read_suite_file(path: Path, filename: str, encoding: str) -> list[RawRow]:
    """A broken file is set aside, so that the suite's others are read."""
    try:
        with reading(path, encoding):
            return list(_scenario_rows(path, filename, encoding))
    except GherkinError as error:
        return [RawRow(str(path), error.line, "", f"not valid Gherkin: {error.problem}")]
    except InputError as error:
        return [RawRow(str(path), 0, "", str(error).removeprefix(f"{path}: "))]


def read_feature_file(path: Path, encoding: str) -> Iterator[RawRow]:
    try:
        yield from _scenario_rows(path, (from_root(path.parent) / path.name).as_posix(), encoding)
    except GherkinError as error:
        raise InputError(f"{path}, {error}") from None


def from_root(folder: Path) -> Path:
    """The path from the repository's root, so that ids depend neither on the checkout nor on the working folder."""
    base = folder.resolve()
    return base.relative_to(next((one for one in (base, *base.parents) if (one / ".git").exists()), base.parent))


def _scenario_rows(path: Path, filename: str, encoding: str) -> Iterator[RawRow]:
    if path.stat().st_size > MAX_RECORD_CHARACTERS:
        raise InputError(f"{path}: over the limit of {MAX_RECORD_CHARACTERS:,} bytes for a feature file")
    text = path.read_text(encoding).replace("\u00a0", " ")
    seen: Counter[str] = Counter()
    for scenario in parse_scenarios("\n".join(map(_cleaned_line, text.split("\n"))), path.suffix.lower() == ".md"):
        name = shorten(scenario.name, 200) or digest(scenario.steps)[:8]
        seen[name] += 1
        values = {
            "id": f"{filename}::{name}" + (f"#{seen[name]}" if seen[name] > 1 else ""),
            "filename": filename,
            **scenario_fields(scenario),
        }
        problem = None
        if scenario.miscased_step and scenario.language == "en":
            problem = f'"{shorten(scenario.miscased_step, 40)}" is not read as a step: write Given, When or Then'
        if scenario.name or scenario.steps or problem:
            yield RawRow(str(path), scenario.line, values, problem)


def _cleaned_line(line: str) -> str:
    """Indentation stays: doc strings are measured by it."""
    return line[: len(line) - len(line.lstrip())] + clean(line) + line[len(line.rstrip()) :] if line.strip() else line
