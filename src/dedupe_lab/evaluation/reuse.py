"""Replays labelled CI failures through the reuse rules. The diagnoser is taken to be always right."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dedupe_lab.core.model import Record
from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.index import NeighbourIndex
from dedupe_lab.matching.items import Item, similarities
from dedupe_lab.workflows.reuse.choice import CANDIDATES, Candidate, choose, exact_key, match_similarity
from dedupe_lab.workflows.reuse.diagnosers import matching_rules, read_rules


@dataclass(frozen=True)
class Reuse:
    """A call that was saved: `record` was given the diagnosis of `source`."""

    record: Record
    source: Record
    criterion: str
    wrong: bool


def _scored(study: Study, record: Record, source: Record, criterion: str) -> list[Reuse]:
    truth = study.dataset.groups
    return [Reuse(record, source, criterion, truth[record.id] != truth.get(source.id))] if record.id in truth else []


def replay_reuse(study: Study) -> list[Reuse]:
    policy, comparer = study.policy, study.replayer.comparer(study.policy)
    rules = read_rules(study.settings.rules) if study.settings.rules else []
    index, reuses = NeighbourIndex(), Counter[int]()
    by_hash: dict[tuple[str, str], Item] = {}
    methods: dict[int, str] = {}
    found: list[Reuse] = []
    for item in study.replayer.items:
        source, criterion = by_hash.get(exact_key(item.record, policy)), "hash"
        if source is None:
            near = [
                study.item(seq) for seq in index.nearest(item.vector[None], CANDIDATES, match_similarity(policy))[0]
            ]
            cosines = similarities(item.vector, [other.vector for other in near])
            candidates = [Candidate(o, c, methods[o.seq], reuses[o.seq]) for o, c in zip(near, cosines, strict=True)]
            chosen = choose(item, candidates, policy, comparer)
            if chosen.candidate and chosen.criterion:
                source, criterion = chosen.candidate.item, chosen.criterion
        if source:
            reuses[source.seq] += 1
            found += _scored(study, item.record, source.record, criterion)
        else:
            by_hash[exact_key(item.record, policy)] = item
            methods[item.seq] = "pattern" if matching_rules(rules, item.record) else "llm"
            index.add([item.seq], item.vector[None])
    return found


def reuse_by_message(study: Study) -> Sequence[Reuse]:
    """The usual shortcut: an equal error message gets the same diagnosis."""
    first: dict[str, Record] = {}
    found: list[Reuse] = []
    for record in study.dataset.records:
        source = first.setdefault(" | ".join(record.fields["errors"][:3]) or record.id, record)
        found += _scored(study, record, source, "equal message") if source is not record else []
    return found
