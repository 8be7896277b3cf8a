"""What a notebook cell shows: an answer, figures, pairs side by side. Users' text is escaped by the templates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dedupe_lab.core.model import Record
from dedupe_lab.core.tables import printable
from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.kinds.base import Kind
from dedupe_lab.text.diff import marked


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
    caption: str
    names: tuple[str, str]
    texts: tuple[str, str]

    @classmethod
    def of(cls, kind: Kind[Any], ours: Record, theirs: Record, caption: str) -> "SideBySide":
        names = [" · ".join(filter(None, [r.id, kind.facets(r).get("feature_name")])) for r in (ours, theirs)]
        return cls(caption, (names[0], names[1]), (kind.full_text(ours), kind.full_text(theirs)))

    @property
    def marked(self) -> tuple[Markup, Markup]:
        return marked(*map(printable, self.texts))


def side_by_side(pairs: Iterable[SideBySide], total: int | None = None) -> Block:
    shown = list(pairs)
    total = len(shown) if total is None else total
    return Block(render("pairs.html", pairs=shown, total=total), f"{len(shown)} of {total} pairs")
