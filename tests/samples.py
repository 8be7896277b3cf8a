"""Records for tests."""

import gzip
import json
import math
import sys
from pathlib import Path

import pytest

import dedupe_lab as dl

ROOT = Path(__file__).parents[1]
DATA = ROOT / "data"
PATTERNS = DATA / "raw" / "failure_patterns.jsonl"
FEATURES = DATA / "raw" / "features"
COMMAND = [sys.executable, "-m", "dedupe_lab"]
STUB = "api:stub"
PLAIN = "all-MiniLM-L6-v2"

STALE = "The assistant quoted the price of a product from a stale catalogue"
LOOP = "The agent called search_orders again and again without ever answering"
LEAK = "The reply contained the home address of another customer"


def outside(name):
    """Reference data that is kept beside the checkout, not in it."""
    path = ROOT.parent / "shared" / name
    return path if path.exists() else pytest.skip(f"{name} is not beside the checkout")


def pattern(id, text=STALE, **fields):
    return {
        "id": id,
        "failure_type": "hallucination",
        "trigger_condition": text,
        "source_trace_id": f"t-{id}",
        **fields,
    }


def failure(id, log, **fields):
    return {
        "id": id,
        "errors": ["Process completed with exit code 1."],
        "failed_steps": ["Run tests"],
        "job": "build",
        "log": log,
        **fields,
    }


def sample_patterns(count=None):
    return read_jsonl(PATTERNS)[:count]


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def write_jsonl(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(path)


def at_cosine(cosine):
    """A unit vector at this cosine from (1, 0)."""
    return [cosine, math.sqrt(1 - cosine**2)]


def decided(store):
    """What two equal runs must agree on."""
    columns = ("record_id", "outcome", "group_id", "matched_record_id", "similarity", "reason", "possible_duplicates")
    return [dict(row) for row in dl.open_store(store).decisions().select(*columns)]


def group_of(store):
    return {row["record_id"]: row["group_id"] for row in dl.open_store(store).decisions(current=True)}


def suggestion_of(store):
    return {record_id: "s" + group_id[1:] for record_id, group_id in group_of(store).items()}


def http_error(id, status, **fields):
    """Under the `PLAIN` model, two of these with other statuses are possible duplicates."""
    text = f"The checkout failed because the payment service returned HTTP {status} for the order"
    return pattern(id, text, **{"failure_type": "infrastructure_error"} | fields)


def broken_invariants(store):
    return [row["invariant"] for row in dl.open_store(store).check() if not row["holds"]]


def fill_sheet(path, verdict_of):
    """Fill in a sheet's verdicts, and save it as a European spreadsheet would."""
    import csv

    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"verdict": verdict_of(row)} for row in rows)
    return rows


def true_groups(name="failure_patterns"):
    lines = (DATA / "eval" / name / "groups_v1.csv").read_text().splitlines()[1:]
    return dict(line.split(",")[:2] for line in lines)


def by_truth(row):
    truth = true_groups()
    return "Same" if truth[row["a"]] == truth[row["b"]] else "different "


class Placed:
    """An encoder that puts each text on a circle, at the angle of the first of these words that it holds."""

    def __init__(self, **degrees):
        self.degrees, self.revision = degrees, repr(degrees)

    def encode(self, texts):
        angles = [next(math.radians(at) for word, at in self.degrees.items() if word in text) for text in texts]
        return [[math.cos(angle), math.sin(angle)] for angle in angles]


def unpack(name):
    """A store that a release wrote, as a file in the working folder."""
    Path(name).write_bytes(gzip.decompress((ROOT / "tests" / "fixtures" / f"{name}.gz").read_bytes()))
    return name
