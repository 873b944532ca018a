"""A suite, checked and expanded into cells."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, cast

from fairbench.adapters.description import SEED_NAMES
from fairbench.core import defaults
from fairbench.core.errors import InputError, message_of
from fairbench.core.parameters import named_parameters
from fairbench.core.registry import Registry, contained
from fairbench.isolation.reply import Reply
from fairbench.methods.building_metrics import build_metric
from fairbench.methods.specs import Method, Spec, modules_of
from fairbench.metrics.declaration import Declaration
from fairbench.protocols.base import Protocol
from fairbench.standard.editions import Track, find_track
from fairbench.suite.benchmark import PROTOCOLS, blocks_of, require_entries
from fairbench.suite.cell import Cell
from fairbench.suite.cell_labels import with_groups_apart, with_short_protocol_labels, without_repeats
from fairbench.suite.entries import EntryReader, TrialImport, count_points
from fairbench.suite.published import published_figures
from fairbench.suite.schema import Cross, Suite, place
from fairbench.suite.source import Source
from fairbench.suite.tuning import joined

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Plan:
    name: str
    description: str
    source: Source
    cells: list[Cell]
    metrics: dict[str, tuple[Spec, Declaration]]
    published: list[dict[str, Any]]
    targets: Mapping[Any, Any]
    """The object behind each spec's `use`."""
    import_failures: Mapping[str, Reply]
    """By module, those that hang or crash when imported."""
    usual_metrics: Callable[[str], dict[str, tuple[Spec, Declaration]]]
    """Gives the default metrics for a kind of target."""
    seeds: int | list[int] | None
    """The seeds that the caller gave to override the suite's, or None."""

    @cached_property
    def protocol_defaults(self) -> dict[str, dict[str, Any]]:
        """The default settings of its protocols, by the name under which their settings are stored."""
        return {
            kind.__name__: kind.usual_settings() for kind in dict.fromkeys(type(cell.protocol) for cell in self.cells)
        }

    def import_failure(self, needer: Cell | Spec) -> Reply | None:
        """Return the reason why a cell cannot run, or a metric cannot be used, if a module failed to import."""
        if not self.import_failures:
            return None
        modules = modules_of([needer.dataset, needer.method] if isinstance(needer, Cell) else needer)
        return next((self.import_failures[module] for module in modules if module in self.import_failures), None)


def make_plan(
    source: Source, seeds: int | list[int] | None = None, trial_import: TrialImport = lambda module: None
) -> Plan:
    """Check everything that can be checked without data. `seeds` overrides the suite's."""
    try:
        return _make_plan(source, seeds, trial_import)
    except InputError as error:
        if (hidden := source.stand_ins.redactor.without_secrets(str(error))) == str(error):
            raise
    raise InputError(hidden)  # outside the handler, so that no traceback quotes the first message


def _make_plan(source: Source, seeds: int | list[int] | None, trial_import: TrialImport) -> Plan:
    registry = Registry(lambda module: getattr(trial_import(module), "note", None))
    registry.warn_of_broken()
    reader = EntryReader(registry, source, trial_import)
    with place(source.file_name):
        suite = Suite.read(source.content)
        shared = {key: value for key, value in source.content.items() if key in Cross.model_fields}
        track = None if suite.benchmark is None else find_track(suite.benchmark)
        cells: list[Cell] = []
        for number, block in enumerate(suite.cross or [{}], 1):
            with place(f"cross {number}" if suite.cross else ""):
                Cross.read(block)
                stated = shared | block | ({} if seeds is None else {"seeds": seeds})
                for whole in blocks_of(track, stated) if track else [stated]:
                    cells += _expand(Cross.read(whole), reader, MAX_CELLS - len(cells), track)
        cells = without_repeats(with_short_protocol_labels(with_groups_apart(cells)))
        if track:
            require_entries(track, (cell.method for cell in cells))
        parts = {part.label: part for cell in cells for part in cell.metrics}
        metrics = {label: (part, _declaration(part, reader)) for label, part in parts.items()}
        published = [
            row for number, block in enumerate(suite.published, 1) for row in published_figures(block, number, cells)
        ]
    name = suite.name or Path(source.file_name).stem
    description = source.stand_ins.redactor.shareable(suite.description)

    def usual_metrics(kind: str) -> dict[str, tuple[Spec, Declaration]]:
        parts = _axis(list(defaults.SUITE_METRICS[kind]), "metrics", reader)
        return {part.label: (part, _declaration(part, reader)) for part in parts}

    return Plan(
        name,
        description,
        source,
        cells,
        metrics,
        published,
        reader.targets,
        reader.import_failures,
        usual_metrics,
        seeds,
    )


