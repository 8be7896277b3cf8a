"""What the benchmarks share: the data folder, tables, and timed processes."""

import argparse
import os
import subprocess
import sys
import time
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
