"""How well the defaults do on the sample data, and that they change only with the rules' revision."""

from functools import cache

import pytest
from samples import DATA

from dedupe_lab.core.model import digest
from dedupe_lab.evaluation.study import open_study
from dedupe_lab.matching.policy import RULES_REVISION

# The most false merges, and the least recall. Most of the test cases' repeats are edits or rewordings, which are links.
FLOORS = {
    "failure_patterns": (0.055, 0.69),
    "test_cases": (0.03, 0.22),
    "ci_failures": (0.01, 0.69),
    "server_logs": (0.01, 0.75),
}
# Add a line for each revision, and leave those that were released as they are.
DECISIONS = {2: "44d2cff019194b82"}


@cache
def study(name):
    return open_study(DATA / "eval" / name)


@pytest.mark.parametrize("name", FLOORS)
def test_accuracy_stays_above_its_floor(name):
    rates, (most_false, least_recall) = study(name).rates, FLOORS[name]
    assert rates.false_merge_rate.value <= most_false and rates.merge_recall.value >= least_recall


def test_decisions_change_only_with_the_rules_revision():
    # A store keeps twins' keys and embedded texts, so a change to those needs a new revision as well.
    decided = [
        (decision.record_id, decision.group_id, item.profile.fingerprint, item.profile.text)
        for name in FLOORS
        for decision, item in zip(study(name).decisions, study(name).replayer.items, strict=True)
    ]
    assert DECISIONS.get(RULES_REVISION) == digest(decided)[:16], "raise RULES_REVISION, and add its line here"
