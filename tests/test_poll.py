import json
import signal
import subprocess
import uuid
from pathlib import Path
from threading import Event

import pytest
from samples import COMMAND, LEAK, STUB, decided, pattern, sample_patterns, write_jsonl
from servers import free_port, wait_until

import dedupe_lab as dl
from dedupe_lab.core.settings import load_settings
from dedupe_lab.sources.firestore import FirestoreInbox
from dedupe_lab.store import records
from dedupe_lab.store.location import database_at
from dedupe_lab.workflows.poll import poll


def cycles(source, store="s.duckdb", stop=None, **settings):
    return poll(str(source), load_settings(store=store, **settings), 0, stop or Event())


def test_a_folder_is_read_once_and_again_when_a_file_changes(store):
    write_jsonl("drop/a.jsonl", [pattern("a")])
    Path("drop/broken.json").write_text("[{")
    Path("drop/c.jsonl.part").write_text("still being written")
    polling = cycles("drop", store)
    first = next(polling)
    assert (first.created, first.set_aside) == (1, 1)
    assert next(polling).read == next(cycles("drop", store)).read == 0
    write_jsonl("drop/a.jsonl", [pattern("a"), pattern("b", LEAK)])
    assert next(polling).created == 1
    assert dl.open_store(store).rejects()[0]["source"].endswith("broken.json")


def test_sigterm_ends_polling_cleanly():
    write_jsonl("drop/a.jsonl", sample_patterns(30))
    command = [*COMMAND, "poll", "drop", "--store", "s.duckdb", "--interval", "600", "--no-logs"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert "Read 30 rows" in process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def poller(store, **options):
    command = [*COMMAND, "poll", "drop", "--store", store, "--interval", "0.05", "--format", "jsonl", "--no-logs"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_polling_outlasts_a_restart_of_postgresql(database_server, postgres_store):
    write_jsonl("drop/a.jsonl", [pattern("a")])
    with poller(postgres_store, stderr=subprocess.DEVNULL) as process:
        try:
            results = map(json.loads, process.stdout)
            assert next(results)["created"] == 1
            database_server.stop()
            try:
                assert next(results)["outage"]
                write_jsonl("drop/b.jsonl", [pattern("b")])
            finally:
                database_server.start()
            assert next(one for one in results if not one["outage"])["merged"] == 1
        finally:
            process.terminate()


def test_two_pollers_report_each_decision_once(store, monkeypatch):
    monkeypatch.setenv("DEDUPE_LAB_COMMIT_SIZE", "20")
    dl.ingest([pattern("first")], store)
    write_jsonl("drop/a.jsonl", patterns := sample_patterns(200))
    pollers = [poller(store) for _ in range(2)]
    try:
        wait_until(lambda: len(decided(store)) > len(patterns))
    finally:
        for process in pollers:
            process.terminate()
    results = [json.loads(line) for process in pollers for line in process.communicate()[0].splitlines()]
    assert sum(one["created"] + one["merged"] for one in results) == len(patterns)


@pytest.fixture
def collection(firestore_host, monkeypatch):
    from google.auth.credentials import AnonymousCredentials
    from google.cloud.firestore import Client

    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", firestore_host)
    found = Client("test", AnonymousCredentials()).collection(f"patterns_{uuid.uuid4().hex}")
    for record in sample_patterns(45):
        found.document(record["id"]).set(record | {"processed": False})
    return found


def address(collection):
    return f"firestore://test/{collection.id}"


def unprocessed(collection):
    return sum(not document.get("processed") for document in collection.stream())


def test_documents_are_decided_then_marked(collection):
    collection.document("done").set(pattern("done") | {"processed": True})
    result = next(cycles(address(collection)))
    assert (result.read, unprocessed(collection)) == (45, 0)
    assert collection.document("FP-0001").get().get("processed_at")
    assert next(cycles(address(collection))).read == 0


def test_a_reference_is_stored_as_its_path(collection, cli):
    from google.cloud.firestore import GeoPoint

    trace = collection.document("FP-0001").collection("traces").document("t1")
    extra = {"source_trace_id": trace, "seen": [{"in": trace}], "at": GeoPoint(1, 2), "processed": False}
    collection.document("linked").set(pattern("linked") | extra)
    assert cli("poll", address(collection), "--store", "s.duckdb", "--once").status == 0
    with database_at("s.duckdb").session() as session:
        _, record = records.find(session, "failure_pattern", "linked")
    assert record.fields["source_trace_id"] == trace.path == f"{collection.id}/FP-0001/traces/t1"
    assert record.metadata == {"seen": [{"in": trace.path}], "at": {"latitude": 1, "longitude": 2}}


def test_malformed_documents_cannot_starve_the_rest(collection):
    for n in range(25):
        collection.document(f"A{n}").set({"failure_type": "x", "severity": 3, "processed": False})
    result = next(cycles(address(collection)))
    assert (result.set_aside, len(decided("s.duckdb")), unprocessed(collection)) == (25, 45, 0)
    assert "trigger_condition" in collection.document("A0").get().get("processing_error")


def test_a_crash_between_commit_and_mark_counts_nothing_twice(collection, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(FirestoreInbox, "mark", lambda *_: 1 / 0)
        next(cycles(address(collection)))
    assert (len(decided("s.duckdb")), unprocessed(collection)) == (20, 45)
    assert next(cycles(address(collection))).already_known == 20
    assert sum(dl.open_store("s.duckdb").suggestions().column("record_count")) == 45


def test_a_stop_finishes_the_batch_in_hand(collection, monkeypatch):
    stop, row = Event(), FirestoreInbox.row
    monkeypatch.setattr(FirestoreInbox, "row", lambda *arguments: stop.set() or row(*arguments))
    assert [result.read for result in cycles(address(collection), stop=stop)] == [20]
    assert unprocessed(collection) == 25


def test_documents_stay_unmarked_through_an_embedding_outage(collection, service):
    polling = cycles(address(collection), model=STUB)
    service.down = True
    assert next(polling).queued == 20 and unprocessed(collection) == 45
    service.down = False
    assert next(polling).complete and unprocessed(collection) == 0 and len(decided("s.duckdb")) == 45


def test_a_dead_firestore_is_an_outage_not_a_hang(monkeypatch):
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", f"127.0.0.1:{free_port()}")
    assert "did not answer" in next(cycles("firestore://test/patterns", service_timeout=1)).outage


def test_a_refused_file_is_read_under_the_settings_that_it_needed():
    Path("drop").mkdir()
    Path("drop/tickets.csv").write_text("subject\nThe printer is on fire\n")
    assert next(cycles("drop")).set_aside == 1
    assert next(cycles("drop", text_columns="subject")).created == 1
    assert not dl.open_store("s.duckdb").rejects()
