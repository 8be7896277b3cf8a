"""The files of a report's folder, which may also hold a user's own."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.outputs import Writer
from dedupe_lab.reports.notebooks import TITLES
from dedupe_lab.reports.pages import page_title

SWEPT_POLICY = "swept_policy.json"


def report_writer(command: str, force: bool, sources: Sequence[Path], consulted: Sequence[Path]) -> Writer:
    return Writer(command, _is_part_of_a_report, force, sources, consulted)


def report_files(out: Path, notebooks: Iterable[str]) -> list[Path]:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and a report needs a folder")
    own = (f"{name}{suffix}" for name in notebooks for suffix in (".html", ".ipynb"))
    return [out / name for name in ("index.html", "summary.md", "metrics.json", *own)]


def clear_report(writer: Writer, out: Path, notebooks: Iterable[str]) -> None:
    """An earlier run's pages must not pass for this one's."""
    writer.clear(report_files(out, notebooks), report_files(out, TITLES))
    if writer.command == "evaluate":
        # The report may be on that very policy.
        replace(writer, command="sweep", sources=writer.consulted).clear([], [out / SWEPT_POLICY])


def _is_part_of_a_report(path: Path) -> bool:
    text = path.read_text("utf-8")
    if path.suffix == ".ipynb":
        # Users run papermill too, but only a report has the page beside the notebook, unless that run failed.
        run, page = json.loads(text)["metadata"]["papermill"], path.with_suffix(".html")
        return bool(_is_part_of_a_report(page) if page.is_file() else run["exception"])
    if path.suffix == ".json":
        return bool({"format", "version", "data_checksum", "policies", "gates"} <= json.loads(text).keys())
    if path.suffix == ".md":
        lines = [line for line in text.splitlines()[3:] if line]
        return text.startswith("## dedupe-lab: ") and all(line.startswith(("|", "- ✅", "- ❌")) for line in lines)
    return bool(page_title(path)) and "<nav>" in text
