"""A seeded sheet of all sorts of decisions, and how many of them a person agrees with."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.labelling import sheet_of
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.evaluation.study import Study
from dedupe_lab.review.sheets import Judged, cell, cell_text, read_verdicts, sheet_writer
from dedupe_lab.text.normalize import slug

# An earlier release's sheets held less of each text.
_COMPARED = 60


def spot_check(study: Study, path: Path, count: int) -> str:
    """Write the sheet or, if it is there and has verdicts, read them back. A person's work is never overwritten."""
    writer = sheet_writer("spot check", False, study.dataset.files, study.settings)
    try:
        judged = list(read_verdicts(path, ("a", "b"))) if path.exists() else []
        if not judged:
            writer.check(path)
    except InputError as error:
        return f"The sheet is left as it is: {str(error).partition(';')[0]}. Move it away to get a new one."
    if not is_drawn_from(study.dataset, judged):
        return f"{path.name} holds verdicts on another data set. Move it away to get a sheet for this one."
    if any(row.get("policy_id") != study.policy.id for _, row, _ in judged):
        return f"{path.name} holds verdicts on another policy's decisions. Move it away to get a sheet for this one."
    if judged:
        return f"By the {len(judged)} verdicts in {path.name}, {spot_check_accuracy(judged)} of decisions are right."
    # A new group is shown beside the closest record that it was kept from.
    compared = [decision for decision in study.decisions if decision.match or decision.runner_up]
    sheet = sheet_of(study, random.Random(study.seed).sample(compared, min(count, len(compared))), "spot_check")
    sheet.save_csv(path, writer)
    return (
        f"{path.name} holds {len(sheet)} random decisions. Write same or different in its verdict column, and run "
        "this again."
    )


def spot_check_accuracy(judged: Iterable[Judged]) -> Rate:
    decided = ((row["decision"], same) for _, row, same in judged if row.get("decision") and same is not None)
    agreed = [same == (decision == "merged") for decision, same in decided]
    return Rate.of_sample(sum(agreed), len(agreed))


def is_drawn_from(dataset: Dataset, judged: Sequence[Judged]) -> bool:
    """Two data sets can share their ids, so the texts tell. A spreadsheet may have changed a few of those."""
    records = {record.id: record for record in dataset.records}
    shown = [
        (cell(row, side), cell(row, f"text_{side}")) for _, row, _ in judged for side in "ab" if f"text_{side}" in row
    ]
    agreeing = sum(
        id_ in records and slug(cell_text(dataset.kind, records[id_])).startswith(slug(text)[:_COMPARED])
        for id_, text in shown
    )
    return 2 * agreeing >= len(shown)
