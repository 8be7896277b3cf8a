"""A record for each failed job of a raw log."""

import re
from collections.abc import Collection, Iterator
from itertools import repeat
from typing import Any, TextIO

from dedupe_lab.kinds.ci_failure.excerpt import Excerpt
from dedupe_lab.kinds.ci_failure.frames import names_a_test
from dedupe_lab.kinds.ci_failure.lines import ERROR_LINE, GAP, LINE_CHARACTERS, NOT_FAILED, plain
from dedupe_lab.kinds.ci_failure.signals import shape_of
from dedupe_lab.sources.ci.console import Job, Step
from dedupe_lab.text.secrets import SECRET

_CHUNK = 1 << 20
_KEY_CHARACTERS = 20_000
_EXCERPT_CHARACTERS = 16_000
# The specification's prompt is the last ten lines, so they are always kept.
_LAST_LINES = 10
# How much a line's chance counts in a passing step, and if a passing log prints it too.
_LEAD_IN, _ALSO_WHEN_PASSING = 0.1, 0.02
_LIKELY = 0.5

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    rf"(?:(?:(?!-----|##\[)[\s\S]){{0,{_KEY_CHARACTERS}}}-----END [A-Z ]{{0,50}}-----|(?:\n.*[A-Za-z0-9+/=]{{24}})*)"
)
_SUCCESS = re.compile(
    r"(?i)\bbuild (?:success(?:ful)?|succeeded)\b|\b\d+ pass(?:ed|ing)\b|\b(?:all|tests?|checks) (?:\w+ )?passed\b"
    r"|^ok\b|^PASS$|test result: ok|\b0 (?:failures|failed)\b|(?:completed|finished|compiled) successfully"
)
_FAILURE = re.compile(
    r"(?i)\bbuild fail|(?<![\w.])[1-9]\d* (?:tests? )?(?:fail(?:ed|ing|ures?)|errors?)\b|^\W*(?-i:FAIL(?:ED|URE)?)\b"
    r"|\b(?:failures|errors|failed)[:=] *[1-9]|\bexit(?:ed with)?(?: code| status)?:? [1-9]|\*\*\* .*Error \d"
    r"|^npm (?:ERR!|error)|^\s*not ok\b"
)
_NONE_FAILED = re.compile(r"(?i)\b(?:0|no) (?:fail|error)\w*|\b(?:fail|error)\w*[:=] *0\b")


def chunks_of(file: TextIO) -> Iterator[str]:
    """Whole lines, many at a time. A private key goes here, before an excerpt can cut off the line that marks it."""
    while chunk := file.read(_CHUNK):
        if "PRIVATE KEY" in chunk[-_KEY_CHARACTERS:]:
            chunk += file.read(_KEY_CHARACTERS)
        chunk += file.readline(_CHUNK)
        chunk = _PRIVATE_KEY.sub(SECRET, chunk) if "PRIVATE KEY" in chunk else chunk
        yield chunk if chunk.endswith("\n") else chunk + "\n"


def shapes_in(file: TextIO) -> set[int]:
    """What a passing log prints, whatever the numbers in it."""
    return {hash(shape_of(plain(line))) for chunk in chunks_of(file) for line in chunk.split("\n")}


def failure_of(job: Job, harmless: Collection[int]) -> dict[str, Any] | None:
    """None if the job passed. `harmless` holds the shapes of a passing log."""
    if job.passed:
        return None
    steps = job.failed_steps or [job.last_step]
    whole = sum(map(_read_step, steps), Excerpt())
    if job.passed is None and _ends_well(whole):
        return None
    if harmless:
        whole = whole.scaled(_ALSO_WHEN_PASSING if hash(shape_of(line)) in harmless else 1 for line in whole.lines)
    names = dict.fromkeys(step.name for step in steps if step.name)
    return {"errors": list(job.errors), "failed_steps": list(names), "job": job.name, **log_fields(whole)}


def log_fields(whole: Excerpt) -> dict[str, Any]:
    count = len(whole.lines)
    fits = len(whole.text) <= _EXCERPT_CHARACTERS
    kept = whole if fits else whole.only({*whole.best(_EXCERPT_CHARACTERS), *range(max(0, count - _LAST_LINES), count)})
    return {"log": kept.text, "cause_chances": [round(chance, 3) for chance in kept.chances]}


def shows_a_failure(failure: dict[str, Any]) -> bool:
    """Whether text with no CI system's marks is a failed run's output, and not notes or a list of packages."""
    return max(failure["cause_chances"], default=0) >= _LIKELY or any(map(_FAILURE.search, failure["log"].split("\n")))


def _read_step(step: Step) -> Excerpt:
    """Of the passing steps before it, only a likely error is kept, with the likely lines around it."""
    own, before = Excerpt.of_raw(step.output.take_lines()), Excerpt.of_raw(step.lead_in)
    likely = [line for line, chance in zip(before.lines, before.chances, strict=True) if chance >= _LIKELY]
    if not any(map(ERROR_LINE.search, likely)):
        return own
    return before.only(before.causes()).scaled(repeat(_LEAD_IN)) + Excerpt([GAP], [0.0]) + own


def _ends_well(whole: Excerpt) -> bool:
    """A plain console gives no verdict. To call a failed run passed would hide it, so any sign of failure decides."""
    ending = [_NONE_FAILED.sub("", line) for line in whole.lines[-6:] if not NOT_FAILED.search(line)]
    return (
        any(map(_SUCCESS.search, whole.lines[-6:]))
        and not any(map(ERROR_LINE.search, ending))
        and not any(_FAILURE.search(line, 0, LINE_CHARACTERS) or names_a_test(line) for line in whole.lines)
    )
