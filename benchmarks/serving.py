"""The server's speed at 100,000 records, over HTTP from one client, and its safety under a crowd and two kills."""

import json
import random
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from common import Server, new_store, parser, patterns, print_row, spliced
from crowd import crowd

import dedupe_lab as dl
from dedupe_lab.core.resources import bundled
from dedupe_lab.evaluation.study import open_study
from dedupe_lab.kinds.ci_failure.prompt import build_prompt, prompt_hash
from dedupe_lab.store.location import database_at

RECORDS, REPEATS, REQUESTS = 100_000, 30_000, 100
PARTS = ("pages", "lookups", "fast-lookups", "crowd")


def report(name: str, requests: Iterator[Callable[[], httpx.Response]]) -> None:
    times = []
    for request in requests:
        started = time.perf_counter()
        request().raise_for_status()
        times.append((time.perf_counter() - started) * 1000)
    print_row(name, *(f"{np.quantile(times, share):.0f} ms" for share in (0.5, 0.95)))


def pattern_store(titles: list[str], file: Path) -> None:
    """Three records in ten repeat one of 300 issues. No page uses the model, so the fast policy fills the store."""
    chance, texts = random.Random(0), spliced(titles, RECORDS - REPEATS)
    texts += [texts[int(300 * chance.random() ** 3)] for _ in range(REPEATS)]
    chance.shuffle(texts)
    dl.ingest(patterns(texts), file, policy="fast")


def pages(store: str, titles: list[str]) -> None:
    chance = random.Random(0)
    words = [word for title in titles for word in title.split() if word.isalpha()]
    # Not through the server: after a write it would keep the file open, and its pages would be faster.
    dl.open_store(store).draw_audit()
    with Server(store) as server, httpx.Client(base_url=server.address, timeout=600) as client:
        largest, newest = (
            [
                row["suggestion_id"]
                for row in client.get(f"/api/suggestions?sort={order}&limit=200").json()["suggestions"]
            ]
            for order in ("size", "newest")
        )
        filters = ["", "sort=size", "type=eval&severity=low", "with_possible_duplicates=true", "offset=5000", "status="]
        addresses: dict[str, Callable[[], str]] = {
            "The queue, under six filters and orders": lambda: f"/?{chance.choice(filters)}",
            "The queue, searched for a word of the titles": lambda: f"/?search={chance.choice(words)}",
            "One of the 200 largest suggestions": lambda: f"/suggestions/{chance.choice(largest)}?sort=size&at=0",
            "Possible duplicates": lambda: f"/possible-duplicates?offset={chance.randrange(1000)}",
            "The audit": lambda: "/audit",
        }
        for name, address in addresses.items():
            report(name, (lambda address=address: client.get(address()) for _ in range(REQUESTS)))
        report(
            "A verdict", (lambda one=one: client.post("/api/reject", json={"suggestion_ids": [one]}) for one in newest)
        )


def sample_failures() -> list[dict]:
    return [json.loads(line) for line in (bundled("data") / "raw" / "ci_failures.jsonl").read_text().splitlines()]


def library_store(titles: list[str], file: Path, policy: str) -> None:
    """Every failure has a diagnosis, so every one is a candidate. Half of the sample's failures are among them."""
    known = sample_failures()[::2]
    short = spliced(titles, RECORDS - len(known))
    rows = [*({"id": f"f{at}", "errors": [text], "job": "build"} for at, text in enumerate(short)), *known]
    library = dl.open_library(file, policy=policy)
    with database_at(file).session(write=True) as session:
        stored = [
            {"failure_id": one.id, "content_hash": one.content_hash, "fields": json.dumps(one.fields)}
            | {"prompt_hash": prompt_hash(build_prompt(one.fields)), "seen_at": session.now}
            for one in open_study(rows).dataset.records
        ]
        said = {"diagnosis": "the cause", "method": "llm", "recorded_at": session.now}
        session.append("diagnoses", [said | {"failure": number} for number in session.append("failures", stored)])
    library.warm_up()


def lookups(store: str, titles: list[str]) -> None:
    chance, sample = random.Random(0), sample_failures()
    known, unknown = sample[::2], sample[1::2]

    def word() -> str:
        return "".join(random.choices("ghijklmnopqrstuvwxyz", k=8))

    sorts = {
        "A lookup of a known failure": known,
        "A lookup of its rerun, whose log differs": [
            one | {"log": f"{one['log']}\nrun {uuid.uuid4()}"} for one in known
        ],
        # A new job's name makes the text new to the embedding cache.
        "A lookup of a new failure, which the model must read": [one | {"job": word()} for one in unknown],
    }
    with Server(store) as server, httpx.Client(base_url=server.address, timeout=3600) as client:
        started = time.perf_counter()
        client.post("/api/lookup", json={"errors": [f"the {word()} is not found"]}).raise_for_status()
        print_row("The first lookup after the start", f"{time.perf_counter() - started:.0f} s", "")
        for name, failures in sorts.items():
            sent = (one | {"id": word()} for one in failures)
            report(name, (lambda one=one: client.post("/api/lookup", json=one) for one in sent))
        searches = [
            "",
            "diagnosed=false",
            "offset=5000",
            *(f"search={chance.choice(titles).split()[0]}" for _ in range(3)),
        ]
        report("The CI failures", (lambda: client.get(f"/failures?{chance.choice(searches)}") for _ in range(REQUESTS)))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=PARTS, action="append", help="run this part; repeatable")
    arguments.add_argument("--postgres", help="serve from new databases on this server, such as postgresql://USER@HOST")
    arguments.add_argument("--seconds", type=float, default=300, help="how long the crowd works")
    arguments.add_argument(
        "--filled", type=Path, help="keep the filled stores in this folder, and use those that are there"
    )
    options = arguments.parse_args()
    hadoop = open_study(options.data / "patterns-gitbugs-hadoop").dataset.records
    titles, parts = [record.fields["trigger_condition"] for record in hadoop], options.only or PARTS
    with TemporaryDirectory() as scratch:
        print_row("Request", "Median", "95th percentile", header=True)
        measured = {"pages": (pattern_store, pages)} | {
            name: (partial(library_store, policy=policy), lookups)
            for name, policy in (("lookups", "guarded"), ("fast-lookups", "fast"))
        }
        for name, (fill, measure) in measured.items():
            if name in parts:
                print_row(f"**{name}**", "", "")
                if not (filled := (options.filled or Path(scratch)) / f"{name}.duckdb").exists():
                    fill(titles, filled)
                dl.open_store(filled).copy_to(store := new_store(Path(scratch), options.postgres))
                measure(store, titles)
        if "crowd" in parts:
            crowd(new_store(Path(scratch), options.postgres), Path(scratch), titles, options.seconds)


if __name__ == "__main__":
    main()
