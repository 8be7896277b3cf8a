"""Regroups a store under another policy, keeping every id, verdict and correction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dedupe_lab.core.model import Decision, Match, suggestion_id
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table
from dedupe_lab.matching.items import Item
from dedupe_lab.review.corrections import unused_group_id
from dedupe_lab.store import audits, corrections, decisions, groups, rejects
from dedupe_lab.store.database import Database, Session
from dedupe_lab.store.opinions import StoredOpinions
from dedupe_lab.text.secrets import stored_note
from dedupe_lab.workflows.adoption import adopt, check_model, decided_items, store_engine
from dedupe_lab.workflows.engine import Engine, check_equal_fields
from dedupe_lab.workflows.policies import choose_policy

# The records are judged outside the lock, and again if more arrived meanwhile.
_ATTEMPTS = 3
COLUMNS = ("change", "suggestion_id", "status", "held", "other_suggestion_id", "records", "reason")


@dataclass(frozen=True)
class _Store:
    """The grouping as it stands. Frozen groups neither gain nor lose records; held records do not move."""

    group_of: dict[int, str]
    founder_of: dict[str, int]
    status_of: dict[str, str]
    frozen: set[str]
    held: set[int]


def replay(database: Database, settings: Settings, dry_run: bool, actor: str, notes: str | None = None) -> Table:
    """One row for each part of a group that splits off or joins another, or that would if it were not `held`."""
    stored = store_engine(database, settings)
    engine = Engine(choose_policy(stored.kind, settings, stored.policy), settings, StoredOpinions(database, dry_run))
    check_model(database.name, stored.policy, engine.policy)
    for attempts_left in reversed(range(_ATTEMPTS)):
        items, fresh = _decide(database, engine)
        with database.session(write=not dry_run) as session:
            store = _read(session)
            if len(store.group_of) != len(items):
                if attempts_left:
                    continue
                # A store that is never idle could not be replayed otherwise.
                items, fresh = _decide(database, engine)
            placed = _place(session, store, items, fresh)
            changes = _changes(store, fresh, placed)
            if not dry_run:
                _apply(session, store, fresh, placed, engine.policy.id, actor, stored_note(notes))
                adopt(database, engine, regrouped=True)
                rejects.mark_embedded(session, [item.record.id for item in items if item.refusal])
        break
    return changes


def _decide(database: Database, engine: Engine) -> tuple[list[Item], list[Decision]]:
    items = list(decided_items(database, engine))
    if items:
        check_equal_fields(engine.policy.equal_fields, engine.kind, {n for item in items for n in item.record.metadata})
    return items, engine.decide(items)


def _read(session: Session) -> _Store:
    group_of = dict(session.run("SELECT seq, group_id FROM placements"))
    live = session.run(
        "SELECT group_id, founder_seq, status FROM groups WHERE merged_into IS NULL ORDER BY founder_seq"
    )
    founder_of = {group_id: founder for group_id, founder, _ in live}
    frozen = {group_id for group_id, _, status in live if status != "pending"}
    frozen |= {group_of[seq] for seq in decisions.placed_by_person(session, "split")}
    merged = decisions.placed_by_person(session, "merge")
    whole = frozen | {group_id for group_id, _ in corrections.kept_apart(session)}
    held = merged | {founder_of[group_of[seq]] for seq in merged} | {s for s, g in group_of.items() if g in whole}
    return _Store(group_of, founder_of, {group_id: status for group_id, _, status in live}, frozen, held)


def _clusters(fresh: Sequence[Decision]) -> list[list[int]]:
    clusters = defaultdict(list)
    for decision in fresh:
        clusters[decision.group_id].append(decision.seq)
    return list(clusters.values())


def _place(session: Session, store: _Store, items: Sequence[Item], fresh: Sequence[Decision]) -> dict[int, str]:
    """Each record's group after the replay. An id goes where its first record goes, and the oldest id wins."""
    placed = dict(store.group_of)
    for cluster in _clusters(fresh):
        anchors = dict.fromkeys(store.group_of[seq] for seq in cluster if seq in store.held)
        free = [seq for seq in cluster if store.group_of[seq] not in anchors]
        heirs = [group_id for group_id in anchors if group_id not in store.frozen]
        heirs += [store.group_of[seq] for seq in free if store.founder_of[store.group_of[seq]] == seq]
        if free:
            group_id = heirs[0] if heirs else unused_group_id(session, items[free[0] - 1].record)
            placed.update(dict.fromkeys(free, group_id))
    return placed


