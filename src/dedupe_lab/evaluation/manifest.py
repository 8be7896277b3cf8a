"""A versioned data folder: raw/, processed/, eval/ and the manifest of their checksums."""

import hashlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel, ValidationError

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading, write_text
from dedupe_lab.core.logs import log
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table
from dedupe_lab.sources.readers import is_readable
from dedupe_lab.sources.records import kind_of
from dedupe_lab.workflows.prepare import prepare

NAME = "manifest.json"


class Entry(BaseModel):
    dataset: str
    sha256: str
    text_version: int | None = None


class Manifest(BaseModel):
    format: Literal[1] = 1
    files: dict[str, Entry] = {}

    def raw_file(self, dataset: str) -> str | None:
        return next((n for n, entry in self.files.items() if entry.dataset == dataset and n.startswith("raw/")), None)


def file_checksum(path: Path) -> str:
    """Line ends do not count: git may change them on checkout."""
    with reading(path):
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def read_manifest(root: Path) -> Manifest:
    path = root / NAME
    with reading(path):
        try:
            return Manifest.model_validate_json(path.read_text("utf-8-sig"))
        except ValidationError:
            raise InputError(f"{path}: not a manifest that this release reads; {_rebuild(root)}") from None


def _write(root: Path, manifest: Manifest) -> None:
    ordered = Manifest(files=dict(sorted(manifest.files.items())))
    write_text(root / NAME, ordered.model_dump_json(indent=2, exclude_none=True) + "\n")


def _rebuild(root: Path) -> str:
    return f"run `dedupe-lab data build {shlex.quote(str(root))}`"


def _versions(raw: Path, folder: Path, settings: Settings) -> Iterator[tuple[int, Path]]:
    for version in kind_of(raw, settings).text_versions:
        out = folder / f"{raw.stem}_v{version}.jsonl"
        prepare(raw, out, settings.model_copy(update={"text_version": version, "policy": None}))
        yield version, out


def build(root: Path, settings: Settings) -> Table:
    """Rebuild processed/ from raw/, in every text version, and record the checksums of all three folders."""
    if not (root / "raw").is_dir():
        raise InputError(f"{root} has no raw folder; `dedupe-lab init` lays one out")
    manifest = Manifest()
    for raw in filter(is_readable, sorted((root / "raw").iterdir())):
        try:
            made = list(_versions(raw, root / "processed", settings))
        except InputError as error:
            if (root / "eval" / raw.stem).exists():
                raise
            log.warning("raw_file_skipped", reason=str(error))
            continue
        labels = [(None, path) for path in (root / "eval" / raw.stem).glob("*") if is_readable(path)]
        for version, path in [(None, raw), *made, *labels]:
            entry = Entry(dataset=raw.stem, sha256=file_checksum(path), text_version=version)
            manifest.files[path.relative_to(root).as_posix()] = entry
    _write(root, manifest)
    return Table.of({"file": name, **entry.model_dump()} for name, entry in sorted(manifest.files.items()))


def register(path: Path) -> None:
    """Add a new version of labels to the manifest above it, if there is one."""
    folder = path.resolve().parent
    root = folder.parent.parent
    if folder.parent.name == "eval" and (root / NAME).is_file():
        manifest, dataset = read_manifest(root), folder.name
        manifest.files[f"eval/{dataset}/{path.name}"] = Entry(dataset=dataset, sha256=file_checksum(path))
        _write(root, manifest)


def problems(root: Path, dataset: str | None = None) -> list[str]:
    """The files that differ from the manifest, each with the way to mend it."""
    advice = {
        "raw": "has changed, so the processed versions are stale. Restore it, or",
        "processed": "was edited. To rebuild it,",
        "eval": "was edited. Restore it and save changes as the next version, or to accept the edit",
    }
    found = []
    for name, entry in read_manifest(root).files.items():
        if dataset not in (None, entry.dataset):
            continue
        if not (root / name).is_file():
            found.append(f"{root / name} is missing; {_rebuild(root)}")
        elif file_checksum(root / name) != entry.sha256:
            found.append(f"{root / name} {advice.get(name.partition('/')[0], 'was edited;')} {_rebuild(root)}")
    return found


def check(root: Path, settings: Settings) -> list[str]:
    """Also builds each text version afresh, which catches one that the text builder no longer gives."""
    manifest, found = read_manifest(root), problems(root)
    with TemporaryDirectory() as folder:
        for raw in [name for name in manifest.files if name.startswith("raw/")] if not found else ():
            for _, fresh in _versions(root / raw, Path(folder), settings):
                entry = manifest.files.get(f"processed/{fresh.name}")
                if entry is None or entry.sha256 != file_checksum(fresh):
                    found.append(f"{root / 'processed' / fresh.name} is stale; {_rebuild(root)}")
    return found
