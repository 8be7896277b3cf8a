"""What only a large run uses must decide as a small one does. The sizes that count as large are lowered here."""

import gc
import os
import pty
import re
import shutil
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path

import nbformat
import numpy as np
import papermill
import pytest
from samples import broken_invariants, sample_patterns, write_jsonl

import dedupe_lab as dl
from dedupe_lab.core.machine import sharing_cores
from dedupe_lab.kinds.failure_pattern import FailurePattern
from dedupe_lab.matching.exact import Labelled, exact_search
from dedupe_lab.store import duck
from dedupe_lab.workflows import parsers
from dedupe_lab.workflows.queue import QueueWorker

RECORDS = sample_patterns()
SHOWN = ("group_id", "status", "severity", "trace_count", "record_count", "recurrences", "possible_duplicates")


def ingest(records, store, **settings):
    return dl.ingest(records, store, **{"policy": "fast", "threshold": 0.7, "commit_size": 100} | settings)


def state(path):
    store = dl.open_store(path)
    return store.decisions().select("record_id", "group_id", "reason", "action"), store.suggestions().select(*SHOWN)


@pytest.fixture
def by_key(monkeypatch):
    """Call it to make every store a large one."""

    def lower():
        monkeypatch.setattr("dedupe_lab.store.lookups.SCANNED_RECORDS", 10)
        monkeypatch.setattr("dedupe_lab.store.archive._ITEMS_KEPT", 20)

    return lower


def worked_on(path):
    """Ingests with a verdict, a split of a first record and a merge in between."""
    ingest(RECORDS[:150], path)
    store = dl.open_store(path, actor="ann")
    first, second, third, fourth = store.suggestions(sort="size", limit=4).column("suggestion_id")
    store.approve(first)
    store.split(store.suggestion(second).lineage[0]["record_id"])
    store.merge(third, fourth)
    ingest([*RECORDS, *(record | {"id": f"again-{at}"} for at, record in enumerate(RECORDS[:150]))], path)
    assert not broken_invariants(path)
    return state(path)


@pytest.mark.parametrize("rows_per_step", [40, 25_000])
def test_a_store_with_its_lookup_file_decides_and_counts_as_one_without(by_key, rows_per_step, monkeypatch):
    expected = worked_on("small.duckdb")
    by_key()
    monkeypatch.setattr("dedupe_lab.store.lookups._ROWS_PER_STEP", rows_per_step)
    assert worked_on("large.duckdb") == expected
    assert Path("large.duckdb.lookups").exists() and not Path("small.duckdb.lookups").exists()
    assert any(expected[1].column("recurrences"))


def test_a_large_store_is_not_asked_for_rows_by_key(by_key, monkeypatch):
    by_key()
    ingest(RECORDS[:200], "s.duckdb", threshold=0.95)
    asked, run = [], duck._DuckSession._run
    monkeypatch.setattr(
        duck._DuckSession, "_run", lambda self, sql, values: asked.append(sql) or run(self, sql, values)
    )
    assert ingest(RECORDS, "s.duckdb", threshold=0.95).merged
    assert asked and not [sql for sql in asked if "IN (SELECT unnest" in sql and "d.number >= $1" not in sql]


@pytest.fixture(scope="module")
def undamaged(tmp_path_factory):
    ingest(RECORDS, store := tmp_path_factory.mktemp("undamaged") / "store.duckdb")
    return state(store)


@pytest.mark.parametrize("damage", ["missing", "garbage", "cut short", "foreign", "ahead of a restored store"])
def test_a_wrong_lookup_file_is_rebuilt(by_key, undamaged, damage):
    by_key()
    file = Path("s.duckdb.lookups")
    ingest(RECORDS[:150], "s.duckdb")
    if damage == "foreign":
        ingest(RECORDS[:200:-1], "other.duckdb")
        shutil.copy("other.duckdb.lookups", file)
    elif damage == "ahead of a restored store":
        shutil.copy("s.duckdb", "backup")
        ingest(RECORDS[:200:-1], "s.duckdb")
        shutil.copy("backup", "s.duckdb")
    else:
        whole = file.read_bytes()
        file.unlink() if damage == "missing" else file.write_bytes(
            whole[:20_000] if damage == "cut short" else b"?" * 9999
        )
    ingest(RECORDS, "s.duckdb")
    assert state("s.duckdb") == undamaged and file.stat().st_size > 100_000


