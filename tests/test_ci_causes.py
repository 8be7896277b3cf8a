import pytest
from ci_logs import CHATTER, MISSING, UNDEFINED, actions, case, failed, junit, pytest_output, save
from samples import failure

import dedupe_lab as dl

TOTAL, EMAIL = {"test_total": "assert 4 == 3"}, {"test_email": "KeyError: 'email'"}
REFUSED = "java.net.ConnectException: Connection refused by the ledger"
WARNING = "main.c:2:6: warning: unused variable 'u' [-Wunused-variable]\n    2 |  int u;\n      |      ^"
UNDECLARED = "main.c:3:9: error: 'count' undeclared (first use in this function)"


def wrapped(wrapper, root):
    return f"{wrapper}\n\tat com.shop.App.start(App.java:31)\nCaused by: {root}\n\tat com.shop.Db.open(Db.java:12)"


def raised_from(root, wrapper):
    trace = 'Traceback (most recent call last):\n  File "shop.py", line 3, in load\n    run()\n'
    return f"{trace}{root}\n\nThe above exception was the direct cause of the following exception:\n\n{trace}{wrapper}"


def second_lookup(first, second, suffix="log"):
    library = dl.open_library("s.duckdb")
    library.record(save(f"a.{suffix}", first), "the first cause")
    return library.lookup(save(f"b.{suffix}", second))


