"""The shipped adapter, who gets it, and adapters trained on users' labels."""

import json
import shutil
import subprocess
from pathlib import Path
from random import Random

import numpy as np
import papermill
import pytest
from samples import (
    COMMAND,
    DATA,
    LEAK,
    ROOT,
    STALE,
    group_of,
    pattern,
    read_jsonl,
    sample_patterns,
    unpack,
    write_jsonl,
)

import dedupe_lab as dl
from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.embedding import adapters
from dedupe_lab.embedding.encoder import load_local_encoder
from dedupe_lab.embedding.transformer import TransformerEncoder
from dedupe_lab.evaluation.study import open_corrected, open_study
from dedupe_lab.training.lessons import LabelledRecords

# Stores and policy files name these, so a line that was released stays.
SHIPPED = {"prose-1.safetensors": "a-e7b690e43e1a"}


def test_shipped_adapters_are_small_and_never_change():
    files = {path.name: path.read_bytes() for path in adapters.SHIPPED.glob("*.safetensors")}
    assert {name: adapters.remember(data) for name, data in files.items()} == SHIPPED
    assert all(len(data) < 5_000_000 for data in files.values())


def test_onnx_and_torch_apply_an_adapter_alike():
    data = adapters.bytes_of(adapters.default_adapter())
    encoders = (
        load_local_encoder(DEFAULT_MODEL, adapter=data),
        TransformerEncoder(DEFAULT_MODEL, "cpu", adapters.unpack(data)),
        load_local_encoder(DEFAULT_MODEL),
    )
    vectors = [encoder.encode([STALE, LEAK]).vectors for encoder in encoders]
    onnx, torch, plain = (some / np.linalg.norm(some, axis=1, keepdims=True) for some in vectors)
    assert np.abs(onnx - torch).max() < 1e-4 < 0.01 < np.abs(onnx - plain).max()


@pytest.mark.parametrize(
    ("source", "settings", "is_tuned"),
    [
        ([pattern("a")], {}, True),
        ([{"text": STALE}], {"threshold": 0.9}, True),
        ([pattern("a")], {"policy": "cosine"}, False),
        ([pattern("a")], {"model": DEFAULT_MODEL}, False),
        (DATA / "raw" / "test_cases.json", {}, False),
    ],
)
def test_prose_is_tuned_unless_a_model_or_cosine_is_named(source, settings, is_tuned):
    study = open_study(source, **settings)
    assert bool(study.policy.adapter) == is_tuned and study.baseline.policy.adapter is None


def test_a_store_keeps_its_encoder_until_it_is_reindexed():
    store = unpack("format_1.duckdb")
    dl.ingest([pattern("new")], store, policy="guarded", switch_policy=True)
    opened, before = dl.open_store(store), group_of(store)
    assert opened.policy.adapter is None
    assert opened.reindex().adapter == adapters.default_adapter() and group_of(store) == before
    dl.ingest([pattern("newer", LEAK)], store, model=DEFAULT_MODEL)
    assert opened.policy.adapter and opened.reindex(DEFAULT_MODEL).adapter is None


def test_an_old_policy_file_keeps_the_plain_model():
    policy = ROOT / "tests" / "fixtures" / "format_1_policy.json"
    assert open_study(sample_patterns(5), policy=policy).policy.adapter is None


def test_the_default_merges_more_rewordings_than_the_plain_model():
    tuned, plain = (
        open_study(DATA / "eval" / "failure_patterns", model=model).rates for model in (None, DEFAULT_MODEL)
    )
    assert tuned.merge_recall.value > plain.merge_recall.value + 0.1


@pytest.mark.parametrize(
    ("one", "other", "style"),
    [
        (
            "Emails are not sent to the shopper after the checkout has ended",
            "Mails are sent after a purchase",
            "machine",
        ),
        ("The assistant does not refund the customer", "The bot refunds the user", None),
        (
            "The courier app sent the distance in miles to the driver.",
            "The courier app gave drivers the distance in kilometres.",
            None,
        ),
        (
            "The planner exports the rota as a PDF that nobody can open.",
            "The planner exported the rota as a CSV which nobody could open.",
            None,
        ),
        ("The recording is always cut off at 90 seconds.", "The recording is always cut off at 20 MB.", None),
    ],
)
def test_the_tuned_encoder_does_not_talk_over_the_rules(one, other, style):
    assert len(dl.deduplicate([one, other], text_style=style, threshold=0.5).groups) == 2


def test_links_that_are_called_likely_are_right_more_often():
    study = open_study(DATA / "eval" / "failure_patterns")
    truth = study.dataset.groups
    links = sorted(
        (link.likelihood, truth[link.record_id] == truth[decision.record_id])
        for decision in study.decisions
        for link in decision.links
    )
    (low_said, low_right), (high_said, high_right) = (half.mean(axis=0) for half in np.array_split(np.array(links), 2))
    assert low_right < high_right and abs(low_said - low_right) < 0.25 and abs(high_said - high_right) < 0.25


