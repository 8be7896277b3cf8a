"""Divides a raw log into jobs, and finds the steps that failed, by the marks that CI systems print."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from dedupe_lab.kinds.ci_failure.lines import plain
from dedupe_lab.sources.ci.output import Output, lines_with

_MOST_ERRORS = 20
_MOST_FAILED_STEPS = 30
_LEAD_IN_LINES = 600
_ANNOTATION = "##[error]"
_EXIT = "Process completed with exit code"
_TIME_STAMP = re.compile(r"(?m)(?:^[\ufeff[]?|\t)(20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d)[.\d]{0,10}Z")
_GH_PREFIX = re.compile(r"([^\t\n]{1,300})\t[^\t\n]{1,300}\t\ufeff?\d{4}-\d\d-\d\dT")


@dataclass
class Step:
    """`lead_in` is the end of the passing steps before it, where a script may have swallowed an error."""

    name: str = ""
    lead_in: list[str] = field(default_factory=list)
    output: Output = field(default_factory=Output)


@dataclass
class Job:
    """`passed` is None where the log does not say. If no step is known to have failed, the last one stands for it."""

    name: str = ""
    passed: bool | None = None
    started: str = ""
    errors: dict[str, None] = field(default_factory=dict)
    failed_steps: list[Step] = field(default_factory=list)
    last_step: Step = field(default_factory=Step)
    clean_up_output: Output = field(default_factory=Output)
    # Whether a CI system's marks were seen, so that this is a log and not just any text.
    is_marked: bool = False
    _earlier_name: str = ""
    _in_header: bool = False
    _in_clean_up: bool = False

    def add(self, text: str) -> None:
        if not self.started and (stamp := _TIME_STAMP.search(text, 0, 1000)):
            self.started = f"{stamp[1]}Z"
        if self._in_header:
            _, ended, text = text.partition("##[endgroup]")
            self._in_header = not ended
        if text:
            (self.clean_up_output if self._in_clean_up else self.last_step.output).add(text)

    def start_step(self, name: str = "") -> None:
        before = self.last_step
        has_failed = any(before is step for step in self.failed_steps)
        lead_in = [] if has_failed else [*before.lead_in, *before.output.last_lines(_LEAD_IN_LINES)][-_LEAD_IN_LINES:]
        self.last_step, self._in_header, self._in_clean_up = Step(name, lead_in), False, False

    def start_action(self, name: str) -> None:
        self.start_step(name)
        self._in_header = True

    def name_step(self, name: str) -> None:
        if not self._in_clean_up:
            self._earlier_name, self.last_step.name = self.last_step.name, name

    def skip_stage(self, _: str) -> None:
        """Jenkins announces a stage before it says that the one before had failed."""
        self.name_step(self._earlier_name)
        self.clean_up()

    def name_job(self, name: str) -> None:
        self.name = self.name or name

    def clean_up(self, _: str = "") -> None:
        """What follows is no part of the work, and its errors only follow from the failure."""
        self._in_clean_up = True

    def annotate(self, message: str) -> None:
        if self._in_clean_up:
            if self.failed_steps:
                return
            self.start_step()
            self.last_step.output, self.clean_up_output = self.clean_up_output, Output()
        self._in_header = self._in_clean_up = False
        if not message.startswith(_EXIT):
            self.add(f"##[error]{message}\n")
        self._note(message)
        self._fail_step()

    def end_command(self, said: str) -> None:
        command, _, ending = said.rpartition('" ')
        if (status := ending.rpartition(" ")[2]) != "0":
            self.last_step.name = command.partition('The command "')[2]
            self._note(f"The command exited with status {status}.")
            self._fail_step()
        self.start_step()

    def stop(self, reason: str) -> None:
        self._note(reason)
        self.passed = False

    def end(self, verdict: str) -> None:
        """Actions gives no verdict, so a job that reached its end with no error has passed."""
        self.passed = verdict in ("0", "SUCCESS", "succeeded") or not (verdict or self.errors)
        self.clean_up()

    def _note(self, error: str) -> None:
        if len(self.errors) < _MOST_ERRORS or error.startswith(_EXIT):
            self.errors[error] = None

    def _fail_step(self) -> None:
        """A log does not tell a step that was allowed to fail from one that ended the job, so both are kept."""
        self.passed = False
        if not any(self.last_step is step for step in self.failed_steps):
            self.failed_steps[_MOST_FAILED_STEPS - 1 :] = [self.last_step]


# Each mark: text to search for quickly, the whole line's pattern, and what it means. None starts another job.
_MARKS: list[tuple[str, str, Callable[[Job, str], None] | None]] = [
    # GitHub Actions and Azure Pipelines
    ("Current runner version", r"Current runner version: (.*)", None),
    ("Complete job name", r"Complete job name: (.*)", Job.name_job),
    ("##[group]Run ", r"##\[group\]Run (.*)", Job.start_action),
    ("##[section]", r"##\[section\]Starting: (.*)", Job.start_step),
    (_ANNOTATION, r"##\[error\](.*)", Job.annotate),
    ("Post job cleanup", r"Post job cleanup\.()", Job.end),
    ("##[section]", r"##\[section\]Finishing: Finalize Job()", Job.end),
    # As it is copied from the web page.
    (_EXIT, rf"Error: ({_EXIT}.*)", Job.annotate),
    ("Cleaning up ", r"Cleaning up orphan processes()", Job.end),
    # GitLab
    ("Running with gitlab", r"Running with gitlab-(.*)", None),
    ('" stage of the job', r'Executing "(?:step|build)_script" stage of the job script()', Job.start_step),
    ("Running after_script", r"Running after_script()", Job.clean_up),
    (" for failed job", r"(?:Uploading artifacts|Saving cache) for failed job()", Job.clean_up),
    ("Cleaning up ", r"Cleaning up (?:project directory and )?file based variables()", Job.clean_up),
    ("ERROR: Job failed", r"ERROR: (Job failed.*)", Job.stop),
    ("Job succeeded", r"Job (succeeded)", Job.end),
    # Jenkins
    ("[Pipeline] { (", r"\[Pipeline\] \{ \(Declarative: Post Actions\)()", Job.clean_up),
    ("[Pipeline] { (", r"\[Pipeline\] \{ \((.*)\)", Job.name_step),
    ("skipped due to earlier", r'Stage "(.*)" skipped due to earlier failure.*', Job.skip_stage),
    ("marked build as", r"Build step '.*' marked build as failure()", Job.clean_up),
    ("ERROR: script returned", r"ERROR: (script returned exit code \d+)", Job.stop),
    ("Finished: ", r"Finished: (SUCCESS|FAILURE|UNSTABLE|ABORTED)", Job.end),
    # Travis CI. A command may span lines.
    ("travis_time:start", r".*travis_time:start:\w+()", Job.start_step),
    (" exited with ", r".*Done\. Your build exited with (\d+)\.", Job.end),
    (" exited with ", r'(.*" (?:failed and )?exited with \d+)(?:\.| during .*)', Job.end_command),
]
_NEEDLES = tuple(dict.fromkeys(needle for needle, _, _ in _MARKS))
_PATTERNS = [(needle, re.compile(pattern), meaning) for needle, pattern, meaning in _MARKS]


def read_jobs(chunks: Iterable[str]) -> Iterator[Job]:
    """`chunks` end at the ends of lines. Only the marked lines are looked at one by one."""
    for name, pieces in groupby(_by_job_name(chunks), lambda piece: piece[0]):
        job = Job(name)
        for _, text in pieces:
            through = 0
            for start, end, value, meaning in _marks_in(text):
                job.add(text[through:start])
                through = end
                if meaning:
                    meaning(job, value)
                # A header in the middle of a job is another log's, which the job printed.
                elif job.passed is not None:
                    yield job
                    job = Job(name)
                job.is_marked = True
            job.add(text[through:])
        yield job


def _marks_in(text: str) -> Iterator[tuple[int, int, str, Callable[[Job, str], None] | None]]:
    spans: set[tuple[int, int]] = set()
    for needle in _NEEDLES:
        marked = list(lines_with(text, needle, "\n"))
        # Annotations by the thousand are read as plain output, but for the first and the last.
        if needle == _ANNOTATION:
            del marked[_MOST_ERRORS:-_MOST_ERRORS]
        spans.update(marked)
    for start, end in sorted(spans):
        line = plain(text[start:end])
        for needle, pattern, meaning in _PATTERNS:
            if needle in line and (found := pattern.fullmatch(line)):
                yield start, end, found[1], meaning
                break


def _by_job_name(chunks: Iterable[str]) -> Iterator[tuple[str, str]]:
    """`gh run view --log` prints one job after another, with the job's name at the start of each line."""
    name = ""
    for chunk in chunks:
        start = 0
        if first := _GH_PREFIX.match(chunk):
            name = first[1]
        while name and (other := re.compile(rf"\n(?!{re.escape(name)}\t){_GH_PREFIX.pattern}").search(chunk, start)):
            yield name, chunk[start : other.start() + 1]
            name, start = other[1], other.start() + 1
        yield name, chunk[start:]


def has_marks(text: str) -> bool:
    return any(_marks_in(text))
