import time
from pathlib import Path

import pytest
from samples import DATA, STUB, at_cosine, broken_invariants, failure, read_jsonl, write_jsonl

import dedupe_lab as dl
from dedupe_lab.evaluation.reuse import replay_reuse
from dedupe_lab.evaluation.study import open_study
from dedupe_lab.store.location import database_at
from dedupe_lab.store.schema import TABLES

CONFLICT = "npm ERR! code ERESOLVE\nnpm ERR! ERESOLVE unable to resolve dependency tree"


def timeout(n):
    return failure(
        f"t{n}", f"2026-01-0{n}T10:00:00.000Z Error: connect ETIMEDOUT 10.0.0.{n}:5432 while opening the database"
    )


class Diagnoser(list):
    def __call__(self, prompt, hint):
        self.append((prompt, hint))
        return f"diagnosis {len(self)}"


def test_a_miss_is_diagnosed_once_then_reused_by_hash_and_by_vector(store):
    library = dl.open_library(store, calls := Diagnoser())
    found = [
        library.lookup(one) for one in (timeout(1), timeout(1) | {"id": "again"}, timeout(2), failure("npm", CONFLICT))
    ]
    assert [(one.outcome, one.diagnosis) for one in found[:3]] == [
        ("miss", "diagnosis 1"),
        ("exact", "diagnosis 1"),
        ("semantic", "diagnosis 1"),
    ]
    assert not found[3].reused and found[3].diagnosis == "diagnosis 2" and len(calls) == 2
    stats = library.stats()
    assert (stats.exact_hits, stats.semantic_hits, stats.calls_saved, stats.undiagnosed) == (1, 1, 2, 0)
    assert not broken_invariants(store)


def test_recording_and_an_exact_hit_load_no_model(monkeypatch):
    monkeypatch.setattr("dedupe_lab.embedding.embedder.load_local_encoder", None)
    library = dl.open_library("s.duckdb", cache_dir="empty")
    library.record(timeout(1), "The database was down.")
    assert library.lookup(timeout(1)).outcome == "exact"


@pytest.fixture
def near(service):
    """Failures at a chosen similarity from the first, under the plain rule."""
    service.vectors = {
        "first": [1, 0],
        "at90": at_cosine(0.9),
        "at85": at_cosine(0.85),
        "at84": at_cosine(0.849),
        "at70": at_cosine(0.7),
    }
    return dl.open_library("s.duckdb", model=STUB, policy="cosine")


def test_the_criteria_for_reuse(near):
    near.record(failure("a", "first"), "cause")
    assert near.lookup(failure("b", "at84")).outcome == "miss"
    hinted = near.lookup(failure("c", "at85"))
    assert (hinted.outcome, hinted.hint, hinted.diagnosis) == ("hint", "cause", None)
    assert [near.lookup(failure("d", f"at90 {n}")).criterion for n in range(3)] == ["similarity"] * 3
    assert near.lookup(failure("c", "at85")).criterion == "reuse count"


def test_a_pattern_diagnosis_is_reused_from_085(near):
    near.record(failure("a", "first"), "cause", method="pattern")
    assert near.lookup(failure("b", "at85")).criterion == "pattern"


def test_matches_cannot_chain(near):
    near.record(failure("a", "first"), "cause")
    assert [near.lookup(failure(name, name)).outcome for name in ("at90", "at70")] == ["semantic", "miss"]


def test_a_conflict_turns_a_reuse_into_a_hint():
    library = dl.open_library("s.duckdb", calls := Diagnoser())
    log = "curl: the requested URL returned error: {} while downloading the release archive from the mirror"
    library.lookup(failure("a", log.format(403)))
    hinted = library.lookup(failure("b", log.format(404)))
    assert hinted.similarity > 0.9 and (hinted.outcome, hinted.diagnosis) == ("hint", "diagnosis 2")
    assert "status code" in hinted.reason and calls[1][1] == "diagnosis 1"


def test_causes_far_above_the_end_reach_the_prompt_and_never_share_a_diagnosis():
    noise = "\n".join(f"Uploading artifact part {chr(97 + n)} to the store of build results" for n in range(20))
    library = dl.open_library("s.duckdb", Diagnoser())
    one, other = (library.lookup(failure("f", f"{cause}\n{noise}")) for cause in (CONFLICT, timeout(1)["log"]))
    assert one.prompt.startswith("ERROR: npm ERR!") and not other.reused


@pytest.mark.parametrize("misled", [1, 2])
def test_a_match_marked_wrong_is_not_made_again(store, misled):
    library = dl.open_library(store)
    library.record(timeout(1), "wrong cause")
    library.feedback(library.lookup(timeout(misled)).lookup_id)
    assert [library.lookup(timeout(n)).outcome for n in (misled, 3)] == ["miss", "miss"]
    assert (library.stats().calls_saved, library.stats().marked_wrong) == (0, 1)
    library.record(f"t{misled}", "right cause")
    assert library.lookup(timeout(misled)).diagnosis == "right cause"


def test_rules_give_pattern_diagnoses_until_marked_wrong():
    Path("rules.toml").write_text("[[rule]]\npattern = 'ETIMEDOUT .*:5432'\ndiagnosis = 'Restart the database.'\n")
    library = dl.open_library("s.duckdb", calls := Diagnoser(), rules="rules.toml")
    found = library.lookup(timeout(1))
    assert (found.method, found.diagnosis, calls) == ("pattern", "Restart the database.", [])
    library.feedback(found.lookup_id)
    assert library.lookup(timeout(1)).diagnosis == "diagnosis 1"
    Path("rules.toml").write_text("[[rule]]\npattern = '('\ndiagnosis = 'x'\n")
    with pytest.raises(dl.DedupeLabError, match="rule 1 pattern"):
        dl.open_library("s.duckdb", rules="rules.toml")