SAME = {
    "order": (pytest_output(**TOTAL, **EMAIL), pytest_output(**EMAIL, **TOTAL)),
    "passing tests": (pytest_output(3, **TOTAL), pytest_output(9, **TOTAL)),
    "retries": (MISSING, f"Attempt 1 of 3 failed\nRetrying in 5 s\n{MISSING}\nRetrying in 9 s\n{MISSING}"),
    "closing lines": (UNDEFINED, f"{UNDEFINED}\nFound 1 error.\nmake: *** [Makefile:2: all] Error 2"),
    "jvm wrapper": (
        wrapped("java.lang.IllegalStateException: no context", REFUSED),
        wrapped("a.BootError: x", REFUSED),
    ),
    "python wrapper": (raised_from(MISSING, "shop.StartError: no start"), raised_from(MISSING, "RuntimeError: bad")),
    "a warning": (f"{UNDECLARED}\n{WARNING}", UNDECLARED),
    "scratch files": tuple(
        f"/usr/bin/ld: /tmp/cc{name}.o: undefined reference to `foo'" for name in ("cmtxWO", "VakzIq")
    ),
}
OTHER = {
    "root cause": tuple(
        wrapped("a.BootError: no context", root) for root in (REFUSED, "java.io.IOException: disk full")
    ),
    "module": (MISSING, MISSING.replace("yaml", "redis")),
    "asserted status": tuple(pytest_output(test_pay=f"assert {status} == 200") for status in (409, 500)),
    "make target": ("make: *** No rule to make target 'a.o'.  Stop.", "make: *** No targets specified.  Stop."),
    "retried error": tuple(
        f"{why}, retrying\nError: gave up on the deployment"
        for why in ("connection refused", "certificate has expired")
    ),
    "the end of a long line": tuple(f"Error: {'word ' * 900}{end}" for end in ("no space left", "permission denied")),
    "no cause": ("Deploying to staging...", "Deploying to staging..."),
    "a sign": (
        "✓ loads the cart\n✗ saves the cart\nError: 1 spec broke",
        "✗ loads the cart\n✓ saves the cart\nError: 1 spec broke",
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_what_counts_for_nothing(name):
    first, second = SAME[name]
    assert second_lookup(failed(first), failed(second, code=2)).diagnosis == "the first cause"


@pytest.mark.parametrize("name", OTHER)
def test_what_makes_another_failure(name):
    assert not second_lookup(*map(failed, OTHER[name])).reused
    assert len(dl.deduplicate([save(f"{at}.log", failed(log)) for at, log in enumerate(OTHER[name])]).groups) == 2


def test_a_kill_is_not_an_ordinary_exit():
    assert "exit code: 137 vs 1" in second_lookup(failed(MISSING), failed(MISSING, code=137)).reason


@pytest.mark.parametrize(
    ("old", "both", "new"),
    [
        (failed(pytest_output(**TOTAL)), failed(pytest_output(**EMAIL, **TOTAL)), "test_email"),
        (failed(UNDEFINED), failed(f"{UNDEFINED}\nsrc/a.ts(1,1): error TS2339: No property 'retrying'."), "retrying"),
        (failed(UNDEFINED, "tsc"), actions(("tsc", UNDEFINED, 1), ("deploy", "your token has expired", 1)), "token"),
    ],
)
def test_an_old_failure_plus_a_new_one_gets_the_old_diagnosis_as_a_hint(old, both, new):
    found = second_lookup(old, both)
    assert (found.outcome, found.hint, found.diagnosis) == ("hint", "the first cause", None)
    assert found.reason.startswith("one known, one new") and new in found.reason


def test_two_tests_with_a_bare_assertion_are_two_failures():
    reports = (junit(case(name, "assert False")) for name in ("test_login", "test_export"))
    assert not second_lookup(*reports, suffix="xml").reused


@pytest.mark.parametrize("budget", [200, 1000, 7000])
@pytest.mark.parametrize("is_raw", [True, False])
def test_the_prompt_starts_with_the_cause_and_keeps_to_its_budget(budget, is_raw):
    after = "\n".join(f"Uploading part {at:x}z of the results to the artifact store" for at in range(400))
    log = f"{CHATTER}\n{UNDEFINED}\n{after}"
    source = save("a.log", failed(log)) if is_raw else failure("f", log)
    prompt = dl.open_library("s.duckdb", prompt_characters=budget).lookup(source).prompt
    assert prompt.startswith(f"ERROR: {UNDEFINED[:40]}") and budget * 0.6 < len(prompt) <= budget
    plain = dl.open_library("c.duckdb", policy="cosine").lookup(source).prompt
    assert plain.startswith("ERROR: Process completed") and plain.endswith(after[-400:])


def test_what_a_passing_log_prints_is_no_cause():
    noise = "Error: connect ECONNREFUSED 127.0.0.1:4317 while exporting telemetry"
    green = save("green.log", failed(noise, code=0))
    logs = [save("a.log", failed(f"{noise}\n{UNDEFINED}")), save("b.log", failed(UNDEFINED))]
    assert len(dl.deduplicate(logs).groups) == 2 and len(dl.deduplicate(logs, passing_logs=green).groups) == 1


def test_a_record_replaces_the_diagnosis_of_reruns_too_and_keeps_the_old_one(store):
    library = dl.open_library(store, actor="ana")
    first, rerun = (save(f"{passed}.log", failed(pytest_output(passed, **TOTAL))) for passed in (3, 4))
    library.record(first, "a guess")
    assert library.record(rerun, "the rounding") == ["a guess"]
    assert library.lookup(first).diagnosis == "the rounding"
    assert [(row["diagnosis"], row["replaced"], row["is_current"]) for row in library.history(first)] == [
        ("a guess", None, False),
        ("the rounding", "a guess", True),
    ]
    library.record(rerun, "a model's guess", method="llm")
    assert library.lookup(first).diagnosis == "the rounding"


def test_a_diagnosis_marked_wrong_for_one_failure_stays_with_its_own():
    library = dl.open_library("s.duckdb")
    first, other = (save(f"{passed}.log", failed(pytest_output(passed, **TOTAL))) for passed in (3, 4))
    library.record(first, "the rounding")
    found = library.lookup(other)
    library.feedback(found.lookup_id)
    library.record(found.lookup_id, "the currency")
    assert [library.lookup(log).diagnosis for log in (first, other)] == ["the rounding", "the currency"]


def test_an_answer_that_was_cut_off_is_not_stored(service):
    service.faults = [lambda _: {"choices": [{"message": {"content": "The cause is"}, "finish_reason": "length"}]}]
    library = dl.open_library("s.duckdb", diagnoser_url=service.url, diagnoser_model="m")
    found = library.lookup(save("a.log", failed(MISSING)))
    assert found.diagnosis is None and "cut its answer off" in found.error and library.stats().diagnoses == 0


def test_a_report_is_looked_up_test_by_test(cli):
    report = save("r.xml", junit(case("adds", "expected 3 items"), case("pays", "card was declined")))
    rows = cli("reuse", "lookup", report, "--store", "s.duckdb", "--format", "jsonl").rows
    library = dl.open_library("s.duckdb")
    assert [row["failure_id"] for row in rows] == [found.failure_id for found in library.lookup_all(report)]
    assert len(rows) == 2 and library.lookup(report).failure_id == rows[0]["failure_id"]


def test_a_log_that_a_later_step_printed_reaches_the_prompt_and_not_the_comparison():
    logs = [
        save(f"{at}.log", actions(("make e2e", "Error: the shop did not start", 1), ("cat server.log", printed, 0)))
        for at, printed in enumerate((MISSING, ""))
    ]
    assert dl.open_library("s.duckdb").lookup(logs[0]).prompt.endswith(f"OTHER STEPS: {MISSING}")
    assert len(dl.deduplicate(logs).groups) == 1
