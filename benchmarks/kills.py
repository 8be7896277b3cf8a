"""Kills ingests, corrections and replays with SIGKILL at random moments, and compares with an undisturbed run.

After each kill the store must be whole, and hold all that was acknowledged and nothing half done. The work is then
finished, and must end as the undisturbed run did.
"""

import json
import multiprocessing
import random
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from common import parser, print_row

import dedupe_lab as dl
from dedupe_lab.store.location import database_at

Step = Callable[[Path], object]
# Forked from a process that has imported the package, so that kills land in the work and not in Python's start-up.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["dedupe_lab.api.store", "dedupe_lab.api.functions", "dedupe_lab.workflows.ingest", "structlog"]
)
STATE = {
    "decisions": "SELECT seq, action, outcome, group_id, reason, links, policy_id FROM decisions ORDER BY number",
    "records": "SELECT record_id, content_hash FROM records ORDER BY seq",
    "history": "SELECT group_id, previous_status, new_status, notes FROM history ORDER BY number",
    "corrections": "SELECT seq, other_seq, same FROM corrections ORDER BY number",
    "groups": "SELECT group_id, status, record_count, merged_into FROM groups ORDER BY group_id",
}


def state_of(store: Path) -> dict[str, list]:
    if not store.exists():
        return {name: [] for name in STATE}
    with database_at(store).session() as session:
        return {name: session.run(query) for name, query in STATE.items()}


def ingest(records: list[dict], store: Path) -> None:
    dl.ingest(records, store, commit_size=60)


def call(method: str, arguments: tuple, options: dict, store: Path) -> None:
    getattr(dl.open_store(store), method)(*arguments, **options)


def corrections_for(store: Path) -> list[Step]:
    opened = dl.open_store(store)
    merged = [row["record_id"] for row in opened.decisions(current=True) if row["outcome"] == "merged"]
    alone = [row["group_id"] for row in opened.suggestions() if row["record_count"] == 1]
    calls = [("split", (merged[0],)), ("merge", tuple(alone[:2])), ("approve", (alone[2],)), ("split", (merged[-1],))]
    return [partial(call, method, arguments, {"notes": "checked"}) for method, arguments in calls]


def work(steps: Sequence[Step], store: Path, acknowledged: Any) -> None:
    for step in steps:
        step(store)
        acknowledged.value += 1


def run(steps: Sequence[Step], store: Path, seconds: float | None = None) -> tuple[int, bool]:
    """How many steps were acknowledged, and whether the process was killed before it ended."""
    acknowledged = PROCESSES.RawValue("i", 0)
    process = PROCESSES.Process(target=work, args=(steps, store, acknowledged))
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    if process.exitcode not in (0, -signal.SIGKILL):
        raise SystemExit(f"the work failed by itself, on {store}")
    return acknowledged.value, bool(process.exitcode)


@dataclass
class Stage:
    """`states` are those of an undisturbed run: before its first step, and after each."""

    name: str
    steps: Sequence[Step]
    start: Path
    states: list[dict[str, list]]
    seconds: float

    @classmethod
    def measured(cls, name: str, steps: Sequence[Step], store: Path) -> "Stage":
        start, states, spent = store.with_name(f"before-{name}.duckdb"), [state_of(store)], 0.0
        if store.exists():
            shutil.copyfile(store, start)
        for step in steps:
            started = time.perf_counter()
            run([step], store)
            spent += time.perf_counter() - started
            states.append(state_of(store))
        return cls(name, steps, start, states, spent)

    def trial(self, store: Path, moment: float) -> Counter[str]:
        if self.start.exists():
            shutil.copyfile(self.start, store)
        done, was_killed = run(self.steps, store, moment * self.seconds)
        if not was_killed:
            return Counter()
        found = state_of(store)
        # A step may have been committed and not yet acknowledged.
        reached = next((at for at in (done + 1, done) if self.states[at : at + 1] == [found]), None)
        is_prefix = all(found[name] == self.states[-1][name][: len(found[name])] for name in ("records", "decisions"))
        is_sound = reached is not None or (self.name == "ingest" and not done and is_prefix)
        is_whole = not store.exists() or all(dl.open_store(store).check().column("holds"))
        for step in self.steps[reached or 0 :]:
            step(store)
        return Counter(
            kills=1,
            changed=found != self.states[0],
            broken=not is_whole,
            lost=not is_sound,
            unlike=state_of(store) != self.states[-1],
        )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--kills", type=int, default=1000)
    options = arguments.parse_args()
    chance, faults = random.Random(0), 0
    with TemporaryDirectory() as folder:
        prepared = Path(folder, "records.jsonl")
        dl.prepare(options.data / "patterns-incidents", prepared)
        records = list(map(json.loads, prepared.read_text("utf-8").splitlines()))
        # This fills the embedding cache.
        dl.deduplicate(records)
        store = Path(folder, "undisturbed.duckdb")
        stages = [Stage.measured("ingest", [partial(ingest, records)], store)]
        stages += [Stage.measured("corrections", corrections_for(store), store)]
        stages += [Stage.measured("replay", [partial(call, "replay", (), {"threshold": 0.7})], store)]
        columns = ("Kills", "With changes stored", "Invariant broken", "Lost or half done", "Ended otherwise")
        print_row("Work", *columns, header=True)
        for place, stage in enumerate(stages):
            tally: Counter[str] = Counter()
            while tally["kills"] < len(range(place, options.kills, len(stages))):
                with TemporaryDirectory() as scratch:
                    tally.update(stage.trial(Path(scratch, "store.duckdb"), chance.uniform(0.05, 1.1)))
            print_row(stage.name, *(tally[name] for name in ("kills", "changed", "broken", "lost", "unlike")))
            faults += tally["broken"] + tally["lost"] + tally["unlike"]
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
