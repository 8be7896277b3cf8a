"""Writes a report's pages, metrics.json and the summary for CI."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.tables import OneRow, Table, to_json
from dedupe_lab.evaluation.budget import Verdict
from dedupe_lab.matching.policy import Policy
from dedupe_lab.reports.blocks import Answer, render
from dedupe_lab.reports.charts import Chart
from dedupe_lab.reports.gates import GateResult, Gates
from dedupe_lab.reports.notebooks import TITLES, Executed
from dedupe_lab.reports.pages import provenance, write_page
from dedupe_lab.version import __version__

Parameters = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Report(OneRow):
    """`path` is the front page, `budget` is within, over or unknown, and `metrics` is what metrics.json holds."""

    path: str
    verdict: str
    passed: bool
    gates: tuple[str, ...]
    set_aside: int
    budget: str
    metrics: Mapping[str, Any] = field(repr=False)

    @classmethod
    def columns(cls) -> tuple[str, ...]:
        return super().columns()[:-1]


@dataclass(frozen=True)
class Front:
    name: str
    about: str
    checksum: str
    policy: Policy
    verdict: Verdict
    answer: Answer
    chart: Chart
    metrics: Mapping[str, Any]
    tables: Mapping[str, Table] = field(default_factory=dict)
    set_aside: int = 0


def publish(
    writer: Writer, out: Path, front: Front, executed: Sequence[Executed], parameters: Parameters, gates: Gates
) -> Report:
    policy = front.policy
    metrics: dict[str, Any] = {
        "format": 1,
        "version": __version__,
        "dataset": front.name,
        "data_checksum": front.checksum,
        "model": policy.model,
        "model_revision": policy.model_revision,
        "adapter": policy.adapter,
        "policy": policy.name,
        "verdict": front.verdict.figures(),
        "policies": {policy.name: {}},
        **{name: value for one in executed for name, value in one.figures.items()},
        **front.metrics,
    }
    verdicts = list(gates.judge(metrics))
    metrics["gates"] = [vars(verdict) for verdict in verdicts]
    pages = {"index.html": "Overview"} | {f"{one.name}.html": TITLES[one.name] for one in executed}
    for one in executed:
        about = provenance(front.about, front.checksum, policy, parameters[one.name])
        write_page(
            writer, out / f"{one.name}.html", f"{TITLES[one.name]}: {front.name}", one.body, about, pages, front.verdict
        )
    findings = [(f"{one.name}.html", TITLES[one.name], one.answer) for one in executed]
    body = render(
        "index.html",
        title=front.name,
        answer=front.answer,
        gates=verdicts,
        chart=front.chart,
        tables=front.tables,
        findings=findings,
    )
    about = provenance(front.about, front.checksum, policy, next(iter(parameters.values())))
    write_page(writer, out / "index.html", front.name, body, about, pages, front.verdict)
    writer.write_text(out / "metrics.json", to_json(metrics, indent=2) + "\n")
    writer.write_text(out / "summary.md", _markdown(front, verdicts))
    passed = all(verdict.passed for verdict in verdicts)
    said, results = _opening(front), tuple(map(str, verdicts))
    return Report(str(out / "index.html"), said, passed, results, front.set_aside, front.verdict.state, metrics)


def _opening(front: Front) -> str:
    text = front.answer.text
    return text if text.startswith(front.verdict.heading) else f"{front.verdict} {text}"


def _markdown(front: Front, verdicts: Sequence[GateResult]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\*_\[\]<>|&#@~])", r"\\\1", " ".join(text.split()))

    lines = [f"## dedupe-lab: {plain(front.name.replace('`', ''))}", "", plain(_opening(front)), ""]
    lines += [
        "| Figure | Value | |",
        "|---|---|---|",
        *(f"| {t.label} | {t.value} | {t.note} |" for t in front.answer.tiles),
        "",
    ]
    lines += [f"- {'✅' if verdict.passed else '❌'} {verdict}" for verdict in verdicts]
    return "\n".join(lines) + "\n"
