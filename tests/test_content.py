"""What a suggestion suggests, its draft, and the export."""

import json
from pathlib import Path

import pytest
import yaml
from samples import LOOP, STALE, http_error, pattern, suggestion_of

import dedupe_lab as dl

LOOPS = [
    pattern(
        "odd", "Without ever answering, the agent called search_orders again and again", failure_type="runaway_loop"
    ),
    pattern("l1", LOOP, failure_type="runaway_loop"),
    pattern("l2", LOOP, failure_type="runaway_loop"),
]
RECORDS = [
    pattern("e1"),
    pattern("e2", reproduction_context={"prompt": "What does the lamp cost?"}),
    pattern("e3"),
    *LOOPS,
    http_error("r1", 504, summary="The gateway timed out."),
    http_error("r2", 504),
]


@pytest.fixture
def reviewed():
    dl.ingest(RECORDS, "s.duckdb")
    return dl.open_store("s.duckdb"), suggestion_of("s.duckdb")


def test_each_type_has_its_own_content_from_its_members(reviewed):
    store, ids = reviewed
    evaluation, guardrail, runbook = (store.content(ids[name]) for name in ("e1", "l1", "r1"))
    assert [(row["trace_id"], row["trigger"], row["reproduction_context"]) for row in evaluation.inputs] == [
        ("t-e2", STALE, {"prompt": "What does the lamp cost?"}),
        ("t-e1", STALE, None),
    ]
    assert (guardrail.trigger, guardrail.built_from) == (LOOP, 3) and not guardrail.inputs
    assert runbook.symptoms == (RECORDS[-1]["trigger_condition"],) and "status code: 504" in runbook.shared
    assert runbook.evidence.column("summary") == ["The gateway timed out.", None]


def test_show_prints_the_content(reviewed, cli):
    _, ids = reviewed
    assert "What does the lamp cost?" in cli("suggestions", "show", ids["e1"], "--store", "s.duckdb").out
    [row] = cli("suggestions", "show", ids["l1"], "--store", "s.duckdb", "--format", "jsonl").rows
    assert row["content"]["trigger"] == LOOP and len(row["lineage"]) == 3


def test_a_group_of_plain_text_has_its_distinct_texts():
    dl.ingest([{"id": str(at), "text": f"disk {at} is full"} for at in (1, 2)], "t.duckdb")
    content = dl.open_store("t.duckdb").content(suggestion_of("t.duckdb")["1"])
    assert (content.proposal, content.symptoms) == (None, ("disk 1 is full", "disk 2 is full"))


def test_the_three_formats_hold_the_approved_ones_with_their_lineage(reviewed, cli):
    store, ids = reviewed
    store.approve(ids["e1"], actor="ana", notes="added to the suite")
    store.reject(ids["l1"])
    for name in ("out.md", "out.yaml", "out.jsonl"):
        assert cli("suggestions", "export", "--out", name, "--store", "s.duckdb").out == (
            f"Wrote 1 approved suggestion to {name}.\n"
        )
    [row] = yaml.safe_load(Path("out.yaml").read_text())
    assert row == json.loads(Path("out.jsonl").read_text()) and row["suggestion_id"] == ids["e1"]
    assert [one["trace_id"] for one in row["lineage"]] == ["t-e1", "t-e2", "t-e3"]
    assert row["history"][-1]["notes"] == "added to the suite" and len(row["content"]["inputs"]) == 2
    markdown = Path("out.md").read_text()
    assert "Approved by ana" in markdown and "| t-e3 |" in markdown and "search" not in markdown
    assert cli("suggestions", "export", "--store", "s.duckdb").out == markdown
    assert store.export_suggestions(status="rejected", type="eval").count == 0


def test_an_export_replaces_neither_an_edited_file_nor_the_store(reviewed, cli):
    Path("mine.md").write_text("my notes")
    for out, said in {"mine.md": "--force", "s.duckdb": "is a store", "out.txt": "give a format"}.items():
        run = cli("suggestions", "export", "--out", out, "--store", "s.duckdb")
        assert run.status == 2 and said in run.err
    assert Path("mine.md").read_text() == "my notes"


def test_a_records_text_stays_text_in_markdown_and_yaml():
    text = "1. <img src=x> [link](http://example.com) @team | cell\n# heading: !!python/object"
    dl.ingest([pattern("a", text, title="no", source_trace_id="1e3")], "s.duckdb")
    store = dl.open_store("s.duckdb")
    [row] = yaml.safe_load(store.export_suggestions(format="yaml", status="pending").text)
    assert (row["title"], row["lineage"][0]["trace_id"], row["content"]["inputs"][0]["trigger"]) == ("no", "1e3", text)
    markdown = store.export_suggestions(status="pending").text
    assert r"- 1\. \<img src=x\> \[link\](http\://example.com) \@team \| cell \# heading" in markdown


def test_a_draft_is_marked_kept_and_asked_for_again_only_when_the_content_changes(reviewed, service, cli):
    store, ids = reviewed
    command = ("suggestions", "draft", ids["e1"], "--store", "s.duckdb")
    assert "DEDUPE_LAB_DRAFTER_URL" in cli(*command).err
    flags = ("--drafter-url", service.url, "--drafter-model", "writer")
    service.faults.append(500)
    assert cli(*command, *flags).status == 2 and store.content(ids["e1"]).draft is None
    for _ in range(2):
        assert cli(*command, *flags).out == "Draft by writer, which nobody has checked\ndiagnosis 2\n"
    assert "What does the lamp cost?" in service.requests[-1]["messages"][1]["content"]
    assert (
        "### Draft by writer, which nobody has checked\n\n```text\ndiagnosis 2\n```"
        in store.export_suggestions(status="pending").text
    )
    dl.ingest([pattern("e4", reproduction_context="Ask for the price of a chair.")], "s.duckdb")
    assert "diagnosis 3" in cli(*command, *flags).out
