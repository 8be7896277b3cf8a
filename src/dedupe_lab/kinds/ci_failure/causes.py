"""Which lines of a failure are its causes. Wrappers, retries, passing tests and closing remarks are not."""

import re
from collections.abc import Mapping
from typing import Any

from dedupe_lab.kinds.ci_failure.excerpt import Excerpt
from dedupe_lab.kinds.ci_failure.frames import failing_tests, parse_frame
from dedupe_lab.kinds.ci_failure.lines import CHATTER, ERROR_LINE, GAP, NOT_FAILED, TAG, indent, is_closing, plain

MOST_CAUSES = 200
_CONTINUING_LINES = 5
# Shares of the best line's chance. A line that reports an error needs less to count, so that a new one is not missed.
_ANY_LINE, _ERROR, _HEADLINE = 0.5, 0.15, 0.03
_DOUBT = 2
_LEAST = 0.1
_BESIDE_LINES = 2
_BARE_CHARACTERS = 2000
_MESSAGE_LINES = 12

# These may name what ended, so they are kept, but the cause stands elsewhere.
ENDING = re.compile(r"(?i)\bexit(?:ed)?\b.{0,30}\d\W*$")
_RETRY = re.compile(
    r"(?i)\b(?:retrying|will retry|rerunning|trying again)\b|^\W*(?:attempt|retry|try) #?\d+(?: ?(?:/|of) ?\d+)?"
    r"(?: failed)?\W*$|\bRERUN\b(?: +\[ *\d+%\])?$"
)
_EXCEPTION = r"(?:[\w$]+\.)*[A-Z][\w$]*(?:Exception|Error|Throwable|Failure)\b"
_THROWN = re.compile(
    rf'^\s*(?:Exception in thread "[^"]*" |Caused by: |\[cause\]: )?((?:{_EXCEPTION}|Error\b)(?::.*)?)$'
)
_STARTS_AS_ERROR = re.compile(
    rf"\s*(?:{_EXCEPTION}:|(?:\S+:\d+(?::\d+)?: )?(?i:error|fatal|panic)(?:\[\w+\]| \w+\d)?:"
    r"|(?:##)?\[(?i:error)\]|E  |npm error)"
)
_CAUSED_BY = re.compile(r"^\s*(?:Caused by: |\[cause\]: )(?=\S)")
_CAUSED_THE_NEXT = "The above exception was the direct cause of the following exception"
# "RuntimeException: java.io.IOException: full", Spring's "nested exception is", and .NET's arrow.
_INLINE = re.compile(rf"^{_EXCEPTION}(?:: (?=[a-z]+\.{_EXCEPTION})|.*(?:; nested exception is | ---> ))")


def is_noise(line: str) -> bool:
    return line == GAP or is_closing(line) or bool(NOT_FAILED.search(line))


def without_retries(lines: list[str]) -> list[str]:
    """An error that was tried again is told once more when the last try fails."""
    return [line for line in lines if not _RETRY.search(line)] or lines


def unwrapped(line: str) -> str:
    """An exception as its root cause would stand alone."""
    bare = _CAUSED_BY.sub("", TAG.sub("", line))
    if not _THROWN.match(bare):
        return line
    while found := _INLINE.match(bare):
        bare = bare[found.end() :]
    return bare


def wrapped_places(lines: list[str]) -> dict[int, str]:
    """Each line that belongs to a wrapper exception, with the root cause that stands for it."""
    bare = [TAG.sub("", line) for line in lines]
    found: dict[int, str] = {}
    heading: int | None = None
    chain: list[int] = []
    for at, line in enumerate(bare):
        if _CAUSED_BY.match(line) and _THROWN.match(line) and heading is not None:
            chain += range(heading, at)
            found |= dict.fromkeys(chain, unwrapped(line))
            heading = at
        elif _THROWN.match(line):
            # Python prints the root first, and then the wrapper's frames and the wrapper.
            bridge = next((up for up in range(at - 1, heading or 0, -1) if _CAUSED_THE_NEXT in bare[up]), None)
            if heading is not None and bridge is not None:
                found |= dict.fromkeys(range(bridge, at + 1), found.get(heading, bare[heading]))
            heading, chain = at, []
        elif heading is not None and _ends_trace(bare, heading, at):
            heading = None
    return found


