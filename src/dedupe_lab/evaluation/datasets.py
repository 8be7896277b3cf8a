"""A data set: records, and whatever labels they have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dedupe_lab.core.addresses import is_address
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record, Reject, digest
from dedupe_lab.core.settings import Settings
from dedupe_lab.evaluation import manifest
from dedupe_lab.evaluation.labels import LabelledQuery, LabelReader, Pair, label_files
from dedupe_lab.kinds.base import Kind
from dedupe_lab.sources.features import feature_files
from dedupe_lab.sources.folders import is_labels, record_files, tables_in
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.workflows.corpus import Corpus, files_of


@dataclass(frozen=True)
class Dataset:
    """`groups` may cover only some records; the others are replayed but not scored."""

    name: str
    kind: Kind[Any]
    records: Sequence[Record] = field(repr=False)
    rejects: Sequence[Reject] = field(default=(), repr=False)
    groups: Mapping[str, str] = field(default_factory=dict, repr=False)
    slices: Mapping[str, str] = field(default_factory=dict, repr=False)
    pairs: Sequence[Pair] = field(default=(), repr=False)
    queries: Sequence[LabelledQuery] = field(default=(), repr=False)
    label_folder: Path | None = None
    text_version: int | None = None
    files: Sequence[Path] = field(default=(), repr=False)

    @property
    def checksum(self) -> str:
        """Of the records and labels as read, so that it does not depend on how the files were saved."""
        queries = [(q.query.text, q.query.like, sorted(q.relevant)) for q in self.queries]
        return digest(
            [record.key for record in self.records], self.groups, [pair.row() for pair in self.pairs], queries
        )

    @property
    def is_labelled(self) -> bool:
        return bool(self.groups or self.pairs)

    @property
    def shows_misses(self) -> bool:
        """False if the only labels are on merges."""
        return bool(self.groups) or not all(pair.was_drawn_as_a_merge for pair in self.pairs)

    def __str__(self) -> str:
        labels = {"true groups": len(set(self.groups.values())), "pairs": len(self.pairs), "queries": len(self.queries)}
        said = ", ".join(f"{count:,} {name}" for name, count in labels.items() if count) or "no labels"
        return f"{self.name}: {len(self.records):,} {self.kind.name} records, {said}"


def load_dataset(source: Source, settings: Settings) -> Dataset:
    if not is_path(source) or is_address(str(source)):
        return Dataset("records", *Corpus(source, settings).read())
    name, records_path, folder, text_version = _locate(Path(source).expanduser())
    label_tables = [path for path in tables_in(folder) if is_labels(path)] if folder.is_dir() else []
    kind, records, rejects = Corpus(records_path, settings).read(ignored=label_tables)
    reader = LabelReader({record.id for record in records}, {reject.record_id or "" for reject in rejects})
    files = {what: path for what, (_, path) in label_files(folder).items()}
    groups, slices = reader.groups(files["groups"], settings.encoding) if "groups" in files else ({}, {})
    pairs = reader.consistent(reader.pairs(files["pairs"], settings.encoding), groups) if "pairs" in files else []
    queries = reader.queries(files["queries"], settings.encoding) if "queries" in files else []
    reader.finish()
    read = [*files_of([source, records_path], settings), *label_tables]
    return Dataset(name, kind, records, rejects, groups, slices, pairs, queries, folder, text_version, read)


def _locate(path: Path) -> tuple[str, Path, Path, int | None]:
    """The data set's name, its records, the folder of its labels, and the text version that the path names."""
    whole = path.resolve()
    root = path.parents[1] if len(path.parents) > 1 and ".." not in path.parts else whole.parent.parent
    if whole.parent.name in ("raw", "processed", "eval") and (root / "raw").is_dir() and path.exists():
        versioned = _in_data_folder(root, whole)
        if versioned:
            return versioned
    if not path.is_dir():
        return path.stem, path, path.with_name(f"{path.stem}.labels"), None
    if not feature_files(path) and len(files := record_files(path)) > 1:
        names = ", ".join(file.name for file in files)
        raise InputError(f"{path} holds several records files ({names}); a data set has one, beside its labels")
    return whole.name, path, path, None


def _in_data_folder(root: Path, path: Path) -> tuple[str, Path, Path, int | None] | None:
    listed = manifest.read_manifest(root) if (root / manifest.NAME).is_file() else manifest.Manifest()
    entry = listed.files.get(f"{path.parent.name}/{path.name}")
    name = entry.dataset if entry else path.stem if path.is_file() else path.name
    if listed.raw_file(name) and (found := manifest.problems(root, name)):
        raise InputError("\n".join(found))
    if path.is_dir() and (feature_files(path) or record_files(path)):
        return (
            None if path.parent.name == "eval" else (name, root / path.parent.name / name, root / "eval" / name, None)
        )
    raws = [root / "raw" / path.name] if path.parent.name == "raw" else tables_in(root / "raw")
    raw = next((file for file in raws if file.stem == name), None)
    return (name, raw, root / "eval" / name, entry.text_version if entry else None) if raw else None
