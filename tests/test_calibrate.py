"""The sweep and `calibrate` never hand over a policy that the labels speak against."""

import json
import random
import shlex
from pathlib import Path

import pytest
from samples import DATA, PATTERNS, ROOT, by_truth, decided, fill_sheet, read_jsonl, true_groups, write_jsonl

import dedupe_lab as dl
from dedupe_lab import workbench
from dedupe_lab.embedding import adapters
from dedupe_lab.evaluation import fitting
from dedupe_lab.evaluation.calibrate import calibrate, halves, held_out_ids
from dedupe_lab.evaluation.study import open_study
from dedupe_lab.matching.policy import training_mark
from dedupe_lab.matching.replayer import founders_of
from dedupe_lab.workflows.policies import read_policy

LABELLED = DATA / "eval" / "failure_patterns"


@pytest.fixture(scope="module")
def study():
    return open_study(LABELLED)


@pytest.fixture
def unlabelled():
    write_jsonl("set/records.jsonl", read_jsonl(PATTERNS))
    return "set"


def with_tenants(field_of):
    """Each issue twice over, for two tenants. No threshold can tell them apart."""
    truth, rows, groups = true_groups(), [], []
    for number, record in enumerate(read_jsonl(PATTERNS)[:200] * 2):
        rows.append(record | {"id": str(number)} | field_of(record, number // 200))
        groups.append({"id": str(number), "group": f"{truth[record['id']]}/{number // 200}"})
    write_jsonl("set/records.jsonl", rows)
    write_jsonl("set/groups.jsonl", groups)
    return open_study("set")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("failure_patterns", {}),
        ("failure_patterns", {"policy": "cosine"}),
        ("failure_patterns", {"model": "all-MiniLM-L6-v2"}),
        ("failure_patterns", {"policy": ROOT / "tests/fixtures/format_1_policy.json"}),
        ("ci_failures", {}),
        ("test_cases", {}),
    ],
)
def test_the_sweeps_groups_are_those_of_production(name, settings):
    study = open_study(DATA / "eval" / name, **settings)
    for policy in (study.policy.changed(threshold=threshold) for threshold in (0.4, 0.6, 0.75, 0.85, 0.97)):
        assert study.replayer.founders(policy) == founders_of(study.replayer.decide(policy))


@pytest.mark.parametrize("budget", [0.001, 0.02, 0.05, 0.5])
def test_the_sweep_never_recommends_what_breaks_the_budget(study, budget):
    sweep = workbench.ThresholdSweep(study, budget)
    best = sweep.recommended
    assert study.variant(threshold=best.threshold).headline().false_merge_rate.value <= budget
    assert (best.threshold < study.policy.threshold) == (budget == 0.5)


def test_where_no_threshold_helps_none_is_recommended_and_no_policy_is_saved():
    sweep = workbench.ThresholdSweep(with_tenants(lambda *_: {}), 0.05)
    assert sweep.recommended is None and sweep.answer().text.startswith("No threshold is recommended")
    assert "No policy" in sweep.save_policy("policy.json") and not Path("policy.json").exists()


def test_the_sweep_ends_in_commands_that_run(study, cli):
    dl.ingest(PATTERNS, "s.duckdb")
    sweep = workbench.ThresholdSweep(study, 0.02)
    preview, apply, _ = sweep.save_policy("my policy.json", "s.duckdb").splitlines()[2:]
    assert "split" in cli(*shlex.split(preview, comments=True)[1:]).out
    assert cli(*shlex.split(apply, comments=True)[1:]).status == 0
    assert dl.open_store("s.duckdb").policy.threshold == sweep.recommended.threshold > 0.85


