"""A versioned data folder: raw/, processed/, eval/ and the manifest of their checksums."""

import hashlib
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel, ValidationError

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.logs import log
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table
from dedupe_lab.sources.readers import is_readable
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.whole import kind_of
from dedupe_lab.workflows.prepare import is_prepared, write_prepared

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
            raise InputError(f"{path}: not a manifest that this release reads; {_rebuild(root, force=True)}") from None


def _writer(root: Path, force: bool = False) -> Writer:
    """The manifest is the receipt for these files, and git keeps it with them."""

    def recognizes(path: Path) -> bool:
        if path.name == NAME:
            return read_manifest(root).model_fields_set == {"format", "files"}
        has_manifest = (root / NAME).is_file() and recognizes(root / NAME)
        entry = read_manifest(root).files.get(f"processed/{path.name}") if has_manifest else None
        return file_checksum(path) == entry.sha256 if entry else is_prepared(path)

    return Writer("data build", recognizes, force, keeps_receipts=False)


def _write(root: Path, manifest: Manifest, writer: Writer) -> None:
    ordered = Manifest(files=dict(sorted(manifest.files.items())))
    writer.write_text(root / NAME, ordered.model_dump_json(indent=2, exclude_none=True) + "\n")


def _rebuild(root: Path, force: bool = False) -> str:
    return f"run `dedupe-lab data build {shlex.quote(str(root))}{' --force' * force}`"


def _versions(raw: Path, folder: Path, settings: Settings) -> Iterator[tuple[int, Path]]:
    """Each text version, written into a scratch folder."""
    for version in kind_of(raw, settings).text_versions:
        out = folder / f"{raw.stem}_v{version}.jsonl"
        chosen = settings.model_copy(update={"text_version": version, "policy": None})
        write_prepared(RecordReader(chosen), raw, out, chosen, Writer("data build", force=True, keeps_receipts=False))
        yield version, out


def build(root: Path, settings: Settings, force: bool = False) -> Table:
    """Rebuild processed/ from raw/, in every text version, and record the checksums of all three folders."""
    if not (root / "raw").is_dir():
        raise InputError(f"{root} has no raw folder; `dedupe-lab init` lays one out")
    manifest, writer = Manifest(), _writer(root, force)
    writer.check(root / NAME)
    changed: dict[Path, Path] = {}
    with TemporaryDirectory() as folder:
        for raw in filter(is_readable, sorted((root / "raw").iterdir())):
            try:
                made = list(_versions(raw, Path(folder), settings))
            except InputError as error:
                # A table whose columns must be named has no processed versions, and may still have labels.
                if (root / "processed" / f"{raw.stem}_v1.jsonl").exists():
                    raise
                log.warning("raw_file_skipped", reason=str(error))
                continue
            for path in [raw, *filter(is_readable, (root / "eval" / raw.stem).glob("*"))]:
                manifest.files[path.relative_to(root).as_posix()] = Entry(dataset=raw.stem, sha256=file_checksum(path))
            for version, fresh in made:
                entry, out = (
                    Entry(dataset=raw.stem, sha256=file_checksum(fresh), text_version=version),
                    root / "processed" / fresh.name,
                )
                manifest.files[f"processed/{fresh.name}"] = entry
                if not (out.is_file() and file_checksum(out) == entry.sha256):
                    writer.check(out)
                    changed[out] = fresh
        for out, fresh in changed.items():
            with writer.writing(out) as scratch:
                shutil.copyfile(fresh, scratch)
    _write(root, manifest, writer)
    return Table.of({"file": name, **entry.model_dump()} for name, entry in sorted(manifest.files.items()))


def register(path: Path) -> None:
    """Add a new version of labels to the manifest above it, if there is one."""
    folder = path.resolve().parent
    root = folder.parent.parent
    if folder.parent.name == "eval" and (root / NAME).is_file():
        manifest, dataset = read_manifest(root), folder.name
        manifest.files[f"eval/{dataset}/{path.name}"] = Entry(dataset=dataset, sha256=file_checksum(path))
        _write(root, manifest, _writer(root))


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
            part = name.partition("/")[0]
            found.append(f"{root / name} {advice.get(part, 'was edited;')} {_rebuild(root, part == 'processed')}")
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
