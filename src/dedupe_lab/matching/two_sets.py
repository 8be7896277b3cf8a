"""Decides the records of one set against another, and compares nothing within either."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dedupe_lab.core.model import Decision, Record, new_group_id
from dedupe_lab.matching.archive import Member, MemoryArchive
from dedupe_lab.matching.candidates import CandidateSearch
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.judges import Judges
from dedupe_lab.matching.pipeline import in_batches, judge, settle
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.scored import Groups
from dedupe_lab.matching.twins import keys_of


def decide_against(items: Iterable[Item], others: Sequence[Item], judges: Judges, policy: Policy) -> list[Decision]:
    """Each of the `others` is a group of its own, which a record may merge with. Their `seq` are the lower ones."""
    archive, known = MemoryArchive(), {other.seq: other for other in others}
    archive.add(_members(others))
    group_of = {other.seq: new_group_id(other.record) for other in others}
    groups = Groups(group_of, {group_id: seq for seq, group_id in group_of.items()})
    decisions = []
    for batch in in_batches(items):
        shortlists, _ = CandidateSearch(batch, policy, archive).run(within_batch=False)
        arrivals = [
            replace(arrival, alone=_apart_from(groups, arrival.alone, item.record), may_join_groups=False)
            for arrival, item in zip(judge(shortlists, judges.fresh(), policy), batch, strict=True)
        ]
        known.update((item.seq, item) for item in batch)
        decided, outage = settle(arrivals, groups, known, lambda _: {}, judges, policy)
        if outage:
            raise outage
        decisions += decided
    return decisions


def _apart_from(groups: Groups, alone: Decision, record: Record) -> Decision:
    """A record may have the key of one in the other set, and still not merge with it."""
    return replace(alone, group_id=new_group_id(record, 1)) if alone.group_id in groups.founder_of else alone


def _members(items: Sequence[Item]) -> list[Member]:
    """Of twins, the first stands for all."""
    members = []
    seen: set[int] = set()
    for item in (item for item in items if not item.placeholder):
        if (keys := keys_of(item)).fingerprint not in seen:
            members.append(Member(item, keys.filed, keys.text not in seen))
            seen.update((keys.fingerprint, keys.text))
    return members
