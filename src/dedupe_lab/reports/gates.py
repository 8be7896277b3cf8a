"""Limits that a CI job holds the figures to."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.evaluation.budget import DEFAULT_BUDGET

_NAMES = {"false_merge_rate": "false-merge rate", "merge_recall": "merge recall", "mrr": "MRR"}


@dataclass(frozen=True)
class GateResult:
    passed: bool
    message: str

    def __str__(self) -> str:
        return f"{'Passed' if self.passed else 'FAILED'}: {self.message}"


@dataclass(frozen=True)
class Gates:
    """`on_bound` judges a limit by the worse end of the 95% interval. `tolerance` is the slack against a baseline."""

    max_false_merge_rate: float | None = None
    min_merge_recall: float | None = None
    min_mrr: float | None = None
    baseline: Mapping[str, Any] | None = None
    on_bound: bool = False
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        for name in ("max_false_merge_rate", "min_merge_recall", "min_mrr", "tolerance"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise InputError(f"{name} is a share from 0 to 1, such as 0.02 for 2%, not {getattr(self, name):g}")

    @property
    def budget(self) -> float:
        return DEFAULT_BUDGET if self.max_false_merge_rate is None else self.max_false_merge_rate

    def judge(self, metrics: Mapping[str, Any]) -> Iterator[GateResult]:
        """A figure that could not be measured fails its gate."""
        limits = {
            "false_merge_rate": self.max_false_merge_rate,
            "merge_recall": self.min_merge_recall,
            "mrr": self.min_mrr,
        }
        for name, limit in limits.items():
            figures = _holding(metrics, name)
            value, interval = figures.get(name), figures.get(f"{name}_interval")
            if limit is not None:
                judged = interval[name == "false_merge_rate"] if self.on_bound and interval else value
                yield _verdict(name, judged, limit, "the limit of", 0, "'s 95% bound" if self.on_bound else "")
            if self.baseline and (before := _holding(self.baseline, name).get(name)) is not None:
                other_data = self.baseline.get("data_checksum") != metrics.get("data_checksum")
                yield _verdict(name, value, before, f"the baseline's{' (on other data)' * other_data}", self.tolerance)


def _holding(metrics: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    figures: Mapping[str, Any] = (
        metrics.get("retrieval", {}) if name == "mrr" else metrics["policies"][metrics["policy"]]
    )
    return figures


def _verdict(name: str, value: float | None, limit: float, against: str, slack: float, suffix: str = "") -> GateResult:
    form = "{:.3f}" if name == "mrr" else "{:.2%}"
    if value is None:
        return GateResult(
            False, f"the {_NAMES[name]} is undefined (no labels, or nothing to count), so it cannot be judged"
        )
    excess = value - limit if name == "false_merge_rate" else limit - value
    passed = excess <= slack + 1e-9
    relation = "no worse than" if passed else "worse than"
    return GateResult(
        passed, f"the {_NAMES[name]}{suffix} is {form.format(value)}, {relation} {against} {form.format(limit)}"
    )


def read_baseline(path: Path) -> dict[str, Any]:
    with reading(path):
        text = path.read_text("utf-8-sig")
    try:
        metrics: dict[str, Any] = json.loads(text)
        measured = [float(value) for name in _NAMES if (value := _holding(metrics, name).get(name)) is not None]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path}: not a metrics.json that `evaluate` wrote") from None
    if not measured:
        raise InputError(f"{path} holds no measured figure to compare with; make it from labelled data")
    return metrics
