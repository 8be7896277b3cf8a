"""Charts. Each one's title states its finding."""

import base64
import copy
import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, MaxNLocator, PercentFormatter

from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.text.normalize import shorten

BLUE, ORANGE, GREY, GREEN = "#2563a8", "#d2601a", "#8a929c", "#2e8562"
_SERIES = (BLUE, GREY, GREEN, ORANGE, "#7a5aa6")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e8eb",
}
_TITLE: dict[str, Any] = {"x": 0.005, "ha": "left", "fontsize": 11.5, "fontweight": "bold"}
_PICTURE = Markup(
    '<picture><source media="screen and (max-width: 600px)" srcset="data:image/png;base64,{}">'
    '<img alt="{}" style="width:100%;max-width:960px" src="data:image/png;base64,{}"></picture>'
)


class Chart(Figure):
    """A matplotlib figure that shows itself in a notebook and on a page, where a phone gets its panels stacked."""

    def __html__(self) -> Markup:
        with rc_context(_STYLE):
            wide, narrow = _as_png(self), _as_png(self._stacked())
        return _PICTURE.format(narrow, repr(self), wide)

    def _repr_html_(self) -> str:
        return str(self.__html__())

    def __repr__(self) -> str:
        return " ".join(self.get_suptitle().split())

    def _stacked(self) -> Figure:
        narrow = copy.deepcopy(self)
        panels = [axis for axis in narrow.axes if axis.get_subplotspec()]
        grid = narrow.add_gridspec(max(len(panels), 1), 1)
        title = textwrap.fill(repr(self), 44)
        height = self.get_figheight() - 0.2
        for place, axis in enumerate(panels):
            axis.set_subplotspec(grid[place])
            axis.tick_params(labelleft=True, labelsize=8.5)
            axis.set_xlabel(textwrap.fill(axis.get_xlabel(), 32))
            if isinstance(axis.yaxis.get_major_locator(), FixedLocator):
                labels = [textwrap.wrap(label.get_text(), 24) for label in axis.get_yticklabels()]
                axis.set_yticks(axis.get_yticks(), list(map("\n".join, labels)))
                height = max(height, 1 + 0.16 * len(labels) * max(map(len, labels), default=0))
        narrow.suptitle(title, **_TITLE)
        narrow.set_size_inches(4.6, 0.2 * title.count("\n") + height * max(len(panels), 1))
        return narrow


def new_chart(title: str, panels: int = 1, height: float = 3.4, share_y: bool = False) -> tuple[Chart, list[Axes]]:
    """A figure in the reports' style, and its axes.

    Args:
        title: The finding.
        panels: How many axes stand side by side.
        height: In inches.
        share_y: Whether the panels have one vertical axis.
    """
    with rc_context(_STYLE):
        chart = Chart(figsize=(9.6, height), layout="constrained")
        chart.suptitle(textwrap.fill(title, 100), **_TITLE)
        return chart, list(chart.subplots(1, panels, sharey=share_y, squeeze=False)[0])


def _as_png(figure: Figure) -> str:
    # A label with two dollar signs is no formula.
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=140)
    return base64.b64encode(image.getvalue()).decode()


def rate_bars(title: str, panels: Mapping[str, Mapping[str, Rate]], percent: bool = True) -> Chart:
    """A panel for each measure, a bar for each thing compared, with its interval."""
    names = list(next(iter(panels.values())))
    chart, axes = new_chart(title, len(panels), 1.35 + 0.45 * len(names), share_y=True)
    for axis, (measure, rates) in zip(axes, panels.items(), strict=True):
        for place, rate in enumerate(rates.values()):
            if rate.value is not None and rate.low is not None and rate.high is not None:
                axis.barh(place, rate.value, 0.6, color=_SERIES[place % len(_SERIES)])
                axis.plot([rate.low, rate.high], [place, place], color="#1c2530", linewidth=1.2)
            shown = rate.shown if percent or rate.value is None else f"{rate.value:.2f}"
            axis.text((rate.high or 0) + 0.02, place, shown, va="center")
        axis.set(xlim=(0, 1.22), xticks=[0, 0.5, 1], xlabel=textwrap.fill(measure, 110 // len(panels)))
        if percent:
            axis.xaxis.set_major_formatter(PercentFormatter(1))
    axes[0].set_yticks(range(len(names)), [textwrap.fill(shorten(name, 90), 45) for name in names])
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    return chart


def count_bars(title: str, values: Mapping[str, float], unit: str, decimals: int = 0) -> Chart:
    chart, (axis,) = new_chart(title, 1, 1.2 + 0.3 * max(len(values), 2))
    colours = [BLUE if value >= 0 else ORANGE for value in values.values()]
    bars = axis.barh(range(len(values)), list(values.values()), 0.65, color=colours)
    axis.bar_label(bars, fmt=f"{{:,.{decimals}f}}", padding=3)
    axis.set_yticks(range(len(values)), [shorten(name, 70) for name in values])
    axis.set(xlabel=unit, ylim=(max(len(values), 1) - 0.4, -0.6))
    axis.margins(x=0.1)
    axis.xaxis.set_major_locator(MaxNLocator(integer=not decimals))
    return chart


def histograms(title: str, panels: Mapping[str, tuple[Sequence[float], Sequence[float], float]]) -> Chart:
    """Each panel has the scores of true duplicates, those of different records, and a threshold."""
    chart, axes = new_chart(title, len(panels))
    for axis, (name, (same, different, threshold)) in zip(axes, panels.items(), strict=True):
        bins = np.linspace(np.floor(min([*same, *different, 0.5]) * 10) / 10, 1.0001, 41).tolist()
        axis.hist(different, bins, color=ORANGE, alpha=0.65, label="closest is different")
        axis.hist(same, bins, color=BLUE, alpha=0.65, label="closest is a duplicate")
        axis.axvline(threshold, color="#1c2530", linestyle="--", linewidth=1, label="threshold")
        axis.set_title(name, loc="left", fontsize=10)
        axis.set(xlabel="score with the closest group (0 to 1)", ylabel="records")
        axis.margins(y=0.3)
    axes[0].legend(loc="upper left", frameon=False)
    return chart


def band(axis: Axes, xs: Sequence[float], rates: Sequence[Rate], colour: str, label: str) -> None:
    values, lows, highs = (
        np.array([getattr(rate, name) for rate in rates], dtype=float) for name in ("value", "low", "high")
    )
    axis.plot(xs, values, color=colour, label=label)
    axis.fill_between(xs, lows, highs, color=colour, alpha=0.18, linewidth=0)
    axis.yaxis.set_major_formatter(PercentFormatter(1))
    axis.set_ylim(0, 1.02)
    axis.grid(axis="y", color=_STYLE["grid.color"])
