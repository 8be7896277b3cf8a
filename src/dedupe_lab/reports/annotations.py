"""A check's findings for a code host: GitHub's workflow commands, and SARIF 2.1.0."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from dedupe_lab.core.model import Record, digest
from dedupe_lab.core.tables import printable
from dedupe_lab.version import __version__
from dedupe_lab.workflows.duplicates.findings import FINDINGS, Finding, Findings, place_of

_SARIF_LEVELS = {"duplicate": "error", "possible": "warning", "outline": "note", "contained": "note"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
# In a SARIF message, brackets make a link and braces a placeholder.
_IN_SARIF = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def _message(finding: Finding, findings: Findings) -> str:
    heading, action = findings.headings[finding.finding]
    path, line = place_of(finding.theirs)
    other = f'"{findings.suite.kind.title(finding.theirs)}" ({path}:{line})'
    return printable(
        f"{heading}: see {other}{'; ' * bool(finding.basis)}{finding.reason}. {action}"
        + f"\n{finding.outline}" * bool(finding.outline)
    )


def github_annotations(findings: Findings) -> Iterator[str]:
    """Accepted duplicates are left out."""
    for finding in findings.to_annotate():
        level = _SARIF_LEVELS[finding.finding].replace("note", "notice")
        path, line = place_of(finding.ours)
        properties = f"file={printable(path).translate(_IN_PROPERTY)},line={line},title={FINDINGS[finding.finding][0]}"
        yield f"::{level} {properties}::{_message(finding, findings).translate(_IN_MESSAGE)}"
    for reject in findings.rejects:
        place = f"file={printable(reject.source).translate(_IN_PROPERTY)},line={max(reject.row, 1)}"
        yield f"::error {place},title=Set aside::{printable(reject.reason).translate(_IN_MESSAGE)}"


def sarif(findings: Findings) -> dict[str, Any]:
    """Accepted duplicates are left out, since GitHub shows a suppressed result like any other."""
    rules = [
        {"id": name, "shortDescription": {"text": heading}, "help": {"text": action}}
        for name, (heading, action) in findings.headings.items()
    ]
    results = [
        {
            "ruleId": finding.finding,
            "level": _SARIF_LEVELS[finding.finding],
            "message": {"text": _message(finding, findings).translate(_IN_SARIF)},
            "locations": [_location(finding.ours)],
            "relatedLocations": [_location(finding.theirs)],
            "partialFingerprints": {"pair/v1": digest(sorted([finding.ours.id, finding.theirs.id]))[:32]},
        }
        for finding in findings.to_annotate()
    ]
    tool = {"driver": {"name": "dedupe-lab", "version": __version__, "rules": rules}}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "results": results}],
    }


def _location(record: Record) -> dict[str, Any]:
    path, line = place_of(record)
    return {"physicalLocation": {"artifactLocation": {"uri": quote(path)}, "region": {"startLine": max(line, 1)}}}
