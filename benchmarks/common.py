"""What the benchmarks share: the data folder, tables, made-up records, servers and timed processes."""

import argparse
import os
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

import psutil

COMMAND = [sys.executable, "-m", "dedupe_lab"]
HERE = Path(__file__).parent


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="a folder of data sets, each with a records file and groups.csv")
    return arguments


def folders(data: Path, pattern: str) -> list[Path]:
    return sorted(folder for folder in data.glob(pattern) if (folder / "groups.csv").exists())


def print_row(*cells: object, header: bool = False) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|---" * len(cells) + "|")


def patterns(texts: Iterable[str], prefix: str = "r") -> Iterable[dict]:
    for at, text in enumerate(texts):
        yield {
            "id": f"{prefix}{at}",
            "source_trace_id": f"{prefix}{at}",
            "failure_type": ("bug", "runaway_loop", "infrastructure_error")[len(text) % 3],
            "severity": ("low", "medium", "high", "critical")[at % 4],
            "trigger_condition": text,
        }


def spliced(titles: list[str], count: int) -> list[str]:
    """Distinct texts, each a third of three titles. They have many near neighbours, so comparing is not idle."""
    split, chance, texts = [title.split() for title in titles], random.Random(0), {}
    while len(texts) < count:
        parts = (
            words[len(words) * at // 3 : len(words) * (at + 1) // 3] for at, words in enumerate(chance.sample(split, 3))
        )
        texts[" ".join(word for part in parts for word in part)] = None
    return list(texts)


def new_store(folder: Path, postgres: str | None) -> str:
    """Where a store can be made: a file in the folder, or an empty database on that server."""
    name = f"store_{uuid.uuid4().hex}"
    if postgres is None:
        return str(folder / f"{name}.duckdb")
    import psycopg

    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres}/{name}"


class Server:
    """The `serve` command, on a free port of this machine."""

    def __init__(self, store: str, *flags: object) -> None:
        self._command = [*COMMAND, "serve", "--store", store, "--no-logs", *map(str, flags)]
        self._start(port="0")

    def _start(self, port: str) -> None:
        self._process = subprocess.Popen([*self._command, "--port", port], stdout=subprocess.PIPE, text=True)
        self.address = self._process.stdout.readline().split()[-1].rstrip("/")

    def kill_and_restart(self) -> None:
        self._process.kill()
        self._process.wait()
        self._start(self.address.rpartition(":")[2])

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float


def timed(*command: object, **environment: object) -> Run:
    """A whole process: its wall time, and its peak memory with what its own processes add."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    started = time.perf_counter()
    process = subprocess.Popen(map(str, command), env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    ended, together = Event(), [0]
    Thread(target=_watch, args=(process.pid, ended, together), daemon=True).start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    ended.set()
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Run(seconds, max(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), *together) / 1024**2)


def _watch(pid: int, ended: Event, sizes: list[int]) -> None:
    while not ended.wait(0.5):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            sizes.append(process.memory_info().rss + sum(one.memory_full_info().uss for one in process.children()))
