import subprocess
import sys
from pathlib import Path

import pytest
from samples import COMMAND, FEATURES, LEAK, decided, pattern, sample_patterns, write_jsonl

import dedupe_lab as dl


def test_help_imports_nothing_heavy():
    code = "import sys, dedupe_lab.cli; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "typer" in loaded and not loaded & {"numpy", "duckdb", "pydantic", "pandas", "onnxruntime", "structlog"}


def test_flags_beat_variables_which_beat_the_file(cli, monkeypatch):
    source = write_jsonl("p.jsonl", [pattern("a")])
    Path("dedupe-lab.toml").write_text('store = "file.duckdb"\n')
    cli("ingest", source)
    monkeypatch.setenv("DEDUPE_LAB_STORE", "variable.duckdb")
    cli("ingest", source)
    cli("ingest", source, "--store", "flag.duckdb")
    assert sorted(path.stem for path in Path().glob("*.duckdb")) == ["file", "flag", "variable"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ingest p.jsonl", "name a store"),
        ("ingest absent.csv --store new.duckdb", "absent.csv: no such file"),
        ("ingest p.jsonl --store new.duckdb --threshold 85", "threshold"),
        ("ingest p.jsonl --store new.duckdb --policy strict", "not guarded, fast, cosine or a file"),
        ("ingest p.jsonl --store new.duckdb --policy p.jsonl", "not a policy file"),
        ("ingest p.jsonl --store new.duckdb --require-existing-store", "every record would look new"),
        ("ingest p.jsonl --store p.jsonl", "not a dedupe-lab store"),
        ("ingest p.jsonl --store s.duckdb --policy cosine", "--switch-policy"),
        ("ingest p.jsonl --store s.duckdb --model all-MiniLM-L12-v2", "store reindex"),
        (f"ingest {FEATURES} --store s.duckdb", "a store for each kind"),
        ("decisions --store new.duckdb", "there is no store"),
        ("suggestions show s-000 --store s.duckdb", "no suggestion"),
        ("explain nobody --store s.duckdb", "no record"),
        ("prepare p.jsonl --out p.jsonl", "is the source"),
        ("store backup s.duckdb --store s.duckdb", "not overwritten"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(cli, arguments, message):
    dl.ingest(write_jsonl("p.jsonl", [pattern("a")]), "s.duckdb")
    before = Path("p.jsonl").read_bytes(), decided("s.duckdb")
    run = cli(*arguments.split())
    assert run.status == 2 and message in run.err and len(run.err.splitlines()) == 1
    assert (Path("p.jsonl").read_bytes(), decided("s.duckdb")) == before
    assert not Path("new.duckdb").exists()


def test_fail_on_new_trips_only_on_a_new_group(cli):
    def status(*records):
        return cli(
            "ingest", write_jsonl("p.jsonl", records), "--store", "s.duckdb", "--fail-on", "new,recurrence"
        ).status

    assert [status(pattern("a")), status(pattern("b")), status(pattern("c", LEAK))] == [1, 0, 1]


def test_a_closed_pipe_is_no_error():
    dl.ingest(sample_patterns(), "s.duckdb")
    command = [*COMMAND, "decisions", "--store", "s.duckdb", "--format", "jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_missing_extra_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert 'pip install ".[postgres]"' in cli("decisions", "--store", "postgresql://127.0.0.1/none").err
