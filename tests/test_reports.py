import json
import re
import subprocess
from pathlib import Path

import papermill
import pytest
from matplotlib.figure import Figure
from samples import DATA, LEAK, ROOT, pattern, write_jsonl
from servers import program

import dedupe_lab as dl
from dedupe_lab import workbench
from dedupe_lab.core.outputs import Writer
from dedupe_lab.reports.blocks import SideBySide, side_by_side
from dedupe_lab.reports.gates import Gates

HOSTILE = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> costs $5 or $\\frac"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return dl.evaluate(
        DATA / "eval" / "ci_failures", tmp_path_factory.mktemp("report"), max_false_merge_rate=0.05, min_mrr=0.5
    )


def test_a_report_has_its_pages_notebooks_and_figures(report):
    folder = Path(report.path).parent
    names = ["01_ingestion", "02_threshold_sweep", "03_retrieval", "04_false_merges", "05_comparison", "08_reuse"]
    assert sorted(path.stem for path in folder.glob("*.ipynb")) == names
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["policies"]["guarded"]["false_merge_rate"] < metrics["policies"]["cosine"]["false_merge_rate"]
    assert report.passed and metrics["retrieval"]["by_type"] and 0.5 <= metrics["sweep"]["recommended_threshold"] < 1
    for name in ("index", *names):
        page = (folder / f"{name}.html").read_text()
        assert metrics["data_checksum"] in page and dl.__version__ in page and "all-MiniLM-L6-v2" in page
        assert "workbench." not in page and not re.search(r'(?:src|href)="(?:https?:)?//', page)


@pytest.fixture(scope="module")
def worse(report, tmp_path_factory):
    baseline = Path(report.path).with_name("metrics.json")
    with pytest.MonkeyPatch.context() as patch:
        # So that this report's notebooks run side by side.
        patch.delenv("OMP_NUM_THREADS", raising=False)
        return dl.evaluate(
            DATA / "eval" / "failure_patterns", tmp_path_factory.mktemp("worse"), policy="cosine", baseline=baseline
        )


def test_the_gate_fails_on_a_worse_policy(worse, cli):
    assert not worse.passed and re.search("FAILED: the false-merge rate is .* worse than the baseline", worse.gates[0])
    write_jsonl("set/records.jsonl", [pattern("a")])
    assert cli("evaluate", "set", "--out", "out", "--max-false-merge-rate", "0.1").status == 1
    assert "❌ FAILED: the false-merge rate" in Path(worse.path).with_name("summary.md").read_text()


def test_gates_judge_the_estimate_or_the_bound_and_fail_on_what_is_undefined(report):
    ours = report.metrics["policies"]["guarded"]
    between = (ours["false_merge_rate"] + ours["false_merge_rate_interval"][1]) / 2

    def passes(metrics=report.metrics, **limits):
        return all(verdict.passed for verdict in Gates(**limits).judge(metrics))

    assert passes(max_false_merge_rate=between) and not passes(max_false_merge_rate=between, on_bound=True)
    assert passes(baseline=report.metrics) and not passes(min_merge_recall=1) and not passes(min_mrr=1)
    assert not passes({"policy": "p", "policies": {"p": {}}}, max_false_merge_rate=1)


def test_without_labels_the_report_says_how_to_get_them_and_users_text_stays_text(page):
    write_jsonl("set/records.jsonl", [pattern("<b>a", HOSTILE), pattern("b", HOSTILE), pattern("c", LEAK)])
    result = dl.evaluate("set", "out")
    assert "labels draw" in result.verdict and result.metrics["policies"]["guarded"]["false_merge_rate"] is None
    assert [path.name for path in Path("out").glob("*.ipynb")] == ["01_ingestion.ipynb"]
    page.goto(Path("out/01_ingestion.html").resolve().as_uri())
    assert "Not enough labels" in page.inner_text("main > :first-child") and page.title() != "run"
    assert HOSTILE[:20] in page.inner_text("main") and page.locator("main script, main b, img[onerror]").count() == 0


def test_a_tiny_set_with_pairs_alone_gets_a_report():
    write_jsonl("set/records.jsonl", [pattern("a", HOSTILE), pattern("b", HOSTILE), pattern("c", LEAK)])
    write_jsonl("set/pairs.jsonl", [{"a": "a", "b": "b", "label": "dup"}])
    figures = dl.evaluate("set", "out").metrics["policies"]["guarded"]
    assert (figures["measured_on"], figures["merge_recall"]) == ("pairs", 1)


def test_init_lays_out_a_working_workspace_and_overwrites_nothing(cli):
    assert cli("init", "lab").status == 0
    Path("lab/dedupe-lab.toml").write_text("# mine")
    cli("init", "lab")
    assert Path("lab/dedupe-lab.toml").read_text() == "# mine"
    assert cli("data", "check", "lab/data").status == 0
    assert sorted(path.name for path in Path("lab/notebooks").iterdir()) == sorted(
        p.name for p in ROOT.glob("notebooks/*.ipynb")
    )
    for name in ("06_calibration", "07_labelling"):
        papermill.execute_notebook(f"lab/notebooks/{name}.ipynb", "out.ipynb", cwd="lab/notebooks", progress_bar=False)
    assert Path("lab/reports/policy.json").exists()


