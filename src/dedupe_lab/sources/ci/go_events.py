"""The lines of `go test -json`, in a file of their own or within a job's log."""

import json
import re
from typing import Any

from dedupe_lab.kinds.ci_failure.lines import plain

EVENT = re.compile(
    r'(?m)^\{(?=.{0,400}"(?:Package|ImportPath)":).{0,400}"Action": ?"(?:start|run|output|pass|fail|skip|build-output)"'
)


def event_of(line: str) -> dict[str, Any] | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def as_printed(lines: list[str]) -> list[str]:
    """Each event gives way to the line that `go test` would have printed."""
    events = (event_of(plain(line)) if '"Action":' in line and EVENT.match(plain(line)) else None for line in lines)
    return [
        line if event is None else str(event["Output"]).rstrip("\n")
        for line, event in zip(lines, events, strict=True)
        if event is None or "Output" in event
    ]
