"""Calls saved against wrong reuses."""

from collections.abc import Sequence

import pandas

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import Table
from dedupe_lab.evaluation.frames import typed_frame
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.evaluation.reuse import Reuse, replay_reuse, reuse_by_message
from dedupe_lab.evaluation.study import Study
from dedupe_lab.reports.blocks import Answer, Block, Listing, SideBySide, Tile, side_by_side
from dedupe_lab.reports.charts import Chart, rate_bars

_BY_MESSAGE = "error message alone"


class DiagnosisReuse:
    def __init__(self, study: Study) -> None:
        if study.kind.name != "ci_failure" or not study.dataset.groups:
            raise InputError("replaying reuse needs CI failures with a groups.csv")
        self._study = study
        self._reuses = {one.policy.label: replay_reuse(one) for one in dict.fromkeys((study, study.baseline))}
        self._reuses[_BY_MESSAGE] = list(reuse_by_message(study))
        self._ours = self._reuses[study.policy.label]

    def _saved(self, reuses: Sequence[Reuse]) -> Rate:
        reused = {reuse.record.id for reuse in reuses}
        return Rate.of((group, record_id in reused) for record_id, group in self._study.dataset.groups.items())

    def _wrong(self, reuses: Sequence[Reuse]) -> Rate:
        return Rate.of((self._study.dataset.groups[reuse.record.id], reuse.wrong) for reuse in reuses)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each reuse, under each way of matching."""
        return typed_frame(
            (
                {"matching": name, "record_id": one.record.id, "source_id": one.source.id}
                | {"criterion": one.criterion, "wrong": one.wrong}
                for name, reuses in self._reuses.items()
                for one in reuses
            ),
            text="record_id source_id",
            labels="matching criterion",
            flags="wrong",
        )

    def answer(self) -> Answer:
        saved, wrong, plain = self._saved(self._ours), self._wrong(self._ours), self._reuses[_BY_MESSAGE]
        return Answer(
            f"Reuse saves {saved.shown} of the diagnoser's calls, and {wrong.shown} of the reuses are wrong. "
            "Matching on "
            f"the error message alone saves {self._saved(plain).shown}, with {self._wrong(plain).shown} wrong.",
            [Tile.of("Calls saved", saved), Tile.of("Wrong reuses", wrong)],
            {"reuse": saved.figures("calls_saved") | wrong.figures("wrong_reuse_rate")},
        )

    def chart(self) -> Chart:
        wrong = {name: self._wrong(reuses) for name, reuses in self._reuses.items()}
        saved = {name: self._saved(reuses) for name, reuses in self._reuses.items()}
        title = "Wrong reuses: " + ", ".join(f"{rate.shown} for {name}" for name, rate in wrong.items())
        return rate_bars(title, {"calls saved (share of failures)": saved, "wrong reuses (share of reuses)": wrong})

    def by_criterion(self) -> Table:
        return Listing.of(
            {
                "matching": name,
                "criterion": criterion,
                "calls saved": len(some),
                "wrong": sum(reuse.wrong for reuse in some),
                "wrong rate": str(self._wrong(some)),
            }
            for name, reuses in self._reuses.items()
            for criterion in (
                ("equal message",) if name == _BY_MESSAGE else ("hash", "similarity", "reuse count", "pattern")
            )
            for some in [[reuse for reuse in reuses if reuse.criterion == criterion]]
        )

    def wrong_reuses(self, count: int | None = None) -> Block:
        wrong = [reuse for reuse in self._ours if reuse.wrong]
        pairs = (SideBySide.of(self._study.kind, r.record, r.source, f"Reused by {r.criterion}") for r in wrong[:count])
        return side_by_side(pairs, len(wrong))
