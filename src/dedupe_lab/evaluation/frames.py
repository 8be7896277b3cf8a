"""Results as pandas frames whose columns have the same types whether or not they have rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dedupe_lab.core.model import Decision
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.merges import Scored

if TYPE_CHECKING:
    import pandas

_TYPES = {"text": "string", "labels": "category", "whole": "Int64", "real": "float64", "flags": "boolean"}


def typed_frame(rows: Iterable[Mapping[str, Any]], **names_by_type: str) -> "pandas.DataFrame":
    """Each keyword is text, labels, whole, real or flags, and names columns. Other columns keep an inferred type."""
    import pandas

    types = {name: _TYPES[kind] for kind, names in names_by_type.items() for name in names.split()}
    listed = list(rows)
    columns = dict.fromkeys([*(name for row in listed for name in row), *types])
    return pandas.DataFrame(listed, columns=list(columns)).astype(types)


def own_fields(dataset: Dataset, seq: int, taken: Iterable[str]) -> dict[str, Any]:
    """A record's short fields and metadata, to cut the results by. One whose name is taken gets `record_` before it."""
    record, names = dataset.records[seq - 1], set(taken)
    values = {**record.metadata, **record.fields}
    scalars = {name: value for name, value in values.items() if not isinstance(value, list | dict) and name != "log"}
    return {f"record_{name}" if name in names else name: value for name, value in scalars.items()}


def decisions_frame(dataset: Dataset, decisions: Sequence[Decision], scored: Sequence[Scored]) -> "pandas.DataFrame":
    verdicts = {one.decision.seq: one.verdict for one in scored}
    sizes = Counter(decision.group_id for decision in decisions)

    def row(decision: Decision) -> dict[str, Any]:
        ours = decision.row() | {
            "group_size": sizes[decision.group_id],
            "true_group": dataset.groups.get(decision.record_id),
            "verdict": verdicts.get(decision.seq),
            "slice": dataset.slices.get(decision.record_id),
        }
        return ours | own_fields(dataset, decision.seq, ours)

    return typed_frame(
        map(row, decisions),
        text="record_id group_id matched_record_id reason true_group",
        labels="outcome verdict slice",
        whole="revision group_size",
        real="similarity score",
    )
