"""Scores decisions against labels. A group stands for the true group of its first record."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from dedupe_lab.core.model import Decision
from dedupe_lab.evaluation.labels import Pair
from dedupe_lab.evaluation.rates import Rate, Trial

Verdict = Literal["right", "false", "linked", "missed", "first"]


class Scored(NamedTuple):
    """`other` is the first record of the group joined or, for a miss, the latest earlier record of its true group."""

    decision: Decision
    true_group: str
    verdict: Verdict
    repeats: bool
    other: int | None

    @property
    def merged(self) -> bool:
        return self.verdict in ("right", "false")

    @property
    def correct(self) -> bool:
        return self.verdict in ("right", "first")


def score_decisions(decisions: Iterable[Decision], truth: Mapping[str, str]) -> list[Scored]:
    """Unlabelled records are left out. Labelled groups are taken as whole, so joining an unlabelled record is false."""
    founders: dict[str, Decision] = {}
    latest: dict[str, int] = {}
    scored = []
    for decision in decisions:
        founder = founders.setdefault(decision.group_id, decision)
        if (actual := truth.get(decision.record_id)) is None:
            continue
        verdict: Verdict
        if founder is not decision:
            verdict, other = "right" if truth.get(founder.record_id) == actual else "false", founder.seq
        elif actual in latest:
            linked = any(truth.get(founders[link.group_id].record_id) == actual for link in decision.links)
            verdict, other = "linked" if linked else "missed", latest[actual]
        else:
            verdict, other = "first", 0
        scored.append(Scored(decision, actual, verdict, actual in latest, other or None))
        latest[actual] = decision.seq
    return scored


def merge_trials(scored: Iterable[Scored]) -> list[Trial]:
    """For each merge, whether it was false."""
    return [(one.true_group, one.verdict == "false") for one in scored if one.merged]


def recall_trials(scored: Iterable[Scored]) -> list[Trial]:
    """For each repeat, whether it was merged rightly."""
    return [(one.true_group, one.verdict == "right") for one in scored if one.repeats]


class _Rates:
    def figures(self) -> dict[str, Any]:
        named = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        return {key: value for name, rate in named.items() for key, value in rate.figures(name).items()}


@dataclass(frozen=True)
class MergeRates(_Rates):
    """
    false_merge_rate = merges into another true group / all merges
    merge_recall = right merges / records that repeat an earlier one
    surfaced_recall = (right merges + records with a right link) / records that repeat an earlier one
    link_precision = records with a right link / all links shown
    merge_rate = merges / records; the queue shrinks 1 / (1 - merge_rate) times
    """

    false_merge_rate: Rate
    merge_recall: Rate
    surfaced_recall: Rate
    link_precision: Rate
    merge_rate: Rate

    @classmethod
    def of(cls, scored: Sequence[Scored]) -> "MergeRates":
        repeats = [one for one in scored if one.repeats]
        links = ((one, place) for one in scored for place in range(len(one.decision.links)))
        return cls(
            Rate.of(merge_trials(scored)),
            Rate.of(recall_trials(scored)),
            Rate.of((one.true_group, one.verdict in ("right", "linked")) for one in repeats),
            Rate.of((one.true_group, one.verdict == "linked" and place == 0) for one, place in links),
            Rate.of((one.true_group, one.merged) for one in scored),
        )

    def figures(self) -> dict[str, Any]:
        rate = self.merge_rate
        times = [
            None if share is None or share >= 1 else 1 / (1 - share) for share in (rate.value, rate.low, rate.high)
        ]
        return super().figures() | {"queue_reduction": times[0], "queue_reduction_interval": times[1:]}


def by_slice(scored: Iterable[Scored], slices: Mapping[str, str]) -> dict[str, MergeRates]:
    sliced = defaultdict(list)
    for one in scored:
        if one.decision.record_id in slices:
            sliced[slices[one.decision.record_id]].append(one)
    return {name: MergeRates.of(sliced[name]) for name in sorted(sliced)}


@dataclass(frozen=True)
class PairRates(_Rates):
    """A pair counts as merged when the replay puts both records in one group.

    precision = dup pairs merged / pairs merged
    recall = dup pairs merged / dup pairs
    false_positive_rate = not_dup pairs merged / not_dup pairs
    """

    precision: Rate
    recall: Rate
    false_positive_rate: Rate

    @classmethod
    def of(cls, decisions: Iterable[Decision], pairs: Sequence[Pair]) -> "PairRates":
        group_of = {decision.record_id: decision.group_id for decision in decisions}
        judged = [(group_of[pair.a], pair.same, group_of[pair.a] == group_of[pair.b]) for pair in pairs]
        return cls(
            Rate.of((group, same) for group, same, merged in judged if merged),
            Rate.of((group, merged) for group, same, merged in judged if same),
            Rate.of((group, merged) for group, same, merged in judged if not same),
        )

    @property
    def false_merge_rate(self) -> Rate:
        return self.precision.opposite()
