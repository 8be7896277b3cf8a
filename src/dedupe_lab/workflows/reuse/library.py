"""The library of diagnoses: look a failure up, record a diagnosis, and take feedback."""

from collections.abc import Iterable
from dataclasses import replace
from threading import Lock
from typing import Any

from dedupe_lab.core.errors import InputError, ServiceUnavailable, choice
from dedupe_lab.core.logs import log
from dedupe_lab.core.model import Record
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table
from dedupe_lab.kinds.ci_failure.prompt import build_prompt, causes_first
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.judges import Pair
from dedupe_lab.sources.readers import Source
from dedupe_lab.store import diagnoses
from dedupe_lab.store.database import Database, ReadOnlyStore, Session
from dedupe_lab.text.normalize import clean, slug
from dedupe_lab.text.secrets import mask_secrets
from dedupe_lab.workflows.adoption import open_database, settle_policy, store_engine
from dedupe_lab.workflows.deduplicate import warn_of
from dedupe_lab.workflows.reuse.choice import (
    Choice,
    Standing,
    choose,
    exact_key,
    find_diagnosed,
    reruns,
    unless_causeless,
)
from dedupe_lab.workflows.reuse.diagnosers import Diagnoser, ask, configured_diagnoser, matching_rules, read_rules
from dedupe_lab.workflows.reuse.failures import first_failure, read_failures
from dedupe_lab.workflows.reuse.ledger import Diagnosis, check_seen, is_marked_wrong, keep_lookup, was_recorded
from dedupe_lab.workflows.reuse.naming import find_lookup, named_failure
from dedupe_lab.workflows.reuse.results import Lookup, ReuseStats
from dedupe_lab.workflows.reuse.shelf import Shelf

METHODS = ("manual", "llm", "pattern")
_RERUN = 0.99
_OTHER_LOGS = 10


