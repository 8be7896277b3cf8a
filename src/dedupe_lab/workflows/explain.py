"""Why a record went where it did, and why two records are or are not together."""

from dataclasses import dataclass, replace
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Conflict, Decision, Match, describe, score_text
from dedupe_lab.core.tables import OneRow, as_cell
from dedupe_lab.kinds.base import Profile
from dedupe_lab.matching.items import Queued
from dedupe_lab.matching.judges import Pair
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.matching.policy import Policy
from dedupe_lab.store import corrections, decisions, policies, records
from dedupe_lab.store.database import Database, Session
from dedupe_lab.text.diff import differences
from dedupe_lab.text.secrets import mask_secrets
from dedupe_lab.workflows.engine import Engine


@dataclass(frozen=True)
class Explanation(OneRow):
    """The record's first decision as it was made. `later` lists corrections and replays; `group_id` is today's.

    `ignored` and `deciding` are the record's typed values. They are empty for a decision made under earlier rules.
    With a second record, they and the pair's figures are as today's policy reads the two.
    """

    summary: str
    record_id: str
    revision: int
    group_id: str
    outcome: str
    reason: str
    policy: str
    model: str
    masked_text: str
    unread_characters: int
    matched: str | None
    runner_up: str | None
    possible_duplicates: tuple[str, ...]
    later: tuple[str, ...]
    other_record_id: str | None = None
    together: bool | None = None
    pair_similarity: float | None = None
    pair_score: float | None = None
    conflicts: tuple[str, ...] = ()
    differences: str | None = None
    text_style: str | None = None
    ignored: tuple[str, ...] = ()
    deciding: tuple[str, ...] = ()
    other_ignored: tuple[str, ...] = ()
    adapter: str | None = None

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Placed:
    queued: Queued
    decision: Decision
    policy: Policy
    group_id: str
    later: tuple[str, ...] = ()


def explain(engine: Engine, ours: Placed, theirs: Placed | None = None) -> Explanation:
    decision, policy = ours.decision, ours.policy
    explanation = Explanation(
        summary="; then ".join([f"{decision.record_id}: {decision.reason}", *ours.later]),
        record_id=decision.record_id,
        revision=decision.revision,
        group_id=ours.group_id,
        outcome=decision.outcome,
        reason=decision.reason,
        policy=f"{policy.label} (id {policy.id}, text version {policy.text_version})",
        model=policy.model,
        adapter=policy.adapter,
        masked_text=mask_secrets(decision.text, engine.kind.masking),
        unread_characters=decision.unread_characters,
        matched=_with_group(decision.match) if decision.match else None,
        runner_up=_with_group(decision.runner_up) if decision.runner_up else None,
        possible_duplicates=tuple(map(_with_group, decision.links)),
        later=ours.later,
    )
    if policy.as_run(engine.kind, policy.model_checksum).id == policy.id:
        profile = parse_record(ours.queued[1], engine.kind, policy)
        explanation = replace(explanation, text_style=profile.style, **_values(profile))
    return _about_pair(explanation, engine, ours, theirs) if theirs else explanation


def _values(profile: Profile[Any]) -> dict[str, Any]:
    distinct = dict.fromkeys(profile.values)
    return {
        "ignored": tuple(str(value) for value in distinct if value.incidental),
        "deciding": tuple(str(value) for value in distinct if not value.incidental),
    }


def _with_group(match: Match) -> str:
    likely = "" if match.likelihood is None else f", likelihood {match.likelihood:.0%}"
    return f"{mask_secrets(describe(match), 'generated')} (in {match.group_id}{likely})"


def _about_pair(explanation: Explanation, engine: Engine, ours: Placed, theirs: Placed) -> Explanation:
    one, other = engine.prepare([ours.queued, theirs.queued])
    [evidence] = engine.judges().score([Pair.of(one, other)], engine.policy)
    if one.profile.fingerprint == other.profile.fingerprint:
        evidence = replace(evidence, score=1.0, conflicts=(), basis=engine.kind.twins)
    together = ours.group_id == theirs.group_id
    newer = max(ours, theirs, key=lambda placed: placed.decision.seq)
    journey = f"{newer.decision.record_id}: {newer.decision.reason}"
    if moves := [f"{side.decision.record_id}: {side.later[-1]}" for side in (ours, theirs) if side.later]:
        why = "; ".join(moves)
    elif together:
        why = journey
    elif one.placeholder or other.placeholder:
        why = one.refusal or other.refusal or "a placeholder never merges"
    elif refusal := _judges_refusal(newer.decision, min(ours.decision.seq, theirs.decision.seq)):
        why = str(refusal)
    elif evidence.conflicts:
        why = f"at {score_text(evidence.score)}, " + "; ".join(map(str, evidence.conflicts))
    elif evidence.score < engine.policy.threshold:
        why = f"they score {score_text(evidence.score)}, under the threshold of {engine.policy.threshold:g}"
    else:
        why = (
            f"as a pair they score {score_text(evidence.score)}, but a record is judged against whole groups; {journey}"
        )
    state = f"together in {ours.group_id}" if together else "apart"
    return replace(
        explanation,
        summary=f"{one.record.id} and {other.record.id} are {state}: {why}",
        other_record_id=other.record.id,
        **_values(one.profile),
        other_ignored=_values(other.profile)["ignored"],
        together=together,
        pair_similarity=evidence.similarity,
        pair_score=evidence.score,
        conflicts=tuple(map(str, evidence.conflicts)),
        differences=differences(engine.kind.full_text(one.record), engine.kind.full_text(other.record), most=8),
    )


def _judges_refusal(decision: Decision, other_seq: int) -> Conflict | None:
    asked = (match for match in (decision.runner_up, *decision.links) if match and match.seq == other_seq)
    return next((one for match in asked for one in match.evidence.conflicts if one.name == "judge"), None)


def explain_stored(
    database: Database, engine: Engine, record_id: str, other_id: str | None = None, revision: int | None = None
) -> Explanation:
    with database.session() as session:
        ours = _placed(session, engine, record_id, revision)
        theirs = _placed(session, engine, other_id, None) if other_id else None
        pair = {ours.group_id, theirs.group_id} if theirs else set()
        marks = corrections.marks_among(session, pair)
    explanation = explain(engine, ours, theirs)
    if not marks:
        return explanation
    marked = f"{marks[0]['actor']} marked their suggestions as different on {as_cell(marks[0]['made_at'])}"
    return replace(explanation, summary=f"{explanation.summary}; {marked}")


def _placed(session: Session, engine: Engine, record_id: str, revision: int | None) -> Placed:
    queued = records.find(session, engine.kind.name, record_id, revision)
    rows = decisions.select(session, "d.seq = $1", queued[0])
    if not rows:
        raise InputError(f"{record_id} is still queued; run `ingest` to decide it")
    later = tuple(
        f"{row['action']} on {as_cell(row['decided_at'])}: {row['reason']}"
        + (f" ({row['notes']})" if row["notes"] else "")
        for row in rows[1:]
    )
    policy = policies.by_id(session)[rows[0]["policy_id"]]
    return Placed(queued, decisions.as_decision(rows[0]), policy, rows[-1]["group_id"], later)
