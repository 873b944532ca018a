"""One entry of a suite, checked against the thing that it names and expanded into parts."""

import inspect
import math
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, time
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairbench.adapters.description import describe
from fairbench.core import defaults
from fairbench.core.errors import InputError, unknown
from fairbench.core.parameters import learner_parameters, named_parameters
from fairbench.core.privacy import is_secret_name
from fairbench.core.registry import Registry, import_object
from fairbench.data.dataset import Dataset
from fairbench.isolation.reply import Reply
from fairbench.methods.building import is_instance
from fairbench.methods.outside import Live, Location, Private
from fairbench.methods.specs import Reference, Spec, Tune, contents
from fairbench.methods.targets import variant_modules
from fairbench.suite.benchmark import PROTOCOLS
from fairbench.suite.checking import check_spec
from fairbench.suite.labels import grid_values, label_with
from fairbench.suite.schema import Entry, Options, TuneTable, place, plain
from fairbench.suite.source import Source
from fairbench.suite.sweeps import USUAL_SETTINGS, varied_strength, with_sweep
from fairbench.suite.tuning import joined, read_range, values_to_check
from fairbench.suite.variables import from_environment

TrialImport = Callable[[str], Reply | None]
"""Tries a module elsewhere, and gives the failure if importing it would hang or crash."""

_METHODS_NEEDED = {
    "learner": (("fit", "predict"), ("learn_one", "predict_one")),
    "selector": (("fit", "get_feature_names_out"),),
}
_METHODS_NEEDED["mitigation"] = _METHODS_NEEDED["learner"]


def count_points(raw: Any) -> int:
    """Count the parts that an entry expands to, without making them."""
    if isinstance(raw, list | tuple):
        return math.prod(map(count_points, raw))
    if not isinstance(raw, Mapping):
        return 1
    points = count_points([value for key, value in raw.items() if key not in ("grid", "tune")])
    if isinstance(raw.get("grid"), Mapping):
        axes = (values for values in raw["grid"].values() if isinstance(values, list | tuple | range | np.ndarray))
        points *= math.prod(sum(map(count_points, v)) if isinstance(v, list) else len(v) for v in axes) or 1
    return points * USUAL_SETTINGS if raw.get("sweep") is True else points


