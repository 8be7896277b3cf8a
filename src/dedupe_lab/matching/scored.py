"""What grouping takes and gives: scores and places, with no text in them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dedupe_lab.core.model import Decision, Evidence, Opinion
from dedupe_lab.embedding.encoder import Vectors

# A record's place in the queue, and that of an earlier one.
Seqs = tuple[int, int]


class Scored(NamedTuple):
    """An earlier record, and what the judges found."""

    seq: int
    record_id: str
    evidence: Evidence


Reader = Callable[[int], Scored]
Signals = Callable[[int], Iterable[tuple[str, float]]]


class Candidates:
    """A record's candidates. Their scores are all known, and the rest is worked out for those that grouping reads."""

    __slots__ = ("_judge", "_judged", "first_signals", "glance", "scores", "seqs")

    def __init__(
        self,
        seqs: Sequence[int],
        scores: Sequence[float],
        judge: Reader,
        glance: Reader,
        first_signals: Signals | None = None,
    ) -> None:
        """`glance` gives a candidate that is not worth judging, and `first_signals` tell whether it is."""
        self.first_signals = first_signals
        self.seqs, self.scores, self._judge, self.glance = seqs, scores, judge, glance
        self._judged: dict[int, Scored] = {}

    @classmethod
    def of(cls, scored: Sequence[Scored]) -> "Candidates":
        read = scored.__getitem__
        return cls([one.seq for one in scored], [one.evidence.score for one in scored], read, read)

    def read(self, place: int) -> Scored:
        if place not in self._judged:
            self._judged[place] = self._judge(place)
        return self._judged[place]


@dataclass(frozen=True, slots=True)
class Arrival:
    """A record to place. `alone` is its decision if nothing matches, and its twin is its only candidate.

    `vectors` has each candidate's vector and cosine. It is given where a group's centre counts.
    """

    alone: Decision
    candidates: Candidates
    is_twin: bool = False
    is_placeholder: bool = False
    vectors: Sequence[tuple[Vectors, float]] = ()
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

    # Reasons and links take most of the time, so they wait until the places are final.
    explainers: list[Callable[[], Decision]] = field(default_factory=list)
    pairs_wanted: list[Seqs] = field(default_factory=list)
    members_wanted: list[str] = field(default_factory=list)
    agreements_wanted: list[Seqs] = field(default_factory=list)
    opinions_wanted: list[Seqs] = field(default_factory=list)
    # How many of the decisions come before the first that waits for an opinion.
    not_waiting: int = 0

    @property
    def decisions(self) -> list[Decision]:
        return [explain() for explain in self.explainers]

    def want_opinion(self, pair: Seqs) -> None:
        if not self.opinions_wanted:
            self.not_waiting = len(self.explainers)
        self.opinions_wanted.append(pair)
