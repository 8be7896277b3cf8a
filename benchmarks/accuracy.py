"""Merge accuracy of the default policy, beside the cosine rule and SemHash. Each folder is replayed on its own."""

from dataclasses import replace

import polars
from common import HERE, folders, parser, print_row

from dedupe_lab.core.model import Decision
from dedupe_lab.evaluation.merges import MergeRates, Scored, score_decisions
from dedupe_lab.evaluation.study import Study, open_study

# No rule was written with the records or the errors of these in view.
UNSEEN = {
    "Cucumber suites": ("suite-whitehall", "suite-wp-cli"),
    "Edited scenarios": ("bdd-whitehall", "bdd-wp-cli"),
    "Look-alike LLM failures": ("patterns-families",),
    "Failing Java tests": ("ci-defects4j-cli", "ci-defects4j-compress", "ci-defects4j-jacksondatabind"),
}
STUDIED = {
    "Cucumber suites": ("suite-sylius",),
    "Edited scenarios": ("bdd-sylius", "bdd-aruba"),
    "LLM incidents": ("patterns-incidents",),
    "Minimal edits": ("patterns-contrasts",),
    "Broken Maven builds": ("ci-bump-*",),
    "Failing Java tests": ("ci-defects4j-lang", "ci-defects4j-math", "ci-defects4j-chart"),
}


class CachedEncoder:
    def __init__(self, study: Study) -> None:
        self._embedder = study.baseline.engine.embedder

    def encode(self, texts, **_):
        return self._embedder.embed([texts] if isinstance(texts, str) else list(texts)).vectors


def semhash(study: Study) -> list[Scored]:
    """SemHash at its default threshold, on the cosine rule's text and the plain model."""
    from semhash import SemHash

    records = study.dataset.records
    rows = [{"text": study.kind.normalized_text(record, 1), "place": at} for at, record in enumerate(records)]
    result = SemHash.from_records(rows, columns=["text"], model=CachedEncoder(study)).self_deduplicate()
    kept = {one.record["place"]: one.duplicate_of["place"] for one in result.filtered}

    def group(place: int) -> int:
        return group(kept[place]) if place in kept else place

    decisions = [Decision(at + 1, record.id, 1, "created", str(group(at)), "") for at, record in enumerate(records)]
    return score_decisions(decisions, study.dataset.groups)


def pooled(scores: list[list[Scored]]) -> MergeRates:
    return MergeRates.of(
        [one._replace(true_group=f"{at} {one.true_group}") for at, some in enumerate(scores) for one in some]
    )


def brief(rates: MergeRates) -> str:
    return f"{rates.false_merge_rate.shown} / {rates.merge_recall.shown}"


def server_logs(policy: str | None = None) -> list[Study]:
    """One study for each system."""
    studies = []
    for lines in polars.read_parquet(HERE / "server_logs.parquet").partition_by("system"):
        study = open_study(lines.select("id", "text"), policy=policy)
        studies.append(Study(replace(study.dataset, groups=dict(lines.select("id", "group").rows())), study.settings))
    return studies


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--no-peers", action="store_true", help="measure our policy alone")
    arguments.add_argument("--policy", help="measure this policy in the place of the default")
    options = arguments.parse_args()

    def row(name: str, studies: list[Study]) -> None:
        ours = pooled([study.scored for study in studies])
        peers = [] if options.no_peers else [[s.baseline.scored for s in studies], [semhash(s) for s in studies]]
        figures = (ours.merge_recall.shown, ours.surfaced_recall.shown, ours.link_precision.shown)
        print_row(name, ours.false_merge_rate, *figures, *(brief(pooled(scores)) for scores in peers))

    peers = [] if options.no_peers else ["cosine: false / recall", "SemHash: false / recall"]
    print_row("Data", "False merges (95%)", "Merge recall", "Surfaced recall", "Link precision", *peers, header=True)
    row("Server log lines", server_logs(options.policy))
    for pools, mark in ((UNSEEN, ""), (STUDIED, ", studied")):
        for name, patterns in pools.items():
            if paths := [path for pattern in patterns for path in folders(options.data, pattern)]:
                row(name + mark, [open_study(path, policy=options.policy) for path in paths])


if __name__ == "__main__":
    main()
