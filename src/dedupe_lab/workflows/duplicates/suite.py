"""Reads the records to check, from one source or several. A .feature file is parsed again only when it changes."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.json_cache import JsonCache
from dedupe_lab.core.messages import option
from dedupe_lab.core.model import Record, Reject, digest
from dedupe_lab.core.settings import Settings
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.matching.policy import RULES_REVISION
from dedupe_lab.sources import features
from dedupe_lab.sources.folders import tell_of
from dedupe_lab.sources.listed import sources_in
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.rows import IN_MEMORY, MAX_RECORD_CHARACTERS
from dedupe_lab.text.normalize import clean
from dedupe_lab.version import __version__
from dedupe_lab.workflows.corpus import Corpus, is_store

# Tells the rows of a second frame or list from those of the first.
OTHER = "other "


@dataclass(frozen=True)
class Suite:
    name: str
    kind: Kind[Any]
    records: Sequence[Record]
    rejects: Sequence[Reject]
    checksum: Callable[[], str] = field(repr=False)


def read_suite(source: Source, settings: Settings) -> Suite:
    sources = sources_in(source)
    paths = [Path(one).expanduser() for one in sources if is_path(one)]
    name, inputs = ", ".join(map(str, paths)), RecordReader(settings).inputs
    held = {path: inputs.suite_in(path) if path.is_dir() else _feature_file(path) for path in paths}
    if any(held.values()) and settings.kind in (None, "test_case") and not settings.text_columns:
        if without := [path for path, files in held.items() if not files]:
            problem = "holds no .feature files, unlike the other paths" if without[0].exists() else "does not exist"
            raise InputError(f"{without[0]} {problem}")
        read = [file for files in held.values() for file in files]
        tell_of(notice for path in paths if path.is_dir() for notice in inputs.left_out(path, read))
        return _read_features(name, held, settings)
    if len(paths) > 1 and any(map(is_store, paths)):
        raise InputError("a store is checked on its own; give no other path with it")
    corpus = Corpus(sources if len(sources) > 1 else sources[0], settings)
    kind, records, rejects = corpus.read()
    if len(paths) > 1:
        return Suite(name, kind, records, rejects, partial(_checksum_of, records))
    return Suite(corpus.name, kind, records, rejects, corpus.checksum)


def read_other_set(source: Source, kind: Kind[Any], settings: Settings) -> Suite:
    """The records that others of this kind are checked against."""
    try:
        others = read_suite(source, settings)
    except InputError as error:
        raise InputError(f"{option('against')}: {error}") from None
    if others.kind is not kind:
        raise InputError(
            f"{option('against')} gives {others.kind.name} records, and the source {kind.name} records; both must be "
            "of one kind"
        )
    if is_path(source) or any(one.origin.rpartition(":")[0] not in IN_MEMORY for one in others.records[:1]):
        return others
    records = [replace(one, origin=OTHER + one.origin) for one in others.records]
    return replace(others, records=records, rejects=[replace(one, source=OTHER + one.source) for one in others.rejects])


def _feature_file(path: Path) -> list[Path]:
    return [path] * (features.is_feature_file(path) and path.exists())


def _named_files(held: dict[Path, list[Path]]) -> dict[str, Path]:
    """Each file once, under the name that its ids start with, in an order that the order of the paths leaves alone."""
    folders = {path: path if path.is_dir() else path.parent for path in held}
    found: dict[Path, tuple[Path, Path]] = {}
    for path in sorted(held, key=lambda path: len(folders[path].resolve().parts)):
        folder, prefix = folders[path].resolve(), features.from_root(folders[path])
        for file in held[path]:
            within = file.relative_to(folders[path])
            found.setdefault(folder / within, (prefix / within, file))
    named = dict(found.values())
    if len(named) < len(found):
        # Folders of one name, outside a repository or in two.
        common = os.path.commonpath(list(found))
        named = {whole.relative_to(common): file for whole, (_, file) in found.items()}
    return {name.as_posix(): named[name] for name in sorted(named)}


def _read_features(suite_name: str, held: dict[Path, list[Path]], settings: Settings) -> Suite:
    files, cache = _named_files(held), JsonCache(settings.cache_dir, "scenarios")
    read_with = __version__, RULES_REVISION, KINDS["test_case"].revision, settings.reading
    keys = {name: digest(read_with, name, _checksum(path)) for name, path in files.items()}
    known = cache.get(keys.values())
    new: dict[str, Any] = {}
    records, rejects = [], []
    for name, path in files.items():
        if keys[name] not in known:
            parsed = list(_parse(path, name, settings))
            rejects += (problems := [one for one in parsed if isinstance(one, Reject)])
            known[keys[name]] = [_as_entry(one) for one in parsed if isinstance(one, Record)]
            new |= {} if problems else {keys[name]: known[keys[name]]}
        for record_id, fields, content_hash, line in known[keys[name]]:
            records.append(Record(record_id, "test_case", fields, content_hash, origin=clean(f"{path}:{line}")))
    cache.put(new)
    if not records:
        raise InputError(str(rejects[0]) if rejects else f"{suite_name}: no records")
    return Suite(suite_name, KINDS["test_case"], records, rejects, partial(_checksum_of, records))


def _checksum_of(records: Sequence[Record]) -> str:
    return digest([(record.id, record.fields) for record in records])


def _parse(path: Path, name: str, settings: Settings) -> Iterator[Record | Reject]:
    return RecordReader(settings, KINDS["test_case"]).parse(features.read_suite_file(path, name, settings.encoding))


def _as_entry(record: Record) -> tuple[object, ...]:
    return record.id, record.fields, record.content_hash, record.origin.rpartition(":")[2]


def _checksum(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.sha256(file.read(MAX_RECORD_CHARACTERS + 1)).hexdigest()
    except OSError:
        # The reader reports it.
        return None
