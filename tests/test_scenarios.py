"""When two scenarios are one, and when they only look it."""

import json
import unicodedata
from pathlib import Path

import pytest
from gherkin.dialect import DIALECTS

import dedupe_lab as dl


def second(*scenarios, backgrounds=("", ""), features=("Shop", "Shop"), **settings):
    for place, (body, background, feature) in enumerate(zip(scenarios, backgrounds, features, strict=True)):
        heading = f"Feature: {feature}\n" + (f"Background:\n{background}\n" if background else "")
        keyword = "Scenario Outline" if "Examples:" in body else "Scenario"
        Path(f"{place}.feature").write_text(f"{heading}{keyword}: {body}\n", "utf-8")
    return dl.deduplicate(".", **settings).decisions[1]


ORDER = """Given the store has a product "Teapot"
And there is a customer "ann@example.com"
When "ann@example.com" orders 2 of "Teapot"
And the order is paid
Then the order lists 2 of "Teapot"
And a receipt is sent to "ann@example.com"
"""
LINES = ORDER.splitlines()
FIRST, OTHER = "Ordering a product\n", "A customer completes a purchase\n"
OUTLINE = 'When I search for "<{0}>"\nThen I see <hits> results\nExamples:\n| {0} | hits |\n{1}'


def in_order(*places):
    keywords = ("Given", "And", "When", "And", "Then", "And")
    return "\n".join(f"{word} {LINES[at].partition(' ')[2]}" for word, at in zip(keywords, places, strict=True))


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (ORDER, "identical"),
        (ORDER.replace("the order lists", "The order lists").replace('"Teapot"', "'Teapot'"), "small words"),
        (in_order(1, 0, 2, 3, 5, 4), "but for their order"),
        (ORDER.replace("Teapot", "Lamp").replace("ann@", "bo@"), "renamed values (Teapot → Lamp"),
        (in_order(1, 0, 2, 3, 4, 5).replace("Teapot", "Lamp"), "their order and renamed values"),
    ],
)
def test_the_same_behaviour_under_another_title_merges(steps, reason):
    decision = second(FIRST + ORDER, OTHER + steps)
    assert decision["outcome"] == "merged" and reason in decision["reason"]


def test_a_background_is_part_of_the_set_up():
    rest = "\n".join(in_order(1, 0, 2, 3, 4, 5).splitlines()[1:])
    assert second(FIRST + ORDER, OTHER + rest, backgrounds=("", f"Given {LINES[1][4:]}"))["outcome"] == "merged"
    backgrounds = ("Given I am logged in", "Given I am not logged in")
    assert second(FIRST + ORDER, FIRST + ORDER, backgrounds=backgrounds)["outcome"] == "created"


@pytest.mark.parametrize(
    ("title", "steps", "conflict"),
    [
        ("Ordering a voucher\n", ORDER.replace("Teapot", "Voucher"), "value named in a title"),
        (OTHER, ORDER.replace(" 2 ", " 0 "), "boundary: 0 vs 2"),
        (OTHER, ORDER.replace(" 2 ", " \u0660 "), "boundary"),
        (OTHER, ORDER.replace("Teapot", "x" * 300), "boundary"),
        (OTHER, ORDER.replace(" 2 ", " -2 "), "boundary: -2 vs 2"),
        (OTHER, ORDER.replace('"Teapot"', '""'), "boundary: (empty) vs Teapot"),
        (OTHER, ORDER.replace("ann@example.com", "ann"), "form of a value"),
        (OTHER, ORDER.replace("Teapot", "TEAPOT"), "capitals or spaces"),
        (OTHER, ORDER.replace("lists 2", "lists 3"), "expected value: 3 vs 2"),
        (OTHER, ORDER.replace('of "Teapot"', 'of "Lamp"'), "renamed only in places"),
        (OTHER, ORDER.replace("is sent", "is not sent"), "outcome"),
        ("Ordering on a holiday\n", "Given it is a holiday\n" + ORDER, "step named in a title"),
    ],
)
def test_a_difference_that_is_the_point_of_the_test_keeps_them_apart(title, steps, conflict):
    decision = second(FIRST + ORDER, title + steps)
    assert decision["outcome"] == "created" and conflict in decision["reason"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('And I pay with "visa"', 'And I pay with "cash"'),
        ('And gift wrap is "yes"', 'And gift wrap is "no"'),
        ("| status | paid |", "| status | refunded |"),
        ('"""\nAccess granted\n"""', '"""\nAccess denied\n"""'),
        ("When I run `shop list`", "When I run `shop list --all`"),
        ("And the response status is 200", "And the response status is 404"),
        ("And the stock is reduced", "And the warehouse is told"),
    ],
)
def test_an_equal_title_proves_nothing(one, other):
    assert second(FIRST + ORDER + one, FIRST + ORDER + other)["outcome"] == "created"


