"""A line that says how far a long step is, with its rate and the time left. Only a terminal or a notebook gets one."""

import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

Step = TypeVar("Step")

# Shorter steps show nothing.
_DELAY_SECONDS = 1.0


class Advance(Protocol):
    def __call__(self, done: int, left: int | None = None) -> None:
        """Hears how many were just done and, if that is known, how many are left."""


class _NotebookLine:
    """A file for tqdm that rewrites one output of the cell, and leaves nothing in a saved notebook or a report."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._output: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        shown = {"text/plain": text.strip()} if text.strip() else {}
        if self._output:
            self._output.update(shown or {"text/plain": ""}, raw=True)
        elif shown:
            self._output = display(shown, raw=True, display_id=True)

    def flush(self) -> None:
        """Each write is sent at once."""


@contextmanager
def progress(doing: str, unit: str = "records") -> Iterator[Advance]:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", bool)()
    in_notebook = hasattr(shell, "kernel")
    if not (in_notebook or (sys.stderr and sys.stderr.isatty())):
        yield lambda done, left=None: None
        return
    from tqdm import tqdm

    file: Any = _NotebookLine() if in_notebook else sys.stderr
    with tqdm(desc=doing, unit=f" {unit}", file=file, delay=_DELAY_SECONDS, leave=False, mininterval=0.25) as line:

        def advance(done: int, left: int | None = None) -> None:
            if left is not None:
                line.total = line.n + done + left
            line.update(done)

        yield advance


def counting(steps: Iterable[Step], doing: str, unit: str) -> Iterator[Step]:
    """The time left is shown only if the steps have a length."""
    with progress(doing, unit) as advance:
        advance(0, len(steps) if isinstance(steps, Sized) else None)
        for step in steps:
            yield step
            advance(1)
