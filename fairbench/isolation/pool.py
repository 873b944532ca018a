"""The local sandboxes, and the threads that keep them busy."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from queue import LifoQueue
from typing import Self, TypeVar

from fairbench.core.errors import STOPPED
from fairbench.isolation.sandbox import InProcess, Sandbox, Stopped

Item = TypeVar("Item")


def available_cores() -> int:
    """Return the number of cores that this process may use, within any container's quota."""
    from joblib import cpu_count  # slow to import

    return int(cpu_count())


class Pool:
    """Up to `size` sandboxes, or one for each core. The one used last is lent first, so only those needed start.

    With `in_process`, there is one, and it isolates nothing.
    """

    def __init__(self, size: int | None, folder: Path, preload: str, in_process: bool = False) -> None:
        self.in_process, self._folder, self._preload = in_process, folder, preload
        self.size = 1 if in_process else size or 0  # 0 until `__enter__` counts the cores
        self.stopping = threading.Event()
        self._all = [(InProcess if in_process else Sandbox)(folder, preload)]
        self._idle: LifoQueue[Sandbox] = LifoQueue()

    def __enter__(self) -> Self:
        self._all[0].start()  # first, so that it makes its imports while this process does
        self.size = self.size or available_cores()
        self._all += [Sandbox(self._folder, self._preload) for _ in range(self.size - 1)]
        for sandbox in reversed(self._all):
            self._idle.put(sandbox)
        return self

    def __exit__(self, *error: object) -> None:
        for sandbox in self._all:
            sandbox.close()

    @contextmanager
    def sandbox(self) -> Iterator[Sandbox]:
        sandbox = self._idle.get()
        try:
            yield sandbox
        finally:
            sandbox.close_if_spoiled()
            self._idle.put(sandbox)

    @contextmanager
    def noting(self, where: str) -> Iterator[None]:
        """Say where an exception came from, when no sandbox is there to catch it."""
        try:
            yield
        except Exception as error:
            if self.in_process:
                error.add_note(f"{STOPPED} {where}")
            raise

    def each(self, work: Callable[[Item], None], items: Sequence[Item], threads: int | None = None) -> None:
        """Run `work` on every item.

        Ctrl-C or an exception stops the remaining work, and is raised once that has stopped.
        """
        if self.in_process:  # in the main thread, where a debugger works
            for item in items:
                work(item)
            return
        remaining, lock = iter(items), threading.Lock()

        def keep_working() -> None:
            while not self.stopping.is_set():
                with lock:
                    item = next(remaining, None)
                if item is None:
                    return
                try:
                    work(item)
                except Stopped:
                    return

        count = max(1, min(threads or self.size, len(items)))
        with ThreadPoolExecutor(count) as executor:
            try:
                for finished in as_completed([executor.submit(keep_working) for _ in range(count)]):
                    finished.result()
            except BaseException:
                self.stopping.set()
                raise
