"""The front page of a data set's report."""

from collections.abc import Mapping, Sequence
from typing import Any

from dedupe_lab.core.tables import Table, counted
from dedupe_lab.evaluation.budget import Verdict
from dedupe_lab.evaluation.merges import PairRates
from dedupe_lab.evaluation.study import HOW_TO_LABEL, Study
from dedupe_lab.reports.blocks import Answer, Tile
from dedupe_lab.reports.notebooks import Executed
from dedupe_lab.reports.publishing import Front
from dedupe_lab.reports.sections.comparison import headline_chart
from dedupe_lab.reports.sections.errors import headline_tiles
from dedupe_lab.reports.sections.ingestion import Ingestion


def study_front(study: Study, verdict: Verdict, metrics: dict[str, Any], executed: Sequence[Executed]) -> Front:
    dataset, ingestion = study.dataset, Ingestion(study)
    tables = {}
    if dataset.is_labelled and not dataset.shows_misses:
        answer, chart = _labelled_answer(study, executed), ingestion.size_chart()
    elif dataset.is_labelled:
        studies = {one.policy.label: one for one in (study, study.baseline)}
        answer, chart = _labelled_answer(study, executed), headline_chart(studies)
        tables["All figures, with 95% intervals"] = _all_figures(studies)
    else:
        plain = ingestion.answer()
        answer = Answer(f"{plain.text} There are no labels, so the error rate is unknown. {HOW_TO_LABEL}", plain.tiles)
        chart = ingestion.size_chart()
    metrics = metrics | {"kind": dataset.kind.name, "records": len(dataset.records), "set_aside": len(dataset.rejects)}
    return Front(
        dataset.name,
        str(dataset),
        dataset.checksum,
        study.policy,
        verdict,
        answer,
        chart,
        metrics,
        tables,
        len(dataset.rejects),
    )


def _labelled_answer(study: Study, executed: Sequence[Executed]) -> Answer:
    false, recall = study.headline()
    unit = "merges" if study.dataset.groups else "labelled pairs that it merges"
    text = f"With {study.policy.label}, {false.count:,.0f} of {false.total:,} {unit} are false"
    text += (
        f", and {recall.shown} of the repeats are merged." if recall.total else f". {study.misses_unknown()}".rstrip()
    )
    if study.baseline is not study and study.dataset.shows_misses:
        plain = study.baseline.headline()
        text += (
            f" The plain cosine rule gets {plain.false_merge_rate.shown} of its merges wrong and merges "
            f"{plain.merge_recall.shown}."
        )
    if by_judge := sum(pair.is_by_judge for pair in study.dataset.pairs) * (not study.dataset.groups):
        text += f" These figures rest on {counted(by_judge, 'label')} that a judge gave alone."
    advice = next((one.answer for one in executed if "sweep" in one.figures), None)
    groups = len({decision.group_id for decision in study.decisions})
    tiles = headline_tiles(study)
    tiles += [
        Tile(
            "Queue reduction",
            f"{len(study.decisions) / groups:.2f}×",
            f"{len(study.decisions):,} records in {groups:,} groups",
        )
    ]
    return Answer(f"{text} {advice}" if advice else text, tiles)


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
