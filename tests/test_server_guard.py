"""Who may reach the server, and with what."""

import socket
from pathlib import Path

import pytest
from samples import PATTERNS, pattern, suggestion_of, write_jsonl

import dedupe_lab as dl
from dedupe_lab.server.tokens import add_token

TOKENS = Path("tokens.toml")
PAGES = ("/", "/possible-duplicates", "/audit", "/failures", "/docs")


@pytest.fixture
def verdict():
    dl.ingest([pattern("a")], "s.duckdb")
    return {"suggestion_ids": [suggestion_of("s.duckdb")["a"]]}


def history():
    return [(row["new_status"], row["actor"]) for row in dl.open_store("s.duckdb").history()][1:]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--host 0.0.0.0", "without tokens"),
        ("--allow-host review.example", "without tokens"),
        ("--tokens empty.toml", "holds no token"),
        ("--tokens absent.toml", "no such file"),
        ("--tokens misspelt.toml", "token 1 readonly"),
        ("--port {taken}", "address already in use"),
    ],
)
def test_an_unsafe_or_impossible_start_is_refused_and_makes_no_store(cli, flags, said):
    Path("empty.toml").touch()
    Path("misspelt.toml").write_text(f'[[token]]\nname = "ana"\nsha256 = "{"0" * 64}"\nreadonly = true\n')
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = cli("serve", "--store", "s.duckdb", *flags.format(taken=taken.getsockname()[1]).split())
    assert run.status == 2 and said in run.err and not Path("s.duckdb").exists()


def test_a_token_names_the_actor_may_be_read_only_and_ends_when_it_is_deleted(serve, cli, verdict):
    writer = cli("token", 'Ana "A" Lí', "--tokens", TOKENS).out.strip()
    kept = TOKENS.read_text()
    reader = cli("token", "guest", "--read-only", "--tokens", TOKENS).out.strip()
    assert writer not in TOKENS.read_text()
    client = serve(tokens=TOKENS)

    def statuses(token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        requests = (
            client.get("/api/suggestions", headers=headers),
            client.post("/api/approve", json=verdict, headers=headers),
        )
        return [answer.status_code for answer in requests]

    assert [statuses(token) for token in (None, "ddl_wrong", reader)] == [[401, 401], [401, 401], [200, 403]]
    assert not history() and statuses(writer) == [200, 200] and history() == [("approved", 'Ana "A" Lí')]
    TOKENS.write_text(kept)
    assert statuses(reader) == [401, 401]
    TOKENS.write_text("[[token")
    assert statuses(writer) == [503, 503]


def test_a_browser_signs_in_and_is_led_only_to_a_page_of_this_server(serve, verdict):
    token, client = add_token(TOKENS, "guest", True), serve(tokens=TOKENS)
    assert all(client.get(path).headers["Location"].startswith("/sign-in?") for path in PAGES)
    assert client.post("/sign-in", data={"token": "wrong"}).status_code == 401
    for back, led in {"/audit": "/audit", "//else.example": "/", "/\\else.example": "/", "/\t/else": "/"}.items():
        answer = client.post("/sign-in", data={"token": f" {token} ", "back": back})
        assert answer.headers["Location"] == led and "HttpOnly" in answer.headers["Set-Cookie"]
    assert "/do/" not in "".join(client.get(path).raise_for_status().text for path in PAGES)
    assert client.post("/do/verdict/approved", data={"chosen": verdict["suggestion_ids"]}).status_code == 403
    client.post("/sign-out")
    assert client.get("/").status_code == 303 and not history()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://else.example"},
        {"Origin": "http://127.0.0.1:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example:8765", "Origin": "http://rebound.example:8765"},
    ],
)
def test_another_site_cannot_post_a_verdict(serve, verdict, headers):
    client, form = serve(), {"chosen": verdict["suggestion_ids"]}
    assert client.post("/api/approve", json=verdict, headers=headers).status_code in (400, 403)
    assert client.post("/do/verdict/approved", data=form, headers=headers).status_code in (400, 403)
    assert not history()
    client.post("/do/verdict/approved", data=form, headers={"Origin": "http://127.0.0.1:8765"})
    assert history()


def test_a_shared_server_answers_to_its_numeric_addresses_and_its_own_names(serve):
    token = {"Authorization": f"Bearer {add_token(TOKENS, 'ana', False)}"}
    client = serve(host="0.0.0.0", tokens=TOKENS, allowed_hosts=["Review.example"])
    names = ("192.0.2.7:8765", "[::1]:8765", "review.example", "else.example", "review.example.else.example", "")
    assert [client.get("/", headers=token | {"Host": name}).status_code for name in names] == [200] * 3 + [400] * 3


def test_a_body_over_the_limit_is_refused_whether_or_not_it_says_its_size(serve, verdict):
    client = serve(max_upload_megabytes=0.01)
    body = PATTERNS.read_bytes()
    for content in (body, iter([body[:9000], body[9000:]])):
        answer = client.post("/api/ingest", content=content)
        assert answer.status_code == 413 and "10,000 bytes" in answer.json()["error"]
    assert client.post("/api/approve", json=verdict | {"notes": "x" * 2_000_000}).status_code == 413
    assert len(suggestion_of("s.duckdb")) == 1


def test_a_request_never_names_a_file_on_the_server(serve):
    file = str(write_jsonl("private.jsonl", [{"id": "private", "errors": ["a private error"]}]).resolve())
    client = serve()
    answers = [
        client.post("/api/record", json={"lookup_id": file, "diagnosis": "x"}),
        client.post("/api/ingest", json=[file]),
        client.post("/api/ingest", json=file),
        client.post("/api/lookup", content=file),
        client.post("/api/ingest", params={"name": "../../private.jsonl"}, content="{}"),
        client.post("/api/triage", params={"passing_logs": file}, content="error: x"),
        client.get("/api/search", params={"query": "private", "source": file}),
    ]
    assert [answer.status_code for answer in answers] == [404] + [400] * 6
    assert not client.get("/api/suggestions").json()["total"]
    assert "a private error" not in "".join(one.text for one in [*answers, client.get("/api/failures?diagnosed=false")])


def test_an_empty_store_has_pages_too(serve):
    client = serve()
    assert [client.get(path).status_code for path in (*PAGES, "/suggestions/s-1", "/failures/1")] == [200] * 5 + [
        404
    ] * 2
