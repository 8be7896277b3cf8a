"""Crashes, races and damage."""

import random
import resource
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest
from samples import (
    COMMAND,
    LEAK,
    PATTERNS,
    broken_invariants,
    decided,
    group_of,
    pattern,
    sample_patterns,
    unpack,
    write_jsonl,
)
from servers import IS_ROOT, program, wait_until

import dedupe_lab as dl
from dedupe_lab.store import schema
from dedupe_lab.store.location import database_at


def start(*arguments, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    dl.ingest(PATTERNS, store := tmp_path_factory.mktemp("undisturbed") / "store.duckdb")
    return decided(store)


def everything(store):
    with database_at(store).session() as session:
        return {
            table: sorted(map(repr, session.run(f"SELECT * FROM {table}")))
            for table in ("meta", "members", "member_keys", "links")
        } | {
            table: [tuple(row) for row in session.run(f"SELECT * FROM {table} ORDER BY 1")]
            for table in ("records", "decisions", "history", "groups")
        }


def test_an_ingest_that_is_killed_and_run_again_decides_as_an_undisturbed_one(store, undisturbed, monkeypatch):
    monkeypatch.setenv("DEDUPE_LAB_COMMIT_SIZE", "10")
    chance = random.Random(1)
    for _ in range(4):
        with start("ingest", PATTERNS, "--store", store) as process:
            for _ in range(chance.randrange(1, 40)):
                process.stderr.readline()
            time.sleep(chance.uniform(0, 0.05))
            process.kill()
        assert process.returncode == -signal.SIGKILL and not broken_invariants(store)
    assert 0 < len(decided(store)) < len(undisturbed)
    dl.ingest(PATTERNS, store, commit_size=100)
    assert decided(store) == undisturbed


def test_four_ingests_a_reviewer_and_a_reader_share_a_store(store, undisturbed, monkeypatch):
    monkeypatch.setenv("DEDUPE_LAB_COMMIT_SIZE", "15")
    records = sample_patterns(160)
    files = [
        write_jsonl(f"{n}.jsonl", [*records[n * 30 : n * 30 + 70], pattern(f"twin{n}", f"{LEAK}, ticket {n}")])
        for n in range(4)
    ]
    processes = [start("ingest", file, "--store", store, "--no-logs") for file in files]
    wait_until(database_at(store).exists)
    notebook, approved = dl.open_store(store), 0
    while any(process.poll() is None for process in processes) or not approved:
        for row in notebook.suggestions(status="pending", limit=1):
            approved += notebook.approve(row["suggestion_id"]).status == "approved"
        assert not broken_invariants(store)
        time.sleep(0.2)
    assert [(process.communicate()[1].count("\n"), process.returncode) for process in processes] == [(1, 0)] * 4
    assert sorted(row["record_id"] for row in notebook.decisions() if row["action"] == "ingest") == sorted(
        [*(r["id"] for r in records), *(f"twin{n}" for n in range(4))]
    )
    assert len({group_of(store)[f"twin{n}"] for n in range(4)}) == 1
    assert len(notebook.suggestions(status="approved")) == approved


def test_of_two_racing_verdicts_exactly_one_wins(store):
    dl.ingest(sample_patterns(12), store)
    reviewers = [dl.open_store(store).approve, dl.open_store(store).reject]
    for id_ in dl.open_store(store).suggestions().column("suggestion_id"):
        with ThreadPoolExecutor(2) as pool:
            lost = [future.exception() for future in [pool.submit(verdict, id_) for verdict in reviewers]]
        assert lost.count(None) == 1 and "already" in str(lost[0] or lost[1])
    assert not broken_invariants(store)


def test_a_backup_during_an_ingest_is_a_whole_store(store, undisturbed, monkeypatch, cli):
    monkeypatch.setenv("DEDUPE_LAB_COMMIT_SIZE", "50")
    with start("ingest", PATTERNS, "--store", store) as process:
        # The ingest cannot finish while its logs go unread.
        process.stderr.readline()
        assert cli("store", "backup", "copy.duckdb", "--store", store).status == 0
        process.stderr.read()
    assert 0 < len(decided("copy.duckdb")) < len(undisturbed) and not broken_invariants("copy.duckdb")
    dl.ingest([], "copy.duckdb")
    assert decided("copy.duckdb") == decided(store) == undisturbed


def test_export_moves_a_store_into_postgresql_whole(postgres_store, undisturbed, cli):
    dl.ingest(sample_patterns(200), "s.duckdb")
    dl.open_store("s.duckdb").approve(group_of("s.duckdb")["FP-0001"], notes="kept")
    assert cli("store", "export", postgres_store, "--store", "s.duckdb").status == 0
    assert everything(postgres_store) == everything("s.duckdb")
    dl.ingest(PATTERNS, postgres_store)
    assert decided(postgres_store) == undisturbed


def test_the_graph_indexes_decide_as_exact_search_does(store, undisturbed, monkeypatch):
    monkeypatch.setattr("dedupe_lab.matching.index.EXACT_LIMIT", 20)
    monkeypatch.setattr("dedupe_lab.matching.index.WORTH_INSERTING", 20)
    monkeypatch.setattr("dedupe_lab.store.server_index.EXACT_LIMIT", 20)
    dl.ingest(PATTERNS, store, commit_size=50)
    assert decided(store) == undisturbed


def use_a_graph(patch):
    patch.setattr("dedupe_lab.matching.index.EXACT_LIMIT", 20)
    patch.setattr("dedupe_lab.matching.index.WORTH_INSERTING", 1)


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    """A folder with a store of 200 records, its index as it was at 100, and another store."""
    folder = tmp_path_factory.mktemp("indexed")
    with pytest.MonkeyPatch.context() as patch:
        use_a_graph(patch)
        dl.ingest(sample_patterns(100), folder / "s.duckdb", commit_size=25)
        early = [(folder / name).read_bytes() for name in ("s.duckdb.hnsw", "s.duckdb.hnsw.json")]
        dl.ingest(sample_patterns(200), folder / "s.duckdb", commit_size=25)
        dl.ingest(sample_patterns()[:200:-1], folder / "other.duckdb", commit_size=25)
    return folder, early


@pytest.mark.parametrize("damage", ["none", "missing", "stale", "truncated", "corrupt", "foreign"])
def test_a_damaged_index_is_rebuilt(damage, indexed, undisturbed, monkeypatch):
    use_a_graph(monkeypatch)
    folder, early = indexed
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    graph, stamp = Path("s.duckdb.hnsw"), Path("s.duckdb.hnsw.json")
    whole, stamped = graph.read_bytes(), stamp.read_bytes()
    replacement = {
        "stale": early,
        "truncated": (whole[:5000], stamped),
        "corrupt": (whole[:500] + b"\x01" * 30_000 + whole[30_500:], stamped),
        "foreign": (Path("other.duckdb.hnsw").read_bytes(), Path("other.duckdb.hnsw.json").read_bytes()),
    }.get(damage, (whole, stamped))
    for path, content in zip((graph, stamp), replacement, strict=True):
        path.unlink() if damage == "missing" else path.write_bytes(content)
    dl.ingest(PATTERNS, "s.duckdb")
    assert decided("s.duckdb") == undisturbed


def test_a_full_disk_leaves_the_store_whole(undisturbed):
    dl.ingest(sample_patterns(5), "s.duckdb")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with start("ingest", PATTERNS, "--store", "s.duckdb", "--no-logs", preexec_fn=little_room) as process:
        said = process.stderr.read()
    assert process.returncode == 2 and "Traceback" not in said
    assert not broken_invariants("s.duckdb")
    dl.ingest(PATTERNS, "s.duckdb")
    assert decided("s.duckdb") == undisturbed


def test_a_batch_that_fails_midway_leaves_no_trace(store, undisturbed, monkeypatch):
    dl.ingest(sample_patterns(50), store)
    with monkeypatch.context() as patch:
        patch.setattr("dedupe_lab.store.groups.grow", lambda session, _: session.run("SELECT no_such_column"))
        with pytest.raises(dl.DedupeLabError):
            dl.ingest(PATTERNS, store)
    assert decided(store) == undisturbed[:50] and not broken_invariants(store)
    dl.ingest([], store)
    assert decided(store) == undisturbed


def test_a_newer_store_is_refused_and_an_older_one_is_migrated(store, monkeypatch):
    dl.ingest([pattern("a")], store)
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", {schema.FORMAT: ["ALTER TABLE groups ADD COLUMN owner TEXT"]})
        patch.setattr(schema, "FORMAT", schema.FORMAT + 1)
        assert len(dl.open_store(store).suggestions()) == 1
        with database_at(store).session() as session:
            assert session.column("SELECT owner FROM groups") == [None]
    with pytest.raises(dl.DedupeLabError, match="upgrade dedupe-lab"):
        dl.open_store(store)


@pytest.mark.parametrize(
    ("tampering", "invariant"),
    [
        ("UPDATE groups SET status = 'approved'", "each status follows from its history"),
        ("DELETE FROM decisions WHERE number = 1", "no decision is missing"),
        ("UPDATE groups SET trace_count = 9", "counts and severity"),
        ("UPDATE placements SET group_id = 'g-0'", "each record is in a live group"),
    ],
)
def test_check_finds_tampering(cli, tampering, invariant):
    dl.ingest([pattern("a"), pattern("b")], "s.duckdb")
    assert cli("store", "check", "--store", "s.duckdb").status == 0
    with duckdb.connect("s.duckdb") as connection:
        connection.execute(tampering)
    assert cli("store", "check", "--store", "s.duckdb").status == 1
    assert any(invariant in broken for broken in broken_invariants("s.duckdb"))


def test_readers_share_a_store_and_a_waiting_writer_goes_before_new_ones(cli, monkeypatch):
    dl.ingest([pattern("a")], "s.duckdb")
    monkeypatch.setenv("DEDUPE_LAB_LOCK_TIMEOUT", "0")

    def listing():
        return subprocess.run([*COMMAND, "decisions", "--store", "s.duckdb"], capture_output=True, text=True)

    with ThreadPoolExecutor(1) as pool:
        with database_at("s.duckdb").session():
            assert listing().returncode == 0
            writing = pool.submit(dl.ingest, [pattern("b")], "s.duckdb", lock_timeout=120)
            wait_until(lambda: "stayed busy" in listing().stderr)
        assert writing.result().merged == 1


@pytest.mark.parametrize("is_old", [False, True])
def test_a_read_only_store_is_listed_and_not_changed(is_old):
    Path("shared").mkdir()
    made = unpack("format_1.duckdb") if is_old else dl.ingest([pattern("a")], "s.duckdb") and "s.duckdb"
    store = Path(made).rename("shared/s.duckdb")
    store.chmod(0o444)
    store.parent.chmod(0o555)
    # Root heeds permissions only without these powers.
    as_user = [program("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-all"] if IS_ROOT else []

    def run(*arguments):
        return subprocess.run([*as_user, *COMMAND, *arguments, "--store", store], capture_output=True, text=True)

    listed = run("suggestions", "list", "--status", "pending", "--format", "csv")
    refused = run("suggestions", "approve", listed.stdout.splitlines()[1].partition(",")[0])
    store.parent.chmod(0o755)
    assert refused.returncode == 2 and "read-only" in refused.stderr and list(store.parent.iterdir()) == [store]


def test_a_role_that_may_only_read_lists_a_store(postgres_store, cli):
    dl.ingest([pattern("a")], postgres_store)
    with database_at(postgres_store).session(write=True) as session:
        session.run("CREATE ROLE reader LOGIN IN ROLE pg_read_all_data")
    address = postgres_store.replace("tester@", "reader@")
    [row] = cli("suggestions", "list", "--store", address, "--format", "jsonl").rows
    assert "read-only" in cli("suggestions", "approve", row["suggestion_id"], "--store", address).err