@pytest.mark.parametrize("budget", [0.02, 0.1])
@pytest.mark.parametrize("seed", [0, 1])
def test_the_policy_is_no_worse_than_the_default_on_the_held_out_half(study, budget, seed):
    seeded = open_study(LABELLED, seed=seed, threshold=0.6)
    policy, held = calibrate(seeded, budget).policy, held_out_ids(seeded).__contains__
    before, after = study.headline(only=held), study.under(policy).headline(only=held)
    assert after.false <= before.false and (after.false < before.false or after.right >= before.right)


@pytest.mark.parametrize(
    ("field_of", "rule"),
    [
        (lambda record, tenant: {"tenant": "ab"[tenant]}, {"equal_fields": ("tenant",)}),
        (
            lambda record, tenant: {"trigger_condition": f"{record['trigger_condition']} (ORD-4821{tenant})"},
            {"deciding_patterns": (r"\bORD-\d+\b",)},
        ),
    ],
)
def test_the_rule_that_mends_the_errors_is_named_and_chosen(field_of, rule):
    study = with_tenants(field_of)
    [(name, (value,))] = rule.items()
    errors = workbench.Errors(study).to_pandas()
    assert errors[errors.error == "false merge"].setting.mode()[0] == f"{name} = ['{value}']"
    result = calibrate(study, 0.1)
    assert result.policy.own_rules == rule
    assert study.under(result.policy).headline().false_share < 0.1 < study.headline().false_share


def test_a_users_adapter_must_beat_the_default_on_groups_that_it_never_saw(study):
    factors = adapters.unpack(adapters.bytes_of(study.policy.adapter))
    harmful = adapters.remember(adapters.pack({layer: (down, up * -2) for layer, (down, up) in factors.items()}))
    seen = study.dataset.records[:20]
    own = study.under(study.policy.changed(adapter=harmful, trained_on=tuple(map(training_mark, seen))))
    assert set.union(*halves(own)).isdisjoint(record.id for record in seen)
    result = calibrate(own, 0.1)
    assert result.policy.adapter == study.policy.adapter
    assert "adapter and threshold" in [one["tuned"] for one in result.candidates]


def test_a_calibrated_policy_is_certified_and_ingest_uses_it(cli):
    run = cli("calibrate", DATA / "eval" / "ci_failures", "--max-false-merge-rate", "0.2", "--out", "policy.json")
    measured = json.loads(Path("policy.json").read_text())["calibration"]
    assert run.status == 0 and run.out.startswith("Within the budget") and measured["certified"]
    assert measured["bound"] <= 0.2 and measured["promise"] in Path("policy-report/index.html").read_text()
    dl.ingest(DATA / "raw" / "ci_failures.jsonl", "s.duckdb", policy="policy.json")
    replayed = open_study(DATA / "eval" / "ci_failures", policy="policy.json").decisions
    assert [row["reason"] for row in decided("s.duckdb")] == [decision.reason for decision in replayed]


def test_an_old_certificate_opens_marked_as_not_to_be_relied_on():
    path = ROOT / "tests/fixtures/format_1_calibrated.json"
    stored, opened = json.loads(path.read_text())["calibration"], read_policy(path).calibration
    assert stored["certified"] and not opened["certified"] and "not to be relied on" in opened["warnings"][0]
    assert opened["bound"] == stored["bound"]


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
    data = DATA / "eval" / "ci_failures"
    run = cli("calibrate", data, "--max-false-merge-rate", "0.01", "--out", "policy.json", "--no-report")
    reached = json.loads(Path("policy.json").read_text())["calibration"]
    assert run.status == 1 and f"About {reached['more_labels_needed']:,} more labelled records" in run.out
    assert not reached["certified"] and reached["bound"] > 0.01


def test_easy_pairs_draw_a_warning_and_cannot_lower_the_threshold(unlabelled):
    truth, chance = true_groups(), random.Random(0)
    drawn = [chance.sample(sorted(truth), 2) for _ in range(2000)]
    pairs = [*drawn[:30], *[pair for pair in drawn[30:] if truth[pair[0]] == truth[pair[1]]][:10]]
    write_jsonl("set/pairs.jsonl", [{"a": a, "b": b, "label": truth[a] == truth[b]} for a, b in pairs])
    result = dl.calibrate(unlabelled, 0.05)
    assert "easier than real merge candidates" in result.warnings[0]
    assert (result.certified, result.threshold) == (False, 0.85)


