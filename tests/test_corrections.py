"""Living with a store: corrections, a new policy, and audits."""

import json
from pathlib import Path

import pytest
from samples import (
    DATA,
    LEAK,
    LOOP,
    STALE,
    STUB,
    at_cosine,
    broken_invariants,
    by_truth,
    fill_sheet,
    group_of,
    pattern,
    read_jsonl,
    sample_patterns,
    true_groups,
    write_jsonl,
)

import dedupe_lab as dl

REWORDED = f"{STALE} again"


@pytest.mark.parametrize("policy", ["guarded", "cosine"])
@pytest.mark.parametrize("leaver", ["a", "b"])
def test_a_split_lasts_and_later_copies_follow_it(store, policy, leaver):
    dl.ingest([pattern("a"), pattern("b", REWORDED)], store, policy=policy)
    opened, old = dl.open_store(store), group_of(store)["a"]
    opened.approve(old)
    new = opened.split(leaver, actor="ann", notes="another cause")
    assert (new.status, new.history[0]["actor"], new.history[0]["notes"]) == ("pending", "ann", "another cause")
    for suffix, change in (("1", lambda: None), ("2", opened.reindex), ("3", lambda: opened.replay(threshold=0.5))):
        change()
        dl.ingest([pattern(f"a{suffix}"), pattern(f"b{suffix}", REWORDED)], store)
        groups = group_of(store)
        assert groups[f"a{suffix}"] == groups["a"] != groups["b"] == groups[f"b{suffix}"]
    assert groups[leaver] == new.group_id and opened.suggestion(old).status == "approved"
    assert "split from" in opened.explain("a", "b").summary and not broken_invariants(store)


def test_a_twin_that_stays_keeps_the_group_findable(store):
    orders = [pattern(id_, f"Payment of order {n} was taken twice") for n, id_ in enumerate("abc", 7001)]
    dl.ingest(orders[:2], store)
    dl.open_store(store).split("a")
    dl.ingest([orders[2], orders[0] | {"id": "copy"}], store)
    groups = group_of(store)
    assert groups["c"] == groups["b"] != groups["a"] == groups["copy"]


@pytest.mark.parametrize("policy", ["guarded", "cosine"])
def test_an_absorbed_id_still_resolves_and_the_merge_lasts(store, policy):
    dl.ingest([pattern("a"), pattern("b", LEAK, severity="critical")], store, policy=policy)
    opened, before = dl.open_store(store), group_of(store)
    opened.reject(before["b"])
    merged = opened.merge(before["b"], before["a"], actor="ann")
    assert (merged.status, merged.severity, merged.trace_count) == ("rejected", "critical", 2)
    opened.replay(threshold=0.99)
    dl.ingest([pattern("c", LEAK)], store)
    assert set(group_of(store).values()) == {opened.suggestion(before["b"]).group_id} == {before["a"]}
    assert opened.decisions().column("action") == ["ingest", "ingest", "merge", "ingest"]


def test_opposite_verdicts_cannot_be_merged(store):
    dl.ingest([pattern("a"), pattern("b", LEAK)], store)
    opened, groups = dl.open_store(store), group_of(store)
    opened.approve(groups["a"])
    opened.reject(groups["b"])
    with pytest.raises(dl.DedupeLabError, match="opposite verdicts"):
        opened.merge(groups["a"], groups["b"])
    assert group_of(store) == groups


def test_a_switch_of_policy_holds_from_here_on(store):
    def record(id_, status):
        return pattern(id_, f"The orders API returned {status} when the agent saved the cart")

    dl.ingest([record("a", 409), record("b", 422)], store)
    dl.ingest([record("c", 500)], store, policy="cosine", switch_policy=True)
    dl.ingest([record("d", 503)], store)
    rows = dl.open_store(store).decisions()
    assert rows.column("outcome") == ["created", "created", "merged", "merged"]
    assert dl.open_store(store).explain("b").policy.startswith("guarded")


