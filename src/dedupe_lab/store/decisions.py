"""The append-only decisions. A record's group is that of its latest one."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

from dedupe_lab.core.model import Conflict, Decision, Evidence, Match, describe
from dedupe_lab.matching.joins import with_moves
from dedupe_lab.store import corrections, groups
from dedupe_lab.store.database import Database, Session, among
from dedupe_lab.store.schema import INT

Action = Literal["ingest", "split", "merge", "replay"]

COLUMNS = (
    *("record_id", "revision", "outcome", "group_id", "matched_record_id", "similarity", "score", "reason"),
    *("possible_duplicates", "action", "policy_id", "actor", "notes", "decided_at", "link_likelihoods"),
)
_PAGE = 10_000


def record(
    session: Session,
    decisions: Sequence[Decision],
    action: Action,
    policy_id: str | None,
    actor: str | None = None,
    notes: str | None = None,
) -> None:
    """Append the decisions, and bring placements, links and groups in line with them.

    The records that a decision's joins move get decisions of their own after it, whose action is `join`.
    """
    if not decisions:
        return
    keyed = session.by_key() if action == "ingest" else session
    joins = [join for decision in decisions for join in decision.joins]
    given = {decision.seq: decision for decision in decisions}
    steps = list(with_moves(decisions, _placed_in(session, keyed, [join.group_id for join in joins])))
    shared = {"policy_id": policy_id, "actor": actor, "notes": notes, "decided_at": session.now}
    rows = [_row(step) | shared | {"action": action if step is given.get(step.seq) else "join"} for step in steps]
    numbers = session.append("decisions", rows)
    seqs = [step.seq for step in steps]
    # The groups that records leave or are moved into are counted again. The others only grow.
    regrouped = {group_id for join in joins for group_id in (join.group_id, join.match.group_id)}
    if action == "ingest":
        session.set_meta("decided_through", decisions[-1].seq)
        growth = groups.growth(session, keyed, {one.seq: one.group_id for one in decisions if one.match})
        moved = [seq for seq in seqs if seq not in given]
    else:
        growth, moved = [], seqs
        regrouped.update(groups.holding(session, seqs))
        regrouped.update(step.group_id for step in steps)
    if moved:
        session.run(f"DELETE FROM placements WHERE seq {among(1, INT)}", moved)
    session.run(
        f"""INSERT INTO placements (seq, decision, severity, group_id, trace_id, added_at)
        SELECT d.seq, d.number, r.severity, d.group_id, r.trace_id, d.decided_at
        FROM decisions d JOIN records r ON r.seq = d.seq
        WHERE d.number >= $1 AND d.number {among(2, INT)} AND r.seq BETWEEN $3 AND $4 ORDER BY d.seq""",
        numbers[0],
        list(dict(zip(seqs, numbers, strict=True)).values()),
        min(seqs),
        max(seqs),
    )
    session.insert("links", [row for decision in decisions for row in link_rows(decision)])
    founders = {decision.group_id: decision.seq for decision in decisions if decision.outcome == "created"}
    groups.found(session, founders if action == "ingest" else groups.without_known(session, founders), actor, notes)
    groups.grow(session, growth)
    groups.recount(session, regrouped)
    groups.redirect(session, {join.group_id: join.match.group_id for join in joins})


def _placed_in(session: Session, keyed: Session, group_ids: list[str]) -> dict[str, list[Decision]]:
    placed: dict[str, list[Decision]] = {}
    seqs = keyed.column(f"SELECT seq FROM placements WHERE group_id {among(1)}", group_ids) if group_ids else []
    standing = f"d.number IN (SELECT decision FROM placements WHERE seq {among(1, INT)}) AND r.seq {among(1, INT)}"
    for row in select(session, standing, seqs) if seqs else ():
        placed.setdefault(row["group_id"], []).append(as_decision(row))
    return placed


def link_rows(decision: Decision) -> list[dict[str, Any]]:
    ours = {"seq": decision.seq, "group_id": decision.group_id}
    return [
        ours
        | {
            "other_group_id": link.group_id,
            "score": link.evidence.score,
            "likelihood": link.likelihood,
            "reason": describe(link),
        }
        for link in decision.links
    ]


def _row(decision: Decision) -> dict[str, Any]:
    row = decision.row()
    evidence = {
        "match": _stored(decision.match),
        "runner_up": _stored(decision.runner_up),
        "links": [_stored(link) for link in decision.links],
        "text": decision.text,
        "unread": decision.unread_characters,
    }
    return row | {"seq": decision.seq, "links": " ".join(row["possible_duplicates"]), "evidence": json.dumps(evidence)}


def _stored(match: Match | None) -> list[Any] | None:
    if match is None:
        return None
    seen = match.evidence
    conflicts = [[conflict.name, conflict.ours, conflict.theirs] for conflict in seen.conflicts]
    return [
        match.group_id,
        match.record_id,
        match.seq,
        seen.similarity,
        seen.score,
        conflicts,
        seen.basis,
        match.likelihood,
    ]


def _match(stored: list[Any]) -> Match:
    """Format 1 kept no likelihood."""
    group_id, record_id, seq, similarity, score, conflicts, basis, *likelihood = stored
    evidence = Evidence(similarity, score, tuple(Conflict(*conflict) for conflict in conflicts), basis)
    return Match(group_id, record_id, seq, evidence, *likelihood)


def as_decision(row: dict[str, Any]) -> Decision:
    evidence = json.loads(row["evidence"])
    return Decision(
        seq=row["seq"],
        record_id=row["record_id"],
        revision=row["revision"],
        outcome=row["outcome"],
        group_id=row["group_id"],
        reason=row["reason"],
        match=_match(evidence["match"]) if evidence["match"] else None,
        runner_up=_match(evidence["runner_up"]) if evidence["runner_up"] else None,
        links=tuple(map(_match, evidence["links"])),
        text=evidence["text"],
        unread_characters=evidence["unread"],
    )


def select(session: Session, condition: str, *values: Any, order: str = "d.number") -> list[dict[str, Any]]:
    """`condition` speaks of decisions as `d`."""
    rows = session.rows(
        "SELECT d.*, r.record_id, r.revision FROM decisions d JOIN records r ON r.seq = d.seq "
        f"WHERE {condition} ORDER BY {order}",
        *values,
    )
    for row in rows:
        links = json.loads(row["evidence"])["links"] if row["links"] else []
        row["possible_duplicates"] = row["links"].split()
        row["link_likelihoods"] = [_match(link).likelihood for link in links]
    return rows


def first_regrouping(session: Session, group_ids: Collection[str], after: int) -> list[dict[str, Any]]:
    """The first decision past this number, if any, by which a replay or a join moved a record of these groups."""
    moves = "d.number > $1 AND d.action IN ('replay', 'join')"
    if not session.run(f"SELECT 1 FROM decisions d WHERE {moves} LIMIT 1", after):
        return []
    ever_there = f"SELECT seq FROM decisions WHERE group_id {among(2)}"
    return select(session, f"{moves} AND d.seq IN ({ever_there})", after, list(group_ids), order="d.number LIMIT 1")


def stream(database: Database, current: bool = False, after: int = 0) -> Iterator[dict[str, Any]]:
    """All decisions in order, or each record's latest. The store is free between pages."""
    key, latest = ("d.seq", "AND d.number IN (SELECT decision FROM placements)") if current else ("d.number", "")
    while True:
        with database.session() as session:
            rows = select(session, f"{key} > $1 AND {key} <= $2 {latest}", after, after + _PAGE, order=key)
            if current:
                _follow_links(session, rows)
        yield from ({name: row[name] for name in COLUMNS} for row in rows)
        if len(rows) < _PAGE:
            return
        after += _PAGE