@pytest.mark.parametrize(
    "steps",
    [
        ("When I lock the door", "And I push the door"),
        ("Given the alarm is enabled", "And the alarm is disabled"),
        ('Given "limit" is set to 1', 'And "limit" is set to 2'),
        ('Given the theme is "light"', 'And the theme is "dark"'),
        ('Given I log in as "guest"', 'And I log in as "admin"'),
        ("Given a token is issued", "And 2 hours pass"),
        ("Given a message is published", "And the consumer is started"),
        ("Given Tom joins the team", "And the project is created"),
        ("Then I click save", "And I see the banner"),
        ("* the file is open", "And the file is printed"),
        ("Given I run `tool init`", "And I run `tool clean`"),
    ],
)
def test_steps_that_depend_on_each_other_must_keep_their_order(steps):
    (keyword, one), (_, other) = (step.split(" ", 1) for step in steps)
    written = (f"{keyword} {a}\nAnd {b}\nThen the light is green" for a, b in ((one, other), (other, one)))
    assert second(*map(str.__add__, (FIRST, OTHER), written))["outcome"] == "created"


@pytest.mark.parametrize("step", ['And I press "{}"', "And I run `shop {}`"])
def test_a_word_that_stands_once_is_no_renaming(step):
    decision = second(FIRST + ORDER + step.format("print"), OTHER + ORDER + step.format("archive"))
    assert decision["outcome"] == "created"


@pytest.mark.parametrize(
    "words", [("-v", "-V"), ("-5C", "5C"), ("--all", "all"), (".", ".."), (".5", "5"), ("ADMIN", "admin"), ("A", "")]
)
def test_marks_and_capitals_outside_quotes_count(words):
    steps = [f"When I run tool {word}\nThen it succeeds" for word in words]
    assert second(FIRST + steps[0], OTHER + steps[1])["outcome"] == "created"


def test_odd_scenarios_are_compared_without_a_crash():
    Path("odd.feature").write_text(
        'Feature: F\nScenario: a\nThen I see …\nScenario: b\nThen I see "Done"\nScenario: c\nScenario: d\n', "utf-8"
    )
    assert not dl.duplicates("odd.feature", advice=True).column("finding").count("duplicate")
    result = dl.deduplicate("odd.feature")
    a, _, c, d = result.decisions.column("record_id")
    assert "placeholder" in result.explain(a, c).summary and "placeholder" in result.explain(c, d).summary


def test_an_earlier_releases_scorer_does_not_merge_other_steps():
    policy = {"format": 1, "name": "calibrated", "rule": "guarded", "kind": "test_case", "model": "all-MiniLM-L6-v2"}
    policy |= {"text_version": 1, "threshold": 0.6, "link_threshold": 0.3, "min_similarity": 0.6, "candidates": 8}
    policy["scorer"] = {"intercept": -6, "weights": {"same title": 5, "steps": 5, "conflict: subject": -7}}
    Path("policy.json").write_text(json.dumps(policy), "utf-8")
    assert second(FIRST + ORDER, FIRST + in_order(1, 0, 2, 3, 4, 5), policy="policy.json")["outcome"] == "merged"
    assert second(FIRST + ORDER, FIRST + ORDER.replace("receipt", "fax"), policy="policy.json")["outcome"] == "created"


@pytest.mark.parametrize(
    ("steps", "values", "outcome"),
    [
        ('Given I am logged in as "{0}"\nThen the header says "{0}"', ("admin", "author"), "created"),
        ('Given I am logged in as "{0}"\nThen the header says "{0}"', ("alice", "maria"), "merged"),
        ('When I export it as "{0}"\nThen I get a "{0}" file', ("CSV", "PDF"), "created"),
        ('When I run `tool {0} --help`\nThen I see "Usage: tool {0}"', ("init", "deploy"), "created"),
    ],
)
def test_a_renamed_value_merges_unless_it_is_one_of_the_programs_own_words(steps, values, outcome):
    assert second(*(f"It works\n{steps.format(value)}" for value in values))["outcome"] == outcome


def test_in_another_language_only_the_checks_may_be_reordered():
    def outcome(given, then):
        for name, (one, other), (first, last) in (("a", "xy", "uv"), ("b", given, then)):
            steps = f"Angenommen {one}\nUnd {other}\nWenn ich lese\nDann {first}\nUnd {last}"
            Path(f"{name}.feature").write_text(f"# language: de\nFunktion: F\nSzenario: {name}\n{steps}", "utf-8")
        return dl.deduplicate(".").decisions[1]["outcome"]

    assert (outcome("xy", "vu"), outcome("yx", "uv")) == ("merged", "created")


