"""Giving every cell of a suite a short label that no other cell has."""

from collections import Counter
from dataclasses import replace
from typing import Any

from fairbench.core.errors import InputError
from fairbench.methods.specs import Spec, definition
from fairbench.protocols.base import Protocol
from fairbench.suite.benchmark import PROTOCOLS
from fairbench.suite.cell import Cell
from fairbench.suite.labels import label_with


def with_groups_apart(cells: list[Cell]) -> list[Cell]:
    """Add its `groups` to an unlabelled dataset's label, where the suite has it under several groupings."""
    datasets = {id(cell.dataset): cell.dataset for cell in cells}
    ways = Counter(label for label, _ in {(spec.label, spec.groups) for spec in datasets.values()})
    renamed = {
        identity: replace(spec, label=f"{spec.label} by {' & '.join(spec.groups)}")
        for identity, spec in datasets.items()
        if spec.groups and not spec.is_labelled and ways[spec.label] > 1
    }
    return [replace(cell, dataset=renamed.get(id(cell.dataset), cell.dataset)) for cell in cells] if renamed else cells


def with_short_protocol_labels(cells: list[Cell]) -> list[Cell]:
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


def without_repeats(cells: list[Cell]) -> list[Cell]:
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
