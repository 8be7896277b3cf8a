"""What came in, and what merged."""

from collections import Counter, defaultdict

import pandas

from dedupe_lab.core.model import Decision, describe
from dedupe_lab.core.tables import Table, counted
from dedupe_lab.evaluation.study import Study
from dedupe_lab.reports.blocks import Answer, Block, Listing, SideBySide, Tile, side_by_side
from dedupe_lab.reports.charts import Chart, count_bars
from dedupe_lab.text.normalize import shorten
from dedupe_lab.workflows.deduplicate import rejects_table

_SIZES = {
    1: "1 record",
    2: "2 records",
    3: "3 to 4 records",
    5: "5 to 9 records",
    10: "10 to 49 records",
    50: "50 or more",
}


class Ingestion:
    def __init__(self, study: Study) -> None:
        self._study = study
        members: dict[str, list[Decision]] = defaultdict(list)
        for decision in study.decisions:
            members[decision.group_id].append(decision)
        self._groups = sorted(members.values(), key=len, reverse=True)
        self._linked = [decision for decision in study.decisions if decision.links]
        self._cut = [decision for decision in study.decisions if decision.unread_characters]

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each record, with its decision and its own fields."""
        return self._study.to_pandas()

    def answer(self) -> Answer:
        records, groups, rejects = len(self._study.decisions), len(self._groups), len(self._study.dataset.rejects)
        return Answer(
            f"{counted(records, 'record')} became {counted(groups, 'group')}, so there is "
            f"{1 - groups / records:.0%} less to "
            f"read. {len(self._linked):,} of the groups have a possible duplicate for a person to judge.",
            [
                Tile("Records", f"{records:,}", f"{counted(rejects, 'row')} set aside"),
                Tile("Merged", f"{records - groups:,}", f"{1 - groups / records:.1%} of the records"),
                Tile("Queue reduction", f"{records / groups:.2f}×", f"{counted(groups, 'group')} left"),
                Tile("To review", f"{len(self._linked):,}", "have possible duplicates"),
            ],
        )

    def size_chart(self) -> Chart:
        sizes = Counter(max(size for size in _SIZES if size <= len(group)) for group in self._groups)
        title = (
            f"{sizes[1] / len(self._groups):.0%} of the groups are one record; the largest has {len(self._groups[0]):,}"
        )
        return count_bars(title, {name: sizes[size] for size, name in _SIZES.items() if size <= max(sizes)}, "groups")

    def largest_groups(self, count: int | None = None, members: int | None = None) -> Table:
        """The lineage of each group of two or more, the largest group and its oldest record first."""
        rows = []
        for group in (group for group in self._groups[:count] if len(group) > 1):
            for place, decision in enumerate(group[:members]):
                record = self._study.item(decision.seq).record
                rows.append(
                    {
                        "group": decision.group_id,
                        "records": len(group),
                        "record": record.id,
                        "text": self._study.kind.title(record),
                        "why": decision.reason if place else "first record",
                    }
                )
        return Listing.of(rows)

    def review_queue(self, count: int | None = None) -> Block:
        """The likeliest possible duplicates."""
        study = self._study
        ranked = sorted(self._linked, key=lambda d: (-(d.links[0].likelihood or 0), -d.links[0].evidence.score))
        pairs = (
            SideBySide.of(
                study.kind,
                study.item(d.seq).record,
                study.item(d.links[0].seq).record,
                f"{d.links[0].likelihood:.0%} likely. Close to {describe(d.links[0])}",
                d.links[0].evidence.score,
            )
            for d in ranked[:count]
        )
        return side_by_side(pairs, len(ranked))

    def truncated(self) -> Table:
        return Listing.of(
            {
                "record": decision.record_id,
                "characters not embedded": decision.unread_characters,
                "starting with": shorten(decision.text[-decision.unread_characters :], 110),
            }
            for decision in sorted(self._cut, key=lambda decision: -decision.unread_characters)
        )

    def rejects(self) -> Table:
        return Listing.of(rejects_table(self._study.dataset.rejects))
