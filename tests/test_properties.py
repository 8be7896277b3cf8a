import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from samples import broken_invariants, group_of, sample_patterns

import dedupe_lab as dl
from dedupe_lab.core.errors import InputError, StoreError
from dedupe_lab.text.normalize import clean, normalize_scenario
from dedupe_lab.text.secrets import mask_secrets
from dedupe_lab.text.values import SLOT, parse

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
texts = st.text() | st.text(' \n\t"<>ab1.:-')


@SEEDED
@given(texts, st.sampled_from([1, 2]))
def test_normalizing_ignores_spacing_and_leaves_it_collapsed(text, version):
    normalized = normalize_scenario(text, version)
    assert normalized == " ".join(normalized.split()) == normalize_scenario(f"  {text}\n", version)


@SEEDED
@given(st.text("abc 123@.", min_size=1), st.text("abc", min_size=1))
def test_version_1_forgets_quoted_values_and_placeholder_names(value, name):
    assert normalize_scenario(f'I type "{value}" in <{name}>', 1) == 'I type "VALUE" in <VAR>'


@SEEDED
@given(texts)
def test_any_text_can_be_cleaned_masked_and_stored(text):
    cleaned = clean(text)
    assert clean(cleaned) == cleaned and b"\0" not in parse(mask_secrets(cleaned)).masked.encode()


@SEEDED
@given(st.uuids(), st.ip_addresses(v=4), st.integers(1, 10**9), st.sampled_from([404, 409, 500]))
def test_particulars_are_kept_as_incidental_values_and_the_status_decides(uuid, address, count, status):
    parsed = parse(f"request {uuid} from {address} read {count} rows and got HTTP {status}")
    assert parsed.masked == f"request {SLOT} from {SLOT} read {SLOT} rows and got HTTP {status}"
    assert [value.text for value in parsed.values] == list(map(str, (uuid, address, count, status)))


@cache
def look_alikes():
    return sorted(sample_patterns(), key=lambda row: row["trigger_condition"])[:40]


@settings(SEEDED, max_examples=6)
@given(st.permutations(range(40)), st.integers(3, 40), st.integers(0, 40), st.sampled_from(["guarded", "cosine"]))
def test_decisions_do_not_depend_on_batches_or_restarts(order, commit_size, restart, policy):
    records = [look_alikes()[at] for at in order]
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "s.duckdb")
        for part in (records[:restart], records):
            dl.ingest(part, store, commit_size=commit_size, policy=policy)
        standing = dl.open_store(store).decisions(current=True)
        assert standing.column("reason") == dl.deduplicate(records, policy=policy).decisions.column("reason")


class StoreMachine(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "s.duckdb")
        dl.ingest(look_alikes()[:8], self.path)
        self.store, self.history, self.ids, self.verdicts = dl.open_store(self.path), (), set(), {}

    def pick(self, place):
        placed = sorted(group_of(self.path).items())
        return placed[place % len(placed)]

    @rule(start=st.integers(0, 35))
    def ingest(self, start):
        dl.ingest(look_alikes()[start : start + 5], self.path)

    @rule(place=st.integers(0, 40), verdict=st.sampled_from(["approve", "reject"]))
    def judge(self, place, verdict):
        group_id = self.pick(place)[1]
        with suppress(StoreError):
            self.verdicts[group_id] = getattr(self.store, verdict)(group_id).status

    @rule(place=st.integers(0, 40))
    def split(self, place):
        with suppress(InputError):
            assert self.store.split(self.pick(place)[0]).record_count == 1

    @rule(place=st.integers(0, 40), other=st.integers(0, 40))
    def merge(self, place, other):
        ours, theirs = (self.store.suggestion(self.pick(at)[1]) for at in (place, other))
        if ours != theirs and {ours.status, theirs.status} != {"approved", "rejected"}:
            assert (
                self.store.merge(ours.group_id, theirs.group_id).record_count == ours.record_count + theirs.record_count
            )

    @rule(policy=st.sampled_from(["guarded", "cosine"]), threshold=st.sampled_from([0.6, 0.85, 0.99]))
    def replay(self, policy, threshold):
        self.store.replay(policy, threshold=threshold)
        assert all(row["held"] for row in self.store.replay(dry_run=True))

    @invariant()
    def nothing_is_lost(self):
        history = self.store.history().rows
        assert history[: len(self.history)] == self.history and not broken_invariants(self.path)
        self.history = history
        assert all(self.store.suggestion(id_).status == status for id_, status in self.verdicts.items())
        live = set(group_of(self.path).values())
        assert all(self.store.suggestion(id_).group_id in live for id_ in self.ids - live)
        self.ids |= live

    def teardown(self):
        self.folder.cleanup()


TestStoreMachine = StoreMachine.TestCase
TestStoreMachine.settings = settings(SEEDED, max_examples=5, stateful_step_count=10)
