"""Runs the stages in order, for ingest, `deduplicate`, `duplicates`, reuse, replay and evaluation alike."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.model import Decision, Evidence, new_group_id
from dedupe_lab.kinds.link_odds import TUNED_PROSE
from dedupe_lab.matching.archive import MemoryArchive
from dedupe_lab.matching.candidates import CandidateSearch, Shortlist
from dedupe_lab.matching.grouping import group
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.joins import MOST_PAIRS, as_they_stand, with_moves
from dedupe_lab.matching.judges import Judges, Pair
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.scored import Arrival, Groups, Scored, SecondLooks, Seqs

BATCH = 1000

# The distinct records of each group. Past `MOST_PAIRS` of them, one more is enough.
MembersOf = Callable[[Collection[str]], Mapping[str, Sequence[Item]]]


def find_candidates(items: Sequence[Item], policy: Policy) -> Iterator[list[Shortlist]]:
    """The shortlists of records that are all in memory, a batch at a time."""
    archive = MemoryArchive()
    for start in range(0, len(items), BATCH):
        shortlists, members = CandidateSearch(items[start : start + BATCH], policy, archive).run()
        archive.add(members)
        yield shortlists


def judge(shortlists: Sequence[Shortlist], judges: Judges, policy: Policy) -> list[Arrival]:
    pairs = [Pair(one.item, *candidate) for one in shortlists if not one.exact for candidate in one.candidates]
    found = iter(judges.score(pairs, policy))
    by_meaning = judges.kind.relies_on_vectors and policy.rule == "guarded"
    by_centre = by_meaning and not (policy.scorer or policy.adapter)
    arrivals = []
    for shortlist in shortlists:
        item, basis = shortlist.item, judges.kind.twins
        if shortlist.exact == "copy":
            basis = "a copy of a record that a person placed"
        scored = [
            Scored(other.seq, other.record.id, Evidence(cosine, 1.0, basis=basis) if shortlist.exact else next(found))
            for other, cosine in shortlist.candidates
        ]
        cosines = _cosines_among(shortlist) if by_centre and len(scored) > 1 else ()
        arrivals.append(Arrival(_alone(item), scored, bool(shortlist.exact), item.placeholder, cosines, by_meaning))
    return arrivals


def _cosines_among(shortlist: Shortlist) -> list[list[float]]:
    vectors = np.array([other.vector for other, _ in shortlist.candidates], dtype=np.float64)
    cosines: list[list[float]] = (vectors @ vectors.T).tolist()
    return cosines


def _alone(item: Item) -> Decision:
    record = item.record
    return Decision(
        item.seq,
        record.id,
        record.revision,
        "created",
        new_group_id(record),
        reason=item.refusal or "",
        text=item.profile.text,
        unread_characters=item.unread,
    )


def settle(
    arrivals: Sequence[Arrival],
    earlier: Groups,
    items: Mapping[int, Item],
    members_of: MembersOf,
    judges: Judges,
    policy: Policy,
) -> tuple[list[Decision], ServiceUnavailable | None]:
    """Group, and find out what grouping asks for, until it asks for nothing.

    `items` holds the arrivals, their candidates, and the first records of the candidates' groups. If the user's judge
    fails, the decisions stop before the first record that needs it.
    """
    loaded: dict[int, Item] = {}
    looks, outage = SecondLooks(), None
    odds = TUNED_PROSE if policy.adapter else judges.kind.defaults.link_odds

    def pairs(wanted: Sequence[Seqs]) -> list[Pair]:
        return [Pair.of(*(loaded.get(seq) or items[seq] for seq in seqs)) for seqs in wanted]

    while True:
        grouped = group(arrivals, earlier, looks, policy, odds)
        if grouped.pairs_wanted or grouped.members_wanted:
            for group_id, members in members_of(set(grouped.members_wanted)).items():
                looks.members[group_id] = [member.seq for member in members]
                loaded.update((member.seq, member) for member in members)
            wanted = pairs(list(dict.fromkeys(grouped.pairs_wanted)))
            for (ours, theirs, _), evidence in zip(wanted, judges.score(wanted, policy), strict=True):
                looks.pairs[ours.seq, theirs.seq] = Scored(theirs.seq, theirs.record.id, evidence)
        elif policy.verifier and grouped.agreements_wanted:
            agreed = judges.verify(pairs(grouped.agreements_wanted), policy.verifier.model)
            looks.agreements.update(zip(grouped.agreements_wanted, agreed, strict=True))
        elif not grouped.opinions_wanted:
            return grouped.decisions, None
        else:
            # Some questions rest on groups that other answers will change, so known answers go in before any call.
            questions = pairs(grouped.opinions_wanted)
            if not any(opinions := judges.recall(questions)):
                if outage:
                    return grouped.decisions[: grouped.not_waiting], outage
                opinions, outage = judges.consult(questions)
            answered = zip(grouped.opinions_wanted, opinions, strict=True)
            looks.opinions.update((seqs, opinion) for seqs, opinion in answered if opinion)


def settle_all(
    batches: Iterator[Sequence[Arrival]], items: Sequence[Item], judges: Judges, policy: Policy
) -> list[Decision]:
    by_seq, groups = {item.seq: item for item in items}, Groups()
    placed: dict[str, list[Decision]] = {}
    twins: set[int] = set()

    def members_of(group_ids: Collection[str]) -> dict[str, list[Item]]:
        return {
            group_id: [by_seq[one.seq] for one in placed[group_id] if one.seq not in twins][: MOST_PAIRS + 1]
            for group_id in group_ids
        }

    for arrivals in batches:
        decided, outage = settle(arrivals, groups, by_seq, members_of, judges, policy)
        if outage:
            raise outage
        twins.update(arrival.alone.seq for arrival in arrivals if arrival.is_twin)
        for decision in with_moves(decided, placed):
            groups.group_of[decision.seq] = decision.group_id
            groups.founder_of.setdefault(decision.group_id, decision.seq)
    return as_they_stand(placed)


def decide(items: Sequence[Item], judges: Judges, policy: Policy) -> list[Decision]:
    """Each record's latest decision after an ingest into an empty store. Only the evidence that it cites is kept."""
    batches = (judge(shortlists, judges.fresh(), policy) for shortlists in find_candidates(items, policy))
    return settle_all(batches, items, judges, policy)
