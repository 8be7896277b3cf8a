"""Turns labels into batches of look-alike texts, which is where an encoder has something to learn."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.items import Item

TEXTS_PER_LESSON = 64
_TEXTS_PER_ISSUE = 4
_ISSUES_PER_FAMILY = 4
ANCHORS_PER_LESSON = 10


@dataclass(frozen=True)
class Lesson:
    """One step's texts. A pair that is neither `same` nor `different` is unknown, and teaches nothing.

    `anchors` are other texts, whose vectors should stay near `anchor_vectors`.
    """

    texts: Sequence[str]
    same: NDArray[np.bool_]
    different: NDArray[np.bool_]
    anchors: Sequence[str]
    anchor_vectors: NDArray[np.float32]


class LabelledRecords:
    """The records of some true groups or, with pairs alone, of some chains of dup labels. Call each an issue."""

    def __init__(self, study: Study, record_ids: Collection[str]) -> None:
        self._unit_of = study.unit_of
        self._has_groups = bool(study.dataset.groups)
        # Twins merge without the encoder, and a thousand of them would drown the rest.
        distinct: dict[str, dict[str, Item]] = defaultdict(dict)
        for record_id in sorted(record_ids):
            item = study.item_named[record_id]
            if not item.placeholder:
                distinct[self._unit_of[record_id]].setdefault(item.profile.text, item)
        self._issues = {unit: list(items.values()) for unit, items in distinct.items()}
        self._rivals: dict[str, set[str]] = defaultdict(set)
        for pair in study.dataset.pairs:
            one, other = self._unit_of.get(pair.a, ""), self._unit_of.get(pair.b, "")
            if not pair.same and one in self._issues and other in self._issues:
                self._rivals[one].add(other)
                self._rivals[other].add(one)
        self._anchors = [item for item in study.replayer.items if item.record.id not in self._unit_of]

    @property
    def texts(self) -> int:
        return sum(map(len, self._issues.values()))

    @property
    def has_rewordings(self) -> bool:
        return any(len(items) > 1 for items in self._issues.values())

    @property
    def has_rivals(self) -> bool:
        return len(self._issues) > 1 if self._has_groups else bool(self._rivals)

    def lessons(self, seed: int) -> Iterator[Lesson]:
        """Without end. Each takes a few issues that have something to teach, and those most like them."""
        random, units = Random(seed), list(self._issues)
        centres = np.array([np.mean([item.vector for item in self._issues[unit]], axis=0) for unit in units])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        telling = [at for at, unit in enumerate(units) if len(self._issues[unit]) > 1 or unit in self._rivals]
        while True:
            chosen: dict[str, list[Item]] = {}
            for at in random.sample(telling, min(len(telling), TEXTS_PER_LESSON)):
                nearest = [units[near] for near in np.argsort(-(centres @ centres[at]))[:_ISSUES_PER_FAMILY]]
                family = [units[at], *sorted(self._rivals.get(units[at], ())), *nearest * self._has_groups]
                for unit in list(dict.fromkeys(family))[:_ISSUES_PER_FAMILY]:
                    items = self._issues[unit]
                    chosen.setdefault(unit, random.sample(items, min(len(items), _TEXTS_PER_ISSUE)))
                if sum(map(len, chosen.values())) > TEXTS_PER_LESSON - _TEXTS_PER_ISSUE:
                    break
            yield self._lesson(chosen, random.sample(self._anchors, min(len(self._anchors), ANCHORS_PER_LESSON)))

    def _lesson(self, chosen: dict[str, list[Item]], anchors: Sequence[Item]) -> Lesson:
        units = [unit for unit, items in chosen.items() for _ in items]
        same = np.array([[one == other for other in units] for one in units])
        rivals = np.array([[other in self._rivals.get(one, ()) for other in units] for one in units])
        return Lesson(
            [item.profile.text for item in chain.from_iterable(chosen.values())],
            same,
            ~same if self._has_groups else rivals,
            [item.profile.text for item in anchors],
            np.array([item.vector for item in anchors]),
        )
