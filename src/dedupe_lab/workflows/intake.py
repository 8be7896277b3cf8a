"""One run's additions to a store's queue, and their tally."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dedupe_lab.core.logs import log, log_each
from dedupe_lab.core.model import Record, Reject
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import OneRow
from dedupe_lab.kinds.base import Kind
from dedupe_lab.sources.rows import Notice
from dedupe_lab.store import decisions, policies, records, rejects
from dedupe_lab.store.database import Database
from dedupe_lab.workflows.adoption import settle_policy, store_engine
from dedupe_lab.workflows.engine import check_equal_fields
from dedupe_lab.workflows.policies import choose_policy
from dedupe_lab.workflows.queue import OnBatch, QueueWorker

Parsed = Record | Reject
_REJECTS_KEPT = 20


@dataclass(frozen=True)
class IngestResult(OneRow):
    """`problems` describes the first rows that were set aside; the store's rejects hold them all.

    `joined` counts the groups that a record of this run showed to be one with an older group. `notices` name the files
    that gave no record, such as the log of a run that passed.
    """

    read: int = 0
    already_known: int = 0
    created: int = 0
    merged: int = 0
    with_possible_duplicates: int = 0
    recurrences: int = 0
    set_aside: int = 0
    queued: int = 0
    complete: bool = True
    outage: str | None = None
    problems: tuple[str, ...] = ()
    joined: int = 0
    notices: tuple[str, ...] = ()


class Intake:
    """Other processes may decide this one's records, and this one theirs.

    An ingest answers for the records that it queued, as its gates must, and for any that it found waiting.
    Pollers share their source, so each of them counts what it decided itself.
    """

    def __init__(
        self, database: Database, settings: Settings, switch_policy: bool = False, is_poller: bool = False
    ) -> None:
        self.database, self._settings, self._switch, self._is_poller = database, settings, switch_policy, is_poller
        self._worker: QueueWorker | None = None
        self._kind: Kind[Any] | None = None
        self._equal_fields: Sequence[str] = ()
        self._has_checked_fields = False
        with database.session() as session:
            self._found_through = session.last_number("records")
        self._count_anew()

    def _count_anew(self) -> None:
        self._read = self._known = self._set_aside = 0
        self._problems: list[str] = []
        self._counted: list[range] = []
        self.notices: list[Notice] = []
        self._outage: str | None = None
        if self._worker:
            self._worker.renew_budget()

    def kind(self) -> Kind[Any] | None:
        with self.database.session() as session:
            return store_engine(self.database, self._settings).kind if policies.current(session) else None

    def expect(self, kind: Kind[Any], field_names: Collection[str] | None = None) -> None:
        """Check the coming records' kind and fields, and the policy asked for, against the store."""
        if field_names is not None and not self._has_checked_fields:
            self._check_fields(kind, field_names)
        if kind is not self._kind:
            engine = settle_policy(self.database, kind, self._settings, self._switch)
            self._kind, self._worker = (
                kind,
                QueueWorker(self.database, engine, self._count_decided, self._found_through),
            )
            self._equal_fields = engine.policy.equal_fields

    def _check_fields(self, kind: Kind[Any], field_names: Collection[str]) -> None:
        """Before the policy is adopted, so that a misspelt field does not replace a working rule."""
        with self.database.session() as session:
            stored = policies.current(session)
            wanted = choose_policy(kind, self._settings, stored if stored and stored.kind == kind.name else None)
            lacking = [name for name in wanted.equal_fields if name not in field_names]
            stored_names = [name for name in lacking if records.any_has(session, name)]
            check_equal_fields(wanted.equal_fields, kind, [*field_names, *stored_names])
        self._has_checked_fields = True

    def add(self, batch: Sequence[Parsed]) -> None:
        good = [parsed for parsed in batch if isinstance(parsed, Record)]
        bad = [parsed for parsed in batch if isinstance(parsed, Reject)]
        with self.database.session(write=True) as session:
            queued = (
                records.enqueue(session, good, self._kind, self._settings.suggestion_types, self._equal_fields)
                if self._kind
                else []
            )
            rejects.mark_mended(session, [record for _, record in queued])
            rejects.set_aside(session, bad)
        if queued and not self._is_poller:
            self._counted.append(range(queued[0][0], queued[-1][0] + 1))
        self._read += len(batch)
        self._known += len(good) - len(queued)
        self._count_set_aside(bad)

    def _count_set_aside(self, bad: Sequence[Reject]) -> None:
        self._set_aside += len(bad)
        rows = ({"source": one.source, "row": one.row, "field": one.field, "reason": one.reason} for one in bad)
        log_each("row_set_aside", rows, self._set_aside)
        self._problems += map(str, bad[: _REJECTS_KEPT - len(self._problems)])

    def _count_decided(self, seqs: range, refused: Sequence[Reject]) -> None:
        self._counted.append(seqs if self._is_poller else range(seqs.start, min(seqs.stop, self._found_through + 1)))
        self._count_set_aside(refused)

    def drain(self, on_batch: OnBatch | None = None, stop: Callable[[], bool] = bool) -> bool:
        """False if an outage left records queued."""
        if self._worker is None and (kind := self.kind()):
            self.expect(kind)
        if self._worker and (outage := self._worker.drain(on_batch, stop)):
            self.failed(outage)
        return self._outage is None

    def failed(self, outage: Exception) -> None:
        self._outage = str(outage)

    def result(self) -> IngestResult:
        """What has happened since the last result."""
        with self.database.session() as session:
            tally, queued = decisions.tally(session, self._counted), records.queue_length(session)
        result = IngestResult(
            read=self._read,
            already_known=self._known,
            **tally,
            set_aside=self._set_aside,
            queued=queued,
            complete=self._settings.tolerates(self._set_aside, self._read) and not self._outage,
            outage=self._outage,
            problems=tuple(self._problems),
            notices=tuple(map(str, self.notices)),
        )
        log.info("ingest", **{name: value for name, value in asdict(result).items() if not isinstance(value, tuple)})
        self._count_anew()
        return result
