"""Ingests from a drop folder or a Firestore collection, cycle after cycle."""

import time
from collections.abc import Iterator
from pathlib import Path
from threading import Event

from dedupe_lab.core.errors import InputError, ServiceUnavailable, StoreUnavailable
from dedupe_lab.core.logs import log
from dedupe_lab.core.model import Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.sources.ci.files import ci_files
from dedupe_lab.sources.firestore import SCHEME, FirestoreInbox
from dedupe_lab.sources.folders import left_out, tell_of
from dedupe_lab.sources.readers import is_readable
from dedupe_lab.sources.records import RecordReader
from dedupe_lab.sources.rows import Notice
from dedupe_lab.workflows.adoption import open_database
from dedupe_lab.workflows.ingest import spooled
from dedupe_lab.workflows.intake import IngestResult, Intake

# A file must be this long unchanged, or it may still be being written.
_SETTLE_SECONDS = 1.0


def poll(
    source: str, settings: Settings, interval: float, stop: Event, switch_policy: bool = False
) -> Iterator[IngestResult]:
    """One result a cycle. Setting `stop` ends the polling after the batch in hand."""
    inbox = FirestoreInbox(source, settings.service_timeout) if source.startswith(SCHEME) else None
    if inbox is None and not Path(source).is_dir():
        raise InputError(f"{source} is neither a folder nor {SCHEME}PROJECT/COLLECTION")
    database = open_database(settings, create=True)
    intake = Intake(database, settings, switch_policy, is_poller=True)
    named: set[Notice] = set()

    def cycle() -> IngestResult:
        try:
            if inbox:
                _firestore_cycle(inbox, intake, settings, stop)
            else:
                _folder_cycle(Path(source), intake, settings, stop, named)
        except ServiceUnavailable as outage:
            log.error("source_unavailable", error=str(outage))
            intake.failed(outage)
        return intake.result()

    while not stop.is_set():
        try:
            result = cycle()
        except StoreUnavailable as outage:
            # The intake keeps its counts, for the first cycle that reaches the store again.
            log.error("store_unavailable", error=str(outage))
            result = IngestResult(complete=False, outage=str(outage))
        yield result
        stop.wait(interval)


def _firestore_cycle(inbox: FirestoreInbox, intake: Intake, settings: Settings, stop: Event) -> None:
    if not intake.drain():
        return
    reader = RecordReader(settings, fallback=intake.kind() or KINDS["failure_pattern"])
    for documents in inbox.batches():
        batch = list(reader.parse(map(inbox.row, documents), whole_file=False))
        if reader.kind:
            intake.expect(reader.kind, reader.field_names)
        intake.add(batch)
        # Unmarked documents come again next cycle, when their keys make them no-ops.
        if not intake.drain():
            return
        inbox.mark(documents, {parsed.source: parsed.reason for parsed in batch if isinstance(parsed, Reject)})
        if stop.is_set():
            return


def _folder_cycle(folder: Path, intake: Intake, settings: Settings, stop: Event, named: set[Notice]) -> None:
    """Files stay where they were dropped.

    The store remembers each one's size and time, and reads it again if they change. A file that is left out is
    `named` once.
    """
    with intake.database.session() as session:
        done = set(session.column("SELECT stamp FROM polled_files"))
    folder = folder.resolve()
    logs = ci_files(folder, settings.encoding)
    tables = [path for path in sorted(folder.iterdir()) if is_readable(path) and path not in logs]
    for path in tables + logs:
        # A stray log is no fault in a folder of other records. The tables come first, and settle the kind.
        is_log = path not in tables
        if is_log and intake.kind() not in (None, KINDS["ci_failure"]):
            logs = []
            break
        stamp = _stamp(path)
        # A file that could not be read gets another chance under other settings.
        refusal = f"{stamp} {settings.reading}"
        if stop.is_set() or stamp in done or refusal in done or not _settled(path, stamp):
            continue
        readable = _read_file(path, folder if is_log else None, intake, settings)
        with intake.database.session(write=True) as session:
            session.append("polled_files", [{"stamp": stamp if readable else refusal}])
    unread = [notice for notice in left_out(folder, {*tables, *logs}) if notice not in named]
    named.update(unread)
    tell_of(unread)
    intake.drain(stop=stop.is_set)


def _read_file(path: Path, log_folder: Path | None, intake: Intake, settings: Settings) -> bool:
    reader, expected = RecordReader(settings), intake.kind()
    readable = False
    try:
        with spooled(reader.read_member(path, log_folder) if log_folder else reader.read(path)) as (_, batches):
            intake.notices += reader.notices
            if reader.kind and expected not in (None, reader.kind):
                raise InputError(f"holds {reader.kind.name} records, unlike the store")
            readable = True
            if reader.kind:
                intake.expect(reader.kind, reader.field_names or None)
            for batch in batches:
                intake.add(batch)
    except InputError as error:
        if readable:
            raise
        intake.add([Reject(str(path), 0, None, str(error).removeprefix(str(path)).lstrip(":, "), "")])
    return readable


def _stamp(path: Path) -> str | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {path.as_uri()}"


def _settled(path: Path, stamp: str | None) -> bool:
    if stamp is None:
        return False
    age = time.time() - int(stamp.split()[1]) / 1e9
    time.sleep(min(_SETTLE_SECONDS, max(0.0, _SETTLE_SECONDS - age)))
    return _stamp(path) == stamp
