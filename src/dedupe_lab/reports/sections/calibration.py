"""What a calibrated policy promises, and what it rests on."""

from markupsafe import Markup

from dedupe_lab.core.tables import Table
from dedupe_lab.embedding.identity import model_checksum
from dedupe_lab.evaluation.calibrate import Calibration, held_out_ids
from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.policy import Policy
from dedupe_lab.reports.blocks import Answer, Block, Tile
from dedupe_lab.reports.charts import count_bars, rate_bars


class CalibrationReport:
    def __init__(self, study: Study, policy: Policy) -> None:
        """`policy` is one that `calibrate` made, and `study` holds the data that it was made from."""
        self._study, self._policy = study, policy.as_run(study.kind, model_checksum(policy.model))
        measured = {name: value for name, value in (self._policy.calibration or {}).items() if name != "policy_id"}
        self._result = Calibration(**measured, policy=self._policy) if measured else None

    def answer(self) -> Answer:
        result = self._result
        if result is None:
            return Answer(
                f"Policy {self._policy.id} has no bound. Its file was edited, or was made with earlier rules or other "
                "model files, so calibrate it again.",
                [],
            )
        recall = "not measured" if result.merge_recall is None else f"{result.merge_recall:.1%}"
        return Answer(
            " ".join([result.summary, *result.warnings]),
            [
                Tile(
                    "False-merge bound",
                    f"{result.bound:.1%}",
                    f"budget {result.max_false_merge_rate * 100:g}%, 95% confidence",
                ),
                Tile("False merges seen", f"{result.false_merges:,}", f"of {result.merges_checked:,} held-out merges"),
                Tile("Repeats merged", recall, "held out"),
                Tile("Queue reduction", f"{result.queue_reduction:.2f}×", "on all records"),
            ],
            {"calibration": result.row()},
        )

    def chart(self) -> Block:
        study, dataset = self._study, self._study.dataset
        only = held_out_ids(study).__contains__ if dataset.groups else bool
        before, after = (study.headline(study.replayer.decide(policy), only) for policy in (study.policy, self._policy))
        where = "On the held-out groups" if dataset.groups else "On the labelled pairs, which it was fitted to"
        recall = _change(before.merge_recall.shown, after.merge_recall.shown)
        false = _change(before.false_merge_rate.shown, after.false_merge_rate.shown)
        return rate_bars(
            f"{where}, recall {recall} and the share of false merges {false}",
            {
                "false merges (share of merges)": {
                    "calibrated": after.false_merge_rate,
                    study.policy.label: before.false_merge_rate,
                },
                "repeats merged": {"calibrated": after.merge_recall, study.policy.label: before.merge_recall},
            },
        )

    def weights(self, count: int = 16) -> Block:
        if self._policy.scorer is None:
            why = "Only the threshold was tuned: the labels were too few for a scorer, or a scorer did no better."
            return Block(Markup("<p>{}</p>").format(why), why)
        heaviest = dict(sorted(self._policy.scorer.weights.items(), key=lambda pair: -abs(pair[1]))[:count])
        return count_bars(
            f"The scorer leans most on {next(iter(heaviest))}",
            heaviest,
            "log-odds of a duplicate, per unit of the signal",
            1,
        )

    def method(self) -> Table:
        shown = ("tuned", "fitted on", "threshold", "sampling unit", "assumptions", "verifier", "more labels needed")
        rows = [row for row in self._result.listing() if row["field"] in shown] if self._result else []
        return Table.of(rows, ("field", "value"))


def _change(before: str, after: str) -> str:
    return f"stays at {before}" if before == after else f"goes from {before} to {after}"
