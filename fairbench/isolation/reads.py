"""A log of the files and variables that each module has read, and the programs that it has started.

It rests on Python's audit hooks and on `os.environ`, so it does not see what compiled code does.
"""

import hashlib
import os
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from fairbench.core.stamps import Stamp, stamp
from fairbench.isolation.imports import LOG, is_in_library
from fairbench.isolation.settings import SET_FOR_WORKERS

ALL_VARIABLES = "*"
"""It stands for the names of all variables, on which a module depends if it lists them."""
CHILD_PROCESS = ""
"""It stands for the program of a child process that runs Python."""

_PROGRAM_ARGUMENT = {"subprocess.Popen": 0, "os.system": 0, "os.posix_spawn": 0, "os.exec": 0, "os.spawn": 1}
_EVENTS = frozenset(
    {"open", "os.rename", "sqlite3.connect", "ctypes.dlopen", "glob.glob", "pathlib.Path.glob", "pathlib.Path.rglob"}
    | {"os.listdir", "os.scandir", "os.fork", "os.forkpty", *_PROGRAM_ARGUMENT}
)
_READS_FOR_ITS_CALLER = ("os", "posixpath", "pathlib", "collections.abc", "_collections_abc")
_IMPORTING = ("importlib._bootstrap", "_frozen_importlib")
_LISTS_FOR_A_PATTERN = ("glob", "pathlib", "shutil")


class Use(NamedTuple):
    """A file, variable or program that a module used."""

    what: str
    is_direct: bool
    """False if it went through another package, which may have had its own reasons."""


