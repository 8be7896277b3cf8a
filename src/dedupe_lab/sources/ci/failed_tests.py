"""A failing test, as any report gives it."""

from dataclasses import dataclass
from typing import Any

from dedupe_lab.kinds.ci_failure.excerpt import MOST_LINES, Excerpt
from dedupe_lab.kinds.ci_failure.frames import TEST_SEPARATOR
from dedupe_lab.kinds.ci_failure.lines import plain
from dedupe_lab.sources.ci.logs import log_fields
from dedupe_lab.text.secrets import mask_secrets

_MESSAGE_CHARACTERS = 4000
_WHOLE_CHARACTERS = 30_000


@dataclass(frozen=True)
class FailedTest:
    """A suite that failed outside its tests, as by not compiling, has no `name`."""

    suite: str
    name: str
    messages: tuple[str, ...]
    output: str

    def fields(self) -> dict[str, Any]:
        errors = ["\n".join(_plain_lines(message))[:_MESSAGE_CHARACTERS] for message in self.messages]
        step = f"{self.suite}{TEST_SEPARATOR}{self.name}".strip() if self.name else self.suite
        lines = _plain_lines(self.output)
        if sum(map(len, lines)) <= _WHOLE_CHARACTERS:
            return {"errors": errors, "failed_steps": [step], "log": "\n".join(lines)}
        # A trace starts with what matters, and a test's own output ends with it.
        del lines[MOST_LINES // 2 : -MOST_LINES // 2]
        return {"errors": errors, "failed_steps": [step], **log_fields(Excerpt.of_raw(lines))}


def _plain_lines(text: str) -> list[str]:
    """A private key spans lines, so it is masked before any of them is left out."""
    return list(filter(None, map(plain, (mask_secrets(text) if "PRIVATE KEY" in text else text).splitlines())))
