"""Deciding whether a stored outcome can be reused: only if nothing that could change it has changed.

An outcome's file is named by two digests. Its key covers what is known before it runs: data, settings and the harness's
own code. The second stands for the `Code` that it turned out to use, which is stored beside it and checked again here.
"""

import hashlib
import json
import platform
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from fairbench.execution import named_files
from fairbench.results.format import write_atomically
from fairbench.results.identity import Provenance, digest

CODE_FOLDER = ".fairbench-code"
_SHAPES_OUTCOMES = ("adapters", "data", "methods", "protocols", "calls.py", "outcome.py", "validation.py")


@dataclass(frozen=True)
class Code:
    """All the code that a method or a metric has used."""

    files: dict[str, str]
    """Digests, by each file's path from a folder that is searched for modules."""
    versions: dict[str, str]
    absent: list[str]
    """Modules that it tried to import, and did without."""
    provenance: Provenance = field(default_factory=Provenance)
    named: dict[str, str | None] = field(default_factory=dict)
    """Digests of what it names beside itself, by pattern. None where there is nothing."""
    edited: tuple[str, ...] = ()
    """Files that were written while in use, so that either version may have run."""

    name: str = field(init=False)
    """A digest of the code. It is worked out once in a worker, and not for every cell that it is sent with."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", digest(self.files, self.versions, self.absent, self.named, length=12))


def file_digest(path: Path) -> str:
    """A digest that is the same however git has ended the lines."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def harness_digest() -> str:
    """A digest of the part of fairbench that shapes outcomes, and of the version of Python."""
    home = Path(__file__).parents[1]
    places = (home / name for name in _SHAPES_OUTCOMES)
    files = [file for place in places for file in (sorted(place.glob("*.py")) if place.is_dir() else [place])]
    return digest([file_digest(file) for file in files], platform.python_version_tuple()[:2])


class Store:
    """A results folder's outcomes. It looks at each file and version once, so make a new one for each run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for path in sorted((folder / "outcomes").glob("*-*.parquet"), reverse=True):
            self._by_key[path.stem.partition("-")[0]].append(f"outcomes/{path.name}")
        self._kept: set[str] = set()
        self.is_current = cache(self._is_current)
        self._digest, self._version = cache(_digest_on_path), cache(_installed_version)
        self._named = cache(_named_on_path)

    def find(self, key: str) -> str | None:
        """The name of a stored outcome with this key whose code is unchanged."""
        return next((name for name in self.every(key) if self.is_current(re.split("[-.]", name)[1])), None)

    def every(self, key: str) -> list[str]:
        """The names of all the outcomes that had this key when the run began."""
        return self._by_key.get(key, [])

    def new_name(self, key: str, code: str) -> str:
        """A name that no outcome has, since the folder's tables may point to any of those."""
        suffixes = ("" if version == 1 else f".v{version}" for version in count(1))
        names = (f"outcomes/{key}-{code}{suffix}.parquet" for suffix in suffixes)
        return next(name for name in names if name not in self.every(key))

    def keep(self, code: Code) -> None:
        """Store what a code's name stands for."""
        if code.name not in self._kept:
            (self.folder / CODE_FOLDER).mkdir(exist_ok=True)
            stated = {"files": code.files, "versions": code.versions, "absent": code.absent, "named": code.named}
            write_atomically(self.folder / CODE_FOLDER / f"{code.name}.json", json.dumps(stated))
            self._kept.add(code.name)

    def _is_current(self, name: str) -> bool:
        try:
            code = Code(**json.loads((self.folder / CODE_FOLDER / f"{name}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return False
        return (
            code.name == name
            and all(self._digest(path) == expected for path, expected in code.files.items())
            and all(self._version(package) == expected for package, expected in code.versions.items())
            and all(self._named(pattern) == expected for pattern, expected in code.named.items())
            and not any(module in sys.modules or find_spec(module) for module in code.absent)
        )


def _find_on_path(relative: str) -> Path | None:
    paths = (Path(folder, relative) for folder in sys.path)
    return next((path for path in paths if path.is_file()), None)


def _digest_on_path(relative: str) -> str | None:
    found = _find_on_path(relative)
    return file_digest(found) if found else None


def _named_on_path(pattern: str) -> str | None:
    """A digest of the files that a module names. `pattern` is its path, a line break, and the text in its source."""
    module, _, text = pattern.partition("\n")
    found = _find_on_path(module)
    return named_files.digest_of(named_files.files_of(found.parent / text)) if found else None


def _installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
