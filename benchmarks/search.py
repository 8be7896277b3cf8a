"""MRR@10 of search, on the queries that each data set's true groups imply."""

from dataclasses import replace

from common import folders, parser, print_row

from dedupe_lab.evaluation import retrieval
from dedupe_lab.evaluation.study import Study, open_study
from dedupe_lab.kinds.test_case.behaviour import read_behaviour
from dedupe_lab.search.index import SearchIndex

RANKINGS = (retrieval.HYBRID, "vectors alone", "TF-IDF alone")
WHOLE = "the same steps, with their tables and doc strings"


def pasted_whole(study: Study) -> list[retrieval.Answered]:
    """The same queries as "steps of another version", with each step's table or doc string."""
    records, queries = list(retrieval.tasks(study))[1]
    named = {record.id: read_behaviour(record.fields) for record in study.dataset.records}
    texts = ["\n".join(step.as_written for step in named[one.query.query_id].steps) for one in queries]
    whole = [
        replace(one, query=replace(one.query, text=text), type=WHOLE) for one, text in zip(queries, texts, strict=True)
    ]
    return list(retrieval.answer(SearchIndex.build(study.kind, records, study.policy.model, study.settings), whole, 10))


def main() -> None:
    data = parser(__doc__).parse_args().data
    print_row("Data", "Query", "Queries", *RANKINGS, header=True)
    for pattern in ("bdd-*", "patterns-gitbugs-*"):
        studies = list(map(open_study, folders(data, pattern)))
        answered = [one for study in studies for one in retrieval.measure(study)]
        answered += [one for study in studies if study.kind.name == "test_case" for one in pasted_whole(study)]
        for name, some in retrieval.by_type(answered).items():
            print_row(pattern, name, len(some), *(f"{retrieval.mean(some, 'mrr', by).value:.3f}" for by in RANKINGS))


if __name__ == "__main__":
    main()