@pytest.mark.parametrize(
    "faults", [[429] * 4, [500], [b"not json"], [lambda _: {"choices": []}], [lambda _: time.sleep(1)]]
)
def test_a_failed_diagnosis_is_kept_and_retried(service, waits, cli, monkeypatch, faults):
    for name, value in {
        "DIAGNOSER_URL": service.url,
        "DIAGNOSER_MODEL": "m",
        "SERVICE_TIMEOUT": "0.5",
        "STORE": "s.duckdb",
    }.items():
        monkeypatch.setenv(f"DEDUPE_LAB_{name}", value)
    service.faults = list(faults)
    assert cli("reuse", "lookup", write_jsonl("f.json", [timeout(1)])).status == 3
    assert cli("reuse", "stats", "--format", "jsonl").rows[0]["undiagnosed"] == 1
    monkeypatch.setenv("DEDUPE_LAB_SERVICE_TIMEOUT", "30")
    assert cli("reuse", "retry", "--format", "jsonl").rows[0]["diagnosis"] == f"diagnosis {len(faults) + 1}"
    assert cli("reuse", "retry", "--format", "jsonl").rows == []


def test_a_function_is_named_on_the_command_line(cli):
    Path("my_diagnoser.py").write_text("def diagnose(prompt):\n    return prompt[:6]\n")
    run = cli(
        "reuse",
        "lookup",
        write_jsonl("f.json", [timeout(1)]),
        "--store",
        "s.duckdb",
        "--diagnoser",
        "my_diagnoser:diagnose",
        "--format",
        "jsonl",
    )
    assert run.rows[0]["diagnosis"] == "ERROR:"


def test_a_raw_log_is_read_for_its_error_not_its_noise(cli):
    log = DATA / "raw" / "github_actions.log"
    assert cli("reuse", "record", log, "--diagnosis", "Pin it.", "--store", "s.duckdb").status == 0
    noise = "2026-01-01T00:00:00.0000000Z \x1b[32mDownloading\x1b[0m a package\n" * 50_000
    Path("rerun.log").write_bytes(noise.encode() + b"\xff\x00\n" + log.read_bytes().replace(b"\n", b"\r\n"))
    [found] = cli("reuse", "lookup", "rerun.log", "--store", "s.duckdb", "--format", "jsonl").rows
    assert found["diagnosis"] == "Pin it."
    assert "npm error" in found["prompt"] and "\x1b" not in found["prompt"] and "cleanup" not in found["prompt"]


def test_no_secret_reaches_the_store_or_the_diagnoser(store):
    tail = "Zq7" * 12
    shapes = [
        "ghp_{}",
        "github_pat_{}",
        "sk-{}",
        "xoxb-{}",
        "npm_{}",
        "password={}",
        "DB_PASSWORD: {}",
        "postgres://app:{}@db/x",
        "Authorization: Bearer {}",
        '"api_key": "{}"',
        "--token {}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ]
    library = dl.open_library(store, calls := Diagnoser())
    for secret in (shape.format(tail) for shape in shapes):
        leaky = failure("f", f"error: login failed with {secret}", errors=[secret], job=secret, env={"note": secret})
        library.record(library.lookup(leaky).lookup_id, f"Rotate {secret}")
        dl.ingest([leaky, {"errors": [{"unknown": secret}]}], store)
    with database_at(store).session() as session:
        stored = repr([session.run(f"SELECT * FROM {table}") for table in TABLES])
    assert calls and "[secret]" in stored and tail[:9] not in stored + repr(calls)


def test_the_notebooks_replay_makes_the_librarys_choices():
    failures = read_jsonl(DATA / "raw" / "ci_failures.jsonl")[:60]
    write_jsonl("set/failures.jsonl", failures)
    write_jsonl("set/groups.jsonl", [{"id": one["id"], "group": "g"} for one in failures])
    library = dl.open_library("s.duckdb", Diagnoser())
    live = [
        (found.failure_id, found.matched_failure_id, found.criterion)
        for found in map(library.lookup, failures)
        if found.reused
    ]
    assert live and live == [(one.record.id, one.source.id, one.criterion) for one in replay_reuse(open_study("set"))]


def test_a_diagnoser_that_repeats_a_wrong_answer_does_not_make_it_reusable():
    library = dl.open_library("s.duckdb", lambda prompt: "always this")
    library.lookup(timeout(1))
    library.feedback(library.lookup(timeout(1)).lookup_id)
    assert not any(library.lookup(timeout(1)).reused for _ in range(2))


def test_a_placeholder_reuses_nothing():
    library = dl.open_library("s.duckdb", Diagnoser())
    assert not any(library.lookup({"errors": ["N/A"]}).reused for _ in range(2))


def test_two_refused_services_never_share_a_diagnosis():
    library = dl.open_library("s.duckdb", Diagnoser())
    addresses = ("127.0.0.1:5432", "127.0.0.1:6379", "10.0.0.9:5432")
    found = [library.lookup(failure("f", f"Error: connect ECONNREFUSED {address}")) for address in addresses]
    assert [one.diagnosis for one in found] == ["diagnosis 1", "diagnosis 2", "diagnosis 1"]
