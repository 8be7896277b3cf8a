"""False merges and recall on the held-out families, with the plain model and with the shipped adapter."""

from families import HELD_OUT_SETS, held_out_study

from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.evaluation.merges import MergeRates


def figures(patterns: tuple[str, ...], model: str | None) -> str:
    studies = {pattern: held_out_study(pattern, model=model) for pattern in patterns}
    rates = MergeRates.of(
        [
            one._replace(true_group=pattern + one.true_group)
            for pattern, study in studies.items()
            for one in study.scored
        ]
    )
    false = rates.false_merge_rate
    return f"{false.shown} of {false.total:,} / {rates.merge_recall.shown} / {rates.surfaced_recall.shown}"


if __name__ == "__main__":
    print("| Families | Plain | Tuned |\n|---|---|---|")
    for name, patterns in HELD_OUT_SETS.items():
        print(f"| {name} | {figures(patterns, DEFAULT_MODEL)} | {figures(patterns, None)} |")
