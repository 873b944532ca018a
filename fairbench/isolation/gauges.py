"""Cheap monitoring of what a sandbox prints and how much memory it uses."""

import os
import tempfile
import time
from contextlib import suppress
from typing import Any

KEPT_OUTPUT_BYTES, MOST_OUTPUT_ON_DISK = 64_000, 4_000_000
SECONDS_BETWEEN_SEARCHES = 0.5


class Output:
    """The file to which a child prints. Only the end of it is kept."""

    def __init__(self) -> None:
        import fcntl  # which Windows lacks

        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        fcntl.fcntl(self.file, fcntl.F_SETFL, os.O_APPEND)  # tempfile ignores the mode "a"
        self.clear()

    def clear(self) -> None:
        self.file.truncate(0)  # the child appends, so it goes on from the start
        self._end, self._n_bytes = b"", 0

    def trim(self) -> None:
        if os.fstat(self.file.fileno()).st_size > MOST_OUTPUT_ON_DISK:
            self._end, self._n_bytes = self._so_far()
            self.file.truncate(0)

    def text(self) -> str:
        end, n_bytes = self._so_far()
        text, skipped = end.decode(errors="replace"), n_bytes - len(end)
        return f"[{skipped:,} earlier bytes left out]\n{text}" if skipped else text

    def _so_far(self) -> tuple[bytes, int]:
        size = os.fstat(self.file.fileno()).st_size
        latest = os.pread(self.file.fileno(), KEPT_OUTPUT_BYTES, max(size - KEPT_OUTPUT_BYTES, 0))
        return (self._end + latest)[-KEPT_OUTPUT_BYTES:], self._n_bytes + size


class Memory:
    """The resident bytes of a process and its descendants."""

    def __init__(self, pid: int) -> None:
        self._pid, self._next_search = pid, 0.0
        self._processes: list[Any] = []

    def used(self) -> int:
        import psutil

        if time.monotonic() >= self._next_search:  # finding descendants reads every process on the machine
            self._next_search = time.monotonic() + SECONDS_BETWEEN_SEARCHES
            with suppress(psutil.Error):
                child = psutil.Process(self._pid)
                self._processes = [child, *child.children(recursive=True)]
        used = 0
        for process in self._processes:
            with suppress(psutil.Error):
                used += process.memory_info().rss
        return used
