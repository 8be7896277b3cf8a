"""The main flows of the review pages, in a real browser against the real command."""

from pathlib import Path

import httpx
from playwright.sync_api import expect
from samples import DATA, LEAK, LOOP, PLAIN, broken_invariants, http_error, pattern, suggestion_of
from servers import review_server

import dedupe_lab as dl
from dedupe_lab.server.tokens import add_token

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> {{ 7 * 7 }} $& '
RECORDS = [
    *(pattern(id, severity="high") for id in "abc"),
    pattern("leak", LEAK, severity="critical", title=MARKUP),
    pattern("loop", LOOP, severity="low"),
    *(http_error(str(status), status) for status in (502, 503, 504)),
]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def act(page, *keys):
    """The last key loads another page."""
    press(page, *keys[:-1])
    with page.expect_navigation():
        press(page, keys[-1])


def verdicts():
    rows = dl.open_store("s.duckdb").history()
    return [
        (row["suggestion_id"], row["new_status"], row["actor"], row["notes"]) for row in rows if row["previous_status"]
    ]


def test_a_reviewer_clears_the_queue_from_the_keyboard(page):
    dl.ingest(RECORDS, "s.duckdb", model=PLAIN)
    ids, token, fetched = suggestion_of("s.duckdb"), add_token(Path("tokens.toml"), "ana", False), []
    page.on("request", lambda request: fetched.append(request.url))
    with review_server("s.duckdb", "--tokens", "tokens.toml") as (address, _):
        page.goto(address)
        page.get_by_label("Your token").fill(token)
        act(page, "Enter")
        expect(page.locator("a.title").first).to_have_text(MARKUP)

        press(page, "j", "a")
        expect(page.locator("#question")).to_contain_text(MARKUP.strip())
        press(page, "Escape")
        expect(page.locator("[name=chosen]:checked")).to_have_count(0)
        press(page, "n", "Enter", "Escape")
        assert not verdicts()
        press(page, "j", "a")
        page.keyboard.type("dark days")
        act(page, "Enter")
        assert verdicts() == [(ids["leak"], "approved", "ana", "dark days")]

        act(page, "Enter")
        expect(page.locator(".facts")).to_contain_text(f"{ids['a']} · 3 traces")
        act(page, "j", "j", "x", "j", "x", "p", "Enter")
        expect(page.locator(".history")).to_contain_text("ana split c off")
        now = suggestion_of("s.duckdb")
        assert now["b"] == now["c"] != now["a"]
        act(page, "r", "Enter")
        expect(page.locator(".facts")).to_contain_text(ids["502"])

        act(page, "2")
        pairs = page.locator("form.card").count()
        act(page, "j", "d")
        expect(page.locator("form.card")).to_have_count(pairs - 1)
        page.wait_for_function("() => Date.now() > settledAt")
        act(page, "s")
        expect(page.get_by_role("status")).to_contain_text("Merged")

        act(page, "3")
        with page.expect_navigation():
            page.get_by_role("button", name="Draw a sample").press("Enter")
        act(page, "j", "s")
        page.wait_for_function("() => Date.now() > settledAt")
        act(page, "d")
        expect(page.locator("main")).to_contain_text("Of 2 judged merges, 1 was false")

        act(page, "1")
        press(page, "/")
        page.keyboard.type("payment")
        act(page, "Enter")
        expect(page.locator("a.title")).to_have_count(2)
        act(page, "*", "m", "Enter")
        expect(page.get_by_role("alert")).to_contain_text("as different")
        act(page, "u")
        act(page, "j", "Enter")
        page.get_by_label('Overrule a "different"').press("Space")
        press(page, "m")
        page.keyboard.type(dl.open_store("s.duckdb").suggestions(search="payment")[1]["suggestion_id"])
        act(page, "Enter", "Enter")
        expect(page.locator(".facts")).to_contain_text("3 traces")
        act(page, "1")
        page.locator("[name=chosen]").first.check()
        page.get_by_role("button", name="Approve").click()
        with page.expect_navigation():
            page.get_by_role("button", name="Confirm").click()
        # The browser must not put the tick back on whatever has taken that row's place.
        page.go_back()
        expect(page.locator("[name=chosen]:checked")).to_have_count(0)
        act(page, "*", "a", "Enter")
        expect(page.locator("main")).to_contain_text("There is no pending suggestion")
        with page.expect_download() as download:
            page.get_by_role("link", name="Markdown").click()
        assert Path(download.value.path()).read_text().count("### Lineage") == 4
        page.goto(f"{address}/suggestions/{ids['leak']}")
        assert page.title().startswith("<img") and not page.locator("main img, main script").count()
    assert all(url.startswith(address) for url in fetched) and not broken_invariants("s.duckdb")


def test_on_a_phone_with_no_script_the_second_reviewer_is_told_and_keeps_their_note(page):
    dl.ingest([*RECORDS, pattern("long", "x" * 300)], "s.duckdb", model=PLAIN)
    ids = suggestion_of("s.duckdb")
    phone = page.context.browser.new_page(viewport={"width": 360, "height": 700}, java_script_enabled=False)
    with review_server("s.duckdb") as (address, _):
        for path in ("/possible-duplicates", "/audit", "/docs", f"/suggestions/{ids['long']}", "/"):
            phone.goto(address + path)
            assert phone.evaluate("document.documentElement.scrollWidth") <= 360, path
        dl.open_store("s.duckdb").reject(ids["leak"], actor="ana", notes="a test account")
        for name in ("leak", "loop"):
            phone.locator(f"[value={ids[name]}]").check()
        phone.get_by_label("Note", exact=True).fill("both are real")
        phone.get_by_role("button", name="Approve").click()
        expect(phone.get_by_role("alert")).to_contain_text(f"ana rejected {ids['leak']}")
        for said in ("a test account", f"Approved {ids['loop']}", "both are real"):
            expect(phone.locator("main")).to_contain_text(said)


def test_a_ci_failure_gets_its_diagnosis_and_a_wrong_reuse_is_marked(page):
    log = (DATA / "raw" / "github_actions.log").read_bytes()
    with review_server("s.duckdb") as (address, _):

        def look_up(run):
            return httpx.post(f"{address}/api/lookup?run={run}", content=log, timeout=120).json()["lookups"][0]

        first = look_up(1)
        page.goto(f"{address}/failures")
        page.get_by_role("link", name="Without a diagnosis 1").click()
        page.locator("a.title").click()
        page.get_by_label("The cause and the fix").fill(MARKUP)
        dl.open_library("s.duckdb").record(first["lookup_id"], "Pin the date picker.", actor="ben")
        page.get_by_role("button", name="Record").click()
        expect(page.get_by_role("alert")).to_contain_text('ben recorded the diagnosis "Pin the date picker."')
        page.get_by_role("link", name="Go back").click()
        page.get_by_label("Replace it with").fill(MARKUP)
        page.get_by_role("button", name="Record").click()
        expect(page.locator(".card .text")).to_have_text(MARKUP)
        assert look_up(2)["diagnosis"] == MARKUP.strip()
        page.reload()
        page.get_by_role("button", name="It was wrong").click()
        expect(page.get_by_role("button", name="It was right")).to_be_visible()
        assert look_up(3)["diagnosis"] is None
