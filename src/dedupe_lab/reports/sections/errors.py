"""What the policy gets wrong."""

from collections import Counter
from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import score_text
from dedupe_lab.core.tables import Table, counted
from dedupe_lab.evaluation import labelling
from dedupe_lab.evaluation.merges import by_slice
from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.items import Item
from dedupe_lab.reports.blocks import Answer, Block, SideBySide, Tile, side_by_side
from dedupe_lab.reports.charts import count_bars
from dedupe_lab.review.sheets import read_verdicts, sheet_writer

_UNDER = "score under the threshold"


class Errors:
    def __init__(self, study: Study) -> None:
        study.need_labels()
        self._study = study
        if study.dataset.groups:
            wrong = [
                (study.item(s.decision.seq), study.item(s.other), s.merged)
                for s in study.scored
                if s.other and not s.correct
            ]
        else:
            group_of, named = {d.record_id: d.group_id for d in study.decisions}, study.item_named
            together = ((pair, group_of[pair.a] == group_of[pair.b]) for pair in study.dataset.pairs)
            wrong = [(*_later_first(named[p.a], named[p.b]), merged) for p, merged in together if merged != p.same]
        self._false = [(ours, theirs) for ours, theirs, merged in wrong if merged]
        self._missed = [(ours, theirs) for ours, theirs, merged in wrong if not merged]
        self._causes = Counter(self._cause(*pair) for pair in self._missed)

    def _cause(self, ours: Item, theirs: Item) -> str:
        evidence = self._study.evidence(ours, theirs)
        if evidence.score < self._study.policy.threshold:
            return _UNDER
        return (
            f"conflict: {evidence.conflicts[0].name}"
            if evidence.conflicts
            else "blocked by, or lost to, another record"
        )

    def answer(self) -> Answer:
        false, recall = self._study.headline()
        cause = f" The commonest cause of a miss: {self._causes.most_common(1)[0][0]}." if self._missed else ""
        tiles = [Tile.of("False merges", false), Tile.of("Repeats merged", recall)]
        if self._study.dataset.groups:
            tiles += [Tile.of("Repeats merged or linked", self._study.rates.surfaced_recall)]
        made = f"{counted(len(self._false), 'false merge')} and left {counted(len(self._missed), 'repeat')} apart"
        return Answer(f"The policy made {made}.{cause}", tiles)

    def false_merges(self, count: int = 15) -> Block:
        study = self._study
        shown = (
            SideBySide.of(study.kind, ours.record, theirs.record, f"Wrongly {study.decisions[ours.seq - 1].reason}")
            for ours, theirs in self._false[:count]
        )
        return side_by_side(shown, len(self._false))

    def cause_chart(self) -> Block:
        title = (
            f"{self._causes[_UNDER]:,} of {len(self._missed):,} misses score under the threshold; the others "
            "were blocked"
        )
        return count_bars(title, dict(self._causes.most_common(10)), "missed repeats")

    def misses(self, count: int = 12) -> Block:
        """The causes take turns, so that the first few show each of them."""
        study, turns = self._study, Counter[str]()
        ranked = []
        for ours, theirs in self._missed:
            turns[cause := self._cause(ours, theirs)] += 1
            ranked.append((turns[cause], ours, theirs))
        shown = []
        for _, ours, theirs in sorted(ranked, key=lambda miss: miss[0])[:count]:
            evidence = study.evidence(ours, theirs)
            why = "; ".join(map(str, evidence.conflicts)) or evidence.basis or self._cause(ours, theirs)
            shown.append(
                SideBySide.of(study.kind, ours.record, theirs.record, f"Missed, at {score_text(evidence.score)}: {why}")
            )
        return side_by_side(shown, len(self._missed))

    def slices(self) -> Table:
        return Table.of(
            {
                "slice": name,
                "records": rates.merge_rate.total,
                "false merges": str(rates.false_merge_rate),
                "repeats merged": str(rates.merge_recall),
                "merged or linked": str(rates.surfaced_recall),
            }
            for name, rates in by_slice(self._study.scored, self._study.dataset.slices).items()
        )


def _later_first(one: Item, other: Item) -> tuple[Item, Item]:
    return (one, other) if one.seq > other.seq else (other, one)


def spot_check(study: Study, path: str | Path, count: int = 50) -> str:
    """Write the seeded sheet or, if it is there and has verdicts, read them back. Verdicts are never overwritten."""
    path, writer = Path(path), sheet_writer("spot check", False, study.dataset.files, study.settings)
    try:
        judged = list(read_verdicts(path, ("a", "b"))) if path.exists() else []
        if not judged:
            writer.check(path)
    except InputError as error:
        return f"The sheet is left as it is: {str(error).partition(';')[0]}. Move it away to get a new one."
    if any(row.get("policy_id") != study.policy.id for _, row, _ in judged):
        return f"{path.name} holds verdicts on another policy's decisions. Move it away to get a sheet for this one."
    if judged:
        return (
            f"By the {len(judged)} verdicts in {path.name}, {labelling.spot_check_accuracy(judged)} of decisions "
            "are right."
        )
    sheet = labelling.spot_check(study, count)
    sheet.save_csv(path, writer)
    return (
        f"{path.name} holds {len(sheet)} random decisions. Write same or different in its verdict column, and run "
        "this again."
    )