class EntryReader:
    """A reader of suite entries, which remembers what each name refers to."""

    def __init__(self, registry: Registry, source: Source, trial_import: TrialImport = lambda module: None) -> None:
        self.registry, self.folder, self._trial_import = registry, source.folder, trial_import
        self._stand_ins = source.stand_ins
        self.targets: dict[str | Live, Any] = {}
        """The object behind each `use`; None if its module cannot be imported."""
        self.import_failures: dict[str, Reply] = {}

    def specs(self, raw: Any, kind: str | None) -> list[Spec]:
        """Make one spec for each point of the entry's grid. `kind` is None for a nested entry."""
        entry = Entry.read(raw if isinstance(raw, Mapping) else {"use": raw})
        stated = dict(entry.model_extra or {})
        repeated = (stated.keys() & entry.params.keys()) | (entry.grid.keys() & {*stated, *entry.params})
        if repeated:
            raise InputError(f"the parameter {next(iter(repeated))!r} is given twice")
        stated |= entry.params
        if kind == "dataset" and isinstance(entry.use, pd.DataFrame):
            stated = {"frame": entry.use, **stated}
            entry.use, entry.label = "fairbench:from_frame", entry.label or "data"
        named = self._resolve(entry.use, kind)
        target = self.targets[named.use]
        if entry.sweep and target is not None:  # otherwise its module cannot be imported, and its cells will say so
            entry.grid = with_sweep(entry, named.label, target)
        with place("options"):
            options = Options.read(entry.options)
            for option in ("groups", "others"):
                if getattr(options, option) and kind != "dataset":
                    raise InputError(f"{option} is an option of a dataset")
            if options.input and kind in ("dataset", "protocol", "metric"):
                raise InputError(f"input is an option of a learner, a selector or a mitigation, and not of a {kind}")
        groups = tuple(dict.fromkeys([options.groups] if isinstance(options.groups, str) else options.groups or ()))
        named = replace(
            named, input=options.input, groups=groups, others=options.others or "each", is_labelled=bool(entry.label)
        )
        axes = {key: self._values(value, key, named) for key, value in stated.items()}
        axes |= {key: self._each_value(values, key, named) for key, values in entry.grid.items()}
        swept = [key for key, values in axes.items() if key in entry.grid or len(values) > 1]
        points = (dict(zip(axes, point, strict=True)) for point in product(*axes.values()))
        specs = (self._with_sensitive(_at_point(named, target, entry, point, swept)) for point in points)
        return [self._checked(spec, entry, kind) for spec in specs]

    def _with_sensitive(self, spec: Spec) -> Spec:
        """Set `sensitive` in a dataset's spec from its `groups` option, unless the suite gives it."""
        target = self.targets[spec.use]
        if not spec.groups or "sensitive" in spec.params or not callable(target):
            return spec
        names = list(spec.groups) if len(spec.groups) > 1 else spec.groups[0]
        return spec.with_setting("sensitive", names) if "sensitive" in named_parameters(target) else spec

    def _resolve(self, use: Any, kind: str | None) -> Spec:
        """Make the spec of what `use` names, with no parameters yet."""
        target: Any
        if kind == "protocol":
            if not isinstance(use, str) or use not in PROTOCOLS:
                raise InputError(unknown("protocol", use, PROTOCOLS))
            spec, target = Spec(use, use, label=use), PROTOCOLS[use]
        elif not isinstance(use, str):
            if not (callable(use) or is_instance(use) or isinstance(use, Dataset)):
                raise InputError(f"an entry is a name or a table with `use`, not {use!r}")
            live = _frozen(use)
            spec, target = Spec(live, live, label=live.name, modules=live.modules), use
        elif ":" in use:
            module, _, name = use.partition(":")
            spec = Spec(use, use, label=name, modules=(module,))
            target = import_object(use) if self._can_import(module) else None
            self._refuse_if_hidden(module.partition(".")[0])
        else:
            spec, target = self._registered(use, kind)
        self.targets[spec.use] = target
        if is_instance(target):
            describe(target).require_rebuildable()
        if kind in _METHODS_NEEDED and target is not None and (inspect.isclass(target) or not callable(target)):
            ways = _METHODS_NEEDED[kind]
            if not any(all(hasattr(target, m) or hasattr(type(target), m) for m in way) for way in ways):
                needs = ", or ".join(" and ".join(way) for way in ways)
                raise InputError(f"{spec.label} is no {kind}: it needs {needs}")
        return replace(spec, modules=tuple(dict.fromkeys([*spec.modules, *variant_modules(target)])))

    def _registered(self, name: str, kind: str | None) -> tuple[Spec, Any]:
        if re.fullmatch(r"\w+(\.\w+)+", name) and not any(entry.name == name for entry in self.registry.entries):
            raise InputError(f"unknown name {name!r}; did you mean {':'.join(name.rsplit('.', 1))!r}?")
        found = self.registry.find(name, kind)
        if not isinstance(found.target, str):
            live = _frozen(found.target)
            return Spec(found.full_name, live, label=name, modules=live.modules, plugin=found.module), found.target
        module = found.target.partition(":")[0]
        spec = Spec(found.full_name, found.target, label=name, modules=(module,), plugin=found.module)
        return spec, found.load() if self._can_import(module) else None

    def _can_import(self, module: str) -> bool:
        if module not in self.import_failures and (failure := self._trial_import(module)):
            self.import_failures[module] = failure
        return module not in self.import_failures

    def _refuse_if_hidden(self, module: str) -> None:
        """Refuse a module beside the suite that is shadowed by another of the same name.

        The suite's folder is searched last.
        """
        beside, imported = self.folder / f"{module}.py", getattr(sys.modules.get(module), "__file__", None)
        if beside.is_file() and imported and beside.read_bytes() != Path(imported).read_bytes():
            raise InputError(f"the name {module!r} finds {imported}, not {beside}; rename the one beside the suite")

    def _each_value(self, values: list[Any], key: str, owner: Spec) -> list[Any]:
        return [found for value in values for found in self._values(value, key, owner)]

    def _values(self, raw: Any, key: str, owner: Spec | None = None) -> list[Any]:
        """Return a parameter's values: one, or several if a nested entry has a grid."""
        if isinstance(raw, str) and key in learner_parameters(owner and self.targets[owner.use]):
            raw = {"use": raw}
        if isinstance(raw, np.generic | range):
            raw = plain(raw)
        if isinstance(raw, str | Path):
            return [self._text(raw, key, self._stand_ins.shown(key, str(raw)))]
        if isinstance(raw, list | tuple):
            return [type(raw)(items) for items in product(*(self._values(item, key, owner) for item in raw))]
        if not isinstance(raw, Mapping):
            return [raw if raw is None or isinstance(raw, int | float | date | time) else _frozen(raw)]
        with place(key):
            if "use" in raw:
                return self.specs(raw, None)
            if raw.keys() == {"env"}:
                value = from_environment(raw["env"], key, owner and self.targets[owner.use])
                shown = f"${raw['env']}"
                return [
                    self._text(value, key, shown, "variable")
                    if isinstance(value, str)
                    else Private.of(shown, value, "variable")
                ]
            if raw.keys() == {"ref"}:
                if self._can_import(str(raw["ref"]).partition(":")[0]):
                    import_object(str(raw["ref"]))
                return [Reference(raw["ref"])]
        if raw.keys() == {"none"} and raw["none"] is True:
            return [None]
        if key == "class_weight":  # TOML's keys are always text
            raw = {int(label) if label in ("0", "1") else label: weight for label, weight in raw.items()}
        each = product(*(self._values(value, str(name)) for name, value in raw.items()))
        names = [
            self._text(name, "", self._stand_ins.shown("", name)) if isinstance(name, str) else name for name in raw
        ]
        return [dict(zip(names, values, strict=True)) for values in each]

    def _text(self, text: str | Path, key: str, shown: str, source: Literal["variable", "path"] = "path") -> Any:
        """Turn a parameter's text into a `Location`, a `Private` value, or leave it as it is.

        It is a `Location` if it is a `Path` or its key ends in the word path or file, provided that the file exists or
        the key is exactly `path`. Otherwise it is `Private` if `shown`, the text to store in its place, differs.
        """
        if isinstance(text, Path) or is_path_parameter(key):
            beside = self.folder / Path(text).expanduser()
            found = beside if beside.exists() or not Path(text).exists() else Path(text).resolve()
            if found.exists() or key == "path":
                return Location.of(shown, found)
        return text if shown == str(text) else Private.of(shown, text, "secret" if is_secret_name(key) else source)

    def _checked(self, spec: Spec, entry: Entry, kind: str | None) -> Spec:
        """Check the spec, and return it with its `tune`, into which the `tune` of each nested entry is merged."""
        tunes = [self._tune(entry.tune, spec)] if entry.tune is not None else []
        for key, inner in spec.params.items():
            if isinstance(inner, Spec) and inner.tune:
                over = {f"{key}.{name}": values for name, values in inner.tune.over.items()}
                tunes.append(replace(inner.tune, over=over))
                spec = spec.with_setting(key, replace(inner, tune=None))
        if any(isinstance(item, Tune) for item in contents(spec)):
            raise InputError("tune cannot reach an entry inside a list or table")
        if not tunes:
            check_spec(spec, kind, self.targets)
            return spec
        if kind in ("dataset", "protocol", "metric"):
            raise InputError(f"tune applies to the parts of a method, not to a {kind}")
        tune = joined(tunes)
        first = spec
        for name, values in tune.over.items():
            if name in spec.params:
                raise InputError(f"the parameter {name!r} is both given and tuned")
            first = first.with_setting(name, values_to_check(values)[0])
        with place("tune"):
            for name, values in tune.over.items():
                for value in values_to_check(values):
                    check_spec(first.with_setting(name, value), kind, self.targets)
        suffix = "" if entry.label or entry.tune is None else f"[tuned {', '.join(sorted(tune.over))}]"
        return replace(spec, tune=tune, label=spec.label + suffix, sweep=spec.sweep + suffix)

    def _tune(self, raw: Any, owner: Spec) -> Tune:
        with place("tune"):
            table = TuneTable.read(raw)
            if table.max_gap is not None and table.accuracy_tolerance is not None:
                raise InputError("give max_gap or accuracy_tolerance, not both")
            usual = defaults.PERFORMANCE if table.max_gap is None else defaults.GAP
            metric, *others = self.specs(table.metric or usual, "metric")
            if others:
                raise InputError("it chooses by one metric, so that metric cannot have a grid")
            target = self.targets[metric.use]
            if target is not None and getattr(target, "ideal", None) is None:
                raise InputError(f"the metric {metric.label!r} declares no ideal value to tune towards")
            over = {
                key: self._each_value(values, key, owner)
                if isinstance(values, list)
                else read_range(key, values, table)
                for key, values in table.over.items()
            }
            return Tune(over, metric, table.accuracy_tolerance, table.validation_size, table.trials, table.max_gap)


