"""The things outside a suite that it refers to: Python objects, files and private values, each identified by a hash."""

import hashlib
import io
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Literal, Self

import cloudpickle

from fairbench.core.privacy import private_digest
from fairbench.core.stamps import Stamp, stamp


@dataclass(frozen=True)
class Live:
    """An object from the caller's own process, frozen as bytes, with the modules that its code lives in."""

    name: str
    digest: str
    frozen: bytes = field(repr=False, compare=False)
    modules: tuple[str, ...]

    @classmethod
    def of(cls, value: object) -> Self:
        buffer = io.BytesIO()
        content = _Content(buffer)
        content.dump(value)
        name = getattr(value, "__name__", type(value).__name__)
        digest = hashlib.sha256(buffer.getvalue()).hexdigest()[:16]
        return cls(name, digest, cloudpickle.dumps(value), tuple(sorted(content.modules)))

    def thaw(self) -> Any:
        return pickle.loads(self.frozen)


class _Content(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler used only for hashing.

    It omits what differs between two runs of a script, and records the modules used.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, CodeType):  # without its file and lines
            return item.co_code, item.co_consts, item.co_names, item.co_varnames, item.co_exceptiontable
        if type(item) in (set, frozenset):  # whose order changes with each process
            return sorted(member if isinstance(member, str) else Live.of(member).digest for member in item)
        if type(item) is str:  # pickle tells equal texts apart by their address
            return item.encode(errors="surrogatepass")
        return None

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, ModuleType):
            self.modules.add(item.__name__)
        elif isinstance(item, type | FunctionType):
            self.modules.add(item.__module__ or "__main__")
        reduced = super().reducer_override(item)
        if isinstance(item, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # cloudpickle rebuilds this class from its parts, among which is a random name.
            members, *_ = reduced[2]
            stated = {name: member for name, member in members.items() if name not in _INCIDENTAL}
            return type, (item.__name__, item.__bases__), stated
        return reduced


_INCIDENTAL = ("__slotnames__", "__firstlineno__")


@dataclass(frozen=True)
class Private:
    """A value that a part is given, and that is never stored or shown: a secret, a variable or an absolute path."""

    shown: str
    value: Any = field(repr=False)
    digest: str
    """It changes with the value, but only this user can work it out."""
    source: Literal["secret", "variable", "path"]

    @classmethod
    def of(cls, shown: str, value: Any, source: Literal["secret", "variable", "path"]) -> Self:
        return cls(shown, value, private_digest(value), source)

    def __str__(self) -> str:
        return self.shown


@dataclass(frozen=True)
class Location:
    """A path from the suite: how it is shown, where it was found, and what it contained at that time."""

    written: str
    found: str
    digest: str
    stamps: tuple[Stamp, ...] = field(repr=False)

    @classmethod
    def of(cls, written: str, found: Path) -> Self:
        stamps, digest = _stamps(found), hashlib.sha256()
        for path in _files(found):
            with path.open("rb") as file:
                digest.update(bytes(path.relative_to(found)) + hashlib.file_digest(file, "sha256").digest())
        return cls(written, str(found), digest.hexdigest()[:16], stamps)

    @property
    def was_edited(self) -> bool:
        """Whether it has been written since it was found, even with the same content."""
        return _stamps(Path(self.found)) != self.stamps


def _stamps(found: Path) -> tuple[Stamp, ...]:
    return tuple(map(stamp, _files(found)))


def _files(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """List a file, or all the files under a folder. Symbolic links are followed, but not in cycles."""
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in above:
        for inside in sorted(path.iterdir()):
            yield from _files(inside, (*above, path.resolve()))
