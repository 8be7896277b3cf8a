"""What `calibrate` reaches on groups that it was not given. All records are replayed; only those groups are scored."""

import time
from dataclasses import replace

from accuracy import brief, pooled
from common import parser, print_row

from dedupe_lab.evaluation.calibrate import calibrate
from dedupe_lab.evaluation.merges import score_decisions
from dedupe_lab.evaluation.study import Study, open_study

SEEDS = (0, 1, 2)


def cross_validated(study: Study, folds: int, budget: float, seed: int, verifier: str | None) -> list[object]:
    truth, fold_of = study.dataset.groups, study.fold_of(folds, f"benchmark {seed}")
    scored, shrinking, certified = [], [], 0
    started = time.perf_counter()
    for fold in range(folds):
        given = {record_id: group for record_id, group in truth.items() if fold_of[record_id] != fold}
        partial = Study(replace(study.dataset, groups=given), study.settings, seed)
        partial.replayer = study.replayer
        result = calibrate(partial, budget, verifier)
        decisions = study.replayer.decide(result.policy)
        scored.append([one for one in score_decisions(decisions, truth) if one.decision.record_id not in given])
        shrinking.append(result.queue_reduction)
        certified += result.certified
    return [
        brief(pooled(scored)),
        f"{sum(shrinking) / folds:.2f}",
        f"{certified} of {folds}",
        f"{(time.perf_counter() - started) / folds:.0f}",
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--verifier", help="a cross-encoder to add")
    arguments.add_argument("--only", help="one data set's name")
    options = arguments.parse_args()
    figures = ("False / recall", "Queue reduction", "Certified", "Seconds a fit")
    print_row("Data", "Budget", "Seed", *figures, header=True)
    for name, folds, budget in (("bdd-sylius", 2, 0.01), ("patterns-incidents", 5, 0.03)):
        if (options.data / name).exists() and options.only in (None, name):
            study = open_study(options.data / name)
            for seed in SEEDS:
                print_row(name, f"{budget:.0%}", seed, *cross_validated(study, folds, budget, seed, options.verifier))


if __name__ == "__main__":
    main()
