"""A record for each failed job of a raw log."""

from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, TextIO

from dedupe_lab.kinds.ci_failure.excerpt import Excerpt
from dedupe_lab.kinds.ci_failure.lines import ERROR_LINE, GAP, HEADLINE, is_closing, plain
from dedupe_lab.kinds.ci_failure.signals import shape_of
from dedupe_lab.sources.ci.console import Job, Step, read_jobs
from dedupe_lab.sources.ci.go_events import as_printed
from dedupe_lab.sources.ci.streams import chunks_of
from dedupe_lab.sources.ci.verdicts import ends_well, tells_of_failure

_EXCERPT_CHARACTERS = 16_000
# The specification's prompt is the last ten lines, so they are always kept.
_LAST_LINES = 10
# How much a line's chance counts in a passing step, and if a passing log prints it too.
_LEAD_IN, _ALSO_WHEN_PASSING = 0.1, 0.02
_LIKELY, _NEARBY = 0.5, 0.2
_NEARBY_CHARACTERS, _AFTER_LINES = 3000, 600
_QUIETEST_STEP = 0.6


@dataclass
class Harmless:
    """What the user's passing logs print, whatever the numbers in it, and the steps that fail in them."""

    shapes: set[int] = field(default_factory=set)
    steps: set[str] = field(default_factory=set)

    def learn(self, file: TextIO) -> None:
        def noted(chunk: str) -> str:
            self.shapes.update(hash(shape_of(plain(line))) for line in chunk.split("\n"))
            return chunk

        for job in read_jobs(map(noted, chunks_of(file))):
            self.steps.update(step.name for step in job.failed_steps if step.name)

    def prints(self, line: str) -> bool:
        return bool(self.shapes) and hash(shape_of(line)) in self.shapes


def failure_of(job: Job, harmless: Harmless) -> dict[str, Any] | None:
    """None if the job passed."""
    steps = [step for step in job.failed_steps if step.name not in harmless.steps]
    if job.passed or (job.failed_steps and not steps):
        return None
    before = [Excerpt.of_raw(step.lead_in) for step in steps or [job.last_step]]
    parts = list(map(_read_step, steps or [job.last_step], before))
    clean_up = Excerpt.of_raw(job.clean_up_output.last_lines(_AFTER_LINES))
    # Each failed step has a cause, however quiet beside another step's.
    loudest = max(max(part.chances, default=0) for part in parts)
    whole = sum((_raised_to(part, loudest * _QUIETEST_STEP) for part in parts), Excerpt())
    # With no step known to have failed, it may be the clean-up that did.
    if not steps and job.passed is False and not (_has_likely_error(whole) or any(map(HEADLINE.match, whole.lines))):
        whole += clean_up
    if job.passed is None and ends_well(whole.lines):
        return None
    whole = whole.scaled(_ALSO_WHEN_PASSING if harmless.prints(line) else 1 for line in whole.lines)
    errors = [error for error in job.errors if is_closing(error) or not harmless.prints(f"##[error]{error}")]
    names = dict.fromkeys(step.name for step in steps or [job.last_step] if step.name)
    about = {"errors": errors, "failed_steps": list(names), "job": job.name, "logged_at": job.started}
    return about | log_fields(whole) | {"nearby_log": _nearby(job, [*before, clean_up], whole, harmless)}


def _nearby(job: Job, others: list[Excerpt], whole: Excerpt, harmless: Harmless) -> str:
    """For a diagnoser. A step that passed may have swallowed the error, or printed the failed one's log."""
    last = job.last_step
    if job.failed_steps and last is not job.failed_steps[-1]:
        others = [*others, Excerpt.of_raw([*last.lead_in, *last.output.last_lines(_AFTER_LINES)])]
    around, own = sum(others, Excerpt()), set(whole.lines)
    least = _NEARBY if _has_likely_error(whole) else _NEARBY / 10
    places = (at for at, line in enumerate(around.lines) if line not in own and not harmless.prints(line))
    return around.only(around.best(_NEARBY_CHARACTERS, (at for at in places if around.chances[at] >= least))).text


def _raised_to(part: Excerpt, chance: float) -> Excerpt:
    best = max(part.chances, default=0)
    return part.scaled(repeat(chance / best)) if 0 < best < chance else part


def was_cancelled(failure: dict[str, Any]) -> bool:
    return failure.get("errors") == ["The operation was canceled."]


def log_fields(whole: Excerpt) -> dict[str, Any]:
    count = len(whole.lines)
    fits = len(whole.text) <= _EXCERPT_CHARACTERS
    kept = whole if fits else whole.only({*whole.best(_EXCERPT_CHARACTERS), *range(max(0, count - _LAST_LINES), count)})
    return {"log": kept.text, "cause_chances": [round(chance, 3) for chance in kept.chances]}


def _read_step(step: Step, before: Excerpt) -> Excerpt:
    """Of the passing steps before it, only a likely error is kept, with the likely lines around it."""
    own = Excerpt.of_raw(as_printed(step.output.take_lines()))
    if not _has_likely_error(before):
        return own
    return before.only(before.causes()).scaled(repeat(_LEAD_IN)) + Excerpt([GAP], [0.0]) + own


def _has_likely_error(excerpt: Excerpt) -> bool:
    pairs = zip(excerpt.lines, excerpt.chances, strict=True)
    return any(chance >= _LIKELY and ERROR_LINE.search(line) for line, chance in pairs)


def shows_a_failure(failure: dict[str, Any]) -> bool:
    """Whether text with no CI system's marks is a failed run's output, and not notes or a list of packages."""
    excerpt = Excerpt.of_record(failure)
    return _has_likely_error(excerpt) or any(map(tells_of_failure, excerpt.lines))
