"""Starting workers as copies of this process, which saves each of them the seconds that its imports take.

A copy must be the process that a new worker would have been. So this process must have started with the workers'
settings, logged its imports as they do, and run no thread and no third party's code. Otherwise workers start anew.
"""

import ctypes
import gc
import io
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from fairbench.isolation.imports import LOG
from fairbench.isolation.reads import READS
from fairbench.isolation.settings import FIXED, MARK, NO_WORKER_YET

_SHOW_WARNING = warnings.showwarning  # the command imports this module before it replaces that


def restart_with_workers_settings() -> None:
    """Run this command again, in place of this process. The hash seed and the libraries' threads cannot be set later.

    It does nothing on macOS, where system libraries do not survive a fork, or under a debugger or a profiler.
    """
    is_plain_command = sys.orig_argv[1:] in (sys.argv, ["-m", "fairbench", *sys.argv[1:]])
    if sys.platform == "linux" and is_plain_command and "numpy" not in sys.modules and not _has_workers_settings():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | FIXED | {MARK: NO_WORKER_YET})


def _has_workers_settings() -> bool:
    return os.environ.get(MARK) == NO_WORKER_YET


def may_fork_later() -> bool:
    return _has_workers_settings() and not sys.flags.hash_randomization and "numpy" not in sys.modules


def has_one_thread() -> bool:
    """Tell whether this process has no other thread, in Python or in a library. A copy would lack it."""
    return len(list(Path("/proc/self/task").glob("*"))) == 1


class Copy:
    """A forked child in a session of its own, with those methods of `subprocess.Popen` that a sandbox uses.

    work: what it does. Of this process's open files it keeps only `descriptors`, and it prints to `output`.
    variables: those to set in its environment.
    """

    def __init__(
        self, work: Callable[[], None], output: int, descriptors: Sequence[int], variables: Mapping[str, str]
    ) -> None:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        self._status: int | None = None
        self.pid = os.fork()
        if not self.pid:
            _run_and_exit(work, output, descriptors, variables)

    def poll(self) -> int | None:
        return self._collect(os.WNOHANG)

    def wait(self, timeout: float | None = None) -> int:
        deadline = time.monotonic() + (timeout or 0)
        while (status := self._collect(os.WNOHANG if timeout else 0)) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("a worker", timeout or 0)
            time.sleep(0.005)
        return status

    def send_signal(self, request: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, request)

    def _collect(self, options: int) -> int | None:
        if self._status is None:
            ended, status = os.waitpid(self.pid, options)
            self._status = os.waitstatus_to_exitcode(status) if ended else None
        return self._status


def _run_and_exit(
    work: Callable[[], None], output: int, descriptors: Sequence[int], variables: Mapping[str, str]
) -> NoReturn:
    try:
        os.setsid()
        _keep_only(output, descriptors)
        _set_variables(variables)
        _undo_the_commands_settings()
        _forget_the_commands_script()
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # it must never return into the code of the process that it was copied from


def _keep_only(output: int, descriptors: Sequence[int]) -> None:
    for source, standard in ((os.open(os.devnull, os.O_RDONLY), 0), (output, 1), (output, 2)):
        os.dup2(source, standard)
    kept = [2, *sorted(descriptors), os.sysconf("SC_OPEN_MAX")]
    for low, high in pairwise(kept):
        os.closerange(low + 1, high)
    gc.freeze()  # or collecting an old file object would close a new file that has its number
    for name, number in (("stdout", 1), ("stderr", 2)):
        unbuffered = io.TextIOWrapper(
            io.FileIO(number, "w", closefd=False), errors="backslashreplace", write_through=True
        )
        setattr(sys, name, unbuffered)
        setattr(sys, f"__{name}__", unbuffered)


def _set_variables(variables: Mapping[str, str]) -> None:
    # `leftovers` finds a worker's processes by the variable MARK. Other processes see only the environment that this
    # one started with, and `os.environ` does not change that. So MARK's value is overwritten in that original memory.
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    ctypes.memmove(getenv(MARK.encode()), variables[MARK].encode(), len(NO_WORKER_YET))
    os.environ.update(variables)
    tempfile.tempdir = None


def _undo_the_commands_settings() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.set_threshold(700)
    logging.getLogger("fairbench").handlers.clear()
    warnings.showwarning = _SHOW_WARNING


def _forget_the_commands_script() -> None:
    """Leave `__main__` empty, as in a new worker. Otherwise a library that imports it would depend on our fork."""
    sys.modules["__main__"] = ModuleType("__main__")
    for by_module in (LOG.imported, LOG.ran, READS.files, READS.variables, READS.programs):
        by_module.pop("__main__", None)
