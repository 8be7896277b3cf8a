"""A user's own rows come back with their groups, and two sets are checked against each other."""

import csv
import json
import sqlite3
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from samples import DATA, read_jsonl, write_jsonl

import dedupe_lab as dl

SLOW = "The checkout page times out after 30 s when the cart is large."
SLOW_AGAIN = "The checkout page times out after 45 seconds when the cart is large."
OTHER = "A customer cannot reset the password from the mobile app."
TEXTS = [SLOW, OTHER, None, SLOW_AGAIN]
ADDED = ["group_id", "is_first", "reason"]


@pytest.fixture(autouse=True)
def fast(monkeypatch):
    monkeypatch.setenv("DEDUPE_LAB_POLICY", "fast")


def shape(groups):
    """Each row's group, as the place of the first row that has it."""
    groups = [None if pd.isna(group) else group for group in groups]
    return [None if group is None else groups.index(group) for group in groups]


def test_a_pandas_frame_keeps_its_index_order_types_and_nulls():
    frame = pd.DataFrame(
        {
            "Body Text": TEXTS,
            "count": pd.array([1, None, 3, 4], "Int64"),
            "team": pd.Categorical(list("abab")),
            "at": pd.to_datetime(["2026-01-01", None, "2026-01-03", "2026-01-04"], utc=True),
        },
        index=pd.MultiIndex.from_tuples([(9, "x"), (9, "x"), (2, "y"), (1, "z")]),
    )
    before, result = frame.copy(), dl.deduplicate(frame, text_columns="Body Text")
    frame.iloc[0, 0] = None
    grouped = result.with_groups()
    assert_frame_equal(grouped.drop(columns=ADDED), before)
    assert shape(grouped.group_id) == [0, 1, None, 0]
    assert grouped.is_first.tolist() == [True, True, pd.NA, False]
    assert grouped.reason.iloc[2].startswith("set aside: ") and grouped.reason.iloc[3].startswith("merged with")
    assert_frame_equal(result.unique(), before.iloc[:3])


def test_a_polars_frame_keeps_its_types_and_its_own_column_of_one_of_our_names():
    frame = pl.DataFrame(
        {"text": TEXTS, "reason": pl.Series([1, None, 3, 4], dtype=pl.UInt8), "tags": [[1], [], None, [2]]}
    )
    result = dl.deduplicate(frame)
    grouped = result.with_groups()
    assert grouped.columns == [*frame.columns, "group_id", "is_first", "dedupe_reason"]
    assert grouped.select(frame.columns).equals(frame) and grouped.schema["reason"] == pl.UInt8
    assert shape(grouped["group_id"]) == [0, 1, None, 0]
    assert result.unique().equals(frame.head(3))


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        pd.Series,
        lambda texts: pd.Series(texts, dtype="string"),
        pl.Series,
        lambda texts: pl.LazyFrame({"text": texts}),
    ],
)
def test_texts_are_a_source_in_any_container(make):
    result = dl.deduplicate(make(TEXTS))
    assert shape(result.with_groups()["group_id"]) == [0, 1, None, 0]
    assert list(result.unique()["text"])[:2] == [SLOW, OTHER]


def test_a_hugging_face_dataset_comes_back_as_one():
    datasets = pytest.importorskip("datasets")
    label = datasets.ClassLabel(names=["no", "yes"])
    data = datasets.Dataset.from_dict({"text": TEXTS[::-1], "label": [0, 1, 0, 1]}).cast_column("label", label)
    result = dl.deduplicate(data.select([3, 2, 1, 0]))
    assert shape(result.with_groups()["group_id"]) == [0, 1, None, 0]
    assert list(result.unique()["text"]) == TEXTS[:3] and result.unique().features["label"] == label
    with pytest.raises(dl.DedupeLabError, match="splits train, test; give one"):
        dl.deduplicate(datasets.DatasetDict(train=data, test=data))


