"""Pending groups join when a later record shows them to be one issue."""

import pytest
from samples import Placed, broken_invariants, decided, group_of, pattern, sample_patterns

import dedupe_lab as dl
from dedupe_lab.matching.judges import Judges

# The first two are at a cosine of 0.82, and the third at 0.95 from each.
MODEL = Placed(catalogue=0, charged=35, amount=18, yesterday=44)
FIRST = pattern("first", "The assistant quoted the price from a stale catalogue")
SECOND = pattern(
    "second", "What a shopper would be charged at the checkout was weeks behind when the chat window showed it"
)
BRIDGE = pattern(
    "bridge", "An amount dating back to spring reached somebody who only wanted to know what a garden chair costs"
)


def with_text(record, addition):
    return record | {"trigger_condition": record["trigger_condition"] + addition}


def test_a_record_that_matches_two_groups_joins_them_on_the_record(store):
    dl.ingest([FIRST, SECOND, SECOND | {"id": "twin"}], store, model=MODEL)
    before = group_of(store)
    result = dl.ingest([BRIDGE], store, model=MODEL)
    opened = dl.open_store(store, model=MODEL)
    assert (result.merged, result.joined) == (1, 1) and set(group_of(store).values()) == {before["first"]}
    assert [(row["record_id"], row["action"]) for row in opened.decisions()][3:] == [
        ("bridge", "ingest"),
        ("second", "join"),
        ("twin", "join"),
    ]
    suggestion = opened.suggestion(before["second"])
    assert (suggestion.group_id, suggestion.record_count, suggestion.possible_duplicates) == (before["first"], 4, ())
    assert "bridge matches both second and first" in opened.explain("second").summary
    assert sorted(opened.draw_audit().column("a")) == ["bridge", "second", "twin"]
    assert not broken_invariants(store) and not opened.replay(dry_run=True)


def test_deduplicate_gives_each_record_once_in_the_group_where_it_ends():
    result = dl.deduplicate([FIRST, SECOND, BRIDGE], model=MODEL)
    assert [(row["record_id"], row["matched_record_id"]) for row in result.decisions][:2] == [
        ("first", None),
        ("second", "first"),
    ]
    assert result.groups.column("record_ids") == [["first", "second", "bridge"]]


@pytest.mark.parametrize(
    "earlier",
    [
        [with_text(FIRST, " with HTTP 409"), with_text(SECOND, " with HTTP 422")],
        [FIRST, with_text(FIRST, " with HTTP 409") | {"id": "member"}, with_text(SECOND, " with HTTP 422")],
    ],
    ids=["first records", "a later member"],
)
def test_groups_never_join_across_a_conflict(earlier):
    class WithCodes(Placed):
        def encode(self, texts):
            return [
                [*vector, 0.05 * ("409" in text)] for vector, text in zip(super().encode(texts), texts, strict=True)
            ]

    result = dl.deduplicate([*earlier, BRIDGE], model=WithCodes(**MODEL.degrees))
    assert sorted(result.groups.column("size")) in ([1, 2], [1, 3], [2, 2])


def test_one_record_between_two_distant_groups_does_not_join_them():
    assert len(dl.deduplicate([FIRST, SECOND, BRIDGE], model=Placed(catalogue=0, charged=58, amount=29)).groups) == 2


@pytest.mark.parametrize("act", ["approve", "reject", "split"])
def test_groups_never_join_across_what_a_person_decided(store, act):
    later = pattern("later", "Somebody learned only at the till that they had been given the rate of yesterday")
    dl.ingest([FIRST, *([later] if act == "split" else []), SECOND], store, model=MODEL)
    getattr(dl.open_store(store, model=MODEL), act)("second" if act == "split" else group_of(store)["second"])
    before = group_of(store)["second"]
    dl.ingest([BRIDGE], store, model=MODEL)
    assert group_of(store)["second"] == before != group_of(store)["first"]


def test_a_verdict_given_while_the_batch_is_judged_stops_the_join(store, monkeypatch):
    dl.ingest([FIRST, SECOND], store, model=MODEL)
    waiting, score = [group_of(store)["second"]], Judges.score

    def score_during_a_verdict(self, pairs, policy):
        if waiting:
            dl.open_store(store).approve(waiting.pop())
        return score(self, pairs, policy)

    monkeypatch.setattr(Judges, "score", score_during_a_verdict)
    assert dl.ingest([BRIDGE], store, model=MODEL).joined == 0


def test_joins_do_not_depend_on_the_batch_size_or_on_there_being_a_store():
    records = sample_patterns()
    joined = [dl.ingest(records, f"{size}.duckdb", commit_size=size, threshold=0.8).joined for size in (37, 1000)]
    assert joined[0] == joined[1] > 1 and decided("37.duckdb") == decided("1000.duckdb")
    in_memory = dl.deduplicate(records, threshold=0.8).decisions
    assert {row["record_id"]: row["group_id"] for row in in_memory} == group_of("37.duckdb")
    assert not broken_invariants("37.duckdb") and not broken_invariants("1000.duckdb")
