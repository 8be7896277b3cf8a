"""The JSON API, on both databases where the store matters."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from samples import (
    DATA,
    FEATURES,
    LEAK,
    LOOP,
    PLAIN,
    broken_invariants,
    decided,
    failure,
    http_error,
    pattern,
    sample_patterns,
    suggestion_of,
)
from servers import review_server, wait_until

import dedupe_lab as dl
from dedupe_lab.server.tokens import add_token
from dedupe_lab.store import schema
from dedupe_lab.store.location import database_at
from dedupe_lab.workflows.queue import QueueWorker

LOG = (DATA / "raw" / "github_actions.log").read_bytes()
TOKENS = Path("tokens.toml")
RECORDS = [
    *(pattern(id, severity="high") for id in "abc"),
    pattern("leak", LEAK, severity="critical", title="A leak", summary="An Überweisung was shown."),
    http_error("502", 502),
    http_error("504", 504),
]


def contents(store):
    with database_at(store).session() as session:
        return {table: sorted(map(repr, session.run(f"SELECT * FROM {table}"))) for table in schema.TABLES}


class Team:
    """Two reviewers with a token each, at one server."""

    def __init__(self, serve, store):
        dl.ingest(RECORDS, store, model=PLAIN)
        self.store, self.ids = store, suggestion_of(store)
        self._tokens = {name: add_token(TOKENS, name, False) for name in ("ana", "ben")}
        self._client = serve(store, tokens=TOKENS)

    def get(self, path, **params):
        headers = {"Authorization": f"Bearer {self._tokens['ana']}"}
        return self._client.get(f"/api/{path}", params=params, headers=headers).raise_for_status().json()

    def post(self, name, path, **body):
        return self._client.post(f"/api/{path}", json=body, headers={"Authorization": f"Bearer {self._tokens[name]}"})


@pytest.fixture
def team(serve, store):
    return Team(serve, store)


def test_the_queue_is_filtered_searched_and_counted(team):
    def listed(**params):
        return [row["suggestion_id"] for row in team.get("suggestions", **params)["suggestions"]]

    ids = team.ids
    team.post("ana", "reject", suggestion_ids=[ids["502"]])
    queue = team.get("suggestions", status="pending")
    assert (queue["total"], queue["counts"]) == (3, {"pending": 3, "approved": 0, "rejected": 1})
    assert [row["trend"][-1] + row["trend"][-2] for row in queue["suggestions"]] == [1, 3, 1]
    assert listed(search="überweisung ADDRESS") == listed(search=ids["leak"].upper()) == [ids["leak"]]
    assert listed(search="t-b") == listed(sort="size", limit=1) == [ids["a"]]
    assert listed(search="payment", status="pending") == [ids["504"]]
    assert listed(search="trigger_condition") == listed(search="%") == listed(search="' OR 1=1 --") == []
    assert team.get("suggestions", type="runbook")["counts"] == {"pending": 1, "approved": 0, "rejected": 1}


def test_a_suggestion_says_what_its_traces_share_and_what_was_done_to_it(team):
    team.post("ben", "merge", suggestion_ids=[team.ids["504"]], into=team.ids["502"], notes="one gateway")
    found = team.get(f"suggestions/{team.ids['504']}")
    assert found["suggestion"]["suggestion_id"] == team.ids["502"] and len(found["content"]["symptoms"]) == 2
    assert found["comparison"]["differing"] == ["status code: 502 (in 1), 504 (in 1)"]
    assert "failure type: infrastructure_error" in found["comparison"]["shared"]
    assert (found["history"][-1]["actor"], found["history"][-1]["notes"]) == ("ben", "one gateway")
    assert "by ben" in found["traces"][1]["reason"]


def test_no_review_request_changes_anything_twice(team):
    ids = team.ids
    [pair] = team.get("possible-duplicates")["pairs"]
    assert {pair["one"]["record_id"], pair["other"]["record_id"]} == {"502", "504"}
    requests = [
        ("audit/draw", {"size": 1}),
        ("different", {"suggestion_id": ids["502"], "other_id": ids["504"]}),
        ("split", {"record_ids": ["a", "c"], "together": True}),
        ("merge", {"suggestion_ids": [ids["leak"]], "into": ids["502"]}),
        ("approve", {"suggestion_ids": [ids["502"], ids["504"]], "notes": "go"}),
    ]
    for path, body in requests:
        body |= {} if "audit" in path else {"seen": team.get("suggestions")["seen"]}
        before, first = contents(team.store), team.post("ana", path, **body)
        after, second = contents(team.store), team.post("ana", path, **body)
        assert (first.status_code, second.status_code, first.json()) == (200, 200, second.json()), path
        assert before != after == contents(team.store), path
    now = suggestion_of(team.store)
    assert now["a"] == now["c"] != now["b"] == ids["b"] and not broken_invariants(team.store)
    assert dl.open_store(team.store).export_labels("labels") == 5


def test_the_second_reviewer_is_told_what_the_first_did(team):
    ids, seen = team.ids, team.get("suggestions")["seen"]
    team.post("ana", "approve", suggestion_ids=[ids["leak"]], notes="filed")
    team.post("ana", "split", record_ids=["c"], notes="another shop")
    team.post("ana", "merge", suggestion_ids=[ids["504"]], into=ids["502"])
    before = contents(team.store)
    clashes = [
        ("reject", {"suggestion_ids": [ids["leak"]]}, f"ana approved {ids['leak']} on"),
        ("approve", {"suggestion_ids": [ids["leak"]]}, 'with the note \\"filed\\"'),
        ("approve", {"suggestion_ids": [ids["a"]], "seen": seen}, "ana split c off"),
        ("split", {"record_ids": ["c"]}, "ana split c off"),
        ("split", {"record_ids": ["b"], "seen": seen}, "another shop"),
        ("approve", {"suggestion_ids": [ids["504"]], "seen": seen}, "ana merged"),
        ("merge", {"suggestion_ids": [ids["504"]], "into": ids["502"]}, "ana merged"),
        ("different", {"suggestion_id": ids["502"], "other_id": ids["504"]}, "ana merged"),
    ]
    for path, body, told in clashes:
        answer = team.post("ben", path, **body)
        assert answer.status_code == 409 and told in answer.text, (path, answer.text)
    assert contents(team.store) == before
    several = team.post("ben", "reject", suggestion_ids=[ids["leak"], ids["a"]], seen=team.get("suggestions")["seen"])
    assert several.status_code == 409 and several.json()["suggestion_ids"] == [ids["a"]]


def test_a_merge_of_many_is_whole_or_not_at_all(team):
    ids = team.ids
    team.post("ana", "approve", suggestion_ids=[ids["502"]])
    team.post("ana", "reject", suggestion_ids=[ids["504"]])
    before = contents(team.store)
    answer = team.post("ana", "merge", suggestion_ids=[ids["502"], ids["504"]], into=ids["a"])
    assert answer.status_code == 409 and "opposite verdicts" in answer.text and contents(team.store) == before
    assert "must stay" in team.post("ana", "split", record_ids=list("abc")).text


def test_a_split_is_a_repeat_only_if_it_would_change_nothing(team):
    dl.ingest([pattern("d")], team.store)
    team.post("ana", "split", record_ids=["b", "c"], together=True)
    [alone] = team.post("ben", "split", record_ids=["c"]).json()["suggestion_ids"]
    assert len({suggestion_of(team.store)[name] for name in "abc"}) == 3
    dl.ingest([pattern("follows")], team.store)
    assert team.post("ben", "split", record_ids=["c"]).json()["suggestion_ids"] == [alone]
    team.post("ben", "merge", suggestion_ids=[alone], into=team.ids["leak"])
    assert team.post("ben", "split", record_ids=["c"]).json()["suggestion_ids"] != [team.ids["leak"]]


def test_a_replay_is_news_until_the_reviewer_has_looked_again(team):
    ids, seen = team.ids, team.get("suggestions")["seen"]
    dl.open_store(team.store).replay("cosine", actor="cai")
    for name in ("502", "504"):
        assert "cai moved 504" in team.post("ana", "approve", suggestion_ids=[ids[name]], seen=seen).text
    assert team.post("ana", "approve", suggestion_ids=[ids["leak"]], seen=seen).status_code == 200
    seen = team.get(f"suggestions/{ids['504']}")["seen"]
    assert team.post("ana", "approve", suggestion_ids=[ids["504"]], seen=seen).json()["suggestion_ids"] == [ids["502"]]


def test_a_merge_overrules_a_different_only_when_it_says_so(team):
    team.post("ana", "different", suggestion_id=team.ids["502"], other_id=team.ids["504"], notes="two gateways")
    merge = {"suggestion_ids": [team.ids["502"], team.ids["504"]], "into": team.ids["a"]}
    assert "two gateways" in team.post("ben", "merge", **merge).json()["error"]
    assert team.post("ben", "merge", **merge, overrule=True).status_code == 200


def test_pages_do_not_wait_behind_a_write_on_postgresql(serve, postgres_store):
    team, writer = Team(serve, postgres_store), database_at(postgres_store)
    with ThreadPoolExecutor(1) as other, writer.session(write=True) as session:
        waiting = other.submit(team.post, "ana", "approve", suggestion_ids=[team.ids["a"]])
        wait_until(lambda: session.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        assert team.get("suggestions")["counts"]["approved"] == 0
    assert waiting.result().status_code == 200


def test_a_diagnoser_neither_replaces_a_persons_diagnosis_nor_makes_a_retry_a_reuse(serve, service):
    client = serve(diagnoser_url=service.url, diagnoser_model="any")

    def look_up(name):
        [found] = client.post("/api/lookup", json=failure(name, f"error: {name} is broken")).json()["lookups"]
        return found["lookup_id"], found["diagnosis"]

    def after_a_person(reply):
        dl.open_library("s.duckdb").record("l-2", "the real cause", actor="ben")
        return reply

    assert look_up("the cache") == look_up("the cache") == ("l-1", "diagnosis 1")
    service.faults.append(after_a_person)
    assert look_up("signing of the release") == ("l-2", "the real cause")
    assert dl.open_library("s.duckdb").history().column("diagnosis") == ["diagnosis 1", "the real cause"]


def test_an_audit_is_drawn_and_judged_once(team):
    waiting = team.post("ana", "audit/draw", size=5).json()["waiting"]
    assert sorted(pair["a"] for pair in waiting) == ["b", "c"]
    verdict = {"audit_id": waiting[0]["audit_id"], "verdict": "different"}
    state = team.post("ana", "audit/verdict", **verdict).json()
    assert (state["policies"][0]["false"], len(state["waiting"])) == (1, 1)
    assert "ana judged" in team.post("ben", "audit/verdict", **verdict | {"verdict": "same"}).json()["error"]


def test_ingest_decides_as_the_command_does_and_is_searchable_at_once(serve, store):
    client, rows = serve(store), sample_patterns(60)
    for part in (rows[:30], rows[20:], rows[20:]):
        result = client.post("/api/ingest", content="\n".join(map(json.dumps, part))).json()
        found = client.get("/api/search", params={"query": part[-1]["trigger_condition"], "k": 1}).json()
        assert found["results"][0]["record_id"] == part[-1]["id"]
    assert (result["read"], result["already_known"]) == (40, 40)
    dl.ingest(rows, "direct.duckdb")
    assert decided(store) == decided("direct.duckdb")


@pytest.mark.parametrize(
    ("query", "headers", "body", "ids"),
    [
        ("text_columns=body&id_column=key", {"Content-Type": "text/csv"}, b"key,body\r\nT-1,it broke\r\n", ["T-1"]),
        ("name=a.csv&encoding=cp1252", {}, b"id;text\nT-\xe9;it broke\n", ["T-é"]),
        (
            "records_path=issues&field_paths=text=about.what",
            {},
            b'{"issues": [{"id": 7, "about": {"what": "x y"}}]}',
            ["7"],
        ),
        ("name=b.log.gz", {}, gzip.compress(LOG), ["b.log.gz"]),
        ("name=a.feature", {}, b"Feature: F\n Scenario: S\n  Given a book\n", ["uploads/a.feature::S"]),
    ],
    ids=["csv", "named", "nested", "packed", "feature"],
)
def test_any_file_that_the_command_reads_can_be_sent(serve, query, headers, body, ids):
    assert serve().post(f"/api/ingest?{query}", content=body, headers=headers).json()["created"] == 1
    assert list(suggestion_of("s.duckdb")) == ids


def test_a_ci_job_gets_its_answer_and_a_retry_counts_once(serve, store):
    client = serve(store)

    def twice(path, **request):
        first, stored = client.post(f"/api/{path}", **request), contents(store)
        assert client.post(f"/api/{path}", **request).status_code == first.status_code and contents(store) == stored
        return first

    new = twice("triage?fail_on=new", content=LOG)
    assert (new.status_code, new.json()["new"]) == (412, 1)
    assert len(client.get("/api/failures?diagnosed=false").json()["failures"]) == 1
    twice("record", json={"lookup_id": new.json()["failures"][0]["lookup_id"], "diagnosis": "Upgrade React."})
    known = twice("triage?run=2&fail_on=new&format=markdown", content=LOG)
    assert known.status_code == 200 and "0 new failures, 1 known" in known.text and "Upgrade React." in known.text
    [reused] = twice("lookup?run=3", content=LOG).json()["lookups"]
    assert (reused["outcome"], reused["diagnosis"]) == ("exact", "Upgrade React.")
    [listed] = client.get("/api/failures?search=upgrade react").json()["failures"]
    assert listed["reuses"] == 2 and not client.get("/api/failures?diagnosed=false").json()["total"]
    twice("feedback", json={"lookup_id": reused["lookup_id"]})
    assert client.post("/api/lookup?run=3", content=LOG).json()["lookups"][0]["diagnosis"] is None
    twice("record", json={"lookup_id": reused["lookup_id"], "diagnosis": "Upgrade React."})
    assert client.post("/api/lookup?run=3", content=LOG).json()["lookups"][0]["diagnosis"] == "Upgrade React."
    assert not broken_invariants(store)


def test_a_late_retry_does_not_undo_the_diagnosis_that_replaced_it(serve):
    client = serve()
    client.post("/api/lookup", content=LOG)

    def record(text, **more):
        client.post("/api/record", json={"lookup_id": "l-1", "diagnosis": text, **more}).raise_for_status()
        return dl.open_library("s.duckdb").history().column("diagnosis")

    assert [record(text) for text in ("first", "second", "first")][-1] == ["first", "second"]
    seen = client.get("/api/failures").json()["seen"]
    assert record("first", seen=seen) == record("first", seen=seen) == ["first", "second", "first"]


def test_it_follows_a_change_of_policy_by_another_process(serve):
    client = serve()
    first, second = (failure(id, f"error: the disk of runner {id} is full") for id in ("one", "two"))
    client.post("/api/triage", json=first)
    dl.open_store("s.duckdb").replay("cosine")
    assert client.post("/api/triage", json=second).status_code == 200
    store = dl.open_store("s.duckdb")
    assert store.policy.name == "cosine" and store.decisions()[-1]["policy_id"] == store.policy.id


@pytest.mark.parametrize(
    ("path", "request_", "status", "said"),
    [
        ("ingest", {"content": b""}, 400, "the body is empty"),
        ("ingest", {"content": b'{"colour": "red"}'}, 400, "upload: cannot tell the kind"),
        ("ingest?name=a.feature", {"content": next(FEATURES.iterdir()).read_bytes()}, 400, "a store for each kind"),
        ("ingest", {"files": {"file": b"text"}}, 415, "--data-binary"),
        ("ingest?name=a.parquet", {"content": b"PAR1"}, 400, "send CSV"),
        ("triage?name=build.log", {"content": b"logs/build.log"}, 400, "with no @"),
        ("triage", {"content": LOG.replace(b"\n", b"")}, 400, "-d removes"),
        ("ingest", {"content": (DATA / "raw" / "support_tickets.csv").read_bytes()}, 400, "?name=tickets.csv"),
        ("triage/", {"content": LOG}, 404, "nothing at this address"),
        ("triage?fail-on=new", {"content": LOG}, 400, 'takes no "fail-on"'),
        ("approve", {"json": {"suggestion_ids": ["s-1"]}}, 404, "no suggestion"),
        ("approve", {"content": b"{,}", "headers": {"Content-Type": "application/json"}}, 400, "not valid JSON"),
        ("ingest?encoding=klingon", {"json": pattern("x")}, 400, "no such encoding"),
        ("lookup", {"content": LOG}, 400, "a store for each kind"),
        (
            "approve",
            {"content": b'{"suggestion_ids": ["s-1"]}', "headers": {"Content-Type": "text/plain"}},
            400,
            "Content-Type",
        ),
        ("approve", {"json": {"suggestion_ids": []}}, 400, "suggestion_ids"),
        ("approve", {"json": {"suggestion_ids": ["s-1"], "actor": "boss"}}, 400, "actor"),
        ("approve", {"json": {"suggestion_ids": ["s-1"], "seen": "yesterday"}}, 400, "seen must be"),
        ("split", {"json": {"record_ids": ["nobody\0"]}}, 404, "no record"),
        ("nothing", {}, 404, "nothing at this address"),
    ],
)
def test_a_bad_request_gets_one_line_and_changes_nothing(serve, path, request_, status, said):
    dl.ingest([pattern("a")], "s.duckdb")
    client, before = serve(), contents("s.duckdb")
    answer = client.post(f"/api/{path}", **request_)
    assert answer.status_code == status and said in answer.json()["error"]
    assert contents("s.duckdb") == before
    assert client.post("/api/ingest", json=pattern("b")).json()["read"] == 1


def test_the_openapi_page_describes_every_operation(serve):
    client = serve()
    paths, manual = client.get("/openapi.json").json()["paths"], client.get("/docs").text
    assert {"/api/ingest", "/api/lookup", "/api/record", "/api/feedback", "/api/search", "/api/approve"} < paths.keys()
    assert all(f" {path}</code>" in manual for path in paths) and "lookups[].diagnosis" in manual


def test_what_was_acknowledged_outlasts_a_kill_while_other_processes_write_too(store):
    rows = [pattern(f"p{at}", f"{LOOP} in region {'abcdefgh'[at % 8]}_{'xyz'[at % 3]}") for at in range(24)]
    with review_server(store) as (address, process), ThreadPoolExecutor(4) as clients:
        sent = [clients.submit(httpx.post, f"{address}/api/ingest", json=row, timeout=120) for row in rows[:16]]
        sent[0].result()
        assert dl.ingest(rows[16:], store, lock_timeout=60).complete
        assert [one.result().json()["read"] for one in sent] == [1] * 16
        approved = suggestion_of(store)["p0"]
        httpx.post(f"{address}/api/approve", json={"suggestion_ids": [approved]}, timeout=120).raise_for_status()
        process.kill()
    assert len(decided(store)) == 24 and not broken_invariants(store)
    assert dl.open_store(store).suggestion(approved).status == "approved"


def test_a_batch_gets_through_however_often_reviewers_act(store, monkeypatch):
    dl.ingest([pattern(word, f"ERROR {word} failed") for word in ("cart", "mail", "auth", "feed")], store)
    other, write = dl.open_store(store, lock_timeout=0.05), QueueWorker._write
    pending, kept_out = other.suggestions().column("group_id"), []

    def after_a_verdict(*given):
        try:
            other.approve(pending.pop())
        except dl.DedupeLabError as error:
            kept_out.append(error)
        return write(*given)

    monkeypatch.setattr(QueueWorker, "_write", after_a_verdict)
    assert dl.ingest([pattern("new")], store).created == 1 and len(kept_out) == len(pending) == 1
