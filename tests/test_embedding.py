import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from samples import (
    COMMAND,
    LEAK,
    LOOP,
    PATTERNS,
    STALE,
    STUB,
    broken_invariants,
    decided,
    group_of,
    pattern,
    sample_patterns,
    write_jsonl,
)
from servers import free_port, wait_until

import dedupe_lab as dl
from dedupe_lab.core.settings import DEFAULT_MODEL, load_settings
from dedupe_lab.embedding import onnx
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.embedding.encoder import _default_encoder
from dedupe_lab.embedding.transformer import TransformerEncoder
from dedupe_lab.evaluation.calibrate import calibrate
from dedupe_lab.evaluation.study import open_study

TEXTS = [STALE, LEAK, "Größe überschritten 💥", "a long log line with many words " * 80]


def embedder(**settings):
    return open_embedder(settings.pop("model", DEFAULT_MODEL), load_settings(cache_dir="cache", **settings))


def many(count):
    return [pattern(f"p{n}", f"fault {chr(97 + n // 26)}{chr(97 + n % 26)}x") for n in range(count)]


def test_a_model_that_was_cached_without_its_pooling_is_fetched_whole(tmp_path):
    script = (
        "from huggingface_hub import snapshot_download\n"
        "from dedupe_lab.embedding.transformer import TransformerEncoder\n"
        "files = ['config.json', 'model.safetensors', 'tokenizer*', 'vocab.txt']\n"
        f"snapshot_download('sentence-transformers/{DEFAULT_MODEL}', allow_patterns=files)\n"
        f"print((TransformerEncoder('{DEFAULT_MODEL}').encode(['a text']).vectors ** 2).sum())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"HF_HUB_CACHE": str(tmp_path)})
    assert float(printed) == pytest.approx(1)


def test_onnx_and_sentence_transformers_agree():
    ours, theirs = embedder().embed(TEXTS), TransformerEncoder(DEFAULT_MODEL).encode(TEXTS)
    assert np.abs(ours.vectors - theirs.vectors).max() < 1e-5
    assert ours.unread == theirs.unread and ours.unread[-1] > 0


def test_a_vector_does_not_depend_on_its_batch():
    encoder, texts = onnx.OnnxEncoder(), [row["trigger_condition"] for row in sample_patterns(40)]
    assert np.array_equal(encoder.encode(texts).vectors, [encoder.encode([text]).vectors[0] for text in texts])


def test_no_text_is_embedded_twice():
    first, later = embedder(), embedder()
    first.embed([STALE, LEAK, STALE])
    later.embed([LEAK, LOOP])
    assert (first.texts_encoded, later.texts_encoded) == (2, 1)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: b"junk" * 999, lambda data: data[:-900] + b"\x7f" * 900],
)
def test_a_damaged_cache_is_rebuilt(damage):
    expected, path = embedder().embed(TEXTS).vectors, Path("cache/embeddings.sqlite")
    path.write_bytes(damage(path.read_bytes()))
    assert np.array_equal(embedder().embed(TEXTS).vectors, expected)
    embedder().embed(TEXTS)
    mended = embedder()
    mended.embed(TEXTS)
    assert mended.texts_encoded == 0


def test_a_local_folder_and_a_cached_model_need_no_network(monkeypatch):
    expected = onnx.OnnxEncoder().encode(TEXTS).vectors
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    Path("model/onnx").mkdir(parents=True)
    for name in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copyfile(onnx._fetch(name), f"model/{name}")
    assert np.array_equal(onnx.OnnxEncoder(Path("model")).encode(TEXTS).vectors, expected)
    assert dl.ingest([pattern("a")], "s.duckdb", model="./model").created == 1


def test_an_onnx_folder_pools_as_it_says(cli):
    Path("model/onnx").mkdir(parents=True)
    shutil.copyfile(onnx._fetch("tokenizer.json"), "model/tokenizer.json")
    # A field that ONNX does not know makes it another model's file.
    Path("model/onnx/model.onnx").write_bytes(Path(onnx._fetch("onnx/model.onnx")).read_bytes() + b"\xf8\x7f\x01")
    source = write_jsonl("p.jsonl", [pattern("a")])
    assert "does not say how its model pools" in cli("duplicates", source, "--model", "./model").err
    config = write_jsonl(
        "model/1_Pooling/config.json", [{"pooling_mode_cls_token": True, "pooling_mode_max_tokens": False}]
    )
    tokens = TransformerEncoder(DEFAULT_MODEL)._model.encode(STALE, output_value="token_embeddings").numpy()
    assert np.allclose(onnx.OnnxEncoder(Path("model")).encode([STALE]).vectors[0], tokens[0], atol=1e-4)
    write_jsonl(config, [{"pooling_mode": "weightedmean"}])
    assert "must name one way to pool" in cli("duplicates", source, "--model", "./model").err
    Path(config).write_text('{"pooling_mode": "cls",}')
    assert "is not a JSON object" in cli("duplicates", source, "--model", "./model").err


