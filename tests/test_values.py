"""Which differences are incidental, which decide, and who wrote a text."""

import pytest
from samples import failure, pattern

import dedupe_lab as dl
from dedupe_lab.text.style import style_of
from dedupe_lab.text.values import parse
from dedupe_lab.text.words import opposites, stem


def second(*records, **settings):
    return dl.deduplicate(list(records), **settings).decisions[-1]


def in_each_kind(template, *values):
    """A pair of records for each kind."""
    kinds = (lambda id_, text: {"id": id_, "text": text}, pattern, lambda id_, text: failure(id_, f"Error: {text}"))
    return [[kind(id_, template.format(value)) for id_, value in zip("ab", values, strict=True)] for kind in kinds]


@pytest.mark.parametrize(
    ("template", "one", "other", "type_"),
    [
        ("lease renewal failed at {}", "2031-07-09T11:02:03.551+02:00", "2031-12-30T23:59:00Z", "time"),
        ("The backup of {} could not be verified", "Sat, 9 August", "Thursday the 2nd of January", "time"),
        ("The ledger sync failed after {}", "740 ms", "2m11.5s", "duration"),
        ("cannot allocate {} for the frame buffer", "96 MiB", "1.5GB", "size"),
        ("The importer dropped {} invoices because the disk failed", "nine", "4,310", "count"),
        ("cannot resolve object {}", "d41c9ab", "77e0f3b2a9", "id"),
        ("pod mailer-{} failed to start", "6b8d5c7f49-zt4wq", "f7c64d98b-kk2rn", "id"),
        ("The refund for parcel {} failed twice", "PX-20417", "PX-771030", "id"),
        ("handshake failed with {}", "198.51.100.7:50112", "203.0.113.90:41007", "address"),
        ("login failed for user={}", "okoro", "lindqvist", "user"),
        ("cannot open {}/.kiosk/state", "/home/okoro", "/Users/lindqvist", "home folder"),
        ("cannot write /tmp/{}/page.pdf", "render-a8XkQ2", "tmpqzvbnmwe", "temporary path"),
        ("failed to parse the tariff at rates.py, line {}", "17", "940", "line number"),
        ("smtp[{}]: delivery failed", "412", "90311", "process id"),
    ],
)
def test_an_incidental_value_makes_twins_in_every_kind_and_explain_shows_it(template, one, other, type_):
    for records in in_each_kind(template, one, other):
        assert second(*records)["outcome"] == "merged"
    result = dl.deduplicate(in_each_kind(template, one, other)[0])
    assert result.explain("a", "b").ignored[0].startswith(f"{type_}: {one.partition(':5')[0]}")
    assert result.explain("a", "b").other_ignored == result.explain("b").ignored


