"""Parses records in other processes, since Python gives one process only one core. This is also their program.

`multiprocessing` would run a user's script again in each of them, unless the script guarded against that.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dedupe_lab.core.logs import log
from dedupe_lab.core.machine import collecting_between_batches, usable_cores
from dedupe_lab.core.model import Record
from dedupe_lab.kinds.base import Kind, Profile
from dedupe_lab.kinds.registry import KINDS
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.matching.policy import Policy

# Fewer records are parsed before another process has started.
WORTH_A_PROCESS = 5000
# Parsing is a third of the work, so more than this would wait for the one process that decides.
_MOST_PROCESSES = 3


class Parsers:
    """The processes start when enough records wait, and end on `close` or with the process that started them."""

    def __init__(self) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        self._may_start = True

    def close(self) -> None:
        for process in self._processes:
            with suppress(OSError), process:
                process.kill()
        self._processes = []

    def parse(self, records: Sequence[Record], waiting: int, kind: Kind[Any], policy: Policy) -> list[Profile[Any]]:
        """`waiting` counts these records and those still to come. A user's own kind is known only in this process."""
        if KINDS.get(kind.name) is kind and policy.rule == "guarded":
            try:
                if self._may_start and waiting >= WORTH_A_PROCESS:
                    self._start()
                if self._processes:
                    return self._shared_out(records, policy)
            except (OSError, EOFError, pickle.PickleError) as error:
                # If a record is the cause, parsing it here raises its own error.
                log.info("parsing_in_one_process", cause=repr(error))
                self.close()
        return [parse_record(record, kind, policy) for record in records]

    def _start(self) -> None:
        self._may_start = False
        # The same modules as here, and none from the working folder.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"}
        pipe, command = subprocess.PIPE, [sys.executable, "-P", "-m", __name__]
        for _ in range(min(usable_cores() - 1, _MOST_PROCESSES)):
            self._processes.append(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
            )

    def _shared_out(self, records: Sequence[Record], policy: Policy) -> list[Profile[Any]]:
        share, profiles = -(-len(records) // len(self._processes)), []
        for at, process in enumerate(self._processes):
            assert process.stdin
            process.stdin.write(pickle.dumps((records[at * share : (at + 1) * share], policy)))
            process.stdin.flush()
        for process in self._processes:
            assert process.stdout
            # In one piece, so that this thread does not ask for Python's lock again for every few kilobytes.
            profiles += pickle.loads(pickle.load(process.stdout))
        return profiles


def _serve() -> None:
    with collecting_between_batches() as collect, suppress(EOFError):
        while True:
            records, policy = pickle.load(sys.stdin.buffer)
            profiles = [parse_record(record, KINDS[policy.kind], policy) for record in records]
            pickle.dump(pickle.dumps(profiles), sys.stdout.buffer)
            sys.stdout.buffer.flush()
            del records, profiles
            collect()


if __name__ == "__main__":
    _serve()
