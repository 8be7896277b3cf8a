"""Users' own rules, encoders and kinds."""

import inspect
import json
import shutil
import zlib
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel
from samples import DATA, STALE, failure, group_of, pattern, sample_patterns, write_jsonl

import dedupe_lab as dl
from dedupe_lab import workbench
from dedupe_lab.core.settings import Settings
from dedupe_lab.embedding import onnx

KINDS = {
    "text": lambda id_, text, **more: {"id": id_, "text": text, **more},
    "failure_pattern": pattern,
    "ci_failure": failure,
    "test_case": lambda id_, text, **more: {"id": id_, "summary": id_, "steps": [f"Then I see {text}"], **more},
}


def groups(records, **settings):
    return len(dl.deduplicate(records, **settings).groups)


@pytest.mark.parametrize("kind", KINDS)
def test_an_incidental_pattern_makes_twins_and_explain_names_it(kind):
    records = [KINDS[kind](name, f"ERROR shard {name} has lost its quorum") for name in ("amber", "cobalt")]
    result = dl.deduplicate(records, incidental_patterns=r"shard (?P<shard>\w+)")
    assert (groups(records), len(result.groups)) == (2, 1) and "shard: cobalt" in result.explain("cobalt").ignored


@pytest.mark.parametrize("kind", ["text", "failure_pattern", "ci_failure"])
def test_a_deciding_pattern_keeps_twins_apart(kind):
    records = [KINDS[kind](id_, f"ERROR disk {disk} has failed") for id_, disk in zip("abc", "373", strict=True)]
    result = dl.deduplicate(records, deciding_patterns=[r"disk (?P<disk>\d+)"], incidental_patterns=[r"disk \d"])
    assert groups(records) == 1 and result.decisions.column("matched_record_id") == [None, None, "a"]
    assert "disk: 7 vs 3" in result.decisions[1]["reason"]


@pytest.mark.parametrize("kind", KINDS)
def test_records_merge_only_within_their_equal_fields(kind, store):
    tenants = [*range(30), "7", 8.0, None]
    records = [KINDS[kind](f"r{at}", "Error: the ledger is locked", Tenant=name) for at, name in enumerate(tenants)]
    dl.ingest(records, store, equal_fields="tenant", commit_size=7)
    placed = group_of(store)
    assert len(set(placed.values())) == 31 and (placed["r30"], placed["r31"]) == (placed["r7"], placed["r8"])


def test_a_rewording_finds_its_own_tenant_among_many(store):
    records = [pattern(f"r{tenant}", tenant=tenant) for tenant in range(30)]
    records += [row | {"tenant": 20} for row in sample_patterns(40)]
    reworded = pattern("new", "From a stale catalogue, the assistant quoted the price of a product", tenant=20)
    in_memory = dl.deduplicate([*records, reworded], equal_fields=["tenant"]).decisions
    dl.ingest([*records, reworded], store, equal_fields="tenant", commit_size=9)
    assert in_memory[-1]["matched_record_id"] == "r20"
    assert dl.open_store(store).decisions().column("reason") == in_memory.column("reason")


def test_records_that_share_a_key_and_differ_in_a_title_or_a_tenant_are_all_kept(store):
    untitled = {"failure_type": "x", "trigger_condition": "Timeout", "source_trace_id": "t"}
    records = [untitled | {"title": title} for title in ("Payroll export hangs", "Map tiles never load")]
    records += [pattern("1", tenant=tenant) for tenant in "ab"]
    runs = [dl.ingest(records, store, equal_fields="tenant") for _ in range(2)]
    assert (runs[0].created, runs[1].already_known) == (4, 4) and groups(records, equal_fields="tenant") == 4
    assert dl.ingest([pattern("1", tenant="a", title="Edited")], store).already_known == 1


def test_a_misspelt_field_replaces_no_rule_by_replay_poll_or_switch(cli):
    records = write_jsonl("inbox/p.jsonl", [pattern("a", service="cart")])
    dl.ingest(records, "s.duckdb", equal_fields="service")
    for command in (("store", "replay"), ("poll", "inbox", "--once"), ("ingest", records, "--switch-policy")):
        run = cli(*command, "--store", "s.duckdb", "--equal-field", "servce")
        assert run.status == 2 and '"servce", which no record has' in run.err
    assert dl.ingest([pattern("b")], "s.duckdb").created == 1
    assert cli("store", "replay", "--store", "s.duckdb", "--equal-field", "").status == 0
    assert len(set(group_of("s.duckdb").values())) == 1


