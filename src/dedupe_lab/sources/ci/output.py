"""One step's output, in bounded memory: its end, and the lines around each earlier alarm."""

import re
import string
from collections import deque
from collections.abc import Iterator
from typing import AnyStr

from dedupe_lab.kinds.ci_failure.lines import GAP

_TAIL_CHARACTERS = 1_000_000
_TAIL_LINES = 6000
_ALARMS = (b"error", b"fail", b"exception", b"fatal", b"panic", b"err!", b"traceback", b"not ok", b"assert", b"denied")
_ALL_CLEAR = re.compile(r" passed|pass:|\.\.\. ok|=== run|errors: ,|✓|✔".encode())
_BEFORE, _AFTER = 2, 8
# So many of the first alarms are kept, and so many of the last.
_ALARMS_KEPT = 100
_THICK = 120_000
_MOST_SHAPES = 100_000
_LOWER_CASE = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())


def lines_with(text: AnyStr, needle: AnyStr, newline: AnyStr) -> Iterator[tuple[int, int]]:
    """Where each line that holds the needle starts and ends. The other lines are never looked at."""
    # One character is found many times faster than a word, and a log's stretches lack many characters.
    if not all(needle[at : at + 1] in text for at in range(len(needle))):
        return
    end = 0
    while (at := text.find(needle, end)) >= 0:
        end = text.find(newline, at) + 1 or len(text)
        yield text.rfind(newline, 0, at) + 1, end


class Output:
    def __init__(self) -> None:
        self._tail: list[str] = []
        self._size = 0
        self._first: list[list[str]] = []
        self._last: deque[list[str]] = deque(maxlen=_ALARMS_KEPT)
        self._shapes_seen: set[int] = set()

    def add(self, text: str) -> None:
        self._tail.append(text)
        self._size += len(text)
        if self._size > 2 * _TAIL_CHARACTERS:
            whole = "".join(self._tail)
            cut = whole.find("\n", len(whole) - _TAIL_CHARACTERS) + 1 or len(whole) - _TAIL_CHARACTERS
            self._keep_alarms(whole[:cut])
            self._tail, self._size = [whole[cut:]], len(whole) - cut

    def last_lines(self, count: int) -> list[str]:
        return "".join(self._tail).rsplit("\n", count)[-count:]

    def take_lines(self) -> list[str]:
        """All that was kept. Nothing may be added afterwards."""
        tail = "".join(self._tail).rsplit("\n", _TAIL_LINES)
        if len(tail) > _TAIL_LINES:
            self._keep_alarms(tail.pop(0))
        return [line for window in (*self._first, *self._last) for line in (*window, GAP)] + tail

    def _keep_alarms(self, text: str) -> None:
        # Where alarms come thick, those at the end would push all the others out.
        is_thick = len(self._first) == _ALARMS_KEPT and len(self._alarms(end := text[-_THICK:])[0]) > _ALARMS_KEPT
        windows, shapes = self._alarms(end if is_thick else text)
        if len(self._shapes_seen) < _MOST_SHAPES:
            self._shapes_seen.update(map(hash, shapes))
        for window in windows:
            (self._first if len(self._first) < _ALARMS_KEPT else self._last).append(window)

    def _alarms(self, text: str) -> tuple[list[list[str]], set[bytes]]:
        """Lines that differ only in their digits are one alarm. Bytes are searched many times faster than text."""
        folded = text.encode(errors="replace").translate(_LOWER_CASE, string.digits.encode())
        fresh = {folded[start:end].rstrip(b"\n") for word in _ALARMS for start, end in lines_with(folded, word, b"\n")}
        fresh = {shape for shape in fresh if hash(shape) not in self._shapes_seen and not _ALL_CLEAR.search(shape)}
        shapes = folded.split(b"\n") if fresh else []
        lines, waiting, windows, through = text.split("\n") if fresh else [], set(fresh), [], 0
        for at, shape in enumerate(shapes):
            if shape in waiting:
                waiting.remove(shape)
                if at >= through:
                    windows.append(lines[max(through, at - _BEFORE) : at + _AFTER + 1])
                    through = at + _AFTER + 1
        return windows, fresh
