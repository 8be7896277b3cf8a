"""One line of CI output without what changes from checkout to checkout."""

import re
from dataclasses import replace
from functools import lru_cache

from dedupe_lab.core.model import Value
from dedupe_lab.kinds.ci_failure.lines import TAG
from dedupe_lab.text.values import SLOT, Parsed, parse

# The folders of a file differ with the checkout. Those of a route or of a system's configuration say what it is.
_FOLDERS = re.compile(
    r"(?<![\w:/.@-])(?!/etc/|/api/)(?:[A-Z]:)?(?:[/\\][\w.@~-]{1,100}){2,30}[/\\]"
    r"(?=[\w$-]{1,100}(?:\.[\w-]{1,20}){1,5}(?![\w./\\-]*[/\\]))"
)
# Where an error was reported. One broken name is reported in many files and modules.
_LOCATION = re.compile(r"^[\w./\\-]{1,200}\.\w{1,6}(?::\[?\d+(?:[:,]\d+)?\]?|\(\d+,\d+\)):? ")
_MODULE = re.compile(r"(?:(?<=\) )|(?<=goal )|(?<=dependencies ))(?:on|for) project \S+")
# A banner is padded to the terminal's width.
_RULE = re.compile(r"([-=_*^~])\1{3,}")
# gcc's temporary files need not hold a digit, and so pass for words.
_SCRATCH_FILE = re.compile(r"(?<=/tmp/)cc[A-Za-z0-9]{6}(?=\.[a-z]{1,6}\b)")
_NAMES_SOMETHING = re.compile(r"['\"`]\w|\w[._]\w|[a-z][A-Z]")
# The version in an artifact's coordinates or file name changes from build to build, while the break stays the same.
_ARTIFACT_VERSION = re.compile(
    r"((?<![\w./:])(?<!\w-)[a-z][\w.-]{0,100}(?::[a-z][\w.-]{0,100}){1,3}:|-(?=[\w.-]{1,60}\.(?:jar|pom)\b))"
    r"(\d+\.[\w.-]*\w)"
)


@lru_cache(maxsize=20_000)
def masked(line: str) -> Parsed:
    line = _SCRATCH_FILE.sub(SLOT, _RULE.sub(r"\1\1\1", TAG.sub("", line.strip())))
    ignored = [Value("module", found, True) for found in _MODULE.findall(line)]
    line = _MODULE.sub("", line)
    if (located := _LOCATION.match(line)) and _NAMES_SOMETHING.search(line, located.end()):
        ignored.append(Value("location", located[0].rstrip(": "), True))
        line = line[located.end() :]
    ignored += [Value("folder", found, True) for found in _FOLDERS.findall(line)]
    ignored += [Value("artifact version", version, True) for _, version in _ARTIFACT_VERSION.findall(line)]
    parsed = parse(_ARTIFACT_VERSION.sub(rf"\1{SLOT}", _FOLDERS.sub("", line)), "machine")
    return replace(parsed, values=(*ignored, *parsed.values))
