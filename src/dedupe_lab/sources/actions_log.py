"""A failure out of a raw log, as GitHub Actions writes it."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.kinds.ci_failure.signature import CLEAN_UP, DECORATION, ERROR_LINE
from dedupe_lab.text.secrets import SECRET

MAX_LOG_BYTES = 1_000_000_000
_LINE_CHARACTERS = 20_000
_STEP_LINES = 5000
_TAIL_LINES = 60
_EARLIER_ERROR_LINES = 40
_MOST_ERRORS = 20
_STEP, _ERROR, _JOB = "##[group]Run ", "##[error]", "Complete job name: "


def read_actions_log(path: Path, encoding: str) -> dict[str, Any]:
    """The error annotations, the step that failed, and that step's telling lines. Memory does not follow the size."""
    with reading(path, encoding):
        if path.stat().st_size > MAX_LOG_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_LOG_BYTES:,} bytes for a log")
        # Tools print any bytes into a log, and none of them may stop its reading.
        with path.open(encoding=encoding, errors="replace") as file:
            if file.read(400).count("\0") > 100:
                raise UnicodeError
            file.seek(0)
            return _failure(_without_private_keys(iter(lambda: file.readline(_LINE_CHARACTERS), "")))


def _without_private_keys(lines: Iterable[str]) -> Iterator[str]:
    """A key spans lines, so it goes before the excerpt can cut off the line that marks it."""
    inside = False
    for line in lines:
        if "PRIVATE KEY" in line and "-----" in line:
            inside = "-----END" not in line
            yield SECRET
        elif not inside or "##[" in line:
            inside = False
            yield line


def _failure(lines: Iterable[str]) -> dict[str, Any]:
    output: deque[str] = deque(maxlen=_STEP_LINES)
    errors: dict[str, None] = {}
    step = job = ""
    failed = None
    in_header = False
    for line in lines:
        if "##[" in line:
            command = _plain(line)
            if command.startswith(_STEP):
                step, in_header, output = command.removeprefix(_STEP), True, deque(maxlen=_STEP_LINES)
            elif command.startswith("##[endgroup]"):
                in_header = False
            elif command.startswith(_ERROR):
                ends_step = command.startswith(f"{_ERROR}Process completed with exit code")
                if len(errors) < _MOST_ERRORS or ends_step:
                    errors[command.removeprefix(_ERROR)] = None
                failed = step, output
                # What follows is uploads and clean-up, whose own errors only follow from this one.
                if ends_step:
                    break
        elif CLEAN_UP in line:
            break
        elif _JOB in line:
            job = _plain(line).removeprefix(_JOB)
        elif not in_header:
            output.append(line)
    step, output = failed or (step, output)
    return {"errors": list(errors), "failed_steps": [step] if step else [], "job": job, "log": _excerpt(output)}


def _excerpt(output: Iterable[str]) -> str:
    lines = [line for line in map(_plain, output) if line.strip()]
    earlier = [line for line in dict.fromkeys(lines[:-_TAIL_LINES]) if ERROR_LINE.search(line[:600])]
    return "\n".join(earlier[-_EARLIER_ERROR_LINES:] + lines[-_TAIL_LINES:])


def _plain(line: str) -> str:
    # `gh run view --log` puts the job and the step, each with a tab, before the time stamp.
    job_step_rest = line.split("\t", 2)
    if len(job_step_rest) == 3 and DECORATION.match(job_step_rest[2]):
        line = job_step_rest[2]
    return DECORATION.sub("", line).rstrip()
