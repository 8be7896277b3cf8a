"""Speed of whole processes, counting the store and the logs. Ratios are taken side by side in one run."""

import json
import random
import sqlite3
import sys
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from common import COMMAND, HERE, Run, parser, patterns, print_row, spliced, timed

import dedupe_lab as dl
from dedupe_lab.embedding.static import SHIPPED_FOLDER, StaticEncoder
from dedupe_lab.evaluation.study import open_study
from dedupe_lab.matching.index import NeighbourIndex

MEDIUM, LARGE, MILLION = 50_000, 100_000, 1_000_000
OTHER_TITLES = HERE.parent / "training" / "anchors"
PARTS = ("peer", "static", "million", "storm", "recall", "search")


def write(path: Path, rows: Iterable[dict]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Bench:
    def __init__(self, data: Path, scratch: Path, cache: Path, models: list[Path], rounds: int) -> None:
        self.data, self.scratch, self.cache, self.models, self.rounds = data, scratch, cache, models, rounds
        self.hadoop = open_study(data / "patterns-gitbugs-hadoop")

    def ingest(self, source: Path, store: str, cache: Path | None = None, *flags: object) -> Run:
        return timed(
            *COMMAND,
            "ingest",
            source,
            "--store",
            self.scratch / store,
            *flags,
            DEDUPE_LAB_CACHE_DIR=cache or self.cache,
        )

    def spliced_titles(self, count: int) -> list[str]:
        return spliced([record.fields["trigger_condition"] for record in self.hadoop.dataset.records], count)

    def peer(self) -> None:
        kind, records, source = self.hadoop.kind, self.hadoop.dataset.records, self.data / "patterns-gitbugs-hadoop"
        plain, masked = self.scratch / "plain.json", self.scratch / "masked.json"
        plain.write_text(json.dumps([kind.canonical_text(record, 1) for record in records]))
        masked.write_text(json.dumps(list({kind.profile(record, 1, None).text for record in records})))
        rounds = []
        for turn in range(self.rounds):
            theirs = timed(sys.executable, HERE / "peers.py", "semhash", plain)
            cold, warm = (self.ingest(source, f"{name}{turn}.duckdb", self.scratch / f"cache{turn}") for name in "cw")
            bare = timed(sys.executable, HERE / "peers.py", "encoder", masked).seconds
            encoding = float(masked.with_suffix(".seconds").read_text())
            rounds.append(
                (theirs.seconds, cold.seconds, warm.seconds, bare, encoding, theirs.megabytes, cold.megabytes)
            )
        theirs, cold, warm, bare, encoding, their_memory, memory = map(median, zip(*rounds, strict=True))
        print_row(
            "Cold ingest against SemHash",
            f"{theirs / cold:.2f} times as fast ({cold:.1f} s, {theirs:.1f} s); {memory:.0f} MB against "
            f"{their_memory:.0f} MB",
        )
        print_row(
            "Against the bare encoder",
            f"{bare / cold:.0%} of its throughput as a process ({bare:.1f} s), and {encoding / cold:.0%} of that of "
            f"its encoding alone ({len(json.loads(masked.read_text())) / encoding:.0f} texts a second)",
        )
        print_row("Warm cache against SemHash", f"{theirs / warm:.1f} times as fast ({warm:.1f} s)")
        print_row("`--help`", f"{median(timed(*COMMAND, '--help').seconds for _ in range(7)):.2f} s")

    def static(self) -> None:
        texts, plain = self.spliced_titles(MEDIUM), self.scratch / "medium.json"
        plain.write_text(json.dumps(texts))
        source = write(self.scratch / "medium.jsonl", ({"id": f"r{at}", "text": text} for at, text in enumerate(texts)))
        for folder in (SHIPPED_FOLDER, *self.models):
            flags = ("--policy", "fast") if folder == SHIPPED_FOLDER else ("--model", folder)
            rounds = []
            for _ in range(self.rounds):
                theirs = timed(sys.executable, HERE / "peers.py", "semhash", plain, folder)
                ours = self.ingest(source, f"{uuid.uuid4()}.duckdb", self.scratch / "empty", *flags)
                rounds.append((ours.seconds, theirs.seconds, ours.megabytes, theirs.megabytes))
            ours, theirs, memory, their_memory = map(median, zip(*rounds, strict=True))
            print_row(
                f"50,000 texts on {folder.name}, against SemHash on it",
                f"{ours / theirs:.2f} times its time ({ours:.1f} s, {theirs:.1f} s); {memory:.0f} MB against "
                f"{their_memory:.0f} MB",
            )

    def million(self) -> None:
        texts, source = self.spliced_titles(MILLION + 100), self.scratch / "part.jsonl"

        def add(start: int, count: int) -> Run:
            write(source, patterns(texts[start : start + count], f"r{start}-"))
            return self.ingest(source, "large.duckdb", self.scratch / "empty", "--policy", "fast")

        runs = []
        for start in range(0, MILLION, LARGE):
            runs.append(add(start, LARGE))
            print(f"{start + LARGE:,} records: {runs[-1]}", file=sys.stderr)
        size = sum(path.stat().st_size for path in self.scratch.glob("large.duckdb*")) / 1e9
        print_row(
            "A million records under the fast policy, in ten ingests",
            f"{sum(run.seconds for run in runs) / 60:.0f} minutes; the last 100,000 cost "
            f"{runs[-1].seconds / runs[0].seconds:.2f} times the first ({runs[-1].seconds:.0f} s, "
            f"{runs[0].seconds:.0f} s) and {runs[-1].seconds / runs[1].seconds:.2f} times the second; "
            f"{max(run.megabytes for run in runs):.0f} MB of memory, {size:.1f} GB on disk",
        )
        added = median(add(start, 20).seconds for start in range(MILLION, MILLION + 100, 20))
        print_row("Adding 20 records to that store", f"{added:.2f} s")
        store = dl.open_store(self.scratch / "large.duckdb")

        def page(**query: object) -> float:
            return median(seconds_of(lambda: store.suggestions(limit=50, **query)) for _ in range(7)) * 1000

        asked = ({}, {"sort": "size"}, {"status": "pending", "type": "eval"}, {"severity": "low", "offset": 5000})
        print_row(
            "A page of 50 of its suggestions",
            f"{max(page(**query) for query in asked):.0f} ms for the slowest of four filters and orders; "
            f"{page(with_possible_duplicates=True):.0f} ms for those with possible duplicates",
        )
        # Each title's pieces come back more often as the store fills. Other titles show the cost of its size alone.
        others = [line for path in sorted(OTHER_TITLES.glob("*.txt")) for line in path.read_text().splitlines()]
        write(source, patterns(spliced(others, LARGE), "other"))
        full, empty = (
            self.ingest(source, name, self.scratch / "empty", "--policy", "fast").seconds
            for name in ("large.duckdb", "new.duckdb")
        )
        print_row(
            "100,000 records from other titles, into that store and into an empty one",
            f"{full / empty:.2f} times the time ({full:.0f} s, {empty:.0f} s)",
        )
        print_row("Invariants that it breaks", sum(not row["holds"] for row in store.check()))

    def storm(self) -> None:
        chance = random.Random(0)
        failures = self.spliced_titles(50)
        texts = [
            f"{chance.choice(failures)} for request {uuid.UUID(int=chance.getrandbits(128))} at "
            f"2026-03-{1 + n % 28:02}T{n % 24:02}:{n % 60:02}:07Z"
            for n in range(LARGE)
        ]
        cache, runs = self.scratch / "storm-cache", []
        for tenth in range(10):
            part = texts[tenth * LARGE // 10 :][: LARGE // 10]
            runs.append(
                self.ingest(write(self.scratch / "storm.jsonl", patterns(part, f"s{tenth}-")), "storm.duckdb", cache)
            )
        with closing(sqlite3.connect(cache / "embeddings.sqlite")) as database:
            [(embedded,)] = database.execute("SELECT count(*) FROM vectors")
        groups = len(dl.open_store(self.scratch / "storm.duckdb").suggestions())
        print_row(
            "A storm of 100,000 repeats of 50 failures",
            f"the last 10,000 cost {runs[-1].seconds / runs[1].seconds:.2f} times the second 10,000; "
            f"{LARGE / sum(run.seconds for run in runs):.0f} a second; {embedded} texts embedded, {groups} groups",
        )

    def recall(self) -> None:
        vectors = StaticEncoder(SHIPPED_FOLDER).encode(self.spliced_titles(LARGE + 3000)).vectors
        stored, queries = vectors[:LARGE], vectors[LARGE:]
        index = NeighbourIndex()
        index.add(range(LARGE), stored)
        counts = {0.85: [0, 0], 0.55: [0, 0]}
        for query, proposed in zip(queries, index.nearest(queries, 10, 0.55), strict=True):
            cosines = stored @ query
            top = np.argpartition(cosines, -10)[-10:]
            for floor, count in counts.items():
                wanted = set(top[cosines[top] >= floor].tolist())
                count[:] = count[0] + len(wanted & set(proposed)), count[1] + len(wanted)
        said = (f"{found / wanted:.4f} of {wanted:,} at {floor} or above" for floor, (found, wanted) in counts.items())
        print_row("The graph's recall of the ten nearest, 100,000 vectors", "; ".join(said))

    def search(self) -> None:
        command = (*COMMAND, "search", self.data / "bdd-sylius")
        runs = [
            timed(*command, f"apply a coupon to the cart {n}", DEDUPE_LAB_CACHE_DIR=self.cache)
            for n in (uuid.uuid4().hex[:4] for _ in range(6))
        ]
        print_row("A repeated search of bdd-sylius, new query", f"{median(run.seconds for run in runs[1:]):.2f} s")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=PARTS, action="append", help="run this part; repeatable")
    arguments.add_argument("--static", type=Path, action="append", help="also compare on this model2vec folder")
    arguments.add_argument("--rounds", type=int, default=3, help="of each comparison; the medians count")
    arguments.add_argument("--cache", type=Path, help="keep the embeddings for search in this folder")
    arguments.add_argument("--scratch", type=Path, help="keep the stores in this new folder")
    options = arguments.parse_args()
    with TemporaryDirectory() as scratch:
        folder = options.scratch or Path(scratch, "work")
        folder.mkdir()
        bench = Bench(options.data, folder, options.cache or folder / "cache", options.static or [], options.rounds)
        print_row("Work", "Measured", header=True)
        for part in options.only or PARTS:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
