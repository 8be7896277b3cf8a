"""The prompts that describe a CI failure to a diagnoser."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from dedupe_lab.kinds.ci_failure.excerpt import Excerpt
from dedupe_lab.kinds.ci_failure.lines import HEADLINE, TAG, is_closing
from dedupe_lab.kinds.ci_failure.signals import shape_of
from dedupe_lab.text.normalize import shorten

_LOG_CHARACTERS = 500
_LOG_LINES = 10
# A line that most of the project's other failures print is less likely to be this one's cause.
_USUAL, _LEAST_OTHERS = 0.3, 3
# In little room, the error itself comes before the source and the trace around it.
_HEADLINE = 1.5
# A line of a step that passed counts for this share of the best line.
_NEARBY, _NEARBY_SECTION = 0.02, "OTHER STEPS"


def build_prompt(fields: Mapping[str, Any]) -> str:
    """The specification's prompt, which the cosine policy embeds and hashes."""
    log = fields["log"]
    if len(log) > _LOG_CHARACTERS:
        log = "\n".join(log.rsplit("\n", _LOG_LINES)[-_LOG_LINES:])[-_LOG_CHARACTERS:]
    return join_sections(" | ".join(fields["errors"][:3]), " → ".join(fields["failed_steps"][:5]), fields, log)


def causes_first(fields: Mapping[str, Any], characters: int, other_logs: Sequence[str] = ()) -> str:
    """As much of the failure as fits, with the log's causes under ERROR and the lines around them under LOGS.

    `other_logs` are those of the project's other failures.
    """
    errors = sorted(fields["errors"], key=is_closing)
    # No section may crowd out the log.
    share = max(characters // 3, characters * 2 // 3 - len(fields["log"])) if fields["log"] else characters
    sections = {
        "ERROR": " | ".join(error[: max(share // len(errors), 300)] for error in errors)[:share],
        "STEPS": " → ".join(fields["failed_steps"][:5])[: share // 5],
        "JOB": shorten(fields["job"], share // 10),
        "WORKFLOW": shorten(fields["workflow"], share // 10),
    }
    whole = _joined(sections | {"LOGS": fields["log"]})
    is_short = len(fields["log"]) <= _LOG_CHARACTERS and len(whole) <= characters and "cause_chances" not in fields
    if is_short or not fields["log"]:
        return whole[:characters]
    room = characters - len(_joined(sections | {"ERROR": sections["ERROR"] + "\n", "LOGS": ".", _NEARBY_SECTION: "."}))
    own = _against_others(Excerpt.of_record(fields), other_logs)
    own = own.scaled(_HEADLINE if HEADLINE.match(line) else 1 for line in own.lines)
    nearby = fields.get("nearby_log", "").splitlines()
    excerpt = (own + Excerpt(nearby, [_NEARBY * max(own.chances, default=1)] * len(nearby))).cut_to(room // 2)
    shown = {error for error in errors if error in sections["ERROR"]}
    chosen = excerpt.best(room, (at for at, line in enumerate(excerpt.lines) if TAG.sub("", line) not in shown))
    texts = []
    for places in (own.causes(), range(len(own.lines)), range(len(excerpt.lines))):
        texts.append(excerpt.only(excerpt.best(room, chosen.intersection(places))).text)
        room -= len(texts[-1])
        chosen.difference_update(places)
    found, rest, others = texts
    said = [sections["ERROR"], found] if errors and not is_closing(errors[0]) else [found, sections["ERROR"]]
    return _joined(sections | {"ERROR": "\n".join(filter(None, said)), "LOGS": rest, _NEARBY_SECTION: others})


def _against_others(excerpt: Excerpt, other_logs: Sequence[str]) -> Excerpt:
    if len(other_logs) < _LEAST_OTHERS:
        return excerpt
    others = [set(map(shape_of, log.split("\n"))) for log in other_logs]
    shares = (sum(shape in other for other in others) / len(others) for shape in map(shape_of, excerpt.lines))
    return excerpt.scaled(_USUAL if share > 0.75 else 1 for share in shares)


def join_sections(errors: str, steps: str, fields: Mapping[str, Any], log: str) -> str:
    return _joined({"ERROR": errors, "STEPS": steps, "JOB": fields["job"], "WORKFLOW": fields["workflow"], "LOGS": log})


def _joined(sections: Mapping[str, str]) -> str:
    return "\n\n".join(f"{name}: {text}" for name, text in sections.items() if text)


def prompt_hash(prompt: str) -> str:
    return hashlib.sha256(prompt.encode()).hexdigest()
