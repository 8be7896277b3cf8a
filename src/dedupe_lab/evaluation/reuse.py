"""Replays labelled CI failures through the reuse rules. The diagnoser is taken to be always right."""

from collections.abc import Sequence
from dataclasses import dataclass

from dedupe_lab.core.model import Record
from dedupe_lab.evaluation.study import Study
from dedupe_lab.matching.archive import Member, MemoryArchive
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.twins import keys_of
from dedupe_lab.workflows.reuse.choice import Standing, choose, exact_key, find_diagnosed, may_reuse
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
    policy, archive = study.policy, MemoryArchive()
    rules = read_rules(study.settings.rules) if study.settings.rules else []
    by_hash: dict[tuple[str, str], Item] = {}
    standing: dict[int, Standing] = {}
    found: list[Reuse] = []
    for item in study.replayer.items:
        source, criterion = None if item.placeholder else by_hash.get(exact_key(item.record, policy)), "hash"
        if source is None:
            chosen = choose(find_diagnosed(item, archive, policy), standing, study.replayer.judges, policy)
            if chosen.match and chosen.criterion:
                source, criterion = study.item(chosen.match.seq), chosen.criterion
        if source and may_reuse(item.record, policy):
            standing[source.seq] = standing[source.seq]._replace(reuses=standing[source.seq].reuses + 1)
            found += _scored(study, item.record, source.record, criterion)
        else:
            by_hash[exact_key(item.record, policy)] = item
            standing[item.seq] = Standing("pattern" if matching_rules(rules, item.record) else "llm", 0)
            archive.add([Member(item, keys_of(item).filed, indexed=True)])
    return found


def reuse_by_message(study: Study) -> Sequence[Reuse]:
    """The usual shortcut: an equal error message gets the same diagnosis."""
    first: dict[str, Record] = {}
    found: list[Reuse] = []
    for record in study.dataset.records:
        source = first.setdefault(" | ".join(record.fields["errors"][:3]) or record.id, record)
        found += _scored(study, record, source, "equal message") if source is not record else []
    return found
