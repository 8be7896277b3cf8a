"""A store's policy: it is remembered, and changes only when the store is told to change it."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError, StoreError
from dedupe_lab.core.logs import log
from dedupe_lab.core.messages import either, option
from dedupe_lab.core.settings import BUILTIN_POLICIES, OWN_RULES, Settings
from dedupe_lab.embedding.adapters import is_shipped
from dedupe_lab.embedding.identity import model_checksum
from dedupe_lab.embedding.own import OWN_PREFIX
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import kind_named
from dedupe_lab.matching.archive import Member
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.twins import keys_of
from dedupe_lab.store import decisions, policies, records
from dedupe_lab.store.archive import add_members, clear_members
from dedupe_lab.store.database import Database, Session
from dedupe_lab.store.location import open_at
from dedupe_lab.store.opinions import StoredOpinions
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.policies import choose_policy, with_default_adapter

_PAGE = 2000


OUTDATED = (
    "The store last decided under earlier rules. Its next decisions get a new policy id, which this audit does not "
    "cover."
)


def store_location(settings: Settings) -> str:
    if not settings.store:
        raise InputError(
            f"name a store with {option('store', 'FILE')}, DEDUPE_LAB_STORE, or `store` in dedupe-lab.toml"
        )
    return settings.store


def open_database(settings: Settings, create: bool = False) -> Database:
    return open_at(store_location(settings), settings.lock_timeout, create)


def store_engine(database: Database, settings: Settings) -> Engine:
    with database.session() as session:
        policy = policies.current(session)
    if policy is None:
        raise StoreError(f"{database.name} holds no records yet")
    return Engine(policy, settings, StoredOpinions(database))


def settle_policy(database: Database, kind: Kind[Any], settings: Settings, switch: bool = False) -> Engine:
    """The engine that the store decides with from here on. Stops if the settings ask for another without `switch`."""
    with database.session() as session:
        engine, changes = _wanted_engine(session, database, kind, settings, switch)
    if changes:
        warm(database, engine)
        with database.session(write=True) as session:
            # Another process may have been first.
            engine, _ = _wanted_engine(session, database, kind, settings, switch)
            _tell_of_new_rules(session, database.name, engine.policy)
            adopt(database, engine)
    return engine


def is_outdated(stored: Policy) -> bool:
    """True if the store's next decision will carry another policy id, though nobody asked for one."""
    checksum = stored.model_checksum or model_checksum(stored.model)
    return stored.as_run(kind_named(stored.kind), checksum).id != stored.id


def _tell_of_new_rules(session: Session, name: str, policy: Policy) -> None:
    """Once, since the store holds the new policy from here on."""
    stored = policies.current(session)
    if not (stored and stored.kind == policy.kind and is_outdated(stored)):
        return
    message = (
        f"The matching rules, or how the model is identified, changed since {name} last decided. Earlier decisions "
        f"stay as they are, new ones carry the policy id {policy.id}, and an audit or bound of {stored.id} does not "
        "hold for them."
    )
    if session.last_number("decisions"):
        message += " To preview a regrouping, run: " + either(
            f"dedupe-lab store replay --dry-run --store {shlex.quote(name)}",
            f"open_store({name!r}).replay(dry_run=True)",
        )
    log.warning("rules_changed", message=message)


def _wanted_engine(
    session: Session, database: Database, kind: Kind[Any], settings: Settings, switch: bool
) -> tuple[Engine, bool]:
    name, stored = database.name, policies.current(session)
    if stored and stored.kind != kind.name:
        if session.last_number("records") or session.last_number("failures"):
            raise InputError(
                f"{name} holds {stored.kind} records, and these are {kind.name}; use a store for each kind"
            )
        stored = None
    wanted = choose_policy(kind, settings, stored)
    has_decided = session.last_number("decisions") or session.last_number("lookups")
    if stored and has_decided:
        check_model(name, stored, wanted)
    if stored and _same_choice(wanted, kept := stored.as_run(kind, wanted.model_checksum)):
        wanted = kept
    elif stored and has_decided and not switch:
        differing = [
            name for name in (*OWN_RULES, "adapter", "judge") if getattr(wanted, name) != getattr(stored, name)
        ]
        alike = f" with a change to its {', '.join(differing) or 'settings'}" if wanted.label == stored.label else ""
        raise InputError(
            f"{name} decides with {stored.label}, not {wanted.label}{alike}. Leave the policy out to keep the "
            f"store's, add {option('switch_policy', True)} to use the new one from here on, or regroup with "
            + either("`store replay`", "`Store.replay`")
        )
    engine = Engine(wanted, settings, StoredOpinions(database))
    return engine, wanted != stored or session.meta().get("derivation") != engine.derivation


