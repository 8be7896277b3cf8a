import numpy as np
import pytest
import pytrec_eval
from samples import DATA, STUB, pattern, write_jsonl
from scipy.stats import binomtest

from dedupe_lab.evaluation import retrieval
from dedupe_lab.evaluation.comparison import sign_flip_test
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.evaluation.study import open_study


def test_ranking_metrics_agree_with_trec_eval():
    random = np.random.default_rng(0)
    for _ in range(50):
        scores, relevant = random.permutation(30) / 30, random.random(30) < 0.2
        relevant[random.integers(30)] = True
        top = retrieval.pessimistic_top(scores, relevant, 5)
        ours = retrieval.ranking_metrics(relevant[top].tolist(), relevant.sum(), 5)
        names = {"recall": "recall_5", "precision": "P_5", "mrr": "recip_rank", "ndcg": "ndcg_cut_5"}
        judge = pytrec_eval.RelevanceEvaluator(
            {"q": {str(at): 1 for at in np.flatnonzero(relevant)}}, set(names.values())
        )
        theirs = judge.evaluate({"q": {str(at): float(scores[at]) for at in np.argsort(-scores)[:5]}})["q"]
        assert ours == pytest.approx({name: theirs[measure] for name, measure in names.items()})


def test_ties_cannot_flatter():
    assert retrieval.pessimistic_top(np.ones(3), np.array([True, False, False]), 3).tolist() == [1, 2, 0]


def test_a_query_never_retrieves_itself():
    alike = [one for one in retrieval.measure(open_study(DATA / "eval" / "test_cases")) if one.labelled.query.like]
    assert alike and all(one.labelled.query.like not in one.returned for one in alike)


def test_an_undefined_rate_says_so():
    assert str(Rate.of([])).startswith("undefined") and Rate.of([]).figures("x")["x"] is None


def test_rates_on_a_case_worked_by_hand(service):
    service.vectors = {"north": [1, 0], "south": [0, 1], "west": [0, 0, 1]}
    texts = {"a": "north", "b": "north", "c": "north", "d": "south", "e": "west"}
    write_jsonl("set/records.jsonl", [pattern(id_, text) for id_, text in texts.items()])
    write_jsonl(
        "set/groups.jsonl",
        [{"id": id_, "group": group, "slice": id_} for id_, group in zip("abcde", "11233", strict=True)],
    )
    write_jsonl(
        "set/pairs.jsonl",
        [
            {"a": a, "b": b, "label": label}
            for a, b, label in [
                ("a", "b", "dup"),
                ("a", "c", "not_dup"),
                ("d", "e", "dup"),
                ("a", "d", "not_dup"),
                ("b", "e", "not_dup"),
            ]
        ],
    )
    figures = open_study("set", model=STUB, policy="cosine").figures()
    assert [figures[name] for name in ("false_merge_rate", "merge_recall", "link_precision")] == [0.5, 0.5, None]
    assert figures["queue_reduction"] == pytest.approx(5 / 3)
    assert [figures["pairs"][name] for name in ("precision", "recall", "false_positive_rate")] == [0.5, 0.5, 1 / 3]
    assert figures["slices"]["c"]["false_merge_rate"] == 1


def test_the_paired_test_matches_the_sign_test():
    assert sign_flip_test([1] * 14 + [-1] * 5 + [0] * 9) == pytest.approx(binomtest(14, 19).pvalue, abs=0.01)
    assert sign_flip_test([19]) == 1
