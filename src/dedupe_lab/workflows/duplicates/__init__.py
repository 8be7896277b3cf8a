"""A check that a team keeps: a suite's duplicates, advice on it, and the baseline of what is accepted."""