def test_rows_written_through_arrow_are_those_written_as_lists(monkeypatch):
    ingest(RECORDS, "lists.duckdb")
    monkeypatch.setattr(duck, "_WORTH_ARROW", 1)
    ingest(RECORDS, "arrow.duckdb")
    assert state("arrow.duckdb") == state("lists.duckdb") and not broken_invariants("arrow.duckdb")
    early, late = (dl.open_store(name).decisions()[0]["decided_at"] for name in ("lists.duckdb", "arrow.duckdb"))
    assert 0 < (late - early).total_seconds() < 3000


@pytest.mark.parametrize("size", [0, 1, 7, 700, 1900])
def test_the_search_in_blocks_finds_the_nearest_that_each_query_may_see(size):
    vectors = np.random.default_rng(0).normal(size=(size + 200, 8)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    queries, held = vectors[:200], Labelled()
    for start in range(200, size + 200, 600):
        held = held.plus(range(start, min(start + 600, size + 200)), vectors[start : start + 600])
    visible = np.linspace(0, size, 200).astype(int).tolist()
    for query, seen, found in zip(queries, visible, exact_search(queries, held, 3, visible).best(3, -1), strict=True):
        assert found == (200 + np.argsort(-(vectors[200 : 200 + seen] @ query))[:5]).tolist()


@pytest.mark.parametrize("breaks", [False, True])
def test_other_processes_parse_as_this_one_does_and_this_one_does_if_they_fail(breaks, monkeypatch):
    expected, parsed_here, parse = dl.deduplicate(RECORDS, policy="fast").decisions, [], parsers.parse_record
    monkeypatch.setattr(parsers, "WORTH_A_PROCESS", 1)
    monkeypatch.setattr(parsers, "usable_cores", lambda: 3)
    monkeypatch.setattr(parsers, "parse_record", lambda *given: parsed_here.append(1) or parse(*given))
    if breaks:
        monkeypatch.setattr(sys, "executable", shutil.which("false"))
    assert dl.deduplicate(RECORDS, policy="fast").decisions == expected
    assert bool(parsed_here) == breaks and gc.isenabled()


@pytest.mark.parametrize("settings", [{"policy": "fast"}, {"model": "static-1", "threshold": 0.7}])
def test_judging_only_what_matters_changes_no_merge_and_no_link(settings, monkeypatch):
    compared, compare = [], FailurePattern.compare
    monkeypatch.setattr(FailurePattern, "compare", lambda *given: compared.append(1) or compare(*given))

    def decide():
        compared.clear()
        decisions = dl.deduplicate(RECORDS, **settings).decisions
        # The reason for a new group names no conflict with a record that was too far off to be compared.
        return decisions.select(*(name for name in decisions.columns if name != "reason")), len(compared)

    lazily, few = decide()
    monkeypatch.setattr(FailurePattern, "scores_by_cosine", False)
    eagerly, many = decide()
    assert lazily == eagerly and few < many


def test_an_interrupted_run_leaves_the_process_as_it_was(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("dedupe_lab.matching.pipeline.settle", interrupt)
    threads = {*threading.enumerate()}
    # A notebook keeps the traceback, as this does.
    with pytest.raises(KeyboardInterrupt) as kept:
        dl.deduplicate(RECORDS, policy="fast")
    assert kept.tb and gc.isenabled() and len({*threading.enumerate()} - threads) <= 1


def test_runs_that_overlap_restore_the_process():
    before, first, second = sys.getswitchinterval(), sharing_cores(), sharing_cores()
    for run in (first, second):
        run.__enter__()
    assert sys.getswitchinterval() < before
    for run in (first, second):
        run.__exit__(None, None, None)
    assert sys.getswitchinterval() == before


def test_a_batch_that_is_decided_again_does_not_hold_the_store_while_the_next_is_embedded(monkeypatch):
    refused, could_read, write = threading.Event(), [], QueueWorker._write

    class Waiting:
        revision = "1"

        def encode(self, texts):
            if texts == ["third"]:
                refused.wait()
                time.sleep(0.5)
                could_read.append(len(dl.open_store("s.duckdb", lock_timeout=3).suggestions()))
            return np.eye(3)[[["first", "second", "third"].index(text) for text in texts]]

    dl.ingest(["first"], "s.duckdb", model=Waiting(), policy="cosine")
    monkeypatch.setattr(QueueWorker, "_write", lambda *given: write(*given) if refused.is_set() else refused.set())
    assert dl.ingest(["second", "third"], "s.duckdb", model=Waiting(), commit_size=1).created == 2 and could_read


def test_a_small_store_drops_an_index_file_that_it_cannot_use():
    ingest(RECORDS[:5], "s.duckdb")
    Path("s.duckdb.hnsw").write_bytes(b"another format")
    ingest(RECORDS[:10], "s.duckdb")
    assert not Path("s.duckdb.hnsw").exists()


def many_texts(count):
    return [{"id": at, "text": f"The request failed after {at} ms."} for at in range(count)]


@pytest.mark.parametrize(("count", "flags", "lines"), [(500, [], 500), (501, [], 0), (501, ["--logs"], 501)])
def test_a_large_ingest_logs_each_decision_only_when_asked(cli, count, flags, lines):
    write_jsonl("in.jsonl", many_texts(count))
    run = cli("ingest", "in.jsonl", "--store", "s.duckdb", "--policy", "fast", *flags)
    assert len(run.events("decision")) == lines and len(run.events("lines_left_out")) == (not lines)
    assert run.events("ingest")[0]["read"] == count


@pytest.mark.parametrize(
    ("set_up", "lines", "is_json"),
    [
        ("", 1, False),
        ("logging.basicConfig(level='INFO', format='%(message)s')", range(3, 10), True),
        (
            "logging.basicConfig(format='%(message)s'); logging.getLogger('dedupe_lab').setLevel('INFO')",
            range(600, 610),
            True,
        ),
    ],
)
def test_a_script_gets_json_lines_only_as_far_as_it_asks(set_up, lines, is_json):
    write_jsonl("in.jsonl", many_texts(600))
    program = (
        f"import logging, dedupe_lab as dl; {set_up}\n"
        "dl.ingest('in.jsonl', 's.duckdb', policy='fast'); dl.deduplicate(['a text', ''], policy='fast')"
    )
    said = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stderr.splitlines()
    assert len(said) in (lines if is_json else [lines]) and {line.startswith("{") for line in said} == {is_json}


SLOW_STEP = """
import time
from dedupe_lab.core import progress
progress._DELAY_SECONDS = 0.001
with progress.progress("Deciding") as advance:
    time.sleep(0.3)
    advance(10, 30)
    {inside}
"""
LINE = r"Deciding: +25%.* 10/40 \[\d\d:\d\d<\d\d:\d\d, +[\d.]+ ?(records/s|s/ records)\]"


def test_a_terminal_shows_the_rate_and_the_time_left_and_a_pipe_nothing():
    command = [sys.executable, "-c", SLOW_STEP.format(inside="")]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    subprocess.run(command, stderr=terminal, check=True)
    assert re.search(LINE, os.read(screen, 9999).decode())


def test_a_notebook_shows_the_line_while_the_step_runs_and_does_not_keep_it():
    cells = [
        SLOW_STEP.format(inside=inside)
        for inside in ("", "from IPython.display import DisplayHandle as handle; handle.update = lambda *_, **__: None")
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(notebook, "in.ipynb")
    done = papermill.execute_notebook(
        "in.ipynb", "out.ipynb", kernel_name="python3", language="python", progress_bar=False
    )
    ended, frozen = ("".join(one.data["text/plain"] for one in cell.outputs) for cell in done.cells)
    assert ended == "" and re.search(LINE, frozen)
