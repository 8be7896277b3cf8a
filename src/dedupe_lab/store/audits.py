"""Each policy's merges, those drawn for audit with their verdicts, and what corrections say about pairs."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from dedupe_lab.store.database import Session, among
from dedupe_lab.store.schema import INT


def merges(session: Session, policy_id: str) -> dict[int, datetime]:
    """When the policy made each merge, or confirmed it in a replay. One that a person has since corrected counts.

    A record that the policy's own join moved counts once, where the join put it.
    """
    made = "SELECT number, seq, decided_at AS made_at FROM decisions WHERE outcome = 'merged' AND policy_id = $1"
    confirmed = """SELECT d.number, d.seq, c.confirmed_at FROM confirmations c JOIN decisions d ON d.number = c.decision
        WHERE c.policy_id = $1"""
    moved = """SELECT 1 FROM decisions j
        WHERE j.action = 'join' AND j.policy_id = $1 AND j.seq = m.seq AND j.number > m.number"""
    query = f"SELECT number, made_at FROM ({made} UNION ALL {confirmed}) m WHERE NOT EXISTS ({moved}) ORDER BY 1"
    return dict(session.run(query, policy_id))


def confirm(session: Session, seqs: Sequence[int], policy_id: str) -> None:
    """These records stay where an earlier policy merged them, and this one would have done the same."""
    standing = session.column(
        f"""SELECT d.number FROM placements p JOIN decisions d ON d.number = p.decision
        WHERE p.seq {among(1, INT)} AND d.outcome = 'merged' AND d.policy_id <> $2
        AND d.number NOT IN (SELECT decision FROM confirmations WHERE policy_id = $2) ORDER BY d.number""",
        list(seqs),
        policy_id,
    )
    shared = {"policy_id": policy_id, "confirmed_at": session.now}
    session.append("confirmations", [{"decision": number, **shared} for number in standing])


def add(session: Session, decision_numbers: Sequence[int], policy_id: str, since: datetime) -> None:
    """A merge is judged against the record that stood for its group at the time."""
    found = session.run(
        f"""SELECT d.number, (
            SELECT c.seq FROM decisions c WHERE c.group_id = d.group_id AND c.seq <> d.seq AND NOT EXISTS (
                SELECT 1 FROM decisions l WHERE l.seq = c.seq AND l.number > c.number AND l.number < d.number
            ) ORDER BY c.number LIMIT 1
        ) FROM decisions d WHERE d.number {among(1, INT)}""",
        list(decision_numbers),
    )
    other = dict(found)
    shared = {"policy_id": policy_id, "drawn_since": since, "drawn_at": session.now}
    session.append("audits", [{"decision": n, "other_seq": other[n], **shared} for n in decision_numbers if other[n]])


def pairs(session: Session, policy_id: str | None = None, judged: bool | None = None) -> list[dict[str, Any]]:
    rows = session.rows("SELECT a.*, d.seq FROM audits a JOIN decisions d ON d.number = a.decision ORDER BY a.number")
    return [row for row in rows if policy_id in (None, row["policy_id"]) and judged in (None, bool(row["verdict"]))]


def judge(session: Session, same_by_number: Mapping[int, bool | None], notes: Mapping[int, str], actor: str) -> None:
    for number, note in notes.items():
        session.run("UPDATE audits SET notes = $1 WHERE number = $2", note, number)
    for verdict, same in (("same", True), ("different", False), (None, None)):
        session.run(
            f"UPDATE audits SET verdict = $1::TEXT, actor = $2, judged_at = $3 WHERE number {among(4, INT)} "
            "AND verdict IS DISTINCT FROM $1::TEXT",
            verdict,
            actor,
            session.now,
            [number for number, given in same_by_number.items() if given == same],
        )


def human_verdicts(session: Session) -> list[dict[str, Any]]:
    """Oldest first. A correction is about a split record and its old group's first, or about two groups' firsts."""
    corrections = session.rows(
        """SELECT seq, other_seq, same, actor, notes, made_at, 'correction' AS sampling, NULL AS policy_id
        FROM corrections WHERE same IS NOT NULL ORDER BY number"""
    )
    audited = [
        row | {"same": row["verdict"] == "same", "made_at": row["judged_at"], "sampling": "audit"}
        for row in pairs(session, judged=True)
    ]
    return sorted(corrections + audited, key=lambda row: row["made_at"])
