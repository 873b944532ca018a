"""Keeping loaded datasets in the user's cache folder, so that a later run need not read and prepare them again.

Only a dataset that declares `fairbench_sources` is kept, since any other may depend on what cannot be seen. So users'
own files are never copied here. An entry is used only while its parameters, the times and sizes of all its sources, all
of fairbench's code, and every module and library that it imported are unchanged.
"""

import hashlib
import os
import pickle
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairbench.cache.code import Code, whole_harness_digest
from fairbench.cache.store import Store
from fairbench.core.privacy import cache_folder
from fairbench.core.stamps import stamp
from fairbench.methods.outside import Live, Location, Private
from fairbench.methods.specs import Reference, Spec, contents, definition
from fairbench.results.identity import digest
from fairbench.results.storing import write_atomically
from fairbench.suite.plan import Plan

FOLDER, MOST_BYTES = ".loaded", 2_000_000_000
_CHECKSUM_BYTES = 32


class DatasetCache:
    """The loaded datasets on disk. Failing to read or write one only means that it is loaded as usual.

    reads: whether to use what is there. If not, it is replaced.
    """

    def __init__(self, plan: Plan, environment: Mapping[str, str], reads: bool, is_on: bool) -> None:
        self._plan, self._reads, self._is_on, self._folder = plan, reads, is_on, cache_folder() / FOLDER
        self._records, self._harness = Store(self._folder, plan.source.folder, environment), whole_harness_digest()

    def key(self, spec: Spec) -> str | None:
        """Hash all that is known of a dataset before it is loaded, or return None if it is not to be kept."""
        items = list(contents(spec))
        parts = [item for item in items if isinstance(item, Spec)]
        finders = [getattr(self._plan.targets.get(part.use), "fairbench_sources", None) for part in parts]
        if (
            not self._is_on
            or None in finders
            or any(isinstance(i, Live | Location | Private | Reference) for i in items)
        ):
            return None
        files = [(str(path), stamp(path)) for find in filter(None, finders) for path in find()]
        return digest(definition(spec), [part.target for part in parts], files, self._harness)

    def find(self, key: str | None) -> Any:
        """Return what was kept under this key, or None."""
        with suppress(OSError):
            for path in self._folder.glob(f"{key}-*.pickle") if key and self._reads else ():
                if self._records.is_current(path.stem.rpartition("-")[2]) and path.stat().st_uid == os.getuid():
                    content = path.read_bytes()
                    checksum, pickled = content[:_CHECKSUM_BYTES], memoryview(content)[_CHECKSUM_BYTES:]
                    if hashlib.sha256(pickled).digest() == checksum:
                        path.touch()  # so that it is the last to make room
                        return pickle.loads(pickled)
        return None

    def keep(self, key: str | None, spec: Spec, loaded: object, code: Code) -> None:
        """Keep a dataset, unless its sources or its code changed while it was loaded."""
        if key is None or key != self.key(spec) or code.edited or code.unseen:
            return
        pickled = pickle.dumps(loaded)
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if len(pickled) <= MOST_BYTES / 2:
                path = self._folder / f"{key}-{self._records.keep(code)}.pickle"
                write_atomically(path, hashlib.sha256(pickled).digest() + pickled)
                _make_room(self._folder)


def _make_room(folder: Path) -> None:
    """Delete the datasets that were used longest ago, until the rest fit."""
    total = 0
    for path in sorted(folder.glob("*.pickle"), key=stamp, reverse=True):
        total += path.stat().st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
