"""The prompt that describes a CI failure to a diagnoser."""

import hashlib
from collections.abc import Mapping
from typing import Any

_LOG_CHARACTERS = 500
_LOG_LINES = 10


def build_prompt(fields: Mapping[str, Any]) -> str:
    log = fields["log"]
    if len(log) > _LOG_CHARACTERS:
        log = "\n".join(log.rsplit("\n", _LOG_LINES)[-_LOG_LINES:])[-_LOG_CHARACTERS:]
    return join_sections(" | ".join(fields["errors"][:3]), " → ".join(fields["failed_steps"][:5]), fields, log)


def join_sections(errors: str, steps: str, fields: Mapping[str, Any], log: str) -> str:
    sections = {"ERROR": errors, "STEPS": steps, "JOB": fields["job"], "WORKFLOW": fields["workflow"], "LOGS": log}
    return "\n\n".join(f"{name}: {text}" for name, text in sections.items() if text)


def prompt_hash(prompt: str) -> str:
    return hashlib.sha256(prompt.encode()).hexdigest()
