"""The failing tests of `go test -json`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from dedupe_lab.kinds.ci_failure.lines import ERROR_LINE
from dedupe_lab.sources.ci.failed_tests import FailedTest
from dedupe_lab.sources.ci.go_events import event_of
from dedupe_lab.sources.ci.output import Output
from dedupe_lab.sources.ci.verdicts import tells_of_failure

_NAME_CHARACTERS = 1000
_OTHER_OUTPUT = "output outside the tests"
_PROGRESS = re.compile(r"\s*(?:=== [A-Z]+ |--- (?:FAIL|PASS|SKIP): |(?:FAIL|PASS)\n?$|FAIL\t)")
# Before Go 1.24, the compiler's errors came as plain lines under "# package", and no event followed them.
_BUILDING = re.compile(r"# (\S+)")
_NOT_BUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")

Key = tuple[str, str]


def read_go_test(chunks: Iterable[str]) -> Iterator[FailedTest]:
    """A test that failed only through its subtests gives nothing, and nor does a package that has a failing test."""
    outputs: dict[Key, Output] = defaultdict(Output)
    failed: dict[Key, None] = {}
    running: dict[Key, None] = {}
    for event in _events(chunks):
        action, package = event.get("Action"), _package(event.get("Package") or event.get("ImportPath"))
        key = package, str(event.get("Test") or "")[:_NAME_CHARACTERS]
        if action in ("output", "build-output"):
            if not _PROGRESS.match(text := str(event.get("Output", ""))):
                outputs[key].add(text)
        elif action in ("start", "run"):
            running[key] = None
        elif action in ("pass", "skip"):
            running.pop(key, None)
            if key not in failed:
                outputs.pop(key, None)
        elif action == "fail":
            running.pop(key, None)
            failed[key] = None
            if (broken := _package(event.get("FailedBuild"))) and broken != package:
                outputs[key].add("\n".join(outputs[broken, ""].last_lines(200)))
    # A test with no result was cut off, by a timeout, a crash or the end of the job.
    failed |= running
    stray = outputs[_OTHER_OUTPUT, ""].last_lines(200)
    if any(map(tells_of_failure, stray)) or (not failed and any(map(ERROR_LINE.search, stray))):
        failed[_OTHER_OUTPUT, ""] = None
    explained = {(package, name[:at]) for package, name in failed for at, sign in enumerate(name) if sign == "/"}
    explained |= {(package, "") for package, name in failed if name}
    for package, name in failed:
        lines = [line for line in outputs[package, name].take_lines() if line.strip()]
        if name and (package, name) in running:
            lines += outputs[package, ""].last_lines(200)
        if (package, name) not in explained or (name and lines and (package, name) not in running):
            yield FailedTest(package, name, (), "\n".join(lines))


def _package(name: Any) -> str:
    """Without the " [package.test]" of a test's own build."""
    return str(name or "").partition(" [")[0]


def _events(chunks: Iterable[str]) -> Iterator[dict[str, Any]]:
    building = _OTHER_OUTPUT
    for line in (line for chunk in chunks for line in chunk.split("\n") if line):
        if (event := event_of(line)) is not None:
            yield event
        elif found := _BUILDING.match(line):
            building = found[1]
        elif found := _NOT_BUILT.match(line):
            yield {"Action": "fail", "Package": found[1], "FailedBuild": building}
        else:
            yield {"Action": "output", "Package": building, "Output": line + "\n"}
