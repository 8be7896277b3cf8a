"""The life of a suggestion, on both stores and with the real model."""

import csv
import io

import pytest
from samples import (
    LEAK,
    LOOP,
    STALE,
    STUB,
    at_cosine,
    broken_invariants,
    decided,
    group_of,
    pattern,
    sample_patterns,
    write_jsonl,
)

import dedupe_lab as dl

VAGUE = "User asks for product recommendation without specifying category"


def test_a_reworded_pattern_adds_its_trace_to_the_existing_suggestion(store):
    dl.ingest([pattern("a", VAGUE)], store)
    dl.ingest([pattern("b", "The user asks for a product recommendation without specifying a category")], store)
    opened = dl.open_store(store)
    [listed] = opened.suggestions()
    assert opened.suggestion(listed["suggestion_id"]).lineage.column("trace_id") == ["t-a", "t-b"]


def test_a_new_pattern_becomes_a_pending_suggestion(store):
    result = dl.ingest([pattern("a"), pattern("b", LEAK)], store)
    assert (result.created, result.merged) == (2, 0)
    suggestion = dl.open_store(store).suggestion(group_of(store)["b"])
    assert (suggestion.status, suggestion.lineage.column("trace_id")) == ("pending", ["t-b"])


def test_ten_traces_that_differ_in_particulars_are_one_suggestion_with_dated_lineage(store):
    for n in range(10):
        dl.ingest(
            [pattern(f"p{n}", f"Stale price shown for product SKU-{4100 + n} at 2026-03-0{n}T10:0{n}:00Z")], store
        )
    [listed] = dl.open_store(store).suggestions()
    added = dl.open_store(store).suggestion(listed["group_id"]).lineage.column("added_at")
    assert listed["trace_count"] == len(set(added)) == 10
    assert added == sorted(added)


def test_a_verdict_is_recorded_and_final(store):
    dl.ingest([pattern("a")], store)
    opened, id_ = dl.open_store(store), group_of(store)["a"]
    opened.approve(id_, actor="reviewer@example.com", notes="Validated against recent incidents")
    for verdict in (opened.reject, opened.approve):
        with pytest.raises(dl.DedupeLabError, match="already approved"):
            verdict(id_)
    created, approved = opened.history(id_)
    assert (created["previous_status"], created["new_status"]) == (None, "pending")
    assert [approved[name] for name in ("previous_status", "new_status", "actor", "notes")] == [
        "pending",
        "approved",
        "reviewer@example.com",
        "Validated against recent incidents",
    ]
    assert approved["timestamp"] > created["timestamp"]


def test_a_match_with_a_decided_suggestion_is_a_recurrence(store, cli):
    dl.ingest([pattern("a"), pattern("b", LEAK)], store)
    dl.open_store(store).reject(group_of(store)["a"])
    again = cli("ingest", write_jsonl("more.jsonl", [pattern("c")]), "--store", store, "--fail-on", "recurrence")
    assert again.status == 1
    [recurred] = dl.open_store(store).suggestions(recurred=True)
    assert (recurred["status"], recurred["trace_count"], recurred["recurrences"]) == ("rejected", 2, 1)


def test_type_and_severity_follow_from_the_members(store):
    records = [
        pattern("a", LOOP, failure_type="runaway_loop", severity="low"),
        pattern("b", LOOP, failure_type="Runaway Loop", severity=" Critical"),
        pattern("c", failure_type="infrastructure_error"),
        pattern("d", LEAK, severity="high"),
        pattern("e", VAGUE, type="runbook", severity="low"),
    ]
    dl.ingest(records, store)
    listing = dl.open_store(store).suggestions
    assert [(row["type"], row["severity"]) for row in listing()] == [
        ("guardrail", "critical"),
        ("eval", "high"),
        ("runbook", "medium"),
        ("runbook", "low"),
    ]
    assert listing(type="runbook", severity="low", status="pending").column("title") == [VAGUE]
    assert listing(sort="size", limit=1).column("trace_count") == [2]
    assert listing(limit=2, offset=2).column("severity") == ["medium", "low"]
    with pytest.raises(dl.DedupeLabError, match="not one of pending"):
        listing(status="open")


def test_the_type_map_is_a_setting():
    dl.ingest([pattern("a")], "s.duckdb", suggestion_types={"hallucination": "guardrail"})
    assert dl.open_store("s.duckdb").suggestions().column("type") == ["guardrail"]


def test_a_known_key_is_a_no_op_and_new_content_is_a_revision(store):
    dl.ingest([pattern("a")], store)
    assert dl.ingest([pattern("a", severity="high")], store).already_known == 1
    dl.ingest([pattern("a", LEAK), pattern("b", source_trace_id="t-a")], store)
    rows = dl.open_store(store).decisions()
    assert [(row["record_id"], row["revision"], row["outcome"]) for row in rows] == [
        ("a", 1, "created"),
        ("a", 2, "created"),
        ("b", 1, "merged"),
    ]
    first = dl.open_store(store).suggestion(rows[0]["group_id"])
    assert (first.record_count, first.trace_count) == (2, 1)