class Library:
    """Keep one open to look up many failures: it holds the model and the candidates' vectors.

    One that `ignores_repeats` stores nothing for a call that says what the last such call said, so a client may retry.
    """

    def __init__(
        self,
        settings: Settings,
        diagnoser: Diagnoser | None = None,
        switch_policy: bool = False,
        create: bool = True,
        database: Database | None = None,
        ignores_repeats: bool = False,
    ) -> None:
        self._settings, self._ignores_repeats = settings, ignores_repeats
        # Threads share the shelf and the embedder. A diagnoser is asked outside this lock.
        self._searching = Lock()
        self._diagnoser = configured_diagnoser(settings) if diagnoser is None else diagnoser
        self._rules = read_rules(settings.rules) if settings.rules else []
        check_kept(settings.equal_fields or ())
        self._database = database or open_database(settings, create)
        try:
            self._engine = settle_policy(self._database, KINDS["ci_failure"], settings, switch_policy)
        except ReadOnlyStore:
            # Its history and counts can still be read.
            self._engine = store_engine(self._database, settings)
        check_kept(self._engine.policy.equal_fields)
        self._shelf = Shelf(self._database, self._engine)
        self._stored_policy = self._policy_document()

    def _policy_document(self) -> str | None:
        with self._database.session() as session:
            return session.meta().get("policy")

    def is_current(self) -> bool:
        """False once the store's policy is no longer the one that it had when this library was opened."""
        return self._policy_document() == self._stored_policy

    def warm_up(self) -> None:
        """Read the diagnosed failures' vectors now, which the first lookup would otherwise do."""
        with self._searching:
            self._shelf.catch_up()

    def lookup(self, failure: Source) -> Lookup:
        """Find a diagnosis to reuse, or ask the diagnoser. If that fails, see `error`; the failure is kept.

        Args:
            failure: A dict, a JSON file, a log or a test report. Of several failed jobs or tests, the first is taken.
        """
        if isinstance(failure, Record):
            return self._look_up(failure)
        found = read_failures(failure, self._settings)
        return self._look_up(first_failure(found, failure)) if found.records else Lookup.of_passed_run(found.passed)

    def lookup_all(self, failures: Source) -> list[Lookup]:
        """A lookup for each failed job or test, and none for a run that passed.

        Args:
            failures: Dicts, a records file, a log, a test report, an archive or a folder.
        """
        found = read_failures(failures, self._settings)
        warn_of(found.rejects)
        return list(map(self._look_up, found.records))

    def _look_up(self, record: Record) -> Lookup:
        with self._database.session() as session:
            prompt = self._prompt(session, record)
            same = diagnoses.numbers_with(session, *exact_key(record, self._engine.policy))
            wrong = diagnoses.wrong_matches(session)
            ruled_out = [match for match in wrong if match["failure"] in same]
            own = diagnoses.current(session, same)
            usable = [] if self._engine.kind.is_placeholder(record) else own
            found = next((diagnosis for diagnosis in usable if not is_marked_wrong(diagnosis, ruled_out)), None)
        item, error = None, None
        chosen = Choice("exact", "the same failure was diagnosed before", criterion="hash")
        if found is None:
            try:
                with self._searching:
                    self._shelf.catch_up()
                    [item] = self._engine.prepare([(0, record)])
                    misled = self._shelf.load({match["failure"] for match in wrong})
                    closeness = [(match, Pair.of(item, misled[match["failure"]]).similarity) for match in wrong]
                    chosen, found = self._search(item, closeness)
                ruled_out += [match for match, cosine in closeness if cosine >= _RERUN]
            except ServiceUnavailable as outage:
                chosen, item, error = Choice("miss", "the search could not be run"), None, str(outage)
        chosen = unless_causeless(chosen, record, self._engine.policy)
        with self._database.session(write=True) as session:
            if chosen.outcome in ("hint", "miss") and (ruled := self._by_rule(session, record, item, ruled_out)):
                chosen, found = ruled
            lookup = keep_lookup(session, record, chosen, found, prompt, self._ignores_repeats)
        if lookup.diagnosis is None:
            lookup = replace(lookup, error=error) if error else self._diagnose(lookup, record, item, own)
        log.info("lookup", **{name: getattr(lookup, name) for name in ("lookup_id", "failure_id", "outcome", "error")})
        return lookup

    def _prompt(self, session: Session, record: Record) -> str:
        if self._engine.policy.rule == "cosine":
            return build_prompt(record.fields)
        others = diagnoses.latest_logs(session, record, _OTHER_LOGS) if "cause_chances" in record.fields else []
        return causes_first(record.fields, self._settings.prompt_characters, others)

    def _search(self, item: Item, closeness: list[tuple[dict[str, Any], float]]) -> tuple[Choice, Diagnosis | None]:
        """`closeness` pairs each wrong match with the similarity of its failure to this one."""
        shortlist = find_diagnosed(item, self._shelf, self._engine.policy)
        with self._database.session() as session:
            current = diagnoses.current(session, [other.seq for other, _ in shortlist.candidates])
        stored = {diagnosis["failure"]: diagnosis for diagnosis in current}
        # A rerun differs in its time stamps, so feedback covers whatever is at least as close to the misled failure.
        standing = {
            other.seq: Standing(stored[other.seq]["method"], stored[other.seq]["reuses"])
            for other, similarity in shortlist.candidates
            if not is_marked_wrong(stored[other.seq], [match for match, cosine in closeness if cosine >= similarity])
        }
        if shortlist.exact and not standing:
            # Its twin's diagnosis was marked wrong, so look past the twin.
            return self._search(replace(item, profile=replace(item.profile, fingerprint="")), closeness)
        chosen = choose(shortlist, standing, self._engine.judges(), self._engine.policy)
        return chosen, stored[chosen.match.seq] if chosen.match else None

    def _by_rule(
        self, session: Session, record: Record, item: Item | None, ruled_out: list[dict[str, Any]]
    ) -> tuple[Choice, Diagnosis] | None:
        refused = {match["diagnosis"] for match in ruled_out}
        for rule in matching_rules(self._rules, record):
            if (text := _stored_text(rule.diagnosis)) not in refused:
                number = self._store(session, record, item, text, "pattern", None)
                found = {"number": number, "diagnosis": text, "method": "pattern", "failure_id": None}
                return Choice("pattern", f"matches the rule {rule.pattern.pattern}"), found
        return None

    def _diagnose(self, lookup: Lookup, record: Record, item: Item | None, before: list[Diagnosis]) -> Lookup:
        """`before` has the failure's own diagnoses at the lookup. One that was recorded since then stays."""
        if self._diagnoser is None:
            return lookup
        try:
            text = _stored_text(ask(self._diagnoser, lookup.prompt, lookup.hint))
        except Exception as error:
            return replace(lookup, error=mask_secrets(f"the diagnoser failed: {error or type(error).__name__}"))
        with self._database.session(write=True) as session:
            own = diagnoses.current(session, diagnoses.numbers_with(session, "content_hash", record.content_hash))
            if own and own[0]["number"] not in {old["number"] for old in before}:
                return replace(lookup, diagnosis=own[0]["diagnosis"], method=own[0]["method"])
            self._store(session, record, item, text, "llm", None)
        return replace(lookup, diagnosis=text, method="llm")

    def _store(
        self, session: Session, record: Record, item: Item | None, text: str, method: str, actor: str | None
    ) -> int:
        if item:
            derived = {diagnoses.keep_failure(session, record): diagnoses.Derived.of(item)}
            diagnoses.add_derived(session, derived, self._engine.derivation)
        return diagnoses.add_diagnosis(session, record, text, method, actor)

    def record(
        self,
        failure: Source,
        diagnosis: str,
        method: str = "manual",
        actor: str | None = None,
        seen_through: int | None = None,
    ) -> list[str]:
        """Store a diagnosis in the place of the one that the failure and its reruns had. Gives those it replaced.

        Args:
            failure: A dict, a JSON file, a log, or the id of an earlier lookup or its failure.
            diagnosis: The cause and the fix.
            method: How it was found: manual, llm or pattern.
            actor: Who found it. The default is the `actor` setting.
            seen_through: How many diagnoses the store held when you looked. A later one is then not replaced.
        """
        if not diagnosis.strip():
            raise InputError("the diagnosis is blank")
        text, method = _stored_text(diagnosis), choice("method", method, METHODS)
        record, who = self.failure(failure), clean(self._settings.acting(actor))
        others = self._reruns(record, method)
        with self._database.session(write=True) as session:
            own = diagnoses.numbers_with(session, *exact_key(record, self._engine.policy))
            earlier = diagnoses.current(session, [*own, *others])
            if self._ignores_repeats and was_recorded(session, own, (text, method, who), seen_through or 0):
                return []
            if seen_through is not None:
                check_seen(earlier, seen_through)
            for one in (*others.values(), record):
                self._store(session, one, None, text, method, who)
        return list(dict.fromkeys(old["diagnosis"] for old in earlier if old["diagnosis"] != text))

    def failure(self, named: Source) -> Record:
        """The failure that `record` would take.

        Args:
            named: A dict, a JSON file, a log, or the id of an earlier lookup or its failure.
        """
        return named if isinstance(named, Record) else named_failure(named, self._database, self._settings)

    def _reruns(self, record: Record, method: str) -> dict[int, Record]:
        """The diagnosed failures that are this one again. One whose diagnosis was marked wrong for it is not."""
        with self._database.session() as session:
            own = diagnoses.numbers_with(session, "content_hash", record.content_hash)
            if self._engine.policy.rule == "cosine" or not diagnoses.any_other(session, own):
                return {}
            wrong = [match for match in diagnoses.wrong_matches(session) if match["failure"] in own]
        with self._searching:
            self._shelf.catch_up()
            [item] = self._engine.prepare([(0, record)])
            same = reruns(item, self._shelf, self._engine.judges(), self._engine.policy)
        with self._database.session() as session:
            current = diagnoses.current(session, same.keys() - own)
        # A person's diagnosis of another failure gives way only to a person's.
        stale = [
            old
            for old in current
            if not is_marked_wrong(old, wrong) and (method == "manual" or old["method"] != "manual")
        ]
        return {old["failure"]: same[old["failure"]] for old in stale}

    def history(self, failure: Source | None = None) -> Table:
        """Every diagnosis that was recorded, oldest first, with the one that it replaced.

        Args:
            failure: Only for this failure, given as for `record`.
        """
        record = None if failure is None else self.failure(failure)
        with self._database.session() as session:
            return Table.of(diagnoses.history(session, record), diagnoses.HISTORY_COLUMNS)

    def feedback(self, lookup_id: str, wrong: bool = True, actor: str | None = None, notes: str | None = None) -> None:
        """A match marked wrong is not made again.

        Args:
            lookup_id: The id of a lookup. A failure's id stands for its latest lookup.
            wrong: False takes an earlier mark back.
            actor: Who says so. The default is the `actor` setting.
            notes: Why.
        """
        with self._database.session(write=True) as session:
            lookup = find_lookup(session, lookup_id)
            if lookup["diagnosis"] is None:
                raise InputError(f"{lookup_id} matched no stored diagnosis; replace a wrong one with `reuse record`")
            who = clean(self._settings.acting(actor))
            said = {"wrong": wrong, "actor": who, "notes": notes and _stored_text(notes)}
            if not (self._ignores_repeats and diagnoses.latest_feedback(session, lookup["number"]) == said):
                session.append("feedback", [said | {"lookup": lookup["number"], "given_at": session.now}])

    def retry(self) -> list[Lookup]:
        """Look up again each failure that still has no diagnosis."""
        with self._database.session() as session:
            waiting = diagnoses.failures(session, diagnoses.undiagnosed(session))
        return [self.lookup(waiting[number]) for number in sorted(waiting)]

    def stats(self) -> ReuseStats:
        """Counts of lookups by outcome, and the diagnoser calls that were saved."""
        with self._database.session() as session:
            return ReuseStats(**diagnoses.statistics(session))


def check_kept(equal_fields: Iterable[str]) -> None:
    kept = KINDS["ci_failure"].meaning_fields
    if other := next((name for name in equal_fields if slug(name) not in kept), None):
        raise InputError(
            f'equal_fields names "{other}", and a library keeps only {", ".join(kept)}; use a library for each {other}'
        )


def _stored_text(text: str) -> str:
    return mask_secrets(clean(text))