def test_a_replay_is_previewed_keeps_ids_and_leaves_decided_suggestions(service, store):
    service.vectors = {"a1": [1, 0], "a2": at_cosine(0.9), "b1": [0, 0, 1], "b2": [0, 0, *at_cosine(0.9)]}
    dl.ingest([pattern(name, name) for name in service.vectors], store, model=STUB, policy="cosine")
    opened, before = dl.open_store(store), group_of(store)
    opened.approve(before["b1"])
    preview = opened.replay(threshold=0.95, dry_run=True)
    assert [(row["change"], row["records"], row["status"], bool(row["held"])) for row in preview] == [
        ("split", ["a2"], "pending", False),
        ("split", ["b2"], "approved", True),
    ]
    assert group_of(store) == before and opened.policy.threshold == 0.85
    assert opened.replay(threshold=0.95) == preview
    apart = group_of(store)
    assert apart["a2"] != apart["a1"] and apart == before | {"a2": apart["a2"]}
    assert opened.replay(threshold=0.8).column("change") == ["join"]
    assert group_of(store) == before and opened.suggestion(apart["a2"]).group_id == before["a1"]
    assert not broken_invariants(store)


def test_corrections_export_as_labels_and_the_latest_word_stands():
    dl.ingest([pattern("a"), pattern("b", REWORDED), pattern("c", LEAK), pattern("d", LOOP)], "s.duckdb")
    opened = dl.open_store("s.duckdb")
    opened.split("b", actor="ann")
    opened.merge(group_of("s.duckdb")["d"], group_of("s.duckdb")["c"])
    opened.split("d")
    assert opened.export_labels("labels") == 2
    assert [(row["a"], row["b"], row["label"]) for row in read_jsonl("labels/pairs.jsonl")] == [
        ("b", "a", "not_dup"),
        ("d", "c", "not_dup"),
    ]
    assert dl.calibrate("labels", 0.05).fitted_on == 2
    for overwrite in (
        lambda: opened.export_labels("labels"),
        lambda: dl.calibrate("labels", 0.05, "labels/pairs.jsonl"),
    ):
        with pytest.raises(dl.DedupeLabError):
            overwrite()
    assert len(read_jsonl("labels/pairs.jsonl")) == 2


def test_a_split_outlasts_a_later_merge_elsewhere(store):
    dl.ingest([pattern("a"), pattern("x", REWORDED), pattern("b", LEAK)], store)
    opened = dl.open_store(store)
    opened.merge(opened.split("x").group_id, group_of(store)["b"])
    opened.replay()
    dl.ingest([pattern("copy", REWORDED)], store)
    groups = group_of(store)
    assert groups["a"] != groups["x"] == groups["b"] == groups["copy"]


def test_after_a_replay_and_back_each_id_leads_to_its_own_records(store):
    dl.ingest(sample_patterns(120), store)
    opened, before = dl.open_store(store), group_of(store)
    opened.replay("cosine", threshold=0.7)
    opened.replay("guarded")
    assert {id_: opened.suggestion(group_id).group_id for id_, group_id in before.items()} == group_of(store)


def test_corrections_keep_recurrences_and_follow_the_type():
    dl.ingest([pattern("a"), pattern("b", LOOP, failure_type="runaway_loop")], "s.duckdb")
    opened, groups = dl.open_store("s.duckdb"), group_of("s.duckdb")
    opened.approve(groups["a"])
    dl.ingest([pattern("c")], "s.duckdb")
    assert opened.merge(groups["a"], groups["b"]).recurrences == 1
    opened.split("b")
    assert opened.suggestion(groups["b"]).type == "eval"


def test_a_quiet_weeks_audit_does_not_vouch_for_a_busy_one(store):
    for week, (merges, size, verdict) in enumerate([(40, 40, "same"), (360, 10, "different")]):
        dl.ingest([pattern(f"{week}-{n}") for n in range(merges + (week == 0))], store)
        dl.open_store(store).draw_audit(size).to_csv("sheet.csv")
        fill_sheet("sheet.csv", lambda _, said=verdict: said)
        [live] = dl.open_store(store, encoding="utf-16").audit("sheet.csv")
    assert (live["false_merge_rate"], live["latest_rate"], live["covered"]) == (0.9, 1, 400)


def test_merges_that_a_replay_confirms_are_audited_under_the_new_policy(store):
    dl.ingest([pattern("a"), pattern("b"), pattern("c")], store)
    dl.open_store(store).replay(threshold=0.9)
    assert sorted(dl.open_store(store).draw_audit().column("a")) == ["b", "c"]


