"""The check that a team keeps."""

import json
import shlex
from pathlib import Path

import pytest
import yaml
from samples import DATA, PATTERNS

import dedupe_lab as dl
from dedupe_lab.kinds.test_case import CucumberCase
from dedupe_lab.kinds.test_case.gherkin import parse_scenarios

REPORT = "Given a <b>parrot</b> ate the atlas\nWhen I report it\nThen I owe a fine"
FEE = 'Given I hold a "{}" card\nWhen I return a book {} days late\nThen I owe "{}"'
RENEW = "Given I borrowed a novel\nWhen I renew the loan\nThen the due date moves"
SIGN_IN = 'Given I have the password "moss"\nWhen {}\nThen {}'


def feature(path, *scenarios, tags=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    body = "".join(f"Scenario: {title}\n{steps}\n" for title, steps in scenarios)
    Path(path).write_text(f"{tags}\nFeature: Library\n{body}", "utf-8")


@pytest.fixture
def suite():
    Path(".git").mkdir()
    feature("features/fines/x.feature", ("Eaten atlas", REPORT))
    feature("features/pets/y.feature", ("Damaged by a pet", REPORT), tags="@slow")
    fees = ("Fee for an adult", FEE.format("adult", 3, "1.50")), ("Fee for a child", FEE.format("child", 3, "a|b"))
    feature("features/fines/fees.feature", *fees)
    feature("features/loans.feature", ("Renewing", RENEW), ("A renewal is confirmed", f"{RENEW}\nAnd I get an email"))
    feature(
        "features/login.feature",
        ("Logging in", SIGN_IN.format('I log in with "moss"', "I see my account page")),
        ("A member signs in", SIGN_IN.format('I sign in with "moss"', "my account page is shown")),
    )
    return Path("features")


def test_each_finding_is_named_for_what_a_tester_does(suite):
    rows = {row["finding"]: row for row in dl.duplicates(suite, advice=True)}
    assert {name: (row["sort"], row["title"]) for name, row in rows.items()} == {
        "duplicate": ("identical", "Damaged by a pet"),
        "possible": ("reworded", "A member signs in"),
        "outline": ("other values", "Fee for a child"),
        "contained": ("contained", "Renewing"),
    }
    [outline] = parse_scenarios(f"Feature:\n{rows['outline']['outline']}")
    assert outline.steps[0]["text"] == 'I hold a "<card>" card' and "3 days" in outline.steps[1]["text"]
    assert outline.examples == ["| card | owe |\n| adult | 1.50 |\n| child | a|b |"]


def test_advice_is_in_rows_only_when_asked_for_and_fails_no_check(suite, cli):
    def findings(*flags):
        return [row["finding"] for row in cli("duplicates", suite, "--format", "jsonl", *flags).rows]

    assert findings() == dl.duplicates(suite).column("finding") == ["duplicate", "possible"]
    assert findings("--advice")[2:] == ["outline", "contained"]
    (suite / "pets/y.feature").unlink()
    checked = cli("duplicates", suite, "--check")
    assert checked.status == 0 and "1 possible duplicate. Advice: 1 outline and 1 contained scenario." in checked.out
    assert any('I log in with "moss"' in line and "I sign in" in line for line in checked.out.splitlines())


def test_several_paths_are_one_suite_in_any_order_and_each_file_counts_once(suite, cli):
    whole = dl.duplicates(suite)
    assert dl.duplicates([suite / "pets", suite, (suite / "fines/x.feature")]) == whole
    assert len(dl.duplicates(["features/pets", "features/fines"])) == 1
    assert cli("duplicates", suite / "pets", suite / "fines", "--check").status == 1
    assert "nowhere does not exist" in cli("duplicates", suite, "nowhere").err
    assert "holds no .feature files" in cli("duplicates", suite, PATTERNS).err


def test_files_of_one_name_in_two_folders_outside_a_repository_stay_two():
    for team in ("a", "b"):
        feature(f"{team}/features/x.feature", ("Eaten atlas", REPORT))
    [row] = dl.duplicates([Path("a/features"), Path("b/features")])
    assert row["record_id"] != row["other_record_id"]


@pytest.mark.parametrize(("tag", "flags"), [("@allow-duplicate", ()), ("@Smoke", ("--silence-tag", "smoke"))])
def test_a_tag_silences_a_scenario(suite, cli, tag, flags):
    feature("features/pets/y.feature", ("Damaged by a pet", REPORT), tags=tag)
    checked = cli("duplicates", suite, "--check", *flags)
    assert checked.status == 0 and "A tag silenced 1 scenario." in checked.out
    assert cli("duplicates", suite / "pets", "--check", *flags).status == 0


def test_duplicates_fail_a_check_only_when_they_are_not_accepted(suite, cli):
    def check():
        return cli("duplicates", suite, "--baseline", "accepted.json")

    listed = cli("duplicates", suite)
    assert listed.status == 0 and "y.feature:3" in listed.out and "[Eaten atlas → Damaged by a pet]" in listed.out
    assert (cli("duplicates", suite, "--check").status, check().status) == (1, 2)
    cli("duplicates", suite, "--baseline", "accepted.json", "--accept")
    (suite / "pets/y.feature").rename(suite / "moved.feature")
    assert check().status == 0
    feature("features/a.feature", ("Eaten atlas", REPORT))
    assert check().status == 1 and "features/a.feature:3" in check().out


def test_a_baseline_is_sorted_and_unrelated_changes_leave_it_alone(suite, cli):
    def accepted():
        cli("duplicates", suite, "--baseline", "accepted.json", "--accept")
        return Path("accepted.json").read_text("utf-8")

    before = accepted()
    feature("features/a.feature", ("Opening hours", "When I ask for the hours\nThen I hear them"))
    feature(
        "features/fines/x.feature", ("Lost card", "When I lose my card\nThen it is blocked"), ("Eaten atlas", REPORT)
    )
    assert accepted() == before
    [group] = json.loads(before)["groups"]
    assert list(group) == ["features/fines/x.feature::Eaten atlas", "features/pets/y.feature::Damaged by a pet"]


def test_annotations_point_at_the_line_and_keep_a_title_as_text(suite, cli):
    feature("features/z,1.feature", ("100% [a](1) {0}", REPORT))
    lines = cli("duplicates", suite, "--format", "github").out.splitlines()
    assert [line.split()[0] for line in lines[:-1]] == ["::error", "::error", "::warning", "::notice", "::notice"]
    assert lines[1].startswith("::error file=features/z%2C1.feature,line=3,")
    feature("features/a.feature", ("100% [a](1) {0}", REPORT))
    assert '"100%25 [a](1) {0}"' in cli("duplicates", suite, "--format", "github").out
    [run] = json.loads(cli("duplicates", suite, "--format", "sarif").out)["runs"]
    first = run["results"][0]
    assert first["level"] == "error" and r"100% \[a\](1) {{0}}" in first["message"]["text"]
    place = first["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("features/fines/x.feature", 3)
    assert {one["ruleId"] for one in run["results"]} == {rule["id"] for rule in run["tool"]["driver"]["rules"]}


def test_the_pre_commit_hook_fails_on_a_duplicate(suite, cli):
    [hook] = yaml.safe_load((DATA.parent / ".pre-commit-hooks.yaml").read_text("utf-8"))
    command = [*shlex.split(hook["entry"])[1:], *hook["args"]]
    assert cli(*command).status == 1
    (suite / "pets/y.feature").unlink()
    assert cli(*command).status == 0


def test_a_repeated_check_compares_only_what_changed_and_finds_the_same(suite, monkeypatch):
    dl.duplicates(suite, cache_dir="cache")
    feature("features/pets/y.feature", ("Chewed by a pet", REPORT.replace("a fine", "money")))
    fresh = dl.duplicates(suite, advice=True, cache_dir="other")
    compared, compare = [], CucumberCase.compare
    monkeypatch.setattr(CucumberCase, "compare", lambda self, *pair: compared.append(pair) or compare(self, *pair))
    assert dl.duplicates(suite, advice=True, cache_dir="cache") == fresh
    assert compared and all("Chewed by a pet" in (one.title.text, other.title.text) for one, other, _ in compared)
    for name in ("scenarios", "comparisons"):
        saved = Path(f"cache/{name}.sqlite")
        saved.write_bytes(saved.read_bytes().replace(b"moss", b"mass").replace(b"alike", b"unlik"))
    assert dl.duplicates(suite, advice=True, cache_dir="cache") == fresh


def test_the_page_keeps_text_as_text_and_offers_each_filter(suite, cli):
    cli("duplicates", suite, "--html", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "&lt;b&gt;parrot" in page and "<b>" not in page
    assert all(
        f">{choice}</option>" in page for choice in ("outline", "duplicate: identical", "@slow", "features/pets")
    )


def test_steps_that_say_the_same_are_listed_with_their_uses(cli):
    steps = ["I log in"] * 3 + ["I sign in", "I log out", "I sign up", 'I press "Save"', 'I press "Go"', 'I click "Go"']
    steps += ["the bill is paid", "the bill is unpaid", "I add it to the list", "I add it from the list"]
    feature("x.feature", *((f"Case {at}", f"When {step}") for at, step in enumerate(steps)))
    rows = cli("steps", "x.feature", "--format", "jsonl").rows
    assert [(row["step"], row["uses"], row["other_step"], row["other_uses"]) for row in rows] == [
        ("I sign in", 1, "I log in", 3),
        ('I click "…"', 1, 'I press "…"', 2),
    ]
    assert list(dl.similar_steps("x.feature")) == rows
    assert "only test cases have steps" in cli("steps", PATTERNS).err


def test_a_check_counts_only_between_the_same_actions():
    steps = "When I log in\nThen I see {}\nWhen I log out\nThen I see {}"
    longer = steps.format("nothing", "my name") + "\nAnd all is well"
    feature("x.feature", ("Sessions", steps.format("my name", "nothing")), ("A mirror world", longer))
    assert "contained" not in dl.duplicates("x.feature", advice=True).column("finding")


def test_a_doc_string_cannot_give_a_ci_runner_a_command(cli):
    steps = 'Given a log:\n"""\n::error::x\n##[error]y\n"""\n' + FEE
    feature("x.feature", *((f"Fee for {who}", steps.format(who, 3, len(who))) for who in ("adults", "children")))
    lines = cli("duplicates", "x.feature").out.splitlines()
    assert any("error::x" in line for line in lines)
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in lines)


def test_an_outline_is_written_in_the_language_of_its_scenarios():
    cases = (f"Scénario: Retirer {n}\nSoit un compte\nQuand je retire {n}\nAlors je reçois {n}\n" for n in (10, 20))
    Path("x.feature").write_text("# language: fr\nFonctionnalité: Banque\n" + "".join(cases), "utf-8")
    [row] = dl.duplicates("x.feature", advice=True)
    [outline] = parse_scenarios(f"# language: fr\nFonctionnalité: Banque\n{row['outline']}")
    assert len(outline.steps) == 3 and outline.examples[0].endswith("| 10 |\n| 20 |")


def test_a_further_given_is_another_case_and_contains_nothing():
    feature("x.feature", ("Renewing", RENEW), ("Renewing in a strike", f"Given the staff are on strike\n{RENEW}"))
    assert not dl.duplicates("x.feature", advice=True)
