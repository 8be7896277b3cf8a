"""What a random sample of merges says: of a data set's, or of a store's in an audit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dedupe_lab.core.tables import counted
from dedupe_lab.evaluation.budget import RANDOM_MERGE, Measured, Verdict
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.review.bounds import CONFIDENCE, stratified_upper_bound

SAMPLE_PROMISE = (
    "The bound is on the share of false merges among all that the policy makes on these records, and takes skipped "
    "pairs to be like the others. It says nothing of other records."
)


def on_random_merges(dataset: Dataset, founders: Sequence[int], policy_id: str) -> Measured:
    """The merges that had a label when the sample was drawn are known, and the sample stands for the others.

    Close calls are no fair sample, so they count only as known. A judge's labels may be wrong, and do not count.
    """
    ids = [record.id for record in dataset.records]
    merges = {frozenset((ids[place], ids[first])) for place, first in enumerate(founders) if ids[place] != ids[first]}
    by_people = [pair for pair in dataset.pairs if not pair.is_by_judge]
    direct = [pair for pair in by_people if pair.key in merges]
    drawn = [pair for pair in direct if (pair.sampling, pair.policy_id) == ("random", policy_id)]
    # Once there are more records, an earlier sample is of other merges.
    then = max((pair.merges or len(merges) for pair in drawn), default=len(merges))
    sample = [pair for pair in drawn if (pair.merges or len(merges)) == then]
    pool = max((pair.pool or len(merges) for pair in sample), default=len(merges) - len(direct))
    # Two members that differ mean at least one false merge in their group.
    group_of = dict(zip(ids, founders, strict=True))
    tainted = {group_of[pair.a] for pair in by_people if not pair.same and group_of[pair.a] == group_of[pair.b]}
    indirect = len(tainted - {group_of[pair.a] for pair in direct if not pair.same})
    false, false_in_sample = (sum(not pair.same for pair in some) for some in (direct, sample))
    total, unlabelled = max(len(merges), 1), len(merges) - len(direct)
    indirect = min(indirect, unlabelled)
    labelled = f"{len(direct) + indirect:,} of the {counted(len(merges), 'merge')} are labelled"
    seen = f"{labelled}, and {false + indirect:,} of those are false"
    measured = Measured(
        Rate.of_sample(false_in_sample, len(sample)),
        SAMPLE_PROMISE,
        len(sample),
        RANDOM_MERGE,
        sampled=min(1.0, pool / total),
        known_false=(false - false_in_sample + (0 if sample else indirect)) / total,
        unsampled=max(0, len(merges) - then) / total,
        merges=len(merges),
        false=false + indirect,
        unlabelled=unlabelled - indirect,
    )
    how = "about" if sample and unlabelled else "at least" if unlabelled else "exactly"
    return replace(measured, seen=f"{seen} ({how} {max(measured.estimate, measured.false / total):.1%} of all)")


def audit_verdict(row: Mapping[str, Any], budget: float, promise: str) -> Verdict:
    """From a row of a store's audit. A sample of the smaller part of the merges says too little about the store."""
    rate, size = row["false_merge_rate"] or 0.0, row["effective_sample"] or 0.0
    sample = _Audited({(1, 1): rate * size, (0, 1): (1 - rate) * size}, cap=1)
    seen = f"{row['false']:,} of {counted(row['judged'], 'audited merge')} are false (a weighted rate of {rate:.1%})"
    census = {"merges": row["covered"], "false": row["false"], "unlabelled": max(0, row["covered"] - row["judged"])}
    measured = Measured(sample, promise, row["judged"], "audited merge", seen=seen, **census)
    verdict = (
        measured if row["judged"] else replace(measured, merges=row["merges"], unlabelled=row["merges"])
    ).verdict(budget)
    if verdict.state != "within" or row["left_out"] <= row["covered"]:
        return verdict
    more = math.ceil(size * row["left_out"] / row["covered"])
    reason = f"{verdict.reason} But most merges came outside the sample; it would take about {more:,} of those."
    return replace(verdict, state="unknown", more_labels=more, reason=reason)


class _Audited(Rate):
    def bound(self, confidence: float = CONFIDENCE) -> float:
        size = sum(self.groups.values())
        return stratified_upper_bound(self.count / size, size) if size else 1.0
