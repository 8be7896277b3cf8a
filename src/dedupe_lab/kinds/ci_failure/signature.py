"""What a CI failure says once its boilerplate is gone: the cause, the failing tests and the project's own frames."""

import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from dedupe_lab.core.model import Value
from dedupe_lab.kinds.ci_failure.causes import (
    ENDING,
    MOST_CAUSES,
    chances_by_line,
    likely_lines,
    reported_lines,
    unwrapped,
    without_retries,
    wrapped_places,
)
from dedupe_lab.kinds.ci_failure.excerpt import Excerpt
from dedupe_lab.kinds.ci_failure.frames import Frame, failing_tests, names_a_test, own_frames, parse_frame
from dedupe_lab.kinds.ci_failure.lines import TAG, is_closing, plain
from dedupe_lab.kinds.ci_failure.signals import shape_of
from dedupe_lab.text import lexicon
from dedupe_lab.text.normalize import collapse
from dedupe_lab.text.passages import Passage, read_passage
from dedupe_lab.text.values import SLOT, Parsed, parse
from dedupe_lab.text.wording import exception_types
from dedupe_lab.text.words import name_parts, stem

_LINE_CHARACTERS = 2000
_LOG_LINES = 3000
# The chance from which the finder is taken to have found the cause.
_CLEAR = 0.75
_CLEAN_UP = "Post job cleanup."
# A higher exit code tells how the process was ended, as by a timeout or for want of memory.
_ORDINARY_EXITS = range(124)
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
    exit_codes: frozenset[str]
    # The shape of every line, cause or not, and of each cause by its template.
    printed: frozenset[int]
    shapes: Mapping[str, int]
    # Lines that may be causes, by their templates, each with its shape. Their values are not compared.
    suspects: Mapping[str, tuple[int, str]]
    is_raw_log: bool
    is_clear: bool
    is_wrapped: bool
    exceptions: frozenset[str]
    tests: frozenset[tuple[str, str]]
    frames: tuple[Frame, ...]
    steps: frozenset[str]
    job: str
    # How many words the errors have beyond their exception types and "expected ... but was".
    detail: int
    test_words: frozenset[str]
    suite_words: frozenset[str]
    frame_names: frozenset[str]

    @property
    def causes(self) -> tuple[str, ...]:
        return self.errors or self.log_causes

    @property
    def was_killed(self) -> bool:
        return any(code.isdecimal() and int(code) not in _ORDINARY_EXITS for code in self.exit_codes)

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
    whole = _lines(fields["log"].split(_CLEAN_UP)[0].rsplit("\n", _LOG_LINES)[-_LOG_LINES:])
    given = _lines(line for error in fields["errors"][:MOST_CAUSES] for line in error.split("\n", 20)[:20])
    roots = wrapped_places(whole)
    root_of = {unwrapped(whole[at]): root for at, root in roots.items() if not parse_frame(whole[at])}
    log = [unwrapped(line) for at, line in enumerate(whole) if at not in roots]
    errors = [root_of.get(line, line) for line in map(unwrapped, given)]
    # The wrappers' frames hold the test's own lines, which a root cause's trace leaves out.
    frames = {line: found for line in dict.fromkeys(errors + log + whole) if (found := parse_frame(line))}
    prose = [line for line in log if (line not in frames or "panicked" in line) and not names_a_test(line)]
    # pytest's summary gives a test and its error on one line.
    summed_up = [f"E  {line.partition(' - ')[2]}" for line in log if " - " in line and names_a_test(line)]
    summed_up = [] if any(line.startswith("E  ") for line in prose) else summed_up
    stated = without_retries([line for line in errors if not is_closing(line)])
    is_raw_log = len(chances := fields.get("cause_chances") or ()) == len(whole) > 0
    if is_raw_log:
        causes, suspects = likely_lines(prose, chances_by_line(Excerpt(whole, chances), roots))
        # A line that is nothing but its time stamp would tell any two runs apart.
        causes = [line for line in causes if "time" not in dict(_masked(line).facts)] + summed_up
    else:
        suspects = []
        causes = reported_lines(prose + summed_up, fall_back=all(map(ENDING.search, stated)))
    masked_errors, masked_causes = [_masked(line) for line in stated], [_masked(line) for line in causes]
    exit_facts = {fact for line in errors + prose[-3:] if "exit" in line for fact in _masked(line).facts}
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
        facts=frozenset().union(*(line.facts for line in masked_errors + masked_causes)),
        exit_codes=frozenset(code for name, code in exit_facts if name == "exit code"),
        printed=frozenset(_shape(line) for line in (*errors, *log, *summed_up)),
        shapes={
            parsed.template: _shape(line)
            for line, parsed in zip(stated + causes, masked_errors + masked_causes, strict=True)
        },
        suspects={_masked(line).template: (_shape(line), _masked(line).masked) for line in suspects},
        is_raw_log=is_raw_log,
        is_clear=max(chances, default=0) >= _CLEAR,
        is_wrapped=bool(roots),
        exceptions=exception_types("\n".join(stated + causes)),
        tests=tests,
        frames=own,
        steps=frozenset(_masked(step[:_LINE_CHARACTERS]).words_only.casefold() for step in fields["failed_steps"]),
        job=fields["job"],
        detail=len(words_of(tuple(_THROWN.sub("", line) for line in (error_texts or cause_texts))) - _ASSERTION_WORDS),
        test_words=_name_words(name for _, name in tests),
        suite_words=_name_words(suite for suite, _ in tests),
        frame_names=frozenset(map(str, own[:8])),
    )


def _shape(line: str) -> int:
    """Signs stay, since one of them may be all that tells a failed test from a passed one."""
    return zlib.crc32(shape_of(TAG.sub("", line.strip())).replace(" ", "").rstrip(",.").encode(errors="replace"))


def _with_numbers(line: Parsed) -> tuple[str, ...]:
    return line.template, *(value.text for value in line.values if value.type in ("number", "count"))


def _name_words(names: Iterable[str]) -> frozenset[str]:
    return frozenset(stem(part) for name in names for part in name_parts(name)) - _TEST_WORDS


def _lines(lines: Iterable[str]) -> list[str]:
    return list(filter(None, map(plain, lines)))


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
