"""Data sets, labelling and calibration."""

import json
import random
import shutil
from pathlib import Path

import pytest
from samples import DATA, LEAK, PATTERNS, by_truth, decided, fill_sheet, pattern, read_jsonl, true_groups, write_jsonl

import dedupe_lab as dl
from dedupe_lab import workbench
from dedupe_lab.evaluation import fitting
from dedupe_lab.evaluation.calibrate import held_out_ids
from dedupe_lab.evaluation.study import open_study

LABELLED = DATA / "eval" / "failure_patterns"


@pytest.fixture
def unlabelled():
    Path("set").mkdir()
    shutil.copy(PATTERNS, "set")
    return "set"


def test_the_shipped_data_is_fresh_and_labelled(cli):
    assert cli("data", "check", DATA).status == 0
    for name in ("failure_patterns", "test_cases", "ci_failures"):
        dataset = open_study(DATA / "eval" / name).dataset
        assert len(dataset.groups) == len(dataset.records) >= 300 and dataset.pairs and dataset.queries
    assert open_study(DATA / "processed" / "test_cases_v2.jsonl").policy.text_version == 2


@pytest.mark.parametrize(
    "edited", ["raw/test_cases.json", "processed/test_cases_v1.jsonl", "eval/test_cases/groups_v1.csv"]
)
def test_an_edited_version_is_caught_with_the_command_that_rebuilds_it(cli, edited):
    shutil.copytree(DATA, "data")
    Path("data", edited).write_text(Path("data", edited).read_text() + "\n")
    with pytest.raises(dl.DedupeLabError, match=f"{edited}.*`dedupe-lab data build data"):
        open_study("data/eval/test_cases")
    runs = [cli("data", *command.split()).status for command in ("check", "build", "build --force", "check")]
    assert runs == [1, 2 * edited.startswith("processed"), 0, 0]


def test_a_changed_text_builder_makes_a_version_stale(cli, monkeypatch):
    monkeypatch.setattr("dedupe_lab.kinds.test_case.normalize_scenario", lambda text, version: text.lower())
    assert "test_cases_v1.jsonl is stale" in cli("data", "check", DATA).out


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("groups.csv", "id,group\na,1\nz,1", 'row 3: no record has the id "z"'),
        ("groups.csv", "id,group\na,1\na,2", 'row 3: a is in group "2" and in "1"'),
        ("groups.csv", "id,group\n7,1", 'dropped the zeros of "007"'),
        ("pairs.csv", "a,b,label\na,b,dup\nb,a,not_dup", "row 3: b and a have the opposite label"),
        ("pairs.csv", "a,b,label\na,b,dup\nb,007,dup\na,007,not_dup", "row 4: .* chain them"),
        ("pairs.csv", "a,b,label\na,b,maybe", 'row 2: label "maybe"'),
        ("queries.jsonl", '{"query": "x", "relevant": ["q"]}', 'row 1: no record has the id "q"'),
    ],
)
def test_labels_that_cannot_be_right_are_reported_by_row(name, content, message):
    write_jsonl("set/records.jsonl", [pattern("a"), pattern("b"), pattern("007", LEAK)])
    Path("set", name).write_text(content)
    with pytest.raises(dl.DedupeLabError, match=message):
        open_study("set")


def test_a_calibrated_policy_is_certified_on_held_out_groups_and_ingest_uses_it(cli):
    run = cli("calibrate", DATA / "eval" / "ci_failures", "--max-false-merge-rate", "0.2", "--out", "policy.json")
    document = json.loads(Path("policy.json").read_text())
    assert run.status == 0 and document["calibration"]["certified"] and document["calibration"]["bound"] <= 0.2
    assert "true group" in Path("policy-report/06_calibration.html").read_text()
    dl.ingest(DATA / "raw" / "ci_failures.jsonl", "s.duckdb", policy="policy.json")
    replayed = open_study(DATA / "eval" / "ci_failures", policy="policy.json").decisions
    assert [row["reason"] for row in decided("s.duckdb")] == [decision.reason for decision in replayed]


