"""Verdicts and corrections when several people work one queue.

Each act is checked and made under one lock. A reviewer's repeat of their own act changes nothing, and one who comes
second is told what the first did.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dedupe_lab.core.errors import InputError, NotFound, Refusal
from dedupe_lab.core.model import as_group_id, suggestion_id
from dedupe_lab.review import acts, audit, corrections, verdicts
from dedupe_lab.review.acts import Act, Seen
from dedupe_lab.store import audits, decisions, groups, records
from dedupe_lab.store import corrections as said
from dedupe_lab.store.database import Database, Session
from dedupe_lab.text.secrets import stored_note
from dedupe_lab.workflows.engine import Engine


class Outcome(NamedTuple):
    """`refusal` says why nothing was done."""

    suggestion_id: str
    refusal: str | None = None


@dataclass(frozen=True)
class Reviewer:
    """`seen` marks what the reviewer was looking at. Without it, only outright clashes are refused."""

    database: Database
    engine: Engine
    actor: str
    notes: str | None = None
    seen: Seen | None = None

    def give_verdicts(self, suggestion_ids: Sequence[str], status: str) -> list[Outcome]:
        """One that another reviewer has got to first does not stop the others."""
        outcomes = []
        with self.database.session(write=True) as session:
            for given in dict.fromkeys(suggestion_ids):
                try:
                    outcomes.append(Outcome(suggestion_id(self._give_verdict(session, given, status))))
                except Refusal as refusal:
                    outcomes.append(Outcome(given, str(refusal)))
        return outcomes

    def _give_verdict(self, session: Session, given: str, status: str) -> str:
        group = groups.resolve(session, given)
        group_id: str = group["group_id"]
        if group["status"] == "pending":
            self._check_unchanged(session, {group_id})
            return verdicts.give_verdict(self.database, group_id, status, self.actor, self.notes)
        verdict = acts.verdict_on(session, group_id)
        if (verdict["new_status"], verdict["actor"], verdict["notes"]) != (status, self.actor, stored_note(self.notes)):
            raise Refusal(f"{acts.status_change(verdict)}. A verdict is final.")
        return group_id

    def merge(self, suggestion_ids: Sequence[str], into_id: str, overrule: bool = False) -> str:
        """All are merged, or none is. Two that were marked as different merge only if the reviewer will `overrule`."""
        given = (*suggestion_ids, into_id)
        if len(set(map(as_group_id, given))) < 2:
            raise InputError("choose at least two suggestions to merge")
        with self.database.session(write=True) as session:
            *_, target = named = [groups.resolve(session, one)["group_id"] for one in given]
            if len(ids := set(named)) == 1:
                self._check_own(_merges_of(session, given, target))
                return suggestion_id(target)
            if (marks := said.marks_among(session, ids)) and not overrule:
                raise Refusal(f"{acts.correction(marks[-1])}. To merge them all the same, say that you overrule that.")
            self._check_unchanged(session, ids)
            for other in sorted(ids - {target}):
                corrections.merge(self.database, suggestion_id(other), suggestion_id(target), self.actor, self.notes)
        return suggestion_id(target)

    def split(self, chosen: Sequence[tuple[str, int | None]], together: bool) -> list[str]:
        """Take these records, each an id and a revision, out of their suggestion. Gives the new suggestions."""
        with self.database.session() as session:
            queued = dict(records.find(session, self.engine.kind.name, *one) for one in chosen)
        # So that the model does not run under the lock.
        self.engine.prepare(list(queued.items()))
        with self.database.session(write=True) as session:
            homes = groups.holding(session, queued)
            if made := self._splits_that_did_this(session, queued.keys(), homes, together):
                self._check_own(made)
                return sorted(map(suggestion_id, homes))
            self._check_unchanged(session, homes)
            if len(homes) == 1 and groups.resolve(session, min(homes))["record_count"] <= len(queued):
                raise InputError("at least one record must stay in the suggestion; leave one out")
            new = [
                corrections.split(
                    self.database, self.engine, one.id, one.revision, self.actor, self.notes, queued.keys()
                )
                for one in queued.values()
            ]
            for group_id in new[1:] if together else ():
                corrections.merge(self.database, group_id, new[0], self.actor, self.notes)
        return sorted(map(suggestion_id, new[:1] if together else new))

    def _splits_that_did_this(
        self, session: Session, seqs: Collection[int], homes: set[str], together: bool
    ) -> list[dict[str, Any]]:
        """Empty unless the records stand just as this split would leave them, by splits that are not yet `seen`."""
        splits = {
            row["seq"]: row for row in said.about(session, homes) if row["action"] == "split" and row["seq"] in seqs
        }
        is_unseen = not self.seen or all(row["number"] > self.seen.corrections for row in splits.values())
        is_so = (
            len(splits) == len(seqs)
            and len(homes) == (1 if together else len(seqs))
            and groups.first_members(session, homes, max(row["made_at"] for row in splits.values())) == set(seqs)
        )
        return list(splits.values()) if is_so and is_unseen else []

    def mark_different(self, one: str, other: str) -> str:
        with self.database.session(write=True) as session:
            pair = {groups.resolve(session, given)["group_id"] for given in (one, other)}
            if marks := said.marks_among(session, pair):
                self._check_own(marks)
            elif len(pair) == 1 and (merges := _merges_of(session, (one, other), *pair)):
                raise Refusal(f"{acts.correction(merges[-1])}. To undo that, split the suggestion.")
            else:
                self._check_unchanged(session, pair, verdicts_too=False)
            return suggestion_id(corrections.mark_different(self.database, one, other, self.actor, self.notes))

    def judge_audit(self, audit_id: str, same: bool) -> None:
        """A reviewer may change their own verdict, but not another's."""
        with self.database.session(write=True) as session:
            drawn = next((row for row in audits.pairs(session) if audit.audit_id(row) == audit_id), None)
            if drawn is None:
                raise NotFound(f'this store drew no audit "{audit_id}"')
            if drawn["verdict"] and drawn["actor"] != self.actor:
                judged = f"judged the two records of {audit_id} as {drawn['verdict']}"
                raise Refusal(f"{Act(drawn['judged_at'], drawn['actor'], judged, drawn['notes'])}.")
            notes = stored_note(self.notes)
            audits.judge(session, {drawn["number"]: same}, {drawn["number"]: notes} if notes else {}, self.actor)

    def _check_unchanged(self, session: Session, group_ids: set[str], verdicts_too: bool = True) -> None:
        if self.seen and (news := next(_acts_since(session, group_ids, self.seen, verdicts_too), None)):
            raise Refusal(f"Since you looked, {news}. Look again, and repeat your action if it still holds.")

    def _check_own(self, made: Sequence[Mapping[str, Any]]) -> None:
        """What is asked for is already so. That is news only if somebody else made it so."""
        if theirs := [row for row in made if row["actor"] != self.actor]:
            raise Refusal(f"{acts.correction(theirs[-1])}, so this is already done.")


def _acts_since(session: Session, group_ids: set[str], seen: Seen, verdicts_too: bool) -> Iterator[Act]:
    """What has changed these groups' records or status. A record that an ingest added is no such change."""
    made = said.about(session, group_ids, seen.corrections)
    yield from (acts.correction(row) for row in made if row["action"] != "different")
    yield from map(acts.regrouping, decisions.first_regrouping(session, group_ids, seen.decisions))
    for group_id in groups.judged_after(session, group_ids, seen.history) if verdicts_too else ():
        yield acts.status_change(acts.verdict_on(session, group_id))


def _merges_of(session: Session, given_ids: Collection[str], group_id: str) -> list[dict[str, Any]]:
    """The corrections by which any of these ids came to be a part of this group."""
    firsts = groups.first_records(session, given_ids)
    return [row for row in said.about(session, [group_id]) if row["action"] == "merge" and row["seq"] in firsts]
