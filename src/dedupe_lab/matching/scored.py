"""What grouping takes and gives: scores and places, with no text in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dedupe_lab.core.model import Decision, Evidence, Opinion

# A record's place in the queue, and that of an earlier one.
Seqs = tuple[int, int]


class Scored(NamedTuple):
    """An earlier record, and what the judges found."""

    seq: int
    record_id: str
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class Arrival:
    """A record to place. `alone` is its decision if nothing matches, and its twin is its only candidate.

    `cosines` are those among the candidates. They are given where the score is a cosine, and a group's centre counts.
    """

    alone: Decision
    candidates: Sequence[Scored] = ()
    is_twin: bool = False
    is_placeholder: bool = False
    cosines: Sequence[Sequence[float]] = ()
    may_join_groups: bool = False


@dataclass
class Groups:
    """The group of each earlier record, and the first record of each group, by `seq`.

    A group is `held` once a person has given it a verdict or corrected it.
    """

    group_of: dict[int, str] = field(default_factory=dict)
    founder_of: dict[str, int] = field(default_factory=dict)
    held: set[str] = field(default_factory=set)


@dataclass
class SecondLooks:
    """What only the groups make important, and so is found out when grouping asks for it.

    Attributes:
        pairs: A record with a group's first, and the members of two groups that may join.
        members: The distinct records of earlier groups.
        agreements: The verifier's view of a doubtful merge.
        opinions: The user's judge's view of a close call.
    """

    pairs: dict[Seqs, Scored] = field(default_factory=dict)
    members: dict[str, Sequence[int]] = field(default_factory=dict)
    agreements: dict[Seqs, float] = field(default_factory=dict)
    opinions: dict[Seqs, Opinion] = field(default_factory=dict)


@dataclass
class Grouped:
    """The decisions are final when nothing is wanted. Otherwise add that to the second looks, and group again."""

    decisions: list[Decision] = field(default_factory=list)
    pairs_wanted: list[Seqs] = field(default_factory=list)
    members_wanted: list[str] = field(default_factory=list)
    agreements_wanted: list[Seqs] = field(default_factory=list)
    opinions_wanted: list[Seqs] = field(default_factory=list)
    # How many of the decisions come before the first that waits for an opinion.
    not_waiting: int = 0

    def want_opinion(self, pair: Seqs) -> None:
        if not self.opinions_wanted:
            self.not_waiting = len(self.decisions)
        self.opinions_wanted.append(pair)