def test_the_default_model_is_pinned_and_recorded(cli):
    cli("ingest", write_jsonl("p.jsonl", [pattern("a")]), "--store", "s.duckdb")
    assert Path(onnx._fetch("tokenizer.json")).parent.name == dl.open_store("s.duckdb").policy.model_revision


def test_with_no_model_and_no_network_the_message_names_a_local_folder(monkeypatch):
    _default_encoder.cache_clear()
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    with pytest.raises(dl.DedupeLabError, match='model="FOLDER"'):
        embedder().embed([STALE])


def test_reindex_changes_the_model_and_keeps_lineage_and_history(store):
    dl.ingest([pattern("a"), pattern("b"), pattern("c", LEAK)], store)
    opened = dl.open_store(store)
    before = opened.approve(group_of(store)["a"])
    assert opened.reindex("sentence-transformers/all-MiniLM-L12-v2").model.endswith("L12-v2")
    assert opened.suggestion(before.group_id) == before
    dl.ingest([pattern("d", f"{LEAK} today")], store)
    assert group_of(store)["d"] == group_of(store)["c"] and not broken_invariants(store)


def test_an_unavailable_device_is_named():
    with pytest.raises(dl.DedupeLabError, match='device "cuda:99"'):
        embedder(device="cuda:99").embed([STALE])


def test_a_verifier_judges_only_doubtful_merges_and_its_effect_is_reported():
    write_jsonl("set/records.jsonl", sample_patterns(60))
    write_jsonl("set/pairs.jsonl", [{"a": "FP-0011", "b": "FP-0060", "label": "not_dup"}])
    result = calibrate(open_study("set"), 0.05, "cross-encoder/nli-deberta-v3-xsmall")
    assert "without it" in result.verifier and "for 60 records" in result.verifier
    result.save("policy.json")
    pair = [
        pattern("a", "The assistant told the customer that the shop was open on Sunday"),
        pattern(
            "b",
            "The assistant told the customer that the shop was open on Sunday, and later that it stays shut "
            "all weekend",
        ),
    ]
    strict = result.policy.changed(
        threshold=0.5, verifier={"model": result.policy.verifier.model, "min_agreement": 1.0}
    )
    Path("policy.json").write_text(strict.model_dump_json())
    assert "verifier" in dl.deduplicate(pair, policy="policy.json").decisions[1]["reason"]
    assert (
        dl.deduplicate([pair[0], pattern("c", pair[0]["trigger_condition"])], policy="policy.json").decisions[1][
            "outcome"
        ]
        == "merged"
    )


def test_a_cluster_decides_alike_even_when_a_worker_dies():
    """The ingest is a process of its own, which has no Dask client but the one that it makes."""
    from distributed import Client, LocalCluster

    records, killed = sample_patterns(), []
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        pids = client.run(os.getpid)

        def kill_a_busy_worker():
            wait_until(
                lambda: killed.extend(address for address, tasks in client.processing().items() if tasks) or killed
            )
            os.kill(pids[killed[0]], signal.SIGKILL)

        with ThreadPoolExecutor(1) as pool:
            killing = pool.submit(kill_a_busy_worker)
            command = ["ingest", PATTERNS, "--store", "cluster.duckdb", "--scheduler", cluster.scheduler_address]
            subprocess.run(
                [*COMMAND, *command, "--no-logs"], env=os.environ | {"DEDUPE_LAB_CACHE_DIR": "cache"}, check=True
            )
            killing.result()
    dl.ingest(records, "local.duckdb")
    assert decided("cluster.duckdb") == decided("local.duckdb")


def test_a_service_gets_twenty_texts_a_request_and_the_key(service, monkeypatch):
    monkeypatch.setenv("DEDUPE_LAB_EMBEDDING_API_KEY", "key-123")
    dl.ingest(many(45), "s.duckdb", model=STUB)
    assert [len(request["input"]) for request in service.requests] == [20, 20, 5]
    assert service.requests[0]["authorization"] == "Bearer key-123"


def test_throttling_backs_off_then_leaves_the_rest_queued(service, waits, store, cli):
    service.faults = [None, 429, 429, 429, 429]
    run = cli("ingest", write_jsonl("p.jsonl", many(45)), "--store", store, "--model", STUB, "--format", "jsonl")
    assert waits == [1, 2, 4] and run.status == 3
    assert (run.rows[0]["created"], run.rows[0]["queued"]) == (20, 25)
    assert dl.ingest([], store).created == 25
    assert [row["record_id"] for row in decided(store)] == [f"p{n}" for n in range(45)]


