"""No secret gets past the reader, and masking merges nothing that differs."""

import json
from pathlib import Path

import pytest
from samples import STUB, decided, failure, group_of, pattern, read_jsonl, unpack, write_jsonl

import dedupe_lab as dl
from dedupe_lab.store.location import database_at
from dedupe_lab.store.schema import TABLES
from dedupe_lab.text.secrets import mask_secrets

TAIL = "Zq7" * 12
JWT = f"eyJ{TAIL}.eyJ{TAIL}.{TAIL}"
TOKENS = [
    *(prefix + TAIL for prefix in "ghp_ github_pat_ glpat- AIza xoxb- sk-ant-api03- sk_live_ npm_ hf_ gsk_".split()),
    "AKIA" + TAIL.upper()[:16],
    JWT,
    f"ghs_1234567_{JWT}",
]
TOKEN = TOKENS[0]


def leaks(text):
    return TAIL[:9].lower() in text.lower()


@pytest.mark.parametrize(
    "before", ["\x1b[31m", "denied\x1b[1;31m", "\x1b[K", r"\u001b[31m", "^[[31m", "#x1B[31m", "[31m", r"\n", "%20"]
)
def test_a_token_after_a_colour_code_or_an_escape_is_masked(cli, before):
    lines = [f"error: {before}{token}\x1b[0m was refused" for token in TOKENS]
    Path("job.log").write_text("\n".join([*lines, "##[error]Process completed with exit code 1."]))
    for source in ("job.log", write_jsonl("f.jsonl", [failure("f", "\n".join(lines), errors=lines)])):
        [found] = cli("reuse", "lookup", source, "--store", "s.duckdb", "--format", "jsonl").rows
        assert "[secret]" in found["prompt"] and not leaks(found["prompt"])


@pytest.mark.parametrize(
    "text",
    [
        f"ghp_\x1b[m\x1b[K{TAIL}",
        "\x1b[1mpassword\x1b[0m=\x1b[31mZq7Zq7Zq7",
        "postgres://app:Zq7Zq7Zq7/x@db/app",
        "DB_PASSWORD: Zq7Zq7Zq7 was refused",
        "DB_PASSWORD_PROD=Zq7Zq7Zq7Zq7",
        "SMTP_PASS=Zq7Zq7Zq7Zq7",
        "my password is Zq7Zq7Zq7Zq7",
        f"| user | password |\n| ann | {TAIL} |",
        "<password>Zq7Zq7Zq7</password>",
    ],
)
def test_a_secret_is_masked_once_and_for_all(text):
    masked = mask_secrets(text)
    assert not leaks(masked) and mask_secrets(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Forgot password: email never arrives",
        "DEPLOY_TOKEN: abgelaufen",
        "stopped at max_token=4096",
        "TOKEN=$DEPLOY_TOKEN is unset",
        "When I type <password> into the field",
        "needs the sk-learn-compatible-estimator-api",
        "task-3f9a8b7c6d5e4f3a2b1c0d9e failed",
        "GET http://localhost:8080/users/bob@example.com",
        "Duplicate key: users_email_idx_2024",
        "ops_billing_20240101_export failed on hf_model_v2_Large_ckpt",
        "\x1b[31mno secret\x1b[0m",
    ],
)
def test_what_is_no_secret_stays(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    "row",
    [
        pattern(
            "a",
            f"The reply showed {TOKEN}",
            title=TOKEN,
            reproduction_context={"api_key": TAIL, "env": [{"name": "PASSWORD", "value": TAIL}]},
        ),
        {"id": f"call-{TOKEN}", "text": f"I pasted {TOKEN}, and password={TAIL}", "note": TOKEN},
        {"id": "a", "summary": "Log in", "steps": [f'Given the token "{TOKEN}"']},
        failure("a", f"error: {TOKEN}"),
    ],
    ids=["failure_pattern", "text", "test_case", "ci_failure"],
)
def test_no_kind_lets_a_secret_reach_a_store_a_cache_a_page_or_a_service(cli, service, row):
    source = write_jsonl("in/records.jsonl", [row, row | {"id": "b"}, {"id": "bad", "password": TAIL}])
    runs = [
        cli("ingest", source, "--store", "s.duckdb", "--model", STUB),
        cli("duplicates", source, "--html", "page.html", "--model", STUB),
        cli("search", source, f"who leaked {TOKEN}", "--model", STUB),
        cli("prepare", source, "--out", "prepared.jsonl"),
        cli("correct", "split", "b", "--store", "s.duckdb", "--notes", f"rotated {TOKEN}"),
    ]
    assert [run.status for run in runs] == [3, 3, 3, 3, 0]
    with database_at("s.duckdb").session() as session:
        stored = repr([session.run(f"SELECT * FROM {table}") for table in TABLES])
    files = [path.read_text("latin-1") for path in Path().rglob("*") if path.is_file() and path != source]
    assert "[secret]" in stored and not leaks(repr([stored, files, runs, service.requests]))


