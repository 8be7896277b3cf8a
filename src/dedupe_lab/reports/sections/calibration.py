"""What a calibrated policy promises, and what it rests on."""

import pandas
from markupsafe import Markup

from dedupe_lab.core.tables import Table, counted
from dedupe_lab.embedding.identity import model_checksum
from dedupe_lab.evaluation.budget import DEFAULT_BUDGET, Verdict, percent
from dedupe_lab.evaluation.calibrate import Calibration, held_out_ids
from dedupe_lab.evaluation.candidates import starting_points
from dedupe_lab.evaluation.frames import typed_frame
from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.policy import UNRELIABLE, Policy
from dedupe_lab.reports.blocks import Answer, Block, Listing, Tile
from dedupe_lab.reports.charts import Chart, count_bars, rate_bars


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
                "model files, so calibrate it again. An earlier release's certificate is not to be relied on.",
                [],
            )
        if result.promise is None:
            return Answer(f"{UNRELIABLE} It said: {result.summary}", [], {"calibration": result.row()})
        recall = "not measured" if result.merge_recall is None else f"{result.merge_recall:.1%}"
        return Answer(
            " ".join([result.summary, *result.warnings]),
            [
                Tile(
                    "False-merge bound",
                    f"{result.bound:.1%}",
                    f"budget {result.max_false_merge_rate * 100:g}%, 95% confidence",
                ),
                Tile("False merges seen", f"{result.false_merges:,}", f"of {result.merges_checked:,} labelled merges"),
                Tile("Repeats merged", recall, "on labels that it was not fitted to"),
                Tile("Queue reduction", f"{result.queue_reduction:.2f}×", "on all records"),
            ],
            {"calibration": result.row()},
        )

    def verdict(self) -> Verdict:
        result = self._result
        if result is None or result.promise is None:
            return Verdict("unknown", DEFAULT_BUDGET, None, 1.0, None, "This policy has no bound that holds.", "")
        more = f" It would take about {result.more_labels_needed:,} more labels." if result.more_labels_needed else ""
        reason = (
            f"{result.false_merges:,} of {counted(result.merges_checked, 'labelled merge')} are false, and the bound "
            f"is {result.bound:.1%}, against the budget of {percent(result.max_false_merge_rate)}.{more}"
        )
        rate = result.false_merges / result.merges_checked if result.merges_checked else None
        return Verdict(
            result.verdict,
            result.max_false_merge_rate,
            rate,
            result.bound,
            result.more_labels_needed,
            reason,
            result.promise,
        )

    def to_pandas(self) -> pandas.DataFrame:
        """The best candidate of each sort, as measured on the tuning labels."""
        return typed_frame(self.candidates(), text="tuned", real="threshold", whole="right_merges false_merges")

    def candidates(self) -> Table:
        return Listing.of(self._result.candidates if self._result else ())

    def chart(self) -> Chart:
        study, dataset = self._study, self._study.dataset
        only = held_out_ids(study).__contains__ if dataset.groups else bool
        default = starting_points(study)[0]
        before, after = (one.headline(only=only) for one in (default, study.under(self._policy)))
        where = "On the held-out groups" if dataset.groups else "On the labelled pairs, which it was fitted to"
        recall = _change(before.merge_recall.shown, after.merge_recall.shown)
        false = _change(before.false_merge_rate.shown, after.false_merge_rate.shown)
        return rate_bars(
            f"{where}, recall {recall} and the share of false merges {false}",
            {
                "false merges (share of merges)": {
                    "calibrated": after.false_merge_rate,
                    "default": before.false_merge_rate,
                },
                "repeats merged": {"calibrated": after.merge_recall, "default": before.merge_recall},
            },
        )

    def weights(self, count: int | None = None) -> Block | Chart:
        if self._policy.scorer is None:
            why = "The policy has no scorer: the labels were too few for one, or one did no better."
            return Block(Markup("<p>{}</p>").format(why), why)
        heaviest = dict(sorted(self._policy.scorer.weights.items(), key=lambda pair: -abs(pair[1]))[:count])
        return count_bars(
            f"The scorer leans most on {next(iter(heaviest))}",
            heaviest,
            "log-odds of a duplicate, per unit of the signal",
            1,
        )

    def method(self) -> Table:
        shown = (
            "tuned",
            "fitted on",
            "threshold",
            "sampling unit",
            "promise",
            "assumptions",
            "verifier",
            "more labels needed",
        )
        rows = [row for row in self._result.listing() if row["field"] in shown] if self._result else []
        return Listing.of(rows, ("field", "value"))


def _change(before: str, after: str) -> str:
    return f"stays at {before}" if before == after else f"goes from {before} to {after}"