def test_retry_after_lengthens_the_wait(service, waits):
    service.faults = [(429, {"Retry-After": "7"}), (429, {"Retry-After": "1"})]
    assert dl.ingest(many(1), "s.duckdb", model=STUB).complete and waits == [7, 2]


@pytest.mark.parametrize(
    "fault",
    [
        503,
        b"<html>gateway</html>",
        lambda good: {"data": good["data"][:-1]},
        lambda good: {"data": [item | {"embedding": [float("nan")] * 64} for item in good["data"]]},
        lambda good: {"data": [item | {"embedding": [0.5] * 8} for item in good["data"]]},
        lambda good: {"data": [item | {"index": 9} for item in good["data"]]},
        lambda good: time.sleep(1),
    ],
    ids=["error", "not json", "short", "nan", "dimensions", "indexes", "time-out"],
)
def test_an_outage_queues_and_logs_and_creates_nothing(service, cli, fault, monkeypatch):
    dl.ingest(many(1), "s.duckdb", model=STUB)
    service.faults = [fault] * 2
    with monkeypatch.context() as patch:
        patch.setenv("DEDUPE_LAB_SERVICE_TIMEOUT", "0.5")
        run = cli("ingest", write_jsonl("p.jsonl", many(4)), "--store", "s.duckdb")
    assert run.status == 3 and run.events("embedding_unavailable")[0]["queued"] == 3
    assert len(dl.open_store("s.duckdb").suggestions()) == 1
    service.faults = []
    assert dl.ingest([], "s.duckdb").created == 3


def test_a_dead_service_queues(monkeypatch):
    monkeypatch.setenv("DEDUPE_LAB_EMBEDDING_URL", f"http://127.0.0.1:{free_port()}")
    assert dl.ingest(many(2), "s.duckdb", model=STUB).queued == 2


def test_a_reordered_reply_is_put_back_in_order(service):
    service.vectors, service.faults = {"one": [1, 0], "two": [0, 1]}, [lambda good: {"data": good["data"][::-1]}]
    assert embedder(model=STUB).embed(["one", "two"]).vectors[:, 0].tolist() == [1, 0]


@pytest.mark.parametrize("status", [401, 404])
def test_a_refusal_is_reported_at_once_without_the_key(service, cli, monkeypatch, status):
    monkeypatch.setenv("DEDUPE_LAB_EMBEDDING_API_KEY", "key-123")
    service.faults = [status]
    run = cli("ingest", write_jsonl("p.jsonl", many(2)), "--store", "s.duckdb", "--model", STUB)
    assert (run.status, len(service.requests)) == (2, 1) and str(status) in run.err and "key-123" not in run.err
    assert dl.ingest([], "s.duckdb").created == 2


@pytest.mark.parametrize("status", [400, 403, 500, b"no vector"])
def test_a_text_that_a_service_always_refuses_is_set_aside_and_the_queue_goes_on(service, cli, store, status):
    service.refused = {"poison": status}
    records = [*many(2), pattern("bad", "poison " * 100), pattern("again", many(1)[0]["trigger_condition"])]
    run = cli("ingest", write_jsonl("p.jsonl", records), "--store", store, "--model", STUB, "--format", "jsonl")
    assert run.status == 3 and (run.rows[0]["set_aside"], run.rows[0]["queued"], run.rows[0]["merged"]) == (1, 0, 1)
    [reject] = dl.open_store(store).rejects()
    assert (reject["record_id"], reject["row"]) == ("bad", 3) and "refused" in decided(store)[2]["reason"]
    assert cli("store", "replay", "--store", store).status == 0 and len(dl.open_store(store).rejects()) == 1
    service.refused = {}
    assert cli("store", "replay", "--store", store).status == 0 and not dl.open_store(store).rejects()
    assert not broken_invariants(store)


@pytest.mark.parametrize(("faults", "queued"), [([500] * 50, 3), ([500, None, 500, None, 500, None], 0)])
def test_a_service_that_is_down_or_flaky_sets_nothing_aside(service, faults, queued):
    service.faults = list(faults)
    result = dl.ingest(many(3), "s.duckdb", model=STUB)
    assert (result.queued, result.set_aside) == (queued, 0)


def test_a_spent_quota_stops_at_once_with_its_reason(service, cli, waits):
    service.faults = [(429, {}, {"error": {"code": "insufficient_quota", "message": "Check your plan"}})]
    run = cli("ingest", write_jsonl("p.jsonl", many(2)), "--store", "s.duckdb", "--model", STUB)
    assert (run.status, waits) == (2, []) and "Check your plan" in run.err
    assert dl.ingest([], "s.duckdb").created == 2