def _follow_links(session: Session, rows: Sequence[dict[str, Any]]) -> None:
    """Name each linked group as it is called today, and leave out those that a person marked as different."""
    absorbed = f"SELECT group_id, merged_into FROM groups WHERE merged_into IS NOT NULL AND group_id {among(1)}"
    today = dict(session.run(absorbed, [linked for row in rows for linked in row["possible_duplicates"]]))
    apart = corrections.kept_apart(session)
    for row in rows:
        links: dict[str, float | None] = {}
        for linked, likelihood in zip(row["possible_duplicates"], row["link_likelihoods"], strict=True):
            if (row["group_id"], other := today.get(linked, linked)) not in apart:
                links.setdefault(other, likelihood)
        links.pop(row["group_id"], None)
        row["possible_duplicates"], row["link_likelihoods"] = list(links), list(links.values())


def placed_by_person(session: Session, action: str) -> set[int]:
    """The records that a person has ever moved by a `split`, or by a `merge`."""
    return set(session.column("SELECT seq FROM decisions WHERE action = $1", action))


def tally(session: Session, seqs: Sequence[range]) -> dict[str, Any]:
    """How the records at these places in the queue were first decided, and how many groups they joined to others."""
    spans = "(SELECT unnest($1::BIGINT[]) AS low, unnest($2::BIGINT[]) AS high) s"
    # The records that one join moves share its reason, and their time is that of the batch that made the join.
    return session.rows(
        f"""WITH ours AS (
            SELECT seq, outcome, links, group_id, decided_at FROM decisions
            WHERE action = 'ingest' AND seq >= $3 AND EXISTS (SELECT 1 FROM {spans} WHERE seq >= low AND seq < high)
        )
        SELECT count(*) FILTER (WHERE outcome = 'created') AS created,
            count(*) FILTER (WHERE outcome = 'merged') AS merged,
            count(*) FILTER (WHERE links <> '') AS with_possible_duplicates,
            count(*) FILTER (WHERE d.seq > g.verdict_through) AS recurrences,
            (SELECT count(DISTINCT reason) FROM decisions
                WHERE action = 'join' AND decided_at IN (SELECT decided_at FROM ours)) AS joined
        FROM ours d JOIN groups g ON g.group_id = d.group_id""",
        [span.start for span in seqs],
        [span.stop for span in seqs],
        min((span.start for span in seqs), default=session.last_number("records") + 1),
    )[0]
