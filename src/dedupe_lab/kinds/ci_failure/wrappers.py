"""Exceptions that only wrap another, and the root causes that stand for them."""

import re

from dedupe_lab.kinds.ci_failure.frames import names_a_test
from dedupe_lab.kinds.ci_failure.lines import ERROR_LINE, EXCEPTION, GAP, TAG, indent

_MESSAGE_LINES = 12
_TELLING_CHARACTERS = 8
_THROWN = re.compile(
    rf'^\s*(?:Exception in thread "[^"]*" |Caused by: |\[cause\]: )?((?:{EXCEPTION}|Error\b)(?::.*)?)$'
)
_CAUSED_BY = re.compile(r"^\s*(?:Caused by: |\[cause\]: )(?=\S)")
_CAUSED_THE_NEXT = "The above exception was the direct cause of the following exception"
# "RuntimeException: java.io.IOException: full", Spring's "nested exception is", and .NET's arrow.
_INLINE = re.compile(rf"^{EXCEPTION}(?:: (?=[a-z]+\.{EXCEPTION})|.*(?:; nested exception is | ---> ))")


def unwrapped(line: str) -> str:
    """An exception as its root cause would stand alone."""
    bare = _CAUSED_BY.sub("", TAG.sub("", line))
    if not _THROWN.match(bare):
        return line
    while found := _INLINE.match(bare):
        bare = bare[found.end() :]
    return bare


def wrapped_places(lines: list[str]) -> dict[int, str]:
    """Each line that belongs to a wrapper exception, or that repeats its message, with the root cause."""
    bare = [TAG.sub("", line) for line in lines]
    found = _root_last(bare) | _root_first(bare)
    # Maven's summary gives the wrapper's message again, after a "»".
    messages = {bare[at].partition(": ")[2]: root for at, root in found.items() if _THROWN.match(bare[at])}
    for at, line in enumerate(bare if found else ()):
        said = line.partition(" » ")[2].partition(" ")[2]
        if len(said) >= _TELLING_CHARACTERS and said in messages and not names_a_test(line):
            found[at] = messages[said]
    return found


def _root_last(lines: list[str]) -> dict[int, str]:
    """The JVM and Node print each cause under its wrapper."""
    found: dict[int, str] = {}
    first = heading = None
    for at, line in enumerate(lines):
        if not _THROWN.match(line):
            if heading is not None and _ends_trace(lines, heading, at):
                first = heading = None
        elif first is not None and _CAUSED_BY.match(line):
            found |= dict.fromkeys(range(first, at), unwrapped(line))
            heading = at
        else:
            first = heading = at
    return found


def _root_first(lines: list[str]) -> dict[int, str]:
    """Python prints the root, then a sentence, and then the wrapper's frames and the wrapper."""
    found: dict[int, str] = {}
    last = bridge = None
    for at, line in enumerate(lines):
        if _CAUSED_THE_NEXT in line and last is not None and at - last <= _MESSAGE_LINES:
            bridge = at
        elif _THROWN.match(line):
            if last is not None and bridge is not None:
                found |= dict.fromkeys(range(bridge, at + 1), found.get(last, lines[last]))
            last, bridge = at, None
        # A wrapper whose name does not end in "Error" is not found, and the next failure is no part of it.
        elif bridge is not None and at > bridge + 1 and line.startswith(("Traceback", "___", "===")):
            bridge = None
    return found


def _ends_trace(lines: list[str], heading: int, at: int) -> bool:
    """A message may span lines, but the first line at the margin after the frames is about something else."""
    if indent(lines[at]) or lines[at] == GAP or _is_frame(lines[at]):
        return False
    return at - heading > _MESSAGE_LINES or _is_frame(lines[at - 1]) or bool(ERROR_LINE.search(lines[at]))


def _is_frame(line: str) -> bool:
    return line.lstrip().startswith(("at ", "... "))
