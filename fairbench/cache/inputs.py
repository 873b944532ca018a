"""Recording, in a worker, the files, variables and programs that a method has used.

What libraries read or run only to learn about the machine is left out.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from fairbench.cache import places
from fairbench.core.notes.base import Note
from fairbench.core.notes.cells import FolderTooLarge, StartedProcess
from fairbench.core.stamps import Stamp, stamp
from fairbench.isolation.imports import LOG
from fairbench.isolation.reads import CHILD_PROCESS, READS, variable_digest
from fairbench.isolation.settings import SET_FOR_WORKERS

_SYSTEM_FOLDERS = ("/etc/", "/usr/", "/lib/", "/lib64/", "/run/", "/System/", "/Library/", "/private/etc/")
_PROBING_PROGRAMS = {
    "uname",
    "lscpu",
    "sysctl",
    "getconf",
    "file",
    "ldconfig",
    "ld",
    "gcc",
    "objdump",
    "fc-list",
    "nvidia-smi",
}


@dataclass(frozen=True)
class Inputs:
    """The fields of a `Code` that are not about modules, and the stamp that each file had when it was first read."""

    files: dict[str, str | None]
    written: list[str]
    variables: dict[str, str | None]
    unseen: tuple[Note, ...]
    stamps: dict[str, Stamp]


def inputs_of(
    own: Mapping[str, str | None],
    libraries: Collection[str],
    parameters: Collection[str],
    awaited: Collection[str],
    module_files: Collection[str | None],
) -> Inputs:
    """Gather what a method has used.

    own: its modules that count by their content, each with its file.
    libraries: the modules of the installed libraries that the suite names.
    parameters: the text in its parameters, which may name files.
    awaited: the paths of modules that it would import if they existed.
    module_files: the files of all imported modules, which are recorded apart.
    """
    suite, unseen = LOG.suite_folder, list(_programs_started(own, libraries))
    paths = {*_files_read(own, libraries), *_files_named(own, parameters), *awaited}
    files: dict[str, str | None] = {}
    written: set[Path] = set()
    stamps: dict[str, Stamp] = {}
    for place in sorted({places.place_of(path, suite) for path in paths}):
        path = places.path_of(place, suite)
        if str(path) in module_files or str(path) in READS.written:
            continue
        try:
            found = places.files_of(path)
            written.update(file for file in found if str(file) in READS.written)
            files[place] = places.digest_of(path, leaving_out=written)
        except places.TooManyFiles:
            unseen.append(FolderTooLarge(path.name, places.MOST_FILES))
        else:
            stamps |= {
                str(file): READS.first_stamp(str(file)) for file in found if file not in written and file.is_file()
            }
    names = {use.what for module in (*own, *libraries) for use in READS.variables.get(module, ()) if use.is_direct}
    variables = {name: variable_digest(name, READS.environment) for name in sorted(names - SET_FOR_WORKERS)}
    return Inputs(
        files, sorted(places.place_of(str(path), suite) for path in written), variables, tuple(unseen), stamps
    )


def _files_read(own: Collection[str], libraries: Collection[str]) -> Iterator[str]:
    for module in (*own, *libraries):
        for path, is_direct in READS.files.get(module, ()):
            if (is_direct and module in own) or not _is_system_file(os.path.abspath(path)):  # noqa: PTH100
                yield path


def _is_system_file(path: str) -> bool:
    """Tell whether a file is one in which libraries look up the system, their settings or their caches."""
    if Path(path).is_relative_to(LOG.suite_folder) and not Path(path).is_relative_to(Path("~").expanduser() / ".cache"):
        return False
    caches = [
        value for name, value in READS.environment.items() if name.endswith(("CACHE_DIR", "CACHE_HOME", "CONFIGDIR"))
    ]
    return path.startswith((*_SYSTEM_FOLDERS, f"{Path('~').expanduser()}{os.sep}.", *filter(None, caches)))


def _files_named(own: Mapping[str, str | None], parameters: Collection[str]) -> Iterator[str]:
    """Yield the paths named in a parameter or a module's source, since compiled code may open them unobserved."""
    named = [(text, Path(LOG.suite_folder)) for text in parameters]
    for path in filter(None, own.values()):
        named += [(text, Path(path).parent) for text in places.texts_in(Path(path), stamp(path))]
    for text, beside in named:
        if text.endswith(".py") or text.startswith(("/proc/", "/sys/", "/dev/")):
            continue
        if places.names_a_place(text, beside):
            yield str(beside / text)
        if places.names_a_place(text, Path.cwd()):
            yield text
        elif text in parameters and places.names_a_folder_elsewhere(text, beside):
            yield str(beside / text)


def _programs_started(own: Collection[str], libraries: Collection[str]) -> Iterator[Note]:
    """Yield a note for each program that the user's code has started.

    A library's child process counts too, since it may be running the user's code.
    """
    for module in sorted({*own, *(libraries if own else ())}):
        uses = READS.programs.get(module, ())
        started = {program for program, is_direct in uses if is_direct or program not in _PROBING_PROGRAMS}
        for program in sorted(started if module in own else started & {CHILD_PROCESS}):
            yield StartedProcess(module, program or None)