def test_a_row_that_repeats_an_id_and_its_content_is_a_repeat_too():
    result = dl.deduplicate([{"id": "a", "text": SLOW}, {"id": "a", "text": SLOW}, {"id": "a", "text": OTHER}])
    grouped = result.with_groups()
    assert shape(grouped.group_id) == [0, 0, 2] and grouped.is_first.tolist() == [True, False, True]
    assert result.unique().text.tolist() == [SLOW, OTHER]


def test_unique_keeps_the_first_the_longest_or_the_most_central():
    class Compass:
        def encode(self, texts):
            return [[1, {"west": -0.2, "east": 0.2}.get(text.split()[-1].strip("."), 0)] for text in texts]

    texts = [f"The page was slow when we opened it{end}." for end in (" west", "", " over in the far east")]
    result = dl.deduplicate(texts, model=Compass(), policy="cosine")
    kept = {keep: result.unique(keep).text.tolist() for keep in ("first", "longest", "central")}
    assert kept == {"first": texts[:1], "longest": texts[2:], "central": texts[1:2]}
    with pytest.raises(dl.DedupeLabError, match="first, longest, central"):
        result.unique("last")


def test_the_command_gives_a_csv_back_with_its_headings_and_every_row(cli):
    Path("in.csv").write_text(
        f"Ticket No,Body,Label,Label\n007,{SLOW},-5,=1+1\n008,,a,b\n009,{OTHER},a,b,stray\n010,{SLOW_AGAIN},,\n"
    )
    run = cli("deduplicate", "in.csv", "--text-column", "Body", "--out", "out.csv")
    assert (run.status, run.out) == (3, "Read 4 rows: 1 repeat, 2 set aside. Wrote 4 to out.csv.\n")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["Ticket No", "Body", "Label", "Label.1", "column_5", *ADDED]
    assert [row["Ticket No"] for row in rows] == ["007", "008", "009", "010"]
    assert (rows[0]["Label"], rows[0]["Label.1"], rows[2]["column_5"]) == ("-5", "'=1+1", "stray")
    assert "1 cell got an apostrophe" in run.err
    assert shape(row["group_id"] or None for row in rows) == [0, None, None, 0]


def test_the_command_keeps_the_types_of_parquet_and_the_rows_of_json_lines(cli):
    frame = pl.DataFrame({"text": [SLOW, OTHER, SLOW_AGAIN], "n": pl.Series([1, None, 3], dtype=pl.Int16)})
    frame = frame.with_columns(day=date(2026, 1, 2), price=Decimal("1.50"))
    frame.write_parquet("in.parquet")
    assert cli("deduplicate", "in.parquet", "--unique", "--out", "out.parquet").status == 0
    assert (
        pl.read_parquet("out.parquet").equals(frame.head(2)) and pl.read_parquet_schema("out.parquet") == frame.schema
    )
    cli("deduplicate", "in.parquet", "--keep", "longest", "--out", "longest.jsonl")
    assert read_jsonl("longest.jsonl")[1] == {"text": SLOW_AGAIN, "n": 3, "day": "2026-01-02", "price": "1.50"}
    rows = [{"text": SLOW, "extra": {}}, {"text": OTHER, "mixed": 1}, {"text": SLOW_AGAIN, "mixed": "one"}]
    write_jsonl("in.jsonl", rows)
    cli("deduplicate", "in.jsonl", "--unique", "--out", "out.jsonl")
    assert read_jsonl("out.jsonl") == rows[:2]
    cli("deduplicate", "in.jsonl", "--out", "mixed.parquet")
    assert pl.read_parquet("mixed.parquet")["mixed"].to_list() == [None, "1", "one"]


