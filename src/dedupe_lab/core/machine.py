"""How long runs use the machine's cores and memory."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

_SWITCH_SECONDS = 0.0002
_changing_settings = Lock()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cores_to_fill() -> int:
    """OMP_NUM_THREADS is how a job that shares its machine tells numerical libraries to take fewer."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(usable_cores(), int(asked))) if asked.isdecimal() else usable_cores()


@cache
def _numpy_pools() -> Any:
    """Finding them takes longer than a small ingest."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def sharing_cores() -> Iterator[None]:
    """For a thread of Python beside one that calls NumPy.

    NumPy's own threads spin while they wait for each other, so they leave a core free. After each call, their caller
    must wait for Python's lock, which would take longer than the call.
    """
    # The settings are the process's, so of runs in several threads, one at a time changes and restores them.
    if not _changing_settings.acquire(blocking=False):
        yield
        return
    interval = sys.getswitchinterval()
    try:
        pools = _numpy_pools()
        allowed = min([usable_cores() - 1, *(pool["num_threads"] for pool in pools.info())])
        sys.setswitchinterval(min(interval, _SWITCH_SECONDS))
        with pools.limit(limits=max(1, allowed)):
            yield
    finally:
        sys.setswitchinterval(interval)
        _changing_settings.release()


@contextmanager
def collecting_between_batches() -> Iterator[Callable[[], object]]:
    """Yields the function to call after each batch.

    Python's collector would walk all the records in memory again and again, which takes a seventh of a run.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield lambda: was_enabled and gc.collect(0)
    finally:
        if was_enabled:
            gc.enable()