def test_the_workflow_passes_actionlint(cli):
    cli("init", ".")
    checked = subprocess.run(
        [program("actionlint"), ".github/workflows/dedupe-lab.yml"], capture_output=True, text=True
    )
    assert (checked.returncode, checked.stdout) == (0, "")


def test_a_failed_run_leaves_no_earlier_verdict_behind(cli):
    write_jsonl("set/records.jsonl", [pattern("a")])
    Path("own").mkdir()
    Path("own/01_ingestion.ipynb").write_text(
        (ROOT / "notebooks/01_ingestion.ipynb").read_text().replace("Ingestion(", "Gone(")
    )
    stale = Path("out/summary.md")
    Writer("evaluate").write_text(stale, "Passed")
    run = cli("evaluate", "set", "--out", "out", "--notebooks", "own")
    assert run.status == 2 and "01_ingestion.ipynb failed" in run.err and not stale.exists()


def test_a_broken_budget_opens_every_page_and_the_summary(worse):
    folder = Path(worse.path).parent
    assert worse.verdict.startswith("Over the budget") and worse.metrics["verdict"]["state"] == worse.budget == "over"
    assert (folder / "summary.md").read_text().splitlines()[2].startswith("Over the budget")
    for page in folder.glob("*.html"):
        assert re.search(r'<main>\s*<div class="verdict over">', page.read_text())
    assert worse.metrics["sweep"]["recommended_threshold"] is None and "No threshold is recommended" in worse.verdict


def test_the_errors_fold_filter_and_sort_and_all_of_them_print(worse, page):
    page.goto(Path(worse.path).with_name("04_false_merges.html").resolve().as_uri())
    figures, listed = worse.metrics["policies"]["cosine"], page.locator(".pairs").first
    false, shown = round(figures["false_merge_rate"] * figures["false_merge_rate_of"]), listed.locator(".pair:visible")
    assert shown.count() == 3 < false
    page.emulate_media(media="print")
    assert shown.count() == false and not page.locator("nav").is_visible()
    page.emulate_media(media="screen")
    listed.get_by_role("button", name=f"Show all {false}").click()
    page.get_by_label("Order").first.select_option("Lowest score first")
    scores = [float(card.get_attribute("data-score")) for card in shown.all()]
    assert len(scores) == false and scores == sorted(scores)
    page.get_by_label("Filter this list").first.fill("toxicity")
    assert 0 < shown.count() < false and all("toxicity" in text.lower() for text in shown.all_text_contents())


def test_a_table_sorts_by_its_numbers(report, page):
    page.goto(Path(report.path).with_name("02_threshold_sweep.html").resolve().as_uri())
    page.get_by_role("button", name="Show all 50").click()
    page.get_by_role("button", name="merges", exact=True).click()
    merges = list(map(int, page.locator("tbody td:nth-child(4):visible").all_inner_texts()))
    assert len(merges) == 50 and merges == sorted(merges) and len(str(merges[0])) <= len(str(merges[-1]))


def test_every_page_fits_a_phone_and_turns_dark(report, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for file in Path(report.path).parent.glob("*.html"):
        page.goto(file.resolve().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth < 700)")


def test_a_long_record_is_whole_and_its_last_difference_shows_without_scrolling(page):
    texts = [" ".join([*(f"word{at}" for at in range(900)), end]) for end in ("refused", "accepted")]
    page.set_content(side_by_side([SideBySide("Two", ("a", "b"), texts)]).html)
    marks = page.locator("mark")
    assert marks.all_inner_texts() == ["refused", "accepted"] and marks.last.bounding_box()["y"] < 400
    page.get_by_text("equal words").first.click()
    assert "word450" in page.inner_text("body")


def test_results_are_typed_frames_and_figures_and_no_variant_or_change_is_dropped():
    study = workbench.open_study(DATA / "eval" / "failure_patterns")
    variants = [{"policy": "cosine"}, {"policy": "cosine"}, {"threshold": 0.85}]
    comparison, sweep = workbench.Comparison(study, variants), workbench.ThresholdSweep(study)
    frame, changes = comparison.to_pandas(), comparison.changes()
    assert (
        len(frame) == 4 and len(changes) == len(comparison.changed_decisions()) == frame.decisions_changed.sum() > 100
    )
    assert comparison.changed_decisions()._repr_html_().count("<tr>") == len(changes) + 1
    assert (changes.right.dtype, frame.false_merge_rate.dtype, sweep.to_pandas().merges.dtype) == (
        "boolean",
        float,
        "Int64",
    )
    errors, records = workbench.Errors(study).to_pandas(), study.to_pandas()
    assert (errors.error == "false merge").sum() == (records.verdict == "false").sum() == study.headline().false
    assert "severity" in errors and isinstance(figure := sweep.trade_off_chart(), Figure) and len(figure.axes) == 2


def test_a_notebook_finds_the_projects_settings_from_its_own_folder(monkeypatch):
    Path("notebooks").mkdir()
    Path("t.csv").write_text("subject\nCannot print\n")
    Path("dedupe-lab.toml").write_text('text_columns = ["subject"]\nthreshold = 0.9\nstore = "store/s.duckdb"')
    monkeypatch.chdir("notebooks")
    assert workbench.open_study("t.csv").policy.threshold == 0.9
    dl.ingest("../t.csv")
    assert Path("../store/s.duckdb").exists() and not list(Path().iterdir())
