"""Marking two suggestions as different, which lasts."""

import pytest
from samples import (
    LEAK,
    PLAIN,
    Placed,
    broken_invariants,
    group_of,
    http_error,
    pattern,
    read_jsonl,
    suggestion_of,
    unpack,
)

import dedupe_lab as dl
from dedupe_lab.store.location import database_at

STORY = "The assistant told the customer that {} when it was asked about the delivery"


def stories(*words):
    return [pattern(word, STORY.format(word)) for word in words]


def links(store):
    return {row["group_id"] for row in dl.open_store(store).suggestions(with_possible_duplicates=True)}


def test_the_link_goes_and_the_pair_becomes_a_label(store, cli):
    dl.ingest([http_error("a", 502), http_error("b", 504)], store, model=PLAIN)
    ids = suggestion_of(store)
    assert len(links(store)) == 2
    for _ in range(2):
        run = cli(
            "correct", "different", ids["a"], ids["b"], "--notes", "two outages", "--actor", "ana", "--store", store
        )
        assert (run.status, run.out) == (0, f"{ids['a']} is kept apart from {ids['b']}.\n")
    opened = dl.open_store(store)
    assert not links(store) and opened.decisions(current=True).column("possible_duplicates") == [[], []]
    assert opened.export_labels("labels") == 1 and not broken_invariants(store)
    [label] = read_jsonl("labels/pairs.jsonl")
    assert (label["a"], label["b"], label["label"], label["labelled_by"]) == ("a", "b", "not_dup", "ana")
    assert "ana marked their suggestions as different" in opened.explain("a", "b").summary


def test_a_replay_joins_neither_the_two_nor_their_later_members_and_brings_no_link_back(store):
    model = Placed(alpha=0, apple=2, bravo=38, berry=36)
    dl.ingest(stories("alpha", "bravo", "apple", "berry"), store, model=model, policy="cosine")
    opened, before = dl.open_store(store, model=model), group_of(store)
    lenient = {"threshold": 0.5}
    assert {row["change"] for row in opened.replay(dry_run=True, **lenient) if not row["held"]} == {"join"}
    opened.mark_different(before["alpha"], before["bravo"])
    changes = opened.replay(**lenient)
    assert set(changes.column("held")) == {"a person's correction stands"}
    assert group_of(store) == before and not broken_invariants(store)
    assert before["bravo"] not in opened.suggestion(before["alpha"]).possible_duplicates


def test_the_mark_stays_when_a_first_record_is_split_off(store):
    model = Placed(alpha=0, apple=2, bravo=38, berry=36)
    dl.ingest(stories("alpha", "bravo", "apple", "berry"), store, model=model, policy="cosine")
    opened, before = dl.open_store(store, model=model), group_of(store)
    opened.mark_different(before["alpha"], before["bravo"])
    opened.split("alpha")
    opened.replay(threshold=0.5)
    assert [group_of(store)[name] for name in ("apple", "berry")] == [before["apple"], before["berry"]]
    assert opened.export_labels("labels") == 2 and not broken_invariants(store)


@pytest.mark.parametrize("is_marked", [False, True])
def test_a_record_that_matches_both_does_not_join_them(is_marked):
    model = Placed(north=0, south=34, between=17)
    rows = [
        pattern("north", "It was seen that the agent failed, and north was all that it said to them"),
        pattern("south", "A user who asked for help got a useless answer from our south bot"),
        pattern("between", "Somewhere in between, we noticed how the model let a customer down"),
    ]
    dl.ingest(rows[:2], "s.duckdb", model=model)
    if is_marked:
        dl.open_store("s.duckdb").mark_different(*group_of("s.duckdb").values())
    assert dl.ingest(rows[2:], "s.duckdb", model=model).joined == (not is_marked)


def test_a_merge_does_not_bring_the_link_back_and_a_person_may_change_their_mind(store):
    dl.ingest([http_error("a", 502), pattern("c", LEAK), http_error("b", 504)], store, model=PLAIN)
    opened, ids = dl.open_store(store), group_of(store)
    opened.mark_different(ids["c"], ids["b"])
    assert links(store) == {ids["a"], ids["b"]}
    opened.merge(ids["a"], ids["c"])
    assert not links(store) and not broken_invariants(store)
    assert opened.merge(ids["b"], ids["c"]).record_count == 3
    opened.export_labels("labels")
    assert {label["label"] for label in read_jsonl("labels/pairs.jsonl")} == {"dup"}
    with pytest.raises(dl.DedupeLabError, match="are one group"):
        opened.mark_different(ids["a"], ids["b"])


def test_the_corrections_of_an_older_store_are_told_apart_on_opening():
    dl.open_store(unpack("format_1.duckdb"))
    with database_at("format_1.duckdb").session() as session:
        assert set(session.run("SELECT action, same FROM corrections")) == {("split", False), ("merge", True)}
