"""A person's corrections. None erases anything. Each gives the id of the group that it leaves its subject in."""

from collections.abc import Collection, Iterator, Mapping
from itertools import count
from typing import Any

from dedupe_lab.core.errors import InputError, Refusal
from dedupe_lab.core.model import Decision, Record, new_group_id, suggestion_id
from dedupe_lab.matching.archive import Member
from dedupe_lab.matching.items import Item, Queued
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.matching.twins import keys_of
from dedupe_lab.store import corrections, decisions, groups, records
from dedupe_lab.store.archive import file_member
from dedupe_lab.store.database import Database, Session, among
from dedupe_lab.store.schema import INT
from dedupe_lab.text.normalize import clean
from dedupe_lab.text.secrets import stored_note
from dedupe_lab.workflows.engine import Engine


def unused_group_id(session: Session, record: Record) -> str:
    ids = (new_group_id(record, attempt) for attempt in count())
    return next(id_ for id_ in ids if not session.value("SELECT count(*) FROM groups WHERE group_id = $1", id_))


def split(
    database: Database,
    engine: Engine,
    record_id: str,
    revision: int | None,
    actor: str,
    notes: str | None,
    leaving: Collection[int] = (),
) -> str:
    """It is labelled as different from the group's first record or, if that is `leaving` too, the oldest to stay."""
    with database.session() as session:
        queued = records.find(session, engine.kind.name, record_id, revision)
    [item] = engine.prepare([queued])
    actor, notes = clean(actor), stored_note(notes)
    with database.session(write=True) as session:
        placed = session.value("SELECT group_id FROM placements WHERE seq = $1", item.seq)
        if placed is None:
            raise InputError(f"{record_id} is still queued; run `ingest` to decide it first")
        group = groups.resolve(session, placed)
        if group["record_count"] == 1:
            raise InputError(f"{record_id} is already alone in {placed}")
        new_id = unused_group_id(session, item.record)
        reason = f"split from {placed} by {actor}"
        decision = Decision(item.seq, item.record.id, item.record.revision, "created", new_id, reason)
        decisions.record(session, [decision], "split", None, actor, notes)
        groups.refound(session, placed)
        groups.follow_records(session)
        stays = groups.resolve(session, placed)["founder_seq"]
        if stays in leaving:
            oldest = f"SELECT min(seq) FROM placements WHERE group_id = $1 AND NOT seq {among(2, INT)}"
            stays = session.value(oldest, placed, list(leaving)) or stays
        corrections.add(session, "split", item.seq, stays, actor, notes)
        corrections.hand_marks_on(session, item.seq, stays)
        session.run("DELETE FROM links WHERE seq = $1", item.seq)
        _refile(session, engine, item, placed)
        return new_id


def _refile(session: Session, engine: Engine, item: Item, left: str) -> None:
    """Later copies follow the record, and the group that it left can still be found."""
    if item.placeholder:
        return
    keys, cosine = keys_of(item), engine.policy.rule == "cosine"
    file_member(session, Member(item, (keys.copy, *(keys.filed if cosine else ())), cosine))
    remaining = _records_of(session, engine, left)
    twins = (
        q for q in remaining if parse_record(q[1], engine.kind, engine.policy).fingerprint == item.profile.fingerprint
    )
    if heir := next(remaining if cosine else twins, None):
        [inherits] = engine.prepare([heir])
        file_member(session, Member(inherits, keys_of(inherits).filed, True))


def _records_of(session: Session, engine: Engine, group_id: str) -> Iterator[Queued]:
    seqs = session.column("SELECT seq FROM placements WHERE group_id = $1 ORDER BY seq", group_id)
    for start in range(0, len(seqs), 1000):
        yield from records.by_seq(session, engine.kind.name, seqs[start : start + 1000]).items()


def merge(database: Database, group_id: str, into_id: str, actor: str, notes: str | None) -> str:
    actor, notes = clean(actor), stored_note(notes)
    with database.session(write=True) as session:
        absorbed, target = groups.resolve(session, group_id), groups.resolve(session, into_id)
        old_id, new_id = absorbed["group_id"], target["group_id"]
        if old_id == new_id:
            raise InputError(f"{group_id} and {into_id} are already one group, {new_id}")
        if {absorbed["status"], target["status"]} == {"approved", "rejected"}:
            raise Refusal(
                f"{group_id} is {absorbed['status']} and {into_id} is {target['status']}; "
                "suggestions with opposite verdicts cannot be merged"
            )
        moved = session.run(
            "SELECT seq, record_id, revision FROM records "
            "WHERE seq IN (SELECT seq FROM placements WHERE group_id = $1) ORDER BY seq",
            old_id,
        )
        reason = f"{old_id} merged into {new_id} by {actor}"
        rows = [Decision(seq, record_id, revision, "merged", new_id, reason) for seq, record_id, revision in moved]
        if target["status"] == "pending" != absorbed["status"]:
            _inherit_verdict(session, absorbed, target, actor, notes)
        decisions.record(session, rows, "merge", None, actor, notes)
        groups.redirect(session, {old_id: new_id})
        corrections.add(session, "merge", absorbed["founder_seq"], target["founder_seq"], actor, notes)
        return str(new_id)


def mark_different(database: Database, group_id: str, other_id: str, actor: str, notes: str | None) -> str:
    """The label is on the two groups' first records. Saying it again changes nothing."""
    with database.session(write=True) as session:
        ours, theirs = groups.resolve(session, group_id), groups.resolve(session, other_id)
        if ours["group_id"] == theirs["group_id"]:
            raise InputError(
                f"{group_id} and {other_id} are one group, {ours['group_id']}; split off the records that differ"
            )
        if (ours["group_id"], theirs["group_id"]) not in corrections.kept_apart(session):
            firsts = ours["founder_seq"], theirs["founder_seq"]
            corrections.add(session, "different", *firsts, clean(actor), stored_note(notes))
            corrections.drop_dismissed_links(session)
        return str(ours["group_id"])


def _inherit_verdict(
    session: Session, absorbed: Mapping[str, Any], target: Mapping[str, Any], actor: str, notes: str | None
) -> None:
    """A verdict is final, so records that have one never go back to pending."""
    why = f"took over the verdict of {suggestion_id(absorbed['group_id'])} on merging"
    groups.set_status(
        session, target, absorbed["status"], actor, f"{why}: {notes}" if notes else why, absorbed["verdict_through"]
    )
