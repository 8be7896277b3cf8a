"""How quiet `duplicates` is on suites as their authors keep them, and how fast a repeated check is."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import COMMAND, folders, parser, print_row, timed

import dedupe_lab as dl
from dedupe_lab.evaluation.study import open_study

SCENARIOS, EDITS = 3000, 9


def print_links(data: Path) -> None:
    print_row("Suite", "Scenarios", "Merged", "With a link", header=True)
    for folder in folders(data, "bdd-*"):
        dataset = open_study(folder).dataset
        current = [{"id": one.id, **one.fields} for one in dataset.records if dataset.slices[one.id] == "current"]
        decisions = dl.deduplicate(current).decisions
        linked = sum(map(bool, decisions.column("possible_duplicates")))
        print_row(
            folder.name, len(current), decisions.column("outcome").count("merged"), f"{linked / len(current):.1%}"
        )


def write_suite(data: Path, folder: Path) -> list[Path]:
    """Scenarios with one feature and Background share a file."""
    features = defaultdict(list)
    for record in open_study(data / "bdd-sylius").dataset.records[:SCENARIOS]:
        heading, scenario = re.split(r"(?m)^(?=  Scenario)", record.fields["gherkin"], maxsplit=1)
        features[heading].append(scenario)
    files = [folder / f"{number}.feature" for number in range(len(features))]
    for file, (heading, scenarios) in zip(files, features.items(), strict=True):
        file.write_text(heading + "\n".join(scenarios), "utf-8")
    return files


def print_speed(data: Path) -> None:
    with TemporaryDirectory() as suite, TemporaryDirectory() as cache:
        files, seconds = write_suite(data, Path(suite)), []
        for file in files[:: len(files) // EDITS][: EDITS + 1]:
            file.write_text(file.read_text("utf-8").replace("Then ", "Then at last ", 1), "utf-8")
            seconds.append(timed(*COMMAND, "duplicates", suite, DEDUPE_LAB_CACHE_DIR=cache).seconds)
    first, *later = seconds
    print(f"{SCENARIOS:,} scenarios: {first:.0f} s at first, and {median(later):.1f} s after one edit", end=" ")
    print(f"({min(later):.1f} to {max(later):.1f} s over {len(later)} edits)")


if __name__ == "__main__":
    given = parser(__doc__).parse_args().data
    print_links(given)
    print_speed(given)
