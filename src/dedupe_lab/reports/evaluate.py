"""Builds a report: runs the notebooks that apply, and has them published."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dedupe_lab.core.addresses import is_server_address
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import OWN_RULES, Settings
from dedupe_lab.evaluation.datasets import load_dataset
from dedupe_lab.evaluation.study import Study
from dedupe_lab.reports.folder import SWEPT_POLICY, clear_report, report_files, report_writer
from dedupe_lab.reports.gates import Gates
from dedupe_lab.reports.notebooks import Executed, run_all
from dedupe_lab.reports.publishing import Front, Parameters, Report, publish
from dedupe_lab.reports.sections.calibration import CalibrationReport
from dedupe_lab.reports.sections.overview import study_front
from dedupe_lab.reports.sections.store import StoreHealth
from dedupe_lab.workflows.corpus import Corpus, is_store
from dedupe_lab.workflows.policies import read_policy

_READING = {
    "kind",
    "text_columns",
    "id_column",
    "encoding",
    "records_path",
    "field_paths",
    "passing_logs",
    "run",
    "device",
    "rules",
    *OWN_RULES,
}
_JUDGING = {"judge", "judge_model", "judge_budget", "judge_workers"}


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
    parameters = _parameters(study, source, out, gates.budget, compare)
    for path in report_files(out, parameters):
        writer.check(path)
    for variant in compare:
        study.variant(**variant)
    # Embedding here, once, fills the cache that the notebooks read.
    policies = {study.policy.name: study.figures()}
    if study.baseline is not study:
        policies["cosine_default" if "cosine" in policies else "cosine"] = study.baseline.figures()
    executed = _run(parameters, out, notebooks, settings, writer)
    front = study_front(study, study.verdict(gates.budget), {"policies": policies}, executed)
    return publish(writer, out, front, executed, parameters, gates)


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
    front = Front(
        dataset.name, str(dataset), dataset.checksum, policy, section.verdict(), section.answer(), section.chart(), {}
    )
    return publish(writer, out, front, executed, parameters, Gates())


def _evaluate_store(settings: Settings, out: Path, gates: Gates, notebooks: Path | None, writer: Writer) -> Report:
    health = StoreHealth(settings)
    parameters: Parameters = {"09_store": {"store": None if is_server_address(str(settings.store)) else settings.store}}
    executed = _run(parameters, out, notebooks, settings, writer)
    stamp = Corpus(settings.store, settings).checksum()
    front = Front(
        Path(health.name).name,
        health.name,
        stamp,
        health.policy,
        health.verdict(gates.budget),
        health.answer(),
        health.chart(),
        {},
    )
    return publish(writer, out, front, executed, parameters, gates)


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
        "02_threshold_sweep": (
            dataset.is_labelled,
            {"max_false_merge_rate": budget, "policy_file": str(out.resolve() / SWEPT_POLICY)},
        ),
        "03_retrieval": (bool(dataset.queries) or repeats, {}),
        "04_false_merges": (dataset.is_labelled, {"spot_check_sheet": str(out.resolve() / "spot_check.csv")}),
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
