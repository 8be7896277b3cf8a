"""What the adapter, joins, link likelihoods, a perfect judge and `train` each bring to failure patterns."""

from collections import Counter, defaultdict
from pathlib import Path

from accuracy import brief
from common import parser, print_row

import dedupe_lab as dl
from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.evaluation.study import Study, open_study
from dedupe_lab.workbench import open_study as open_with_objects

SETS = ("patterns-families", "patterns-incidents", "patterns-contrasts")


def thresholds(data: Path) -> None:
    print_row("Threshold", *(f"{name}, {model}" for name in SETS[:2] for model in ("plain", "tuned")), header=True)
    for threshold in (0.8, 0.85, 0.9, 0.95):
        studies = (
            open_study(data / name, threshold=threshold, model=m) for name in SETS[:2] for m in (DEFAULT_MODEL, None)
        )
        print_row(threshold, *(brief(study.rates) for study in studies))


def ten_traces(study: Study) -> str:
    spread = defaultdict(set)
    for one in study.scored:
        spread[one.true_group].add(one.decision.group_id)
    tens = [len(spread[group]) <= 2 for group, size in Counter(study.dataset.groups.values()).items() if size == 10]
    return f"{sum(tens)} of {len(tens)}" if tens else ""


def judged(folder: Path) -> None:
    alone, calls = open_study(folder), []
    truth = {alone.kind.judged_text(record): alone.dataset.groups[record.id] for record in alone.dataset.records}

    def knows_the_labels(a: str, b: str) -> float:
        calls.append((a, b))
        return float(truth[a] == truth[b])

    for name, study in (
        ("none", alone),
        ("perfect", open_with_objects(folder, judge=knows_the_labels, judge_budget=10**6)),
    ):
        records, groups = len(study.decisions), len({decision.group_id for decision in study.decisions})
        print_row(
            folder.name,
            name,
            brief(study.rates),
            f"{len(calls) / records:.2f}",
            ten_traces(study),
            f"{records / groups:.1f}",
        )


def links(data: Path) -> None:
    print_row("Data", "Merges", "Records with a link", "Stated likelihood", "Links that are right", header=True)
    for name in (*SETS, "patterns-gitbugs-hadoop"):
        study = open_study(data / name)
        truth, decisions = study.dataset.groups, study.decisions
        found = [(link, truth[link.record_id] == truth[one.record_id]) for one in decisions for link in one.links]
        print_row(
            name,
            sum(one.match is not None for one in decisions),
            f"{sum(bool(one.links) for one in decisions):,} of {len(decisions):,}",
            f"{sum(link.likelihood for link, _ in found) / len(found):.0%}",
            f"{sum(right for _, right in found)} of {len(found)}",
        )


def main() -> None:
    data = parser(__doc__).parse_args().data
    thresholds(data)
    print_row(
        "Data", "Judge", "False / recall", "Calls a record", "Ten traces in 1 or 2", "Queue reduction", header=True
    )
    for name in SETS[:2]:
        judged(data / name)
    links(data)
    trained = dl.train(data / "patterns-incidents")
    print(f"{trained.summary} It took {trained.steps} steps and {trained.seconds:.0f} s.")


if __name__ == "__main__":
    main()
