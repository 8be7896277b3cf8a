"""How often a raw log's cause reaches the diagnoser, how well raw logs merge, and what a large log costs."""

import argparse
import gzip
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from common import COMMAND, print_row, timed

import dedupe_lab as dl
from dedupe_lab.core.resources import bundled

BUDGET = 7000
LAST_STUDIED_LETTER = "l"


def words(text: str) -> str:
    """Colours, hashes and numbers differ between a marked line and the same line in a prompt."""
    without_values = re.sub(r"\[[\d;]*[mK]|\b[0-9a-f]*\d[0-9a-f]*\b(?<=\w{7})", "", text)
    return " ".join(re.findall("[a-z]+", without_values.lower()))


def share_shown(cause: list[str], prompt: str) -> float:
    shown = words(prompt)
    return mean(line in shown for line in set(map(words, cause)))


def count_merges(project: Path, causes: dict[str, list[str]]) -> Counter[str]:
    marked = {name: frozenset(words(" ".join(cause)).split()) for name, cause in causes.items()}
    counts: Counter[str] = Counter()
    founders, earlier = {}, set()
    for decision in dl.deduplicate(project).decisions:
        ours = marked[decision["record_id"]]
        is_merge, is_repeat = decision["group_id"] in founders, ours in earlier
        theirs = founders.setdefault(decision["group_id"], ours)
        is_right = 2 * len(ours & theirs) >= len(ours | theirs)
        counts.update(merges=is_merge, false=not is_right, repeats=is_repeat, found=is_merge and is_repeat and is_right)
        earlier.add(ours)
    return counts


def accuracy(name: str, folder: Path, projects: dict[str, dict[str, list[str]]]) -> None:
    ours, tails, counts = [], [], Counter[str]()
    for project, causes in projects.items():
        counts += count_merges(folder / project, causes)
        with TemporaryDirectory() as scratch:
            library = dl.open_library(Path(scratch, "library.duckdb"), prompt_characters=BUDGET)
            for log, cause in sorted(causes.items()):
                ours.append(share_shown(cause, library.lookup(folder / project / log).prompt))
                whole = gzip.decompress((folder / project / log).read_bytes()).decode(errors="replace")
                tails.append(share_shown(cause, whole[-BUDGET:]))
    print_row(
        f"{name}: {len(ours)} logs of {len(projects)} projects",
        *(f"{mean(map(bool, shares)):.1%} / {mean(shares):.1%}" for shares in (ours, tails)),
        f"{counts['false'] / counts['merges']:.1%} of {counts['merges']}",
        f"{counts['found'] / counts['repeats']:.1%} of {counts['repeats']}",
    )


def speed(megabytes: int) -> None:
    """Cold processes, each with a new store and cache. Every line differs, and one in fifty is an error."""
    chance = random.Random(0)
    with TemporaryDirectory() as scratch:
        log = Path(scratch, "large.log")
        with log.open("w") as file:
            while file.tell() < megabytes * 1e6:
                for said in ["\x1b[32mCompiling\x1b[0m module"] * 49 + ["ERROR retrying request"]:
                    file.write(f"2026-01-01T00:00:00.0000000Z {said} {chance.getrandbits(64):x} of the workspace\n")
            file.write((bundled("data") / "raw" / "github_actions.log").read_text().partition("##[group]Run npm")[2])
        for command in (["reuse", "lookup"], ["triage"]):
            places = [Path(scratch, f"{command[0]}-{at}") for at in range(3)]
            runs = [
                timed(*COMMAND, *command, log, "--store", at / "s.duckdb", DEDUPE_LAB_CACHE_DIR=at) for at in places
            ]
            seconds, memory = median(run.seconds for run in runs), max(run.megabytes for run in runs)
            print_row(f"`{' '.join(command)}` of {megabytes} MB", f"{seconds:.1f} s", f"{memory:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="?", help="a folder of projects' logs, with causes.jsonl")
    folder = parser.parse_args().logs
    # First, because a child's peak memory starts from its parent's.
    print_row("Work", "Time", "Peak memory", header=True)
    for megabytes in (50, 500):
        speed(megabytes)
    if folder:
        projects = defaultdict(dict)
        for row in map(json.loads, (folder / "causes.jsonl").read_text().splitlines()):
            project, log = row["log"].split("/")
            projects[project][log] = row["cause"]
        print_row("Data", "Cause shown / lines shown", "The log's tail", "False merges", "Merge recall", header=True)
        for name, is_studied in (("Unseen", False), ("Studied", True)):
            accuracy(name, folder, {p: c for p, c in projects.items() if (p[0] <= LAST_STUDIED_LETTER) == is_studied})


if __name__ == "__main__":
    main()
