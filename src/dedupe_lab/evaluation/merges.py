"""Scores decisions against labels. A group stands for the true group of its first record."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

import numpy as np

from dedupe_lab.core.model import Decision
from dedupe_lab.evaluation.labels import Pair
from dedupe_lab.evaluation.rates import Rate, clusters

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
        true_groups = np.unique([one.true_group for one in scored], return_inverse=True)[1]
        groups = np.unique([one.decision.group_id for one in scored], return_inverse=True)[1]
        placed = list(zip(clusters(true_groups, groups), scored, strict=True))
        repeats = [(unit, one.verdict) for unit, one in placed if one.repeats]
        links = ((unit, one, place) for unit, one in placed for place in range(len(one.decision.links)))
        return cls(
            Rate.of((unit, one.verdict == "false") for unit, one in placed if one.merged),
            Rate.of((unit, verdict == "right") for unit, verdict in repeats),
            Rate.of((unit, verdict in ("right", "linked")) for unit, verdict in repeats),
            Rate.of((unit, one.verdict == "linked" and place == 0) for unit, one, place in links),
            Rate.of((unit, one.merged) for unit, one in placed),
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
        fair = [one for one, pair in zip(judged, pairs, strict=True) if not pair.was_drawn_as_a_merge]
        return cls(
            Rate.of((group, same) for group, same, merged in judged if merged),
            Rate.of((group, merged) for group, same, merged in fair if same),
            Rate.of((group, merged) for group, same, merged in fair if not same),
        )

    @property
    def false_merge_rate(self) -> Rate:
        return self.precision.opposite()
