"""What is read, and what is left out, is never a guess made in silence."""

import ast
import io
import re
import sys
from pathlib import Path

import pandas
import pytest
from openpyxl import Workbook
from samples import LEAK, ROOT, decided, pattern, read_jsonl, write_jsonl

import dedupe_lab as dl

SCENARIO = "Feature: F\n  Scenario: S\n    Given a cart\n"
TICKETS = "id,text,steps\n1,The printer is on fire,Open the app\n2,My invoice shows another address,Open the app\n"


@pytest.fixture
def prepared(cli):
    def read(*arguments):
        run = cli("prepare", *arguments, "--out", "out.jsonl")
        return run, read_jsonl("out.jsonl") if run.status in (0, 3) else None

    return read


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize("header", ["id,text,steps", "id,text,log", "id,errors,steps", "id,body,steps"])
def test_when_two_kinds_fit_the_user_is_asked(cli, header):
    run = cli("ingest", put("t.csv", TICKETS.replace("id,text,steps", header)), "--store", "s.duckdb")
    assert run.status == 2 and "two kinds" in run.err and not Path("s.duckdb").exists()


def test_the_kind_and_columns_that_were_chosen_are_said(cli):
    run = cli("ingest", put("t.csv", TICKETS), "--store", "s.duckdb", "--kind", "text")
    assert "Read as text records, comparing text, with ids from id." in run.err and "2 new groups" in run.out
    source = write_jsonl("p.jsonl", [pattern("a", text="x") | {"text": "y", "steps": "z"}])
    for command in (["duplicates", source], ["search", source, "x"], ["search", source, "x"]):
        assert "failure_pattern records, comparing failure_type, trigger_condition," in cli(*command).err


def test_every_file_of_a_folder_is_read_or_named(prepared):
    write_jsonl("in/queries_failed.jsonl", [pattern("a"), pattern("b", LEAK)])
    write_jsonl("in/old/more.jsonl", [pattern("c")])
    left = [put("in/groups.csv", "id,group\na,1\n"), put("in/pairs_old.csv", "a,b,label\na,b,dup\n")]
    left += [put("in/docs/example.feature", SCENARIO), put("in/sheet.ods", "?"), "in/old/more.jsonl"]
    run, rows = prepared("in")
    assert [row["id"] for row in rows] == ["a", "b"] and all(name in run.err for name in left)
    run, rows = prepared("in", "--kind", "test_case")
    assert len(rows) == 1 and "in/queries_failed.jsonl" in run.err


def test_a_suite_is_read_beside_its_fixtures_which_are_named(cli):
    put("repo/errors.json", '{"errors": ["not found"]}')
    for number in range(8):
        put(f"repo/features/{number}.feature", SCENARIO)
        put(f"repo/src/{number}.py", "")
    run = cli("duplicates", "repo", "--check")
    assert run.status == 1 and "repo/errors.json: left out" in run.err and "8 files in repo/src" in run.err


@pytest.mark.parametrize("later", ['3,He said "hi" to me', '3,"Paper, jammed"', '3,A screen of 24"'])
def test_an_open_quote_does_not_swallow_rows(prepared, later):
    run, rows = prepared(put("t.csv", f'id,text\n1,"Cannot print, again\n2,Cannot log in\n{later}\n4,Too slow\n'))
    assert run.status in (2, 3) and "line 2" in run.err and "quote" in run.err
    assert rows is None or [row["id"] for row in rows] == ["4"]


def test_lines_that_may_be_rows_draw_a_warning(prepared):
    run, rows = prepared(put("t.csv", 'owner,text\nann,"Cannot print\nbob,Too slow\ncy,A screen of 24"\n'))
    assert run.status == 0 and len(rows) == 1 and "line 2 takes in the lines up to 4" in run.err


def test_the_cells_after_a_value_of_several_lines_draw_no_warning(prepared):
    run, rows = prepared(put("t.csv", 'owner,text,tier,seats\nann,"Cannot print\nsince Monday",pro,5\n'))
    assert rows[0]["text"] == "Cannot print\nsince Monday" and "quote" not in run.err


