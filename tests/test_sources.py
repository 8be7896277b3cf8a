import json
from pathlib import Path

import pandas
import polars
import pytest
from openpyxl import Workbook
from samples import DATA, FEATURES, LEAK, outside, pattern, read_jsonl, write_jsonl

import dedupe_lab as dl
from dedupe_lab.core.settings import load_settings
from dedupe_lab.sources.rows import MAX_NESTING
from dedupe_lab.sources.whole import read_whole

ROWS = [pattern("007", "Café price, stale", severity="high"), pattern("008", 'It said "no"', severity="low")]
HEADER = "id,failure_type,trigger_condition,source_trace_id,severity"
CSV = f'{HEADER}\n007,hallucination,"Café price, stale",t-007,high\n008,hallucination,"It said ""no""",t-008,low\n'


def read(source, **settings):
    _, records, rejects, _ = read_whole(source, load_settings(**settings))
    assert not rejects
    return [(record.id, record.fields) for record in records]


def saved(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CSV),
        ("excel.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("titled.csv", "Failures, week 12\n\n" + CSV.replace("high\n", "high\n,,,,\n\n")),
        (
            "typed.csv",
            CSV.replace(HEADER, "ID, Failure Type ,Trigger-Condition,sourceTraceId,SEVERITY").replace("high", " High "),
        ),
        (
            "european.csv",
            HEADER.replace(",", ";")
            + '\n007;hallucination;Café price, stale;t-007;high\n008;hallucination;"It said ""no""";t-008;low',
        ),
        (
            "tabs.tsv",
            HEADER.replace(",", "\t")
            + '\n007\thallucination\tCafé price, stale\tt-007\thigh\n008\thallucination\tIt said "no"\tt-008\tlow',
        ),
        ("decomposed.csv", CSV.replace("é", "e\u0301")),
        ("lines.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("array.json", json.dumps(ROWS, indent=2)),
        ("wrapped.json", json.dumps({"patterns": ROWS})),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name, content):
    assert read(saved(name, content)) == read(ROWS)


def test_frames_parquet_and_workbooks_read_like_dicts():
    polars.DataFrame(ROWS).write_parquet("p.parquet")
    book = Workbook()
    for row in (["Weekly export"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)):
        book.active.append(row)
    book.active["A4"], book.active["A4"].number_format = 7, "000"
    book.save("p.xlsx")
    for source in (pandas.DataFrame(ROWS), polars.DataFrame(ROWS), "p.parquet", "p.xlsx"):
        assert read(source) == read(ROWS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("latin.csv", CSV.encode("cp1252"), "not UTF-8"),
        ("wide.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("quote.csv", CSV + '009,hallucination,"never closed,t,low\n', "never closes"),
        ("cut.json", json.dumps(ROWS)[:-20], "not valid JSON"),
        ("deep.json", "[" + '{"a":' * 500, "nested deeper"),
        ("fake.xlsx", CSV, "not an .xlsx"),
        ("fake.parquet", CSV, "not a readable Parquet"),
        ("tickets.csv", "subject,body\na,b\n", "--text-column"),
        ("notes.docx", "", "must end in"),
    ],
)
def test_an_unreadable_file_is_named_and_nothing_goes_in(cli, name, content, cause):
    run = cli("ingest", write_jsonl("good.jsonl", ROWS), saved(name, content), "--store", "s.duckdb")
    assert run.status == 2 and name in run.err and cause in run.err and len(run.err.splitlines()) == 1
    assert not Path("s.duckdb").exists()


def test_a_named_encoding_is_used():
    assert read(saved("latin.csv", CSV.encode("cp1252")), encoding="cp1252") == read(ROWS)


def test_a_bad_row_is_set_aside_until_it_is_mended(cli, store):
    bad = saved("failures.csv", CSV.replace("low", "urgent"))
    run = cli("ingest", bad, "--store", store)
    assert run.status == 3
    assert 'failures.csv, row 3: severity "urgent" is not one of low, medium, high, critical' in run.err
    assert cli("ingest", bad, "--store", store, "--max-reject-share", "0.5").status == 0
    [reject] = cli("rejects", "--store", store, "--format", "jsonl").rows
    assert (reject["source"], reject["row"], reject["field"]) == ("failures.csv", 3, "severity")
    assert cli("ingest", saved("failures.csv", CSV), "--store", store).status == 0
    assert dl.open_store(store).decisions().column("record_id") == ["007", "008"]
    assert len(dl.open_store(store).rejects()) == 0 and len(dl.open_store(store).rejects(include_mended=True)) == 1


def test_rows_past_the_limits_are_set_aside():
    nested = {}
    for _ in range(MAX_NESTING + 1):
        nested = {"inner": nested}
    rows = [
        pattern("ok"),
        pattern("long", "word " * 50_000),
        pattern("deep", reproduction_context=nested),
        pattern("blank", " "),
    ]
    path = write_jsonl("p.jsonl", rows)
    path.write_text(path.read_text() + "{oops\n" + "[" * 100_000 + "\n")
    reasons = dl.deduplicate(path).rejects.column("reason")
    for reason, cause in zip(
        reasons, ("the limit is 200,000", "nested deeper", "blank", "not valid JSON", "nested deeper"), strict=True
    ):
        assert cause in reason


def test_any_table_is_text_with_named_columns():
    records = read(DATA / "raw" / "support_tickets.csv", text_columns=["Subject", "body"], id_column="ticket id")
    assert records[0][0] == "007" and "\n" in records[0][1]["text"]


def test_a_pattern_with_no_id_is_named_by_trace_and_content():
    rows = [{**pattern("x", text), "id": None} for text in (LEAK, "Another fault")]
    ids = [record_id for record_id, _ in read(rows)]
    assert len(set(ids)) == 2 and all(record_id.startswith("t-x-") for record_id in ids)


LOGIN = '''Feature: Login
  Background:
    Given the site is up

  Rule: Passwords
    @smoke
    Scenario Outline: Wrong password
      When I log in as "ann" with <password>
        | remember | yes |
      Then I see
        """
        Try again
        """
      Examples:
        | password |
        | x        |
'''


def test_prepare_writes_the_specified_texts_and_reads_back():
    dl.prepare(saved("features/login.feature", LOGIN), "v1.jsonl")
    [row] = read_jsonl("v1.jsonl")
    assert row["canonical_text"] == 'Wrong password\nSTEPS:\nWhen I log in as "ann" with <password>\nThen I see'
    assert row["canonical_text_normalized"] == 'Wrong password STEPS: When I log in as "VALUE" with <VAR> Then I see'
    assert (row["step_count"], row["feature_name"], row["scenario_name"], row["tags"]) == (
        2,
        "Login",
        "Wrong password",
        ["@smoke"],
    )
    assert read("v1.jsonl") == read("features")
    dl.prepare("features", "v2.jsonl", text_version=2)
    for kept in ('"ann"', "remember | yes", "Try again", "the site is up", "| x |"):
        assert kept in read_jsonl("v2.jsonl")[0]["canonical_text_normalized"]


def test_a_scenarios_id_survives_new_scenarios_and_windows_saving():
    [before] = read(saved("features/login.feature", LOGIN))
    edited = LOGIN.replace("  Rule:", "  Scenario: New\n    Given more\n\n  Rule:")
    assert read(saved("features/login.feature", "\ufeff" + edited.replace("\n", "\r\n")))[1] == before


def test_a_broken_feature_file_does_not_stop_the_others():
    saved("features/login.feature", LOGIN)
    saved("features/broken.feature", "Feature: A\n  Scenario: B\n    Given c\n  nonsense\n")
    saved("features/lower.feature", "Feature: A\n  Scenario: B\n    given c\n")
    result = dl.deduplicate("features")
    assert len(result.decisions) == 1
    assert [(Path(row["source"]).name, row["row"]) for row in result.rejects] == [
        ("broken.feature", 4),
        ("lower.feature", 2),
    ]


def test_other_languages_are_read():
    assert any(step.startswith("Quand") for _, fields in read(FEATURES) for step in fields["steps"])


def test_every_good_gherkin_file_is_read():
    for path in outside("gherkin/good").glob("*.feature*"):
        if path.name.endswith((".feature", ".feature.md")):
            assert dl.prepare(path, "out.jsonl").problems == (), path.name
            pickles = path.with_name(f"{path.name}.pickles.ndjson")
            with_steps = {row["astNodeIds"][0] for line in read_jsonl(pickles) if (row := line["pickle"])["steps"]}
            assert len(read_jsonl("out.jsonl")) >= len(with_steps), path.name


def test_every_bad_gherkin_file_is_refused_with_its_line():
    for path in outside("gherkin/bad").glob("*.feature"):
        line = read_jsonl(f"{path}.errors.ndjson")[0]["parseError"]["source"]["location"]["line"]
        with pytest.raises(dl.DedupeLabError, match=f"{path.name}, line {line}:"):
            dl.prepare(path, "out.jsonl")


def test_the_prompt_of_a_ci_failure_follows_the_specification():
    errors = [{"title": "Build", "message": "broke"}, "two", "three", "four"]
    log = "\n".join(f"line {n} {'x' * 30}" for n in range(30))
    dl.prepare(
        [{"id": "f", "errors": errors, "failed_steps": list("abcdef"), "workflow": "CI", "log": log}], "out.jsonl"
    )
    tail = "\n".join(log.splitlines()[-10:])
    expected = f"ERROR: Build: broke | two | three\n\nSTEPS: a → b → c → d → e\n\nWORKFLOW: CI\n\nLOGS: {tail}"
    assert read_jsonl("out.jsonl")[0]["canonical_text"] == expected


def test_a_missing_confidence_may_be_written_as_a_spreadsheet_does():
    assert read([pattern("a", confidence="NaN")]) == read([pattern("a", confidence="n/a")]) == read([pattern("a")])
