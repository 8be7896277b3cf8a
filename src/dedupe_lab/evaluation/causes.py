"""Why each wrong decision was made, and the rule or setting that would mend it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from dedupe_lab.core.model import Evidence
from dedupe_lab.evaluation.study import Study
from dedupe_lab.kinds.fields import field_text
from dedupe_lab.matching.items import Item
from dedupe_lab.text.alignment import differing_spans
from dedupe_lab.text.secrets import is_secret_field

# A setting's name, and the value to give it or to add to it.
Setting = tuple[str, Any]
ItemPair = tuple[Item, Item]

# A rule that would also part more than this share of the right merges is no remedy.
_MOST_HARM = 0.1
_FEWEST_RIGHT = 5
_SHORTEST_NAME = 4
_NEAR_COPY = 0.8
_TOKEN = re.compile(r"\w(?:[\w.:/-]*\w)?")
_JUDGE = "Ask a judge about the close calls"


@dataclass(frozen=True)
class Mistake:
    """A false merge of `ours` into the group of `theirs`, or else a missed repeat of `theirs`."""

    ours: Item
    theirs: Item
    is_false_merge: bool
    evidence: Evidence
    cause: str
    advice: str
    setting: Setting | None = None


def find_mistakes(study: Study, only: Callable[[str], bool] = bool) -> list[Mistake]:
    """`only` picks the records whose labels may be looked at."""
    judged = [one for one in _judged_pairs(study) if only(one[0][0].record.id)]
    explainer = _Explainer(study, [pair for pair, is_merged, is_right in judged if is_merged and is_right])
    return [
        explainer.false_merge(pair) if is_merged else explainer.miss(pair)
        for pair, is_merged, is_right in judged
        if not is_right
    ]


def _judged_pairs(study: Study) -> Iterator[tuple[ItemPair, bool, bool]]:
    """The later record and the earlier, whether they are together, and whether that is right."""
    if study.dataset.groups:
        for one in (one for one in study.scored if one.other):
            yield (study.item(one.decision.seq), study.item(one.other or 0)), one.merged, one.correct
        return
    group_of = {decision.record_id: decision.group_id for decision in study.decisions}
    for pair in study.dataset.pairs:
        earlier, later = sorted((study.item_named[pair.a], study.item_named[pair.b]), key=lambda item: item.seq)
        is_merged = group_of[pair.a] == group_of[pair.b]
        yield (later, earlier), is_merged, is_merged == pair.same


class _Explainer:
    def __init__(self, study: Study, right: Sequence[ItemPair]) -> None:
        self._study, self._right, self._kind = study, right, study.kind
        self._takes_rules = study.policy.rule == "guarded"
        self._is_harmless = cache(self._parts_few_right_merges)

    def false_merge(self, pair: ItemPair) -> Mistake:
        decision, evidence = self._study.decisions[pair[0].seq - 1], self._study.evidence(*pair)

        def because(cause: str, advice: str, setting: Setting | None = None) -> Mistake:
            return Mistake(*pair, True, evidence, cause, advice, setting)

        if not self._takes_rules:
            return because("close vectors, with nothing to object", "Let conflicts block merges", ("policy", "guarded"))
        for name in self._differing_fields(pair):
            if self._is_harmless(rule := ("equal_fields", name)):
                return because(f"their {name} differs", "Require the field to be equal", rule)
        for pattern, _ in self._differing_values(pair):
            if self._is_harmless(rule := ("deciding_patterns", pattern)):
                return because("a value that differs was ignored", "Make the value decide", rule)
        if pair[0].profile.fingerprint == pair[1].profile.fingerprint:
            advice = "No threshold parts these. Check the labels, or name what differs in equal_fields"
            return because("the same in all that is compared", f"{advice} or deciding_patterns")
        score = decision.match.evidence.score if decision.match else evidence.score
        stricter = ("threshold", math.floor(score * 100 + 1) / 100) if score < 0.99 else None
        if decision.match and decision.match.seq != pair[1].seq and evidence.score < self._study.policy.threshold:
            return because(
                "drawn in by another member of the group", "Raise the threshold" if stricter else _JUDGE, stricter
            )
        if self._kind.relies_on_vectors and evidence.signals.get("same word order", 0) >= _NEAR_COPY:
            advice = "If a program wrote these, let only twins merge"
            return because("near copies, in which a few words decide", advice, ("text_style", "machine"))
        return because(
            "look-alikes that score over the threshold", "Raise the threshold" if stricter else _JUDGE, stricter
        )

    def miss(self, pair: ItemPair) -> Mistake:
        evidence, policy = self._study.evidence(*pair), self._study.policy

        def because(cause: str, advice: str, setting: Setting | None = None) -> Mistake:
            return Mistake(*pair, False, evidence, cause, advice, setting)

        conflict = evidence.firm_conflict or next(iter(evidence.conflicts), None)
        if any(item.placeholder for item in pair):
            return because("a record says nothing", "Fill in its text")
        if evidence.score < policy.link_floor and self._takes_rules:
            how = "Train the encoder on these labels" if self._kind.relies_on_vectors else "Calibrate a scorer"
            return because("too far apart to be linked", f"{how}, or merge them by hand")
        if conflict:
            cause = f"conflict: {conflict.name}"
            for pattern, value in self._differing_values(pair):
                if value in f"{conflict.ours} {conflict.theirs}":
                    return because(cause, "If the value never matters, ignore it", ("incidental_patterns", pattern))
            if conflict.name == "machine text":
                return because(cause, "If people or models wrote these, merge by meaning", ("text_style", "prose"))
            by_hand = "No setting lifts this conflict. If the labels are right, merge these with `correct merge`"
            return because(cause, by_hand if conflict.firm else f"{_JUDGE}, who can overrule this conflict")
        if evidence.score < policy.threshold:
            looser = ("threshold", max(0.01, math.floor(evidence.score * 100) / 100))
            return because("score under the threshold", "Lower the threshold, if the sweep allows it", looser)
        return because("blocked by, or lost to, another record", "`explain` names that record. Mend its merge first")

    def _differing_fields(self, pair: ItemPair) -> list[str]:
        compared = {*self._kind.meaning_fields, *self._kind.describing_fields}
        # A library of CI failures keeps no other fields.
        is_ci = self._kind.name == "ci_failure"
        record = pair[0].record
        names = (
            ("job", "workflow")
            if is_ci
            else [name for name in {**record.fields, **record.metadata} if name not in compared]
        )
        values = {name: [field_text(item.record, name) for item in pair] for name in names if not is_secret_field(name)}
        return [name for name, (ours, theirs) in values.items() if ours and theirs and ours != theirs]

    def _differing_values(self, pair: ItemPair) -> Iterator[tuple[str, str]]:
        """A pattern for each value that has other digits in the two texts, with one of the two values."""
        ours, theirs = (_TOKEN.findall(self._kind.judged_text(item.record)) for item in pair)
        their_patterns = Counter(
            _pattern(theirs, at) for _, _, *span in differing_spans(ours, theirs) for at in range(*span)
        )
        for start, stop, _, _ in differing_spans(ours, theirs):
            for at in range(start, stop):
                if (pattern := _pattern(ours, at)) and pattern in their_patterns:
                    yield pattern, ours[at]

    def _parts_few_right_merges(self, rule: Setting) -> bool:
        def value(item: Item) -> object:
            if rule[0] == "equal_fields":
                return field_text(item.record, rule[1])
            return set(re.findall(rule[1], self._kind.judged_text(item.record)))

        parted = sum(value(ours) != value(theirs) for ours, theirs in self._right)
        has_evidence = len(self._right) >= _FEWEST_RIGHT or rule[0] != "equal_fields"
        return has_evidence and parted <= _MOST_HARM * len(self._right)


def _pattern(tokens: Sequence[str], at: int) -> str | None:
    """A bare number is known by the word before it."""
    if not any(map(str.isdigit, tokens[at])):
        return None
    shape = re.sub(r"\d+", r"\\d+", re.escape(tokens[at]).replace(r"\-", "-"))
    if any(map(str.isalpha, tokens[at])):
        return rf"\b{shape}\b"
    is_named = at and tokens[at - 1].isalpha() and len(tokens[at - 1]) >= _SHORTEST_NAME
    return rf"\b{tokens[at - 1]}\W{{1,3}}{shape}\b" if is_named else None
