"""What a notebook cell shows: an answer, figures, pairs side by side. Users' text is escaped by the templates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dedupe_lab.core.model import Record
from dedupe_lab.core.tables import Table, printable
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.kinds.base import Kind
from dedupe_lab.text.diff import marked

# A page with more would be too slow to open.
MOST_PAIRS, _MOST_ROWS, _MOST_CHARACTERS = 1000, 5000, 100_000
_THE_REST = "All of them are in the frame that this page's notebook makes with to_pandas()."


@cache
def _templates() -> Environment:
    loader = PackageLoader("dedupe_lab.reports")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **values: Any) -> Markup:
    return Markup(_templates().get_template(template).render(**values))


@dataclass(frozen=True)
class Block:
    html: Markup
    text: str

    def __html__(self) -> Markup:
        return self.html

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return str(self.html)


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str = ""

    @classmethod
    def of(cls, label: str, rate: Rate) -> "Tile":
        return cls(label, rate.shown, f"{rate.interval}, of {rate.total:,}" if rate.total else rate.interval)


@dataclass(frozen=True)
class Answer:
    """A notebook's finding. The report's front page quotes `text`, and metrics.json takes in `figures`."""

    text: str
    tiles: Iterable[Tile] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)

    def __html__(self) -> Markup:
        return render("answer.html", text=self.text, tiles=self.tiles)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> tuple[str, dict[str, Any]]:
        return str(self.__html__()), {"dedupe_lab": {"answer": self.text, "figures": dict(self.figures)}}


@dataclass(frozen=True)
class SideBySide:
    """`score` is what the page sorts by."""

    caption: str
    names: tuple[str, str]
    texts: tuple[str, str]
    score: float = 0.0

    @classmethod
    def of(cls, kind: Kind[Any], ours: Record, theirs: Record, caption: str, score: float = 0.0) -> "SideBySide":
        names = [" · ".join(filter(None, [r.id, kind.facets(r).get("feature_name")])) for r in (ours, theirs)]
        return cls(caption, (names[0], names[1]), (_shown(kind, ours), _shown(kind, theirs)), score)

    @property
    def marked(self) -> tuple[Markup, Markup]:
        return marked(*map(printable, self.texts))


def _shown(kind: Kind[Any], record: Record) -> str:
    text, half = kind.whole_text(record), _MOST_CHARACTERS // 2
    if len(text) <= _MOST_CHARACTERS:
        return text
    return f"{text[:half]}\n[{len(text) - 2 * half:,} more characters are in {record.origin}]\n{text[-half:]}"


@dataclass(frozen=True)
class Section:
    """Pairs that belong together. `total` counts those that are left out too."""

    pairs: Sequence[SideBySide]
    total: int
    heading: str = ""
    advice: str = ""
    setting: str = ""


def side_by_side(pairs: Iterable[SideBySide], total: int | None = None) -> Block:
    shown = list(islice(pairs, MOST_PAIRS))
    return in_sections([Section(shown, len(shown) if total is None else total)])


def in_sections(sections: Sequence[Section]) -> Block:
    filled = [section for section in sections if section.total]
    shown, total = sum(len(one.pairs) for one in filled), sum(one.total for one in filled)
    return Block(render("pairs.html", sections=filled, the_rest=_THE_REST), f"{shown} of {total} pairs")


class Listing(Table):
    """A table that shows its rows in a notebook, and on a page filters and sorts them."""

    def _repr_html_(self) -> str:
        table = Markup('<div class="listing" style="max-height:32em;overflow:auto">{}</div>').format(
            self.html(_MOST_ROWS)
        )
        return str(table + (Markup("<p>{}</p>").format(_THE_REST) if len(self) > _MOST_ROWS else ""))
