"""Finding plugins, and turning a name into the thing that it names."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy

from fairbench import hookspecs
from fairbench.core.errors import InputError, message_of, unknown

DISTRIBUTION, BUILT_IN_PACKAGE = "fairbench-harness", "fairbench_plugins"
KINDS = ("dataset", "learner", "selector", "mitigation", "metric")


@dataclass(frozen=True)
class Registered:
    """One name that a plugin offers."""

    name: str
    kind: str
    target: object
    package: str
    version: str
    module: str
    """The plugin's own module."""

    @property
    def full_name(self) -> str:
        return f"{self.package}/{self.name}"

    def load(self) -> Any:
        if not isinstance(self.target, str):
            return self.target
        try:
            return import_object(self.target)
        except InputError as error:
            raise InputError(f"{self.full_name} is broken: {error}") from error


@contextmanager
def contained() -> Iterator[None]:
    """Run third-party code with its printing sent to standard error, and restore the working folder afterwards."""
    numpy = sys.modules.get("numpy")
    errors, output = numpy.geterr() if numpy else {}, os.dup(1)
    sys.stdout.flush()
    os.dup2(2, 1)
    try:
        with chdir(Path.cwd()), redirect_stdout(sys.stderr), warnings.catch_warnings():
            yield
    finally:
        if sys.__stdout__:
            sys.__stdout__.flush()
        os.dup2(output, 1)
        os.close(output)
        if numpy:
            numpy.seterr(**errors)


def import_object(target: str) -> Any:
    """Import `module:Object`, or with `module:` the module."""
    try:
        with nullcontext() if target.partition(":")[0] in sys.modules else contained():
            return resolve_name(target)
    except AttributeError as error:
        if error.name and target.endswith(error.name):
            public = [name for name in dir(error.obj) if not name.startswith("_")]
            raise InputError(f"cannot import {target!r}: {unknown('name', error.name, public)}") from error
        raise InputError(f"cannot import {target!r}: {message_of(error)}") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {target!r}: {message_of(error)}") from error


def about(target: object) -> dict[str, str]:
    """Return the first paragraph of the docstring of a dataset, part or metric, and its BibTeX."""
    docstring, citation = (getattr(target, name, None) for name in ("__doc__", "citation"))
    summary = re.split(r"\n\s*\n", docstring.strip())[0] if isinstance(docstring, str) else ""
    return {"summary": " ".join(summary.split()), "citation": citation.strip() if isinstance(citation, str) else ""}


class Registry:
    """Everything that the installed plugins offer. A plugin that fails is set aside in `broken`."""

    def __init__(self, why_unimportable: Callable[[str], object] = lambda module: None) -> None:
        self.entries: list[Registered] = []
        self.broken: dict[str, str] = {}
        for point in entry_points(group="fairbench"):
            package, version = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
            try:
                if cause := why_unimportable(point.module):
                    raise InputError(str(cause))
                self.entries += list(_offered(point, package, version))
            except (Exception, SystemExit) as error:
                self.broken[f"{point.name} (from {package})"] = message_of(error)

    def warn_of_broken(self) -> None:
        for plugin, cause in self.broken.items():
            warnings.warn(f"the plugin {plugin} failed to load: {cause}", stacklevel=2)

    def find(self, name: str, kind: str | None = None) -> Registered:
        """Find the entry for `name` or `package/name`. An installed plugin takes precedence over a built-in."""
        package, _, bare = name.rpartition("/")
        found = [
            entry
            for entry in self.entries
            if entry.name == bare and (not package or _normal(entry.package) == _normal(package))
        ]
        if not found:
            choices = [e.full_name if package else e.name for e in self.entries if kind in (None, e.kind)]
            broken = "".join(f" The plugin {p} failed to load: {why}" for p, why in self.broken.items())
            raise InputError(unknown(kind or "name", name, choices) + broken)
        installed = [entry for entry in found if entry.package != DISTRIBUTION]
        if len(installed) > 1:
            both = " and ".join(entry.full_name for entry in installed)
            raise InputError(f"{name!r} is offered by more than one plugin: write one of {both}")
        entry = (installed or found)[0]
        if len(found) > 1:
            warnings.warn(f"{entry.full_name} shadows the built-in {DISTRIBUTION}/{bare}", stacklevel=2)
        if kind not in (None, entry.kind):
            raise InputError(f"{name!r} is a {entry.kind}, not a {kind}")
        return entry

    def load(self, use: str, kind: str | None = None) -> Any:
        """Load the object that a registered name or `module:Object` refers to."""
        return import_object(use) if ":" in use else self.find(use, kind).load()


def _offered(point: EntryPoint, package: str, version: str) -> Iterator[Registered]:
    # A manager for each plugin, so that a failure is blamed on the right one and harms no other.
    manager = pluggy.PluginManager("fairbench")
    manager.add_hookspecs(hookspecs)
    with contained():
        manager.register(point.load())
        manager.check_pending()
        answers = [(kind, answer) for kind in KINDS for answer in getattr(manager.hook, f"fairbench_{kind}s")()]
    for kind, answer in answers:
        for name, target in answer.items():
            yield Registered(name, kind, target, package, version, point.module)


def _normal(package: str) -> str:
    return package.lower().replace("_", "-")
