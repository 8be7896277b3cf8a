"""Data sets and labelling."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from samples import DATA, LEAK, PATTERNS, fill_sheet, pattern, read_jsonl, write_jsonl

import dedupe_lab as dl
from dedupe_lab import workbench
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


def labels(version=1):
    return [(row["label"], row["labelled_by"]) for row in read_jsonl(f"set/eval_pairs_v{version}.jsonl")]


def test_each_click_is_saved_in_one_new_version_and_can_be_withdrawn(unlabelled):
    labeller, saved = workbench.label_pairs(workbench.open_study(unlabelled), 5, actor="ann"), []
    for name in ("Different", "Back", "Same", "Skip", "Different"):
        labeller.buttons[name].click()
        saved.append([label for label, _ in labels()])
    assert saved == [["not_dup"], [], ["dup"], ["dup"], ["dup", "not_dup"]] and len(list(Path("set").iterdir())) == 2


def test_a_failed_save_is_shown_and_the_pair_stays(unlabelled, monkeypatch):
    labeller = workbench.label_pairs(workbench.open_study(unlabelled), 5, actor="ann")
    with monkeypatch.context() as patch:
        patch.setattr("dedupe_lab.evaluation.label_book.save_jsonl", lambda *_: Path("absent").read_text())
        labeller.buttons["Same"].click()
    assert "Not saved" in labeller.status.value
    labeller.buttons["Save"].click()
    assert "pair 1." in labeller.status.value and labels() == [("dup", "ann")]


def test_a_judge_proposes_and_its_own_labels_are_marked_and_bound_nothing(unlabelled, cli):
    Path("proposer.py").write_text("def same(a, b):\n    return 0.9, 'one cause'\n")
    cli("labels", "draw", unlabelled, "--out", "s.csv", "--size", "30", "--random", "--judge", "proposer:same")
    verdicts = iter(["different"])
    rows = fill_sheet("s.csv", lambda row: next(verdicts, ""))
    assert {(row["proposed"], row["policy_id"]) for row in rows} == {("same", open_study(unlabelled).policy.id)}
    cli("labels", "import", unlabelled, "s.csv", "--actor", "ann")
    assert labels() == [("not_dup", "ann")]
    cli("labels", "import", unlabelled, "s.csv", "--actor", "ann", "--take-proposals")
    assert Counter(labels(2)) == {("not_dup", "ann"): 1, ("dup", "judge:proposer:same"): 29}
    assert open_study(unlabelled).measured().rate.total == 1
    labeller = workbench.label_pairs(open_study(unlabelled), 1, True, "bob", judge=lambda a, b: 0.8)
    labeller.buttons["Confirm"].click()
    assert labels(3)[-1] == ("dup", "bob") and not read_jsonl("set/eval_pairs_v3.jsonl")[-1]["reason"]


def test_a_sheet_withdraws_a_verdict(unlabelled, cli):
    for verdict in ("same", "withdraw"):
        pair = write_jsonl("s.jsonl", [{"a": "FP-0001", "b": "FP-0002", "verdict": verdict}])
        assert cli("labels", "import", unlabelled, pair).status == 0
    assert labels(1) and not labels(2)


def test_a_sheet_of_another_data_set_is_not_taken_for_this_ones(unlabelled, cli):
    workbench.spot_check(open_study(unlabelled), "sheet.csv")
    fill_sheet("sheet.csv", lambda _: "same")
    records = read_jsonl(PATTERNS)
    write_jsonl(
        "other/records.jsonl", [one | {"id": other["id"]} for one, other in zip(records, records[::-1], strict=True)]
    )
    assert "another data set" in workbench.spot_check(open_study("other"), "sheet.csv")
    assert "another data set" in cli("labels", "import", "other", "sheet.csv").err


def test_the_buttons_also_audit_a_store():
    dl.ingest(PATTERNS, "s.duckdb")
    labeller = workbench.audit_merges("s.duckdb", 2)
    for name in ("Same", "Different"):
        labeller.buttons[name].click()
    assert dl.open_store("s.duckdb").audit()[0]["false_merge_rate"] == 0.5
    labeller.buttons["Back"].click()
    assert [dl.open_store("s.duckdb").audit()[0][name] for name in ("judged", "waiting", "false")] == [1, 1, 0]


def test_a_spot_check_is_seeded_and_read_back():
    study = workbench.open_study(LABELLED)
    workbench.spot_check(study, "one.csv")
    workbench.spot_check(study, "two.csv")
    assert Path("one.csv").read_bytes() == Path("two.csv").read_bytes()
    merged = sum(row["decision"] == "merged" for row in fill_sheet("one.csv", lambda _: "same"))
    assert f"By the 50 verdicts in one.csv, {merged / 50:.1%}" in workbench.spot_check(study, "one.csv")
    assert "another policy" in workbench.spot_check(study.variant(policy="cosine"), "one.csv")
