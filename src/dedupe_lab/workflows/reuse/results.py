"""What a library answers."""

from dataclasses import dataclass
from datetime import datetime

from dedupe_lab.core.tables import OneRow


@dataclass(frozen=True)
class Lookup(OneRow):
    """`outcome` is exact, semantic, pattern, hint, miss or passed.

    After a hint or a miss, `diagnosis` is the diagnoser's. `diagnosed_at` is when a reused diagnosis was recorded.
    """

    lookup_id: str
    failure_id: str
    outcome: str
    reused: bool
    diagnosis: str | None
    method: str | None
    hint: str | None
    matched_failure_id: str | None
    similarity: float | None
    criterion: str | None
    reason: str
    error: str | None
    prompt_hash: str
    prompt: str
    diagnosed_at: datetime | None = None

    @classmethod
    def of_passed_run(cls, reason: str) -> "Lookup":
        """There is nothing to look up or to keep."""
        return cls("", "", "passed", False, None, None, None, None, None, None, reason, None, "", "")


@dataclass(frozen=True)
class ReuseStats(OneRow):
    lookups: int
    exact_hits: int
    semantic_hits: int
    pattern_hits: int
    hints: int
    misses: int
    marked_wrong: int
    calls_saved: int
    diagnoses: int
    undiagnosed: int
