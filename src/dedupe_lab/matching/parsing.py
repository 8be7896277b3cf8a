"""The first stage: a record is read by its kind, under the user's own rules."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import regex

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Record, Value, digest
from dedupe_lab.core.patterns import compiled
from dedupe_lab.kinds.base import Kind, Profile
from dedupe_lab.kinds.fields import field_text
from dedupe_lab.matching.policy import Policy
from dedupe_lab.text.normalize import without_colours
from dedupe_lab.text.secrets import DOUBTFUL, SECRET
from dedupe_lab.text.values import SLOT

_PATTERN_SECONDS = 2


def parse_record(record: Record, kind: Kind[Any], policy: Policy) -> Profile[Any]:
    if policy.rule == "cosine":
        text = kind.normalized_text(record, policy.text_version)
        return Profile(text, text, None)
    required = required_fields(record, kind, policy)
    own: list[Value] = []
    if policy.incidental_patterns or policy.deciding_patterns:
        record = _under_patterns(record, kind, policy, own)
        deciding = [value for value in own if not value.incidental]
        for name in dict.fromkeys(value.type for value in deciding):
            matched = ", ".join(sorted({value.text for value in deciding if value.type == name}))
            required[f"{name} in the text" if name in required else name] = matched
    profile = kind.profile(record, policy.text_version, policy.text_style)
    if not (required or profile.required or own or policy.deciding_patterns or SLOT in profile.text):
        return profile
    is_scoped = bool(
        policy.equal_fields or policy.deciding_patterns or set(kind.equal_fields) - set(kind.meaning_fields)
    )
    claimed = [value.text for value in own if not value.incidental]
    values = [value for value in profile.values if not (value.incidental and any(value.text in one for one in claimed))]
    return replace(
        profile,
        text=profile.text.replace(SLOT, ""),
        fingerprint=digest(profile.fingerprint, required) if required else profile.fingerprint,
        # The nearest vectors may all be other tenants', so the latest records that could merge are compared as well.
        keys=(*profile.keys, "required") if is_scoped else profile.keys,
        is_scoped=is_scoped,
        values=(*own, *values),
        required=required,
    )


def required_fields(record: Record, kind: Kind[Any], policy: Policy) -> dict[str, str]:
    """What must be equal for a merge, apart from the matches of deciding patterns.

    What was masked may be all that differs. Then the record merges only with copies of its text as it was given.
    """
    required = {name.replace("_", " "): field_text(record, name) for name in (*kind.equal_fields, *policy.equal_fields)}
    required = {name: f"{value} of {record.id}" if SECRET in value else value for name, value in required.items()}
    is_doubtful = any(DOUBTFUL in value for value in record.fields.values() if isinstance(value, str))
    return required | {"text with masked words": record.content_hash[:8]} if is_doubtful else required


def _under_patterns(record: Record, kind: Kind[Any], policy: Policy, found: list[Value]) -> Record:
    """The record with a slot for each incidental match. What the patterns match is added to `found`."""

    def read(text: str) -> str:
        text = without_colours(text)
        for pattern in policy.deciding_patterns:
            found.extend(Value(name, text[start:end]) for name, start, end in _matches(pattern, text, record))
        for pattern in policy.incidental_patterns:
            pieces, through = [], 0
            for name, start, end in _matches(pattern, text, record):
                found.append(Value(name, text[start:end], incidental=True))
                pieces += [text[through:start], SLOT]
                through = end
            text = "".join(pieces) + text[through:]
        return text

    evidence = {*kind.meaning_fields, *kind.describing_fields}.difference(kind.equal_fields)
    fields = {name: _each_text(value, read) if name in evidence else value for name, value in record.fields.items()}
    return replace(record, fields=fields)


def _matches(pattern: str, text: str, record: Record) -> list[tuple[str, int, int]]:
    """A named group marks the value within a match, and gives it its type."""
    try:
        matches: list[regex.Match[str]] = list(compiled(pattern).finditer(text, timeout=_PATTERN_SECONDS))
    except TimeoutError:
        raise InputError(
            f"the pattern '{pattern}' took over {_PATTERN_SECONDS} s on record {record.id}; write it without nested "
            "repeats"
        ) from None
    spans = []
    for match in matches:
        named = [(name.replace("_", " "), *match.span(name)) for name in match.re.groupindex]
        spans += sorted(named, key=lambda span: span[1:]) or [(f"pattern {pattern}", *match.span())]
    return [(name, start, end) for name, start, end in spans if start < end]


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    if isinstance(value, dict):
        return {name: _each_text(item, change) for name, item in value.items()}
    return change(value) if isinstance(value, str) else value
