"""In a worker: making the record of what some specs have used, from the logs of its imports and reads.

A library counts by its version. Anything else counts by the content of its files: plugins, modules beside the suite,
and packages installed from a folder or editable.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from fairbench.cache.code import Code, source_digest
from fairbench.cache.inputs import Inputs, inputs_of
from fairbench.core.registry import BUILT_IN_PACKAGE, DISTRIBUTION
from fairbench.core.stamps import Stamp, stamp
from fairbench.isolation.imports import LOG, is_in_library
from fairbench.isolation.reads import READS
from fairbench.methods.outside import Live, Private
from fairbench.methods.specs import Spec, contents, modules_of
from fairbench.results.identity import FILES_READ, Provenance, digest

_ALWAYS = ("numpy", "pandas")


def code_of(specs: Any) -> Code:
    """Record what these specs have depended on so far in this process."""
    items = list(contents(specs))
    parts = [item for item in items if isinstance(item, Spec)]
    plugins = tuple(sorted({part.plugin for part in parts if part.plugin}))
    private = [item for item in items if isinstance(item, Private) and item.source != "secret"]
    given = [(item.name, item.digest) for item in items if isinstance(item, Live)]
    given += [(item.shown, item.digest) for item in private if item.source == "variable"]
    values = [
        *(item for part in parts for item in _plain_values(part.params)),
        *(item.value for item in private if item.source == "path" or _exists(item.value)),
    ]
    texts = tuple(sorted({str(value) for value in values if isinstance(value, str | Path)}))
    code, stamps = _code(
        modules_of(specs), plugins, tuple(given), texts, LOG.entries, READS.entries, len(READS.written)
    )
    edited = [path for path, first in stamps.items() if stamp(path) != first]
    return replace(code, edited=tuple(edited)) if edited else code


def _exists(path: object) -> bool:
    return os.path.exists(str(path)) or os.path.exists(Path(LOG.suite_folder, str(path)))  # noqa: PTH110


def _plain_values(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _plain_values(item)
    else:
        yield value


@lru_cache(maxsize=256)
def _code(
    modules: tuple[str, ...],
    plugins: tuple[str, ...],
    given: tuple[tuple[str, str], ...],
    texts: tuple[str, ...],
    *log_size: int,
) -> tuple[Code, dict[str, Stamp]]:
    """Return the record, and the stamp (times and size) of each file when first used.

    `log_size` only keys the cache.
    """
    used = _transitive_imports([*modules, *plugins, *_ALWAYS], with_parents=True)
    paths = {_relative(path): path for _, path in _files(used)}
    versions = dict(filter(None, map(_version, {_top(name) for name in used})))
    absent = {name for importer in used if not _is_library(importer) for name in _imported_by(importer)} & LOG.absent
    inputs = _inputs(modules, used, texts)
    # The provenance lists a third party's own code apart from the libraries and built-in plugins that it uses. When two
    # results are compared, a change in its own code means something else than a change in those.
    theirs = _transitive_imports([name for name in modules if _top(name) != BUILT_IN_PACKAGE], with_parents=False)
    files = [found for _, found in sorted(inputs.files.items()) if found]  # without their names, which may be private
    sources = {FILES_READ: digest(files, length=16)} if files else {}
    provenance = Provenance(
        sources=sources | {name: _digest(path, stamp(path)) for name, path in _files(theirs)} | dict(given),
        libraries=dict(filter(None, map(_version, {_top(name) for name in theirs if _is_library(name)}))),
        built_in=digest([_digest(path, stamp(path)) for name, path in _files(used) if _top(name) == BUILT_IN_PACKAGE]),
    )
    code = Code(
        modules={name: _digest(path, stamp(path)) for name, path in paths.items()},
        versions=versions,
        absent=sorted(name for name in absent if "." not in name),
        files=inputs.files,
        written=inputs.written,
        variables=inputs.variables,
        provenance=provenance,
        unseen=inputs.unseen,
    )
    return code, inputs.stamps | {path: LOG.stamps.setdefault(path, stamp(path)) for path in paths.values()}


def _inputs(named: tuple[str, ...], used: list[str], texts: tuple[str, ...]) -> Inputs:
    """Find what the user's own modules have read, and the libraries that the suite names."""
    packages = {_top(name) for name in named} - {BUILT_IN_PACKAGE}
    own = {name: _file_of(name) for name in used if not _is_library(name) and _top(name) != BUILT_IN_PACKAGE}
    own = {name: path for name, path in own.items() if name in sys.modules and (path or _is_own_without_file(name))}
    libraries = [name for name in used if _top(name) in packages and name not in own]
    awaited = [path for name in own for path in _missing_module_files(name)]
    return inputs_of(own, libraries, texts if packages or own else (), awaited, _module_files(len(sys.modules)))


def _is_own_without_file(name: str) -> bool:
    """Tell whether a module is a script whose classes were sent here, or a package with no `__init__.py`."""
    folders = vars(sys.modules[name]).get("__path__", ())
    return name == "__main__" or any(not is_in_library(f"{folder}{os.sep}") for folder in folders)