def _changes(store: _Store, fresh: Sequence[Decision], placed: dict[int, str]) -> Table:
    home = {group_id: fresh[founder - 1].group_id for group_id, founder in store.founder_of.items()}
    parts: dict[tuple[str, str, str | None, bool], list[Decision]] = defaultdict(list)
    for cluster in _clusters(fresh):
        first = placed[cluster[0]]
        for seq in cluster:
            old, new, decision = store.group_of[seq], placed[seq], fresh[seq - 1]
            if new != old:
                parts["join" if new in store.founder_of else "split", old, new, False].append(decision)
            elif new != first:
                parts["join", old, first, True].append(decision)
            elif decision.group_id != home[old]:
                parts["split", old, None, True].append(decision)
    rows = []
    for (change, old, other, held), moved in parts.items():
        rows.append(
            {
                "change": change,
                "suggestion_id": suggestion_id(old),
                "status": store.status_of[old],
                "held": _why_held(store, old, other) if held else None,
                "other_suggestion_id": other and suggestion_id(other),
                "records": [decision.record_id for decision in moved],
                "reason": moved[0].reason,
            }
        )
    return Table.of(rows, COLUMNS)


def _why_held(store: _Store, *group_ids: str | None) -> str:
    decided = [group_id for group_id in group_ids if group_id and store.status_of.get(group_id, "pending") != "pending"]
    verdicts = (f"{suggestion_id(group_id)} is {store.status_of[group_id]}" for group_id in decided)
    return ", ".join(verdicts) or "a person's correction stands"


def _apply(
    session: Session,
    store: _Store,
    fresh: Sequence[Decision],
    placed: dict[int, str],
    policy_id: str,
    actor: str,
    notes: str | None,
) -> None:
    rehomed = [_rehomed(decision, placed) for decision in fresh]
    known, moved = set(store.founder_of), []
    for decision in rehomed:
        if decision.group_id != store.group_of[decision.seq]:
            moved.append(replace(decision, outcome="merged" if decision.group_id in known else "created"))
            known.add(decision.group_id)
    decisions.record(session, moved, "replay", policy_id, actor, notes)
    groups.redirect(
        session, {old: placed[founder] for old, founder in store.founder_of.items() if placed[founder] != old}
    )
    groups.follow_records(session)
    audits.confirm(session, [decision.seq for decision in rehomed if decision.match], policy_id)
    # A person has already said that a split-off record is no duplicate.
    judged = decisions.placed_by_person(session, "split")
    session.run("DELETE FROM links")
    session.insert("links", [row for d in rehomed if d.seq not in judged for row in decisions.link_rows(d)])
    corrections.drop_dismissed_links(session)


def _rehomed(decision: Decision, placed: dict[int, str]) -> Decision:
    """The decision in the store's ids.

    A match that a verdict or correction keeps apart becomes a possible duplicate.
    """

    def renamed(match: Match) -> Match:
        return replace(match, group_id=placed[match.seq])

    group_id, reason = placed[decision.seq], decision.reason
    match = renamed(decision.match) if decision.match else None
    links = [renamed(link) for link in decision.links]
    if match and match.group_id != group_id:
        reason = f"matches {match.record_id}, whose group {match.group_id} a verdict or correction holds as it is"
        links = [match]
        match = None
    return replace(
        decision,
        group_id=group_id,
        reason=reason,
        match=match,
        runner_up=renamed(decision.runner_up) if decision.runner_up else None,
        links=tuple(link for link in links if link.group_id != group_id),
        joins=(),
    )
