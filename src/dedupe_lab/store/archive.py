"""The store as the archive of the candidates stage."""

import uuid
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from dedupe_lab.core.model import Record
from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.kinds.base import Kind, Profile
from dedupe_lab.matching.archive import Member
from dedupe_lab.matching.exact import Labelled
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.joins import MOST_PAIRS
from dedupe_lab.matching.parsing import parse_record, required_fields
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.scored import Groups
from dedupe_lab.store import records
from dedupe_lab.store.database import Database, Session, among
from dedupe_lab.store.duck import DuckDatabase
from dedupe_lab.store.local_index import LocalIndex
from dedupe_lab.store.schema import INT
from dedupe_lab.store.server_index import ServerIndex

# Parsing a record again costs more than comparing it, so recent members stay in memory.
_ITEMS_KEPT = 60_000


class _StoredItem(Item):
    """Most candidates are too far off to be compared, so one is parsed only when it is read."""

    def __init__(self, row: records.Row, vector: bytes, unread: int, kind: Kind[Any], policy: Policy) -> None:
        self.seq, self.vector, self.unread = row[0], np.frombuffer(vector, dtype=np.float32), unread
        self._row, self._kind, self._policy = row, kind, policy

    @cached_property
    def record(self) -> Record:  # type: ignore[override]
        return records.as_record(self._row, self._kind)

    @cached_property
    def profile(self) -> Profile[Any]:  # type: ignore[override]
        return parse_record(self.record, self._kind, self._policy)

    @cached_property
    def required(self) -> Mapping[str, str]:
        """A record of another failure type or tenant is told apart with no parsing."""
        if self._policy.deciding_patterns:
            return self.profile.required
        return required_fields(self.record, self._kind, self._policy)


class StoreArchive:
    """Call `add` inside the write session that also stores the decisions. Drop the archive if that session fails."""

    def __init__(self, database: Database, kind: Kind[Any], policy: Policy) -> None:
        self._database, self._kind, self._policy = database, kind, policy
        self._items: OrderedDict[int, Item] = OrderedDict()
        share = partial(_share_vectors, self._items)
        self.index = LocalIndex(database, share) if isinstance(database, DuckDatabase) else ServerIndex(database)

    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        return self.index.nearest(vectors, count, floor)

    def search_ahead(self, coming: Callable[[], Iterable[Vectors]], members: Sequence[Member]) -> None:
        """Start the next batch's search, while the batch that adds these members is decided."""
        indexed = [member.item for member in members if member.indexed]
        expected = Labelled().plus([item.seq for item in indexed], np.array([item.vector for item in indexed]))
        self.index.search_ahead(coming, self._policy.candidates, expected)

    def filed_under(self, keys: Collection[int], count: int) -> dict[int, list[int]]:
        with self._database.session() as session:
            rows = session.by_key().run(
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
            return self._load_items(session.by_key(), set(seqs))

    def groups_of(self, items: Mapping[int, Item]) -> tuple[Groups, dict[int, Item]]:
        """The groups of these members, and the members together with their groups' first records."""
        with self._database.session() as session:
            keyed, groups = session.by_key(), Groups()
            for seq, group_id, founder, status in keyed.run(
                f"""SELECT p.seq, p.group_id, g.founder_seq, g.status
                FROM placements p JOIN groups g ON g.group_id = p.group_id WHERE p.seq {among(1, INT)}""",
                list(items),
            ):
                groups.group_of[seq], groups.founder_of[group_id] = group_id, founder
                if status != "pending":
                    groups.held.add(group_id)
            corrected = "SELECT group_id FROM placements WHERE seq IN (SELECT seq FROM corrections)"
            groups.held.update(keyed.column(corrected))
            known = {**items, **self._load_items(keyed, {*groups.founder_of.values()} - items.keys())}
            # A first record that is no member, such as the twin of one, is stood in for by the group's oldest member.
            if lacking := [group_id for group_id, founder in groups.founder_of.items() if founder not in known]:
                oldest = keyed.run(
                    f"""SELECT group_id, min(p.seq) FROM placements p JOIN members m ON m.seq = p.seq
                    WHERE group_id {among(1)} GROUP BY group_id""",
                    lacking,
                )
                groups.founder_of.update(oldest)
                known |= self._load_items(keyed, {seq for _, seq in oldest})
        return groups, known

    def members_of(self, group_ids: Collection[str]) -> dict[str, list[Item]]:
        members: dict[str, list[Item]] = {group_id: [] for group_id in group_ids}
        if not members:
            return members
        with self._database.session() as session:
            rows = session.by_key().run(
                f"""SELECT group_id, seq FROM (
                    SELECT group_id, p.seq, row_number() OVER (PARTITION BY group_id ORDER BY p.seq) AS place
                    FROM placements p JOIN members m ON m.seq = p.seq WHERE group_id {among(1)}
                ) ranked WHERE place <= $2 ORDER BY seq""",
                list(members),
                MOST_PAIRS + 1,
            )
            items = self._load_items(session.by_key(), {seq for _, seq in rows})
        for group_id, seq in rows:
            members[group_id].append(items[seq])
        return members

    def _load_items(self, keyed: Session, seqs: set[int]) -> dict[int, Item]:
        items = {seq: self._items[seq] for seq in seqs if seq in self._items}
        if missing := seqs - items.keys():
            for row in keyed.run(
                f"""SELECT r.{records.COLUMNS}, vector, unread FROM members m JOIN records r ON r.seq = m.seq
                WHERE m.seq {among(1, INT)}""",
                list(missing),
            ):
                items[row[0]] = _StoredItem(row[:-2], row[-2], row[-1], self._kind, self._policy)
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


def _share_vectors(items: Mapping[int, Item], seqs: Sequence[int], vectors: Vectors) -> None:
    """The items let go of their own copies of what the index holds."""
    for seq, vector in zip(seqs, vectors, strict=True):
        if seq in items:
            items[seq].vector = vector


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
