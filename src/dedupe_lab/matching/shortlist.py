"""Finds, for each record of a batch, the earlier records worth comparing it with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedupe_lab.matching.archive import Archive, Member
from dedupe_lab.matching.index import SPARE, best_of
from dedupe_lab.matching.items import Item, keys_of, similarities
from dedupe_lab.matching.policy import Policy


@dataclass(frozen=True, slots=True)
class Shortlist:
    """Earlier records with their similarity. `exact` says why the only one needs no comparing."""

    candidates: Sequence[tuple[Item, float]] = ()
    exact: Literal["copy", "fingerprint"] | None = None


class BatchShortlister:
    """The archive is asked once a batch. Members that the batch itself adds are searched exactly, so a shortlist is
    the same wherever the batches are cut."""

    def __init__(self, items: Sequence[Item], policy: Policy, archive: Archive) -> None:
        self._items, self._policy = items, policy
        self._keys = [keys_of(item) for item in items]
        wanted = {key for keys in self._keys for key in (keys.copy, *keys.filed)}
        self._filed = defaultdict(list, archive.filed_under(wanted, policy.candidates))
        self._vectors = np.array([item.vector for item in items])
        searched = [at for at in range(len(items)) if self._exact_seq(at) is None]
        nearest = archive.nearest(self._vectors[searched], policy.candidates, policy.min_similarity)
        self._nearest = dict(zip(searched, nearest, strict=True))
        proposed = {seq for seqs in nearest for seq in seqs}
        proposed.update(seq for seqs in self._filed.values() for seq in seqs)
        archived, self.grouping = archive.load(proposed)
        self._known = {seq: archived[seq] for seq in proposed} | {item.seq: item for item in items}
        self._scores = self._vectors[searched] @ self._vectors.T
        self._row_of = {at: row for row, at in enumerate(searched)}
        self._indexed = np.zeros(len(items), dtype=bool)
        self.new_members: list[Member] = []

    def shortlist(self, at: int) -> Shortlist:
        item, policy, keys = self._items[at], self._policy, self._keys[at]
        if (seq := self._exact_seq(at)) is not None:
            twin = self._known[seq]
            exact: Literal["copy", "fingerprint"] = "copy" if self._filed.get(keys.copy) else "fingerprint"
            return Shortlist([(twin, similarities(item.vector, [twin.vector])[0])], exact)
        if item.placeholder:
            return Shortlist()
        scores = np.where(self._indexed[:at], self._scores[self._row_of[at], :at], np.float32(-2))
        in_batch = [c for c in best_of(scores, policy.candidates + SPARE, policy.min_similarity) if self._indexed[c]]
        near = [self._items[column].seq for column in in_batch] + self._nearest[at]
        filed = [seq for key in (keys.text, *keys.shared) for seq in self._filed.get(key, ())[-policy.candidates :]]
        seqs = list({*near, *filed})
        cosines = dict(zip(seqs, similarities(item.vector, [self._known[seq].vector for seq in seqs]), strict=True))
        # The sort is stable, so ties go to the oldest.
        ranked = sorted(sorted(near), key=cosines.__getitem__, reverse=True)[: policy.candidates]
        chosen = {*ranked[:1], *(seq for seq in ranked if cosines[seq] >= policy.min_similarity), *filed}
        return Shortlist([(self._known[seq], cosines[seq]) for seq in sorted(chosen)])

    def admit(self, at: int) -> None:
        """Let later records be compared with this one."""
        item, keys = self._items[at], self._keys[at]
        self._indexed[at] = not self._filed.get(keys.text)
        self.new_members.append(Member(item, keys.filed, bool(self._indexed[at])))
        for key in keys.filed:
            self._filed[key].append(item.seq)

    def _exact_seq(self, at: int) -> int | None:
        keys = self._keys[at]
        if self._items[at].placeholder:
            return None
        found = self._filed.get(keys.copy) or (self._policy.rule == "guarded" and self._filed.get(keys.fingerprint))
        return found[-1] if found else None
