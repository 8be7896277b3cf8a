"""Charts. Each one's title states its finding."""

import base64
import io
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dedupe_lab.evaluation.rates import Rate
from dedupe_lab.reports.blocks import Block
from dedupe_lab.text.normalize import shorten

BLUE, ORANGE, GREY, GREEN = "#2563a8", "#d2601a", "#8a929c", "#2e8562"
_SERIES = (BLUE, GREY, GREEN, ORANGE, "#7a5aa6")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
}


class Chart:
    """`with chart.axes() as (left, right): ...`, then `chart.block`."""

    block: Block

    def __init__(self, title: str, height: float = 3.4) -> None:
        self._title, self._height = title, height

    @contextmanager
    def axes(self, columns: int = 1, share_y: bool = False) -> Iterator[list[Axes]]:
        with rc_context(_STYLE):
            figure = Figure(figsize=(9.6, self._height), layout="constrained")
            figure.suptitle(textwrap.fill(self._title, 100), x=0.005, ha="left", fontsize=11.5, fontweight="bold")
            yield list(figure.subplots(1, columns, sharey=share_y, squeeze=False)[0])
            image = io.BytesIO()
            figure.savefig(image, format="png", dpi=140)
        tag = Markup('<img alt="{}" style="width:100%;max-width:960px" src="data:image/png;base64,{}">')
        self.block = Block(tag.format(self._title, base64.b64encode(image.getvalue()).decode()), self._title)


def rate_bars(title: str, panels: Mapping[str, Mapping[str, Rate]], percent: bool = True) -> Block:
    """A panel for each measure, a bar for each thing compared, with its interval."""
    names = list(next(iter(panels.values())))
    chart = Chart(title, 1.35 + 0.45 * len(names))
    with chart.axes(len(panels), share_y=True) as axes:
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
        axes[0].set_yticks(range(len(names)), [shorten(name, 40) for name in names])
        axes[0].set_ylim(len(names) - 0.5, -0.5)
    return chart.block


def count_bars(title: str, values: Mapping[str, float], unit: str, decimals: int = 0) -> Block:
    chart = Chart(title, 1.2 + 0.3 * max(len(values), 2))
    with chart.axes() as (axis,):
        colours = [BLUE if value >= 0 else ORANGE for value in values.values()]
        bars = axis.barh(range(len(values)), list(values.values()), 0.65, color=colours)
        axis.bar_label(bars, fmt=f"{{:,.{decimals}f}}", padding=3)
        axis.set_yticks(range(len(values)), [shorten(name, 50) for name in values])
        axis.set(xlabel=unit, ylim=(max(len(values), 1) - 0.4, -0.6))
        axis.margins(x=0.1)
        axis.xaxis.set_major_locator(MaxNLocator(integer=not decimals))
    return chart.block


def histograms(title: str, panels: Mapping[str, tuple[Sequence[float], Sequence[float], float]]) -> Block:
    """Each panel has the scores of true duplicates, those of different records, and a threshold."""
    chart = Chart(title)
    with chart.axes(len(panels)) as axes:
        for axis, (name, (same, different, threshold)) in zip(axes, panels.items(), strict=True):
            bins = np.linspace(np.floor(min([*same, *different, 0.5]) * 10) / 10, 1.0001, 41).tolist()
            axis.hist(different, bins, color=ORANGE, alpha=0.65, label="closest is different")
            axis.hist(same, bins, color=BLUE, alpha=0.65, label="closest is a duplicate")
            axis.axvline(threshold, color="#1c2530", linestyle="--", linewidth=1, label="threshold")
            axis.set(title=name, xlabel="score with the closest group (0 to 1)", ylabel="records")
            axis.margins(y=0.3)
        axes[0].legend(loc="upper left")
    return chart.block


def band(axis: Axes, xs: Sequence[float], rates: Sequence[Rate], colour: str, label: str) -> None:
    values, lows, highs = (
        np.array([getattr(rate, name) for rate in rates], dtype=float) for name in ("value", "low", "high")
    )
    axis.plot(xs, values, color=colour, label=label)
    axis.fill_between(xs, lows, highs, color=colour, alpha=0.18, linewidth=0)
    axis.yaxis.set_major_formatter(PercentFormatter(1))
    axis.set_ylim(0, 1.02)
    axis.grid(axis="y")
