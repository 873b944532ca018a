"""Places: the files, patterns of files and folders that a method depends on, and their digests.

A place is named from the suite's folder or from the working folder where it can be, so that a project can be moved.
"""

import ast
import glob
import hashlib
import os
import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from fairbench.core.stamps import Stamp, stamp
from fairbench.results.identity import digest
from fairbench.results.layout import LOCK, RECORD

SUITE, WORKING = "$SUITE/", "$PWD/"
LARGEST_READ = 100_000_000
"""Bytes. A larger file counts by its size and times."""
MOST_FILES = 100_000
_FILE_NAME = re.compile(r"[^\n<>|{}:%]{0,250}\.[A-Za-z]\w{0,11}|[\w-]+(/[\w-]+)+|[A-Z]+([_-][A-Z]+)+")
"""Text that looks like a file's name: it has an extension or a folder, or is in capitals like a flag file."""


class TooManyFiles(Exception):
    """A folder holds more than `MOST_FILES`."""


def place_of(path: str, suite_folder: str) -> str:
    """Turn a path, absolute or relative to the working folder, into the name under which it is recorded."""
    path = os.path.normpath(path)
    if not Path(path).is_absolute():
        return WORKING + path
    return SUITE + os.path.relpath(path, suite_folder) if Path(path).is_relative_to(suite_folder) else path


def path_of(place: str, suite_folder: str | Path) -> Path:
    """Turn a recorded name back into an absolute path."""
    start = suite_folder if place.startswith(SUITE) else Path.cwd()
    return Path(os.path.normpath(Path(start, _without_start(place))))


def reaches_outside(place: str) -> bool:
    """Tell whether a place, or a module's file, may lie outside the folder that it is named from."""
    path = PurePosixPath(_without_start(place))
    return path.is_absolute() or ".." in path.parts


def _without_start(place: str) -> str:
    return place.removeprefix(SUITE) if place.startswith(SUITE) else place.removeprefix(WORKING)


def names_a_place(text: str, folder: Path) -> bool:
    """Tell whether some text may be a file, a pattern of files, or a folder inside `folder`."""
    if not _may_be_a_path(text):
        return False
    path = Path(os.path.normpath(folder / text))
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look
        return folder in path.parents
    return os.path.isfile(path) or bool(_FILE_NAME.fullmatch(text))  # noqa: PTH113


def names_a_folder_elsewhere(text: str, folder: Path) -> bool:
    """Tell whether some text names an existing folder, which may lie outside `folder`.

    A folder that contains `folder`, such as "." or "/", does not count, since it is seldom meant as an input.
    """
    path = Path(os.path.normpath(folder / text))
    is_too_wide = folder.is_relative_to(path) or len(path.parts) <= 2
    return _may_be_a_path(text) and not is_too_wide and os.path.isdir(path)  # noqa: PTH112


def _may_be_a_path(text: str) -> bool:
    return text.isprintable() and 0 < len(text.encode()) < 250


@cache
def texts_in(module: Path, when: Stamp) -> list[str]:
    """List the strings in a module's source. `when` only keys the cache."""
    try:
        nodes = ast.walk(ast.parse(module.read_bytes()))
    except (OSError, SyntaxError, ValueError):  # such as a compiled module
        return []
    return sorted({node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)})


def files_of(path: Path) -> list[Path]:
    """List what a file, pattern or folder stands for, without results or a folder's modules and hidden files."""
    if path.is_dir():
        found = (file for file in _files_under(path, ()) if file.suffix not in (".py", ".pyc"))
    else:
        start = next(folder for folder in path.parents if folder.is_dir())  # whose own name may hold brackets
        pattern = str(path.relative_to(start))
        names = [pattern] if path.exists() else glob.iglob(pattern, root_dir=start, recursive=True)  # noqa: PTH207
        matches = (start / name for name in names)
        found = (match for match in matches if not any(map(_is_made_by_a_run, _folders_matched(match, path))))
    files = sorted(islice(found, MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise TooManyFiles
    return files


def _files_under(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() not in above and not _is_made_by_a_run(folder):  # a link back up would never end
        for path in folder.glob("[!.]*"):
            yield from _files_under(path, (*above, folder.resolve())) if path.is_dir() else [path]


def _folders_matched(match: Path, pattern: Path) -> Iterator[Path]:
    return (path for path in (match, *match.parents) if path not in pattern.parents and path.is_dir())


def _is_made_by_a_run(folder: Path) -> bool:
    """Tell whether a folder holds bytecode or results, or is a folder of results folders."""
    marks = (LOCK, RECORD, f"*/{LOCK}", f"*/{RECORD}")
    return folder.name == "__pycache__" or any(any(folder.glob(mark)) for mark in marks)


def digest_of(path: Path, leaving_out: Collection[Path] = ()) -> str | None:
    """Hash the names and content of the files that a place stands for. Return None if there are none."""
    files = [file for file in files_of(path) if file not in leaving_out]
    contents = [(os.path.relpath(file, path), _content(file, stamp(file))) for file in files]
    return digest(contents, length=16) if files else None


@cache
def _content(path: Path, when: Stamp) -> object:
    if not path.is_file():  # a folder that a pattern matches, or a pipe, which reading would empty
        return None
    try:
        if when[-1] > LARGEST_READ:
            return when
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"
