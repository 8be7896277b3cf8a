"""Drains the store's queue, strictly in order. Parsing, embedding, judging and grouping happen outside its lock."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext
from functools import partial
from itertools import count
from statistics import fmean
from typing import NamedTuple

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.logs import log, log_each
from dedupe_lab.core.machine import collecting_between_batches, sharing_cores
from dedupe_lab.core.model import Decision, Reject, suggestion_id
from dedupe_lab.core.progress import progress
from dedupe_lab.matching.archive import Member
from dedupe_lab.matching.candidates import CandidateSearch
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.judges import Judges
from dedupe_lab.matching.pipeline import judge, settle
from dedupe_lab.store import decisions, policies, records, rejects
from dedupe_lab.store.archive import StoreArchive, stored_dimensions
from dedupe_lab.store.database import Database, Session
from dedupe_lab.store.opinions import StoredOpinions
from dedupe_lab.workflows.batches import Batch, Batches, vectors_of
from dedupe_lab.workflows.engine import Engine

OnBatch = Callable[[Sequence[Decision], int], None]
# Hears the places in the queue that this worker decided, and the records among them that could not be embedded.
OnWritten = Callable[[range, Sequence[Reject]], None]
# A batch that others' writes have overtaken this often is decided under the lock, or busy reviewers could starve it.
_UNLOCKED_ATTEMPTS = 2


class _Committed(NamedTuple):
    """`decided` is None if the items were prepared for a policy that the store has since left."""

    decided: list[Decision] | None
    outage: ServiceUnavailable | None = None
    unjudged: int = 0
    refused: Sequence[Reject] = ()


class QueueWorker:
    """Any number of workers may drain one store: each record is decided once, by whichever writes it first."""

    def __init__(self, database: Database, engine: Engine, on_written: OnWritten, found_through: int) -> None:
        """The records up to `found_through` were there before this run, so an earlier release may have queued them."""
        self._database, self._engine, self._on_written = database, engine, on_written
        self._found_through = found_through
        self._state: tuple[str, str] | None = None
        self._archive = StoreArchive(database, engine.kind, engine.policy)

    def drain(self, on_batch: OnBatch | None = None, stop: Callable[[], bool] = bool) -> ServiceUnavailable | None:
        """Decide what is queued. An outage is returned, and leaves the rest queued.

        `on_batch` hears how many are left. Once `stop` is true, no batch is begun.
        """
        outage = None
        with (
            Batches() as batches,
            sharing_cores(),
            progress("Deciding") as advance,
            collecting_between_batches() as collect,
        ):
            self._fill(batches, from_head=True)
            total = 0
            while batches.next:
                started = time.perf_counter()
                self._archive.index.catch_up()
                batch = batches.take()
                if batch.outage or stop():
                    batches.forget()
                else:
                    self._fill(batches)
                decided, unanswered, unjudged, _ = self._commit(batch.items, batches.next)
                outage, left = unanswered or batch.outage, batch.left + unjudged
                if decided:
                    total += len(decided)
                    self._log(decided, total + left, batch.texts_embedded, time.perf_counter() - started)
                collect()
                advance(len(decided or ()), left)
                if on_batch:
                    on_batch(decided or [], left)
                if outage:
                    log.error(f"{'judge' if unanswered else 'embedding'}_unavailable", error=str(outage), queued=left)
                    break
                if decided is None:
                    self._fill(batches, from_head=True)
        self._archive.index.save()
        return outage

    def renew_budget(self) -> None:
        if self._engine.consultant:
            self._engine.consultant.calls = 0

    def _fill(self, batches: Batches, from_head: bool = False) -> None:
        with self._database.session() as session:
            if from_head:
                batches.forget()
                self._follow_store(session)
            engine = self._engine
            while batches.has_room:
                first = max(batches.through, records.decided_through(session))
                last, are_masked = first + engine.commit_size, first >= self._found_through
                if not (queued := records.between(session, engine.kind.name, first, last, are_masked)):
                    return
                batches.add(queued, session.last_number("records") - first, engine.kind, engine.policy, engine.embedder)

    def _follow_store(self, session: Session) -> None:
        """Another process may have switched the policy, or derived the vectors again."""
        if (state := _state(session)) != self._state:
            self._state, policy = state, policies.current(session)
            if policy and policy != self._engine.policy:
                self._engine = Engine(policy, self._engine.settings, StoredOpinions(self._database))
            self._archive = StoreArchive(self._database, self._engine.kind, self._engine.policy)
        self._engine.embedder.dimensions = stored_dimensions(session) or self._engine.embedder.dimensions

    def _commit(self, items: list[Item], upcoming: Future[Batch] | None) -> _Committed:
        """The store is locked to look up candidates, and again to write. If it changed in between, the batch is decided
        again, and the judges remember the pairs that they have seen.
        """
        judges = self._engine.judges()
        for attempt in count():
            try:
                with self._database.session(write=True) if attempt >= _UNLOCKED_ATTEMPTS else nullcontext():
                    committed = self._attempt(items, upcoming, judges) if items else _Committed([])
            except BaseException:
                # The archive may remember members that were rolled back.
                self._state = None
                raise
            if committed:
                break
            # The search ahead waits for that batch, and the next search for it, which must not be under the lock.
            wait([upcoming] if upcoming else [])
        assert committed
        if decided := committed.decided:
            self._on_written(range(decided[0].seq, decided[-1].seq + 1), committed.refused)
        return committed

    def _attempt(self, items: list[Item], upcoming: Future[Batch] | None, judges: Judges) -> _Committed | None:
        """None if the store had a decision, a verdict or a correction meanwhile, or its policy changed."""
        policy = self._engine.policy
        with self._database.session(write=True) as session:
            if _state(session) != self._state:
                return _Committed(None)
            done, latest = records.decided_through(session), _latest(session)
            if not (items := [item for item in items if item.seq > done]):
                return _Committed([])
            search = CandidateSearch(items, policy, self._archive)
            earlier, known = self._archive.groups_of(search.archived)
        shortlists, members = search.run()
        if upcoming:
            self._archive.search_ahead(partial(vectors_of, upcoming), members)
        known |= {item.seq: item for item in items}
        arrivals = judge(shortlists, judges, policy)
        decided, outage = settle(arrivals, earlier, known, self._archive.members_of, judges, policy)
        placed = {decision.seq for decision in decided}
        refused = [_as_reject(item) for item in items if item.refusal and item.seq in placed]
        if not self._write(decided, [member for member in members if member.item.seq in placed], refused, latest):
            return None
        return _Committed(decided, outage, len(items) - len(decided), refused)

    def _write(
        self, decided: Sequence[Decision], members: Sequence[Member], refused: Sequence[Reject], latest: list[int]
    ) -> bool:
        with self._database.session(write=True) as session:
            if _state(session) != self._state or _latest(session) != latest:
                return False
            decisions.record(session, decided, "ingest", self._engine.policy.id)
            self._archive.add(members)
            rejects.set_aside(session, refused)
        return True

    def _log(self, decided: Sequence[Decision], in_run: int, texts_embedded: int, seconds: float) -> None:
        suggests = self._engine.kind.makes_suggestions
        rows = (d.row() | ({"suggestion_id": suggestion_id(d.group_id)} if suggests else {}) for d in decided)
        log_each("decision", rows, in_run)
        joins = (join for decision in decided for join in decision.joins)
        log_each("join", ({"group_id": join.group_id, "reason": join.reason} for join in joins), in_run)
        merges = sum(decision.match is not None for decision in decided)
        similarities = [decision.similarity for decision in decided if decision.similarity is not None]
        log.info(
            "batch",
            processed=len(decided),
            merged=merges,
            created=len(decided) - merges,
            merge_rate=round(merges / len(decided), 4),
            average_similarity=round(fmean(similarities), 4) if similarities else None,
            texts_embedded=texts_embedded,
            duration_seconds=round(seconds, 3),
        )


def _as_reject(item: Item) -> Reject:
    record = item.record
    source, _, row = record.origin.rpartition(":")
    reason = f"{record.id} {rejects.NOT_EMBEDDED} {item.refusal}"
    return Reject(source, int(row), None, reason, json.dumps(record.fields, ensure_ascii=False), record.id)


def _latest(session: Session) -> list[int]:
    return [session.last_number(table) for table in ("decisions", "history", "corrections")]


def _state(session: Session) -> tuple[str, str]:
    meta = session.meta()
    return meta["policy"], meta["generation"]