def _expand(cross: Cross, reader: EntryReader, room: int, track: Track | None) -> Iterator[Cell]:
    seeds = list(range(cross.seeds)) if isinstance(cross.seeds, int) else cross.seeds
    for seed, times in Counter(seeds).items():
        if times > 1:
            raise InputError(f"seeds: {seed} is listed twice")
    if is_usual := cross.metrics is None:
        cross.metrics = list(defaults.SUITE_METRICS["binary"])
    keys = ("protocol", "datasets", "selectors", "mitigations", "learners")
    entries = {key: _entries(cross, key) for key in (*keys, "metrics")}
    points = {key: sum(map(count_points, raw)) for key, raw in entries.items()}
    for_one_fold = len(seeds) * math.prod(points[key] for key in keys)
    _require_room(max(for_one_fold, points["metrics"]), room)
    axes = {key: _axis(raw, key, reader) for key, raw in entries.items()}
    with place("protocol"):
        protocols = [(part, _protocol(part, cross.stratify)) for part in axes["protocol"]]
    _require_room(for_one_fold // len(protocols) * sum(protocol.n_folds for _, protocol in protocols), room)
    methods = [Method(*parts) for parts in product(axes["selectors"], axes["mitigations"], axes["learners"])]
    for method in methods:
        if len(method.tunes) > 1:
            with place(method.label):
                joined(list(method.tunes.values()))
    metrics = tuple(axes["metrics"])
    for dataset, (stated, protocol) in product(axes["datasets"], protocols):
        target = reader.targets[dataset.use]
        seeded = callable(target) and (named_parameters(target).keys() - dataset.params) & {*SEED_NAMES}
        for method, seed, fold in product(methods, seeds, range(protocol.n_folds)):
            data_seed = seed if seeded else None
            yield Cell(
                dataset,
                stated.label,
                protocol,
                method,
                seed,
                fold,
                metrics,
                data_seed,
                stated.is_labelled,
                track,
                is_usual,
            )


def _entries(cross: Cross, key: str) -> list[Any]:
    raw = getattr(cross, key)
    if raw is None:
        raise InputError(f"the key {key!r} is required, in each cross or at the top")
    if isinstance(raw, list) and not raw:
        raise InputError(f"{key} is empty, so nothing would run")
    return raw if isinstance(raw, list) else [raw]


def _axis(entries: list[Any], key: str, reader: EntryReader) -> list[Any]:
    kind = key.removesuffix("s")
    parts: dict[tuple[str, ...], Spec | None] = {}
    for number, raw in enumerate(entries, 1):
        with place(f"{key}, entry {number}" if key != "protocol" else key):
            is_none = kind in ("selector", "mitigation") and (raw is None or (isinstance(raw, str) and raw == "none"))
            for part in [None] if is_none else reader.specs(raw, kind):
                label = "none" if part is None else part.label
                name = (label, *(part.groups if part and not part.is_labelled else ()))
                if name in parts:
                    raise InputError(f"two entries have the label {label!r}; give one another `label`")
                parts[name] = part
    return list(parts.values())


def _protocol(part: Spec, stratify: bool) -> Protocol:
    kind: Any = PROTOCOLS[str(part.use)]
    inherited = {"stratify": stratify} if "stratify" in named_parameters(kind) else {}
    return cast(Protocol, kind(**inherited | dict(part.params)))


def _declaration(metric: Spec, reader: EntryReader) -> Declaration:
    if reader.import_failures.keys() & modules_of(metric):
        return Declaration()
    try:
        with contained():
            declared = Declaration.of(build_metric(metric))
        return replace(declared, ideal=None if declared.ideal is None else float(declared.ideal))
    except Exception as error:
        raise InputError(f"the metric {metric.label} cannot be built: {message_of(error)}") from error


def _require_room(cells: int, room: int) -> None:
    if cells > room:
        raise InputError(f"this makes at least {cells + MAX_CELLS - room:,} cells; the limit is {MAX_CELLS:,}")