def test_a_file_name_is_a_value_without_quotes_too():
    steps = "Given an empty {0} file\nWhen I run `tool check {0}`\nThen {0} is reported"
    assert second(*(f"Checking\n{steps.format(name)}" for name in ("one.txt", "notes.txt")))["outcome"] == "merged"


def test_a_step_stays_with_the_one_that_it_points_back_to():
    steps = 'Given a product "{}"\nAnd this product is on sale\nAnd a product "{}"\nThen the shop shows one offer'
    assert second(FIRST + steps.format("Cup", "Jug"), OTHER + steps.format("Jug", "Cup"))["outcome"] == "created"


def test_an_outlines_rows_count_and_their_order_and_column_names_do_not():
    rows = ["| tea | 3 |\n", "| jam | 1 |\n"]
    first = "Searching\n" + OUTLINE.format("term", "".join(rows))
    assert second(first, "Searching\n" + OUTLINE.format("word", "".join(rows[::-1])))["outcome"] == "merged"
    assert "examples" in second(first, "Searching\n" + OUTLINE.format("term", rows[0] + "| oil | 0 |"))["reason"]


def test_short_titles_under_backgrounds_that_act_are_neither_merged_nor_linked():
    undo = 'undo\nWhen I run "tool undo"\nThen the initial branches exist now'
    backgrounds = [f'Given a {sort} branch "one"\nWhen I run "tool sync"' for sort in ("parked", "shared")]
    decision = second(undo, undo, backgrounds=backgrounds)
    assert (decision["outcome"], decision["possible_duplicates"]) == ("created", [])


REWORDED = """Given "Teapot" is on sale in the shop
And "ann@example.com" has an account
When "ann@example.com" buys 2 of "Teapot"
And the payment goes through
Then 2 of "Teapot" appear in the order
And "ann@example.com" receives a receipt
"""


def test_a_rewording_is_a_link_that_a_judge_can_settle():
    decision = second(FIRST + ORDER, OTHER + REWORDED)
    assert decision["outcome"] == "created" and len(decision["possible_duplicates"]) == 1
    assert second(FIRST + ORDER, OTHER + REWORDED, judge=lambda a, b: 1.0)["outcome"] == "merged"
    assert not second(FIRST + ORDER, OTHER + REWORDED, judge=lambda a, b: 0.01)["possible_duplicates"]


def test_an_edited_scenario_is_linked_whatever_the_hyphens_of_its_title():
    steps = 'Given I am on the login page\nWhen I click {}"Forgot password"\nThen I receive an email'
    decision = second(f"Reset by email\n{steps.format('')}", f"Reset by e-mail\n{steps.format('on ')}")
    assert decision["outcome"] == "created" and decision["possible_duplicates"]


@pytest.mark.parametrize("form", [None, "NFC", "NFD"])
def test_every_keyword_of_every_dialect_is_read_in_any_unicode_form(form):
    expected = {}
    for language, words in DIALECTS.items():
        keywords = [word for name in ("given", "when", "then", "and", "but") for word in words[name]]
        steps = "".join(f"    {keyword}step {at}\n" for at, keyword in enumerate(keywords))
        for at, feature in enumerate(words["feature"]):
            blocks = [f"  {word}:\n    {keywords[-1]}ready\n" for word in words["background"][:1]]
            blocks += [f"  {word}: title {place}\n{steps}" for place, word in enumerate(words["scenario"])]
            text = f"# language: {language}\n{feature}: name\n{''.join(blocks)}"
            Path(f"{language}-{at}.feature").write_text(unicodedata.normalize(form, text) if form else text, "utf-8")
            expected[f"{language}-{at}.feature"] = [len(keywords)] * len(words["scenario"])
    dl.prepare(".", "prepared.jsonl")
    found = {}
    for row in map(json.loads, Path("prepared.jsonl").read_text("utf-8").splitlines()):
        found.setdefault(Path(row["filename"]).name, []).append(row["step_count"])
    assert found == expected


def test_tamil_in_a_records_gherkin_field_keeps_its_phases():
    words = DIALECTS["ta"]
    steps = [words[name][-1] + name for name in ("given", "when", "then")]
    text = f"# language: ta\n{words['feature'][0]}: f\n{words['scenario'][0]}: s\n" + "\n".join(steps)
    dl.prepare([{"id": "a", "gherkin": text, "steps": steps}], "prepared.jsonl")
    [row] = map(json.loads, Path("prepared.jsonl").read_text("utf-8").splitlines())
    assert [step["phase"] for step in row["parsed_scenario"]["steps"]] == ["setup", "action", "assertion"]