@pytest.mark.parametrize(
    ("option", "value", "named"),
    [
        ("--incidental-pattern", "shard-(", "incidental_patterns: the pattern 'shard-(' is not a regular expression"),
        ("--deciding-pattern", "x*", "deciding_patterns: the pattern 'x*' matches empty text"),
        ("--deciding-pattern", "\bdisk", "backspace"),
        ("--equal-field", "tenat", '"tenat", which no record has'),
        ("--text-style", "robot", "text_style"),
    ],
)
def test_a_bad_rule_is_refused_by_name_and_nothing_is_stored(cli, option, value, named):
    run = cli("ingest", write_jsonl("p.jsonl", [pattern("a", tenant=1)]), "--store", "s.duckdb", option, value)
    assert run.status == 2 and named in run.err and not Path("s.duckdb").exists()


def test_a_pattern_that_runs_away_is_stopped_by_name(monkeypatch):
    monkeypatch.setattr("dedupe_lab.matching.parsing._PATTERN_SECONDS", 0.05)
    with pytest.raises(dl.DedupeLabError, match=r"\(a\|aa\)\+\$.* on record r"):
        dl.deduplicate([{"id": "r", "text": "a" * 80 + "!"}], deciding_patterns="(a|aa)+$")


def test_a_store_remembers_its_rules_and_a_replay_mends_a_wrong_merge(cli):
    records = write_jsonl("p.jsonl", [pattern("a", service="cart"), pattern("b", service="search")])
    dl.ingest(records, "s.duckdb")
    first = dl.open_store("s.duckdb").policy.id
    Path("dedupe-lab.toml").write_text('equal_fields = ["service"]\n')
    assert "with a change to its equal_fields" in cli("ingest", records, "--store", "s.duckdb").err
    assert cli("store", "replay", "--store", "s.duckdb", "--format", "jsonl").rows[0]["records"] == ["b"]
    Path("dedupe-lab.toml").unlink()
    dl.ingest([pattern("c", service="search"), pattern("d", service="mail")], "s.duckdb")
    placed = group_of("s.duckdb")
    assert placed["b"] == placed["c"] and len(set(placed.values())) == 3
    assert dl.open_store("s.duckdb").policy.id != first


def test_rules_travel_in_a_policy_file_and_an_edit_drops_its_bound():
    dataset = DATA / "eval" / "ci_failures"
    dl.calibrate(dataset, 0.2, "policy.json", equal_fields=["job"])
    study = workbench.open_study(dataset, policy="policy.json")
    assert study.policy.equal_fields == ("job",) and study.policy.calibration
    assert not study.baseline.policy.own_rules
    document = json.loads(Path("policy.json").read_text())
    Path("policy.json").write_text(json.dumps(document | {"equal_fields": []}))
    assert workbench.open_study(dataset, policy="policy.json").policy.calibration is None
    Path("policy.json").write_text(json.dumps(document | {"deciding_patterns": ["("]}))
    with pytest.raises(dl.DedupeLabError, match=r"policy.json, deciding_patterns: the pattern '\('"):
        workbench.open_study(dataset, policy="policy.json")


def test_a_library_follows_the_rules_and_refuses_a_field_that_it_does_not_keep():
    library = dl.open_library("s.duckdb", equal_fields="job")
    library.record(failure("a", "Error: disk 3 has failed"), "Replace it.")
    reused = [library.lookup(failure("b", "Error: disk 4 has failed", job=job)).reused for job in ("build", "docs")]
    assert reused == [True, False]
    with pytest.raises(dl.DedupeLabError, match="a library for each tenant"):
        dl.open_library("other.duckdb", equal_fields="tenant")