class ReadLog:
    """What the modules of this process have read. Until `start`, it holds nothing."""

    def __init__(self) -> None:
        self.files: defaultdict[str, set[Use]] = defaultdict(set)
        """By module: files and patterns, by the absolute or relative paths that it gave."""
        self.variables: defaultdict[str, set[Use]] = defaultdict(set)
        self.programs: defaultdict[str, set[Use]] = defaultdict(set)
        self.written: set[str] = set()
        """Files that were written and not read."""
        self.stamps: dict[str, Stamp] = {}
        """Each file that was read, as it was then."""
        self.entries = self.processes_started = 0
        self.environment: Mapping[str, str] = os.environ
        """The variables as this process was given them."""
        self._is_paused, self._is_stopped, self._started = False, False, 0
        self._created: set[str] = set()
        self._overwritten: set[str] = set()

    def first_stamp(self, path: str) -> Stamp:
        """Return the stamp that a file had when it was read.

        If Python never opened the file, any change since the log started counts as a change.
        """
        now = stamp(path)
        return self.stamps.get(path) or (
            () if self._started and now and self._started < now[1] <= time.time_ns() else now
        )

    def start(self) -> None:
        """Start logging or, in a forked worker, go on."""
        ours = ("/proc", "/sys", "/dev", tempfile.gettempdir(), Path(os.__file__).parent)
        self._ignored = tuple(f"{folder}{os.sep}" for folder in ours)
        self.processes_started = 0
        if not self._started:
            self.environment, self._home = dict(os.environ), os.getcwd()  # noqa: PTH109
            self._started = time.time_ns()
            sys.addaudithook(self._on_event)
            self._watch_variables()
            self._watch_processes()

    def stop(self) -> None:
        self._is_stopped = True

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Pause the log. What a module reads while it is imported is still logged, since that happens only once."""
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self._is_stopped:  # most are of no interest, and there are very many
            return
        if event == "open":
            flags = arguments[2]
            self._note_file(arguments[0], is_written=bool(flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)))
        elif event == "os.rename":
            self._note_file(arguments[1], is_written=True)
        elif event == "sqlite3.connect" and str(arguments[0]).startswith("file:"):
            self._note_file(unquote(urlsplit(arguments[0]).path))
        elif event in ("sqlite3.connect", "ctypes.dlopen", "glob.glob"):
            self._note_file(arguments[0])
        elif event in ("pathlib.Path.glob", "pathlib.Path.rglob"):
            self._note_file(Path(arguments[0], "**" if event.endswith("rglob") else "", str(arguments[1])))
        elif event in ("os.listdir", "os.scandir") and not isinstance(arguments[0], int):
            caller = sys._getframe(1)
            if caller.f_code.co_name == "iterdir" or not _module_of(caller).startswith(_LISTS_FOR_A_PATTERN):
                self._note_file(Path(os.fsdecode(arguments[0] or "."), "*"))
        elif event in _PROGRAM_ARGUMENT:
            command = os.fsdecode(arguments[_PROGRAM_ARGUMENT[event]])
            self._note_process(Path((command.split() or [""])[0] if event == "os.system" else command).name)
        elif event in ("os.fork", "os.forkpty"):
            self._note_process(CHILD_PROCESS)

    def _note_file(self, given: object, is_written: bool = False) -> None:
        if not isinstance(given, str | bytes | os.PathLike):  # a descriptor
            return
        given = os.fsdecode(given)
        if "__pycache__" in given:  # by far the commonest
            return
        path = os.path.abspath(given)  # noqa: PTH100
        if is_in_library(path) or path.startswith(self._ignored):
            return
        if is_written:
            self._note_writing(path)
        elif path not in self._overwritten and self._note(self.files, given if os.getcwd() == self._home else path):  # noqa: PTH109
            self.stamps.setdefault(path, stamp(path))
            self.written.discard(path)

    def _note_writing(self, path: str) -> None:
        """Log a file as an output, unless it was read first.

        A file that is created only if it is absent counts as an input once it is read.
        """
        if path in self._created or not self.stamps.get(path):
            (self._overwritten if stamp(path) else self._created).add(path)
            self.stamps.pop(path, None)
            self.written.add(path)

    def _note_process(self, program: str) -> None:
        self.processes_started += 1
        self._note(self.programs, program)

    def _note(self, by_module: dict[str, set[Use]], what: str) -> bool:
        """Log a use under the nearest module of each package on the call stack.

        Return whether there was such a module.
        """
        callers, is_importing = _callers(sys._getframe(1))
        if not is_importing and threading.current_thread() is not threading.main_thread():
            # A pool thread's stack does not show who submitted the work, so add the callers on the main thread.
            waiting, is_importing = _callers(sys._current_frames()[threading.main_thread().ident or 0])
            callers = list(dict.fromkeys([*callers, *waiting]))
        if self._is_paused and not is_importing:
            return False
        for position, module in enumerate(callers):
            if (use := Use(what, is_direct=position == 0)) not in by_module[module]:
                by_module[module].add(use)
                self.entries += 1
        return bool(callers)

    def _note_variable(self, name: str) -> None:
        frame: FrameType | None = sys._getframe(2)
        sets_a_default = False
        while frame and _module_of(frame).startswith(_READS_FOR_ITS_CALLER) and _is_standard(_module_of(frame)):
            sets_a_default |= frame.f_code.co_name == "setdefault"
            frame = frame.f_back
        if self._is_stopped or not frame or _is_standard(_module_of(frame)):  # Python's own, such as the locale
            return
        # Ignore a variable that a library sets for itself with `setdefault`. Whether a worker inherits it depends only
        # on whether the user's process has imported that library, so it would make outcomes look out of date.
        if not (sets_a_default and is_in_library(frame.f_code.co_filename)):
            self._note(self.variables, name)

    def _watch_variables(self) -> None:
        log = self

        class WatchedEnvironment(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str | bytes) -> Any:
                log._note_variable(os.fsdecode(name))
                return super().__getitem__(name)

            def __iter__(self) -> Any:
                log._note_variable(ALL_VARIABLES)
                return super().__iter__()

        os.environ.__class__ = os.environb.__class__ = WatchedEnvironment

    def _watch_processes(self) -> None:
        """Watch multiprocessing and joblib, which can start a process without any audit event."""
        start = BaseProcess.start

        @wraps(start)
        def noted_start(process: BaseProcess) -> None:
            self._note_process(CHILD_PROCESS)
            start(process)

        BaseProcess.start = noted_start  # type: ignore[method-assign, assignment]


def _callers(frame: FrameType | None) -> tuple[list[str], bool]:
    """List the nearest module of each package on the call stack, and tell whether an import is in progress.

    The search stops at an import, or at the fairbench code that called the part.
    """
    by_package: dict[str, str] = {}
    while frame and (module := _module_of(frame)) not in _IMPORTING and not module.startswith(LOG.callers_of_parts):
        package = module.partition(".")[0]
        if package != "fairbench" and not _is_standard(module):
            by_package.setdefault(package, module)
        frame = frame.f_back
    return list(by_package.values()), frame is not None and _module_of(frame) in _IMPORTING


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_standard(module: str) -> bool:
    return module != "__main__" and module.partition(".")[0] in sys.stdlib_module_names


def variable_digest(name: str, environment: Mapping[str, str] = os.environ) -> str | None:
    """Hash a variable's value, or return None if it is not set."""
    value = " ".join(sorted(environment.keys() - SET_FOR_WORKERS)) if name == ALL_VARIABLES else environment.get(name)
    return None if value is None else hashlib.sha256(os.fsencode(value)).hexdigest()


READS = ReadLog()
