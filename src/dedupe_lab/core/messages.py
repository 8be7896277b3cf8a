"""What the user is told, in the terms of the interface that they came through: flags, or Python's arguments."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from dedupe_lab.core.logs import log

_FLAGS = {"text_columns": "text-column"}
# One list for each command that is running. The threads that it starts share it.
_commands: list[list[str]] = []
_listeners: list[list[tuple[str, bool]]] = []


@contextmanager
def on_command_line() -> Iterator[None]:
    _commands.append([])
    try:
        yield
    finally:
        _commands.pop()


@contextmanager
def off_command_line() -> Iterator[None]:
    """A server's callers pass parameters, as Python's do, and what it is told must not pile up until it ends."""
    running, _commands[:] = _commands.copy(), []
    try:
        yield
    finally:
        _commands[:] = running


def either(in_a_shell: str, in_python: str) -> str:
    return in_a_shell if _commands else in_python


def option(name: str, value: str | bool | None = None) -> str:
    """`--judge llm` on the command line, and `judge="llm"` in Python."""
    flag = "--" + _FLAGS.get(name, name.replace("_", "-"))
    if value is None:
        return either(flag, f"`{name}`")
    return either(flag, f"{name}=True") if value is True else either(f"{flag} {value}", f"{name}={json.dumps(value)}")


def tell(line: str, is_warning: bool = True) -> None:
    """Say how an input was read. A command prints this with its result, and Python logs it."""
    for heard in _listeners:
        heard.append((line, is_warning))
    if _commands:
        _commands[-1].append(line)
    else:
        (log.warning if is_warning else log.info)("reading", message=line)


def take_told() -> list[str]:
    """What the running command has been told and has not yet printed, each line once."""
    lines = list(dict.fromkeys(_commands[-1]))
    _commands[-1].clear()
    return lines


@contextmanager
def listening() -> Iterator[list[tuple[str, bool]]]:
    """Gathers what is told, for a cache that must tell it again."""
    _listeners.append([])
    try:
        yield _listeners[-1]
    finally:
        _listeners.pop()
