"""Chooses the pairs of a data set that are worth judging, and saves the verdicts as labels."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Decision
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.tables import OneRow, Table, save_jsonl
from dedupe_lab.evaluation import manifest
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.labels import LabelReader, Pair, label_files
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.evaluation.study import Study
from dedupe_lab.review.sheets import SHEET_COLUMNS, Judged, cell, sheet_row
from dedupe_lab.text.secrets import stored_note

# This far under a possible duplicate, a pair teaches nothing.
_FAR = 0.1


@dataclass(frozen=True)
class SavedLabels(OneRow):
    """`decisions_right` is the share of a spot check's decisions that the verdicts agree with."""

    path: str
    added: int
    total: int
    decisions_right: str | None


def _sheet(study: Study, decisions: Iterable[Decision], sampling: str) -> Table:
    founders = {decision.group_id: decision.seq for decision in reversed(study.decisions)}
    rows = []
    for decision in decisions:
        closest = decision.match or decision.runner_up
        assert closest
        # A merge is judged against its group's first record, as the false-merge rate defines it.
        other = founders[decision.group_id] if decision.match and sampling != "informative" else closest.seq
        row = sheet_row(
            study.kind, study.item(decision.seq).record, study.item(other).record, sampling, study.policy.id
        )
        rows.append(row | {"decision": decision.outcome if sampling == "spot_check" else None})
    return Table.of(rows, SHEET_COLUMNS)


def informative_pairs(study: Study, count: int) -> Table:
    """The closest calls that have no label yet: merges and refusals in turn, and one for any two groups."""
    dataset = study.dataset
    labelled = {pair.key for pair in dataset.pairs}
    sides: tuple[list[tuple[float, Decision]], ...] = ([], [])
    seen = set()
    for decision in study.decisions:
        closest = decision.match or decision.runner_up
        if closest is None or closest.evidence.score == 1 or closest.record_id == decision.record_id:
            continue
        if closest.evidence.score < study.policy.link_threshold - _FAR:
            continue
        ids, groups = frozenset((decision.record_id, closest.record_id)), (decision.group_id, closest.group_id)
        if ids not in labelled and not ids <= dataset.groups.keys() and (decision.match or groups not in seen):
            seen.add(groups)
            doubt = abs(closest.evidence.score - study.policy.threshold) + 0.03 * len(closest.evidence.conflicts)
            sides[bool(decision.match)].append((doubt, decision))
    ranked = [(rank, d) for side in sides for rank, (_, d) in enumerate(sorted(side, key=lambda pair: pair[0]))]
    return _sheet(study, [decision for _, decision in sorted(ranked, key=lambda pair: pair[0])[:count]], "informative")


def random_merges(study: Study, count: int) -> Table:
    """A seeded sample of the policy's merges, among records that no fitting pair has used."""
    pairs = study.dataset.pairs
    fitted = {record_id for pair in pairs if pair.sampling != "random" for record_id in pair.key}
    judged = {pair.a for pair in pairs if pair.policy_id == study.policy.id}
    founders = {decision.group_id: decision.record_id for decision in reversed(study.decisions)}
    merges = [d for d in study.decisions if d.match and founders[d.group_id] != d.record_id]
    random.Random(study.seed).shuffle(merges)
    fresh = [d for d in merges if d.record_id not in judged and fitted.isdisjoint((d.record_id, founders[d.group_id]))]
    if not fresh:
        raise InputError(
            f"none of this policy's {len(merges):,} merges is left to draw: each has a label, or a record "
            "that was used "
            "for tuning. A bound needs more records"
        )
    return _sheet(study, fresh[:count], "random")


def spot_check(study: Study, count: int = 50) -> Table:
    """A seeded sample of all decisions. A new group is shown beside the closest record that it was kept from."""
    compared = [decision for decision in study.decisions if decision.match or decision.runner_up]
    return _sheet(study, random.Random(study.seed).sample(compared, min(count, len(compared))), "spot_check")


def spot_check_accuracy(judged: Iterable[Judged]) -> Rate:
    return Rate.of((where, same == (row["decision"] == "merged")) for where, row, same in judged if row.get("decision"))


def save_verdicts(dataset: Dataset, judged: Sequence[Judged], actor: str) -> SavedLabels:
    """Write the next version of the pairs: the earlier ones, and these. A pair judged again takes its new verdict."""
    folder = dataset.label_folder
    if folder is None:
        raise InputError("labels are saved beside a data set's files, and these records came from no file")
    if not judged:
        raise InputError("no row has a verdict; write same or different in the verdict column")
    new = [
        (
            where,
            Pair(
                cell(row, "a"),
                cell(row, "b"),
                same,
                stored_note(cell(row, "notes")) or "",
                *_drawn(row),
                labelled_by=actor,
            ),
        )
        for where, row, same in judged
    ]
    version, latest = label_files(folder).get("pairs", (0, None))
    reader = LabelReader({record.id for record in dataset.records})
    keys = {pair.key for _, pair in new}
    earlier = [placed for placed in reader.pairs(latest, "utf-8-sig") if placed[1].key not in keys] if latest else []
    pairs = reader.consistent([*earlier, *new], dataset.groups)
    reader.finish()
    path = folder / f"eval_pairs_v{version + 1}.jsonl"
    save_jsonl((pair.row() for pair in pairs), path, Writer("labels", keeps_receipts=False))
    manifest.register(path)
    accuracy = spot_check_accuracy(judged)
    return SavedLabels(str(path), len(keys), len(pairs), str(accuracy) if accuracy.total else None)


def _drawn(row: Mapping[str, Any]) -> tuple[str, str | None]:
    return cell(row, "sampling") or "imported", cell(row, "policy_id") or None