@pytest.mark.parametrize(
    ("template", "one", "other", "conflict"),
    [
        ("DELETE /carts {}", "409", "503", "status code"),
        ("The payout stopped with {}", "PAY-4102", "PAY-9007", "error code"),
        ("install failed with {}", "0x80070005", "0x80070020", "error code"),
        ("the encoder ended on signal {}", "6", "15", "exit code"),
        ("The driver does not load on Fedora {}", "38", "41", "version"),
        ("Requests with API version {} are refused", "2029-01-15", "2030-06-01", "version"),
        ("The till booked a correction of {}", "+$75", "-$75", "amount"),
        ("Uploads fail over the {} limit", "5 MB", "5 GB", "limit"),
        ("The rule retries {} 3 never fires", ">=", "<=", "symbol"),
        ("The console says SIGNING_TOKEN: {}", "revoked", "missing", "revoked"),
        ("ERROR Oracle {}", "ORA-00001", "ORA-00942", "error code"),
        ("ioctl failed: {}", "-22", "-12", "error code"),
        ("ERROR cannot pull image postgres:{}", "14", "16", "version"),
        ("ERROR libssl.so.{} cannot be opened", "1", "3", "version"),
        ("ERROR region us-east-{} is unavailable", "1", "2", "version"),
        ("ERROR model llama-3-{} failed to load", "8b", "70b", "number"),
        ("INFO backup finished with {} errors", "0", "37", "machine text"),
        ("backup failed, balance={}", "-10", "10", "amount"),
        ("ERROR missing permission for user {}", "update", "delete", "delete"),
        ("POST /api/{}/create failed", "payments", "users", "users"),
        ("cannot resolve {}", "billing.example.com", "search.example.com", "example.com"),
    ],
)
def test_a_deciding_value_keeps_records_apart_in_every_kind(template, one, other, conflict):
    decisions = [second(*records) for records in in_each_kind(template, one, other)]
    assert [decision["outcome"] for decision in decisions] == ["created"] * 3 and conflict in decisions[0]["reason"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Can I book the hall for 4 hours?", "Can I book the hall for 9 hours?"),
        ("Add 3 spoons to the order", "Add 30 spoons to the order"),
        (
            "The freezer was at 4 degrees when the alarm rang",
            "The freezer was at -4 degrees when the alarm rang",
        ),
        ("The report is sent to the team every hour", "The report is sent to the team every month"),
        ("The cleanup job deletes the drafts every Monday", "The cleanup job deletes the drafts every Friday"),
        ("The query returned 0 rows for the customer", "The query returned 12 rows for the customer"),
        ("Is there a client library for F#?", "Is there a client library for C++?"),
        ("ขอใบเสร็จย้อนหลัง", "แอปค้างตอนจ่ายเงิน"),
        (
            "The customer wrote 返金 and the bot stalled",
            "The customer wrote 解約 and the bot stalled",
        ),
        ("The search failed because the US endpoint was down", "The search failed because the EU endpoint was down"),
        ("The app crashes before I log in.", "The app crashes after I log in."),
        ("The report is wrong for the admins.", "The report is wrong for everyone except the admins."),
        ("The session expires after 5 minutes.", "The session expires after 5 days."),
        ("The agent told him that the refund took 3 days.", "The agent told him that the refund took 30 days."),
        ("The label on the jar showed 5 g of the drug.", "The label on the jar showed 50 g of the drug."),
        ("No signal on 4G", "No signal on 5G"),
        ("Build fails on Visual Studio 2019", "Build fails on Visual Studio 2022"),
        ("Login works, checkout fails", "Checkout works, login fails"),
        ("请求返回404错误", "请求返回500错误"),
        ("10.0.0.1", "10.0.0.2"),
    ],
)
def test_what_a_person_states_is_evidence(one, other):
    assert second({"text": one}, {"text": other})["outcome"] == "created"


@pytest.mark.parametrize(
    ("text", "style"),
    [
        ("Mar  3 04:05:06 gate sshd[77]: the session was closed", "machine"),
        ("worker=3 state=draining queue=emails", "machine"),
        ('{"event": "the upload was refused"}', "machine"),
        ("Oops\n    at Cart.total (cart.js:4:1)", "machine"),
        ("Checkout button missing on tablets", "terse"),
        ("I cannot find the checkout button on my tablet.", "prose"),
        ("The agent called get_invoice(id=7) although it had the receipt.", "prose"),
    ],
)
def test_the_text_tells_who_wrote_it(text, style):
    assert style_of(text) == style


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("INFO Registering storage manager", "INFO Registered storage manager"),
        ("Stopping the snapshot service", "Stopped the snapshot service"),
        ("auth: Failed password for user=a", "auth: Failed password for invalid user=a"),
    ],
)
@pytest.mark.parametrize("record", [lambda id_, text: {"text": text}, pattern])
def test_in_machine_text_one_changed_word_is_another_event_and_only_a_link(record, one, other):
    decision = second(record("a", one), record("b", other), threshold=0.5)
    assert decision["outcome"] == "created" and decision["possible_duplicates"]


