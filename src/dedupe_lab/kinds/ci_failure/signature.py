"""What a CI failure says once its boilerplate is gone: the cause, the failing tests and the project's own frames."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dedupe_lab.core.model import Value
from dedupe_lab.kinds.ci_failure.cause_sets import CauseSet, by_template
from dedupe_lab.kinds.ci_failure.causes import (
    ENDING,
    MOST_CAUSES,
    chances_by_line,
    likely_lines,
    reported_lines,
    retried_errors,
    shows_no_cause,
    without_retries,
)
from dedupe_lab.kinds.ci_failure.excerpt import Excerpt
from dedupe_lab.kinds.ci_failure.frames import Frame, failing_tests, names_a_test, own_frames, parse_frame
from dedupe_lab.kinds.ci_failure.lines import ERROR_LINE, HEADLINE, TAG, is_closing, plain
from dedupe_lab.kinds.ci_failure.masking import masked
from dedupe_lab.kinds.ci_failure.wrappers import unwrapped, wrapped_places
from dedupe_lab.text import lexicon
from dedupe_lab.text.normalize import collapse
from dedupe_lab.text.passages import Passage, read_passage
from dedupe_lab.text.values import Parsed
from dedupe_lab.text.wording import exception_types
from dedupe_lab.text.words import name_parts, stem

_LOG_LINES = 3000
_CLEAN_UP = "Post job cleanup."
# A higher exit code tells how the process was ended, as by a timeout or for want of memory.
_ORDINARY_EXITS = range(124)
_WORD = re.compile(r"[^\W\d_][\w$]*")
_EXCEPTION_TYPE = re.compile(r"^[\w.$]+(?:Error|Exception|Failure)\b")
_ASSERTION_WORDS = frozenset(
    "actual assert assertion equality expect expected failed false got nan none not null object received tobe toequal "
    "true want".split()
)
_TEST_WORDS = frozenset("test should spec py js ts case".split())


@dataclass(frozen=True, slots=True)
class Signature:
    """`errors` and `log_causes` are masked lines; `message` is the first errors with their values.

    `headline` is the one line that says most.
    """

    errors: tuple[str, ...]
    log_causes: tuple[str, ...]
    # The templates of `causes`, and then the errors and the log together.
    cause_templates: frozenset[str]
    cause_set: CauseSet
    values: tuple[Value, ...]
    # The causes as one text, if they are in someone's own words.
    prose: Passage | None
    cause_words: frozenset[str]
    log_words: frozenset[str]
    message: str
    headline: str
    # The first errors with their numbers, in no order. Two bugs often differ only in what a test expected and got.
    statements: frozenset[tuple[str, ...]]
    facts: frozenset[tuple[str, str]]
    exit_codes: frozenset[str]
    # The words of the errors that were tried again.
    retried: frozenset[str]
    is_wrapped: bool
    exceptions: frozenset[str]
    tests: frozenset[tuple[str, str]]
    # The lines that give a test together with its error.
    summary: frozenset[str]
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
    scored = Excerpt.as_stored(fields)
    end = fields["log"].split(_CLEAN_UP)[0].rsplit("\n", _LOG_LINES)[-_LOG_LINES:]
    whole = list(scored.lines) if scored else _lines(end)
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
    summed_up = [] if any(line.startswith("E  ") for line in whole) else summed_up
    stated = without_retries([line for line in errors if not is_closing(line)])
    tests = failing_tests(fields["failed_steps"], errors + log)
    best_chance = max(scored.chances) if scored else None
    if scored:
        causes, suspects = likely_lines(prose, chances_by_line(scored, roots), bool(tests))
        # A line that is nothing but its time stamp would tell any two runs apart.
        causes = [line for line in causes if "time" not in dict(masked(line).facts)] + summed_up
    else:
        suspects = []
        causes = reported_lines(prose + summed_up, fall_back=all(map(ENDING.search, stated)))
    if shows_no_cause(fields):
        stated, causes, suspects = [], [], []
    masked_errors, masked_causes = [masked(line) for line in stated], [masked(line) for line in causes]
    exit_facts = {fact for line in errors + prose[-3:] if "exit" in line for fact in masked(line).facts}
    error_texts, cause_texts = _distinct(masked_errors), _distinct(masked_causes)
    printed = errors + log + summed_up
    own = own_frames(list(frames.values()))
    return Signature(
        errors=error_texts,
        log_causes=cause_texts,
        cause_templates=frozenset(line.template for line in masked_errors or masked_causes),
        cause_set=CauseSet(by_template(stated + causes), by_template(suspects), printed, best_chance),
        values=tuple(value for line in masked_errors + masked_causes for value in line.values),
        prose=read_passage("\n".join(stated or causes), "prose") if is_prose else None,
        cause_words=words_of(error_texts or cause_texts),
        log_words=words_of(cause_texts),
        message=collapse(re.sub(r"@[0-9a-f]{5,}\b", "", " ".join((stated or causes)[:3]))),
        headline=_headline(stated, causes),
        statements=frozenset(map(_with_numbers, (masked_errors or masked_causes)[:3])),
        facts=frozenset().union(*(line.facts for line in masked_errors + masked_causes)),
        exit_codes=frozenset(code for name, code in exit_facts if name == "exit code"),
        retried=words_of(tuple(masked(line).words_only for line in retried_errors(errors + log))),
        is_wrapped=bool(roots),
        exceptions=exception_types("\n".join(stated + causes)),
        tests=tests,
        summary=frozenset(masked(line).template for line in log if " - " in line and names_a_test(line)),
        frames=own,
        steps=frozenset(masked(plain(step)).words_only.casefold() for step in fields["failed_steps"]),
        job=fields["job"],
        detail=len(
            words_of(tuple(_EXCEPTION_TYPE.sub("", line) for line in (error_texts or cause_texts))) - _ASSERTION_WORDS
        ),
        test_words=_name_words(name for _, name in tests),
        suite_words=_name_words(suite for suite, _ in tests),
        frame_names=frozenset(map(str, own[:8])),
    )


def _headline(stated: list[str], causes: list[str]) -> str:
    lines = stated or causes
    # "npm error code E404" is followed by a line that says it in words.
    sentences = [line for line in lines if not TAG.sub("", line).startswith("code ")]
    ranked = [*filter(HEADLINE.match, sentences + lines), *filter(ERROR_LINE.search, lines), *lines, ""]
    at = lines.index(ranked[0]) if lines else 0
    # A line that ends in a colon announces the next.
    return collapse(" ".join(TAG.sub("", line) for line in lines[at : at + 1 + ranked[0].endswith(":")]))


def _with_numbers(line: Parsed) -> tuple[str, ...]:
    return line.template, *(value.text for value in line.values if value.type in ("number", "count"))


def _name_words(names: Iterable[str]) -> frozenset[str]:
    return frozenset(stem(part) for name in names for part in name_parts(name)) - _TEST_WORDS


def _lines(lines: Iterable[str]) -> list[str]:
    return list(filter(None, map(plain, lines)))


def _distinct(lines: list[Parsed]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (line.words_only for line in lines))))


def words_of(lines: tuple[str, ...]) -> frozenset[str]:
    return frozenset(_WORD.findall(" ".join(lines).casefold())) - lexicon.FUNCTION_WORDS
