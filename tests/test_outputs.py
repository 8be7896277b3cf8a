"""No command destroys a file."""

import json
import shutil
from pathlib import Path

import pytest
from samples import DATA, LEAK, ROOT, decided, failure, fill_sheet, pattern, sample_patterns, unpack, write_jsonl

import dedupe_lab as dl

COMMANDS = {
    "prepare": "prepare set/records.jsonl --out {}",
    "duplicates": "duplicates set --html {}",
    "baseline": "duplicates set --accept --baseline {}",
    "sheet": "labels draw set --out {}",
    "audit": "audit --store s.duckdb --out {}",
    "calibrate": "calibrate set --max-false-merge-rate 0.5 --no-report --out {}",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("made"), sample_patterns(60)
    truth = dict(
        line.split(",")[:2] for line in (DATA / "eval/failure_patterns/groups_v1.csv").read_text().split("\n")[:-1]
    )
    write_jsonl(folder / "set/records.jsonl", records)
    write_jsonl(folder / "set/groups.jsonl", [{"id": one["id"], "group": truth[one["id"]]} for one in records[:50]])
    dl.ingest(records, folder / "s.duckdb")
    return folder


@pytest.fixture
def run(cli, made):
    shutil.copytree(made, ".", dirs_exist_ok=True)
    return lambda command, out, *more: cli(*COMMANDS.get(command, command).format(out).split(), *more)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_not_even_force_replaces_a_store_or_an_input(run, command):
    Path("link.out").symlink_to("s.duckdb")
    Path("dedupe-lab.toml").write_text("actor = 'me'")
    inputs = ["set/records.jsonl", "set/../set/records.jsonl"] * (command != "audit")
    before = everything()
    for out in ("s.duckdb", "link.out", "s.duckdb.wal", "dedupe-lab.toml", "set", "/dev/null", *inputs):
        refused = run(command, out, "--force")
        assert refused.status == 2 and out in refused.err
    assert everything() == before


@pytest.mark.parametrize("command", COMMANDS)
def test_only_its_own_untouched_output_is_replaced_without_force(run, command):
    out = Path("result.csv")
    out.write_text("my notes")
    assert "--force" in run(command, out).err and out.read_text() == "my notes"
    assert run(command, out, "--force").status < 2 and run(command, out).status < 2
    # As release 1 left it, or as CI restores it.
    shutil.rmtree(".dedupe-lab", ignore_errors=True)
    assert run(command, out).status < 2
    edited = out.read_bytes().replace(b"{", b'{"owner": "me",', 1) + b"\n"
    out.write_bytes(edited)
    assert run(command, out).status == 2 and out.read_bytes() == edited


def test_another_commands_output_is_not_replaced(run):
    run("prepare", "out")
    assert run("duplicates", "out").status == 2
    shutil.rmtree(".dedupe-lab")
    assert run("duplicates", "out").status == 2


def test_a_policy_of_release_1_is_renewed_unless_it_was_edited(run):
    text = (ROOT / "tests/fixtures/format_1_calibrated.json").read_text()
    Path("kept.json").write_text(text)
    Path("edited.json").write_text(text.replace("0.82", "0.9", 1))
    assert run("calibrate", "kept.json").status < 2 and run("calibrate", "edited.json").status == 2


def test_prepare_does_not_read_its_own_output_from_the_folder(run):
    assert [run("prepare set --out {}", "set/prepared.jsonl").out for _ in range(2)] == [
        "Wrote 60 records to set/prepared.jsonl.\n"
    ] * 2


def test_a_report_leaves_a_users_files_in_its_folder(cli):
    write_jsonl("set/records.jsonl", [pattern("a"), pattern("b", LEAK)])
    Path("out").mkdir()
    mine = shutil.copy(ROOT / "notebooks/03_retrieval.ipynb", "out")
    Path("out/index.html").write_text("my site")
    refused = cli("evaluate", "set", "--out", "out")
    assert refused.status == 2 and "out/index.html" in refused.err and len(list(Path("out").iterdir())) == 2
    assert cli("evaluate", "set", "--out", "out", "--force").status == 0
    shutil.rmtree("out/.dedupe-lab")
    assert cli("evaluate", "set", "--out", "out").status == 0
    assert Path(mine).read_bytes() == (ROOT / "notebooks/03_retrieval.ipynb").read_bytes()
    Path("out/summary.md").write_text(Path("out/summary.md").read_text() + "Looks fine to me.")
    assert "has changed" in cli("evaluate", "set", "--out", "out").err and Path("out/metrics.json").exists()


@pytest.mark.parametrize("has_receipt", [True, False])
def test_notes_in_a_sheet_with_no_verdicts_are_kept(run, has_receipt):
    run("audit", "sheet.csv")
    noted = Path("sheet.csv").read_bytes().replace(b"\r\n,,", b"\r\n,ask the team,", 1)
    Path("sheet.csv").write_bytes(noted)
    if not has_receipt:
        shutil.rmtree(".dedupe-lab")
    assert run("audit", "sheet.csv").status == 2
    with pytest.raises(dl.DedupeLabError, match="force=True"):
        dl.open_store("s.duckdb").draw_audit().to_csv("sheet.csv")
    assert Path("sheet.csv").read_bytes() == noted


def test_a_filled_sheet_is_renewed_once_the_store_has_its_verdicts_and_notes(run):
    run("audit", "sheet.csv", "--size", "2")
    Path("sheet.csv").write_bytes(Path("sheet.csv").read_bytes().replace(b"\r\n,,", b"\r\n,one cause,"))
    assert run("audit", "sheet.csv", "--verdicts", "sheet.csv", "--force").status == 2
    fill_sheet("sheet.csv", lambda row: "same")
    assert run("audit", "sheet.csv", "--verdicts", "sheet.csv").status == 0
    run("correct export --store s.duckdb --out {}", "labels")
    assert json.loads(Path("labels/pairs.jsonl").read_text().splitlines()[0])["reason"] == "one cause"


def test_a_summary_is_not_added_to_a_store_or_a_log(cli):
    source, store = write_jsonl("failures.jsonl", [failure("a", "KeyError: 'x'")]), unpack("format_1.duckdb")
    before = everything()
    for summary in (source, store):
        assert cli("triage", source, "--store", "ci.duckdb", "--summary", summary).status == 2
    assert everything() == before and decided(store)


def test_data_build_leaves_another_programs_manifest(cli):
    write_jsonl("data/raw/patterns.jsonl", [pattern("a")])
    Path("data/manifest.json").write_text('{"name": "my app"}')
    assert cli("data", "build").status == 2 and "my app" in Path("data/manifest.json").read_text()
