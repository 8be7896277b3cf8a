"""What the benchmarks share: the data folder, tables, and timed processes."""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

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
    """A whole process: its wall time and its peak memory."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    started = time.perf_counter()
    process = subprocess.Popen(map(str, command), env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Run(time.perf_counter() - started, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024))
