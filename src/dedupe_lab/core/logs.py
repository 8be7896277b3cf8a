"""Structured events.

They go through the standard `dedupe_lab` logger as JSON lines, so a host program can route them.
"""

import json
import logging
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

_standard = logging.getLogger("dedupe_lab")


@cache
def _logger() -> Any:
    import structlog

    processors: list[Any] = [
        structlog.stdlib.filter_by_level,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.JSONRenderer(),
    ]
    return structlog.wrap_logger(_standard, processors, structlog.stdlib.BoundLogger, cache_logger_on_first_use=True)


class _Lazy:
    """Most commands log nothing, and importing structlog would be a tenth of their time."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_logger(), name)


log = _Lazy()


def log_each(event: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """As `log.info` for each row, but cheaper: one time stamp, and no search for the caller."""
    if _standard.isEnabledFor(logging.INFO):
        shared = {"event": event, "level": "info", "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
        for row in rows:
            line = json.dumps({**row, **shared})
            _standard.handle(_standard.makeRecord(_standard.name, logging.INFO, "", 0, line, (), None))


def send_logs_to(handler: logging.Handler, level: int) -> None:
    _standard.handlers = [handler]
    _standard.propagate = False
    _standard.setLevel(level)
