"""The numbers that describe a pair of scenarios. None depends on the rest of the suite."""

Signals = dict[str, float]


def both(name: str, one: float, other: float) -> Signals:
    """The order of the two scenarios must not matter."""
    return {f"{name}, less": min(one, other), f"{name}, more": max(one, other)}
