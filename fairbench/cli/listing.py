"""What `list` and `run --dry-run` print."""

import inspect
from typing import TYPE_CHECKING

from tabulate import tabulate

from fairbench.core.defaults import FILLED_BY_THE_HARNESS
from fairbench.core.errors import InputError, unknown
from fairbench.core.registry import KINDS, Registry
from fairbench.suite.source import shipped_suites

if TYPE_CHECKING:
    from fairbench.suite.plan import Plan


def describe(what: str | None) -> str:
    """Describe all that is installed, one kind of entry, or one entry. Only the last imports a plugin."""
    registry = Registry()
    registry.warn_of_broken()
    kind = what and what.removesuffix("s")
    if kind == "suite":
        return "\n".join(shipped_suites())
    if what is None or kind in KINDS:
        entries = sorted(registry.entries, key=lambda entry: (KINDS.index(entry.kind), entry.name))
        rows = [[e.kind, e.name, e.package, e.version] for e in entries if kind in (None, e.kind)]
        return tabulate(rows, ["kind", "name", "package", "version"], disable_numparse=True)
    names = [*(entry.name for entry in registry.entries), *(f"{kind}s" for kind in KINDS), "suites"]
    if "/" not in what and what not in names:
        raise InputError(unknown("kind or name", what, names))
    return _entry(registry, what)


def _entry(registry: Registry, name: str) -> str:
    from fairbench.core.parameters import allowed_values, named_parameters
    from fairbench.data.targets import kinds_in_words
    from fairbench.suite.sweeps import declared_sweep

    entry = registry.find(name)
    target = entry.load()
    parameters = list(named_parameters(target).values()) if callable(target) else []
    if entry.kind == "metric" and not inspect.isclass(target):
        parameters = parameters[1:]
    rows = [
        [p.name, "required" if p.default is p.empty else repr(p.default), allowed_values(target, p.name)]
        for p in parameters
        if p.name not in FILLED_BY_THE_HARNESS and (entry.kind, p.name) != ("mitigation", "estimator")
    ]
    sweep = [f"`sweep = true` runs it at {name} = {values}." for name, values in declared_sweep(target).items()]
    kinds = [
        *getattr(target, "fairbench_targets", getattr(target, "targets", ())),
        *getattr(target, "fairbench_variants", ()),
    ]
    kinds = [*kinds, "binary"] if hasattr(target, "fairbench_variants") else kinds
    ideal = getattr(target, "ideal", None)
    paragraphs = [
        f"{entry.name}: a {entry.kind} from {entry.package} {entry.version}",
        inspect.cleandoc(target.__doc__ or ""),
        entry.kind == "metric" and ("Not ranked." if ideal is None else f"Ideal value: {ideal:g}"),
        tabulate(rows, ["parameter", "default", "values"], disable_numparse=True) if rows else "No parameters.",
        *sweep,
        kinds not in ([], ["binary"]) and f"Its target may be {kinds_in_words(kinds)}.",
        inspect.cleandoc(getattr(target, "citation", None) or ""),
    ]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def describe_plan(plan: "Plan", form: str) -> str:
    from collections import Counter

    from fairbench.report.formats.records import records_of
    from fairbench.report.formats.rendering import render
    from fairbench.report.tables.table import Entry, Table

    cells = Counter((cell.dataset.label, cell.protocol_label, cell.method.label) for cell in plan.cells)
    rows = [[*map(Entry, names), Entry(f"{count:,}", count)] for names, count in cells.items()]
    table = Table(
        f"{plan.name}: {len(plan.cells):,} cells", ["dataset", "protocol", "method", "cells"], rows, together=[2, 3]
    )
    return render([table], records_of(table), form)
