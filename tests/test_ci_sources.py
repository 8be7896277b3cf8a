import gzip
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from ci_logs import CHATTER, MISSING, UNDEFINED, actions, case, failed, gitlab, jenkins, junit, run_view, save, travis
from samples import outside, pattern, write_jsonl

import dedupe_lab as dl
from dedupe_lab.core.settings import load_settings
from dedupe_lab.sources.whole import read_whole


def read(source, **settings):
    return read_whole(source, load_settings(**settings)).records


def ids(source, **settings):
    return [record.id for record in read(source, **settings)]


def archive(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as file:
        for inner, text in members.items():
            file.writestr(inner, text)
    return Path(name)


def go_events(*events):
    rows = (dict(zip(("Action", "Test", "Output"), event, strict=False)) | {"Package": "shop"} for event in events)
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("system", [failed, gitlab, jenkins, travis, str])
def test_each_systems_log_gives_its_cause_without_decoration(system):
    [record] = read(save("job.log", system(f"{CHATTER}\n\x1b[31m{MISSING}\x1b[0m")))
    assert record.id == "job.log" and MISSING in record.fields["log"].split("\n")
    assert "\x1b" not in record.fields["log"] and "leaning up" not in record.fields["log"]


@pytest.mark.parametrize(
    "log",
    [
        *(system("ERROR: could not reach the cache", code=0) for system in (failed, gitlab, jenkins, travis)),
        "=== 12 passed in 0.4s ===",
        "[INFO] Tests run: 4, Failures: 0, Errors: 0\n[INFO] BUILD SUCCESS\n[INFO] ---\n[INFO] Total time: 3 s",
        junit(case("adds")),
        go_events(("start",), ("run", "TestA"), ("pass", "TestA"), ("pass",)),
    ],
)
def test_a_run_that_passed_is_said_to_be_one(cli, log):
    path = save("job.log", log)
    result = dl.deduplicate(path)
    assert len(result.decisions.to_polars()) == 0 and "passed" in result.notices[0]
    run = cli("ingest", path, "--store", "s.duckdb")
    assert run.status == 0 and "passed" in run.err
    assert dl.open_library("s.duckdb").lookup(path).outcome == "passed"


@pytest.mark.parametrize(
    "log",
    [
        "12 passing (3s)\nAborted (core dumped)",
        "5 passed\nCoverage for lines (71%) does not meet global threshold (90%)",
        "Not all checks passed",
        "0 passed, 5 crashed",
        "Traceback (most recent call last):\nKeyError: 1\nUpload completed successfully",
        "not ok 1 sync\nok 2 usage",
        gitlab(go_events(("pass",)) + UNDEFINED),
        go_events(("start",)) + "signal: killed",
        '<testsuite name="s" tests="0" errors="1"><system-err>Segmentation fault</system-err></testsuite>',
    ],
)
def test_a_word_of_success_does_not_hide_a_failure(log):
    assert len(read(save("job.log", log))) == 1


def test_a_step_that_was_allowed_to_fail_does_not_end_the_reading():
    log = save("job.log", actions(("npm run lint", UNDEFINED, 1), ("pytest", MISSING, 2)))
    [record] = read(log)
    assert record.fields["failed_steps"] == ["npm run lint", "pytest"] and MISSING in record.fields["log"]
    green = save("green.log", actions(("npm run lint", UNDEFINED, 1), ("pytest", "3 passed", 0)))
    assert read(log, passing_logs=green)[0].fields["failed_steps"] == ["pytest"]
    assert read(green, passing_logs=green) == []


def test_a_clean_up_counts_only_when_nothing_else_failed():
    quota = "error: the disk quota is used up"
    assert quota in read(save("a.log", jenkins("all built", post=quota)))[0].fields["log"]
    assert quota not in read(save("b.log", jenkins(MISSING, post=quota)))[0].fields["log"]


def test_each_failed_job_of_a_run_is_a_record():
    jobs = {"lint": failed(f"\x1b[31m{UNDEFINED}\x1b[0m"), "docs": failed("built", code=0), "unit": failed(MISSING)}
    found = read(save("run.log", run_view(**jobs)))
    assert [record.id for record in found] == ["run.log::lint", "run.log::unit"]
    assert found[0].fields["log"] == UNDEFINED
    cancelled = jobs["docs"].replace("Post job", "##[error]The operation was canceled.\nPost job")
    members = {"0_unit.txt": jobs["unit"], "unit/3_Run make test.txt": MISSING, "1_e2e.txt": cancelled}
    assert ids(archive("logs.zip", members)) == ["logs.zip/0_unit.txt"]
    assert ids(archive("timeout.zip", {"1_e2e.txt": cancelled})) == ["timeout.zip/1_e2e.txt"]


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("job.log.gz", gzip.compress),
        ("consoleText", bytes),
        ("job.txt", lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(name, saved):
    assert read(save(name, saved(failed(MISSING).encode())))[0].fields == read(save("a.log", failed(MISSING)))[0].fields


def test_standard_input_takes_a_log_or_records(monkeypatch):
    for data, wanted in ((gzip.compress(failed(MISSING).encode()), "stdin"), (b'{"id": "f", "errors": ["x"]}', "f")):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert ids("-") == [wanted]


def test_a_folder_gives_ids_by_path_and_names_what_it_left_out():
    for name, text in {
        "monday/job.log": failed(MISSING),
        "reports/TEST-Cart.xml": junit(case("adds", "boom")),
        "reports/Cart.txt": "FAILURE! adds",
        "pom.xml": "<project/>",
        "README.txt": "Logs of the week.",
        "eslint.json": '{"errors": []}',
        "broken.log.gz": gzip.compress(failed(MISSING).encode())[:-30],
        "login.log": "<!DOCTYPE html><html>Sign in</html>",
    }.items():
        save(f"week/{name}", text)
    result = dl.deduplicate("week", kind="ci_failure")
    assert result.decisions.column("record_id") == ["monday/job.log", "reports/TEST-Cart.xml::shop.CartTest::adds"]
    assert [Path(name).name for name in result.rejects.column("source")] == ["broken.log.gz", "login.log"]
    assert {Path(notice.partition(":")[0]).name for notice in result.notices} == {
        "README.txt",
        "pom.xml",
        "eslint.json",
    }


def test_a_stray_log_does_not_displace_a_folders_records(cli):
    save("inbox/export.log", "export finished\n12 passed")
    assert cli("poll", "inbox", "--once", "--store", "s.duckdb").status == 0
    write_jsonl("inbox/patterns.jsonl", [{"id": "sparse"}, pattern("p", Action="skip")])
    assert ids("inbox") == ["p"]
    assert cli("poll", "inbox", "--once", "--store", "s.duckdb", "--format", "jsonl").rows[0]["created"] == 1


def test_poll_takes_logs_at_any_depth_once(cli):
    save("inbox/7/job.log", failed(MISSING))
    read_counts = [cli("poll", "inbox", "--once", "--store", "s.duckdb", "--format", "jsonl").rows for _ in range(2)]
    assert [rows[0]["read"] for rows in read_counts] == [1, 0]
    assert dl.open_store("s.duckdb").decisions().column("record_id") == ["7/job.log"]


def test_the_same_file_in_a_named_run_is_another_occurrence(store):
    log = save("job.log", failed(MISSING))
    results = [dl.ingest(log, store, run=run) for run in (1, 1, 2)]
    assert [(one.created, one.already_known, one.merged) for one in results] == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert ids([save("a/job.log", failed(MISSING)).parent, save("b/job.log", failed(MISSING)).parent]) == [
        "job.log",
        "job.log@b",
    ]


def test_prepared_logs_read_back_as_the_same_records():
    log = save("job.log", failed(MISSING))
    dl.prepare(log, "out.jsonl")
    assert read("out.jsonl")[0].fields == read(log)[0].fields


def test_a_cause_far_above_the_end_of_a_long_log_is_kept():
    noise = "".join(f"Linking target {at:x}z of the workspace\n" for at in range(60_000))
    [record] = read(save("job.log", failed(f"{noise}{UNDEFINED}\n{noise}")))
    assert UNDEFINED in record.fields["log"] and len(record.fields["log"]) < 18_000


def test_no_secret_survives_the_cutting_of_a_log():
    token, body = "ghp_" + "Zq7" * 12, "Zq7Zq7" * 10
    cut_key = f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{body}\n{body}"
    lines = [f"Error: {'x ' * length}{token} {'y ' * 2000}" for length in range(480, 500, 4)]
    found = [*read(save("a.log", failed("\n".join([*lines, cut_key])))), *read(save("a.xml", junit(case(token, "x"))))]
    assert "Zq7" not in repr(found)


def test_a_real_pytest_report_gives_its_failing_tests():
    save("test_it.py", "def test_good(): pass\ndef test_bad(): assert 1 == 2\ndef test_unready(nothing): pass\n")
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=r.xml", "test_it.py"], capture_output=True)
    found = read("r.xml")
    assert [record.id for record in found] == ["r.xml::test_it::test_bad", "r.xml::test_it::test_unready"]
    assert found[0].fields["errors"] == ["assert 1 == 2"]


def test_the_public_reports_give_their_failing_tests():
    folder = outside("test-reports")
    for name, tests in json.loads((folder / "EXPECTED.txt").read_text()).items():
        assert [found.rpartition("::")[2] for found in ids(folder / name)] == tests


def test_retries_colours_and_encodings_in_a_report():
    cases = [
        case("flaky", "x", tag="flakyFailure"),
        *[case("twice", "\x1b[31mgröße\x1b[0m")] * 2,
        case("twice", "other"),
    ]
    text = junit(*cases).replace('"1.0"', '"1.0" encoding="ISO-8859-1"')
    found = read(save("r.xml", text.encode("latin-1")))
    assert [(record.id.rpartition("::")[2], record.fields["errors"]) for record in found] == [
        ("twice", ["größe"]),
        ("twice#2", ["other"]),
    ]


def test_go_gives_subtests_hung_tests_and_broken_builds():
    events = [("run", "TestSum"), ("run", "TestSum/a"), ("output", "TestSum/a", "  sum_test.go:9: got 4\n")]
    events += [("fail", "TestSum/a"), ("fail", "TestSum"), ("run", "TestHang"), ("fail",)]
    text = "# cart\ncart.go:3:1: undefined: total\nFAIL\tcart [build failed]\n" + go_events(*events)
    found = {record.id: record.fields["log"] for record in read(save("go.json", text))}
    assert found == {
        "go.json::cart": "cart.go:3:1: undefined: total",
        "go.json::shop::TestSum/a": "sum_test.go:9: got 4",
        "go.json::shop::TestHang": "",
    }


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("r.xml", '<!DOCTYPE a [<!ENTITY e "x">]><testsuite>&e;</testsuite>', "declares entities"),
        ("r.xml", junit(case("a", "x"))[:-20], "not valid XML"),
        ("r.xml", "<test-run/>", "NUnit"),
        ("r.xml", "<testsuite>" * 100, "nested deeper"),
        ("r.zip", "PK\x03\x04 cut", "damaged"),
        ("a.log", "", "empty"),
        ("a.log", MISSING.encode("utf-16"), 'encoding="cp1252"'),
        ("a.jsonl.gz", gzip.compress(b'{"text": "a"}', mtime=0), "unpack it first"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(name, content, said):
    with pytest.raises(dl.DedupeLabError, match=said):
        read(save(name, content))


@pytest.mark.parametrize(
    ("limit", "source"),
    [
        ("streams.MAX_LOG_BYTES", lambda: save("a.log.gz", gzip.compress(b"line\n" * 10_000))),
        ("reader.MAX_XML_BYTES", lambda: save("r.xml", junit(*[case("a")] * 100))),
        ("reader.MAX_ZIP_BYTES", lambda: archive("a.zip", {"a.log": "line\n" * 10_000})),
    ],
)
def test_input_past_a_limit_is_refused(monkeypatch, limit, source):
    monkeypatch.setattr(f"dedupe_lab.sources.ci.{limit}", 1000)
    with pytest.raises(dl.DedupeLabError, match="over the limit"):
        read(source())


def test_nested_json_is_mapped_by_dotted_paths(cli):
    attributes = [{"key": "exception.message", "value": {"stringValue": "boom"}}]
    spans = [{"span": {"id": 7}, "attributes": attributes, "events": [{"name": "a"}, {"name": "b"}]}]
    save("export.json", json.dumps({"data": [{"spans": spans}]}))
    paths = {"id": "span.id", "errors": "attributes.exception.message", "failed_steps": "events.name"}
    [record] = read("export.json", records_path="data.spans", field_paths=paths | {"job": "events.1.name"})
    assert [record.id, *map(record.fields.get, ("errors", "failed_steps", "job"))] == ["7", ["boom"], ["a", "b"], "b"]
    run = cli("prepare", "export.json", "--out", "o.jsonl", "--records", "data.spans", "--field", "text=span.idd")
    assert run.status == 2 and '"span.idd"' in run.err and "events.name" in run.err
