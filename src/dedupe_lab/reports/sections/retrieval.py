"""How well search finds what is asked for."""

import pandas

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import Table
from dedupe_lab.evaluation import retrieval
from dedupe_lab.evaluation.frames import typed_frame
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.evaluation.retrieval import HYBRID, by_type, mean
from dedupe_lab.evaluation.study import Study
from dedupe_lab.reports.blocks import Answer, Listing, Tile
from dedupe_lab.reports.charts import Chart, rate_bars
from dedupe_lab.text.normalize import shorten

_NAMES = {"mrr": "MRR", "recall": "Recall", "precision": "Precision", "ndcg": "nDCG"}


class Retrieval:
    def __init__(self, study: Study, k: int = 10, most_queries: int | None = None) -> None:
        self._study, self._k = study, k
        self._answered = retrieval.measure(study, k, most_queries)
        if not self._answered:
            raise InputError(f"{study.dataset.name} has no queries, and no group of two or more to make them from")

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each query and ranking."""
        return typed_frame(
            (
                {"query_id": one.labelled.query.query_id, "query_type": one.type, "ranking": ranking, **metrics}
                | {"query": one.labelled.query.text, "like": one.labelled.query.like}
                for one in self._answered
                for ranking, metrics in one.metrics.items()
            ),
            text="query_id query like",
            labels="query_type ranking",
        )

    def answer(self) -> Answer:
        answered, k = self._answered, self._k
        first = sum(one.metrics[HYBRID]["mrr"] == 1 for one in answered) / len(answered)
        origin = "labelled queries" if self._study.dataset.queries else "queries made from the true groups"
        means = {metric: mean(answered, metric) for metric in _NAMES}
        return Answer(
            f"On {len(answered):,} {origin}, the first result is right {first:.0%} of the time. MRR@{k} is "
            f"{means['mrr'].value:.2f}, against {mean(answered, 'mrr', 'vectors alone').value:.2f} for vectors alone.",
            [
                Tile(f"{_NAMES[name]}@{k}", f"{rate.value:.2f}", f"{rate.low:.2f} to {rate.high:.2f}")
                for name, rate in means.items()
            ],
            {"retrieval": retrieval.figures(answered, k)},
        )

    def chart(self) -> Chart:
        panels = {
            f"MRR@{self._k}: {name.replace('_', ' ')}": {
                ranking: mean(some, "mrr", ranking) for ranking in some[0].metrics
            }
            for name, some in by_type(self._answered).items()
        }
        wins = sum(rates[HYBRID].count > rates["vectors alone"].count for rates in panels.values())
        return rate_bars(
            f"The hybrid ranking beats vectors alone on {wins} of {len(panels)} query types", panels, percent=False
        )

    def table(self) -> Table:
        return Listing.of(
            {"query type": name.replace("_", " "), "queries": len(some)}
            | {f"{shown}@{self._k}": _decimal(mean(some, metric)) for metric, shown in _NAMES.items()}
            for name, some in by_type(self._answered).items()
        )

    def worst_queries(self, each_type: int | None = None) -> Table:
        kind = self._study.kind
        titles = {
            record.id: f"{record.id}: {shorten(kind.title(record), 90)}" for record in self._study.dataset.records
        }
        rows = []
        for name, some in by_type(self._answered).items():
            missed = sorted(
                (one for one in some if one.metrics[HYBRID]["mrr"] < 1), key=lambda one: one.metrics[HYBRID]["mrr"]
            )
            for one in missed[:each_type]:
                query, reciprocal = one.labelled.query, one.metrics[HYBRID]["mrr"]
                rows.append(
                    {
                        "query": f"[{name.replace('_', ' ')}] " + (titles[query.like] if query.like else query.text),
                        "rank": str(round(1 / reciprocal)) if reciprocal else f">{self._k}",
                        "wanted": "\n".join(titles[record_id] for record_id in sorted(one.labelled.relevant)),
                        "returned first": "\n".join(titles[record_id] for record_id in one.returned[:3]),
                    }
                )
        return Listing.of(rows)


def _decimal(rate: Rate) -> str:
    return f"{rate.value:.2f} ({rate.low:.2f} to {rate.high:.2f})"