def _ends_trace(lines: list[str], heading: int, at: int) -> bool:
    """A message may span lines, but the first line at the margin after the frames is about something else."""
    if any(_CAUSED_THE_NEXT in line for line in lines[heading + 1 : heading + 3]):
        return False
    if indent(lines[at]) or lines[at] == GAP or _is_frame(lines[at]):
        return False
    return at - heading > _MESSAGE_LINES or _is_frame(lines[at - 1]) or bool(ERROR_LINE.search(lines[at]))


def _is_frame(line: str) -> bool:
    return line.lstrip().startswith(("at ", "... "))


def likely_lines(log: list[str], chances: Mapping[str, float]) -> tuple[list[str], list[str]]:
    """The causes by the chances that the finder gave a raw log's lines, and the lines that may be causes too."""
    telling = without_retries([line for line in log if not is_noise(line) and any(map(str.isalpha, line))])
    best = max((chances.get(line, 0) for line in telling), default=0)
    sure = {at for at, line in enumerate(telling) if chances.get(line, 0) >= best * _ANY_LINE}
    beside = {at + step for at in sure for step in range(-_BESIDE_LINES, _BESIDE_LINES + 1)}
    likely, possible = {}, {}
    for at, line in enumerate(telling):
        chance, reports = chances.get(line, 0), ERROR_LINE.search(line) and not CHATTER.match(line)
        if at in sure or (_STARTS_AS_ERROR.match(line) and chance >= best * _HEADLINE):
            likely[line] = None
        # Where no line stands out, the cause may be any of many, so more of them must agree.
        elif chance >= max(best**_DOUBT * (_ERROR if reports or at in beside else _ANY_LINE), _LEAST * (not reports)):
            possible[line] = None
    return list(likely)[-MOST_CAUSES:], list(possible)[-MOST_CAUSES:]


def chances_by_line(excerpt: Excerpt, roots: Mapping[int, str]) -> dict[str, float]:
    """A root cause is as likely as the likeliest line of its wrappers."""
    chances: dict[str, float] = {}
    for at, (line, chance) in enumerate(zip(excerpt.lines, excerpt.chances, strict=True)):
        if not parse_frame(line) or "panicked" in line:
            text = roots.get(at) or unwrapped(line)
            chances[text] = max(chance, chances.get(text, 0))
    return chances


def reported_lines(log: list[str], fall_back: bool) -> list[str]:
    """The lines that report an error, with those that continue them or, if none says why, the last lines."""
    telling = without_retries([line for line in log if not is_noise(line)])
    reported: list[str] = []
    heading, room = "", 0
    for line in telling:
        if CHATTER.match(line):
            room = 0
        elif ERROR_LINE.search(line):
            reported.append(line)
            heading, room = line, _CONTINUING_LINES
        elif room and (heading.endswith(":") or indent(line) > indent(heading)):
            reported.append(line)
            room -= 1
        else:
            room = 0
    if fall_back and all(map(ENDING.search, reported)):
        reported += telling[-5:]
    return list(dict.fromkeys(reported))[-MOST_CAUSES:]


def shows_no_cause(fields: Mapping[str, Any]) -> bool:
    """True for a failure that says nothing but that it failed, and names no test."""
    if len(fields["log"]) > _BARE_CHARACTERS:
        return False
    lines = [plain(line) for line in (*fields["errors"], *fields["log"].split("\n")) if line]
    return bool(lines) and all(map(is_closing, lines)) and not failing_tests(fields["failed_steps"], lines)
