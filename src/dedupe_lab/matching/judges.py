"""The judges stage: pairs in, scores and conflicts out. Judges work on a batch, and know nothing of groups or stores.

The encoder's cosine comes with each pair. The rules read every pair, a calibrated scorer weighs what they found, and
the dear ones, a verifier and the user's own judge, see only the pairs that grouping still doubts.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.model import Conflict, Evidence, Opinion
from dedupe_lab.kinds.base import Kind
from dedupe_lab.matching.items import Item, similarities
from dedupe_lab.matching.opinions import Consultant, Question
from dedupe_lab.matching.policy import Policy, Scorer, scorer_signals
from dedupe_lab.matching.tuned import rescored
from dedupe_lab.text.normalize import shorten

# How far each pair of texts agrees, from 0 to 1.
Verify = Callable[[Sequence[tuple[str, str]]], Sequence[float]]
# By the contents of two items.
RuleFindings = dict[tuple[str, str], Evidence]


class Pair(NamedTuple):
    ours: Item
    theirs: Item
    similarity: float

    @classmethod
    def of(cls, ours: Item, theirs: Item) -> "Pair":
        return cls(ours, theirs, similarities(ours.vector, [theirs.vector])[0])


class Judges:
    """Remembers its findings by the content of a pair. They hold under any threshold, scorer or verifier.

    `findings` are those of an earlier run. The new ones are added to them.
    """

    def __init__(
        self,
        kind: Kind[Any],
        open_verifier: Callable[[str], Verify],
        consultant: Consultant | None = None,
        findings: RuleFindings | None = None,
    ) -> None:
        self.kind, self._open_verifier, self._consultant = kind, open_verifier, consultant
        self._kept = findings
        self._by_rules: RuleFindings = {} if findings is None else findings
        self._agreements: dict[tuple[str, str, str], float] = {}

    def fresh(self) -> "Judges":
        """The same judges, who remember only the findings that the caller keeps."""
        return Judges(self.kind, self._open_verifier, self._consultant, self._kept)

    def score(self, pairs: Sequence[Pair], policy: Policy) -> list[Evidence]:
        if policy.rule == "cosine":
            return [Evidence(pair.similarity, pair.similarity) for pair in pairs]
        found = list(map(rescored, self.by_rules(pairs))) if policy.adapter else self.by_rules(pairs)
        return [_weighed(evidence, policy.scorer) for evidence in found] if policy.scorer else found

    def by_rules(self, pairs: Sequence[Pair]) -> list[Evidence]:
        keys = [(pair.ours.content, pair.theirs.content) for pair in pairs]
        for key, pair in zip(keys, pairs, strict=True):
            if key not in self._by_rules:
                self._by_rules[key] = self.read(*pair)
        return [self._by_rules[key] for key in keys]

    def verify(self, pairs: Sequence[Pair], model: str) -> list[float]:
        keys = [(model, pair.ours.profile.text, pair.theirs.profile.text) for pair in pairs]
        if new := [key for key in dict.fromkeys(keys) if key not in self._agreements]:
            self._agreements.update(zip(new, self._open_verifier(model)([key[1:] for key in new]), strict=True))
        return [self._agreements[key] for key in keys]

    def recall(self, pairs: Sequence[Pair]) -> list[Opinion | None]:
        assert self._consultant
        return self._consultant.recall(list(map(self._question, pairs)))

    def consult(self, pairs: Sequence[Pair]) -> tuple[list[Opinion | None], ServiceUnavailable | None]:
        assert self._consultant
        return self._consultant.ask(list(map(self._question, pairs)))

    def _question(self, pair: Pair) -> Question:
        """The user's judge reads the records as a person would, with only secrets masked."""
        ours, theirs = (self.kind.judged_text(item.record) for item in pair[:2])
        return ours, theirs

    def read(self, ours: Item, theirs: Item, similarity: float) -> Evidence:
        """What the rules find in one pair. It is not remembered."""
        if barred := _unmet_requirements(ours, theirs):
            if self.kind.relies_on_vectors:
                return Evidence(similarity, similarity, barred)
            return replace(
                self.kind.compare(ours.profile.features, theirs.profile.features, similarity), conflicts=barred
            )
        evidence = self.kind.compare(ours.profile.features, theirs.profile.features, similarity)
        hidden = self.kind.relies_on_vectors and not evidence.firm_conflict and _unread_conflict(ours, theirs)
        return replace(evidence, conflicts=(*evidence.conflicts, hidden)) if hidden else evidence


def _unmet_requirements(ours: Item, theirs: Item) -> tuple[Conflict, ...]:
    one, other = ours.required, theirs.required
    return tuple(
        Conflict(name, shorten(one.get(name) or "(none)", 80), shorten(other.get(name) or "(none)", 80))
        for name in ({**one, **other} if one != other else ())
        if one.get(name) != other.get(name)
    )


def _unread_conflict(item: Item, other: Item) -> Conflict | None:
    """The vectors say nothing about text past the model's window, so the other record must end the same way."""
    if item.profile.text.endswith(other.unread_text) and other.profile.text.endswith(item.unread_text):
        return None
    ours, theirs = item.unread_text.split(), other.unread_text.split()
    start = next((at for at, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), 0)
    here, there = (shorten(" ".join(words[start:]), 50) or "(nothing)" for words in (ours, theirs))
    return Conflict("unread text", here, there)


def _weighed(evidence: Evidence, scorer: Scorer) -> Evidence:
    """A conflict that the scorer's labels never showed it still blocks."""
    weighed = [c for c in evidence.conflicts if not c.firm and f"conflict: {c.name}" in scorer.weights]
    standing = tuple(conflict for conflict in evidence.conflicts if conflict not in weighed)
    signals = scorer_signals(evidence)
    basis = "; ".join(filter(None, ["calibrated score", evidence.basis, *(f"weighed {c}" for c in weighed)]))
    return Evidence(evidence.similarity, round(scorer.probability(signals), 6), standing, basis, signals)
