"""What release 1 wrote, and what was written against it. The files in fixtures/ are never made again."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import papermill
import pytest
from samples import (
    DATA,
    FEATURES,
    PATTERNS,
    ROOT,
    broken_invariants,
    group_of,
    pattern,
    sample_patterns,
    unpack,
    write_jsonl,
)

import dedupe_lab as dl
from dedupe_lab import workbench
from dedupe_lab.core.settings import Settings
from dedupe_lab.reports.notebooks import open_kernel
from dedupe_lab.store.location import database_at
from dedupe_lab.workflows import policies
from dedupe_lab.workflows.reuse.failures import read_failure

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(autouse=True)
def as_a_new_process():
    policies._warn_once.cache_clear()


def test_a_store_of_format_1_opens_whole(cli):
    store = unpack("format_1.duckdb")
    for command, rows in json.loads((FIXTURES / "format_1.json").read_text()).items():
        found = cli(*command.split(), "--store", store, "--format", "jsonl").rows
        if command == "audit":
            # Release 1 gave 74%, which cannot be: three of the ten merges are known to be right.
            rows[0]["bound"] = pytest.approx(0.7)
        assert [{name: row[name] for name in rows[0]} for row in found] == rows
    assert not broken_invariants(store)
    dl.ingest([sample_patterns(1)[0] | {"id": "later"}], store)
    assert group_of(store)["later"] == group_of(store)["FP-0001"]


def test_new_rules_get_a_new_id_and_no_audit_and_the_user_is_told_once(cli):
    store = dl.open_store(unpack("format_1.duckdb"))
    old_id, before, [audited] = store.policy.id, store.decisions().rows, [r for r in store.audit() if r["current"]]
    runs = [
        cli("ingest", write_jsonl("new.jsonl", [sample_patterns(1)[0] | {"id": id_}]), "--store", "format_1.duckdb")
        for id_ in ("later", "latest")
    ]
    [told], again = (run.events("rules_changed") for run in runs)
    assert not again and store.decisions().rows[: len(before)] == before
    assert store.decisions()[-1]["policy_id"] == store.policy.id != old_id
    bounds = {row["policy_id"]: row["bound"] for row in store.audit()}
    assert audited["bound"] and (bounds[old_id], bounds[store.policy.id]) == (audited["bound"], None)
    assert before[0]["policy_id"] in store.explain("FP-0001").policy
    assert cli(*told["message"].partition("run: dedupe-lab ")[2].split()).status == 0
    assert len(store.decisions()) == len(before) + 2


def test_a_dry_run_leaves_an_old_store_as_it_is_and_an_audit_says_that_it_is_old(cli):
    before = Path(unpack("format_1.duckdb")).read_bytes()
    assert dl.ingest([pattern("new")], "format_1.duckdb", dry_run=True).read == 1
    assert Path("format_1.duckdb").read_bytes() == before
    assert "earlier rules" in cli("audit", "--store", "format_1.duckdb").err


def test_a_library_of_format_1_is_migrated_on_postgresql(postgres_store):
    dl.open_store(unpack("format_1_library.duckdb")).copy_to(postgres_store)
    with database_at(postgres_store).session(write=True) as session:
        session.run("ALTER TABLE failure_vectors DROP COLUMN key_hashes")
        session.run("DROP INDEX lookups_failure_idx")
        session.set_meta("format", 1)
    rerun = dict(read_failure(DATA / "raw" / "github_actions.log", Settings()).fields) | {"workflow": "nightly"}
    assert dl.open_library(postgres_store).lookup(rerun).diagnosis == "Pin the date picker."
    with database_at(postgres_store).session() as session:
        assert session.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'lookups'") == 3


def test_a_library_of_format_1_reuses_by_hash_and_for_a_rerun():
    library, log = dl.open_library(unpack("format_1_library.duckdb")), DATA / "raw" / "github_actions.log"
    rerun = dict(read_failure(log, Settings()).fields) | {"workflow": "nightly"}
    found = [library.lookup(one) for one in (log, rerun)]
    assert [(one.outcome, one.diagnosis) for one in found] == [
        ("exact", "Pin the date picker."),
        ("semantic", "Pin the date picker."),
    ]


def test_a_scorer_of_format_1_still_scores_and_does_not_merge_machine_text():
    policy = FIXTURES / "format_1_policy.json"
    assert "calibrated score" in " ".join(dl.deduplicate(sample_patterns(60), policy=policy).decisions.column("reason"))
    lines = [pattern(word, f"INFO disk check {word}") for word in ("queued", "running")]
    assert len(dl.deduplicate(lines, policy=policy, threshold=0.01).groups) == 2


def test_a_bound_of_format_1_is_not_shown_for_todays_rules(cli):
    policy = FIXTURES / "format_1_calibrated.json"
    run = cli("ingest", PATTERNS, "--store", "s.duckdb", "--policy", policy)
    stored = dl.open_store("s.duckdb").policy
    assert run.status == 0 and len(run.events("policy_outdated")) == 1
    assert (stored.threshold, stored.calibration) == (0.82, None)
    policies._warn_once.cache_clear()
    assert not cli("ingest", PATTERNS, "--store", "s.duckdb", "--policy", policy).events("policy_outdated")
    report = workbench.calibration(workbench.open_study(DATA / "eval" / "failure_patterns"), policy, 0.1, refit=False)
    assert "has no bound" in report.answer().text and not len(report.method())


def test_a_baseline_of_format_1_still_accepts_its_duplicates(cli):
    assert cli("duplicates", FEATURES, "--check").status == 1
    assert cli("duplicates", FEATURES, "--baseline", FIXTURES / "format_1_baseline.json").status == 0


def test_a_script_of_release_1_runs():
    run = subprocess.run([sys.executable, FIXTURES / "format_1_script.py", DATA], stdout=subprocess.PIPE, text=True)
    assert (run.returncode, run.stdout) == (0, f"ran on {dl.__version__}{os.linesep}")


def test_the_notebooks_of_release_1_run():
    shutil.copytree(DATA, "data")
    notebooks = sorted((FIXTURES / "format_1_notebooks").iterdir())
    with open_kernel() as kernel:
        for notebook in notebooks:
            executed = papermill.execute_notebook(notebook, "out.ipynb", progress_bar=False, km=kernel)
            assert any(cell.get("outputs") for cell in executed.cells), notebook.name
    assert len(notebooks) == 9


@pytest.mark.parametrize(("given", "message"), [(99, "upgrade dedupe-lab"), ("1", "not a policy file: format")])
def test_only_a_later_format_of_policy_asks_for_an_upgrade(given, message):
    document = json.loads((FIXTURES / "format_1_policy.json").read_text())
    Path("policy.json").write_text(json.dumps(document | {"format": given}))
    with pytest.raises(dl.DedupeLabError, match=message):
        dl.deduplicate([pattern("a")], policy="policy.json")
