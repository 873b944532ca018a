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
from fairbench.core.errors import InputError, message_of, unknown
from fairbench.core.parameters import named_parameters
from fairbench.core.registry import Registry, contained
from fairbench.isolation.reply import Reply
from fairbench.methods.building_metrics import build_metric
from fairbench.methods.specs import Method, Spec, definition, modules_of
from fairbench.metrics.declaring import Declaration
from fairbench.protocols.base import Protocol
from fairbench.standard.editions import Track, find_track
from fairbench.suite.benchmark import PROTOCOLS, blocks_of, require_entries
from fairbench.suite.entries import EntryReader, TrialImport, count_points
from fairbench.suite.labels import label_with
from fairbench.suite.schema import Cross, Published, PublishedRow, Suite, place
from fairbench.suite.source import Source
from fairbench.suite.tuning import joined

MAX_CELLS = 100_000


@dataclass(frozen=True, slots=True)
class Cell:
    """One dataset, protocol, method, seed and fold, with the metrics to score it by."""

    dataset: Spec
    protocol_label: str
    protocol: Protocol
    method: Method
    seed: int
    fold: int
    metrics: tuple[Spec, ...]
    data_seed: int | None
    """The seed, if the dataset is drawn anew for each."""
    protocol_is_labelled: bool
    track: Track | None = None
    """The track of the standard benchmark that it belongs to, if the suite has the key `benchmark`."""
    has_usual_metrics: bool = False
    """Whether the suite names no metrics. `metrics` then holds the defaults for a binary target, until the dataset has
    been loaded and its kind of target is known."""

    def __str__(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.names.items())

    @property
    def names(self) -> dict[str, Any]:
        """The columns that identify this cell in the results."""
        labels = {"dataset": self.dataset.label, "protocol": self.protocol_label, "method": self.method.label}
        return labels | {"seed": self.seed, "fold": self.fold}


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
        cells = _without_repeats(_with_short_protocol_labels(_with_groups_apart(cells)))
        if track:
            require_entries(track, (cell.method for cell in cells))
        parts = {part.label: part for cell in cells for part in cell.metrics}
        metrics = {label: (part, _declaration(part, reader)) for label, part in parts.items()}
        published = [row for number, block in enumerate(suite.published, 1) for row in _published(block, number, cells)]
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


def _with_groups_apart(cells: list[Cell]) -> list[Cell]:
    """Add its `groups` to an unlabelled dataset's label, where the suite has it under several groupings."""
    datasets = {id(cell.dataset): cell.dataset for cell in cells}
    ways = Counter(label for label, _ in {(spec.label, spec.groups) for spec in datasets.values()})
    renamed = {
        identity: replace(spec, label=f"{spec.label} by {' & '.join(spec.groups)}")
        for identity, spec in datasets.items()
        if spec.groups and not spec.is_labelled and ways[spec.label] > 1
    }
    return [replace(cell, dataset=renamed.get(id(cell.dataset), cell.dataset)) for cell in cells] if renamed else cells


def _with_short_protocol_labels(cells: list[Cell]) -> list[Cell]:
    """Shorten each unlabelled protocol's label to the settings that differ from others of its kind on that dataset.

    Those that change what a result means, such as noise, are always shown.
    """
    unlabelled: dict[tuple[str, str], dict[int, Protocol]] = {}
    for cell in cells:
        if not cell.protocol_is_labelled:
            unlabelled.setdefault((cell.dataset.label, cell.protocol.name), {})[id(cell.protocol)] = cell.protocol
    labels = {}
    for (dataset, name), protocols in unlabelled.items():
        usual = PROTOCOLS[name].usual_settings()
        varied = [key for key in usual if len({repr(vars(protocol)[key]) for protocol in protocols.values()}) > 1]
        varied += PROTOCOLS[name].always_shown
        for identity, protocol in protocols.items():
            shown = {key: vars(protocol)[key] for key in varied if vars(protocol)[key] != usual[key]}
            labels[dataset, identity] = label_with(name, shown)
    return [
        replace(cell, protocol_label=labels.get((cell.dataset.label, id(cell.protocol)), cell.protocol_label))
        for cell in cells
    ]


def _without_repeats(cells: list[Cell]) -> list[Cell]:
    """Keep each cell once, with all the metrics that any block gives it. Refuse a label that stands for two things."""
    meanings: dict[tuple[str, ...], Any] = {}

    def claim(thing: Any, what: str, *where: str) -> None:
        earlier = meanings.setdefault((what, *where), thing)
        if earlier is not thing and definition(earlier) != definition(thing):
            raise InputError(f"two different {what}s have the label {where[-1]!r}; give one another `label`")

    unique: dict[tuple[Any, ...], Cell] = {}
    with_usual: set[tuple[Any, ...]] = set()
    scored_by: dict[tuple[Any, ...], dict[str, Spec]] = {}
    for cell in cells:
        row = dataset, protocol, method = cell.dataset.label, cell.protocol_label, cell.method.label
        claim(cell.dataset, "dataset", dataset)
        claim(cell.protocol, "protocol", dataset, protocol)
        claim(cell.method, "method", dataset, protocol, method)
        for metric in cell.metrics:
            claim(metric, "metric", metric.label)
            scored_by.setdefault(row, {}).setdefault(metric.label, metric)
        unique.setdefault((*row, cell.seed, cell.fold), cell)
        if cell.has_usual_metrics:
            with_usual.add(row)
    metrics = {row: tuple(parts.values()) for row, parts in scored_by.items()}
    return [
        replace(cell, metrics=metrics[key[:3]], has_usual_metrics=key[:3] in with_usual) for key, cell in unique.items()
    ]


def _published(block: Any, number: int, cells: list[Cell]) -> Iterator[dict[str, Any]]:
    with place(f"published {number}"):
        table = Published.read(block)
    for position, raw in enumerate(table.values, 1):
        with place(f"published {number}, values, entry {position}"):
            row, matching = PublishedRow.read(raw), cells
            for key in ("dataset", "protocol", "method"):
                if (label := getattr(row, key)) is not None:
                    choices = dict.fromkeys(cell.names[key] for cell in matching)
                    if label not in choices:
                        raise InputError(unknown(key, label, choices))
                    matching = [cell for cell in matching if cell.names[key] == label]
            if len({cell.protocol_label for cell in matching}) > 1:
                raise InputError("this method runs under several protocols; say which with `protocol`")
            names = {key: matching[0].names[key] for key in ("dataset", "protocol", "method")}
            for metric, stated in (row.model_extra or {}).items():
                if metric not in (labels := [part.label for part in matching[0].metrics]):
                    raise InputError(unknown("metric", metric, labels))
                numbers = stated if isinstance(stated, list) else [stated]
                if len(numbers) not in (1, 2) or not all(type(number) in (int, float) for number in numbers):
                    raise InputError(f"{metric} should be a value or [value, standard deviation], not {stated!r}")
                value, sd = numbers[0], numbers[1] if len(numbers) == 2 else None
                tolerance = table.tolerance.get(metric)
                yield names | {
                    "metric": metric,
                    "value": value,
                    "sd": sd,
                    "tolerance": tolerance,
                    "source": table.source,
                }
