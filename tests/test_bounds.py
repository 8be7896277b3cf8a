"""The bounds hold as often as they promise, in seeded simulations with skewed groups."""

from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest

from dedupe_lab.core.model import Record
from dedupe_lab.evaluation.budget import on_groups
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.evaluation.tallies import Tally
from dedupe_lab.review import audit
from dedupe_lab.review.bounds import GROUP_CAP, capped_upper_bound

RUNS = 400
# Each sort of group: its chance, its false merges and its size.
WORLDS = {
    "a rare huge group is all wrong": [(0.99, 0, 2), (0.01, 45, 45)],
    "the large groups are the wrong ones": [(0.9, 0, 1), (0.06, 0, 8), (0.04, 30, 30)],
    "the small groups are the wrong ones": [(0.1, 1, 1), (0.6, 0, 2), (0.3, 0, 200)],
    "sizes follow a power law": [(size**-2 / 2, false, size) for size in range(1, 60) for false in (0, size // 3)],
    "single merges": [(0.97, 0, 1), (0.03, 1, 1)],
}


def simulated(world, groups):
    """The capped rate of the world, and the rates of many data sets drawn from it."""
    chances, false, sizes = np.array(WORLDS[world]).T
    weights, chances = np.minimum(sizes, GROUP_CAP), chances / chances.sum()
    draws = np.random.default_rng(0).choice(len(chances), (RUNS, groups), p=chances)
    true_rate = (chances * weights * false / sizes).sum() / (chances * weights).sum()
    return true_rate, [Rate(Counter(zip(false[drawn], sizes[drawn], strict=True))) for drawn in draws]


@pytest.mark.parametrize("groups", [20, 100, 500])
@pytest.mark.parametrize("world", WORLDS)
def test_the_bound_and_the_interval_cover_the_capped_rate(world, groups):
    true_rate, rates = simulated(world, groups)
    assert np.mean([rate.bound() < true_rate for rate in rates]) <= 0.05
    assert np.mean([not rate.low <= true_rate <= rate.high for rate in rates]) <= 0.05
    if groups == 500:
        assert np.median([capped_upper_bound(rate.groups) for rate in rates]) < true_rate + 0.1


def test_a_hundred_pairs_of_right_merges_do_not_certify_five_percent():
    _, rates = simulated("a rare huge group is all wrong", 100)
    assert "within" not in {on_groups(rate, 300).state(0.05) for rate in rates}


def test_random_merges_bound_the_plain_rate_however_often_one_looks():
    """The merges of that world, of which 18.5% are false."""
    merges, random = np.arange(243) < 45, np.random.default_rng(1)
    looks = range(10, 200, 10)
    bounds = {
        (false, size): Rate.of_sample(false, size).bound() for size in looks for false in range(min(size, 45) + 1)
    }
    samples = (random.permutation(merges).cumsum() for _ in range(RUNS))
    assert np.mean([any(bounds[false[size - 1], size] < 45 / 243 for size in looks) for false in samples]) <= 0.05


def test_many_issues_that_one_group_swallows_count_as_one_group():
    """The same world, but the 45 false merges are 45 true groups."""
    truth = [*(f"pair {at // 3}" for at in range(297)), *(f"issue {at}" for at in range(46))]
    founders = [*(at - at % 3 for at in range(297)), *[297] * 46]
    records = [Record(str(at), "text", {}, "") for at in range(len(truth))]
    rate = Tally(Dataset("set", None, records, groups=dict(zip(map(str, range(343)), truth, strict=True)))).of(
        founders
    )[0]
    assert rate.groups == {(0, 2): 99, (45, 45): 1}


@pytest.mark.parametrize(
    ("days", "draws"),
    [
        ([(2000, 0.1), *[(7, 0)] * 7], [(0, 1, 5), (7, 7, 45)]),
        ([*[(60, 0.4)] * 7, *[(60, 0)] * 33], [(29, 30, 30), (34, 30, 100), (39, 30, 100)]),
        ([*[(100, 0.11)] * 27, *[(100, 0)] * 3], [(29, 30, 30), (29, 3, 200)]),
    ],
    ids=["a busy day is thinly sampled", "the window slides past a bad week", "a short window follows a long one"],
)
def test_the_audits_bound_covers_the_merges_that_it_names(days, draws):
    """Each day has its merges and their rate. Each draw has its day, its window and its size."""
    random, start, made, is_false = np.random.default_rng(2), datetime(2026, 1, 1), {}, []
    for day, (count, rate) in enumerate([*days, (70, 1)]):
        made |= {len(is_false) + at: start + timedelta(day) for at in range(count)}
        is_false += [at < rate * count for at in range(count)]

    def audited():
        drawn = {}
        for day, window, size in draws:
            times = {"drawn_since": start + timedelta(day + 0.5 - window), "drawn_at": start + timedelta(day + 0.5)}
            recent = [n for n, at in made.items() if times["drawn_since"] <= at <= times["drawn_at"] and n not in drawn]
            for number in random.choice(recent, size, replace=False).tolist():
                drawn[number] = times | {"decision": number, "verdict": "different" if is_false[number] else "same"}
        return audit._estimate(made, list(drawn.values()))

    rows = [audited() for _ in range(100)]
    whole = [row for row in rows if row["left_out"] == 70]
    assert len(whole) > 80 and np.mean([row["bound"] < np.mean(is_false[:-70]) for row in whole]) <= 0.05


@pytest.mark.parametrize(("false", "state"), [(0, "within"), (1, "unknown"), (10, "over")])
def test_a_verdict_is_one_of_three_and_the_labels_that_it_asks_for_settle_it(false, state):
    rate = Rate(Counter({(0, 5): 40 - false, (4, 5): false}))
    verdict = on_groups(rate, 240).verdict(0.1)
    assert verdict.state == state and repr(verdict).startswith(verdict.heading)
    if state == "unknown":
        enough, too_few = (on_groups(rate.scaled(1 + share * verdict.more_labels / 240), 0) for share in (1, 0.8))
        assert (enough.state(0.1), too_few.state(0.1)) == ("within", "unknown")
