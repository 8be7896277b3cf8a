"""Scenarios out of .feature files."""

from collections import Counter
from collections.abc import Iterator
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
    return sorted(
        path
        for path in folder.rglob("*")
        if is_feature_file(path)
        and not path.is_dir()
        and not any(part.startswith(".") or part == "node_modules" for part in path.relative_to(folder).parts)
    )


def read_feature_folder(folder: Path, encoding: str) -> Iterator[RawRow]:
    """A broken file is set aside, and the others are read."""
    for path in feature_files(folder):
        try:
            with reading(path, encoding):
                yield from list(_scenario_rows(path, folder, encoding))
        except GherkinError as error:
            yield RawRow(str(path), error.line, "", f"not valid Gherkin: {error.problem}")
        except InputError as error:
            yield RawRow(str(path), 0, "", str(error).removeprefix(f"{path}: "))


def read_feature_file(path: Path, encoding: str) -> Iterator[RawRow]:
    try:
        yield from _scenario_rows(path, path.parent, encoding)
    except GherkinError as error:
        raise InputError(f"{path}, {error}") from None


def _stable_name(path: Path, folder: Path) -> str:
    """The path from the repository's root, so that ids depend neither on the checkout nor on the working folder."""
    base = folder.resolve()
    root = next((parent for parent in (base, *base.parents) if (parent / ".git").exists()), base.parent)
    return (base / path.relative_to(folder)).relative_to(root).as_posix()


def _scenario_rows(path: Path, folder: Path, encoding: str) -> Iterator[RawRow]:
    if path.stat().st_size > MAX_RECORD_CHARACTERS:
        raise InputError(f"{path}: over the limit of {MAX_RECORD_CHARACTERS:,} bytes for a feature file")
    text = path.read_text(encoding).replace("\u00a0", " ")
    filename = _stable_name(path, folder)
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
