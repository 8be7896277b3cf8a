"""Verdicts and corrections when several people work one queue.

Each act is checked and made under one lock. A reviewer's repeat of their own act changes nothing, and one who comes
second is told what the first did.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dedupe_lab.core.errors import InputError, NotFound, Refusal
from dedupe_lab.core.model import as_group_id, suggestion_id
from dedupe_lab.core.tables import as_cell
from dedupe_lab.review import audit, corrections, verdicts
from dedupe_lab.store import audits, groups, records, suggestions
from dedupe_lab.store import corrections as said
from dedupe_lab.store.database import Database, Session
from dedupe_lab.text.secrets import stored_note
from dedupe_lab.workflows.engine import Engine


class Overtaken(Refusal):
    """Somebody else acted first. The message says who, and what they did."""


class Outcome(NamedTuple):
    """`refusal` says why nothing was done."""

    suggestion_id: str
    refusal: str | None = None


def seen_mark(session: Session) -> str:
    """How far the verdicts and corrections go that a page or an answer shows."""
    return f"{session.last_number('history')}.{session.last_number('corrections')}"


def acts_on(session: Session, group_id: str) -> list[dict[str, Any]]:
    """A group's changes of status and its corrections, oldest first."""
    changes = [
        {"at": row["timestamp"], "actor": row["actor"], "act": _status_told(row), "notes": row["notes"]}
        for row in suggestions.history(session, group_id)
    ]
    made = [
        {"at": row["made_at"], "actor": row["actor"], "act": _correction_told(row), "notes": row["notes"]}
        for row in said.about(session, [group_id])
    ]
    return sorted(changes + made, key=lambda row: row["at"])


def _status_told(row: Mapping[str, Any]) -> str:
    return f"{row['new_status'] if row['previous_status'] else 'created'} {row['suggestion_id']}"


def _correction_told(row: Mapping[str, Any]) -> str:
    ours, theirs = suggestion_id(row["group_id"]), suggestion_id(row["other_group_id"])
    if row["action"] == "merge":
        return f"merged the suggestion of {row['record_id']} into {theirs}"
    if row["action"] == "split":
        return f"split {row['record_id']} off from {theirs}, into {ours}"
    return f"marked {ours} and {theirs} as different"


def _merges_of(session: Session, given_ids: Collection[str], group_id: str) -> list[dict[str, Any]]:
    """The corrections by which any of these ids came to be a part of this group."""
    firsts = groups.first_records(session, given_ids)
    return [row for row in said.about(session, [group_id]) if row["action"] == "merge" and row["seq"] in firsts]


def _told(actor: str, act: str, at: Any, notes: str | None) -> str:
    return f"{actor} {act} on {as_cell(at)}" + (f', with the note "{notes}"' if notes else "")


def check_diagnosis_seen(failure: Mapping[str, Any], seen_time: str, actor: str) -> None:
    """So that nobody replaces a diagnosis that they have not read. `seen_time` is that of the one that they have."""
    at, by = failure["recorded_at"], failure["actor"] or "the diagnoser"
    if at and at.isoformat() != seen_time and by != actor:
        said_by = _told(by, f'recorded the diagnosis "{failure["diagnosis"]}"', at, None)
        raise Overtaken(f"Since you looked, {said_by}. Look again, and replace it if yours is better.")


