"""A lock beside a store's file, which readers share and a writer holds alone."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_POLL_SECONDS = 0.01

if sys.platform == "win32":
    from filelock import FileLock

    @contextmanager
    def _held(path: Path, is_shared: bool, deadline: float) -> Iterator[None]:
        """The standard library has no shared lock here, so readers take turns too."""
        with ExitStack() as stack:
            if os.access(path.parent, os.W_OK):
                stack.enter_context(FileLock(path, max(0.0, deadline - time.monotonic())))
            yield

else:
    import fcntl

    @contextmanager
    def _held(path: Path, is_shared: bool, deadline: float) -> Iterator[None]:
        if not (path.exists() or os.access(path.parent, os.W_OK)):
            # A store in a folder that cannot be written is left to DuckDB's own lock.
            yield
            return
        descriptor = os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            while not _taken(descriptor, is_shared):
                if time.monotonic() >= deadline:
                    raise TimeoutError
                time.sleep(_POLL_SECONDS)
            yield
        finally:
            os.close(descriptor)

    def _taken(descriptor: int, is_shared: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


def is_waited_for(store: Path) -> bool:
    """Whether another process waits for the lock that the caller holds."""
    try:
        with _held(Path(f"{store}.turn.lock"), False, 0):
            return False
    except TimeoutError:
        return True


@contextmanager
def locked(store: Path, write: bool, timeout: float) -> Iterator[None]:
    """Raises TimeoutError. Whoever waits holds the turn, so that a stream of readers cannot keep a writer out."""
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        with _held(Path(f"{store}.turn.lock"), not write, deadline):
            stack.enter_context(_held(Path(f"{store}.lock"), not write, deadline))
        yield