def write_jargon(folder):
    """One team's tickets, in which each system has two names that no general model can connect."""
    names = {"ledger": "Heron", "mailer": "Quartz"}
    faults = (
        "is very slow, loses its data, rejects every password, shows a blank page, runs out of memory, "
        "sends things twice, prints in Greek, ignores the calendar, plays loud music, drains the battery, "
        "cannot find Paris, mixes up colours"
    ).split(", ")
    wordings = ("The {0} {2} since the update.", "Since this morning, we see that {1} {2} for all of us.")
    rows = [
        {"id": f"{name}-{at}-{way}", "text": wording.format(name, alias, fault), "group": f"{name}-{at}"}
        for name, alias in names.items()
        for at, fault in enumerate(faults)
        for way, wording in enumerate(wordings)
    ]
    Random(0).shuffle(rows)
    write_jsonl(f"{folder}/records.jsonl", [{"id": row["id"], "text": row["text"]} for row in rows])
    write_jsonl(f"{folder}/groups.jsonl", [{"id": row["id"], "group": row["group"]} for row in rows])
    return folder


def test_a_trained_adapter_travels_with_its_policy_file_and_then_with_the_store(cli, postgres_store):
    outcome = cli("train", write_jargon("tickets"), "--out", "made/policy.json", "--steps", 15, "--format", "jsonl")
    [result] = outcome.rows
    assert result["gained"] and result["merge_recall_after"] > result["merge_recall_before"]
    assert result["held_out"] == 16 and result["adapter"] != adapters.default_adapter()
    moved = Path("made/policy.json").rename("moved.json")
    records = read_jsonl("tickets/records.jsonl")

    def ingest(some, store, *flags):
        command = [*COMMAND, "ingest", write_jsonl("some.jsonl", some), "--store", store, "--no-logs", *flags]
        subprocess.run(command, check=True)

    ingest(records[:20], "s.duckdb", "--policy", moved)
    dl.open_store("s.duckdb").copy_to(postgres_store)
    expected = {row["record_id"]: row["group_id"] for row in dl.deduplicate(records, policy=moved).decisions}
    document = json.loads(moved.read_text())
    moved.unlink()
    ingest([*records[20:], {"id": "new", "text": "A text that no cache has seen."}], postgres_store)
    assert expected.items() <= group_of(postgres_store).items()
    for weights, message in ((None, "neither in the file"), (document["adapter_weights"][8:], "damaged")):
        moved.write_text(json.dumps(document | {"adapter_weights": weights}))
        with pytest.raises(dl.DedupeLabError, match=message):
            dl.deduplicate(records, policy=moved)


def test_without_a_gain_it_says_so_and_keeps_the_policy():
    result = dl.train(write_jargon("tickets"), "policy.json", steps=1)
    assert not result.gained and result.summary.startswith("No gain")
    assert open_study("tickets", policy="policy.json").policy.id == open_study("tickets").policy.id
    # With no receipt, as CI restores it, the file is still taken for an output, until it is edited.
    Path("edited.json").write_text(Path("policy.json").read_text().replace('"threshold": 0.', '"threshold": 0.9'))
    result.save(shutil.copy("policy.json", "restored.json"))
    with pytest.raises(dl.DedupeLabError, match="not an untouched output"):
        result.save("edited.json")


def test_the_training_notebook_writes_a_policy():
    given = {"dataset": str(write_jargon("tickets")), "steps": 2, "policy_file": "trained.json"}
    papermill.execute_notebook(ROOT / "notebooks/10_training.ipynb", "out.ipynb", given, progress_bar=False)
    assert open_study("tickets", policy="trained.json").policy.kind == "text"


def test_lessons_hold_only_the_records_given_and_only_what_was_labelled():
    dl.ingest(sample_patterns(200), "s.duckdb")
    opened = dl.open_store("s.duckdb")
    groups = opened.suggestions(sort="size")
    opened.split(opened.suggestion(groups[0]["group_id"]).lineage[-1]["record_id"])
    opened.merge(groups[-1]["group_id"], groups[-2]["group_id"])
    opened.merge(groups[-3]["group_id"], groups[-4]["group_id"])
    study = open_corrected("s.duckdb")
    split, merged, left_out = study.dataset.pairs
    lesson = next(LabelledRecords(study, split.key | merged.key).lessons(0))
    texts = {study.item_named[name].profile.text for name in split.key | merged.key}
    assert set(lesson.texts) == texts and (lesson.different.sum(), lesson.same.sum() - len(lesson.texts)) == (2, 2)
    assert lesson.anchors and not {study.item_named[name].profile.text for name in left_out.key} & set(lesson.anchors)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([DATA / "raw" / "support_tickets.csv", "--text-column", "body"], "has no groups or pairs"),
        ([DATA / "eval" / "test_cases"], "use `calibrate`"),
        ([DATA / "eval" / "failure_patterns", "--policy", "cosine"], "plain model"),
        ([DATA / "eval" / "failure_patterns", "--model", "all-MiniLM-L12-v2"], "fits only"),
        ([DATA / "eval" / "failure_patterns", "--out", "notes.txt"], "--force"),
    ],
)
def test_what_cannot_be_trained_is_refused(cli, arguments, message):
    Path("notes.txt").write_text("mine")
    outcome = cli("train", *arguments)
    assert outcome.status == 2 and message in outcome.err and Path("notes.txt").read_text() == "mine"
