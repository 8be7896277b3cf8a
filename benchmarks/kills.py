"""Kills ingests with SIGKILL at random moments, runs them again, and compares with an undisturbed run."""

import os
import random
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from common import COMMAND, parser, timed

import dedupe_lab as dl


def decided(store: Path) -> list[tuple]:
    return [
        (row["record_id"], row["group_id"], row["reason"], row["possible_duplicates"])
        for row in dl.open_store(store).decisions()
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--kills", type=int, default=100)
    options = arguments.parse_args()
    os.environ["DEDUPE_LAB_COMMIT_SIZE"] = "100"
    source, chance = options.data / "patterns-gitbugs-hadoop", random.Random(0)
    kills = midway = stores = differing = broken = 0
    with TemporaryDirectory() as folder:
        dl.ingest(source, Path(folder, "undisturbed.duckdb"))
        expected = decided(Path(folder, "undisturbed.duckdb"))
        seconds = timed(*COMMAND, "ingest", source, "--store", Path(folder, "timed.duckdb")).seconds
        while kills < options.kills:
            store = Path(folder, f"{stores}.duckdb")
            for _ in range(min(5, options.kills - kills)):
                command = [*COMMAND, "ingest", source, "--store", store, "--no-logs"]
                try:
                    subprocess.run(
                        command, timeout=chance.uniform(0.1, 0.5) * seconds, stdout=subprocess.DEVNULL, check=True
                    )
                    break
                except subprocess.TimeoutExpired:
                    kills += 1
                if store.exists():
                    midway += 0 < len(decided(store)) < len(expected)
                    broken += not all(dl.open_store(store).check().column("holds"))
            dl.ingest(source, store)
            stores += 1
            differing += decided(store) != expected
    print(f"{kills} kills over {stores} stores, {midway} with the store partly decided.")
    print(f"{broken} left an invariant broken; {differing} stores ended unlike the undisturbed one.")
    raise SystemExit(bool(broken or differing))


if __name__ == "__main__":
    main()
