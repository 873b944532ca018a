"""Finding the outcomes in a results folder that can be reused.

An outcome's file is named by two digests. Its key covers what is known before it runs: data, settings and the harness's
own code. The second names the record of the `Code` that it turned out to use, which is stored beside it.

A record that names a variable, or a file outside the project, is signed with the user's own key. So a folder from
someone else cannot have such a file read, and nobody can guess a variable's value from its digest.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from fairbench.cache import places
from fairbench.cache.code import Code, source_digest
from fairbench.core.privacy import private_digest
from fairbench.isolation.reads import variable_digest
from fairbench.results.identity import digest
from fairbench.results.layout import OUTCOME_FILE, OUTCOMES
from fairbench.results.report_files import listed_files
from fairbench.results.storing import write_atomically

CODE_FOLDER, SUPERSEDED = ".fairbench-code", ".fairbench-superseded.json"
_RECORD_NAME = re.compile("[0-9a-f]{16}")


class Store:
    """A results folder's outcomes. It looks at each file and version once, so make a new one for each run."""

    def __init__(self, folder: Path, suite_folder: Path, environment: Mapping[str, str]) -> None:
        """Open the outcomes in `folder`. `environment` holds the variables that workers are given."""
        self.folder, self.suite_folder, self._environment = folder, suite_folder, environment
        self.superseded = set(listed_files(folder / SUPERSEDED))
        """Outcomes from before a `--fresh`. They stay for as long as the old tables do, and are never reused."""
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for path in sorted((folder / OUTCOMES).glob("*-*.parquet"), reverse=True):
            if OUTCOME_FILE.fullmatch(name := f"{OUTCOMES}/{path.name}"):
                self._by_key[path.stem.partition("-")[0]].append(name)
        self._kept: dict[str, str] = {}
        self.is_current = cache(self._is_current)
        self._module_digest, self._version = cache(_module_digest), cache(_installed_version)

    def find(self, key: str) -> str | None:
        """Return the name of a stored outcome with this key, if all that it used is unchanged."""
        usable = (name for name in self._by_key.get(key, ()) if name not in self.superseded)
        return next((name for name in usable if self.is_current(re.split("[-.]", name)[1])), None)

    def new_name(self, key: str, code: str) -> str:
        """Make a name that no outcome has, since the folder's tables may point to any of those."""
        suffixes = ("" if version == 1 else f".v{version}" for version in count(1))
        names = (f"{OUTCOMES}/{key}-{code}{suffix}.parquet" for suffix in suffixes)
        return next(name for name in names if name not in self._by_key.get(key, ()) and name not in self.superseded)

    def supersede(self, keys: Iterable[str]) -> None:
        """Mark all outcomes with these keys as superseded in one write, so a stopped run cannot mix old and new."""
        self.superseded.update(name for key in keys for name in self._by_key.get(key, ()))
        write_atomically(self.folder / SUPERSEDED, json.dumps(sorted(self.superseded)))

    def forget_deleted(self) -> None:
        """Drop the list of superseded outcomes, once they are gone."""
        if not any((self.folder / name).exists() for name in self.superseded):
            (self.folder / SUPERSEDED).unlink(missing_ok=True)

    def keep(self, code: Code) -> str:
        """Store the record of what some code used, and return the record's name."""
        if code.name not in self._kept:
            record = {key: getattr(code, key) for key in ("modules", "versions", "absent", "files", "written")}
            record["variables"] = {name: found and private_digest(found) for name, found in code.variables.items()}
            name = self._name_of(record)
            (self.folder / CODE_FOLDER).mkdir(exist_ok=True)
            write_atomically(self.folder / CODE_FOLDER / f"{name}.json", json.dumps(record))
            self._kept[code.name] = name
        return self._kept[code.name]

    def _name_of(self, record: dict[str, Any]) -> str:
        if any(map(places.reaches_outside, [*record["modules"], *record["files"]])):
            # In a copy of the project, a path such as ../data may name another file. So the signature also covers the
            # suite's folder.
            return private_digest([record, str(self.suite_folder)])
        return private_digest(record) if any(record["variables"].values()) else digest(record, length=16)

    def _is_current(self, name: str) -> bool:
        try:
            if not _RECORD_NAME.fullmatch(name):
                return False
            record = json.loads((self.folder / CODE_FOLDER / f"{name}.json").read_bytes())
            return self._name_of(record) == name and self._is_unchanged(record)
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError, places.TooManyFiles):
            return False

    def _is_unchanged(self, record: dict[str, Any]) -> bool:
        written = {places.path_of(place, self.suite_folder) for place in record["written"]}
        files = ((places.path_of(place, self.suite_folder), found) for place, found in record["files"].items())
        variables = ((variable_digest(name, self._environment), found) for name, found in record["variables"].items())
        return (
            all(self._module_digest(path) == found for path, found in record["modules"].items())
            and all(self._version(package) == found for package, found in record["versions"].items())
            and not any(map(_can_be_imported, record["absent"]))
            and all((now and private_digest(now)) == found for now, found in variables)
            and all(places.digest_of(path, leaving_out=written) == found for path, found in files)
        )


def _module_digest(relative: str) -> str | None:
    """Hash the file that an import would now find, or return None if it would find none, or another."""
    wanted = Path(relative)
    module = wanted.parent if wanted.name == "__init__.py" else wanted.with_suffix("")
    for folder in sys.path:
        for candidate in (module / "__init__.py", Path(f"{module}.py"), wanted):  # a package hides a module
            if (folder / candidate).is_file():
                return source_digest(folder / candidate) if candidate == wanted else None
    return None


def _can_be_imported(module: str) -> bool:
    # Looking for a dotted name would import its parent.
    return not module.isidentifier() or module in sys.modules or find_spec(module) is not None


def _installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