def is_path_parameter(name: str) -> bool:
    return name.rpartition("_")[2] in ("path", "file")


def _at_point(named: Spec, target: Any, entry: Entry, point: dict[str, Any], swept: list[str]) -> Spec:
    """Return the spec at one point of its grid. A dotted name sets a parameter of a nested entry."""
    dotted = {key: key.partition(".")[0] for key in swept if isinstance(point.get(key.partition(".")[0]), Spec)}
    dotted = {key: nested for key, nested in dotted.items() if key != nested}
    spec = replace(named, params={key: value for key, value in point.items() if key not in dotted})
    for key, nested in dotted.items():
        if key.partition(".")[2] in point[nested].params:
            raise InputError(f"the parameter {key!r} is given twice")
        spec = spec.with_setting(key, point[key])
    varied = {key: point[key] for key in swept}
    fixed = {} if entry.label else {k: v for k, v in point.items() if k not in swept and k not in dotted.values()}
    name = entry.label or named.label
    spec = replace(spec, grid=grid_values(varied), swept=varied_strength(varied, target))
    return replace(spec, label=label_with(name, fixed | varied), sweep=label_with(name, fixed))


def _frozen(value: Any) -> Live:
    try:
        return Live.of(value)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"{type(value).__name__} cannot be sent to a worker process: {error}") from error
