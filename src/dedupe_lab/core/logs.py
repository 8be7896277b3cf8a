"""Structured events.

They go through the standard `dedupe_lab` logger as JSON lines, so a host program can route them. Where nothing is set
up to take them, or a person reads them, warnings are sentences.
"""

import json
import logging
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

# A larger run logs a line for each record only if it was asked to.
UNASKED_LINES = 500

_standard = logging.getLogger("dedupe_lab")


class _Listener:
    """What the command line knows of whoever reads the logs. In Python, the logger's own level tells."""

    has_asked: bool | None = None
    is_a_person = False
    was_told_of_limit = False


def _rendered(_: object, __: str, event: Mapping[str, Any]) -> str:
    if _standard.hasHandlers() and not _Listener.is_a_person:
        return json.dumps(event, default=repr)
    from dedupe_lab.core.tables import printable

    facts = (f"{name}: {value}" for name, value in event.items() if name not in ("event", "level", "timestamp"))
    return printable(
        f"{event['level']}: {event.get('message') or '; '.join([event['event'].replace('_', ' '), *facts])}"
    )


@cache
def _logger() -> Any:
    import structlog

    processors: list[Any] = [
        structlog.stdlib.filter_by_level,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _rendered,
    ]
    return structlog.wrap_logger(_standard, processors, structlog.stdlib.BoundLogger, cache_logger_on_first_use=True)


class _Lazy:
    """Most commands log nothing, and importing structlog would be a tenth of their time."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_logger(), name)


log = _Lazy()


def log_each(event: str, rows: Iterable[Mapping[str, Any]], in_run: int) -> None:
    """As `log.info` for each row, but cheaper. `in_run` counts the records that the run would log."""
    if not _standard.isEnabledFor(logging.INFO):
        return
    has_asked = _standard.level != logging.NOTSET if _Listener.has_asked is None else _Listener.has_asked
    if in_run > UNASKED_LINES and not has_asked:
        if not _Listener.was_told_of_limit:
            how = 'add --logs, or in Python set the level of the "dedupe_lab" logger to INFO'
            log.info("lines_left_out", message=f"To log each of more than {UNASKED_LINES} records, {how}.")
        _Listener.was_told_of_limit = True
    else:
        shared = {"event": event, "level": "info", "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
        for row in rows:
            line = json.dumps({**row, **shared})
            _standard.handle(_standard.makeRecord(_standard.name, logging.INFO, "", 0, line, (), None))


def send_logs_to(handler: logging.Handler, level: int, has_asked: bool, is_a_person: bool) -> None:
    _standard.handlers = [handler]
    _standard.propagate = False
    _standard.setLevel(level)
    _Listener.has_asked, _Listener.is_a_person, _Listener.was_told_of_limit = has_asked, is_a_person, False
