"""The records to search or inspect, from a source or from a store."""

import hashlib
import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dedupe_lab.core.addresses import is_server_address
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.outputs import is_store_file
from dedupe_lab.core.settings import Settings
from dedupe_lab.kinds.base import Kind
from dedupe_lab.sources.folders import files_in
from dedupe_lab.sources.inputs import is_standard_input
from dedupe_lab.sources.readers import Source, is_path, is_readable
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.whole import read_whole

if TYPE_CHECKING:
    from dedupe_lab.store.database import Database
    from dedupe_lab.workflows.engine import Engine


def is_store(source: Source) -> bool:
    if not is_path(source):
        return False
    if is_server_address(str(source)):
        return True
    path = Path(source).expanduser()
    with reading(path):
        return not is_readable(path) and is_store_file(path)


class Corpus:
    """A store's modules are imported only for a store, because a search of files should start fast."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._source, self.settings = source, settings
        self._database: Database | None = None
        if is_store(source):
            from dedupe_lab.store.location import open_at

            self._database = open_at(source, settings.lock_timeout)

    @property
    def name(self) -> str:
        """Without the password that a store's address may hold."""
        return self._database.name if self._database else str(self._source)

    @cached_property
    def engine(self) -> "Engine | None":
        """What a store decides with."""
        if self._database is None:
            return None
        from dedupe_lab.workflows.adoption import store_engine

        return store_engine(self._database, self.settings)

    def read(self, ignored: Collection[Path] = ()) -> tuple[Kind[Any], list[Record], list[Reject]]:
        """Of a store, each id's latest revision. Of a folder, all but the `ignored` files."""
        if self._database is None or self.engine is None:
            return read_whole(self._source, self.settings, RecordReader(self.settings, ignored=ignored))[:3]
        from dedupe_lab.store import records

        with self._database.session() as session:
            queued = records.between(session, self.engine.kind.name, 0, session.last_number("records"))
        return self.engine.kind, list({record.id: record for _, record in queued}.values()), []

    def checksum(self) -> str:
        """Changes whenever the records in a file, folder or store do."""
        hashed = hashlib.sha256()
        if self._database:
            with self._database.session() as session:
                hashed.update(repr(session.run("SELECT count(*), max(queued_at) FROM records")).encode())
            return hashed.hexdigest()
        if is_standard_input(self._source):
            raise InputError("standard input cannot be searched; save it as a file")
        path = Path(self._source).expanduser()
        with reading(path):
            for file in files_in(path, self.settings.encoding) if path.is_dir() else [path]:
                hashed.update(bytes(file.relative_to(path)))
                try:
                    with file.open("rb") as opened:
                        hashed.update(hashlib.file_digest(opened, "sha256").digest())
                except OSError:
                    # The reader reports it.
                    hashed.update(b"unreadable")
        return hashed.hexdigest()


def files_of(source: Source, settings: Settings) -> list[Path]:
    """The files that a source, or a list of them, stands for. Nothing may overwrite these."""
    named = source if isinstance(source, list | tuple) else [source]
    paths = [Path(one).expanduser() for one in named if is_path(one) and os.path.exists(Path(one).expanduser())]  # noqa: PTH110
    return [file for path in paths for file in (files_in(path, settings.encoding) if path.is_dir() else [path])]
