"""Errors whose message is meant for the user: it names the cause and the fix."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from dedupe_lab.core.addresses import without_password


class DedupeLabError(Exception):
    """Base of every error that the command line prints as one line."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_password(message))


class InputError(DedupeLabError):
    """A file, setting or argument cannot be used."""


class NotFound(InputError):
    """The store has nothing under the id that was given."""


class FieldError(InputError):
    """One field of one row is wrong, so the row is set aside."""

    def __init__(self, field: str | None, problem: str) -> None:
        super().__init__(f"{field} {problem}" if field else problem)
        self.field = field


class StoreError(DedupeLabError):
    """The store cannot be opened, or refuses a change."""


class Refusal(StoreError):
    """What the store already holds rules the change out."""


class StoreUnavailable(StoreError):
    """The store is busy or its server is away, which may pass."""


class ServiceUnavailable(DedupeLabError):
    """A service failed in a way that may pass. The work stays queued."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into the command that installs it."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the "{extra}" extra: run pip install ".[{extra}]" in a clone of dedupe-lab'
        ) from error


def choice(name: str, given: str, choices: Collection[str]) -> str:
    if given.strip().lower() not in choices:
        raise InputError(f'{name} "{given}" is not one of {", ".join(choices)}')
    return given.strip().lower()
