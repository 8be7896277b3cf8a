"""A live store over time."""

import pandas
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dedupe_lab.core.model import suggestion_id
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table, counted
from dedupe_lab.evaluation.budget import DEFAULT_BUDGET, Verdict
from dedupe_lab.evaluation.frames import typed_frame
from dedupe_lab.evaluation.samples import audit_verdict
from dedupe_lab.reports.blocks import Answer, Listing, Tile
from dedupe_lab.reports.charts import BLUE, GREY, Chart, new_chart
from dedupe_lab.review import audit
from dedupe_lab.store import activity
from dedupe_lab.store.suggestions import Selection, listing
from dedupe_lab.workflows.adoption import OUTDATED, is_outdated, open_database, store_engine

_SHOWN = ("suggestion_id", "status", "severity", "trace_count", "recurrences", "title")
_MOST_LISTED = 200
_DATES = {"minute": "%H:%M", "hour": "%d %b %Hh", "day": "%d %b", "week": "%d %b"}


class StoreHealth:
    def __init__(self, settings: Settings) -> None:
        self._database = open_database(settings)
        self.name, self.policy = self._database.name, store_engine(self._database, settings).policy
        with self._database.session() as session:
            self._totals, (self._period, self._periods) = activity.totals(session), activity.over_time(session)
        self._audits = audit.report(self._database)

    def verdict(self, max_false_merge_rate: float = DEFAULT_BUDGET) -> Verdict:
        """What the audits say of the store's policy, against a budget such as 0.02."""
        live = self._audits[0]
        return audit_verdict(live, max_false_merge_rate, audit.coverage(live) if live["judged"] else "")

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each period that had records."""
        return typed_frame(self._periods, whole="records merged", real="similarity")

    def answer(self) -> Answer:
        totals, live = self._totals, self._audits[0]
        if live["judged"]:
            audited = (
                f"Of {counted(live['judged'], 'audited merge')}, {live['false']:,} were false: the live rate is "
                f"at most {live['bound']:.1%}."
            )
            tile = Tile(
                "Audited false merges",
                f"{live['false_merge_rate']:.1%}",
                f"at most {live['bound']:.1%}, at 95% confidence",
            )
        else:
            audited = "No merge of this policy has been audited; start with `dedupe-lab audit --out sheet.csv`."
            tile = Tile("Audited false merges", "unknown", "no verdicts yet")
        if is_outdated(self.policy):
            audited += f" {OUTDATED}"
        figures = {
            "false_merge_rate": live["false_merge_rate"],
            "false_merge_rate_interval": [0, live["bound"]] if live["judged"] else None,
            "false_merge_rate_of": live["judged"],
        }
        return Answer(
            f"The store holds {counted(totals['records'], 'record')} in {counted(totals['groups'], 'group')}. "
            f"{totals['recurred']:,} recurred after a verdict. {audited}",
            [
                Tile("Records", f"{totals['records']:,}", counted(totals["corrections"], "correction")),
                Tile("Groups", f"{totals['groups']:,}", f"{totals['pending']:,} pending"),
                Tile("Recurred", f"{totals['recurred']:,}", "after a verdict"),
                tile,
            ],
            {"store": totals, "policies": {self.policy.name: figures | {"measured_on": "audit", "merge_recall": None}}},
        )

    def chart(self) -> Chart:
        periods = self._periods
        places, rates = range(len(periods)), [row["merged"] / row["records"] for row in periods]
        title = (
            f"In the latest {self._period} with records, {rates[-1]:.0%} of {periods[-1]['records']:,} merged"
            if periods
            else "Nothing is decided yet"
        )
        chart, axes = new_chart(title, 3, 3.2)
        volume, rate, similarity = axes
        volume.bar(places, [row["records"] for row in periods], 0.7, color=GREY, label="new")
        volume.bar(places, [row["merged"] for row in periods], 0.7, color=BLUE, label="merged")
        volume.set(ylabel="records")
        volume.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, ncols=2)
        volume.yaxis.set_major_locator(MaxNLocator(integer=True))
        rate.plot(places, rates, "o-", color=BLUE)
        rate.set(ylabel="merge rate", ylim=(0, 1.03))
        rate.yaxis.set_major_formatter(PercentFormatter(1))
        similarity.plot(places, [row["similarity"] for row in periods], "o-", color=BLUE)
        similarity.set(ylabel="mean similarity of merges (cosine)", ylim=(0.5, 1.02))
        for axis in axes:
            ticks = places[:: max(1, (len(periods) + 3) // 4)]
            axis.set_xticks(ticks, [periods[at]["period"].strftime(_DATES[self._period]) for at in ticks])
            axis.set(xlabel=f"{self._period}s with records (UTC)", xlim=(-0.8, len(periods) - 0.2))
        return chart

    def largest(self, count: int = _MOST_LISTED) -> Table:
        return self._listed(Selection(sort="size", limit=count))

    def fastest_growing(self, days: float = 7, count: int = _MOST_LISTED) -> Table:
        with self._database.session() as session:
            rows = activity.growth(session, days, count)
        named = (row | {"suggestion_id": suggestion_id(row["group_id"])} for row in rows)
        return Listing.of(named, ("suggestion_id", "status", "gained", "gained_before", "trace_count", "title"))

    def recurrences(self) -> Table:
        return self._listed(Selection(recurred=True, sort="size"))

    def _listed(self, selection: Selection) -> Table:
        with self._database.session() as session:
            return Listing.of(listing(session, selection), _SHOWN)

    def audits(self) -> Table:
        rates = ("false_merge_rate", "bound", "latest_rate")
        return Listing.of(
            {name: value for name, value in row.items() if name != "effective_sample"}
            | {name: "undefined" if row[name] is None else f"{row[name]:.1%}" for name in rates}
            for row in self._audits
        )