def test_the_user_can_say_who_wrote_the_text():
    reworded = ["The app crashes when I open the camera", "When I open the camera, the app crashes"]
    terse = ["Camera crash on launch", "Camera crashes on app launch"]
    for texts, style, outcomes in (
        (reworded, "machine", ["merged", "created"]),
        (terse, "prose", ["created", "merged"]),
    ):
        records = [{"text": text} for text in texts]
        assert [second(*records, text_style=said)["outcome"] for said in ("auto", style)] == outcomes
    errors = [{"errors": [text]} for text in reworded]
    assert [second(*errors, text_style=said)["outcome"] for said in ("auto", "prose")] == ["created", "merged"]
    checks = ["Then the order is paid", "Then the cart is empty"]
    cases = [{"summary": "Paying", "steps": ["When I pay", *order]} for order in (checks, checks[::-1])]
    assert [second(*cases, text_style=said)["outcome"] for said in ("auto", "machine")] == ["merged", "created"]


@pytest.mark.parametrize("trigger", ["Timeout", "The upstream request did not complete within the configured deadline"])
@pytest.mark.parametrize("field", ["title", "summary"])
def test_a_title_or_summary_can_object(trigger, field):
    said = ["Payroll export hangs on the ledger lock", "Map tiles never load for couriers"]
    one, other = (pattern(id_, trigger, **{field: text}) for id_, text in zip("ab", said, strict=True))
    assert field in second(one, other)["reason"] and second(one, other)["outcome"] == "created"
    assert second(one, one | {"id": "c"})["outcome"] == "merged"


@pytest.mark.parametrize("triggers", [("503", "404"), ("auth: token expired", "auth: refresh token expired")])
def test_a_shared_title_does_not_hide_what_short_triggers_say(triggers):
    said = {"title": "Login failed", "summary": "The user could not sign in to the portal when it was busy."}
    assert second(*(pattern(trigger, trigger, **said) for trigger in triggers))["outcome"] == "created"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Login page crashes", "Login page crash"),
        ("Cannot reset password", "Can't reset password!"),
        ("INFO dropped 1 row", "INFO dropped 7 rows"),
        ("Finished task 8.0 in stage 5.0 (TID 6275)", "Finished task 11.0 in stage 7.0 (TID 913)"),
    ],
)
def test_terse_and_machine_text_may_differ_in_grammar_and_counters(one, other):
    assert second({"text": one}, {"text": other})["outcome"] == "merged"


def test_a_test_summary_line_carries_its_error():
    line = "FAILED tests/test_api.py::test_upload - AssertionError: assert '{}' == 'ok'"
    assert second(*(failure(got, line.format(got)) for got in ("denied", "disk full")))["outcome"] == "created"


def test_titles_that_restate_one_trigger_do_not_object():
    trigger = "The assistant quoted the price of a product from a stale catalogue"
    titles = ("Stale price quoted", "Outdated catalogue used for a product")
    assert second(*(pattern(title, trigger, title=title) for title in titles))["outcome"] == "merged"


def test_a_ci_failure_with_one_more_error_is_another_and_their_order_is_not():
    old, new = "Error: the queue name is taken", "Error: the role policy is malformed"
    failures = [failure("a", old), failure("b", f"{old}\n{new}"), failure("c", f"✓ reports an error\n{new}\n{old}")]
    assert dl.deduplicate(failures).decisions.column("matched_record_id") == [None, None, "b"]


def test_stems_and_opposites_are_real_words():
    assert stem("passed") == stem("pass") and stem("note") != stem("not")
    assert stem("port") not in opposites(stem("import")) and stem("lock") in opposites(stem("unlocked"))


def test_colours_and_line_ends_are_no_evidence():
    assert parse("\x1b[1;31mERROR\x1b[0m no lease\r\nfound").template == parse("ERROR no lease\nfound").template
