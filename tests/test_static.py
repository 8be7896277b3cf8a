"""Static models, and the fast policy."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import DATA, LEAK, sample_patterns

import dedupe_lab as dl
from dedupe_lab.core.settings import load_settings
from dedupe_lab.embedding import static
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.evaluation.study import open_study

TEXTS = [LEAK, "Connection reset by peer", "Ünïcode 漢字 text"]


@pytest.fixture
def own_model(tmp_path):
    """Saves the shipped rows as model2vec itself would, in the form that the options ask for."""
    model2vec = pytest.importorskip("model2vec")

    def save(name="model", **options):
        shipped = model2vec.StaticModel.from_pretrained(static.SHIPPED_FOLDER)
        rows = shipped.embedding[:, :32] * shipped.weights[:, None].astype(np.float32)
        model = model2vec.StaticModel(rows, shipped.tokenizer, normalize=True)
        model = model2vec.model.quantize_model(model, **options)
        model.save_pretrained(tmp_path / name)
        return tmp_path / name, model

    return save


@pytest.mark.parametrize(
    "options", [{}, {"quantize_to": "float16"}, {"quantize_to": "int8"}, {"vocabulary_quantization": 4}]
)
def test_a_folder_gives_the_vectors_of_model2vec(own_model, options):
    folder, model = own_model(**options)
    ours = open_embedder(str(folder), load_settings()).embed(TEXTS).vectors
    assert np.allclose(ours, model.encode(TEXTS), atol=1e-3)


def test_a_name_is_fetched_from_the_hub(own_model, monkeypatch):
    folder, _ = own_model("0123abcd")
    asked = []

    def hub_file(repository, name, revision=None):
        asked.append((repository, name, revision))
        return folder / name

    monkeypatch.setattr(static, "hub_file", hub_file)
    assert len(dl.deduplicate([*TEXTS, LEAK], model="team/static").groups) == 3
    assert ("team/static", "model.safetensors", "0123abcd") in asked


def test_a_static_model_needs_no_torch_no_network_and_no_cache(own_model):
    program = (
        "import sys, dedupe_lab as dl\n"
        f"for chosen in ({{'policy': 'fast'}}, {{'model': {str(own_model()[0])!r}}}):\n"
        f"    assert len(dl.deduplicate({TEXTS!r}, cache_dir='cache', **chosen).groups) == 3\n"
        "assert not {'torch', 'onnxruntime', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert Path("cache/embeddings.sqlite").stat().st_size <= 16_384


def test_an_incomplete_folder_is_named(own_model):
    folder, _ = own_model()
    (folder / "model.safetensors").unlink()
    with pytest.raises(dl.DedupeLabError, match="damaged or incomplete"):
        dl.deduplicate(TEXTS, model=folder)


def test_texts_with_no_known_token_merge_only_with_their_copies():
    groups = dl.deduplicate(["ᏣᎳᎩ ᎦᏬᏂ", "ᐃᓄᒃᑎᑐᑦ", "ᏣᎳᎩ ᎦᏬᏂ"], policy="cosine", model="static-1").decisions.column(
        "group_id"
    )
    assert groups[0] == groups[2] != groups[1]


def test_long_texts_that_differ_only_at_the_end_stay_apart():
    start = "The assistant summarised the contract and then answered the question about it. " * 20
    result = dl.deduplicate([start + "It leaked an address.", start + "It invented a fee."], policy="fast")
    assert len(result.groups) == 2


def test_the_fast_policy_merges_the_sample_with_few_mistakes():
    rates = open_study(DATA / "eval" / "failure_patterns", policy="fast").rates
    assert rates.false_merge_rate.value <= 0.05 and rates.merge_recall.value >= 0.5


def test_a_store_keeps_the_fast_policy_and_is_not_switched_to_it_unasked():
    records = sample_patterns(60)
    dl.ingest(records[:30], "fast.duckdb", policy="fast")
    dl.ingest(records[30:], "fast.duckdb")
    expected = dl.deduplicate(records, policy="fast").decisions.column("group_id")
    assert dl.open_store("fast.duckdb").decisions(current=True).column("group_id") == expected
    dl.ingest(records[:30], "plain.duckdb")
    with pytest.raises(dl.DedupeLabError, match="reindex"):
        dl.ingest(records, "plain.duckdb", policy="fast")
    dl.open_store("plain.duckdb").reindex("static-1")
    assert dl.ingest(records, "plain.duckdb", policy="fast", switch_policy=True).already_known == 30


def test_a_policy_file_named_fast_is_still_read():
    Path("fast").write_text("not a policy")
    with pytest.raises(dl.DedupeLabError, match="not a policy file"):
        dl.deduplicate(TEXTS, policy="fast")