def test_an_audit_is_seeded_kept_by_policy_and_bounded(store, cli):
    dl.ingest(sample_patterns(), store)
    opened = dl.open_store(store)
    opened.copy_to("twin.duckdb")
    sheet = opened.draw_audit(20, seed=3)
    assert sheet == dl.open_store("twin.duckdb").draw_audit(20, seed=3) == opened.draw_audit(20, seed=4)
    sheet.to_csv("sheet.csv")
    verdicts = iter(["different", "skip", *["same"] * 18])
    fill_sheet("sheet.csv", lambda _: next(verdicts))
    assert "--force" in cli("audit", "--store", store, "--out", "sheet.csv").err
    [live] = opened.audit("sheet.csv")
    assert (live["judged"], live["false"], live["waiting"]) == (19, 1, 1) and 0.2 < live["bound"] < 0.5
    assert opened.audit("sheet.csv")[0] == live
    dl.ingest([pattern("z")], store, threshold=0.9, switch_policy=True)
    assert [(row["policy"], row["judged"]) for row in opened.audit()] == [
        ("guarded at 0.9", 0),
        ("guarded at 0.85", 19),
    ]


def test_a_month_with_a_store(cli, monkeypatch):
    monkeypatch.setenv("DEDUPE_LAB_STORE", "s.duckdb")
    records, truth = sample_patterns(), true_groups()

    def run(*arguments, status=0):
        outcome = cli(*arguments)
        assert outcome.status == status, outcome.err
        return outcome

    run("ingest", write_jsonl("week1.jsonl", records[:200]), "--threshold", "0.7")
    largest = run("suggestions", "list", "--sort", "size", "--limit", "1", "--format", "jsonl").rows[0]["suggestion_id"]
    run("suggestions", "approve", largest, "--actor", "ann", "--notes", "fix shipped")
    merges = [row for row in run("decisions", "--format", "jsonl").rows if row["matched_record_id"]]
    wrong = next(row for row in merges if truth[row["record_id"]] != truth[row["matched_record_id"]])
    run("correct", "split", wrong["record_id"], "--notes", "another cause")
    run(
        "ingest",
        write_jsonl("week2.jsonl", records[200:300]),
        "--require-existing-store",
        "--fail-on",
        "recurrence",
        status=1,
    )
    assert largest in run("suggestions", "list", "--recurred").out
    ids = dl.open_store().suggestions().column("suggestion_id")
    history, approved = dl.open_store().history().rows, dl.open_store().suggestion(largest)

    run(
        "calibrate",
        DATA / "eval" / "failure_patterns",
        "--max-false-merge-rate",
        "0.01",
        "--out",
        "policy.json",
        "--no-report",
        status=1,
    )
    run("ingest", "week2.jsonl", "--policy", "policy.json", status=2)
    preview = run("store", "replay", "--policy", "policy.json", "--dry-run", "--format", "jsonl").rows
    assert preview and run("store", "replay", "--policy", "policy.json", "--format", "jsonl").rows == preview
    assert dl.open_store().suggestion(largest).lineage == approved.lineage
    run("ingest", write_jsonl("week3.jsonl", records[300:]), "--policy", "policy.json")
    run("audit", "--out", "audit.csv", "--size", "15")
    fill_sheet("audit.csv", by_truth)
    live = run("audit", "--verdicts", "audit.csv", "--format", "jsonl").rows[0]
    assert live["policy"].startswith("calibrated") and live["judged"] == 15
    run("evaluate", "s.duckdb", "--out", "report")
    assert (
        json.loads(Path("report/metrics.json").read_text())["policies"]["calibrated"]["false_merge_rate"]
        == live["false_merge_rate"]
    )
    assert largest in Path("report/09_store.html").read_text()

    opened, groups = dl.open_store(), group_of("s.duckdb")
    assert groups[wrong["record_id"]] != groups[wrong["matched_record_id"]]
    assert {opened.suggestion(id_).group_id for id_ in ids} <= set(groups.values())
    assert opened.history().rows[: len(history)] == history and len(groups) == len(records)
    run("store", "check")