class BagOfWords:
    def __init__(self, salt=""):
        self.salt = salt

    def encode(self, texts):
        buckets = [[zlib.crc32((self.salt + word).encode()) % 64 for word in text.split()] for text in texts]
        return [np.bincount(some, minlength=64) for some in buckets]


def test_an_encoder_object_embeds_and_its_weights_are_part_of_the_policy():
    records = [pattern("a"), pattern("b", f"{STALE} again")]
    assert dl.deduplicate(records, model=BagOfWords()).decisions[1]["similarity"] == pytest.approx(0.97, abs=0.02)
    assert dl.search(records, "again", model=BagOfWords())[0]["record_id"] == "b"
    dl.ingest(records, "s.duckdb", model=BagOfWords())
    first = dl.open_store("s.duckdb").policy
    with pytest.raises(dl.DedupeLabError, match=r"holds vectors of python:BagOfWords@.*reindex\(encoder\)"):
        dl.ingest([pattern("c")], "s.duckdb", model=BagOfWords("retrained"))
    assert dl.open_store("s.duckdb").reindex(BagOfWords("retrained")).id != first.id


def test_two_encoders_of_one_class_keep_their_own_vectors():
    records = [{"text": text} for text in (STALE, "A reply went to the wrong customer of the shop")]
    encoders = BagOfWords(), BagOfWords("retrained")
    expected = [
        dl.deduplicate(records, model=one, cache_dir=one.salt + "x").decisions[1]["similarity"] for one in encoders
    ]
    studies = [workbench.open_study(records, model=one) for one in encoders]
    assert [study.decisions[1].similarity for study in studies] == expected and expected[0] != expected[1]


@pytest.mark.parametrize("model", [object(), BagOfWords, type("Short", (), {"encode": lambda self, texts: [[1.0]]})()])
def test_an_object_that_cannot_encode_is_refused(model):
    with pytest.raises(dl.DedupeLabError, match="encode method"):
        dl.deduplicate([pattern("a")], model=model)


def test_a_model_folder_that_changes_gets_a_new_policy_id():
    Path("model/onnx").mkdir(parents=True)
    for name in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copyfile(onnx._fetch(name), f"model/{name}")
    dl.ingest([pattern("a")], "s.duckdb", model="./model")
    first = dl.open_store("s.duckdb").policy.id
    Path("model/tokenizer.json").touch()
    assert dl.ingest([pattern("b")], "s.duckdb").merged == 1
    with Path("model/tokenizer.json").open("a") as file:
        file.write("\n")
    with pytest.raises(dl.DedupeLabError, match="store reindex"):
        dl.ingest([pattern("c")], "s.duckdb")
    assert dl.open_store("s.duckdb").reindex().id != first


class AlertFields(BaseModel):
    message: str
    service: str
    day: date | None = None


class Alert(dl.Kind):
    name = "alert"
    schema = AlertFields
    meaning_fields = ("message",)
    equal_fields = ("service",)


def test_a_kind_of_ones_own_is_decided_stored_and_explained(store):
    alerts = [
        {"id": id_, "message": f"disk {disk} is full", "service": service, "day": "2031-01-02"}
        for id_, disk, service in (("a", 1, "cart"), ("b", 2, "cart"), ("c", 1, "mail"))
    ]
    assert dl.ingest(alerts, store, kind=Alert).merged == 1
    assert "service: mail vs cart" in dl.open_store(store, kind=Alert()).explain("c").reason
    with pytest.raises(dl.DedupeLabError, match="needs schema and meaning_fields"):
        dl.deduplicate(alerts, kind=type("Bare", (dl.Kind,), {"name": "bare"}))
    with pytest.raises(dl.DedupeLabError, match="a report cannot use an object"):
        dl.evaluate("set", "out", kind=Alert)


def test_public_functions_list_and_document_every_option():
    listed = set()
    for function in [getattr(dl, name) for name in dl.__all__ if name.islower() and name[0] != "_"]:
        names = [name for name in inspect.signature(function).parameters if name != "settings"]
        assert [name for name in names if f"\n    {name}: " not in function.__doc__] == []
        listed.update(names)
    # The server is started only from the command line.
    assert set(Settings.model_fields) - listed == {"tokens", "allowed_hosts", "max_upload_megabytes"}
