"""What one line of a log is, whatever printed it: decoration, a report of an error, or a closing remark."""

import re
from typing import NamedTuple

from dedupe_lab.text.secrets import mask_secrets
from dedupe_lab.text.token_shapes import would_hide_token

LINE_CHARACTERS = 2000
_READ_CHARACTERS = 10_000
# Stands for lines that an excerpt leaves out.
GAP = "[...]"

# `gh run view` prints the escape character as ^[. Jenkins hides its own notes between codes 8 and 0.
_ESCAPE = r"(?:\x1b|\^\[)"
_CODES = re.compile(rf"{_ESCAPE}(?:\[8mha:[\w+/=]*|\[[0-9;?]{{0,30}}[A-Za-z]|\(B)|[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff]")
_RED = re.compile(rf"{_ESCAPE}\[(?:\d{{1,2}};){{0,2}}(?:31|91|41|38;5;(?:9|1|160|196))(?:;\d{{1,2}}){{0,2}}m")
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z"
# `gh run view` puts the job and the step before the time, and GitLab puts a stream's number after it.
_STAMP = re.compile(rf"(?:[^\t]{{1,300}}\t[^\t]{{1,300}}\t)?{_TIME}(?: \d\d[OE][ +]| |$)|\[{_TIME}\] ?|\d\d:\d\d:\d\d ")
_BOOKKEEPING = re.compile(
    r"travis_(?:fold|time):|section_(?:start|end):\d|\[Pipeline\] |(?:##\[|::)(?:(?:end)?group|debug)(?:\]|::)"
)

ERROR_LINE = re.compile(
    r"(?i)error|exception|\bfail|fatal|panic|\berr!|cannot|can't|could ?n[o']t|unable to|denied|refused|rejected"
    r"|not found|timed? ?out|no such|conflict|killed|invalid|missing|mismatch|undefined|unexpected|no space"
    r"|expected|^E {2,}|exceeded|unauthorized|forbidden|deadlock|segmentation|unresolved|caused by"
    r"|^\s+\w+_test\.go:\d+: "
    r"|^\W*(?:\[ERROR\])?\s*(?:symbol|received):"
)
EXCEPTION = r"(?:[\w$]+\.)*[A-Z][\w$]*(?:Exception|Error|Throwable|Failure)\b"
HEADLINE = re.compile(
    rf"\s*(?:{EXCEPTION}:|(?:\S+:\d+(?::\d+)?: )?(?:fatal )?(?i:error|fatal|panic)(?:\[\w+\]| \w+\d)?:"
    r"|(?:##)?\[(?i:error)\]|E  |npm error)"
)
# Lines that say that something failed, and not what.
_CLOSING = re.compile(
    r"(?i)(?:process|command|job|step|script|task)\b.{0,120}(?:exit(?:ed)?|non-zero).{0,20}(?:code|status)\W{0,3}\d+\W*$"
    r"|^\W*(?:compilation error|build fail(?:ure|ed)|fail(?:ures?|ed)?|errors?|tests? failed"
    r"|exit (?:code|status) \d+)\W*$"
    r"|^\W*(?:tests?(?: suites| run| files)?:\s*\d|test result:|\d+ (?:failed|passed|errors?|tests? completed)\b)"
    r"|^\W*found \d+ error|^(?:-+|={3,}) .*[^.] (?:-+|={3,})$"
    r"|^\W*(?:traceback \(most|short test summary|build fail|failure: build failed)"
    r"|^\W*make(?:\[\d\])?: \*\*\* (?:\[|waiting)"
    r"|complete log of this run|^\W*(?:re-run (?:maven|with)|for more information|to see the full stack|\[help \d\])"
    r"|^\W*FAIL\s+\S+(?:\s+[(\[]?(?:[\d.]+ ?s|build failed)[)\]]?)?$|error collecting|error during collection"
    r"|^\W*task \S+ failed$|execution failed for task \S+$|panicked at \S+$|test suite failed to run"
    r"|^error: test failed, to rerun"
    r"|failures: 0, errors: 0|after correcting the problems|^\W*(?:\w+\W+)?total time\b|^\W*$"
)
CHATTER = re.compile(r"(?i)^\W*(?:info|debug|warn(?:ing)?|npm warn|notice|downloading|collecting)\b")
# A test that did not fail may still have "error" in its name.
NOT_FAILED = re.compile(
    r"^\W*(?i:pass(?:ed)?|ok|skip(?:ped)?|run)\b|^\s*[✓✔√○]"
    r"|(?:\.\.\. ?(?:ok|ignored|skipped.*))$"
    r"|(?:^\S+|::.{1,300}| > .{1,300}) (?:PASSED|SKIPPED)(?:$| +[(\[])|%\] (?:PASSED|SKIPPED) "
)
_PROGRESS = re.compile(r"[$+>] |\W*[A-Z][a-z]+ing\b(?!:)|\W*Done\b")
TAG = re.compile(r"^(?:##\[\w+\]|\[ERROR\]|\[error\]|npm (?:ERR!|error)|E {2,}|#\d+ (?:\d+\.\d+ )?)\s*")


class Line(NamedTuple):
    """A line that is not blank, with what its colour and its place said."""

    text: str
    is_red: bool = False
    follows_blank: bool = False


def plain(line: str) -> str:
    """Without colours, and without what the CI system put before it. A long line loses its middle."""
    if len(line) > _READ_CHARACTERS:
        line = f"{line[: _READ_CHARACTERS // 2]} {line[-_READ_CHARACTERS // 2 :]}"
    line = _CODES.sub(lambda code: " " * would_hide_token(code.string, *code.span()), line)
    stamp = _STAMP.match(line)
    line = line[stamp.end() if stamp else 0 :].rstrip()
    # A secret that is cut in two no longer looks like one.
    if len(line) > LINE_CHARACTERS and len(line := mask_secrets(line)) > LINE_CHARACTERS:
        return f"{line[: LINE_CHARACTERS // 2]} … {line[3 - LINE_CHARACTERS // 2 :]}"
    return line


def read_lines(raw: list[str]) -> list[Line]:
    """Blank lines and the CI system's bookkeeping are left out."""
    lines, follows_blank = [], False
    for line in raw:
        text = plain(line)
        if text and not _BOOKKEEPING.match(text):
            lines.append(Line(text, bool(_RED.search(line, 0, LINE_CHARACTERS)), follows_blank))
        follows_blank = not text
    return lines


def is_closing(line: str) -> bool:
    return bool(_CLOSING.search(TAG.sub("", line)))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def is_progress(line: str) -> bool:
    """A command as the shell echoes it, or a script's word of what it is about to do."""
    return bool(_PROGRESS.match(line)) and not ERROR_LINE.search(line)
