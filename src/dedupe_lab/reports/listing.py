"""A check's findings as text for a terminal."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import indent, wrap

from dedupe_lab.core.tables import printable
from dedupe_lab.workflows.duplicates.findings import FINDINGS, Finding, Findings, label_of

# Of each finding but the duplicates, which are all shown.
_MOST_SHOWN = 10
# A CI runner takes a line that starts with "::", or holds "##[", for a command.
_WORKFLOW_COMMAND = re.compile(r"(^[^\S\n]*:(?=:)|##(?=\[))", re.MULTILINE)
_COLUMN_WIDTH = 56
_LINES_OF_A_STEP = 8


def as_text(findings: Findings) -> str:
    """Duplicates come last, where the eye lands when a check fails."""
    lines: list[str] = []
    for name in reversed(FINDINGS):
        groups = [new for group in findings.grouped(name) if (new := [one for one in group if not one.accepted])]
        shown = groups if name == "duplicate" else groups[:_MOST_SHOWN]
        for group in shown:
            lines += [*_told(group, findings), ""]
        if len(groups) > len(shown):
            lines += [
                f'--html, or --format csv --advice, gives {len(groups) - len(shown):,} more "{name}" findings.',
                "",
            ]
    return _WORKFLOW_COMMAND.sub(r"\1 ", printable("\n".join([*lines, findings.summary()])))


def _told(group: Sequence[Finding], findings: Findings) -> Iterator[str]:
    first, kind = group[0], findings.suite.kind
    heading, action = findings.headings[first.finding]
    if first.finding == "duplicate":
        heading = f"Duplicates, group {first.group_id}"
    elif first.likelihood is not None:
        heading += f", likelihood {first.likelihood:.0%}"
    yield f"{heading}. {action}"
    yield f"  {first.theirs.origin}  {label_of(first.theirs, kind)}"
    for finding in group:
        yield f"  {finding.ours.origin}  {label_of(finding.ours, kind)}"
        if finding.basis and (finding.outline is None or finding is group[-1]):
            yield f"    {finding.reason}"
        if finding.finding == "possible" and kind.name == "test_case":
            yield from _in_columns(finding.steps_side_by_side())
        elif finding.finding in ("duplicate", "possible"):
            yield f"    differs: {finding.row(kind)['differences']}"
    if first.outline:
        yield indent(first.outline, "    ")


def _in_columns(rows: Sequence[tuple[str, str]]) -> Iterator[str]:
    """The earlier scenario is on the left, as it is named first."""
    for ours, theirs in rows:
        sides = (_wrapped(theirs), _wrapped(ours))
        yield from (
            f"    {left:{_COLUMN_WIDTH}} │ {right}".rstrip() for left, right in zip_longest(*sides, fillvalue="")
        )


def _wrapped(step: str) -> list[str]:
    lines = [part for line in step.splitlines() for part in wrap(line, _COLUMN_WIDTH, subsequent_indent="  ")]
    return lines if len(lines) <= _LINES_OF_A_STEP else [*lines[: _LINES_OF_A_STEP - 1], "  …"]
