"""Restricting results to the methods and datasets that a user chose, so that ranks and tests cover only those."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from fairbench.analysis.leaderboard import with_leaderboard
from fairbench.core.errors import InputError, listing, unknown
from fairbench.results.folder import Results
from fairbench.results.layout import CELL_TABLES

Names = str | Iterable[str] | None
"""One label or several. None stands for all."""


def narrowed(results: Results, methods: Names = None, datasets: Names = None, baseline: str | None = None) -> Results:
    """Keep only these `methods` and `datasets`. The `baseline` stays, even if it is not among the `methods`."""
    cells = results.cells
    if baseline is not None and baseline not in set(cells.method):
        raise InputError(unknown("baseline", baseline, cells.method.unique()))
    chosen_methods, chosen_datasets = method_labels(results, methods), chosen("dataset", datasets, cells.dataset)
    is_kept = (cells.method.isin(chosen_methods) | (cells.method == baseline)) & cells.dataset.isin(chosen_datasets)
    if is_kept.all():
        return results
    ran = set(cells.method[is_kept])
    absent = [name for name in (chosen_methods if methods else []) + [baseline] if name and name not in ran]
    if absent:
        raise InputError(f"{listing(dict.fromkeys(absent))} did not run on {listing(chosen_datasets)}")
    return only_cells(results, cells.cell[is_kept])


def only_cells(results: Results, kept: Iterable[str]) -> Results:
    tables = {name: getattr(results, name) for name in CELL_TABLES}
    tables = {name: rows[rows.cell.isin(kept)].reset_index(drop=True) for name, rows in tables.items()}
    ran, record = set(zip(tables["cells"].dataset, tables["cells"].method, strict=True)), dict(results.record)
    record["published"] = [row for row in record["published"] if (row["dataset"], row["method"]) in ran]
    record["datasets"] = {name: facts for name, facts in record["datasets"].items() if any(name == d for d, _ in ran)}
    return with_leaderboard(replace(results, record=record, **tables))


def only_binary(results: Results, analysis: str | None = None) -> Results:
    """Keep the datasets that have two labels. If there is none, refuse the named analysis, which needs them."""
    binary = [name for name in results.cells.dataset.unique() if results.target_of(name).kind == "binary"]
    if analysis and not binary:
        raise InputError(f"the analysis {analysis} needs a favourable label; for other targets, try --analysis groups")
    is_kept = results.cells.dataset.isin(binary)
    if is_kept.all():
        return results
    tables = {name: getattr(results, name) for name in (*CELL_TABLES, "leaderboard")}
    return replace(results, **{name: rows[rows.dataset.isin(binary)] for name, rows in tables.items()})


def method_labels(results: Results, methods: Names) -> list[str]:
    """Return the labels of these methods, in the order given. A grid's name stands for all its settings."""
    cells = results.cells.drop_duplicates("method")
    settings = {sweep: list(labels) for sweep, labels in cells.groupby("sweep", sort=False).method}
    settings |= {label: [label] for label in cells.method}
    names = chosen("method", methods, list(settings)) if methods else cells.method
    return list(dict.fromkeys(label for name in names for label in settings[name]))


def chosen(what: str, given: Names, choices: Sequence[str] | Mapping[str, object]) -> list[str]:
    """Check the `given` names against the `choices` and return them. If none is given, return all the choices."""
    known = list(dict.fromkeys(choices))
    names = list(dict.fromkeys([given] if isinstance(given, str) else () if given is None else given))
    for name in names:
        if name not in known:
            raise InputError(unknown(what, name, known))
    return names or known
