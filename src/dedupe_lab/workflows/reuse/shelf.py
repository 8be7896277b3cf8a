"""The diagnosed failures as an archive, in memory and kept up with the store.

Only they are candidates, so matches cannot chain.
"""

from collections.abc import Collection

from dedupe_lab.matching.archive import KeyedIndex
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.store import diagnoses
from dedupe_lab.store.database import Database
from dedupe_lab.store.diagnoses import Derived
from dedupe_lab.workflows.engine import Engine

_PAGE = 1000


class Shelf(KeyedIndex):
    """Its methods may embed, so call them outside the store's lock."""

    def __init__(self, database: Database, engine: Engine) -> None:
        super().__init__()
        self._database, self._engine = database, engine
        self._derived: dict[int, Derived] = {}
        self._items: dict[int, Item] = {}
        self._through = 0

    def load(self, seqs: Collection[int]) -> dict[int, Item]:
        """Any stored failures. One with no diagnosis is embedded, through the cache."""
        if missing := [failure for failure in seqs if failure not in self._items]:
            with self._database.session() as session:
                records = diagnoses.failures(session, missing)
            for item in self._engine.prepare([pair for pair in records.items() if pair[0] not in self._derived]):
                self._items[item.seq] = item
            for failure in records.keys() & self._derived.keys():
                profile = parse_record(records[failure], self._engine.kind, self._engine.policy)
                self._items[failure] = Item(failure, records[failure], profile, *self._derived[failure][:2])
        return {failure: self._items[failure] for failure in seqs}

    def catch_up(self) -> None:
        with self._database.session() as session:
            latest = session.last_number("diagnoses")
            if latest == self._through:
                return
            since = diagnoses.diagnosed_since(session, self._through, self._engine.derivation)
        new = [failure for failure in since if failure not in self._derived]
        found = {failure: derived for failure in new if (derived := since[failure])}
        lacking = [failure for failure in new if failure not in found]
        for start in range(0, len(lacking), _PAGE):
            found |= self._derive(lacking[start : start + _PAGE])
        self._derived |= found
        self.file(
            {failure: found[failure].vector for failure in new}, {failure: found[failure].keys for failure in new}
        )
        self._through = latest

    def _derive(self, failures: list[int]) -> dict[int, Derived]:
        """A diagnosis was recorded without the model, or the store's model or policy has changed since."""
        with self._database.session() as session:
            records = diagnoses.failures(session, failures)
        derived = {item.seq: Derived.of(item) for item in self._engine.prepare(list(records.items()))}
        with self._database.session(write=True) as session:
            diagnoses.add_derived(session, derived, self._engine.derivation)
        return derived
