"""Which files of a folder hold records, and what to say of the others."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from dedupe_lab.core.messages import tell
from dedupe_lab.sources.ci.files import ci_files, is_own, is_surely_ci
from dedupe_lab.sources.features import feature_files, is_feature_file
from dedupe_lab.sources.readers import DATA_SUFFIXES, is_readable
from dedupe_lab.sources.rows import Notice

LABEL_NAME = re.compile(r"(groups|(?:eval_)?pairs|queries)(?:_v(\d+))?")
_LABEL_STARTS = ("groups", "pairs", "eval_pairs", "queries", "manifest")
# A subfolder with more unread files than this is named in their place.
_FILES_NAMED = 5


def tables_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if is_readable(path) and not is_feature_file(path)]


def is_labels(path: Path) -> bool:
    return bool(LABEL_NAME.fullmatch(path.stem.lower()))


def may_be_labels(path: Path) -> bool:
    """Only their fields tell groups_old.csv from queries_failed.jsonl."""
    return path.name.lower().startswith(_LABEL_STARTS)


def record_files(folder: Path) -> list[Path]:
    """The tables at the top of a folder that are not named like labels."""
    return [path for path in tables_in(folder) if not may_be_labels(path)]


def files_in(folder: Path, encoding: str) -> list[Path]:
    """Every file that reading the folder may depend on."""
    return sorted({*tables_in(folder), *(feature_files(folder) or ci_files(folder, encoding))})


def visible_files(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(is_own, folders)
        found += [Path(parent, name) for name in names if is_own(name) and not name.startswith("~$")]
    return sorted(found)


def left_out(folder: Path, accounted_for: Collection[Path]) -> Iterator[Notice]:
    """A notice for each other file."""
    used = {parent for path in accounted_for for parent in path.parents} | {folder}
    places = defaultdict(list)
    for path in visible_files(folder):
        if path not in accounted_for:
            places[next(one for one in (path, *path.parents) if one.parent in used)].append(path)
    for place, paths in places.items():
        reasons = defaultdict(list)
        for path in paths:
            reasons[_why_left_out(path, folder)].append(path)
        for (why, may_matter), some in reasons.items():
            names = [f"{len(some):,} files in {place}"] if len(some) > _FILES_NAMED else map(str, some)
            yield from (Notice(name, f"left out: {why}", may_matter=may_matter) for name in names)


def _why_left_out(path: Path, folder: Path) -> tuple[str, bool]:
    if is_feature_file(path):
        return "the tables at the top of the folder were read; to read scenarios, name their file or folder", True
    if is_surely_ci(path.name):
        return "the folder's records were read, and not its logs", True
    if path.suffix.lower() not in DATA_SUFFIXES:
        return "not a table, or anything else that was read here", False
    if path.parent != folder:
        return "tables in a subfolder are read only if it is named", True
    if may_be_labels(path):
        return "taken for labels; to read records from such a file, name it", True
    return "the folder's .feature files were read; to read a table, name it", True


def tell_of(notices: Iterable[Notice]) -> None:
    """A line for each thing to say, with every file that it is said of."""
    sources = defaultdict(list)
    for notice in notices:
        sources[notice.text, notice.may_matter and not notice.passed].append(notice.source)
    for (text, is_warning), names in sources.items():
        tell(f"{', '.join(dict.fromkeys(names))}: {text}", is_warning)
