"""Finding the files behind one stored suite: the modules beside it, and the data that it names. No code is run."""

import ast
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from fairbench.bundling.secrets import parsed
from fairbench.cache.code import source_digest
from fairbench.core.errors import InputError
from fairbench.results.folder import Results
from fairbench.results.stored_suites import StoredSuite
from fairbench.suite.entries import is_path_parameter
from fairbench.suite.source import Source, read_suite

_HOLD_ENTRIES = ("use", "ref", "datasets", "selectors", "mitigations", "learners", "metrics", "estimator")


@dataclass(frozen=True)
class Study:
    """A stored suite, and where it lies on this machine."""

    shared: Source
    """As others get it: with no secrets, and only the last part of an absolute path."""
    local: Source
    recorded: Mapping[str, set[str]]
    """By module, the digests of the code that the run used."""

    @classmethod
    def of(cls, results: Results, suite: StoredSuite) -> Self:
        shared = Source.from_stored(suite.stored | {"folder": Path.cwd()}, results.folder)
        candidates = (Source.from_stored(stored, results.folder) for stored in results.local_suites)
        local = next((one for one in candidates if _is_still_there(one) and one.stored() == shared.stored()), shared)
        recorded: dict[str, set[str]] = {}
        for code in results.record["code"].values():
            for module, digest in code["sources"].items():
                recorded.setdefault(module, set()).add(digest)
        return cls(shared, local, recorded)

    @cached_property
    def named_modules(self) -> list[str]:
        """The modules in the suite's `module:Object` entries."""
        texts = (text for key, text in _texts(self.shared.content) if key in _HOLD_ENTRIES)
        return [text.partition(":")[0] for text in texts if ":" in text]

    @cached_property
    def modules(self) -> dict[str, Path]:
        """The modules beside the suite that it needs, by name. One that was edited since the run is refused."""
        found: dict[str, Path] = {}
        waiting = [*self.named_modules, *(name for name in self.recorded if self._is_as_recorded(name))]
        while waiting:
            name = waiting.pop()
            if name and name not in found:
                waiting.append(name.rpartition(".")[0])
                if path := self._file_of(name):
                    found[name] = path
                    waiting += imports_of(name, path)
        for name in found.keys() & self.recorded.keys():
            if not self._is_as_recorded(name):
                raise InputError(f"{found[name]} has been edited since these results were made; run the suite again")
        return dict(sorted(found.items()))

    @staticmethod
    def is_installed(module: str) -> bool:
        top = module.partition(".")[0]
        return top.isidentifier() and find_spec(top) is not None

    def _is_as_recorded(self, module: str) -> bool:
        return bool((path := self._file_of(module)) and source_digest(path) in self.recorded[module])

    def _file_of(self, module: str) -> Path | None:
        if not all(part.isidentifier() for part in module.split(".")):
            return None
        stem = self.local.folder.joinpath(*module.split("."))
        return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)

    @cached_property
    def data(self) -> dict[str, Path]:
        """The files and folders that the suite's parameters name, by the path that others will see."""
        pairs = zip(_texts(self.shared.content), _texts(self.local.content), strict=True)
        return {shown: self._found(text) for (key, shown), (_, text) in pairs if is_path_parameter(key)}

    def _found(self, text: str) -> Path:
        beside = self.local.folder / Path(text).expanduser()
        return beside if beside.exists() else Path(text).absolute()

    def name_of(self, path: Path) -> str:
        """Return a file's path as seen from the suite's folder."""
        return os.path.relpath(path.absolute(), self.local.folder)


def _is_still_there(source: Source) -> bool:
    """Tell whether the suite's folder is what the results say.

    It is if that folder still holds the same suite file. Results may come from someone else, so a path that they record
    is not trusted without this check: it could point at any files on this machine.
    """
    with suppress(InputError):
        return read_suite(source.folder / source.file_name).stored(keep_paths=True) == source.stored(keep_paths=True)
    return False


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string in a suite, with its key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from _texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)


def imports_of(module: str, path: Path) -> Iterator[str]:
    """Yield every name that a module's import statements may import, wherever in it they stand."""
    package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
    for node in ast.walk(parsed(str(path), path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)
