"""The candidates stage: for each record of a batch, its twin or else the earlier records worth comparing it with."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np

from dedupe_lab.matching.archive import Archive, Member
from dedupe_lab.matching.exact import SLACK, Labelled, exact_search
from dedupe_lab.matching.items import Item, similarities, similarities_of_each
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.twins import keys_of, text_key

Exact = Literal["copy", "twin"]


@dataclass(frozen=True, slots=True)
class Shortlist:
    """Earlier records with their similarity. `exact` says why the only one needs no judge."""

    item: Item
    candidates: Sequence[tuple[Item, float]] = ()
    exact: Exact | None = None


class CandidateSearch:
    """The archive is asked once, on construction. Members that the batch itself adds are searched exactly, so a
    shortlist is the same wherever the batches are cut."""

    def __init__(self, items: Sequence[Item], policy: Policy, archive: Archive) -> None:
        self._items, self._policy = items, policy
        self._keys = [keys_of(item) for item in items]
        wanted = {key for keys in self._keys for key in (keys.copy, *keys.filed)}
        self._filed = archive.filed_under(wanted, policy.candidates)
        # The places in the batch of the members that it adds, by key.
        self._added: defaultdict[int, list[int]] = defaultdict(list)
        self._vectors = np.array([item.vector for item in items])
        searched = [at for at, item in enumerate(items) if not (item.placeholder or self._exact(at))]
        nearest = archive.nearest(self._vectors[searched], policy.candidates, policy.min_similarity)
        self._nearest = dict(zip(searched, nearest, strict=True))
        seqs = {seq for some in (*nearest, *self._filed.values()) for seq in some}
        loaded = archive.load(seqs)
        # A text is indexed once, whoever had it first. Each record needs its own tenant's copy of a near text.
        copies = {
            text_key(items[at], loaded[seq].profile.text)
            for at, near in self._nearest.items()
            if items[at].profile.is_scoped
            for seq in near
        }
        if copies := copies - wanted:
            filed = archive.filed_under(copies, policy.candidates)
            self._filed.update(filed)
            seqs.update(*filed.values())
            loaded = archive.load(seqs)
        self.archived = {seq: loaded[seq] for seq in seqs}
        self._known = self.archived | {item.seq: item for item in items}
        self._indexed = np.zeros(len(items), dtype=bool)

    def run(self, within_batch: bool = True) -> tuple[list[Shortlist], list[Member]]:
        """Each record's shortlist, and the records that later batches must be compared with.

        Unless `within_batch`, the records are compared with the archive alone.
        """
        shortlists: dict[int, Shortlist] = {}
        searched, members = [], []
        for at, item in enumerate(self._items):
            if item.placeholder:
                shortlists[at] = Shortlist(item)
            elif found := self._exact(at):
                twin = self._known[found[0]]
                shortlists[at] = Shortlist(item, [(twin, similarities(item.vector, [twin.vector])[0])], found[1])
            else:
                searched.append(at)
                if within_batch and self._is_member(at):
                    members.append(self._admit(at))
        near = [own + self._nearest[at] for at, own in zip(searched, self._nearest_in_batch(searched), strict=True)]
        cosines = similarities_of_each(self._vectors[searched], [self._vectors_of(seqs) for seqs in near])
        for at, seqs, own in zip(searched, near, cosines, strict=True):
            shortlists[at] = self._shortlist(at, dict(zip(seqs, own, strict=True)))
        return [shortlists[at] for at in range(len(self._items))], members

    def _nearest_in_batch(self, places: list[int]) -> list[list[int]]:
        seqs = [item.seq for item, is_indexed in zip(self._items, self._indexed, strict=True) if is_indexed]
        before = list(accumulate(self._indexed.tolist(), initial=0))
        count, vectors = self._policy.candidates, self._vectors
        found = exact_search(
            vectors[places], Labelled().plus(seqs, vectors[self._indexed]), count, [before[at] for at in places]
        )
        return found.best(count, self._policy.min_similarity)

    def _shortlist(self, at: int, cosines: dict[int, float]) -> Shortlist:
        item, policy, keys = self._items[at], self._policy, self._keys[at]
        # The sort is stable, so ties go to the oldest.
        ranked = sorted(sorted(cosines), key=cosines.__getitem__, reverse=True)[: policy.candidates]
        chosen = {*ranked[:1], *[seq for seq in ranked if cosines[seq] >= policy.min_similarity]}
        copies = [text_key(item, self._known[seq].profile.text) for seq in chosen] if item.profile.is_scoped else []
        for key in (keys.scoped_text, *keys.shared, *copies):
            chosen.update(self._under(key, at))
        if others := list(chosen - cosines.keys()):
            cosines |= zip(others, similarities(item.vector, self._vectors_of(others)), strict=True)
        return Shortlist(item, [(self._known[seq], cosines[seq]) for seq in sorted(chosen)])

    def _vectors_of(self, seqs: Iterable[int]) -> list[np.ndarray]:
        return [self._known[seq].vector for seq in seqs]

    def _under(self, key: int, at: int) -> list[int]:
        """The latest members under a key, as the record at this place finds them."""
        count, added = self._policy.candidates, self._added.get(key, ())
        if not (before := bisect_left(added, at)):
            return self._filed.get(key, [])
        own = [self._items[place].seq for place in added[max(0, before - count) : before]]
        return [*self._filed.get(key, ()), *own][-count:]

    def _exact(self, at: int) -> tuple[int, Exact] | None:
        keys = self._keys[at]
        if found := self._filed.get(keys.copy):
            return found[-1], "copy"
        twins = self._under(keys.fingerprint, at) if self._policy.rule == "guarded" else None
        return (twins[-1], "twin") if twins else None

    def _is_member(self, at: int) -> bool:
        """The cosine rule compares with a group's first record alone; guarded compares with every distinct one."""
        if self._policy.rule == "guarded":
            return True
        vector, threshold = self._vectors[at], self._policy.threshold
        close = np.flatnonzero((self._vectors[:at] @ vector >= threshold - SLACK) & self._indexed[:at])
        archived = self._vectors_of([*self._nearest[at], *self._under(self._keys[at].text, at)])
        return all(cosine < threshold for cosine in similarities(vector, [*self._vectors[close], *archived]))

    def _admit(self, at: int) -> Member:
        keys = self._keys[at]
        self._indexed[at] = is_indexed = not self._under(keys.text, at)
        for key in keys.filed:
            self._added[key].append(at)
        return Member(self._items[at], keys.filed, is_indexed)