@dataclass(frozen=True)
class Reviewer:
    """`seen` is the `seen_mark` of what the reviewer was looking at. Without one, only outright clashes are refused."""

    database: Database
    engine: Engine
    actor: str
    notes: str | None = None
    seen: str | None = None

    def __post_init__(self) -> None:
        if self.seen and not re.fullmatch(r"[0-9]{1,15}\.[0-9]{1,15}", self.seen):
            raise InputError("seen must be the value that an earlier answer gave, such as 120.4")

    def give_verdicts(self, suggestion_ids: Sequence[str], status: str) -> list[Outcome]:
        """One that is refused does not stop the others."""
        outcomes = []
        with self.database.session(write=True) as session:
            for given in dict.fromkeys(suggestion_ids):
                try:
                    outcomes.append(Outcome(suggestion_id(self._give_verdict(session, given, status))))
                except (Overtaken, NotFound) as refusal:
                    outcomes.append(Outcome(given, str(refusal)))
        return outcomes

    def _give_verdict(self, session: Session, given: str, status: str) -> str:
        group = groups.resolve(session, given)
        if group["status"] == "pending":
            self._check_unchanged(session, {given: group}, ("split", "merge"))
            return verdicts.give_verdict(self.database, given, status, self.actor, self.notes)
        verdict = self._verdict(session, group)
        if (verdict["new_status"], verdict["actor"], verdict["notes"]) != (status, self.actor, stored_note(self.notes)):
            raise Overtaken(f"{self._verdict_told(verdict)}. A verdict is final.")
        return str(group["group_id"])

    def merge(self, suggestion_ids: Sequence[str], into_id: str) -> str:
        """All are merged, or none is."""
        with self.database.session(write=True) as session:
            named = {given: groups.resolve(session, given) for given in (*suggestion_ids, into_id)}
            if len(set(map(as_group_id, named))) < 2:
                raise InputError("choose at least two suggestions to merge")
            target = named[into_id]["group_id"]
            if others := {group["group_id"] for group in named.values()} - {target}:
                self._check_unchanged(session, named, ("split", "merge", "different"))
                for other in sorted(others):
                    corrections.merge(self.database, other, target, self.actor, self.notes)
            else:
                self._check_own(_merges_of(session, named, target))
        return suggestion_id(target)

    def split(self, chosen: Sequence[tuple[str, int | None]], together: bool) -> list[str]:
        """Take these records, each an id and a revision, out of one suggestion. Gives the new suggestions."""
        kind = self.engine.kind.name
        with self.database.session() as session:
            queued = dict(records.find(session, kind, *one) for one in chosen)
        # So that the model does not run under the lock.
        self.engine.prepare(list(queued.items()))
        with self.database.session(write=True) as session:
            placed = groups.latest_placements(session, queued)
            homes = {group_id for group_id, _ in placed.values()}
            splits = {row["seq"]: row for row in said.about(session, homes) if row["action"] == "split"}
            is_repeat = len(placed) == len(queued) and all(
                seq in splits and action in ("split", "merge") and splits[seq]["other_group_id"] != group_id
                for seq, (group_id, action) in placed.items()
            )
            if is_repeat and not self._has_seen(splits[min(queued)]):
                self._check_own([splits[seq] for seq in queued])
                return sorted(map(suggestion_id, homes))
            named = {group_id: groups.resolve(session, group_id) for group_id in homes}
            self._check_unchanged(session, named, ("split", "merge"))
            if any(group["record_count"] <= len(queued) for group in named.values()) and len(homes) == 1:
                raise InputError("at least one record must stay in the suggestion; leave one out")
            new = [
                corrections.split(
                    self.database, self.engine, record.id, record.revision, self.actor, self.notes, queued.keys()
                )
                for record in queued.values()
            ]
            for group_id in new[1:] if together else ():
                corrections.merge(self.database, group_id, new[0], self.actor, self.notes)
        return list(map(suggestion_id, new[:1] if together else new))

    def _has_seen(self, correction: Mapping[str, Any]) -> bool:
        return bool(self.seen) and correction["number"] <= self._seen_through[1]

    def mark_different(self, one: str, other: str) -> str:
        with self.database.session(write=True) as session:
            named = {given: groups.resolve(session, given) for given in (one, other)}
            pair = {group["group_id"] for group in named.values()}
            if marks := said.marks_between(session, pair):
                self._check_own(marks)
            elif len(pair) == 1 and (merges := _merges_of(session, named, *pair)):
                raise Overtaken(f"{self._correction(merges[-1])}. To undo that, split the suggestion.")
            else:
                self._check_unchanged(session, named, ("split", "merge"), verdicts_too=False)
            return suggestion_id(corrections.mark_different(self.database, one, other, self.actor, self.notes))

    def judge_audit(self, audit_id: str, same: bool) -> None:
        """A reviewer may change their own verdict, but not another's."""
        with self.database.session(write=True) as session:
            drawn = next((row for row in audits.pairs(session) if audit.audit_id(row) == audit_id), None)
            if drawn is None:
                raise NotFound(f'this store drew no audit "{audit_id}"')
            if drawn["verdict"] and drawn["actor"] != self.actor:
                act = f"judged the two records of {audit_id} as {drawn['verdict']}"
                raise Overtaken(f"{_told(drawn['actor'], act, drawn['judged_at'], drawn['notes'])}.")
            notes = stored_note(self.notes)
            audits.judge(session, {drawn["number"]: same}, {drawn["number"]: notes} if notes else {}, self.actor)

    @property
    def _seen_through(self) -> tuple[int, int]:
        history, _, corrected = (self.seen or "").partition(".")
        return int(history), int(corrected)

    def _check_unchanged(
        self,
        session: Session,
        named: Mapping[str, Mapping[str, Any]],
        actions: Collection[str],
        verdicts_too: bool = True,
    ) -> None:
        """`named` has each group under the id that the reviewer gave for it."""
        if self.seen and (news := next(self._news(session, named, actions, verdicts_too), None)):
            raise Overtaken(f"Since you looked, {news}. Look again, and repeat your action if it still holds.")

    def _news(
        self, session: Session, named: Mapping[str, Mapping[str, Any]], actions: Collection[str], verdicts_too: bool
    ) -> Iterator[str]:
        history, corrected = self._seen_through
        ids = {group["group_id"] for group in named.values()}
        for row in said.about(session, ids, corrected):
            is_about_these = row["action"] != "different" or {row["group_id"], row["other_group_id"]} <= ids
            if row["action"] in actions and is_about_these:
                yield self._correction(row)
        for given, group in named.items():
            if (
                verdicts_too
                and group["status"] != "pending"
                and groups.has_verdict_after(session, group["group_id"], history)
            ):
                yield self._verdict_told(self._verdict(session, group))
            if as_group_id(given) != group["group_id"]:
                yield f"{given} has become a part of {suggestion_id(group['group_id'])}"

    def _check_own(self, made: Sequence[Mapping[str, Any]]) -> None:
        """What is asked for is already so. That is news only if somebody else made it so."""
        if theirs := [row for row in made if row["actor"] != self.actor]:
            raise Overtaken(f"{self._correction(theirs[-1])}, so this is already done.")

    def _correction(self, row: Mapping[str, Any]) -> str:
        return _told(row["actor"], _correction_told(row), row["made_at"], row["notes"])

    def _verdict(self, session: Session, group: Mapping[str, Any]) -> Mapping[str, Any]:
        own = suggestion_id(group["group_id"])
        return [row for row in suggestions.history(session, group["group_id"]) if row["suggestion_id"] == own][-1]

    def _verdict_told(self, verdict: Mapping[str, Any]) -> str:
        return _told(verdict["actor"], _status_told(verdict), verdict["timestamp"], verdict["notes"])
