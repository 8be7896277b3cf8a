import numpy as np
import pytest
import pytrec_eval
from samples import DATA, STUB, pattern, write_jsonl
from scipy.stats import binomtest

from dedupe_lab.evaluation import retrieval
from dedupe_lab.evaluation.certify import certify
from dedupe_lab.evaluation.comparison import sign_flip_test
from dedupe_lab.evaluation.rates import Rate, grouped_upper_bound, sample_needed
from dedupe_lab.evaluation.study import open_study
from dedupe_lab.evaluation.sweep import recommend, sweep
from dedupe_lab.review.bounds import anytime_upper_bound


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


def test_independent_trials_get_the_exact_interval_and_clustered_ones_a_wider():
    independent = Rate.of((n, n < 10) for n in range(100))
    assert (independent.low, independent.high) == pytest.approx(tuple(binomtest(10, 100).proportion_ci()))
    clustered = Rate.of((n // 10, n < 10) for n in range(100))
    assert Rate.of((n % 2, False) for n in range(400)).high > 0.5
    assert clustered.value == 0.1 and clustered.high > 2 * independent.high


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


@pytest.mark.parametrize("policy", ["guarded", "cosine"])
def test_a_sweep_embeds_once_and_equals_a_fresh_run(policy):
    study = open_study(DATA / "eval" / "failure_patterns", policy=policy, cache_dir="cache")
    points = sweep(study, [0.78, 0.95])
    assert study.engine.embedder.texts_encoded == len({item.profile.text for item in study.replayer.items})
    assert [point.everything for point in points] == [study.variant(threshold=t).headline() for t in (0.78, 0.85, 0.95)]
    assert recommend(points, 0.85, 1.0).threshold == 0.78 < recommend(points, 0.85, 0.001).threshold


def test_the_paired_test_matches_the_sign_test():
    assert sign_flip_test([1] * 14 + [-1] * 5 + [0] * 9) == pytest.approx(binomtest(14, 19).pvalue, abs=0.01)
    assert sign_flip_test([19]) == 1


def test_one_percent_takes_299_error_free_merges_from_different_groups():
    assert sample_needed(0.01) == 299
    assert (
        grouped_upper_bound((n, False) for n in range(299))
        <= 0.01
        < grouped_upper_bound((n, False) for n in range(298))
    )
    assert grouped_upper_bound((n % 10, False) for n in range(1000)) > 0.2


@pytest.mark.parametrize("merges_a_group", [1, 5])
def test_a_certified_threshold_is_over_budget_at_most_5_percent_of_the_time(merges_a_group):
    """Many thresholds lie just over the budget, and a group's merges are all right or all wrong."""
    random, budget = np.random.default_rng(7), 0.05
    true_rate = {round(0.99 - step / 100, 2): 0.015 if step < 3 else 0.051 + step / 2000 for step in range(15)}

    def sample():
        luck = random.random(400)
        return {
            t: [(g, luck[g] < rate) for g in range(250 + int(1000 * (0.99 - t)))] * merges_a_group
            for t, rate in true_rate.items()
        }

    results = [certify(sample(), sample().__getitem__, budget) for _ in range(200)]
    certified = [result for result in results if result.certified]
    assert len(certified) > 120 and all(result.bound <= budget for result in certified)
    assert sum(true_rate[result.threshold] > budget for result in certified) <= 0.05 * len(results)


def test_the_audit_bound_survives_weekly_looks():
    random, rate, weeks = np.random.default_rng(3), 0.05, np.arange(1, 53)
    errors = random.binomial(25, rate, (300, 52)).cumsum(axis=1)
    bounds = {
        pair: anytime_upper_bound(*pair)
        for pair in {(int(e), int(25 * w)) for year in errors for e, w in zip(year, weeks, strict=True)}
    }
    ever_wrong = [any(bounds[e, 25 * w] < rate for e, w in zip(year, weeks, strict=True)) for year in errors]
    assert np.mean(ever_wrong) <= 0.05 and anytime_upper_bound(65, 1300) < 0.075
