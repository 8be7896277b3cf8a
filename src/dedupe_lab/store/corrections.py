"""What people have said of pairs of records: by a split, by a merge, or by marking two groups as different."""

from collections.abc import Collection
from typing import Any, Literal

from dedupe_lab.store.database import Session, among
from dedupe_lab.store.schema import INT, TEXT

Action = Literal["split", "merge", "different"]

_PLACED = "corrections c JOIN placements a ON a.seq = c.seq JOIN placements b ON b.seq = c.other_seq"


def add(session: Session, action: Action, seq: int, other_seq: int, actor: str, notes: str | None) -> None:
    row = {"action": action, "seq": seq, "other_seq": other_seq, "same": action == "merge"}
    session.append("corrections", [row | {"actor": actor, "notes": notes, "made_at": session.now}])


def kept_apart(session: Session) -> set[tuple[str, str]]:
    """The pairs of groups that a person marked as different, in both orders and under today's ids."""
    if not session.value("SELECT count(*) FROM corrections WHERE action = 'different'"):
        return set()
    pairs = session.run(
        f"SELECT a.group_id, b.group_id FROM {_PLACED} WHERE c.action = 'different' AND a.group_id <> b.group_id"
    )
    return {*pairs, *(pair[::-1] for pair in pairs)}


def drop_dismissed_links(session: Session) -> None:
    """A merge or a replay can link two such groups again."""
    if pairs := kept_apart(session):
        session.run(
            f"""DELETE FROM links USING (SELECT unnest($1::{TEXT}[]) AS one, unnest($2::{TEXT}[]) AS other) p
            WHERE links.group_id = p.one AND links.other_group_id = p.other""",
            *map(list, zip(*pairs, strict=True)),
        )


def marks_among(session: Session, group_ids: set[str]) -> list[dict[str, Any]]:
    """The corrections that marked two of these groups as different."""
    made = [row for row in about(session, group_ids) if row["action"] == "different"] if len(group_ids) > 1 else []
    return [row for row in made if len({row["group_id"], row["other_group_id"]} & group_ids) == 2]


def hand_marks_on(session: Session, leaving: int, staying: int) -> None:
    """A mark is about two groups, so it stays with one whose marked record is split off. That makes no new label."""
    marks = session.stored_rows(
        "SELECT * FROM corrections WHERE action = 'different' AND $1 IN (seq, other_seq)", leaving
    )
    ends = ("seq", "other_seq")
    session.append(
        "corrections", [row | {end: staying for end in ends if row[end] == leaving} | {"same": None} for row in marks]
    )


def about(session: Session, group_ids: Collection[str], after: int = 0) -> list[dict[str, Any]]:
    """The corrections past the number `after` that name a record of these groups, oldest first."""
    if session.last_number("corrections") <= after:
        return []
    rows = session.rows(
        f"""SELECT c.*, a.group_id, b.group_id AS other_group_id FROM {_PLACED}
        WHERE c.number > $2 AND (a.group_id {among(1)} OR b.group_id {among(1)}) ORDER BY c.number""",
        list(group_ids),
        after,
    )
    seqs = [row["seq"] for row in rows]
    ids = dict(session.run(f"SELECT seq, record_id FROM records WHERE seq {among(1, INT)}", seqs)) if seqs else {}
    return [row | {"record_id": ids[row["seq"]]} for row in rows]
