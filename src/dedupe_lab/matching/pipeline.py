"""Runs the stages in order, for ingest, `deduplicate`, `duplicates`, reuse, replay and evaluation alike."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.model import Decision, Evidence, new_group_id
from dedupe_lab.core.settings import FAST_MODEL
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.link_odds import FAST_PROSE, TUNED_PROSE, LinkOdds
from dedupe_lab.matching.archive import MemoryArchive
from dedupe_lab.matching.candidates import CandidateSearch, Shortlist
from dedupe_lab.matching.grouping import group
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.joins import MOST_PAIRS, as_they_stand, with_moves
from dedupe_lab.matching.judges import Judges, Pair
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.scored import Arrival, Candidates, Groups, Scored, SecondLooks, Seqs

BATCH = 1000

# The distinct records of each group. Past `MOST_PAIRS` of them, one more is enough.
MembersOf = Callable[[Collection[str]], Mapping[str, Sequence[Item]]]


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, BATCH)):
        yield batch


def find_candidates(items: Iterable[Item], policy: Policy) -> Iterator[list[Shortlist]]:
    """The shortlists of records that stay in memory, a batch at a time."""
    archive = MemoryArchive()
    for batch in in_batches(items):
        shortlists, members = CandidateSearch(batch, policy, archive).run()
        archive.add(members)
        yield shortlists


def judge(shortlists: Sequence[Shortlist], judges: Judges, policy: Policy) -> list[Arrival]:
    """Where a score is the cosine, the rules read only the pairs that turn out to matter."""
    by_meaning = judges.kind.relies_on_vectors and policy.rule == "guarded"
    by_centre = by_meaning and not (policy.scorer or policy.adapter)
    can_wait = policy.rule == "cosine" or (by_centre and judges.kind.scores_by_cosine)
    judged = [] if can_wait else [one for one in shortlists if not one.exact]
    found = iter(judges.score([Pair(one.item, *other) for one in judged for other in one.candidates], policy))

    def read(shortlist: Shortlist, place: int) -> Scored:
        other, cosine = shortlist.candidates[place]
        return Scored(other.seq, other.record.id, judges.read(shortlist.item, other, cosine))

    def first_signals(shortlist: Shortlist, place: int) -> Iterable[tuple[str, float]]:
        ours, theirs = shortlist.item, shortlist.candidates[place][0]
        # Records that can never merge are told apart with no parsing.
        is_open = ours.required == theirs.required
        return judges.kind.first_signals(ours.profile.features, theirs.profile.features) if is_open else ()

    arrivals = []
    for shortlist in shortlists:
        item, listed = shortlist.item, shortlist.candidates
        if shortlist.exact:
            [(twin, cosine)] = listed
            basis = judges.kind.twins if shortlist.exact == "twin" else "a copy of a record that a person placed"
            candidates = Candidates.of([Scored(twin.seq, twin.record.id, Evidence(cosine, 1.0, basis=basis))])
        elif can_wait:
            seqs, cosines = [other.seq for other, _ in listed], [cosine for _, cosine in listed]
            glance = partial(_unjudged, shortlist)
            candidates = (
                Candidates(seqs, cosines, glance, glance)
                if policy.rule == "cosine"
                else Candidates(seqs, cosines, partial(read, shortlist), glance, partial(first_signals, shortlist))
            )
        else:
            candidates = Candidates.of([Scored(other.seq, other.record.id, next(found)) for other, _ in listed])
        vectors = [(other.vector, cosine) for other, cosine in listed] if by_centre and len(listed) > 1 else ()
        arrivals.append(Arrival(_alone(item), candidates, bool(shortlist.exact), item.placeholder, vectors, by_meaning))
    return arrivals


def _unjudged(shortlist: Shortlist, place: int) -> Scored:
    other, cosine = shortlist.candidates[place]
    return Scored(other.seq, other.record.id, Evidence(cosine, cosine))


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


def _link_odds(kind: Kind[Any], policy: Policy) -> LinkOdds:
    if policy.model == FAST_MODEL and kind.defaults.is_tuned:
        return FAST_PROSE
    return TUNED_PROSE if policy.adapter else kind.defaults.link_odds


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
    odds = _link_odds(judges.kind, policy)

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
    batches: Iterator[Sequence[Arrival]], by_seq: Mapping[int, Item], judges: Judges, policy: Policy
) -> list[Decision]:
    """`by_seq` must hold a batch's items by the time that the batch is given."""
    groups = Groups()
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


def decide(items: Iterable[Item], judges: Judges, policy: Policy) -> list[Decision]:
    """Each record's latest decision after an ingest into an empty store. Only the evidence that it cites is kept."""
    by_seq: dict[int, Item] = {}
    kept = (by_seq.setdefault(item.seq, item) for item in items)
    batches = (judge(shortlists, judges.fresh(), policy) for shortlists in find_candidates(kept, policy))
    return settle_all(batches, by_seq, judges, policy)
