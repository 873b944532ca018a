"""A log of which module imported which, and of the source files that were run. A worker keeps it from its start.

It is used to decide what code an outcome depends on. Nothing heavy may be imported here, or it would go unlogged.
"""

import builtins
import importlib
import os
import sys
from collections import defaultdict
from importlib.util import resolve_name
from types import FrameType, ModuleType
from typing import Any

from fairbench.core.stamps import Stamp, stamp

LIBRARY_FOLDERS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


class ImportLog:
    """What the modules of this process have used. Until `start`, it holds nothing."""

    def __init__(self) -> None:
        self.search_path = list(sys.path)
        self.imported: defaultdict[str, set[tuple[str, tuple[str, ...]]]] = defaultdict(set)
        """By importer: each module's name, with the names taken from it."""
        self.ran: defaultdict[str, set[str]] = defaultdict(set)
        """By module: the source files that it ran, whether by an import or by their paths."""
        self.absent: set[str] = set()
        self.stamps: dict[str, Stamp] = {}
        """Each of these files as it was when first used."""
        self.entries = 0
        self._is_on = False
        self.callers_of_parts: tuple[str, ...] = (f"{__package__}.worker",)
        """Our modules that load and call parts. A search up the call stack stops at one of them, so that a part's
        imports and reads are not put down to the code that called fairbench."""
        self.suite_folder = os.getcwd()  # noqa: PTH109

    def start(self, folder: str) -> None:
        """Start logging or, in a forked worker, go on."""
        self.search_path, self.suite_folder = list(sys.path), folder
        if not self._is_on:
            self._is_on, self._import, self._import_module = True, builtins.__import__, importlib.import_module
            builtins.__import__ = self._on_import
            importlib.import_module = self._on_import_module
            sys.addaudithook(self._on_event)

    def stop(self) -> None:
        self._is_on, builtins.__import__, importlib.import_module = False, self._import, self._import_module

    def _on_import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        importer = (globals or sys._getframe(1).f_globals).get("__name__")
        try:
            module = self._import(name, globals, locals, fromlist, level)
        except ModuleNotFoundError as error:
            self.absent.add(str(error.name))
            self._note(self.imported, importer, (str(error.name), ()))
            raise
        used = getattr(module, "__name__", name) if level else name, tuple(fromlist or ())
        if used not in self.imported.get(importer or "", ()):  # some libraries import in their inner loops
            self._note(self.imported, importer, used)
        return module

    def _on_import_module(self, name: str, package: str | None = None) -> ModuleType:
        module = self._import_module(name, package)
        self._note(self.imported, _caller(sys._getframe(1), or_library=True), (resolve_name(name, package), ()))
        return module

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and self._is_on:
            path = getattr(arguments[0], "co_filename", "<")
            if not path.startswith("<"):
                self._note_file(path)

    def _note_file(self, path: str) -> None:
        path = os.path.abspath(path)  # noqa: PTH100
        if path not in self.stamps:
            self.stamps[path] = stamp(path)
        if not is_in_library(path):
            self._note(self.ran, _caller(sys._getframe(2), or_library=False), path)

    def _note(self, by_module: dict[str, set[Any]], module: str | None, used: Any) -> None:
        if module is not None and used not in by_module[module]:
            by_module[module].add(used)
            self.entries += 1


def is_in_library(path: str) -> bool:
    return any(folder in path for folder in LIBRARY_FOLDERS)


def _caller(frame: FrameType | None, or_library: bool) -> str | None:
    """Find the nearest module up the call stack that is outside fairbench and the standard library.

    Installed libraries count only with `or_library`. Return None if fairbench itself is loading a part.
    """
    while frame:
        name = str(frame.f_globals.get("__name__"))
        if name.startswith(LOG.callers_of_parts):
            return None
        top = name.partition(".")[0]
        is_own = name == "__main__" or (top != "fairbench" and top not in sys.stdlib_module_names)
        if is_own and (or_library or not is_in_library(frame.f_code.co_filename)):
            return name
        frame = frame.f_back
    return None


LOG = ImportLog()
