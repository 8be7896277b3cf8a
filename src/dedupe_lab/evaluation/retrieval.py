"""Measures search: on labelled queries, and on queries that the true groups imply."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.core.model import Record
from dedupe_lab.evaluation.labels import LabelledQuery
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.evaluation.study import Study
from dedupe_lab.search.index import Query, SearchIndex
from dedupe_lab.search.ranking import Blend

HYBRID = "hybrid"
_ALONE = {"vectors alone": Blend(1, 0, 0), "TF-IDF alone": Blend(0, 1, 0)}


def ranking_metrics(hits: Sequence[bool], relevant: int, k: int) -> dict[str, float]:
    """`hits` says for each of the top k results whether it is relevant.

    recall = hits / relevant, precision = hits / k, mrr = 1 / rank of the first hit,
    ndcg = sum over hits of 1 / log2(rank + 1), divided by that sum for the best possible ranking.
    """
    ranks = np.flatnonzero(hits[:k]) + 1
    best = np.arange(1, min(relevant, k) + 1)
    return {
        "recall": len(ranks) / relevant,
        "precision": len(ranks) / k,
        "mrr": 1 / int(ranks[0]) if len(ranks) else 0.0,
        "ndcg": float((1 / np.log2(ranks + 1)).sum() / (1 / np.log2(best + 1)).sum()),
    }


def pessimistic_top(scores: NDArray[np.float64], relevant: NDArray[np.bool_], k: int) -> NDArray[np.intp]:
    """The best k places. Among equal scores the relevant come last, so a tie cannot flatter. -inf is never returned."""
    order = np.lexsort((relevant, -scores.round(6)))[:k]
    return order[np.isfinite(scores[order])]


@dataclass(frozen=True)
class Answered:
    type: str
    labelled: LabelledQuery
    returned: tuple[str, ...]
    metrics: dict[str, dict[str, float]]


def answer(index: SearchIndex, queries: Sequence[LabelledQuery], k: int) -> Iterator[Answered]:
    evidence = index.evidence([labelled.query for labelled in queries])
    for labelled, (query_type, cosines) in zip(queries, evidence, strict=True):
        relevant = np.zeros(len(cosines), dtype=bool)
        relevant[[index.place_of[record_id] for record_id in labelled.relevant]] = True
        tops = {}
        hybrid = index.scores(labelled.query, query_type, cosines, np.ones_like(relevant))
        for ranking, scores in {HYBRID: hybrid, **{name: cosines @ np.array(b) for name, b in _ALONE.items()}}.items():
            if labelled.query.like:
                scores[index.place_of[labelled.query.like]] = -np.inf
            tops[ranking] = pessimistic_top(scores, relevant, k)
        metrics = {
            name: ranking_metrics(relevant[top].tolist(), len(labelled.relevant), k) for name, top in tops.items()
        }
        returned = tuple(index.entries[place]["record_id"] for place in tops[HYBRID])
        yield Answered(labelled.type or query_type, labelled, returned, metrics)


def tasks(study: Study) -> Iterator[tuple[Sequence[Record], list[LabelledQuery]]]:
    """Each corpus with its queries. Labelled queries come first; without any, the groups give them."""
    dataset = study.dataset
    if dataset.queries:
        yield dataset.records, list(dataset.queries)
        return
    members = defaultdict(list)
    for record in dataset.records:
        if record.id in dataset.groups:
            members[dataset.groups[record.id]].append(record)
    alike = [
        LabelledQuery(Query(record.id, like=record.id), frozenset(others), "like")
        for group in members.values()
        for record in group
        if (others := {other.id for other in group} - {record.id})
    ]
    yield dataset.records, alike
    if dataset.kind.name == "test_case":
        yield from _scenario_tasks(study, list(members.values()))


def _scenario_tasks(study: Study, groups: list[list[Record]]) -> Iterator[tuple[list[Record], list[LabelledQuery]]]:
    """The suite is one scenario of each group: the one in the slice `current`, or else the last."""
    suite = [max(group[::-1], key=lambda record: study.dataset.slices.get(record.id) == "current") for group in groups]
    steps = [
        LabelledQuery(
            Query(record.id, "\n".join(record.fields["steps"])), frozenset([kept.id]), "steps of another version"
        )
        for kept, group in zip(suite, groups, strict=True)
        for record in group
        if record.id != kept.id and record.fields["steps"]
    ]
    yield suite, steps
    titles = [
        LabelledQuery(
            Query(record.id, record.fields["summary"]), frozenset([record.id]), "title against untitled steps"
        )
        for record in suite
        if record.fields["summary"]
    ]
    yield [replace(record, fields={**record.fields, "summary": ""}) for record in suite], titles


def measure(study: Study, k: int = 10, most_queries: int | None = None) -> list[Answered]:
    """`most_queries` takes a seeded sample of each task's queries."""
    answered: list[Answered] = []
    for records, queries in tasks(study):
        if most_queries and len(queries) > most_queries:
            queries = random.Random(study.seed).sample(queries, most_queries)
        if queries:
            answered += answer(SearchIndex.build(study.kind, records, study.policy.model, study.settings), queries, k)
    return answered


def mean(answered: Sequence[Answered], metric: str, ranking: str = HYBRID) -> Rate:
    """Queries that seek the same records are one sampling unit."""
    return Rate.of(
        (one.labelled.relevant | {one.labelled.query.like}, one.metrics[ranking][metric]) for one in answered
    )


def by_type(answered: Sequence[Answered]) -> dict[str, list[Answered]]:
    return {name: [one for one in answered if one.type == name] for name in dict.fromkeys(one.type for one in answered)}


def figures(answered: Sequence[Answered], k: int) -> dict[str, Any]:
    def of(some: Sequence[Answered]) -> dict[str, Any]:
        means = (mean(some, metric).figures(metric) for metric in ("recall", "precision", "mrr", "ndcg"))
        return {name: value for one in means for name, value in one.items()}

    return {"k": k, **of(answered), "by_type": {name: of(some) for name, some in by_type(answered).items()}}