def test_close_calls_bound_nothing_and_random_merges_certify(unlabelled, cli):
    def label(*options):
        sheet = f"sheet{len(options)}.csv"
        assert cli("labels", "draw", unlabelled, "--out", sheet, *options).status == 0
        fill_sheet(sheet, by_truth)
        return cli("labels", "import", unlabelled, sheet, "--actor", "ann", "--format", "jsonl").rows[0]

    assert label("--size", "40")["path"].endswith("eval_pairs_v1.jsonl")
    first = dl.calibrate(unlabelled, 0.25, "policy.json")
    assert (first.certified, first.merges_checked, first.warnings) == (False, 0, ()) and first.more_labels_needed < 60
    assert label("--size", "60", "--random", "--policy", "policy.json")["total"] == 100
    second = dl.calibrate(unlabelled, 0.25)
    assert second.certified and second.policy.id == first.policy.id and second.merges_checked == 60
    assert "true groups" not in second.assumptions
    assert {row["labelled_by"] for row in read_jsonl("set/eval_pairs_v2.jsonl")} == {"ann"}
    assert len(read_jsonl("set/eval_pairs_v1.jsonl")) == 40
    label("--size", "80", "--random", "--threshold", "0.82", "--seed", "1")
    assert dl.calibrate(unlabelled, 0.35).threshold == 0.82


def test_the_sizes_of_a_draw_survive_a_spreadsheet_or_are_refused(unlabelled, cli):
    cli("labels", "draw", unlabelled, "--out", "sheet.csv", "--random", "--size", 3)
    merges = fill_sheet("sheet.csv", by_truth)[0]["merges"]
    saved = Path("sheet.csv").read_text("utf-8").replace(";random;", ";Random;")
    Path("mangled.csv").write_text(saved.replace(f";{merges};", ";1.000;"), "utf-8")
    Path("decimal.csv").write_text(saved.replace(f";{merges};", f";{merges},0;"), "utf-8")
    assert 'merges "1.000" is not a number' in cli("labels", "import", unlabelled, "mangled.csv").err
    cli("labels", "import", unlabelled, "decimal.csv")
    stored = read_jsonl("set/eval_pairs_v1.jsonl")
    assert [(row["sampling"], row["merges"]) for row in stored] == [("random", int(merges))] * 3


def test_the_labelled_merges_and_a_sample_of_the_rest_give_the_rate_of_all(unlabelled, cli, study):
    def label(records, *options):
        cli("labels", "draw", unlabelled, "--out", "sheet.csv", "--random", "--force", "--size", records, *options)
        fill_sheet("sheet.csv", by_truth)
        cli("labels", "import", unlabelled, "sheet.csv")

    label(500)
    assert open_study(unlabelled).headline().merge_recall.value is None
    whole = open_study(unlabelled).verdict(0.05)
    assert (whole.state, whole.bound) == ("within", pytest.approx(study.headline().false_share))
    label(30, "--threshold", "0.8")
    looser, true_rate = open_study(unlabelled, threshold=0.8), study.variant(threshold=0.8).headline().false_share
    assert looser.verdict(0.1).false_merge_rate == pytest.approx(true_rate, abs=0.02)
    sweep = workbench.ThresholdSweep(looser, 0.05)
    assert looser.verdict(0.05).state == "over" and sweep.recommended.threshold > 0.8
    copies = [one | {"id": f"copy-{one['id']}"} for one in read_jsonl(PATTERNS)]
    write_jsonl("set/records.jsonl", [*read_jsonl(PATTERNS), *copies])
    assert open_study(unlabelled).verdict(0.1).state == "unknown"
