"""The records to search or inspect, from a source or from a store."""

import hashlib
from pathlib import Path
from typing import Any

from dedupe_lab.files import reading
from dedupe_lab.kinds.base import Kind
from dedupe_lab.model import Record, Reject
from dedupe_lab.settings import Settings
from dedupe_lab.sources.features import feature_files
from dedupe_lab.sources.readers import Source, is_path, is_readable, record_files
from dedupe_lab.sources.records import read_records


def is_store(source: Source) -> bool:
    if not is_path(source):
        return False
    if str(source).startswith(("postgresql://", "postgres://")):
        return True
    path = Path(source).expanduser()
    if not path.is_file() or is_readable(path):
        return False
    with reading(path), path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


def shown_name(source: str) -> str:
    """Without the password that a store's address may hold."""
    return source.rpartition("@")[2].partition("?")[0] if "://" in source else source


def read_corpus(source: Source, settings: Settings) -> tuple[Kind[Any], list[Record], list[Reject]]:
    """Of a store, each id's latest revision."""
    if not is_store(source):
        return read_records(source, settings)
    # Only a store needs the database drivers, and a search of files should start fast.
    from dedupe_lab.store import records
    from dedupe_lab.workflows.adoption import open_database, store_engine

    database = open_database(settings.model_copy(update={"store": str(source)}))
    kind = store_engine(database, settings).kind
    with database.session() as session:
        queued = records.between(session, kind.name, 0, session.last_number("records"))
    return kind, list({record.id: record for _, record in queued}.values()), []


def store_model(source: Source, settings: Settings) -> str:
    from dedupe_lab.workflows.adoption import open_database, store_engine

    return store_engine(open_database(settings.model_copy(update={"store": str(source)})), settings).policy.model


def checksum(source: Source, settings: Settings) -> str:
    """Changes whenever the records in a file, folder or store do."""
    hashed = hashlib.sha256()
    if is_store(source):
        from dedupe_lab.workflows.adoption import open_database

        with open_database(settings.model_copy(update={"store": str(source)})).session() as session:
            hashed.update(repr(session.run("SELECT count(*), max(queued_at) FROM records")).encode())
        return hashed.hexdigest()
    path = Path(source).expanduser()
    with reading(path):
        for file in (feature_files(path) or record_files(path)) if path.is_dir() else [path]:
            hashed.update(bytes(file.relative_to(path)))
            try:
                with file.open("rb") as opened:
                    hashed.update(hashlib.file_digest(opened, "sha256").digest())
            except OSError:
                # The reader reports it.
                hashed.update(b"unreadable")
    return hashed.hexdigest()
