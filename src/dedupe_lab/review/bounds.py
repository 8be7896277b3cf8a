"""The bound on a live store's false-merge rate."""

import math

from scipy.special import betainc, betaln

CONFIDENCE = 0.95


def anytime_upper_bound(errors: float, total: float) -> float:
    """A bound that holds at every look at once, however often a growing sample is checked.

    A rate p is ruled out when the likelihood, averaged over the rates below p, is 20 times that of p. That ratio is a
    martingale under p, so by Ville's inequality it ever gets that high with a chance of at most 5%.
    """
    low, high = errors / total if total else 1.0, 1.0
    right = max(0.0, total - errors)
    while high - low > 1e-7:
        rate = (low + high) / 2
        averaged = betaln(errors + 1, right + 1) + math.log(betainc(errors + 1, right + 1, rate) / rate)
        ratio = averaged - errors * math.log(rate) - right * math.log1p(-rate)
        low, high = (low, rate) if ratio >= -math.log(1 - CONFIDENCE) else (rate, high)
    return high
