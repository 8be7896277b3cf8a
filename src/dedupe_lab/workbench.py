"""What the notebooks call."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import pandas

from dedupe_lab.api.options import LibraryOptions, lists_options, named
from dedupe_lab.core.addresses import is_address
from dedupe_lab.core.resources import bundled
from dedupe_lab.core.settings import load_settings, located
from dedupe_lab.core.tables import counted
from dedupe_lab.evaluation import labelling
from dedupe_lab.evaluation import spot_check as spot_checks
from dedupe_lab.evaluation import study as studies
from dedupe_lab.evaluation.calibrate import calibrate
from dedupe_lab.evaluation.label_book import LabelBook
from dedupe_lab.evaluation.study import Study
from dedupe_lab.reports.blocks import Listing
from dedupe_lab.reports.charts import new_chart
from dedupe_lab.reports.labeller import Labeller
from dedupe_lab.reports.sections.calibration import CalibrationReport
from dedupe_lab.reports.sections.comparison import Comparison
from dedupe_lab.reports.sections.errors import Errors
from dedupe_lab.reports.sections.ingestion import Ingestion
from dedupe_lab.reports.sections.retrieval import Retrieval
from dedupe_lab.reports.sections.reuse import DiagnosisReuse
from dedupe_lab.reports.sections.store import StoreHealth
from dedupe_lab.reports.sections.thresholds import ThresholdSweep
from dedupe_lab.reports.sections.training import TrainingReport
from dedupe_lab.review import audit
from dedupe_lab.review.sheets import Judged
from dedupe_lab.sources.readers import Source
from dedupe_lab.training.train import train
from dedupe_lab.workflows.adoption import open_database, store_engine
from dedupe_lab.workflows.ingest import ingest
from dedupe_lab.workflows.policies import read_policy

__all__ = [
    "Comparison",
    "DiagnosisReuse",
    "Errors",
    "Ingestion",
    "Retrieval",
    "ThresholdSweep",
    "audit_merges",
    "calibration",
    "label_pairs",
    "new_chart",
    "open_study",
    "show",
    "spot_check",
    "store_health",
    "training",
]


@lists_options(LibraryOptions)
def open_study(dataset: Source, *, seed: int = 0, **settings: Unpack[LibraryOptions]) -> Study:
    """A data set under a policy. Nothing is embedded until a section needs it.

    Args:
        dataset: A folder of records with their labels, a records file, dicts or a frame.
        seed: Seeds the random choices.
    """
    return studies.open_study(located(dataset), seed, **named(settings) | {"policy": located(settings.get("policy"))})


def spot_check(study: Study, sheet: str | Path, count: int = 50) -> str:
    """Write a seeded sheet of decisions or, once it has verdicts, say how many of them are right.

    Args:
        study: A data set under a policy.
        sheet: The CSV file.
        count: How many decisions to draw.
    """
    return spot_checks.spot_check(study, Path(located(sheet)), count)


def show(frame: pandas.DataFrame) -> Listing:
    """A frame with no row or text cut short. On a report's page, it filters and sorts.

    Args:
        frame: Any frame. An index that has a name becomes a column.
    """
    flat = frame.reset_index(drop=not any(frame.index.names))
    cells = flat.astype(object).where(flat.notna(), None).rename(columns=str)
    return Listing.of(cells.to_dict("records"), list(cells.columns))


def calibration(
    study: Study,
    policy_file: str | Path,
    max_false_merge_rate: float,
    verifier: str | None = None,
    refit: bool = True,
    force: bool = False,
) -> CalibrationReport:
    """Calibrate and write the policy file or, without `refit`, describe the one that is there."""
    path = Path(located(policy_file))
    if refit:
        study.check_policy_file("calibrate", path, force)
        calibrate(study, max_false_merge_rate, verifier).save(path, force)
    return CalibrationReport(study, read_policy(path))


def training(study: Study, policy_file: str | Path, steps: int | None = None, force: bool = False) -> TrainingReport:
    """Train an adapter, and write the policy file.

    Args:
        study: A labelled data set, under the policy to start from.
        policy_file: Gets the adapter if it gains on the held-out labels, and else the policy as it was.
        steps: How long to train. The default depends on the number of labels.
        force: Replace a file that was edited, or written by anything else.
    """
    path = Path(located(policy_file))
    study.check_policy_file("train", path, force)
    result = train(study, steps)
    result.save(path, force)
    return TrainingReport(result)


def label_pairs(
    study: Study,
    count: int = 30,
    random_merges: bool = False,
    actor: str | None = None,
    judge: str | Callable[[str, str], Any] | None = None,
) -> Labeller:
    """Buttons and keys that label pairs, and save each verdict at once.

    Args:
        study: A data set under a policy.
        count: How many pairs to draw.
        random_merges: Draw merges at random, for a bound, and not the closest calls.
        actor: Who the labels are recorded for.
        judge: Proposes a label for each pair: a function of two texts, "MODULE:FUNCTION" or "llm".
    """
    book = LabelBook(study.dataset, study.settings.acting(actor))

    def save(judged: Sequence[Judged]) -> str:
        saved = book.save(judged)
        return f"{saved.path} has {counted(saved.total, 'label')}."

    sheet = (labelling.random_merges if random_merges else labelling.informative_pairs)(study, count)
    return Labeller(labelling.with_proposals(sheet, study, named({"judge": judge})["judge"]) if judge else sheet, save)


def audit_merges(store: str | Path, count: int = 30, actor: str | None = None, seed: int = 0) -> Labeller:
    settings = load_settings(store=located(store))
    database = open_database(settings)

    def save(judged: Sequence[Judged]) -> str:
        audit.record_verdicts(database, judged, settings.acting(actor))
        live = audit.report(database)[0]
        return (
            f"The rate among {live['covered']:,} covered merges is at most {live['bound']:.1%}."
            if live["judged"]
            else ""
        )

    return Labeller(audit.draw(database, store_engine(database, settings), count, audit.RECENT_DAYS, seed), save)


def store_health(store: str | Path | None = None) -> StoreHealth:
    """With no store here or in the settings, the sample patterns are ingested into a scratch one, to show the page."""
    settings = load_settings(store=located(store))
    # A new workspace names a store that is not there yet.
    if settings.store is None or not (
        store or is_address(settings.store) or Path(settings.store).expanduser().exists()
    ):
        settings = load_settings(store=Path(_scratch().name, "sample.duckdb"))
        ingest([bundled("data") / "raw" / "failure_patterns.jsonl"], settings)
        print("There is no store yet, so this shows the sample patterns.")
    return StoreHealth(settings)


_scratch = cache(TemporaryDirectory)
