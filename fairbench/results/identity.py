"""What makes two results the same.

Results are comparable if their data, split and settings agree, with defaults filled in. Code, versions and machine
are provenance: a difference there is named, and in a third party's code the results must agree on a shared cell.
Whether an outcome can be reused is a stricter matter, which `fairbench.cache` decides.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

Defaults = Mapping[str, Mapping[str, Any]]
"""The default of each parameter, for each part, keyed by the part's name as a definition's `use` gives it."""
FILES_READ = "the files that it reads"
"""Among a method's sources, the name for all the files that are not code."""


def digest(*values: Any, length: int = 32) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:length]


def array_digest(*arrays: Any) -> str:
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(b"" if array is None else np.ascontiguousarray(array).view(np.uint8).data)
    return hashed.hexdigest()[:16]


def cell_name(names: Mapping[str, Any]) -> str:
    """Compute a cell's id: a digest of its dataset, protocol, method, seed and fold."""
    return digest(names, length=16)


@dataclass(frozen=True)
class Provenance:
    """The code behind a method or a metric."""

    sources: dict[str, str] = field(default_factory=dict)
    """Digests of a third party's own modules and live objects."""
    libraries: dict[str, str] = field(default_factory=dict)
    """The versions of the libraries that the suite names, or that those modules import."""
    built_in: str = ""
    """A digest of the built-in code that it uses."""

    @cached_property
    def name(self) -> str:
        return digest(self.sources, self.libraries, self.built_in, length=16)

    def differences(self, other: "Provenance") -> Iterator[str]:
        """Yield the ways in which a third party's code differs between the two.

        Code that only one of them has used is no evidence of a difference, since an import may depend on the data.
        """
        for library in sorted(self.libraries.keys() & other.libraries.keys()):
            if self.libraries[library] != other.libraries[library]:
                yield f"{library} {self.libraries[library]} and {other.libraries[library]}"
        shared = sorted(self.sources.keys() & other.sources.keys())
        yield from (f"other code in {name}" for name in shared if self.sources[name] != other.sources[name])
        if self.sources and other.sources and not shared:
            yield "code that cannot be compared"


def same_definition(first: Any, second: Any, defaults: Defaults) -> bool:
    """Tell whether two definitions have the same settings, once defaults are allowed for.

    A Python object that was passed in a suite (a "live object") is compared by its name only. A difference in its
    content is treated like a difference in code, and not like another setting.
    """
    return json.dumps(_filled(first, defaults)) == json.dumps(_filled(second, defaults))


def _filled(definition: Any, defaults: Defaults) -> Any:
    if isinstance(definition, list):
        return [_filled(item, defaults) for item in definition]
    if isinstance(definition, float) and definition.is_integer():
        return int(definition)
    if not isinstance(definition, dict):
        return definition
    if definition.keys() == {"object", "digest"}:
        return definition["object"]
    if isinstance(definition.get("use"), str):
        usual = defaults.get(definition["use"], {})
        stated = definition.get("params", {}).items()
        params = {name: value for name, value in stated if name not in usual or value != usual[name]}
        definition = {**{key: item for key, item in definition.items() if key != "params"}, "params": params}
    return {key: _filled(item, defaults) for key, item in definition.items()}


def changed_defaults(definition: Any, ours: Defaults, theirs: Defaults) -> Iterator[str]:
    """Yield the parameters that a definition leaves at their defaults, where two releases have other defaults."""
    if isinstance(definition, dict) and isinstance(use := definition.get("use"), str) and use in ours.keys() & theirs:
        for name in sorted({*ours[use], *theirs[use]} - definition.get("params", {}).keys()):
            if ours[use].get(name) != theirs[use].get(name):
                yield name
    if isinstance(definition, dict | list):
        for item in definition.values() if isinstance(definition, dict) else definition:
            yield from changed_defaults(item, ours, theirs)


def same_settings(first: str, second: str, defaults: Defaults) -> bool:
    """Tell whether two protocols' stored settings agree. A setting that is not stated has its default.

    The setting `by` (how to split, such as by time or at random) is ignored, since its effect depends on the data.
    Each cell records whether it trained on later rows, and a merge compares that instead.
    """
    ours, theirs = (
        {**defaults.get(stated.get("use"), {}), **stated, "by": None} for stated in map(json.loads, (first, second))
    )
    return ours == theirs


def answers_digest(y_pred: Any) -> str:
    """Hash the predictions alone, and numbers to seven digits, so that another processor's rounding seldom matters."""
    if y_pred.dtype.kind == "f":
        return array_digest(y_pred.astype(np.float32))
    return array_digest(y_pred if y_pred.max(initial=0) > 1 else y_pred == 1)