def check_model(name: str, stored: Policy, wanted: Policy) -> None:
    if wanted.model != stored.model:
        is_object = wanted.model.startswith(OWN_PREFIX)
        call = f"open_store(STORE).reindex({'encoder' if is_object else repr(wanted.model)})"
        how = either(f"dedupe-lab store reindex --model {wanted.model}", call)
        raise StoreError(
            f"{name} holds vectors of {stored.model}, not {wanted.model}. Leave the model out, or change it with "
            f"`{how}`"
        )
    if stored.model_checksum not in (None, wanted.model_checksum):
        change = "changed" if Path(wanted.model).exists() else "gone"
        raise StoreError(
            f"{wanted.model} has {change} since {name} was embedded with it. Restore it, or run "
            "`dedupe-lab store reindex`"
        )


def _same_choice(wanted: Policy, stored: Policy) -> bool:
    """`--policy guarded` still means the store's own after a release has changed that policy's inner defaults."""
    chosen = ("name", "model", "adapter", "threshold", "text_version", "scorer", "verifier", "judge", *OWN_RULES)
    builtin = wanted.name in BUILTIN_POLICIES and all(getattr(wanted, name) == getattr(stored, name) for name in chosen)
    return builtin or wanted.id == stored.id


def decided_items(database: Database, engine: Engine) -> Iterator[Item]:
    after = 0
    while True:
        with database.session() as session:
            through = min(after + _PAGE, records.decided_through(session))
            page = records.between(session, engine.kind.name, after, through)
        if not page:
            return
        yield from engine.prepare(page)
        after = through


def warm(database: Database, engine: Engine) -> None:
    """Fill the embedding cache before the store is locked."""
    with database.session() as session:
        if session.meta().get("derivation") == engine.derivation:
            return
    for _ in decided_items(database, engine):
        continue


def adopt(database: Database, engine: Engine, regrouped: bool = False) -> None:
    """Make the engine's policy the store's. Groups, lineage and history stay; vectors and keys follow the policy."""
    with database.session(write=True) as session:
        policies.adopt(session, engine.policy)
        if session.meta().get("derivation") == engine.derivation and not regrouped:
            return
        session.set_meta("derivation", engine.derivation)
        clear_members(session)
        page: list[Member] = []
        for member in _members(database, session, engine):
            page.append(member)
            if len(page) == _PAGE:
                add_members(session, page)
                page = []
        add_members(session, page)


def _members(database: Database, session: Session, engine: Engine) -> Iterator[Member]:
    split, merged = (decisions.placed_by_person(session, action) for action in ("split", "merge"))
    founders = {
        seq
        for seq, absorbed in session.run("SELECT founder_seq, merged_into IS NOT NULL FROM groups")
        if seq in merged or not absorbed
    }
    seen: set[int] = set()
    for item in decided_items(database, engine):
        keys = keys_of(item)
        joins = item.seq in founders if engine.policy.rule == "cosine" else keys.fingerprint not in seen
        filed = (*(keys.filed if joins else ()), *([keys.copy] if item.seq in split else ()))
        if filed and not item.placeholder:
            yield Member(item, filed, joins and keys.text not in seen)
            # A twin that stayed in the group takes the fingerprint over from a record that was split off.
            seen.update([keys.text] * joins + [keys.fingerprint] * (item.seq not in split))


def reindex(database: Database, settings: Settings) -> Policy:
    """Derive vectors and keys again, with the model and text version in the settings."""
    stored = store_engine(database, settings)
    kept = settings.model_copy(update=dict.fromkeys(("policy", "threshold", "judge", *OWN_RULES)))
    policy = choose_policy(stored.kind, kept, stored.policy)
    # A calibrated scorer and the user's own adapter were fitted to the vectors as they are.
    is_fitted = policy.scorer or policy.calibration or (policy.adapter and not is_shipped(policy.adapter))
    if settings.model:
        policy = policy.changed(adapter=None, resting_adapter=None)
    elif not is_fitted:
        policy = with_default_adapter(policy, stored.kind)
    engine = Engine(policy, settings)
    warm(database, engine)
    adopt(database, engine, regrouped=True)
    return engine.policy