def test_a_value_of_several_lines_is_still_read(prepared):
    run, rows = prepared(
        put(
            "t.csv",
            'id,text\n1,"Hello Bob,\nit says ""no"", thanks" \n2,"Save" does nothing\n3,"Totals\n2023, 5\n2024, 7"',
        )
    )
    assert run.status == 0 and rows[0]["text"] == 'Hello Bob,\nit says "no", thanks' and len(rows) == 3


@pytest.mark.parametrize("listed", [list, tuple, set, iter, pandas.Series, lambda names: [names[0], Path(names[1])]])
def test_a_list_of_file_names_is_read_as_files(listed):
    names = [str(write_jsonl(f"{id_}.jsonl", [pattern(id_)])) for id_ in "ab"]
    dl.ingest(listed(names), "s.duckdb")
    assert [row["record_id"] for row in decided("s.duckdb")] == ["a", "b"]


def test_a_misspelt_file_in_a_list_is_not_stored_as_a_text():
    write_jsonl("a.jsonl", [pattern("a")])
    for names, message in ((["a.jsonl", "b.jsonl"], "b.jsonl: no such file"), (["a.jsonl", "b.jsnol"], "is no file")):
        with pytest.raises(dl.DedupeLabError, match=message):
            dl.ingest(names, "s.duckdb")
    assert not Path("s.duckdb").exists()
    assert len(dl.deduplicate(["a.jsonl", "cannot open a.jsonl"]).decisions) == 2


def test_a_hidden_sheet_is_named_and_not_read_and_line_ends_are_decoded(prepared):
    book = Workbook()
    book.active.title, book.active.sheet_state = "Deleted", "hidden"
    for sheet, text in ((book.active, "old"), (book.create_sheet("Open"), "Cannot print_x000D_\nsee img_x1234_.png")):
        sheet.append(["id", "text"])
        sheet.append([sheet.title, text])
    book.save("t.xlsx")
    run, rows = prepared("t.xlsx")
    assert [row["text"] for row in rows] == ["Cannot print\nsee img_x1234_.png"] and "(Deleted): left out" in run.err


def test_a_repeated_column_is_kept_unless_it_is_used(prepared):
    source = put("jira.csv", "Issue key,Summary,Labels,Labels,Labels\nA-1,Cannot print,ui,,printing\n")
    assert prepared(source, "--text-column", "Summary")[1][0]["labels"] == ["ui", "printing"]
    assert 'two columns are named "labels"' in prepared(source, "--text-column", "Labels")[0].err
    dl.prepare(pandas.DataFrame([["Cannot print", "a", "b"]], columns=["text", "tag", "tag"]), "frame.jsonl")
    dl.prepare([{"text": "Cannot print", "tag": "a", "Tag": "b", "client": object()}], "dicts.jsonl")
    for name in ("frame.jsonl", "dicts.jsonl"):
        assert read_jsonl(name)[0]["tag"] == ["a", "b"] and "client" not in read_jsonl(name)[0]


def test_csv_on_standard_output_has_single_line_ends_on_windows(cli, monkeypatch):
    dl.ingest([pattern("a")], "s.duckdb")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), newline="\r\n"))
    cli("decisions", "--store", "s.duckdb", "--format", "csv")
    assert written.getvalue().count(b"\r\n") == written.getvalue().count(b"\r") == 2


def test_a_message_names_the_flag_or_the_argument_as_the_user_came(cli):
    source = put("t.csv", "subject\nCannot print\n")
    assert "--text-column" in cli("duplicates", source).err
    with pytest.raises(dl.DedupeLabError, match="with `text_columns`") as raised:
        dl.deduplicate(source)
    assert "--" not in str(raised.value)


def test_no_message_of_the_library_names_a_bare_flag():
    """A flag may stand in a whole command, or where `either` gives Python other words."""
    package, bare = ROOT / "src" / "dedupe_lab", []
    for path in set(package.rglob("*.py")) - {
        *package.glob("cli/*"),
        *package.glob("server/*"),
        package / "reports" / "listing.py",
    }:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Raise) and re.search(r" --[a-z]", text := ast.unparse(node)):
                bare += [text] * (not re.search(r"either\(|dedupe-lab [a-z]", text))
    assert not bare
