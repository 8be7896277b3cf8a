"""Which lines of a failure are its causes. Retries, passing tests and closing remarks are not."""

import re
from collections.abc import Mapping
from typing import Any

from dedupe_lab.kinds.ci_failure.excerpt import Excerpt
from dedupe_lab.kinds.ci_failure.frames import failing_tests, parse_frame
from dedupe_lab.kinds.ci_failure.lines import (
    CHATTER,
    ERROR_LINE,
    GAP,
    HEADLINE,
    NOT_FAILED,
    indent,
    is_closing,
    is_progress,
    plain,
)
from dedupe_lab.kinds.ci_failure.wrappers import unwrapped

MOST_CAUSES = 200
_CONTINUING_LINES = 5
# A line counts from these shares of the best line's chance. An error needs less, so that a new one is not missed.
_ANY_LINE, _ERROR, _HEADLINE = 0.5, 0.15, 0.03
_LEAST_CHANCE = 0.1
_BESIDE_LINES = 2
_BARE_CHARACTERS = 2000

# A frame of a native backtrace, and a runner's row of one sign for each test.
_NO_CAUSE = re.compile(
    r"\s+\d+: +\S.*::|stack backtrace:$|(?:\S+ )?[.FEsxXSI]+ +(?:\[ *\d+%\]|\d+ / \d+ .*)$|[.FES]{3,}$"
)
_BANNER = ("___ ", "____")
_COMPILER_SAYS = re.compile(r"\S+:\d+(?::\d+)?: (?:fatal )?(error|warning): |(error|warning)(?:\[\w+\])?: ")
# These may name what ended, so they are kept, but the cause stands elsewhere.
ENDING = re.compile(r"(?i)\bexit(?:ed)?\b.{0,30}\d\W*$")
_RETRY = re.compile(
    r"(?i)(?<![\w'\"`./-])(?:retrying|will retry|rerunning|trying again)(?![\w'\"`/-]|\.\w)"
    r"|^\W*(?:attempt|retry|try) #?\d+(?: ?(?:/|of) ?\d+)?"
    r"(?: failed)?\W*$|\bRERUN\b(?: +\[ *\d+%\])?$"
)
_ATTEMPT = re.compile(r"(?i)\b(?:attempt|try) #?\d+(?: ?(?:/|of) ?\d+)?(?: failed)?")


def is_noise(line: str) -> bool:
    return line == GAP or is_closing(line) or bool(NOT_FAILED.search(line) or _NO_CAUSE.match(line))


def without_retries(lines: list[str]) -> list[str]:
    """One run needs more tries than another."""
    return [line for line in lines if not _RETRY.search(line)] or lines


def retried_errors(lines: list[str]) -> list[str]:
    """What went wrong, in the lines that tell of a retry."""
    told = (line for line in lines if _RETRY.search(line))
    return [rest for line in told if len((rest := _ATTEMPT.sub("", _RETRY.split(line)[0])).split()) > 1]


def _without_warnings(lines: list[str]) -> list[str]:
    """Beside a compiler's errors, its warnings and the source that they quote are no cause."""
    said = [found and (found[1] or found[2]) for found in map(_COMPILER_SAYS.match, lines)]
    if "error" not in said or any("warnings being treated as errors" in line for line in lines):
        return lines
    kept, in_warning = [], False
    for line, level in zip(lines, said, strict=True):
        in_warning = level == "warning" or (in_warning and bool(indent(line)))
        kept += [] if in_warning else [line]
    return kept


def _without_source(lines: list[str]) -> list[str]:
    """pytest quotes as much source as its options say, and marks what went wrong with an E."""
    source: set[int] = set()
    quoted: list[int] | None = None
    for at, line in enumerate(lines):
        if line.startswith(_BANNER):
            quoted = []
        elif line.startswith(("---", "===")):
            quoted = None
        elif quoted is not None and HEADLINE.match(line):
            source.update(quoted)
        elif quoted is not None:
            quoted.append(at)
    return [line for at, line in enumerate(lines) if at not in source]


def likely_lines(log: list[str], chances: Mapping[str, float], names_tests: bool) -> tuple[list[str], list[str]]:
    """The causes by the chances that the finder gave a raw log's lines, and the lines that may be causes too."""
    # A banner counts only as the name of a test that nothing else names.
    log = [line for line in _without_source(_without_warnings(log)) if not (names_tests and line.startswith(_BANNER))]
    telling = without_retries([line for line in log if not is_noise(line) and any(map(str.isalpha, line))])
    best = max((chances.get(line, 0) for line in telling), default=0)
    sure = {at for at, line in enumerate(telling) if chances.get(line, 0) >= best * _ANY_LINE}
    beside = {at + step for at in sure for step in range(-_BESIDE_LINES, _BESIDE_LINES + 1)}
    likely: dict[str, None] = {}
    possible: dict[str, None] = {}
    for at, line in enumerate(telling):
        chance, reports = chances.get(line, 0), ERROR_LINE.search(line) and not CHATTER.match(line)
        # The square lowers the bar where no line stands out, since the cause may then be any of many.
        bar = best**2 * (_ERROR if reports or at in beside else _ANY_LINE)
        if at in sure or (HEADLINE.match(line) and chance >= best * _HEADLINE):
            likely[line] = None
        elif chance >= (bar if reports else max(bar, _LEAST_CHANCE)):
            possible[line] = None
    return sorted(list(likely)[-MOST_CAUSES:], key=lambda line: not HEADLINE.match(line)), list(possible)[-MOST_CAUSES:]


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
    """True for a failure that says only what it was doing and that it failed, and names no test."""
    if len(fields["log"]) > _BARE_CHARACTERS:
        return False
    lines = [plain(line) for line in (*fields["errors"], *fields["log"].split("\n")) if line]
    is_bare = all(is_closing(line) or is_progress(line) for line in lines)
    return (
        is_bare
        and (any(map(is_closing, lines)) or "cause_chances" in fields)
        and not failing_tests(fields["failed_steps"], lines)
    )
