import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import DATA, FEATURES, PATTERNS, write_jsonl
from sklearn.feature_extraction.text import TfidfVectorizer

import dedupe_lab as dl
from dedupe_lab.embedding.embedder import Embedder
from dedupe_lab.search.lexical import Postings, character_terms

CASES = DATA / "raw" / "test_cases.json"
COPY = (
    "Feature: Fines\n  Scenario: {}\n    Given a <b>parrot</b> ate the atlas\n    When I report it\n    Then I "
    "owe a fine\n"
)


@pytest.fixture
def suite():
    return Path(shutil.copytree(FEATURES, "features"))


def test_the_three_query_types():
    assert dl.search(CASES, "account gets locked out after too many wrong PINs")[0]["record_id"] in (
        "TC-154",
        "TC-243",
        "TC-282",
    )
    assert dl.search(CASES, 'When I cancel my hold on "Circe"\nThen my holds list is empty')[0]["record_id"] == "TC-001"
    alike = dl.search(CASES, like="TC-154", k=5).column("record_id")
    assert "TC-154" not in alike and {"TC-243", "TC-282"} & set(alike)


def test_lexical_scores_are_tf_idf_cosines():
    texts = ["the cart is empty", "the cart holds one book", "an empty shelf"]
    reference = TfidfVectorizer(analyzer="char", ngram_range=(3, 5), sublinear_tf=True)
    expected = (
        reference.fit_transform(f" {text} " for text in texts) @ reference.transform([" empty cart "]).T
    ).toarray()
    found = Postings.of([character_terms(text) for text in texts]).cosines(character_terms("Empty  cart"), 3)
    assert np.allclose(found, expected[:, 0], atol=1e-6)


def test_search_follows_the_files_and_embeds_only_what_changed(suite, monkeypatch):
    dl.search(suite, "parrot", cache_dir="cache")
    embedded, encode = [], Embedder._encode
    monkeypatch.setattr(Embedder, "_encode", lambda self, texts: embedded.extend(texts) or encode(self, texts))
    (suite / "new.feature").write_text(COPY.format("Eaten atlas"))
    assert dl.search(suite, "parrot", cache_dir="cache")[0]["location"] == "features/new.feature:2"
    assert len(embedded) == 1
    (suite / "new.feature").unlink()
    assert "Eaten atlas" not in dl.search(suite, "parrot", k=99, cache_dir="cache").column("title")


def test_a_damaged_search_index_is_rebuilt(suite):
    before = dl.search(suite, "voucher", cache_dir="cache")
    [index] = Path("cache/search").iterdir()
    index.write_bytes(index.read_bytes()[:3000])
    assert dl.search(suite, "voucher", cache_dir="cache") == before


@pytest.mark.parametrize(
    "wanted", [{"filename": "new.f*"}, {"feature": "fines"}, {"scenario": "ATLAS"}, {"tags": "rare"}]
)
def test_a_filter_finds_a_record_however_badly_it_ranks(suite, wanted):
    (suite / "new.feature").write_text("@rare\n" + COPY.format("Eaten atlas"))
    assert "Eaten atlas" in dl.search(suite, "top up print credit", k=3, **wanted).column("title")
    assert not dl.search(suite, "top up print credit", **wanted, min_steps=4, max_steps=3)


def test_a_store_of_any_kind_is_searched_as_it_is_now(store):
    dl.ingest(PATTERNS, store)
    assert dl.search(store, "ledger is down").column("record_id") == dl.search(PATTERNS, "ledger is down").column(
        "record_id"
    )
    dl.ingest([{"id": "new", "failure_type": "x", "trigger_condition": "A parrot", "source_trace_id": "t"}], store)
    assert dl.search(store, "parrot")[0]["record_id"] == "new"


def test_a_file_of_queries_gives_the_promised_fields(cli):
    queries = write_jsonl(
        "q.jsonl", [{"query_id": "007", "query": "forgotten PIN"}, {"query_id": "b", "like": "TC-001"}]
    )
    rows = cli("search", CASES, "--queries", queries, "-k", "2", "--format", "jsonl").rows
    assert [(row["query_id"], row["rank"]) for row in rows] == [("007", 1), ("007", 2), ("b", 1), ("b", 2)]
    assert rows[0]["score"] >= rows[1]["score"] and rows[0]["record_id"].startswith("TC-")
    assert 'did you mean "TC-001"' in cli("search", CASES, "--like", "tc-001").err


def test_pasted_steps_find_the_scenario_that_has_them_in_that_order():
    steps = ["When I open the door", "And I switch on the light", "And I feed the cat", "Then all is well"]
    cases = [{"id": "other", "steps": steps[2::-1] + steps[3:]}, {"id": "wanted", "steps": steps}]
    found = dl.search(cases, "When I open the door\nAnd I turn on the lamp\nAnd I feed the cat")
    assert found.column("record_id") == ["wanted", "other"] and found[0]["score"] - found[1]["score"] > 0.1


def test_a_pasted_doc_string_tells_equal_steps_apart(suite):
    steps = 'Given a file with:\n"""\n{}\n"""\nThen the check passes'
    for name in ("timeout = 3", "colour = red"):
        (suite / f"{name[0]}.feature").write_text(f"Feature: F\nScenario: Setting\n{steps.format(name)}")
    assert dl.search(suite, steps.format("colour = red"))[0]["location"] == "features/c.feature:2"
    assert dl.search(suite, steps.format("timeout = 3"))[0]["location"] == "features/t.feature:2"