@pytest.mark.parametrize("policy", ["cosine", "guarded"])
@pytest.mark.parametrize(("cosine", "outcome"), [(0.85, "merged"), (0.86, "merged"), (0.849999, "created")])
def test_the_threshold_is_inclusive(service, policy, cosine, outcome):
    service.vectors = {"again": at_cosine(cosine), "price": [1, 0]}
    result = dl.deduplicate([pattern("a"), pattern("b", f"{STALE} again")], model=STUB, policy=policy)
    assert (result.decisions[1]["outcome"], result.decisions[1]["similarity"]) == (outcome, cosine)


@pytest.mark.parametrize(("third", "winner"), [([0.9, 0.05], "b"), ([1, 0], "a")])
def test_the_best_match_wins_and_a_tie_goes_to_the_oldest(service, store, third, winner):
    service.vectors = {"one": [0.9, -0.4], "two": [0.9, 0.4], "three": third}
    dl.ingest([pattern("a", "one"), pattern("b", "two"), pattern("c", "three")], store, model=STUB, policy="cosine")
    assert decided(store)[2]["matched_record_id"] == winner


def test_each_decision_and_batch_is_logged(cli):
    run = cli("ingest", write_jsonl("p.jsonl", [pattern("a"), pattern("b"), pattern("c", LEAK)]), "--store", "s.duckdb")
    first, second, _ = run.events("decision")
    assert (second["record_id"], second["outcome"], second["similarity"]) == ("b", "merged", 1.0)
    assert second["suggestion_id"] == first["suggestion_id"]
    [batch] = run.events("batch")
    assert (batch["processed"], batch["merge_rate"]) == (3, 0.3333)
    assert 0 < batch["average_similarity"] <= 1 and batch["duration_seconds"] >= 0


def test_a_dry_run_predicts_the_real_run_and_changes_nothing(store, cli):
    records = sample_patterns(60)
    dl.ingest(records[:30], store)
    before = decided(store)
    predicted = cli("ingest", write_jsonl("p.jsonl", records), "--store", store, "--dry-run", "--format", "jsonl").rows
    assert decided(store) == before
    dl.ingest(records, store)
    assert [row["reason"] for row in predicted] == [row["reason"] for row in decided(store)[30:]]


def test_a_dry_run_makes_no_store(tmp_path):
    assert dl.ingest([pattern("a")], "s.duckdb", dry_run=True).created == 1
    assert not list(tmp_path.iterdir())


def test_a_store_decides_as_the_evaluation_does(store):
    dl.ingest(sample_patterns(), store, commit_size=64)
    in_memory = dl.deduplicate(sample_patterns()).decisions
    columns = list(in_memory[0])
    assert list(dl.open_store(store).decisions(current=True).select(*columns)) == list(in_memory)
    assert not broken_invariants(store)


def test_users_text_stays_text(store, cli):
    hostile = '=HYPERLINK("x") \'); DROP TABLE groups; -- [red]\x1b[2J $1 %s \x00'
    dl.ingest([pattern("'; --", hostile, title=hostile)], store)
    id_ = group_of(store)["'; --"]
    assert cli("suggestions", "approve", id_, "--store", store, "--notes", hostile, "--actor", "@me").status == 0
    shown = cli("suggestions", "show", id_, "--store", store).out
    assert "\x1b" not in shown and "[red]" in shown
    exported = list(csv.DictReader(io.StringIO(cli("suggestions", "history", "--store", store, "--format", "csv").out)))
    assert exported[1]["notes"].startswith("'=HYPERLINK") and exported[1]["actor"] == "'@me"
    assert not broken_invariants(store)


def test_the_fields_that_programs_rely_on(cli):
    dl.ingest([pattern("a")], "s.duckdb")
    promised = {
        "decisions": "record_id revision outcome group_id matched_record_id similarity reason possible_duplicates",
        "suggestions list": "suggestion_id group_id type status severity trace_count",
        "suggestions history": "suggestion_id previous_status new_status actor timestamp notes",
    }
    for command, fields in promised.items():
        assert set(fields.split()) <= cli(*command.split(), "--store", "s.duckdb", "--format", "jsonl").rows[0].keys()


def test_explain_shows_the_decision_as_made_and_why_two_are_apart(store):
    texts = [
        f"The orders API returned {status} when the agent saved cart 8812{n}"
        for n, status in enumerate((409, 422, 409))
    ]
    dl.ingest([pattern(id_, text) for id_, text in zip("abc", texts, strict=True)], store, model="all-MiniLM-L6-v2")
    opened = dl.open_store(store)
    alone = opened.explain("b")
    assert alone.policy.startswith("guarded at 0.85") and "8812" not in alone.masked_text and "422" in alone.masked_text
    assert "status code: 422 vs 409" in alone.runner_up
    assert opened.explain("a", "b").conflicts == ("status code: 409 vs 422",)
    assert opened.explain("c", "a").together and opened.explain("c").matched.startswith("a at 1.000")
    assert opened.suggestions(with_possible_duplicates=True).column("group_id") == [
        group_of(store)[id_] for id_ in "ab"
    ]
