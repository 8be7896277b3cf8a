"""MRR@10 of search, on the queries that each data set's true groups imply."""

from common import folders, parser, print_row

from dedupe_lab.evaluation import retrieval
from dedupe_lab.evaluation.study import open_study

RANKINGS = (retrieval.HYBRID, "vectors alone", "TF-IDF alone")


def main() -> None:
    data = parser(__doc__).parse_args().data
    print_row("Data", "Query", "Queries", *RANKINGS, header=True)
    for pattern in ("bdd-*", "patterns-gitbugs-*"):
        answered = [one for path in folders(data, pattern) for one in retrieval.measure(open_study(path))]
        for name, some in retrieval.by_type(answered).items():
            print_row(pattern, name, len(some), *(f"{retrieval.mean(some, 'mrr', by).value:.3f}" for by in RANKINGS))


if __name__ == "__main__":
    main()
