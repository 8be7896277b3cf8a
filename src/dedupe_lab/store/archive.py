"""The store as the archive of the candidates stage."""

import uuid
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.kinds.base import Kind
from dedupe_lab.matching.archive import Member
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.joins import MOST_PAIRS
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.scored import Groups
from dedupe_lab.store import records
from dedupe_lab.store.database import Database, Session, among
from dedupe_lab.store.duck import DuckDatabase
from dedupe_lab.store.local_index import LocalIndex
from dedupe_lab.store.schema import INT
from dedupe_lab.store.server_index import ServerIndex

# Reading a record's features again costs more than comparing them, so recent members stay in memory.
_ITEMS_KEPT = 100_000


class StoreArchive:
    """Call `add` inside the write session that also stores the decisions. Drop the archive if that session fails."""

    def __init__(self, database: Database, kind: Kind[Any], policy: Policy) -> None:
        self._database, self._kind, self._policy = database, kind, policy
        self.index = LocalIndex(database) if isinstance(database, DuckDatabase) else ServerIndex(database)
        self._items: OrderedDict[int, Item] = OrderedDict()

    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        return self.index.nearest(vectors, count, floor) if len(vectors) else []

    def filed_under(self, keys: Collection[int], count: int) -> dict[int, list[int]]:
        with self._database.session() as session:
            rows = session.run(
                f"""SELECT key, seq FROM (
                    SELECT key, seq, row_number() OVER (PARTITION BY key ORDER BY seq DESC) AS age
                    FROM member_keys WHERE key {among(1, INT)}
                ) filed WHERE age <= $2 ORDER BY seq""",
                list(keys),
                count,
            )
        filed = defaultdict(list)
        for key, seq in rows:
            filed[key].append(seq)
        return filed

    def load(self, seqs: Collection[int]) -> dict[int, Item]:
        with self._database.session() as session:
            return self._load_items(session, set(seqs))

    def groups_of(self, seqs: Collection[int]) -> tuple[Groups, dict[int, Item]]:
        """The groups of these members, and the members together with their groups' first records."""
        with self._database.session() as session:
            group_of = dict(session.run(f"SELECT seq, group_id FROM placements WHERE seq {among(1, INT)}", list(seqs)))
            founder_of = dict(
                session.run(
                    f"SELECT group_id, founder_seq FROM groups WHERE group_id {among(1)}", list({*group_of.values()})
                )
            )
            items = self._load_items(session, {*seqs, *founder_of.values()})
            # A first record that is no member, such as the twin of one, is stood in for by the group's oldest member.
            if lacking := [group_id for group_id, founder in founder_of.items() if founder not in items]:
                founder_of.update(
                    session.run(
                        f"""SELECT group_id, min(p.seq) FROM placements p JOIN members m ON m.seq = p.seq
                        WHERE group_id {among(1)} GROUP BY group_id""",
                        lacking,
                    )
                )
                items |= self._load_items(session, set(founder_of.values()))
            held = session.column(
                f"""SELECT group_id FROM groups WHERE group_id {among(1)} AND (status <> 'pending' OR group_id IN (
                    SELECT p.group_id FROM corrections c JOIN placements p ON p.seq = c.seq
                ))""",
                list(founder_of),
            )
        return Groups(group_of, founder_of, set(held)), items

    def members_of(self, group_ids: Collection[str]) -> dict[str, list[Item]]:
        members: dict[str, list[Item]] = {group_id: [] for group_id in group_ids}
        if not members:
            return members
        with self._database.session() as session:
            rows = session.run(
                f"""SELECT group_id, seq FROM (
                    SELECT group_id, p.seq, row_number() OVER (PARTITION BY group_id ORDER BY p.seq) AS place
                    FROM placements p JOIN members m ON m.seq = p.seq WHERE group_id {among(1)}
                ) ranked WHERE place <= $2 ORDER BY seq""",
                list(members),
                MOST_PAIRS + 1,
            )
            items = self._load_items(session, {seq for _, seq in rows})
        for group_id, seq in rows:
            members[group_id].append(items[seq])
        return members

    def _load_items(self, session: Session, seqs: set[int]) -> dict[int, Item]:
        items = {seq: self._items[seq] for seq in seqs if seq in self._items}
        if missing := seqs - items.keys():
            found = records.by_seq(session, self._kind.name, missing)
            stored = session.run(f"SELECT seq, vector, unread FROM members WHERE seq {among(1, INT)}", list(missing))
            for seq, vector, unread in stored:
                profile = parse_record(found[seq], self._kind, self._policy)
                items[seq] = Item(seq, found[seq], profile, np.frombuffer(vector, dtype=np.float32), unread)
        self._keep(items.values())
        return items

    def _keep(self, items: Collection[Item]) -> None:
        for item in items:
            self._items[item.seq] = item
            self._items.move_to_end(item.seq)
        while len(self._items) > _ITEMS_KEPT:
            self._items.popitem(last=False)

    def add(self, members: Sequence[Member]) -> None:
        with self._database.session(write=True) as session:
            add_members(session, members)
        self._keep([member.item for member in members])


def add_members(session: Session, members: Sequence[Member]) -> None:
    rows = [
        {"seq": m.item.seq, "vector": m.item.vector.tobytes(), "unread": m.item.unread, "indexed": m.indexed}
        for m in members
    ]
    session.append("members", rows)
    session.insert("member_keys", [{"seq": m.item.seq, "key": key} for m in members for key in m.keys])


def file_member(session: Session, member: Member) -> None:
    """Add a member, or only its new keys if it is one already."""
    seq = member.item.seq
    filed = set(session.column("SELECT key FROM member_keys WHERE seq = $1", seq))
    if filed:
        session.insert("member_keys", [{"seq": seq, "key": key} for key in member.keys if key not in filed])
    else:
        add_members(session, [member])


def clear_members(session: Session) -> None:
    """The new generation tells every process that its index is out of date."""
    session.run("DELETE FROM members")
    session.run("DELETE FROM member_keys")
    session.set_meta("generation", uuid.uuid4().hex)


def stored_dimensions(session: Session) -> int | None:
    vector = session.value("SELECT vector FROM members WHERE number = 1")
    return len(vector) // 4 if vector else None
