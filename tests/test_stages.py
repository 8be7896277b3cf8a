"""Grouping on its own, the judges' place outside the lock, and one engine for ingest and reuse."""

import copy
import subprocess
from itertools import pairwise

from samples import (
    COMMAND,
    DATA,
    LEAK,
    LOOP,
    broken_invariants,
    failure,
    group_of,
    pattern,
    read_jsonl,
    sample_patterns,
)

import dedupe_lab as dl
from dedupe_lab.core.model import Conflict, Decision, Evidence
from dedupe_lab.evaluation.study import open_study
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.matching import grouping
from dedupe_lab.matching.judges import Judges
from dedupe_lab.matching.policy import Verifier, builtin_policy
from dedupe_lab.matching.scored import Arrival, Candidates, Groups, Scored, SecondLooks

POLICY = builtin_policy("guarded", KINDS["text"], "any")


def group(arrivals, earlier, looks, policy):
    return grouping.group(arrivals, earlier, looks, policy, KINDS["text"].defaults.link_odds)


def scored(seq, score, *conflicts):
    return Scored(seq, f"r{seq}", Evidence(score, score, conflicts))


def arrival(seq, *candidates):
    return Arrival(Decision(seq, f"r{seq}", 1, "created", f"g{seq}", ""), Candidates.of(candidates))


CHAIN = [arrival(1), arrival(2, scored(1, 0.9)), arrival(3, scored(2, 0.9))]


def test_grouping_asks_for_the_first_record_which_can_object_and_changes_no_argument():
    earlier, looks = Groups(), SecondLooks()
    assert group(CHAIN, earlier, looks, POLICY).pairs_wanted == [(3, 1)]
    looks.pairs[3, 1] = scored(1, 0.5, Conflict("status code", "422", "409"))
    before = copy.deepcopy((earlier, looks))
    grouped = group(CHAIN, earlier, looks, POLICY)
    assert [decision.group_id for decision in grouped.decisions] == ["g1", "g1", "g3"]
    assert "409 (in member r1)" in grouped.decisions[2].reason
    assert not grouped.pairs_wanted and (earlier, looks) == before


def test_the_verifier_is_asked_only_about_merges_in_doubt():
    arrivals = [arrival(1), *(arrival(seq, scored(1, score)) for seq, score in ((2, 0.99), (3, 0.9), (4, 0.5)))]
    policy = POLICY.changed(verifier=Verifier(model="any"))
    assert group(arrivals, Groups(), SecondLooks(), policy).agreements_wanted == [(3, 1)]
    vetoed = group(arrivals, Groups(), SecondLooks(agreements={(3, 1): 0.1}), policy).decisions
    assert [decision.outcome for decision in vetoed] == ["created", "merged", "created", "created"]


def test_a_sweep_judges_no_candidate_again_and_decides_as_a_fresh_run(monkeypatch):
    records = sample_patterns(150)
    study, expected = open_study(records), dl.deduplicate(records, threshold=0.75).decisions.column("reason")
    assert study.decisions
    monkeypatch.setattr("dedupe_lab.matching.pipeline.judge", None)
    assert [decision.reason for decision in study.replayer.decide(study.policy.changed(threshold=0.75))] == expected


def test_another_process_can_write_while_the_judges_work(store, monkeypatch):
    dl.ingest([pattern("a", LEAK), pattern("b", LOOP)], store)
    placed, score, runs = group_of(store), Judges.score, []

    def score_during_a_correction(self, pairs, policy):
        if not runs:
            monkeypatch.setenv("DEDUPE_LAB_LOCK_TIMEOUT", "1")
            runs.append(subprocess.run([*COMMAND, "correct", "merge", placed["a"], placed["b"], "--store", store]))
        return score(self, pairs, policy)

    monkeypatch.setattr(Judges, "score", score_during_a_correction)
    dl.ingest([pattern("c", "The home address of another customer was contained in the reply")], store)
    assert runs[0].returncode == 0 and not broken_invariants(store)
    assert group_of(store)["c"] == placed["b"]


def test_reuse_and_ingest_agree_on_two_failures():
    truth = open_study(DATA / "eval" / "ci_failures").dataset.groups
    failures = sorted(read_jsonl(DATA / "raw" / "ci_failures.jsonl"), key=lambda row: truth[row["id"]])[:60:3]
    far_apart = [
        failure(name, f"Error: the tariff table is locked\n{name}", failed_steps=[name * 30], job=name * 9)
        for name in ("deploy the site ", "crunch numbers ")
    ]
    agreed = []
    for at, (one, other) in enumerate([*pairwise(failures), far_apart]):
        library = dl.open_library(f"{at}.duckdb")
        library.record(one, "cause")
        merged = len(dl.deduplicate([one, other]).groups) == 1
        assert library.lookup(other).reused == merged
        agreed.append(merged)
    assert set(agreed) == {True, False} and agreed[-1]
