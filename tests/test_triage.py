from pathlib import Path

from ci_logs import MISSING, UNDEFINED, case, failed, junit, pytest_output, save
from samples import broken_invariants

import dedupe_lab as dl

TOTAL, EMAIL = {"test_total": "assert 4 == 3"}, {"test_email": "KeyError: 'email'"}


def statuses(store, run, **errors):
    result = dl.triage(save("job.log", failed(pytest_output(**errors))), store, run=run)
    return [(row["status"], row["times_seen"], row["new_cause"]) for row in result.failures]


def test_a_failure_is_new_once_and_then_known_with_its_diagnosis(store):
    save("1/unit.log", failed(MISSING))
    [first] = dl.triage("1", store, run=1).failures
    dl.open_library(store).record(first["lookup_id"], "Install PyYAML.")
    for job in ("py311", "py312"):
        save(f"2/{job}.log", failed(MISSING, job=job).replace("2026-03-04", "2026-03-09"))
    save("2/types.log", failed(UNDEFINED))
    for _ in range(2):
        new, known = dl.triage("2", store, run=2).failures
        assert (first["status"], new["status"], new["times_seen"], new["diagnosis"]) == ("new", "new", 1, None)
        assert (known["status"], known["times_seen"], known["diagnosis"]) == ("known", 2, "Install PyYAML.")
        assert (f"{known['first_seen']:%F}", known["first_run"], known["title"]) == ("2026-03-04", "1", MISSING)
        assert known["record_ids"] == ["py311.log@2", "py312.log@2"]
    assert not broken_invariants(store)


def test_a_failure_is_known_when_each_of_its_causes_is():
    assert statuses("a.duckdb", 1, **TOTAL) == [("new", 1, None)]
    assert statuses("a.duckdb", 2, **TOTAL, **EMAIL) == [("new", 1, "test_shop.py::test_email")]
    assert statuses("a.duckdb", 3, **EMAIL) == [("known", 2, None)]
    assert statuses("a.duckdb", 4, test_email="assert 4 == 3") == [("new", 1, None)]
    assert statuses("b.duckdb", 1, **TOTAL) == statuses("b.duckdb", 2, **EMAIL) == [("new", 1, None)]
    assert statuses("b.duckdb", 3, **TOTAL, **EMAIL) == [("known", 3, None)]


def test_the_gate_and_the_formats(cli):
    command = ("triage", save("a.log", failed(MISSING)), "--store", "s.duckdb", "--fail-on")
    preview = cli(*command, "new", "--dry-run", "--format", "jsonl")
    assert (preview.status, preview.rows[0]["lookup_id"], Path("s.duckdb").exists()) == (1, None, False)
    first = cli(*command, "new", "--summary", "summary.md")
    assert first.status == 1 and "1 new failure, 0 known" in first.out and MISSING in first.out
    second = cli(*command, "new", "--format", "markdown", "--summary", "summary.md")
    assert second.status == 0 and "in 2 runs since 2026-03-04" in second.out
    assert Path("summary.md").read_text().count("### ") == 2 and cli(*command, "any").status == 1


def test_a_run_with_an_unreadable_log_is_not_called_green(cli):
    save("run/report.xml", junit(case("adds")))
    command = ("triage", "run", "--store", "s.duckdb", "--fail-on", "any", "--format", "markdown")
    assert cli(*command).out == "### Nothing failed\n"
    save("run/job.log", "")
    assert cli(*command).status == 2
    save("run/other.log", failed(MISSING))
    run = cli(*command[:4], *command[6:])
    assert run.status == 3 and "job.log: the file is empty" in run.out


def test_a_failures_text_stays_text_in_markdown():
    report = save("r.xml", junit(case("adds", "a | b <img src=x> [c](https://d.example) @team\n# e")))
    *_, row = dl.triage(report, "s.duckdb").to_markdown().splitlines()
    assert r"adds: a \| b \<img src=x\> \[c\](https\://d.example) \@team" in row
