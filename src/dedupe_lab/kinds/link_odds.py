"""How likely a possible duplicate is to be one. `training/fit_links.py` fits these, and prints them."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class LinkOdds:
    """A logistic regression over a link's signals. A link that is less likely than `least_shown` is left out."""

    intercept: float
    weights: Mapping[str, float]
    least_shown: float = 0.0


TUNED_PROSE = LinkOdds(
    -15.40,
    {
        "score": 20.14,
        "lead": 0.44,
        "firm conflict": -2.23,
        "doubtful conflict": 0.33,
        "shared words": -1.46,
        "terse": -1.64,
    },
    least_shown=0.35,
)
PLAIN_PROSE = LinkOdds(
    -4.85,
    {
        "score": 7.1,
        "lead": 1.24,
        "firm conflict": -1.98,
        "doubtful conflict": 0.07,
        "shared words": -2.89,
        "terse": -0.76,
    },
    least_shown=0.35,
)
FAST_PROSE = LinkOdds(
    -5.72,
    {
        "score": 9.71,
        "lead": 2.57,
        "firm conflict": -2.6,
        "doubtful conflict": 0.14,
        "shared words": -4.06,
        "terse": -3.55,
    },
    least_shown=0.35,
)
TEST_CASES = LinkOdds(
    -5.36, {"score": 9.08, "lead": 1.96, "firm conflict": 0.0, "doubtful conflict": -0.69}, least_shown=0.1
)
CI_FAILURES = LinkOdds(-0.18, {"score": 1.11, "lead": -0.44, "firm conflict": 0.0, "doubtful conflict": -0.22})
