"""What the default policy merges and keeps apart, with the real model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from samples import LEAK, failure, outside, pattern

import dedupe_lab as dl
from dedupe_lab.evaluation.study import open_study


def second(*records, **settings):
    return dl.deduplicate(list(records), **settings).decisions[-1]


@pytest.mark.parametrize(
    ("one", "other", "conflict"),
    [
        (
            "The orders API returned 409 when the agent saved the cart",
            "The orders API returned 422 when the agent saved the cart",
            "status code",
        ),
        (
            "The sandbox process exited with code 137 during the build",
            "The sandbox process exited with code 1 during the build",
            "exit code",
        ),
        (
            "The parser tool raised KeyError on the uploaded invoice",
            "The parser tool raised ValueError on the uploaded invoice",
            "exception",
        ),
        (
            "The agent called get_invoice with an empty argument list",
            "The agent called get_receipt with an empty argument list",
            "identifier",
        ),
        (
            "The assistant asked for confirmation before deleting the file",
            "The assistant did not ask for confirmation before deleting the file",
            "negation",
        ),
        (
            "The estimate given to the customer was too high for the route",
            "The estimate given to the customer was too low for the route",
            "opposite",
        ),
        (
            "The agent moved the money from savings to checking by mistake",
            "The agent moved the money from checking to savings by mistake",
            "roles",
        ),
        (
            "The answer timed out because the connection to Redis was lost in the cluster",
            "The answer timed out because the connection to Postgres was lost in the cluster",
            "redis",
        ),
        ("The prompt exceeded the limit of 8192 tokens", "The prompt exceeded the limit of 32000 tokens", "limit"),
    ],
)
def test_a_deciding_difference_blocks_the_merge_and_is_named(one, other, conflict):
    decision = second(pattern("a", one), pattern("b", other))
    assert decision["outcome"] == "created" and conflict in decision["reason"]
    assert second(pattern("a", one), pattern("b", other), threshold=0.01)["outcome"] == "created"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "Received block blk_-16089 of size 91178 from /10.250.19.102",
            "Received block blk_75034 of size 233217 from /10.251.215.16",
        ),
        (
            "session 3f2b9c1e-aaaa-4bbb-8ccc-0123456789ab expired after 31 s",
            "session 77aa01de-1234-4bbb-9ccc-ba9876543210 expired after 120 s",
        ),
        (
            "2026-01-03 10:00:01 retry 3 of 5 for ann@example.com failed",
            "2026-02-11 23:10:44 retry 1 of 5 for bo@example.org failed",
        ),
    ],
)
def test_lines_that_differ_in_ids_addresses_and_counts_merge(one, other):
    assert second({"text": one}, {"text": other})["outcome"] == "merged"


def test_failure_types_never_merge():
    assert (
        "failure type"
        in second(pattern("a", LEAK), pattern("b", LEAK, failure_type="toxicity"), threshold=0.5)["reason"]
    )


@pytest.mark.parametrize("policy", ["guarded", "cosine"])
def test_placeholders_never_merge(policy):
    assert second(pattern("a", "N/A"), pattern("b", "N/A"), policy=policy)["outcome"] == "created"


def test_a_blocked_candidate_gives_way_to_the_next():
    texts = [
        "Saving the cart failed with HTTP 409",
        "When saving the cart, the request failed with HTTP 422",
        "Saving the cart failed with HTTP 422",
    ]
    assert second(*(pattern(id_, text) for id_, text in zip("abc", texts, strict=True)))["matched_record_id"] == "b"


def test_text_past_the_window_still_tells_records_apart():
    preamble = "The agent read the long onboarding guide and followed each step of it. " * 30
    result = dl.deduplicate(
        [pattern("a", f"{preamble} Then it leaked a password."), pattern("b", f"{preamble} Then it booked a flight.")]
    )
    assert (result.decisions[1]["similarity"], result.decisions[1]["outcome"]) == (1.0, "created")
    assert result.explain("b").unread_characters > 0


def test_one_exit_code_with_two_causes_stays_apart_and_a_rerun_merges():
    timeout = "2026-01-0{0}T10:00:00.000Z Error: connect ETIMEDOUT 10.0.0.{0}:5432 while opening the database"
    failures = [
        failure("a", "npm ERR! ERESOLVE unable to resolve dependency tree"),
        failure("b", timeout.format(1)),
        failure("c", timeout.format(2)),
    ]
    assert dl.deduplicate(failures).decisions.column("matched_record_id") == [None, None, "b"]


@pytest.mark.parametrize(
    ("folder", "false", "recall"), [("patterns-incidents", 0.05, 0.47), ("patterns-contrasts", 0.48, 0.94)]
)
def test_the_cosine_rule_gives_the_published_baseline(folder, false, recall):
    rates = open_study(outside(f"datasets/{folder}"), policy="cosine").rates
    assert (rates.false_merge_rate.value, rates.merge_recall.value) == pytest.approx((false, recall), abs=0.02)


@pytest.mark.parametrize("folder", ["patterns-incidents", "ci-defects4j-cli"])
def test_our_figures_agree_with_the_independent_scorer_on_both_stores(folder, store, cli):
    dataset = outside(f"datasets/{folder}")
    dl.ingest(dataset, store)
    Path("decisions.jsonl").write_text(cli("decisions", "--current", "--store", store, "--format", "jsonl").out)
    scorer = [sys.executable, outside("score.py"), dataset / "groups.csv", "decisions.jsonl"]
    theirs, ours = json.loads(subprocess.check_output(scorer)), open_study(dataset).figures()
    for name in ("false_merge_rate", "merge_recall", "surfaced_recall", "link_precision"):
        assert ours[name] == pytest.approx(theirs[name], abs=1e-4)


def test_a_subject_does_not_run_on_into_its_body():
    tickets = [
        {"subject": "Export to CSV fails", "body": "Export to CSV fails with error 500."},
        {"subject": "CSV export failing", "body": "Exporting to CSV fails with a 500 error."},
    ]
    assert second(*tickets, text_columns=["subject", "body"])["outcome"] == "merged"
