"""The record of all the code, files and variables that a method or a metric has used."""

import hashlib
import platform
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from fairbench.core.notes.base import Note
from fairbench.results.identity import Provenance, digest

_SHAPES_OUTCOMES = (
    *("adapters", "data", "kit", "methods", "protocols", "calls", "metrics/outcome.py", "validation.py"),
    *("counts.py", "metrics/declaring.py", "metrics/declaration.py", "standard/fair_play", "standard/protocols.py"),
)


@dataclass(frozen=True)
class Code:
    """The code, files and variables that a method or metric has used. A digest of None means that one did not exist."""

    modules: dict[str, str]
    """Digests of source files, by their paths from a folder that is searched for modules."""
    versions: dict[str, str]
    """The versions of the libraries that it imported."""
    absent: list[str]
    """Modules that it tried to import, and did without."""
    files: dict[str, str | None]
    """Digests of the files, patterns and folders that it read or names. See `places` for their names."""
    written: list[str]
    """The files that it wrote itself and that lie among `files`, as in a folder. The digests leave them out."""
    variables: dict[str, str | None]
    """Digests of the environment variables that it read."""
    provenance: Provenance = field(default_factory=Provenance)
    edited: tuple[str, ...] = ()
    """Files that were written while in use, so that either version may have run."""
    unseen: tuple[Note, ...] = ()
    """What it did whose effect cannot be recorded, such as starting a program."""

    name: str = field(init=False)
    """A digest of the record, which tells two of them apart within a run. It is never stored."""

    def __post_init__(self) -> None:
        used = self.modules, self.versions, self.absent, self.files, self.variables
        object.__setattr__(self, "name", digest(*used))


def source_digest(path: Path) -> str:
    """Hash a source file, in the same way however git has ended its lines."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def harness_digest() -> str:
    """Hash the part of fairbench that shapes outcomes, and the version of Python."""
    home = Path(__file__).parents[1]
    places = (home / name for name in _SHAPES_OUTCOMES)
    files = [file for place in places for file in (sorted(place.glob("*.py")) if place.is_dir() else [place])]
    return digest([source_digest(file) for file in files], platform.python_version_tuple()[:2])


def whole_harness_digest() -> str:
    """Hash all of fairbench's code, and the version of Python."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([zlib.crc32(file.read_bytes()) for file in files], platform.python_version())
