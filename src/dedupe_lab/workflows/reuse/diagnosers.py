"""Where new diagnoses come from: users' rules, a Python callable, or a chat endpoint."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, Field, field_validator

from dedupe_lab.core.errors import InputError, ServiceUnavailable
from dedupe_lab.core.model import Record
from dedupe_lab.core.plugins import named_function
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.toml_files import read_toml

# Takes the prompt and, if it has a second parameter, the hint or None.
Diagnoser = Callable[..., str]

KEY_VARIABLE = "DEDUPE_LAB_DIAGNOSER_API_KEY"
_INSTRUCTION = "You diagnose failed CI jobs. State the root cause and the fix in a few sentences."


class Rule(BaseModel):
    pattern: re.Pattern[str]
    diagnosis: str = Field(min_length=1)

    @field_validator("pattern")
    @classmethod
    def _selective(cls, pattern: re.Pattern[str]) -> re.Pattern[str]:
        if pattern.search(""):
            raise ValueError("it matches empty text, and so every failure")
        return pattern


class _Rules(BaseModel):
    rule: list[Rule]


def read_rules(path: Path) -> list[Rule]:
    return read_toml(path, _Rules, "each [[rule]] has a pattern and a diagnosis").rule


def matching_rules(rules: list[Rule], record: Record) -> list[Rule]:
    text = "\n".join([*record.fields["errors"], *record.fields["failed_steps"], record.fields["log"]])
    return [rule for rule in rules if rule.pattern.search(text)]


class ChatDiagnoser:
    """An OpenAI-compatible /chat/completions endpoint."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        from dedupe_lab.core.service import Service

        self._service, self._model = Service(url, "/chat/completions", KEY_VARIABLE, timeout), model

    def __call__(self, prompt: str, hint: str | None) -> str:
        if hint:
            prompt += f"\n\nA similar failure was diagnosed as follows. Check whether that holds here.\n{hint}"
        answer: str = self._service.chat(self._model, _INSTRUCTION, prompt, whole=True)
        return answer


def configured_diagnoser(settings: Settings) -> Diagnoser | None:
    if settings.diagnoser:
        return named_function("diagnoser", settings.diagnoser)
    if settings.diagnoser_url:
        if not settings.diagnoser_model:
            raise InputError("diagnoser_url needs the model's name too: set DEDUPE_LAB_DIAGNOSER_MODEL")
        return ChatDiagnoser(settings.diagnoser_url, settings.diagnoser_model, settings.service_timeout)
    return None


def ask(diagnoser: Diagnoser, prompt: str, hint: str | None) -> str:
    try:
        inspect.signature(diagnoser).bind(prompt, hint)
        arguments = [prompt, hint]
    except (TypeError, ValueError):
        arguments = [f"{prompt}\n\nHINT: {hint}" if hint else prompt]
    answer = diagnoser(*arguments)
    if not isinstance(answer, str) or not answer.strip():
        raise ServiceUnavailable("the diagnoser gave no text")
    return answer
