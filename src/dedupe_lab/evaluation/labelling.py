"""Chooses the pairs of a data set that are worth judging."""

import random
from collections.abc import Iterable

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import tell
from dedupe_lab.core.model import Decision, Opinion
from dedupe_lab.core.tables import Table
from dedupe_lab.evaluation.study import Study
from dedupe_lab.review.sheets import PROPOSAL_COLUMNS, SHEET_COLUMNS, sheet_row
from dedupe_lab.workflows.judges.choosing import judge_name, open_consultant

# This far under a possible duplicate, a pair teaches nothing.
_FAR = 0.1


def sheet_of(study: Study, decisions: Iterable[Decision], sampling: str) -> Table:
    founders = {decision.group_id: decision.seq for decision in reversed(study.decisions)}
    rows = []
    for decision in decisions:
        closest = decision.match or decision.runner_up
        assert closest
        # A merge is judged against its group's first record, as the false-merge rate defines it.
        other = founders[decision.group_id] if decision.match and sampling != "informative" else closest.seq
        row = sheet_row(
            study.kind, study.item(decision.seq).record, study.item(other).record, sampling, study.policy.id
        )
        rows.append(row | {"decision": decision.outcome if sampling == "spot_check" else None})
    return Table.of(rows, SHEET_COLUMNS)


def informative_pairs(study: Study, count: int) -> Table:
    """The closest calls that no person has labelled: merges and refusals in turn, and one for any two groups."""
    dataset = study.dataset
    labelled = {pair.key for pair in dataset.pairs if not pair.is_by_judge}
    sides: tuple[list[tuple[float, Decision]], ...] = ([], [])
    seen = set()
    for decision in study.decisions:
        closest = decision.match or decision.runner_up
        if closest is None or closest.evidence.score == 1 or closest.record_id == decision.record_id:
            continue
        if closest.evidence.score < study.policy.link_threshold - _FAR:
            continue
        ids, groups = frozenset((decision.record_id, closest.record_id)), (decision.group_id, closest.group_id)
        if ids not in labelled and not ids <= dataset.groups.keys() and (decision.match or groups not in seen):
            seen.add(groups)
            doubt = abs(closest.evidence.score - study.policy.threshold) + 0.03 * len(closest.evidence.conflicts)
            sides[bool(decision.match)].append((doubt, decision))
    ranked = [(rank, d) for side in sides for rank, (_, d) in enumerate(sorted(side, key=lambda pair: pair[0]))]
    return sheet_of(
        study, [decision for _, decision in sorted(ranked, key=lambda pair: pair[0])[:count]], "informative"
    )


def random_merges(study: Study, count: int) -> Table:
    """A seeded sample of the policy's merges, among those that no person has labelled."""
    labelled = {pair.key for pair in study.dataset.pairs if not pair.is_by_judge}
    founders = {decision.group_id: decision.record_id for decision in reversed(study.decisions)}
    merges = [d for d in study.decisions if d.match and founders[d.group_id] != d.record_id]
    random.Random(study.seed).shuffle(merges)
    fresh = [d for d in merges if frozenset((d.record_id, founders[d.group_id])) not in labelled]
    if not merges:
        raise InputError("this policy merges none of these records, so there is no merge to draw")
    if not fresh:
        raise InputError(f"all of this policy's {len(merges):,} merges have a label")
    same_draw = ("random", study.policy.id, len(merges))
    earlier = sum(
        (one.sampling, one.policy_id, one.merges) == same_draw and not one.is_by_judge for one in study.dataset.pairs
    )
    sizes = {"merges": len(merges), "pool": len(fresh) + earlier}
    return Table.of(({**row, **sizes} for row in sheet_of(study, fresh[:count], "random")), (*SHEET_COLUMNS, *sizes))


def with_proposals(sheet: Table, study: Study, judge: str) -> Table:
    """The judge's view of each pair, for a person to confirm. It decides nothing, so the policy stays as it is."""
    settings = study.settings.model_copy(update={"judge": judge})
    if (name := judge_name(settings)) is None:
        return sheet
    text = {id_: study.kind.judged_text(study.item_named[id_].record) for row in sheet for id_ in (row["a"], row["b"])}
    consultant, questions = open_consultant(name, settings, None), [(text[row["a"]], text[row["b"]]) for row in sheet]
    consultant.recall(questions)
    opinions, outage = consultant.ask(questions)
    if outage:
        tell(f"{opinions.count(None):,} pairs have no proposal: {outage}")

    def proposal(opinion: Opinion | None) -> dict[str, str]:
        if opinion is None or opinion.chance is None:
            return {}
        because = f"chance {opinion.chance:.2f}" + (f": {opinion.reason}" if opinion.reason else "")
        return {
            "proposed": "same" if opinion.chance >= 0.5 else "different",
            "proposed_because": because,
            "proposed_by": name,
        }

    rows = ({**row, **proposal(opinion)} for row, opinion in zip(sheet, opinions, strict=True))
    return Table.of(rows, (*SHEET_COLUMNS[:2], *PROPOSAL_COLUMNS, *sheet.columns[2:]))
