"""Whether an adapter trained on the user's labels does better on those that were held out."""

from dedupe_lab.core.tables import Table
from dedupe_lab.reports.blocks import Answer, Listing, Tile
from dedupe_lab.reports.charts import Chart, rate_bars
from dedupe_lab.training.train import Training


class TrainingReport:
    def __init__(self, result: Training) -> None:
        self.result = result

    def answer(self) -> Answer:
        result = self.result
        before, after = result.before, result.after
        return Answer(
            result.summary,
            [
                Tile("False merges", after.false_merge_rate.shown, f"{before.false_merge_rate.shown} before"),
                Tile("Repeats merged", after.merge_recall.shown, f"{before.merge_recall.shown} before"),
                Tile("Trained on", f"{result.trained_on:,}", f"records, with {result.held_out:,} held out"),
                Tile("Adapter", "kept" if result.gained else "left out", f"{result.steps:,} steps"),
            ],
            {"training": result.row()},
        )

    def chart(self) -> Chart:
        before, after = self.result.before, self.result.after
        return rate_bars(
            f"On held-out labels, training moves recall from {before.merge_recall.shown} to "
            f"{after.merge_recall.shown} and false merges from {before.false_merge_rate.shown} to "
            f"{after.false_merge_rate.shown}",
            {
                "false merges (share of merges)": {"after": after.false_merge_rate, "before": before.false_merge_rate},
                "repeats merged": {"after": after.merge_recall, "before": before.merge_recall},
            },
        )

    def details(self) -> Table:
        return Listing.of((row for row in self.result.listing() if row["field"] != "summary"), ("field", "value"))
