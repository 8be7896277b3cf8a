"""What a CI failure says once its boilerplate is gone: the cause, the failing tests and the project's own frames."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from dedupe_lab.core.model import Value
from dedupe_lab.kinds.ci_failure.frames import Frame, failing_tests, names_a_test, own_frames, parse_frame
from dedupe_lab.kinds.ci_failure.lines import CHATTER, ERROR_LINE, NOT_FAILED, TAG, indent, is_closing, plain
from dedupe_lab.text import lexicon
from dedupe_lab.text.normalize import collapse
from dedupe_lab.text.passages import Passage, read_passage
from dedupe_lab.text.values import SLOT, Parsed, parse
from dedupe_lab.text.wording import exception_types
from dedupe_lab.text.words import name_parts, stem

_LINE_CHARACTERS = 2000
_LOG_LINES = 3000
_CAUSE_LINES = 40
_CONTINUING_LINES = 5

_CLEAN_UP = "Post job cleanup."
# These may name what ended, so they are kept, but the cause stands elsewhere.
_ENDING = re.compile(r"(?i)\bexit(?:ed)?\b.{0,30}\d\W*$")
# The folders of a file differ with the checkout. Those of a route or of a system's configuration say what it is.
_FOLDERS = re.compile(
    r"(?<![\w:/.@-])(?!/etc/|/api/)(?:[A-Z]:)?(?:[/\\][\w.@~-]{1,100}){2,30}[/\\]"
    r"(?=[\w$-]{1,100}(?:\.[\w-]{1,20}){1,5}(?![\w./\\-]*[/\\]))"
)
# Where an error was reported. One broken name is reported in many files and modules.
_LOCATION = re.compile(r"^[\w./\\-]{1,200}\.\w{1,6}(?::\[?\d+(?:[:,]\d+)?\]?|\(\d+,\d+\)):? ")
_MODULE = re.compile(r"(?:(?<=\) )|(?<=goal )|(?<=dependencies ))(?:on|for) project \S+")
_NAMES_SOMETHING = re.compile(r"['\"`]\w|\w[._]\w|[a-z][A-Z]")
_WORD = re.compile(r"[^\W\d_][\w$]*")
_THROWN = re.compile(r"^[\w.$]+(?:Error|Exception|Failure)\b")
_ASSERTION_WORDS = frozenset(
    "actual assert assertion equality expect expected failed false got nan none not null object received tobe toequal "
    "true want".split()
)
_TEST_WORDS = frozenset("test should spec py js ts case".split())
# The version in an artifact's coordinates or file name changes from build to build, while the break stays the same.
_ARTIFACT_VERSION = re.compile(
    r"((?<![\w./:])(?<!\w-)[a-z][\w.-]{0,100}(?::[a-z][\w.-]{0,100}){1,3}:|-(?=[\w.-]{1,60}\.(?:jar|pom)\b))"
    r"(\d+\.[\w.-]*\w)"
)


@dataclass(frozen=True, slots=True)
class Signature:
    """`errors` and `log_causes` are masked lines; `message` is the first error with its values."""

    errors: tuple[str, ...]
    log_causes: tuple[str, ...]
    # Each line that reports the cause by its template: those of `causes`, and those of the errors and the log together.
    cause_templates: frozenset[str]
    templates: Mapping[str, str]
    values: tuple[Value, ...]
    # The causes as one text, if they are in someone's own words.
    prose: Passage | None
    cause_words: frozenset[str]
    log_words: frozenset[str]
    message: str
    # The first errors with their numbers, in no order. Two bugs often differ only in what a test expected and got.
    statements: frozenset[tuple[str, ...]]
    facts: frozenset[tuple[str, str]]
    exceptions: frozenset[str]
    tests: frozenset[tuple[str, str]]
    frames: tuple[Frame, ...]
    steps: frozenset[str]
    job: str
    # How many words the first error has beyond its exception type and "expected ... but was".
    detail: int
    test_words: frozenset[str]
    suite_words: frozenset[str]
    frame_names: frozenset[str]

    @property
    def causes(self) -> tuple[str, ...]:
        return self.errors or self.log_causes

    @property
    def is_test_failure(self) -> bool:
        """Many tests failing at once point to the build or the environment, not to one of them."""
        return 1 <= len(self.tests) <= 3

    @property
    def origin(self) -> Frame | None:
        """Where the project's code threw, if it was not a test's own assertion that failed."""
        return self.frames[0] if self.frames and not self.frames[0].in_test else None

    @property
    def site(self) -> tuple[Frame, ...]:
        """The lines of test code that were running."""
        return tuple(frame for frame in self.frames if frame.in_test)[:4]


def read_signature(fields: Mapping[str, Any], is_prose: bool = False) -> Signature:
    log = _lines(fields["log"].split(_CLEAN_UP)[0].rsplit("\n", _LOG_LINES)[-_LOG_LINES:])
    errors = _lines(line for error in fields["errors"][:_CAUSE_LINES] for line in error.split("\n", 20)[:20])
    frames = {line: found for line in dict.fromkeys(errors + log) if (found := parse_frame(line))}
    prose = [line for line in log if (line not in frames or "panicked" in line) and not names_a_test(line)]
    # pytest's summary gives a test and its error on one line.
    if not any(line.startswith("E  ") for line in prose):
        prose += [f"E  {line.partition(' - ')[2]}" for line in log if " - " in line and names_a_test(line)]
    stated = [line for line in errors if not is_closing(line)]
    causes = _cause_lines(prose, fall_back=all(map(_ENDING.search, stated)))
    masked_errors, masked_causes = [_masked(line) for line in stated], [_masked(line) for line in causes]
    exit_codes = [_masked(line) for line in errors + prose[-3:] if "exit" in line]
    error_texts, cause_texts = _distinct(masked_errors), _distinct(masked_causes)
    tests = failing_tests(fields["failed_steps"], errors + log)
    own = own_frames(list(frames.values()))
    return Signature(
        errors=error_texts,
        log_causes=cause_texts,
        cause_templates=frozenset(line.template for line in masked_errors or masked_causes),
        templates={line.template: line.masked for line in masked_errors + masked_causes},
        values=tuple(value for line in masked_errors + masked_causes for value in line.values),
        prose=read_passage("\n".join(stated or causes), "prose") if is_prose else None,
        cause_words=words_of(error_texts or cause_texts),
        log_words=words_of(cause_texts),
        message=collapse(re.sub(r"@[0-9a-f]{5,}\b", "", " ".join((stated or causes)[:3]))),
        statements=frozenset(map(_with_numbers, (masked_errors or masked_causes)[:3])),
        facts=frozenset().union(*(line.facts for line in masked_errors + masked_causes + exit_codes)),
        exceptions=exception_types("\n".join(stated + causes)),
        tests=tests,
        frames=own,
        steps=frozenset(_masked(step[:_LINE_CHARACTERS]).words_only.casefold() for step in fields["failed_steps"]),
        job=fields["job"],
        detail=len(
            words_of(tuple(_THROWN.sub("", line) for line in (error_texts or cause_texts)[:3])) - _ASSERTION_WORDS
        ),
        test_words=_name_words(name for _, name in tests),
        suite_words=_name_words(suite for suite, _ in tests),
        frame_names=frozenset(map(str, own[:8])),
    )


def _with_numbers(line: Parsed) -> tuple[str, ...]:
    return line.template, *(value.text for value in line.values if value.type in ("number", "count"))


def _name_words(names: Iterable[str]) -> frozenset[str]:
    return frozenset(stem(part) for name in names for part in name_parts(name)) - _TEST_WORDS


def _lines(lines: Iterable[str]) -> list[str]:
    return list(filter(None, map(plain, lines)))


def _cause_lines(log: list[str], fall_back: bool) -> list[str]:
    """The lines that report an error, with those that continue them or, if none says why, the last lines."""
    telling = [line for line in log if not (is_closing(line) or NOT_FAILED.search(line))]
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
    if fall_back and all(map(_ENDING.search, reported)):
        reported += telling[-5:]
    return list(dict.fromkeys(reported))[-_CAUSE_LINES:]


@lru_cache(maxsize=20_000)
def _masked(line: str) -> Parsed:
    line = TAG.sub("", line.strip())
    ignored = [Value("module", found, True) for found in _MODULE.findall(line)]
    line = _MODULE.sub("", line)
    if (located := _LOCATION.match(line)) and _NAMES_SOMETHING.search(line, located.end()):
        ignored.append(Value("location", located[0].rstrip(": "), True))
        line = line[located.end() :]
    ignored += [Value("folder", found, True) for found in _FOLDERS.findall(line)]
    ignored += [Value("artifact version", version, True) for _, version in _ARTIFACT_VERSION.findall(line)]
    parsed = parse(_ARTIFACT_VERSION.sub(rf"\1{SLOT}", _FOLDERS.sub("", line)), "machine")
    return replace(parsed, values=(*ignored, *parsed.values))


def _distinct(lines: list[Parsed]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (line.words_only for line in lines))))


def words_of(lines: tuple[str, ...]) -> frozenset[str]:
    return frozenset(_WORD.findall(" ".join(lines).casefold())) - lexicon.FUNCTION_WORDS
