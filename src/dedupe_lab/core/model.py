"""The product's vocabulary, as types."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

SEVERITIES = ("low", "medium", "high", "critical")
SUGGESTION_TYPES = ("eval", "guardrail", "runbook")
STATUSES = ("pending", "approved", "rejected")
MAX_LINKS = 3

Outcome = Literal["created", "merged"]
_CANONICAL = json.JSONEncoder(sort_keys=True)


def digest(*parts: object) -> str:
    """SHA-256 of JSON values, the same on every machine."""
    return hashlib.sha256(_CANONICAL.encode(parts).encode()).hexdigest()


# Slots would make this and the parsed types three times as slow to pickle.
@dataclass(frozen=True)
class Record:
    """One input item. `fields` are its kind's validated fields; `metadata` is everything else.

    `earlier_key` is the key that a store of format 1 gave it, where that differs.
    """

    id: str
    kind: str
    fields: Mapping[str, Any]
    content_hash: str
    metadata: Mapping[str, Any] = field(default_factory=dict)
    origin: str = ""
    revision: int = 1
    earlier_key: tuple[str, str] | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.id, self.content_hash


@dataclass(frozen=True, slots=True)
class Reject:
    """A row that was set aside, with what it held."""

    source: str
    row: int
    field: str | None
    reason: str
    content: str
    record_id: str | None = None

    def __str__(self) -> str:
        unit = "line" if ".feature" in self.source else "row"
        return f"{self.source}, {unit} {self.row}: {self.reason}" if self.row else f"{self.source}: {self.reason}"


@dataclass(frozen=True)
class Value:
    """A typed part of a text, such as a time, an id or a status code. One that is not `incidental` decides."""

    type: str
    text: str
    incidental: bool = False

    def __str__(self) -> str:
        return f"{self.type}: {self.text}"


@dataclass(frozen=True, slots=True)
class Conflict:
    """A named reason why two similar records differ.

    One that is not `firm` can also come from a rewording. It blocks a match with that member and not with its whole
    group, it leaves a link, and a calibrated scorer may weigh it.
    """

    name: str
    ours: str
    theirs: str
    firm: bool = True

    def __str__(self) -> str:
        return f"{self.name}: {self.ours} vs {self.theirs}"


@dataclass(frozen=True, slots=True)
class Evidence:
    """What comparing two records showed.

    `similarity` is the cosine of their vectors, and `score` is what the threshold applies to. `basis` says in words
    what the score rests on, and `signals` are the numbers that a calibrated scorer weighs.
    """

    similarity: float
    score: float
    conflicts: tuple[Conflict, ...] = ()
    basis: str = ""
    signals: Mapping[str, float] = field(default_factory=dict)

    @property
    def firm_conflict(self) -> Conflict | None:
        return next((conflict for conflict in self.conflicts if conflict.firm), None) if self.conflicts else None


@dataclass(frozen=True, slots=True)
class Match:
    """A group that a record was compared with, and the member that stood for it. A link has a `likelihood`."""

    group_id: str
    record_id: str
    seq: int
    evidence: Evidence
    likelihood: float | None = None


@dataclass(frozen=True, slots=True)
class Join:
    """A group that a later record showed to be one with an older group. `match` ties their two first records."""

    group_id: str
    match: Match
    reason: str


@dataclass(frozen=True, slots=True)
class Opinion:
    """What a user's judge said of two records. An answer that could not be understood has no `chance`."""

    chance: float | None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Decision:
    """Where one record went, and why. `seq` is the record's place in the queue."""

    seq: int
    record_id: str
    revision: int
    outcome: Outcome
    group_id: str
    reason: str
    match: Match | None = None
    runner_up: Match | None = None
    links: tuple[Match, ...] = ()
    text: str = ""
    unread_characters: int = 0
    joins: tuple[Join, ...] = ()

    @property
    def similarity(self) -> float | None:
        """To the matched member or, for a new group, to the closest candidate."""
        closest = self.match or self.runner_up
        return closest.evidence.similarity if closest else None

    def row(self) -> dict[str, Any]:
        closest = self.match or self.runner_up
        return {
            "record_id": self.record_id,
            "revision": self.revision,
            "outcome": self.outcome,
            "group_id": self.group_id,
            "matched_record_id": self.match.record_id if self.match else None,
            "similarity": self.similarity,
            "score": closest.evidence.score if closest else None,
            "reason": self.reason,
            "possible_duplicates": [link.group_id for link in self.links],
            "link_likelihoods": [link.likelihood for link in self.links],
        }


def new_group_id(record: Record, attempt: int = 0) -> str:
    """Named after its first record, so that an id cited in a ticket never means another group in another store."""
    return "g-" + digest(*record.key, attempt)[:12]


def suggestion_id(group_id: str) -> str:
    return "s-" + group_id[2:]


def as_group_id(group_or_suggestion_id: str) -> str:
    typed = group_or_suggestion_id.strip().lower()
    return "g-" + typed[2:] if typed.startswith("s-") else typed


def describe(match: Match) -> str:
    evidence = match.evidence
    why = "; ".join(map(str, evidence.conflicts)) or evidence.basis
    return f"{match.record_id} at {score_text(evidence.score)}" + (f": {why}" if why else "")


def score_text(score: float) -> str:
    """Cut, not rounded: 0.8499 must not read as a 0.85 that failed to merge."""
    return f"{int(score * 1000 + 1e-6) / 1000:.3f}"