def test_the_held_out_labels_do_not_shape_the_scorer(unlabelled, monkeypatch):
    truth, fitted, fit = true_groups(), [], fitting.fit_scorer
    monkeypatch.setattr(fitting, "fit_scorer", lambda examples: fitted.append(fit(examples)) or fitted[-1])

    def scorers():
        fitted.clear()
        write_jsonl("set/groups.jsonl", [{"id": id_, "group": group} for id_, group in truth.items()])
        dl.calibrate(unlabelled, 0.05)
        return list(fitted)

    before, held = scorers(), sorted(held_out_ids(open_study(unlabelled)))
    truth |= dict(zip(held, random.Random(0).sample([truth[id_] for id_ in held], len(held)), strict=True))
    assert before and scorers() == before


def test_too_few_labels_give_an_uncertified_policy_and_say_how_many_more(cli):
    run = cli("calibrate", LABELLED, "--max-false-merge-rate", "0.01", "--out", "policy.json", "--no-report")
    reached = json.loads(Path("policy.json").read_text())["calibration"]
    assert run.status == 1 and "299 error-free merges" in run.out
    assert not reached["certified"] and reached["bound"] > 0.01


def test_easy_pairs_draw_a_warning_and_cannot_lower_the_threshold(unlabelled):
    truth, chance = true_groups(), random.Random(0)
    drawn = [chance.sample(sorted(truth), 2) for _ in range(2000)]
    pairs = [*drawn[:30], *[pair for pair in drawn[30:] if truth[pair[0]] == truth[pair[1]]][:10]]
    write_jsonl("set/pairs.jsonl", [{"a": a, "b": b, "label": truth[a] == truth[b]} for a, b in pairs])
    result = dl.calibrate(unlabelled, 0.05)
    assert "easier than real merge candidates" in result.warnings[0]
    assert (result.tuned, result.certified) == ("threshold only", False) and result.threshold >= 0.85


def test_chosen_pairs_fit_and_random_merges_certify(unlabelled, cli):
    def label(*options):
        sheet = f"sheet{len(options)}.csv"
        assert cli("labels", "draw", unlabelled, "--out", sheet, *options).status == 0
        fill_sheet(sheet, by_truth)
        return cli("labels", "import", unlabelled, sheet, "--actor", "ann", "--format", "jsonl").rows[0]

    assert label("--size", "40")["path"].endswith("eval_pairs_v1.jsonl")
    first = dl.calibrate(unlabelled, 0.2, "policy.json")
    assert (first.certified, first.merges_checked, first.warnings, first.more_labels_needed) == (False, 0, (), 14)
    assert label("--size", "60", "--random", "--policy", "policy.json")["total"] == 100
    second = dl.calibrate(unlabelled, 0.2)
    assert second.certified and second.policy.id == first.policy.id and second.merges_checked == 60
    assert {row["labelled_by"] for row in read_jsonl("set/eval_pairs_v2.jsonl")} == {"ann"}
    assert len(read_jsonl("set/eval_pairs_v1.jsonl")) == 40


def test_one_click_a_pair_saves_the_next_version(unlabelled):
    labeller = workbench.label_pairs(workbench.open_study(unlabelled), 3, actor="ann")
    for name in ("Different", "Back", "Same", "Skip", "Different"):
        labeller.buttons[name].click()
    assert [row["label"] for row in read_jsonl("set/eval_pairs_v1.jsonl")] == ["dup", "not_dup"]


def test_the_buttons_also_audit_a_store():
    dl.ingest(PATTERNS, "s.duckdb")
    labeller = workbench.audit_merges("s.duckdb", 2)
    for name in ("Same", "Different"):
        labeller.buttons[name].click()
    assert dl.open_store("s.duckdb").audit()[0]["false_merge_rate"] == 0.5


def test_a_spot_check_is_seeded_and_read_back():
    study = workbench.open_study(LABELLED)
    workbench.spot_check(study, "one.csv")
    workbench.spot_check(study, "two.csv")
    assert Path("one.csv").read_bytes() == Path("two.csv").read_bytes()
    merged = sum(row["decision"] == "merged" for row in fill_sheet("one.csv", lambda _: "same"))
    assert f"By the 50 verdicts in one.csv, {merged / 50:.1%}" in workbench.spot_check(study, "one.csv")
    assert "another policy" in workbench.spot_check(study.variant(policy="cosine"), "one.csv")
