"""The local sandboxes, and the threads that keep them busy."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Self, TypeVar

from fairbench.core.errors import STOPPED
from fairbench.isolation import forking
from fairbench.isolation.imports import LOG
from fairbench.isolation.reads import READS
from fairbench.isolation.sandbox import InProcess, Sandbox, Stopped

Item = TypeVar("Item")
MOST_FORKED_BEFORE_PLANNING = 8  # it is not yet known how many workers the suite needs


def available_cores() -> int:
    """Return the number of cores that this process may use, within any container's quota."""
    from joblib import cpu_count  # slow to import

    return int(cpu_count())


class Pool:
    """Up to `size` sandboxes, or one for each core. A thread gets back the one that it had, so only those needed start.

    With `in_process`, there is one, and it isolates nothing.
    """

    def __init__(self, size: int | None, folder: Path, preload: str, in_process: bool = False) -> None:
        self.in_process, self._folder, self._preload = in_process, folder, preload
        self.size = 1 if in_process else size or 0  # 0 until `__enter__` counts the cores
        self.stopping = threading.Event()
        self.environment = dict(os.environ)
        """The variables that workers are given. Modules that this process imports later may set others in it."""
        self._all = [(InProcess if in_process else Sandbox)(folder, preload, self.environment)]
        self._will_fork = not in_process and forking.may_fork_later()
        self.most_to_fork = MOST_FORKED_BEFORE_PLANNING
        self._idle: list[Sandbox] = []
        self._one_is_idle, self._thread = threading.Condition(), threading.local()

    def __enter__(self) -> Self:
        if self._will_fork:  # log the imports, as a worker would
            LOG.start(str(self._folder))
            import_module(self._preload)
            READS.start()
        else:
            self._all[0].start()  # first, so that it makes its imports while this process does
        self.size = self.size or available_cores()
        self._all += [Sandbox(self._folder, self._preload, self.environment) for _ in range(self.size - 1)]
        self._idle += reversed(self._all)
        return self

    def __exit__(self, *error: object) -> None:
        for sandbox in self._all:
            sandbox.close()

    def fork(self) -> None:
        """Start workers as copies of this process, if it may be copied. Only the first call does so.

        That is at the first work for a sandbox, which comes before this process imports any third party's module.
        """
        if self._will_fork:
            self._will_fork = False
            for sandbox in self._all[: self.most_to_fork] if forking.has_one_thread() else ():
                sandbox.start(by_forking=True)
            LOG.stop()
            READS.stop()

    @contextmanager
    def sandbox(self) -> Iterator[Sandbox]:
        with self._one_is_idle:
            self._one_is_idle.wait_for(lambda: self._idle)
            own = getattr(self._thread, "sandbox", None)
            sandbox = self._thread.sandbox = own if own in self._idle else self._idle[-1]
            self._idle.remove(sandbox)
        try:
            yield sandbox
        finally:
            sandbox.close_if_spoiled()
            with self._one_is_idle:
                self._idle.append(sandbox)
                self._one_is_idle.notify()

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
        self.each_in_batches(work, [[item] for item in items], threads)

    def each_in_batches(
        self, work: Callable[[Item], None], batches: Sequence[Sequence[Item]], threads: int | None = None
    ) -> None:
        """Run `work` on every item, as `each` does, but give all the items of one batch to the same thread.

        Once every batch has been started, an idle thread takes items from the batch that has the most left.
        """
        if not batches:
            return
        self.fork()
        if self.in_process:  # in the main thread, where a debugger works
            for item in chain.from_iterable(batches):
                work(item)
            return
        remaining, started, lock = map(deque, batches), list[deque[Item]](), threading.Lock()

        def keep_working() -> None:
            batch = deque[Item]()
            while not self.stopping.is_set():
                with lock:
                    if not batch:
                        started[:] = filter(None, [*started, following := next(remaining, None)])
                        batch = following or max(started, key=len, default=batch)
                    if not batch:
                        return
                    item = batch.popleft()
                try:
                    work(item)
                except Stopped:
                    return

        count = max(1, min(threads or self.size, sum(map(len, batches))))
        with ThreadPoolExecutor(count) as executor:
            try:
                for finished in as_completed([executor.submit(keep_working) for _ in range(count)]):
                    finished.result()
            except BaseException:
                self.stopping.set()
                raise
