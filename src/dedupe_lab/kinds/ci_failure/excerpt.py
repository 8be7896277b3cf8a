"""The lines of a log that are worth their room, each with the chance that it is part of the cause."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from dedupe_lab.kinds.ci_failure.finder import shipped_finder
from dedupe_lab.kinds.ci_failure.frames import names_a_test
from dedupe_lab.kinds.ci_failure.lines import ERROR_LINE, GAP, NOT_FAILED, read_lines

MOST_LINES = 6000
# A line is taken for a cause from this share of the best line's chance, and beside such a line from less.
_CAUSE_SHARE, _BESIDE_SHARE = 0.4, 0.1
_BRIDGED_LINES = 2


@dataclass(frozen=True)
class Excerpt:
    lines: Sequence[str] = ()
    chances: Sequence[float] = ()

    @classmethod
    def of_raw(cls, raw: list[str]) -> "Excerpt":
        lines = read_lines(raw)
        texts, chances = [line.text for line in lines], shipped_finder().chances(lines).tolist()
        # A runner's own word that a test failed is never left out.
        least = _CAUSE_SHARE * max(chances, default=0)
        return cls(
            texts, [max(chance, least * names_a_test(text)) for text, chance in zip(texts, chances, strict=True)]
        )

    @classmethod
    def as_stored(cls, fields: Mapping[str, Any]) -> "Excerpt | None":
        """A record from a raw log has the chances that the whole log gave its lines, unless its log was edited."""
        if not (chances := fields.get("cause_chances")):
            return None
        lines = fields["log"].split("\n")
        return cls(lines, chances) if len(chances) == len(lines) else None

    @classmethod
    def of_record(cls, fields: Mapping[str, Any]) -> "Excerpt":
        return cls.as_stored(fields) or cls.of_raw(fields["log"].rsplit("\n", MOST_LINES)[-MOST_LINES:])

    def __add__(self, other: "Excerpt") -> "Excerpt":
        return Excerpt([*self.lines, *other.lines], [*self.chances, *other.chances])

    def scaled(self, factors: Iterable[float]) -> "Excerpt":
        return Excerpt(self.lines, [chance * factor for chance, factor in zip(self.chances, factors, strict=False)])

    def cut_to(self, characters: int) -> "Excerpt":
        """With no line longer than this."""
        return Excerpt([line[:characters] for line in self.lines], self.chances)

    def best(self, characters: int, among: Iterable[int] | None = None) -> set[int]:
        """The places of the lines that fit, with room for the marks between them. A repeated line comes once."""
        # A long line must be likelier to earn its room, though not in proportion: causes tend to be long.
        places = range(len(self.lines)) if among is None else sorted(among)
        order = sorted(places, key=lambda at: -self.chances[at] / (len(self.lines[at]) + 40) ** 0.5)
        chosen: set[int] = set()
        seen = {GAP}
        for at in order:
            line = self.lines[at]
            cost = len(line) + 1 + (len(GAP) + 1) * (1 - (at - 1 in chosen) - (at + 1 in chosen))
            if cost <= characters and line not in seen:
                chosen.add(at)
                seen.add(line)
                characters -= cost
        return chosen

    def causes(self) -> set[int]:
        """The likeliest lines, in blocks that a person can read: with the likely lines beside and between them."""
        best = max(self.chances, default=0)
        found = [at for at, chance in enumerate(self.chances) if chance >= _CAUSE_SHARE * best]
        places = set(found).union(*(range(at, to) for at, to in pairwise(found) if to - at <= _BRIDGED_LINES + 1))
        for step in (1, -1):
            for at in range(len(self.lines))[::step]:
                if at - step in places and (self.chances[at] >= _BESIDE_SHARE * best or self._reports(at)):
                    places.add(at)
        return places

    def _reports(self, at: int) -> bool:
        return bool(ERROR_LINE.search(self.lines[at])) and not NOT_FAILED.search(self.lines[at])

    def only(self, places: Iterable[int]) -> "Excerpt":
        """In the log's order, with a mark where lines are left out."""
        lines: list[str] = []
        chances: list[float] = []
        last = -1
        for at in sorted(places):
            if lines and at > last + 1:
                lines.append(GAP)
                chances.append(0.0)
            lines.append(self.lines[at])
            chances.append(self.chances[at])
            last = at
        return Excerpt(lines, chances)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)
