"""Which threshold to use."""

from collections.abc import Sequence

from dedupe_lab.core.tables import Table
from dedupe_lab.evaluation.study import Study
from dedupe_lab.evaluation.sweep import THRESHOLDS, Point, recommend, sweep
from dedupe_lab.reports.blocks import Answer, Block, Tile
from dedupe_lab.reports.charts import BLUE, GREY, ORANGE, Chart, band, histograms


class ThresholdSweep:
    def __init__(
        self, study: Study, max_false_merge_rate: float = 0.02, thresholds: Sequence[float] | None = None
    ) -> None:
        self._study, self._budget = study, max_false_merge_rate
        self.points = sweep(study, thresholds or THRESHOLDS)
        self.recommended = recommend(self.points, study.policy.threshold, max_false_merge_rate)

    def answer(self) -> Answer:
        point, own = self.recommended, self._study.policy.threshold
        false, recall = point.held_out
        advice = (
            f"Keep the threshold at {own:g}."
            if point.threshold == own
            else f"Use a threshold of {point.threshold:g}, not {own:g}."
        )
        within = max(point.tuning.false_merge_rate.value or 0, false.value or 0) <= self._budget
        caveat = (
            ""
            if within
            else (
                f" That does not keep to the budget of {self._budget * 100:g}% on both halves; try `dedupe-lab "
                "calibrate`."
            )
        )
        return Answer(
            f"{advice} It was chosen on half of the labels; on the other half {false.shown} of its merges are "
            "false and it "
            f"merges {recall.shown} of the repeats.{caveat}",
            [
                Tile(
                    "Recommended threshold", f"{point.threshold:g}", f"for at most {self._budget * 100:g}% false merges"
                ),
                Tile.of("False merges, held out", false),
                Tile.of("Repeats merged, held out", recall),
            ],
            {
                "sweep": {
                    "recommended_threshold": point.threshold,
                    "within_budget": within,
                    **false.figures("false_merge_rate"),
                    **recall.figures("merge_recall"),
                }
            },
        )

    def score_chart(self) -> Block:
        studies = dict.fromkeys((self._study, self._study.baseline))
        panels = {study.policy.label: (*_closest_scores(study), study.policy.threshold) for study in studies}
        above = [sum(score >= threshold for score in different) for _, different, threshold in panels.values()]
        beside = f", against {above[1]:,} under the cosine rule" if len(above) > 1 else ""
        return histograms(
            f"{above[0]:,} different records score over the threshold with nothing to block them{beside}", panels
        )

    def trade_off_chart(self) -> Block:
        study, best = self._study, self.recommended
        false, recall = best.everything
        chart = Chart(
            f"At {best.threshold:g}, {recall.shown} of the repeats merge and {false.shown} of the merges are false", 3.9
        )
        with chart.axes(2) as (left, right):
            thresholds = [point.threshold for point in self.points]
            band(left, thresholds, [point.everything.merge_recall for point in self.points], BLUE, "repeats merged")
            band(left, thresholds, [point.everything.false_merge_rate for point in self.points], ORANGE, "false merges")
            left.axvline(best.threshold, color="#1c2530", linestyle="--", linewidth=1, label="recommended")
            left.set(xlabel="threshold", ylabel="rate, with 95% band")
            curves = [(self.points, BLUE, study.policy.name)]
            if study.baseline is not study:
                curves.append((sweep(study.baseline, (0.75, 0.8, 0.9, 0.95, 0.98, 0.995)), GREY, "cosine rule"))
            for points, colour, name in curves:
                recalls = [100 * (point.everything.merge_recall.value or 0) for point in points]
                band(right, recalls, [point.everything.false_merge_rate for point in points], colour, name)
            right.plot(
                100 * (recall.value or 0), false.value or 0, "o", color="#1c2530", label="recommended", clip_on=False
            )
            right.set(xlabel="repeats merged (%)", ylabel="false merges", xlim=(0, 100))
            for axis in (left, right):
                axis.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, columnspacing=1, handlelength=1.3)
        return chart.block

    def table(self, step: int = 5) -> Table:
        def row(point: Point) -> dict[str, str]:
            false, recall = point.everything
            note = "recommended" if point is self.recommended else ""
            return {
                "threshold": f"{point.threshold:g}",
                "false merges": str(false),
                "repeats merged": str(recall),
                "merges": f"{false.total:,}",
                "": note,
            }

        return Table.of(
            row(point) for at, point in enumerate(self.points) if at % step == 0 or point is self.recommended
        )


def _closest_scores(study: Study) -> tuple[list[float], list[float]]:
    """The scores that the threshold decides on, for true duplicates and for others. Blocked candidates are left out."""
    truth = study.dataset.groups
    if truth:
        closest = ((one, one.decision.match or one.decision.runner_up) for one in study.scored)
        judged = [(match.evidence, truth.get(match.record_id) == one.true_group) for one, match in closest if match]
    else:
        named = study.item_named
        judged = [(study.evidence(named[pair.a], named[pair.b]), pair.same) for pair in study.dataset.pairs]
    free = [(min(evidence.score, 1.0), same) for evidence, same in judged if not evidence.conflicts]
    return [score for score, same in free if same], [score for score, same in free if not same]
