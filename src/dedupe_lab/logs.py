"""Structured events.

They go through the standard `dedupe_lab` logger as JSON lines, so a host program can route them.
"""

import logging

import structlog

_standard = logging.getLogger("dedupe_lab")

log = structlog.wrap_logger(
    _standard,
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.JSONRenderer(),
    ],
    cache_logger_on_first_use=True,
)


def send_logs_to(handler: logging.Handler, level: int) -> None:
    _standard.handlers = [handler]
    _standard.propagate = False
    _standard.setLevel(level)
