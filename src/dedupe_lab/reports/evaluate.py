"""Builds a report: the notebooks that apply, their pages, a front page, metrics.json and a summary for CI."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dedupe_lab.core.addresses import is_server_address
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import OWN_RULES, Settings
from dedupe_lab.core.tables import OneRow, Table, to_json
from dedupe_lab.evaluation.datasets import load_dataset
from dedupe_lab.evaluation.merges import PairRates
from dedupe_lab.evaluation.study import HOW_TO_LABEL, Study
from dedupe_lab.matching.policy import Policy
from dedupe_lab.reports.blocks import Answer, Block, Tile, render
from dedupe_lab.reports.folder import clear_report, report_files, report_writer
from dedupe_lab.reports.gates import Gates, Verdict
from dedupe_lab.reports.notebooks import TITLES, Executed, run_all
from dedupe_lab.reports.pages import provenance, write_page
from dedupe_lab.reports.sections.calibration import CalibrationReport
from dedupe_lab.reports.sections.comparison import headline_chart
from dedupe_lab.reports.sections.ingestion import Ingestion
from dedupe_lab.reports.sections.store import StoreHealth
from dedupe_lab.version import __version__
from dedupe_lab.workflows.corpus import Corpus, is_store
from dedupe_lab.workflows.policies import read_policy

_READING = {"kind", "text_columns", "id_column", "encoding", "device", "rules", *OWN_RULES}
_JUDGING = {"judge", "judge_model", "judge_budget", "judge_workers"}
_DEFAULT_BUDGET = 0.02

Parameters = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Report(OneRow):
    """`path` is the front page, and `metrics` is what metrics.json holds."""

    path: str
    verdict: str
    passed: bool
    gates: tuple[str, ...]
    set_aside: int
    metrics: Mapping[str, Any] = field(repr=False)

    @classmethod
    def columns(cls) -> tuple[str, ...]:
        return super().columns()[:-1]


@dataclass(frozen=True)
class _Front:
    name: str
    about: str
    checksum: str
    policy: Policy
    answer: Answer
    chart: Block
    metrics: Mapping[str, Any]
    tables: Mapping[str, Table] = field(default_factory=dict)
    set_aside: int = 0


def evaluate(
    source: str | Path,
    out: Path,
    settings: Settings,
    gates: Gates,
    *,
    compare: Sequence[Mapping[str, Any]] = (),
    notebooks: Path | None = None,
    seed: int = 0,
    force: bool = False,
    baseline_file: Path | None = None,
) -> Report:
    if notebooks and not notebooks.is_dir():
        raise InputError(f"{notebooks} is not a folder of notebooks")
    own = list(notebooks.glob("*.ipynb")) if notebooks else []
    writer = report_writer("evaluate", force, own, [*settings.files, *filter(None, [baseline_file])])
    if is_store(source):
        return _evaluate_store(settings.model_copy(update={"store": str(source)}), out, gates, notebooks, writer)
    study = Study(load_dataset(source, settings), settings, seed)
    writer = replace(writer, sources=[*own, *study.dataset.files])
    parameters = _parameters(study, source, out, gates.max_false_merge_rate or _DEFAULT_BUDGET, compare)
    for path in report_files(out, parameters):
        writer.check(path)
    for variant in compare:
        study.variant(**variant)
    # Embedding here, once, fills the cache that the notebooks read.
    policies = {study.policy.name: study.figures()}
    if study.baseline is not study:
        policies["cosine_default" if "cosine" in policies else "cosine"] = study.baseline.figures()
    executed = _run(parameters, out, notebooks, settings, writer)
    front = _study_front(study, {"policies": policies}, executed)
    return _publish(writer, out, front, executed, parameters, gates)


def calibration_writer(study: Study, out: Path, force: bool) -> Writer:
    """Checked at once, so that a refusal comes before the work."""
    writer = report_writer("calibrate", force, study.dataset.files, study.settings.files)
    for path in report_files(out, ["06_calibration"]):
        writer.check(path)
    return writer


def report_calibration(study: Study, source: str | Path, policy_file: Path, out: Path, writer: Writer) -> Report:
    policy = read_policy(policy_file)
    parameters = {"06_calibration": _shared(study, source) | {"policy_file": str(policy_file), "refit": False}}
    executed = _run(parameters, out, None, study.settings, writer)
    section, dataset = CalibrationReport(study, policy), study.dataset
    front = _Front(dataset.name, str(dataset), dataset.checksum, policy, section.answer(), section.chart(), {})
    return _publish(writer, out, front, executed, parameters, Gates())


def _evaluate_store(settings: Settings, out: Path, gates: Gates, notebooks: Path | None, writer: Writer) -> Report:
    health = StoreHealth(settings)
    parameters: Parameters = {"09_store": {"store": None if is_server_address(str(settings.store)) else settings.store}}
    executed = _run(parameters, out, notebooks, settings, writer)
    stamp = Corpus(settings.store, settings).checksum()
    front = _Front(Path(health.name).name, health.name, stamp, health.policy, health.answer(), health.chart(), {})
    return _publish(writer, out, front, executed, parameters, gates)


def _shared(study: Study, source: str | Path) -> dict[str, Any]:
    settings = study.settings
    chosen = {name: getattr(settings, name) for name in ("policy", "threshold", "model", "text_version")}
    options = settings.model_dump(mode="json", include=_READING | _JUDGING, exclude_defaults=True)
    return {"dataset": str(source), **chosen, "options": options, "seed": study.seed}


def _parameters(
    study: Study, source: str | Path, out: Path, budget: float, compare: Sequence[Mapping[str, Any]]
) -> Parameters:
    dataset = study.dataset
    repeats = max(Counter(dataset.groups.values()).values(), default=0) > 1
    applies: dict[str, tuple[bool, dict[str, Any]]] = {
        "01_ingestion": (True, {}),
        "02_threshold_sweep": (dataset.is_labelled, {"max_false_merge_rate": budget}),
        "03_retrieval": (bool(dataset.queries) or repeats, {}),
        "04_false_merges": (dataset.is_labelled, {"spot_check_sheet": str(out / "spot_check.csv")}),
        "05_comparison": (dataset.is_labelled, {"variants": [dict(variant) for variant in compare]}),
        "08_reuse": (dataset.kind.name == "ci_failure" and bool(dataset.groups), {}),
    }
    return {name: _shared(study, source) | own for name, (wanted, own) in applies.items() if wanted}


def _run(
    parameters: Parameters, out: Path, notebooks: Path | None, settings: Settings, writer: Writer
) -> list[Executed]:
    clear_report(writer, out, parameters)
    private = settings.model_dump(
        mode="json", include={"store", "embedding_url", "judge_url", "cache_dir", "scheduler"}, exclude_none=True
    )
    environment = {f"DEDUPE_LAB_{name.upper()}": value for name, value in private.items()}
    return run_all(parameters, out, notebooks, environment, writer)


def _study_front(study: Study, metrics: dict[str, Any], executed: Sequence[Executed]) -> _Front:
    dataset, ingestion = study.dataset, Ingestion(study)
    tables = {}
    if dataset.is_labelled:
        studies = {one.policy.label: one for one in (study, study.baseline)}
        answer, chart = _labelled_answer(study, executed), headline_chart(studies)
        tables["All figures, with 95% intervals"] = _all_figures(studies)
    else:
        plain = ingestion.answer()
        answer = Answer(f"{plain.text} There are no labels, so the error rate is unknown. {HOW_TO_LABEL}", plain.tiles)
        chart = ingestion.size_chart()
    metrics = metrics | {"kind": dataset.kind.name, "records": len(dataset.records), "set_aside": len(dataset.rejects)}
    return _Front(
        dataset.name, str(dataset), dataset.checksum, study.policy, answer, chart, metrics, tables, len(dataset.rejects)
    )


def _labelled_answer(study: Study, executed: Sequence[Executed]) -> Answer:
    false, recall = study.headline()
    unit = "merges" if study.dataset.groups else "labelled pairs that it merges"
    text = (
        f"With {study.policy.label}, {false.count:,.0f} of {false.total:,} {unit} are false, and {recall.shown} "
        "of the repeats are merged."
    )
    if study.baseline is not study:
        plain = study.baseline.headline()
        text += (
            f" The plain cosine rule gets {plain.false_merge_rate.shown} of its merges wrong and merges "
            f"{plain.merge_recall.shown}."
        )
    advice = next((one.answer.split(". ")[0] for one in executed if "sweep" in one.figures), None)
    groups = len({decision.group_id for decision in study.decisions})
    tiles = [Tile.of("False merges", false), Tile.of("Repeats merged", recall)]
    tiles += [Tile.of("Repeats merged or linked", study.rates.surfaced_recall)] if study.dataset.groups else []
    tiles += [
        Tile(
            "Queue reduction",
            f"{len(study.decisions) / groups:.2f}×",
            f"{len(study.decisions):,} records in {groups:,} groups",
        )
    ]
    return Answer(f"{text} {advice}." if advice else text, tiles)


def _all_figures(studies: Mapping[str, Study]) -> Table:
    rows: dict[str, dict[str, str]] = {}
    for label, study in studies.items():
        rates = vars(study.rates) if study.dataset.groups else {}
        if study.dataset.pairs:
            rates = rates | {
                f"pairs: {name}": rate
                for name, rate in vars(PairRates.of(study.decisions, study.dataset.pairs)).items()
            }
        for name, rate in rates.items():
            rows.setdefault(name, {"figure": name.replace("_", " ")})[label] = str(rate)
    return Table.of(rows.values())


def _publish(
    writer: Writer, out: Path, front: _Front, executed: Sequence[Executed], parameters: Parameters, gates: Gates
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
        "policies": {policy.name: {}},
        **{name: value for one in executed for name, value in one.figures.items()},
        **front.metrics,
    }
    verdicts = list(gates.judge(metrics))
    metrics["gates"] = [vars(verdict) for verdict in verdicts]
    pages = {"index.html": "Overview"} | {f"{one.name}.html": TITLES[one.name] for one in executed}
    for one in executed:
        about = provenance(front.about, front.checksum, policy, parameters[one.name])
        write_page(writer, out / f"{one.name}.html", f"{TITLES[one.name]}: {front.name}", one.body, about, pages)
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
    write_page(writer, out / "index.html", front.name, body, about, pages)
    writer.write_text(out / "metrics.json", to_json(metrics, indent=2) + "\n")
    writer.write_text(out / "summary.md", _markdown(front, verdicts))
    passed = all(verdict.passed for verdict in verdicts)
    return Report(
        str(out / "index.html"), front.answer.text, passed, tuple(map(str, verdicts)), front.set_aside, metrics
    )


def _markdown(front: _Front, verdicts: Sequence[Verdict]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\*_\[\]<>|&#@~])", r"\\\1", " ".join(text.split()))

    lines = [f"## dedupe-lab: {plain(front.name.replace('`', ''))}", "", plain(front.answer.text), ""]
    lines += [
        "| Figure | Value | |",
        "|---|---|---|",
        *(f"| {t.label} | {t.value} | {t.note} |" for t in front.answer.tiles),
        "",
    ]
    lines += [f"- {'✅' if verdict.passed else '❌'} {verdict}" for verdict in verdicts]
    return "\n".join(lines) + "\n"
