"""The candidates stage: for each record of a batch, its twin or else the earlier records worth comparing it with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.matching.archive import Archive, Member
from dedupe_lab.matching.index import SPARE, best_of
from dedupe_lab.matching.items import Item, similarities
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.twins import keys_of, text_key

_ROWS_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Shortlist:
    """Earlier records with their similarity. `exact` says why the only one needs no judge."""

    item: Item
    candidates: Sequence[tuple[Item, float]] = ()
    exact: Literal["copy", "twin"] | None = None


class CandidateSearch:
    """The archive is asked once, on construction. Members that the batch itself adds are searched exactly, so a
    shortlist is the same wherever the batches are cut."""

    def __init__(self, items: Sequence[Item], policy: Policy, archive: Archive) -> None:
        self._items, self._policy = items, policy
        self._keys = [keys_of(item) for item in items]
        wanted = {key for keys in self._keys for key in (keys.copy, *keys.filed)}
        self._filed = defaultdict(list, archive.filed_under(wanted, policy.candidates))
        self._vectors = np.array([item.vector for item in items])
        searched = [at for at in range(len(items)) if self._exact_seq(at) is None]
        nearest = archive.nearest(self._vectors[searched], policy.candidates, policy.min_similarity)
        self._nearest = dict(zip(searched, nearest, strict=True))
        self.archived = {seq for seqs in (*nearest, *self._filed.values()) for seq in seqs}
        loaded = archive.load(self.archived)
        # A text is indexed once, whoever had it first. Each record needs its own tenant's copy of a near text.
        copies = {
            text_key(items[at], loaded[seq].profile.text)
            for at, seqs in self._nearest.items()
            for seq in seqs
            if items[at].profile.is_scoped
        }
        if copies := copies - wanted:
            filed = archive.filed_under(copies, policy.candidates)
            self._filed.update(filed)
            self.archived.update(*filed.values())
            loaded = archive.load(self.archived)
        self._known = {seq: loaded[seq] for seq in self.archived} | {item.seq: item for item in items}
        self._indexed = np.zeros(len(items), dtype=bool)

    def run(self) -> tuple[list[Shortlist], list[Member]]:
        """Each record's shortlist, and the records that later batches must be compared with."""
        shortlists, members = [], []
        for start in range(0, len(self._items), _ROWS_AT_ONCE):
            stop = start + _ROWS_AT_ONCE
            for at, cosines in enumerate(self._vectors[start:stop] @ self._vectors[:stop].T, start):
                shortlists.append(self._shortlist(at, cosines[:at]))
                if _is_member(shortlists[-1], self._policy):
                    members.append(self._admit(at))
        return shortlists, members

    def _shortlist(self, at: int, batch_cosines: Vectors) -> Shortlist:
        item, policy, keys = self._items[at], self._policy, self._keys[at]
        if (seq := self._exact_seq(at)) is not None:
            twin = self._known[seq]
            exact: Literal["copy", "twin"] = "copy" if self._filed.get(keys.copy) else "twin"
            return Shortlist(item, [(twin, similarities(item.vector, [twin.vector])[0])], exact)
        if item.placeholder:
            return Shortlist(item)
        scores = np.where(self._indexed[:at], batch_cosines, np.float32(-2))
        in_batch = [c for c in best_of(scores, policy.candidates + SPARE, policy.min_similarity) if self._indexed[c]]
        near = [self._items[column].seq for column in in_batch] + self._nearest[at]
        cosines = self._cosines(item, near)
        # The sort is stable, so ties go to the oldest.
        ranked = sorted(sorted(near), key=cosines.__getitem__, reverse=True)[: policy.candidates]
        chosen = {*ranked[:1], *(seq for seq in ranked if cosines[seq] >= policy.min_similarity)}
        copies = [text_key(item, self._known[seq].profile.text) for seq in chosen if item.profile.is_scoped]
        for key in (keys.scoped_text, *keys.shared, *copies):
            chosen.update(self._filed.get(key, ())[-policy.candidates :])
        cosines |= self._cosines(item, list(chosen - cosines.keys()))
        return Shortlist(item, [(self._known[seq], cosines[seq]) for seq in sorted(chosen)])

    def _cosines(self, item: Item, seqs: list[int]) -> dict[int, float]:
        return dict(zip(seqs, similarities(item.vector, [self._known[seq].vector for seq in seqs]), strict=True))

    def _admit(self, at: int) -> Member:
        item, keys = self._items[at], self._keys[at]
        self._indexed[at] = not self._filed.get(keys.text)
        for key in keys.filed:
            self._filed[key].append(item.seq)
        return Member(item, keys.filed, bool(self._indexed[at]))

    def _exact_seq(self, at: int) -> int | None:
        keys = self._keys[at]
        if self._items[at].placeholder:
            return None
        found = self._filed.get(keys.copy) or (self._policy.rule == "guarded" and self._filed.get(keys.fingerprint))
        return found[-1] if found else None


def _is_member(shortlist: Shortlist, policy: Policy) -> bool:
    """The cosine rule compares with a group's first record alone; guarded compares with every distinct one."""
    if shortlist.exact or shortlist.item.placeholder:
        return False
    return policy.rule == "guarded" or all(cosine < policy.threshold for _, cosine in shortlist.candidates)