@pytest.mark.parametrize(
    ("out", "said"), [("in.jsonl", "is the source"), ("o.xlsx", "must end in"), ("mine.csv", "--force")]
)
def test_the_command_refuses_an_output_that_it_must_not_write(cli, out, said):
    write_jsonl("in.jsonl", [{"text": SLOW}])
    Path("mine.csv").write_text("my work")
    run = cli("deduplicate", "in.jsonl", "--out", out)
    assert run.status == 2 and said in run.err
    assert read_jsonl("in.jsonl") == [{"text": SLOW}] and Path("mine.csv").read_text() == "my work"


BROKEN = "The export job returned status 409 when the report was requested."
TRAIN = [{"id": str(at), "text": text} for at, text in enumerate([SLOW, SLOW, BROKEN, "N/A"])]
TEST = [
    {"id": str(at), "text": text}
    for at, text in enumerate([OTHER, OTHER, SLOW_AGAIN, SLOW, BROKEN.replace("409", "422"), "N/A"])
]


def test_two_sets_give_what_one_repeats_of_the_other_and_nothing_within_either():
    found = dl.duplicates(TEST, against=TRAIN, policy="guarded")
    assert [(row["finding"], row["record_id"], row["other_record_id"]) for row in found] == [
        ("duplicate", "2", "0"),
        ("duplicate", "3", "0"),
        ("possible", "4", "2"),
    ]
    assert "422 vs 409" in found[2]["reason"]
    result = dl.deduplicate(TEST, against=TRAIN)
    assert result.unique().id.tolist() == ["0", "1", "4", "5"]
    assert result.with_groups().is_first.tolist() == [True, True, False, False, True, True]


def test_under_the_cosine_rule_every_record_of_the_other_set_counts():
    class Angles:
        revision = "1"

        def encode(self, texts):
            return [{"a": [1, 0], "b": [0.9, 0.44], "c": [0.62, 0.78]}[text] for text in texts]

    found = dl.duplicates(["c"], against=["a", "b"], model=Angles(), policy="cosine")
    assert found.column("other_title") == ["b"]


def test_a_leak_fails_a_check_until_it_is_accepted(cli):
    write_jsonl("train.jsonl", TRAIN)
    write_jsonl("test.jsonl", TEST)
    command = ("duplicates", "test.jsonl", "--against", "train.jsonl")
    failed = cli(*command, "--check", "--html", "leaks.html")
    assert failed.status == 1 and "6 records against 4 others: 2 duplicates, and" in failed.out
    assert "against train.jsonl" in Path("leaks.html").read_text()
    assert cli(*command, "--baseline", "known.json", "--accept").status == 0
    assert cli(*command, "--baseline", "known.json").status == 0
    with Path("test.jsonl").open("a") as file:
        file.write(json.dumps({"id": "new", "text": BROKEN}) + "\n")
    assert cli(*command, "--baseline", "known.json").status == 1
    assert "is the source" in cli(*command, "--html", "train.jsonl", "--force").err


def test_two_sets_must_be_of_one_kind():
    with pytest.raises(dl.DedupeLabError, match="failure_pattern records, and the source text records"):
        dl.duplicates(TEST, against=DATA / "raw" / "failure_patterns.jsonl")


def test_a_pattern_after_against_is_refused_since_its_other_files_would_be_sources(cli):
    for name in ("test", "train-0", "train-1"):
        write_jsonl(f"{name}.jsonl", TEST)
    for command in (["duplicates"], ["deduplicate", "--out", "clean.csv"]):
        run = cli(*command, "test.jsonl", "--against", "train-0.jsonl", "train-1.jsonl")
        assert run.status == 2 and "--against before each file" in run.err


def test_two_sets_that_use_the_same_ids_are_told_apart():
    result = dl.deduplicate(TEST, against=TRAIN)
    assert result.with_groups().reason[3].startswith("merged with 0 in the other set at 1.000")
    assert result.explain("3", "0").together and not result.explain("0", "0").together
    rows = [{"id": "1", "text": SLOW, "team": team} for team in "ab"]
    apart = dl.deduplicate(rows[:1], against=rows[1:], equal_fields="team")
    assert len(apart.unique()) == 1 and not apart.explain("1", "1").together


