"""What the policy gets wrong, by cause."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pandas

from dedupe_lab.core.model import score_text
from dedupe_lab.core.settings import as_toml
from dedupe_lab.core.tables import Table, counted
from dedupe_lab.evaluation.causes import Mistake, find_mistakes
from dedupe_lab.evaluation.frames import own_fields, typed_frame
from dedupe_lab.evaluation.merges import by_slice
from dedupe_lab.evaluation.study import Study
from dedupe_lab.reports.blocks import MOST_PAIRS, Answer, Block, Listing, Section, SideBySide, Tile, in_sections
from dedupe_lab.reports.charts import Chart, count_bars


class Errors:
    """The false merges and the misses of a labelled `study`."""

    def __init__(self, study: Study) -> None:
        study.need_labels()
        self._study, self._mistakes = study, find_mistakes(study)
        self._false = _by_cause([one for one in self._mistakes if one.is_false_merge])
        self._missed = _by_cause([one for one in self._mistakes if not one.is_false_merge])

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each mistake, with its cause, its remedy and the record's own fields."""
        study = self._study

        def row(one: Mistake) -> dict[str, object]:
            ours = {
                "error": "false merge" if one.is_false_merge else "miss",
                "cause": one.cause,
                "record_id": one.ours.record.id,
                "other_record_id": one.theirs.record.id,
                "score": one.evidence.score,
                "similarity": one.evidence.similarity,
                "reason": study.decisions[one.ours.seq - 1].reason,
                "remedy": one.advice,
                "setting": one.setting and as_toml(*one.setting),
                "slice": study.dataset.slices.get(one.ours.record.id),
                "compared_text": study.kind.whole_text(one.ours.record),
                "other_text": study.kind.whole_text(one.theirs.record),
            }
            return ours | own_fields(study.dataset, one.ours.seq, ours)

        return typed_frame(
            map(row, self._mistakes),
            text="record_id other_record_id reason remedy setting compared_text other_text",
            labels="error cause slice",
            real="score similarity",
        )

    def answer(self) -> Answer:
        wrong, missed = (sum(map(len, causes.values())) for causes in (self._false, self._missed))
        made, unknown = f"The labels show {counted(wrong, 'false merge')}", self._study.misses_unknown()
        said = [
            f"{made}. {unknown}" if unknown and not missed else f"{made}, and {counted(missed, 'repeat')} left apart."
        ]
        for name, causes in (("a false merge", self._false), ("a miss", self._missed)):
            first, second = [*map(len, causes.values()), 0, 0][:2]
            said += [f"The commonest cause of {name}: {next(iter(causes))}."] if first > second else []
        return Answer(" ".join(said), headline_tiles(self._study))

    def false_merges(self, count: int = MOST_PAIRS) -> Block:
        """By cause, the largest first, with at most `count` pairs."""
        return self._sections(self._false, count)

    def misses(self, count: int = MOST_PAIRS) -> Block:
        """By cause, the largest first, with at most `count` pairs."""
        return self._sections(self._missed, count)

    def _sections(self, causes: dict[str, list[Mistake]], count: int) -> Block:
        # The causes take turns, so that a limit leaves some of each.
        turns = sorted((at, place) for place, some in enumerate(causes.values()) for at in range(len(some)))
        shown = Counter(place for _, place in turns[:count])
        return in_sections(
            [
                Section(
                    list(map(self._pair, some[: shown[place]])),
                    len(some),
                    f"{cause[0].upper()}{cause[1:]} ({len(some):,})",
                    *_remedy(some),
                )
                for place, (cause, some) in enumerate(causes.items())
            ]
        )

    def _pair(self, one: Mistake) -> SideBySide:
        evidence, decision = one.evidence, self._study.decisions[one.ours.seq - 1]
        why = "; ".join(map(str, evidence.conflicts)) or evidence.basis or one.cause
        caption, score = f"Missed, at {score_text(evidence.score)}: {why}", evidence.score
        if one.is_false_merge:
            caption = (
                f"Wrongly {decision.reason}" if decision.reason.startswith("merged") else f"Wrong: {decision.reason}"
            )
            score = decision.match.evidence.score if decision.match else score
        return SideBySide.of(self._study.kind, one.ours.record, one.theirs.record, caption, score)

    def cause_chart(self) -> Chart:
        counts = {f"false merge: {cause}": len(some) for cause, some in self._false.items()}
        counts |= {f"miss: {cause}": len(some) for cause, some in self._missed.items()}
        largest = max(counts, key=counts.__getitem__, default=None)
        title = (
            f"{counts[largest]:,} of {len(self._mistakes):,} errors have one cause ({largest})"
            if largest
            else "There are no errors"
        )
        return count_bars(title, counts, "records")

    def slices(self) -> Table:
        return Listing.of(
            {
                "slice": name,
                "records": rates.merge_rate.total,
                "false merges": str(rates.false_merge_rate),
                "repeats merged": str(rates.merge_recall),
                "merged or linked": str(rates.surfaced_recall),
            }
            for name, rates in by_slice(self._study.scored, self._study.dataset.slices).items()
        )


def headline_tiles(study: Study) -> list[Tile]:
    false, recall = study.headline()
    tiles, measured = [Tile.of("False merges", false), Tile.of("Repeats merged", recall)], study.measured()
    if study.dataset.groups:
        return [*tiles, Tile.of("Repeats merged or linked", study.rates.surfaced_recall)]
    # The same figures as the verdict's. The rate among chosen pairs is not that among all merges.
    if measured.rate.total:
        return [
            Tile(
                "False merges",
                f"{measured.estimate:.1%}",
                f"at most {measured.bound():.1%}, of all {measured.merges:,}",
            ),
            tiles[1],
        ]
    return [Tile.of("False, among labelled pairs", false), tiles[1]]


def _by_cause(mistakes: Sequence[Mistake]) -> dict[str, list[Mistake]]:
    causes = defaultdict(list)
    for one in mistakes:
        causes[one.cause].append(one)
    return dict(sorted(causes.items(), key=lambda pair: -len(pair[1])))


def _remedy(mistakes: Sequence[Mistake]) -> tuple[str, str]:
    """The advice, and the line for dedupe-lab.toml that is aimed at the most of these."""
    thresholds = sorted(
        (one.setting[1] for one in mistakes if one.setting and one.setting[0] == "threshold"),
        reverse=not mistakes[0].is_false_merge,
    )
    rules = Counter((one.advice, one.setting) for one in mistakes if one.setting)
    if not rules:
        return f"{mistakes[0].advice}.", ""
    ((advice, setting), count), *_ = rules.most_common()
    if setting[0] == "threshold":
        # The threshold for the last of them would be extreme.
        setting = "threshold", thresholds[len(thresholds) // 2]
        count = len(thresholds) // 2 + thresholds[len(thresholds) // 2 :].count(setting[1])
    share = "them" if count == len(mistakes) else f"{count:,} of them"
    return f"{advice}. For {share}, try this in dedupe-lab.toml:", as_toml(*setting)