@pytest.mark.parametrize(
    "states",
    [("missing", "expired"), ("stale", "fehlt"), ("is not set", "has no scope"), ("'not found'", "'timed out'")],
)
def test_the_states_of_a_secret_are_different_failures(cli, states):
    rows = [failure(state, "", errors=[f"DEPLOY_TOKEN: {state}"]) for state in states]
    assert "2 new groups" in cli("ingest", write_jsonl("f.jsonl", rows), "--store", "s.duckdb").out


@pytest.mark.parametrize("shape", ["Reset password: {}", "fetch with credentials='{}' fails", "DB_PASSWORD={}"])
def test_records_that_differ_in_a_masked_word_do_not_merge(cli, shape):
    rows = [{"id": id_, "text": shape.format(word)} for id_, word in enumerate(["Unlimited", "4040", "4040"])]
    assert "2 new groups, 1 merged" in cli("ingest", write_jsonl("t.jsonl", rows), "--store", "s.duckdb").out
    assert "Unlimited" not in cli("suggestions", "list", "--store", "s.duckdb").out


def test_a_row_with_too_many_cells_is_kept_without_its_secret(cli):
    Path("t.csv").write_text(f"id,text,password\n1,hello, there,{TAIL}\n2,hello,x\n")
    cli("ingest", "t.csv", "--store", "s.duckdb")
    [reject] = dl.open_store("s.duckdb").rejects()
    assert "hello" in reject["content"] and not leaks(reject["content"])


def test_made_up_passwords_still_tell_scenarios_apart(cli):
    steps = {name: [f"When I log in with password={name}", "Then I see a page"] for name in ("abc", "hunter2")}
    source = write_jsonl("c.jsonl", [{"id": name, "steps": some} for name, some in steps.items()])
    assert "2 new groups" in cli("ingest", source, "--store", "s.duckdb").out


def test_a_field_that_is_masked_cannot_be_required_to_be_equal(cli):
    source = write_jsonl("p.jsonl", [pattern("a", api_key=TOKEN)])
    assert "masked" in cli("ingest", source, "--store", "s.duckdb", "--equal-field", "api_key").err
    tenants = [pattern(id_, tenant=TOKEN + id_) for id_ in "ab"]
    assert len(dl.deduplicate(tenants, equal_fields="tenant").groups) == 2


@pytest.mark.parametrize("kind", ["text", "ci"])
def test_what_release_1_stored_with_its_secrets_stays_known_and_is_not_shown(cli, kind):
    store = unpack(f"format_1_secrets_{kind}.duckdb")
    source = write_jsonl("again.jsonl", read_jsonl(unpack(f"format_1_secrets_{kind}.jsonl")))
    before = group_of(store)
    [counts] = cli("ingest", source, "--store", store, "--format", "jsonl").rows
    assert counts["already_known"] == counts["read"] == len(before) and group_of(store) == before
    commands = [["suggestions", "list"], ["decisions"], *(["explain", one["record_id"]] for one in decided(store))]
    shown = [cli(*command, "--store", store, "--format", "jsonl").rows for command in commands]
    assert all(shown) and not leaks(json.dumps(shown))


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://tester:Zq7Zq7Zq7/x@{host}/none",
        "postgresql://tester:x@Zq7Zq7Zq7@{host}/none",
        "postgresql://tester:Zq7Zq7Zq7%zz@{host}/none",
        "postgresql://tester:x Zq7Zq7Zq7@{host}/none",
        "postgresql://{host}/none?user=tester&password=x@Zq7Zq7Zq7",
        "postgresql+psycopg://tester:Zq7Zq7Zq7@{host}/none",
        "host=127.0.0.1 port={port} user=tester dbname=none password=Zq7Zq7Zq7",
        "host=127.0.0.1 port={port} password=x Zq7Zq7Zq7",
        "Server=127.0.0.1;Password=Zq7Zq7Zq7",
    ],
)
def test_a_database_password_is_in_no_message_and_names_no_file(cli, postgres, address):
    host = postgres.partition("@")[2]
    address, source = address.format(host=host, port=host.partition(":")[2]), write_jsonl("p.jsonl", [pattern("a")])
    runs = [cli("ingest", source, "--store", address), cli("search", address, "x"), cli("duplicates", address)]
    assert all(run.status == 2 and not leaks(run.err) for run in runs) and list(Path().iterdir()) == [source]
    with pytest.raises(dl.DedupeLabError) as raised:
        dl.open_store(address)
    assert not leaks(repr([raised.value, raised.value.__cause__]))


def test_a_store_may_be_named_by_keywords(cli, postgres_store):
    host, _, name = postgres_store.partition("@")[2].partition("/")
    keywords = f"host=127.0.0.1 port={host.partition(':')[2]} user=tester dbname={name} password=unused"
    assert cli("ingest", write_jsonl("p.jsonl", [pattern("a")]), "--store", keywords).status == 0
    assert len(decided(postgres_store)) == 1 and len(list(Path().iterdir())) == 1