def test_a_row_with_no_id_is_named_by_its_place_and_a_fault_by_its_set():
    assert dl.deduplicate([OTHER, SLOW, SLOW]).with_groups().reason[2].startswith("merged with row 2 at 1.000")
    result = dl.deduplicate([SLOW], against=[None, SLOW])
    assert result.with_groups().reason[0].startswith("merged with row 2 in the other set at")
    assert result.rejects.column("source") == ["other records"] and list(result.unique().columns) == ["text"]
    with pytest.raises(dl.DedupeLabError, match=r"`against`: .*no records"):
        dl.deduplicate([SLOW], against=[])


PASSAGE = (
    "The old mill stands on the river and was built by the family that owned the valley. It ground wheat for the town "
    "until the flood came, and then it was turned into a school for the children of the farmers who lived there."
)


@pytest.mark.parametrize("policy", ["guarded", "fast"])
@pytest.mark.parametrize(
    ("short", "groups"),
    [
        (["Who built the mill?", "What did the mill grind?", "When was the mill built?"], [0, 1, 2]),
        (["yes", "no"], [0, 1]),
        (["Who built the mill?", "And who built the mill"], [0, 0]),
    ],
)
def test_a_long_shared_column_does_not_outweigh_a_short_one(policy, short, groups):
    frame = pd.DataFrame({"passage": PASSAGE, "short": short})
    assert (
        shape(dl.deduplicate(frame, text_columns=["passage", "short"], policy=policy).with_groups().group_id) == groups
    )


def test_a_text_column_that_is_also_an_equal_field_is_named():
    with pytest.raises(dl.DedupeLabError, match="take it out of `text_columns`"):
        dl.deduplicate([{"a": SLOW, "b": OTHER}], text_columns=["a", "b"], equal_fields="b")


def test_a_text_file_holds_a_text_on_each_line_once_the_kind_is_named(cli):
    Path("lines.txt").write_bytes(f"\ufeff{SLOW}\r\n\r\n{OTHER}\r\n{SLOW}".encode())
    assert "give --kind text" in cli("duplicates", "lines.txt").err
    cli("deduplicate", "lines.txt", "--kind", "text", "--unique", "--out", "out.jsonl")
    assert read_jsonl("out.jsonl") == [{"text": SLOW}, {"text": OTHER}]


def test_floats_numbered_columns_and_a_named_index_come_back_as_they_were(cli):
    assert dl.deduplicate([{"text": SLOW, "x": 1.0, "n": 1}]).unique().dtypes.tolist()[1:] == ["Float64", "Int64"]
    frame = pd.DataFrame([[SLOW, 7]], index=pd.Index(["g"], name="group_id"))
    assert list(dl.deduplicate(frame, text_columns=0).with_groups()) == [0, 1, "dedupe_group_id", "is_first", "reason"]
    pl.DataFrame({"text": [SLOW], "x": [float("-inf")]}).write_parquet("in.parquet")
    cli("deduplicate", "in.parquet", "--unique", "--out", "out.csv")
    assert pd.read_csv("out.csv").x[0] == float("-inf")


def test_a_dataset_that_gives_its_rows_as_frames_is_read():
    from datasets import Dataset

    assert len(dl.deduplicate(Dataset.from_dict({"text": TEXTS}).with_format("pandas")).unique()) == 3


def test_a_users_encoder_runs_on_the_thread_that_made_it():
    class InDatabase:
        revision, database = "1", sqlite3.connect(":memory:")

        def encode(self, texts):
            return [self.database.execute("SELECT 1, 0").fetchone() for _ in texts]

    assert len(dl.deduplicate(["a", "b"], model=InDatabase(), policy="cosine").unique()) == 1
    InDatabase.database.close()
