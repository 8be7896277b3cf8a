"""Whether a run passed, where no CI system says so. Calling a failed run passed hides it, so doubt counts against."""

import re
from collections.abc import Sequence

from dedupe_lab.kinds.ci_failure.frames import names_a_test
from dedupe_lab.kinds.ci_failure.lines import ERROR_LINE, NOT_FAILED

_SUCCESS = re.compile(
    r"(?i)\bbuild (?:success(?:ful)?|succeeded)\b|\b[1-9]\d* pass(?:ed|ing)\b|^\W*all (?:\w+ ){0,2}passed\b"
    r"|^ok\b|^PASS$|test result: ok|\b0 (?:failures|failed)\b|(?:completed|finished|compiled) successfully"
)
# What runners print after their verdict.
_TRAILER = re.compile(
    r"(?i)^[\W\d]*$|^\W*(?:info\W*$|(?:info\W+)?(?:total time|finished at)|(?:time|snapshots|duration|start at)\b"
    r"|ran all test|done\b|\d+ (?:actionable|pending|skipped)|.*\[no test files\]$|.*exit(?:ed with)? code 0\b)"
)
_FAILURE = re.compile(
    r"(?i)\bbuild fail|(?<![\w.])[1-9]\d* (?:tests? )?(?:fail(?:ed|ing|ures?)|errors?)\b|^\W*(?-i:FAIL(?:ED|URE)?)\b"
    r"|\b(?:failures|errors|failed)[:=] *[1-9]|\bexit(?:ed with)?(?: code| status)?:? [1-9]|\*\*\* .*Error \d"
    r"|^npm (?:ERR!|error)|^\s*not ok\b|^Traceback \(most|^panic: |^(?:\S+: )?(?:fatal )?error(?:\[\w+\])?: "
)
_NONE_FAILED = re.compile(r"(?i)\b(?:0|no) (?:fail|error)\w*|\b(?:fail|error)\w*[:=] *0\b")


def tells_of_failure(line: str) -> bool:
    return bool(_FAILURE.search(line)) or names_a_test(line)


def ends_well(lines: Sequence[str]) -> bool:
    last = next((line for line in reversed(lines) if _SUCCESS.search(line) or not _TRAILER.match(line)), "")
    return (
        bool(_SUCCESS.search(last))
        and bool(NOT_FAILED.search(last) or not ERROR_LINE.search(_NONE_FAILED.sub("", last)))
        and not any(map(tells_of_failure, lines))
    )
