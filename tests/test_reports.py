import json
import re
import subprocess
from pathlib import Path

import papermill
import pytest
from samples import DATA, LEAK, ROOT, pattern, write_jsonl
from servers import IS_ROOT, program

import dedupe_lab as dl
from dedupe_lab.core.outputs import Writer
from dedupe_lab.reports.gates import Gates

HOSTILE = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> costs $5 or $\\frac"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return dl.evaluate(
        DATA / "eval" / "ci_failures", tmp_path_factory.mktemp("report"), max_false_merge_rate=0.05, min_mrr=0.5
    )


def browse(path):
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync"
    )
    command = [
        program("chromium"),
        *flags.split(),
        *["--no-sandbox"] * IS_ROOT,
        f"--user-data-dir={Path('profile').resolve()}",
    ]
    return subprocess.run(
        [*command, "--dump-dom", Path(path).resolve().as_uri()], capture_output=True, text=True, timeout=120
    ).stdout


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
        assert (
            "workbench." not in page and "<script" not in page and not re.search(r'(?:src|href)="(?:https?:)?//', page)
        )


def test_the_report_opens_in_a_browser(report):
    page = browse(report.path)
    assert report.verdict in page and "data:image/png" in page


def test_the_gate_fails_on_a_worse_policy(report, cli):
    baseline = Path(report.path).with_name("metrics.json")
    run = cli("evaluate", DATA / "eval" / "ci_failures", "--out", "worse", "--policy", "cosine", "--baseline", baseline)
    assert run.status == 1 and re.search("FAILED: the false-merge rate is .* worse than the baseline", run.out)
    assert "❌ FAILED: the false-merge rate" in Path("worse/summary.md").read_text()


def test_gates_judge_the_estimate_or_the_bound_and_fail_on_what_is_undefined(report):
    ours = report.metrics["policies"]["guarded"]
    between = (ours["false_merge_rate"] + ours["false_merge_rate_interval"][1]) / 2

    def passes(metrics=report.metrics, **limits):
        return all(verdict.passed for verdict in Gates(**limits).judge(metrics))

    assert passes(max_false_merge_rate=between) and not passes(max_false_merge_rate=between, on_bound=True)
    assert passes(baseline=report.metrics) and not passes(min_merge_recall=1) and not passes(min_mrr=1)
    assert not passes({"policy": "p", "policies": {"p": {}}}, max_false_merge_rate=1)


def test_without_labels_the_report_says_how_to_get_them_and_users_text_stays_text():
    write_jsonl("set/records.jsonl", [pattern("<b>a", HOSTILE), pattern("b", HOSTILE), pattern("c", LEAK)])
    result = dl.evaluate("set", "out")
    assert "labels draw" in result.verdict and result.metrics["policies"]["guarded"]["false_merge_rate"] is None
    assert [path.name for path in Path("out").glob("*.ipynb")] == ["01_ingestion.ipynb"]
    page = browse("out/01_ingestion.html")
    assert "&lt;script&gt;" in page and "<script" not in page and "<img src" not in page and "<b>a" not in page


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
    assert 'HNSWLIB_NO_NATIVE: "1"' in Path(".github/workflows/dedupe-lab.yml").read_text()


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
