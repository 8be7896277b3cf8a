"""Finds a suite's duplicates, and what else a tester could fold together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from dedupe_lab.core.model import Decision, Match
from dedupe_lab.core.settings import Settings
from dedupe_lab.kinds.test_case.behaviour import Behaviour, read_behaviour
from dedupe_lab.kinds.test_case.comparison import sort_of
from dedupe_lab.kinds.test_case.conflicts import OTHER_STEPS
from dedupe_lab.kinds.test_case.containment import describe_containment, find_contained
from dedupe_lab.kinds.test_case.outlines import find_outlines
from dedupe_lab.matching.items import Item
from dedupe_lab.search.filters import tag_names
from dedupe_lab.workflows.duplicates.baseline import Baseline
from dedupe_lab.workflows.duplicates.findings import Finding, Findings
from dedupe_lab.workflows.duplicates.remembering import decide_remembering
from dedupe_lab.workflows.duplicates.suite import Suite
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.policies import choose_policy


def find_duplicates(
    suite: Suite, settings: Settings, baseline: Baseline, with_advice: bool, against: Suite | None = None
) -> Findings:
    """Within the suite or, if there is one to check it `against`, only between the two."""
    silencing = tag_names([settings.silence_tag]) if suite.kind.name == "test_case" else None
    records, others = (
        [one for one in given if not (silencing and silencing & tag_names(one.fields["tags"]))]
        for given in (suite.records, against.records if against else ())
    )
    engine = Engine(choose_policy(suite.kind, settings), settings)
    items = engine.items_of(others) if others else []
    with engine.streaming(records, "Deciding", len(others) + 1) as stream:
        own = _kept_in(items, stream)
        decided = engine.decide_against(own, items.copy()) if against else decide_remembering(engine, own)
    members = defaultdict(list)
    for decision, record in zip(decided, records, strict=True):
        if decision.match or not against:
            members[decision.group_id].append(record)
    groups = [group for group in members.values() if against or len(group) > 1]
    new = {record.key for group in groups for record in baseline.unaccepted(group)}

    def finding(name: str, decision: Decision, match: Match) -> Finding:
        ours, theirs = items[decision.seq - 1], items[match.seq - 1]
        return Finding(
            name,
            _sort(ours, theirs, name),
            match.group_id,
            ours.record,
            theirs.record,
            _reason(match, ours),
            match.evidence.score,
            match.likelihood,
            accepted=name == "duplicate" and new.isdisjoint([ours.record.key, theirs.record.key]),
        )

    place = {group_id: at for at, group_id in enumerate(members)}
    merged = sorted((one for one in decided if one.match), key=lambda one: place[one.group_id])
    found = [finding("duplicate", one, one.match) for one in merged if one.match]
    links = [finding("possible", one, link) for one in decided for link in one.links]
    found += sorted(links, key=lambda link: (-(link.likelihood or 0), -(link.score or 0)))
    if with_advice and not against and suite.kind.name == "test_case":
        found += _advice(items, decided)
    return Findings(found, groups, suite, engine.policy, len(suite.records) - len(records), against)


def _kept_in(kept: list[Item], items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        kept.append(item)
        yield item


def _reason(match: Match, item: Item) -> str:
    """A scenario's other steps are shown side by side, so its reason says what the two share instead."""
    evidence = match.evidence
    conflicts = [str(one) for one in evidence.conflicts if one.name != OTHER_STEPS]
    shared = [evidence.basis] * (item.record.kind == "test_case" or not conflicts)
    return "; ".join(filter(None, [*shared, *conflicts]))


def _behaviour(item: Item) -> Behaviour:
    """The cosine rule reads none."""
    features = item.profile.features
    return features if isinstance(features, Behaviour) else read_behaviour(item.record.fields)


def _sort(ours: Item, theirs: Item, finding: str) -> str:
    if ours.record.kind == "test_case":
        return sort_of(_behaviour(ours), _behaviour(theirs), finding == "duplicate")
    return "identical" if finding == "duplicate" and ours.profile.fingerprint == theirs.profile.fingerprint else "alike"


def _advice(items: Sequence[Item], decided: Sequence[Decision]) -> Iterator[Finding]:
    """On one scenario of each group, and not on a pair that is a possible duplicate."""
    firsts = [(item, one) for item, one in zip(items, decided, strict=True) if not (one.match or item.placeholder)]
    linked = {frozenset((one.group_id, link.group_id)) for one in decided for link in one.links}
    records, group_ids = [item.record for item, _ in firsts], [one.group_id for _, one in firsts]
    suite = [_behaviour(item) for item, _ in firsts]
    for outline in find_outlines(suite):
        first, *others = outline.places
        if len(others) > 1 or {group_ids[at] for at in outline.places} not in linked:
            for at in others:
                pair = records[at], records[first]
                yield Finding(
                    "outline",
                    "other values",
                    group_ids[first],
                    *pair,
                    "the same steps with other values",
                    outline=outline.text,
                )
    for at, longer in find_contained(suite):
        if {group_ids[at], group_ids[longer]} not in linked:
            reason = describe_containment(suite[longer], suite[at])
            yield Finding("contained", "contained", group_ids[longer], records[at], records[longer], reason)
