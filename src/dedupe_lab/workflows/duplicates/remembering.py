"""Decides a suite, comparing only the pairs that no earlier check has compared."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from dedupe_lab.core.json_cache import JsonCache
from dedupe_lab.core.model import Conflict, Decision, Evidence, digest
from dedupe_lab.core.progress import counting
from dedupe_lab.matching import pipeline
from dedupe_lab.matching.items import Item
from dedupe_lab.version import __version__
from dedupe_lab.workflows.engine import Engine

# Enough of a record's content hash to tell it from every other.
_KEY_LENGTH = 20


def decide_remembering(engine: Engine, items: Iterable[Item]) -> list[Decision]:
    policy = engine.policy
    # Other kinds compare as fast as a cache is read, and a calibrated scorer needs the signals that are not kept.
    if engine.kind.name != "test_case" or policy.rule == "cosine" or policy.scorer:
        return engine.decide(items)
    items = list(items)
    cache, stamp = JsonCache(engine.settings.cache_dir, "comparisons"), digest(__version__, policy.id)[:_KEY_LENGTH]
    contents = {item.content[:_KEY_LENGTH]: item.content for item in items}
    entries = cache.get([stamp + key for key in contents])
    findings = {
        (contents[key[_KEY_LENGTH:]], contents[theirs]): _as_evidence(*saved)
        for key, entry in entries.items()
        for theirs, saved in entry.items()
        if theirs in contents
    }
    known = len(findings)
    decided = pipeline.decide(counting(items, "Comparing", "scenarios"), engine.judges(findings), policy)
    new: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for (ours, theirs), evidence in list(findings.items())[known:]:
        may_link = evidence.score >= policy.link_floor
        new[stamp + ours[:_KEY_LENGTH]][theirs[:_KEY_LENGTH]] = _as_saved(evidence, may_link)
    cache.put({key: entries.get(key, {}) | entry for key, entry in new.items()})
    return decided


def _as_saved(evidence: Evidence, may_link: bool) -> tuple[object, ...]:
    """A check shows no signals, and of a pair too far apart for a link, nothing at all."""
    conflicts = [(one.name, one.ours, one.theirs, one.firm) for one in evidence.conflicts if may_link or one.firm]
    told = (evidence.basis * may_link, *conflicts) if may_link or conflicts else ()
    return evidence.similarity, evidence.score, *told


def _as_evidence(similarity: float, score: float, basis: str = "", *conflicts: list[Any]) -> Evidence:
    return Evidence(similarity, score, tuple(Conflict(*one) for one in conflicts) if conflicts else (), basis)
