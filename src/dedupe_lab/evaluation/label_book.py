"""Saves verdicts as the next version of a data set's pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.tables import OneRow, save_jsonl
from dedupe_lab.evaluation import manifest
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.labels import LabelReader, Pair, how_drawn, label_files
from dedupe_lab.evaluation.spot_check import is_drawn_from, spot_check_accuracy
from dedupe_lab.review.sheets import Judged, cell
from dedupe_lab.text.secrets import stored_note

Key = frozenset[str]


@dataclass(frozen=True)
class SavedLabels(OneRow):
    """`decisions_right` is the share of a spot check's decisions that the verdicts agree with."""

    path: str
    added: int
    total: int
    decisions_right: str | None
    withdrawn: int = 0
    by_judge: int = 0


class LabelBook:
    """One sitting. Its saves go into one new version, which holds the earlier labels too."""

    def __init__(self, dataset: Dataset, actor: str) -> None:
        self._dataset, self._actor = dataset, actor
        self._written: tuple[Path, bytes] | None = None
        self._replaced: dict[Key, Pair] = {}

    def save(self, judged: Sequence[Judged]) -> SavedLabels:
        """A pair that is judged again takes its new verdict, but a judge's never takes the place of a person's."""
        dataset, folder = self._dataset, self._dataset.label_folder
        if folder is None:
            raise InputError("labels are saved beside a data set's files, and these records came from no file")
        if not judged:
            raise InputError("no row has a verdict; write same or different in the verdict column")
        version, latest = label_files(folder).get("pairs", (0, None))
        reader = LabelReader(
            {record.id for record in dataset.records}, {one.record_id or "" for one in dataset.rejects}
        )
        earlier = list(reader.pairs(latest, "utf-8-sig")) if latest else []
        known = {pair.key: pair for _, pair in earlier}
        withdrawn = {frozenset((cell(row, "a"), cell(row, "b"))) for _, row, same in judged if same is None}
        given = [(where, self._pair(where, row, same)) for where, row, same in judged if same is not None]
        new = [
            (where, one)
            for where, one in given
            if not (one.is_by_judge and one.key in known and not known[one.key].is_by_judge)
        ]
        # Withdrawing a verdict of this sitting brings back the one that it replaced.
        restored = [("earlier", self._replaced[key]) for key in withdrawn & self._replaced.keys()]
        changed = withdrawn | {pair.key for _, pair in new}
        pairs = reader.consistent(
            [*(one for one in earlier if one[1].key not in changed), *restored, *new], dataset.groups
        )
        reader.finish()
        if not is_drawn_from(dataset, judged):
            raise InputError(f"the sheet's texts are not those of {dataset.name}; it was drawn from another data set")
        is_ours = latest is not None and self._written == (latest, latest.read_bytes())
        path = latest if latest and is_ours else folder / f"eval_pairs_v{version + 1}.jsonl"
        save_jsonl((pair.row() for pair in pairs), path, Writer("labels", force=is_ours, keeps_receipts=False))
        self._written = path, path.read_bytes()
        self._replaced |= {key: known[key] for key in (changed - withdrawn) & known.keys() - self._replaced.keys()}
        manifest.register(path)
        accuracy, by_judge = spot_check_accuracy(judged), sum(pair.is_by_judge for _, pair in new)
        right = str(accuracy) if accuracy.total else None
        return SavedLabels(
            str(path), len(changed - withdrawn), len(pairs), right, len(withdrawn & known.keys()), by_judge
        )

    def _pair(self, where: str, row: Mapping[str, Any], same: bool) -> Pair:
        notes, by = stored_note(cell(row, "notes")) or "", cell(row, "labelled_by") or self._actor
        return Pair(cell(row, "a"), cell(row, "b"), same, notes, labelled_by=by, **how_drawn(where, row))