def _missing_module_files(package: str) -> Iterator[str]:
    """Yield the files that a package lacks, and that would change what is imported from it if they appeared."""
    for folder in vars(sys.modules[package]).get("__path__", ()):
        names = [file for item in _missing_names(package) for file in (f"{item}.py", f"{item}/__init__.py")]
        yield from (str(Path(folder, name)) for name in (names if _file_of(package) else [*names, "__init__.py"]))


def _missing_names(package: str) -> list[str]:
    """List the names that code has tried to import from a package, and that the package does not have."""
    imports = [entry for some in list(LOG.imported.values()) for entry in list(some)]
    asked = {item for name, taken in imports if name == package for item in taken if item != "*"}
    asked |= {name.rpartition(".")[2] for name in LOG.absent if name.rpartition(".")[0] == package}
    return sorted(asked - vars(sys.modules[package]).keys())


def _transitive_imports(start: Iterable[str], with_parents: bool) -> list[str]:
    """Find the modules that these have imported, directly or indirectly.

    Without parents, find only those that a third party has imported by name, and do not search inside libraries.
    """
    found, waiting = set(), list(start)
    while waiting:
        name = waiting.pop()
        if name in found:
            continue
        top = _top(name)
        is_ours = top == "fairbench" or (top == BUILT_IN_PACKAGE and not with_parents)
        if is_ours or (top in sys.stdlib_module_names and name != "__main__"):
            continue
        found.add(name)
        if with_parents:
            waiting += [*(_imported_by(name) - found), name.rpartition(".")[0] or name]
        elif not _is_library(name):
            waiting += _imported_by(name)
    return sorted(found)


def _imported_by(importer: str) -> frozenset[str]:
    return _imported_so_far(importer, len(LOG.imported.get(importer, ())), len(sys.modules))


@lru_cache(maxsize=10_000)
def _imported_so_far(importer: str, *log_size: int) -> frozenset[str]:
    """Return the modules that one has imported, submodules included. `log_size` only keys the cache."""
    found = set()
    for name, taken in list(LOG.imported.get(importer, ())):
        names = vars(sys.modules[name]).get("__all__", ()) if taken == ("*",) and name in sys.modules else taken
        found |= {name, *(inner for item in names if (inner := f"{name}.{item}") in sys.modules)}
    return frozenset(found)


def _files(modules: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and source file of each module that is tracked by content, and of any file that those ran."""
    own = [name for name in modules if not _is_library(name)]
    yield from ((name, path) for name in own if (path := _file_of(name)))
    ran = {path for name in own for path in LOG.ran.get(name, ())} - READS.written
    if ran:
        ran -= _module_files(len(sys.modules))
    yield from ((Path(path).name, path) for path in sorted(ran) if Path(path).is_file())


@lru_cache(maxsize=1)
def _module_files(n_modules: int) -> set[str | None]:
    return set(map(_file_of, list(sys.modules)))


def _file_of(name: str) -> str | None:
    path = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    return os.path.abspath(path) if isinstance(path, str) else None  # noqa: PTH100


def _relative(path: str) -> str:
    """Make a path relative to the nearest folder that is searched for modules, so that a suite can be moved."""
    folders = (os.path.abspath(folder) for folder in LOG.search_path)  # noqa: PTH100
    inside = [os.path.relpath(path, folder) for folder in folders if Path(path).is_relative_to(folder)]
    return min(inside, key=len, default=path)


@cache
def _digest(path: str, when: Stamp) -> str:
    return source_digest(Path(path))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _is_library(name: str) -> bool:
    return _was_library(name, name in sys.modules, _top(name) in sys.modules)


@cache
def _was_library(name: str, *were_imported: bool) -> bool:
    """Tell whether a module is tracked by its version, and not by its content.

    `were_imported` only keys the cache, since an import changes the answer.
    """
    return is_in_library(_file_of(name) or _file_of(_top(name)) or "") and _is_published(_top(name))


@cache
def _is_published(top: str) -> bool:
    """Tell whether a package's version identifies its code: it is no plugin, and is not from a folder or a URL."""
    package = _distribution(top)
    return bool(
        package and not package.read_text("direct_url.json") and not package.entry_points.select(group="fairbench")
    )


def _version(top: str) -> tuple[str, str] | None:
    return _name_and_version(top) if top in sys.modules else None


@cache
def _name_and_version(top: str) -> tuple[str, str] | None:
    package = _distribution(top)
    found = package and package.metadata
    return (found["Name"], found["Version"]) if found and found["Name"] != DISTRIBUTION else None


@cache
def _distribution(top: str) -> metadata.Distribution | None:
    by_name = next(iter(metadata.distributions(name=top)), None)
    is_installed = is_in_library(_file_of(top) or "")
    return by_name or (_distributions_by_module().get(top) if is_installed else None)


@cache
def _distributions_by_module() -> dict[str, metadata.Distribution]:
    """Map each top-level module to its distribution, ten times as fast as `packages_distributions` does."""
    found: dict[str, metadata.Distribution] = {}
    for package in metadata.distributions():
        listed = package.read_text("top_level.txt") or package.read_text("RECORD") or ""
        for top in {line.partition("/")[0].partition(".")[0] for line in listed.splitlines()}:
            found.setdefault(top, package)
    return found
