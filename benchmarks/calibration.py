"""Fits a policy on one data set and runs it on each of the others, beside the default. Also times a sweep."""

import time
from itertools import permutations

from common import HERE, parser, print_row

from dedupe_lab.evaluation.calibrate import calibrate
from dedupe_lab.evaluation.study import Study, open_study
from dedupe_lab.evaluation.tallies import Headline
from dedupe_lab.workbench import ThresholdSweep

SEEDS = (0, 1)


def transfer(studies: dict[str, Study], budget: float) -> None:
    fitted = {}
    for name, study in studies.items():
        for seed in SEEDS:
            seeded = Study(study.dataset, study.settings, seed)
            seeded.replayer = study.replayer
            fitted[name, seed] = calibrate(seeded, budget)
    runs: list[tuple[Headline, Headline]] = [
        (studies[other].headline(), studies[other].under(fitted[name, seed].policy).headline())
        for name, other in permutations(studies, 2)
        for seed in SEEDS
    ]
    print_row(
        f"{budget:.0%}",
        f"{sum(result.tuned != 'nothing' for result in fitted.values())} of {len(fitted)}",
        sum(result.certified for result in fitted.values()),
        f"{sum(before.false_share > budget for before, _ in runs)} of {len(runs)}",
        sum(after.false_share > budget for _, after in runs),
        sum(after.false_share > max(budget, before.false_share) for before, after in runs),
        *(
            f"{pooled.false_share:.1%} / {pooled.merge_recall.shown}"
            for pooled in map(Headline.pooled, zip(*runs, strict=True))
        ),
    )


def main() -> None:
    data = parser(__doc__).parse_args().data
    folders = [data / f"patterns-{name}" for name in ("incidents", "families", "contrasts")]
    studies = {folder.name: open_study(folder) for folder in (*folders, HERE.parent / "data/eval/failure_patterns")}
    counts = ("Changed", "Certified", "Default over", "Calibrated over", "Over, and worse than the default")
    print_row("Budget", *counts, "Default", "Calibrated", header=True)
    for budget in (0.05, 0.2):
        transfer(studies, budget)
    print()
    print_row("Data", "Records", "Policy", "Seconds for 50 thresholds", header=True)
    for name in ("bdd-sylius", "patterns-gitbugs-hadoop"):
        for policy in ("guarded", "cosine"):
            study = open_study(data / name, policy=policy)
            study.headline()
            started = time.perf_counter()
            ThresholdSweep(study).to_pandas()
            print_row(name, len(study.decisions), policy, f"{time.perf_counter() - started:.1f}")


if __name__ == "__main__":
    main()
