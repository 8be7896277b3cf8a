"""Merge accuracy of the default policy, beside the cosine rule and SemHash. Each folder is replayed on its own."""

from functools import cache
from pathlib import Path

from common import folders, parser, print_row

from dedupe_lab.core.model import Decision
from dedupe_lab.evaluation.merges import MergeRates, Scored, score_decisions
from dedupe_lab.evaluation.study import Study, open_study

POOLS = ("bdd-*", "patterns-incidents", "patterns-contrasts", "ci-bump-*", "ci-defects4j-*")


class CachedEncoder:
    def __init__(self, study: Study) -> None:
        self._embedder = study.engine.embedder

    def encode(self, texts, **_):
        return self._embedder.embed([texts] if isinstance(texts, str) else list(texts)).vectors


def semhash(study: Study) -> list[Scored]:
    """SemHash at its default threshold, on the cosine rule's text and the same model."""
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


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--no-peers", action="store_true", help="measure the default policy alone")
    options = arguments.parse_args()
    study_of = cache(open_study)

    def row(name: str, paths: list[Path]) -> None:
        studies = [study_of(path) for path in paths]
        ours = pooled([study.scored for study in studies])
        peers = [] if options.no_peers else [[s.baseline.scored for s in studies], [semhash(s) for s in studies]]
        figures = (ours.merge_recall.shown, ours.surfaced_recall.shown, ours.link_precision.shown)
        print_row(name, ours.false_merge_rate, *figures, *(brief(pooled(scores)) for scores in peers))

    peers = [] if options.no_peers else ["cosine: false / recall", "SemHash: false / recall"]
    print_row("Data", "False merges (95%)", "Merge recall", "Surfaced recall", "Link precision", *peers, header=True)
    for pattern in POOLS:
        if paths := folders(options.data, pattern):
            row(pattern, paths)
    suites = folders(options.data, "bdd-*")
    for path in suites:
        row(path.name, [path])
    hard = [
        [one for one in study.scored if study.dataset.slices.get(one.decision.record_id) in ("retitled", "rewritten")]
        for study in map(study_of, suites)
    ]
    print(f"\nRetitled and rewritten scenarios surfaced: {pooled(hard).surfaced_recall}")


if __name__ == "__main__":
    main()
