"""Checking that a label means the same method or metric in several folders, and renaming it where it does not."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError
from fairbench.core.registry import DISTRIBUTION
from fairbench.core.status import Status
from fairbench.results.folder import Results
from fairbench.results.identity import Provenance, cell_name, changed_defaults
from fairbench.results.layout import CELL_NAMES, CELL_TABLES

_COUNTS = ["attribute", "group", "tp", "fp", "tn", "fn", "mean_prediction", "mean_squared_error"]
_CLASS_COUNTS = ["attribute", "group", "label", "prediction", "weight"]
ROUNDING = 1e-6


@dataclass(frozen=True)
class _Evidence:
    """What two folders show about one label."""

    differences: list[str]
    """How a third party's code, or any part's defaults, differ between them."""
    agreements: list[bool]
    """For each cell that both ran, whether it came out the same."""
    built_in_differs: bool = False


def with_variants_apart(sources: Sequence[Results]) -> tuple[list[Results], list[str]]:
    """Add the folder's name to each label that means different things.

    Return the results, and notes on the findings.
    """
    notes: list[str] = []
    apart = list(sources)
    for what in ("method", "metric"):
        evidence, rename = (_of_method, _method_renamed) if what == "method" else (_of_metric, _metric_renamed)
        labels = [set(s.cells.method[s.cells.status == Status.OK] if what == "method" else s.metrics) for s in apart]
        for label in sorted(set().union(*labels)):
            holders = [at for at, own in enumerate(labels) if label in own]
            variants, said = _variants(holders, apart, label, evidence)
            names = [f"{label} [{short_name(sources, variant[0])}]" for variant in variants]
            if len(variants) > 1:
                notes.append(f"the {what} {label} is split into {' and '.join(names)}: {'; '.join(said)}")
                for variant, name in zip(variants, names, strict=True):
                    for at in variant:
                        apart[at] = rename(apart[at], label, name)
            elif said:
                notes.append(f"the {what} {label} is kept as one, with {'; '.join(said)}")
    return apart, notes


def _variants(
    holders: list[int], sources: list[Results], label: str, evidence: Callable[[Results, Results, str], _Evidence]
) -> tuple[list[list[int]], list[str]]:
    """Group the folders by what the label means in them. Return the groups, and the differences that were found."""
    variants: list[list[int]] = []
    said: dict[str, None] = {}
    for at in holders:
        for variant in variants:
            found = [evidence(sources[other], sources[at], label) for other in variant]
            contradicted = any(not all(one.agreements) for one in found)
            vouched_for = any(one.agreements or not one.differences for one in found)
            said.update(dict.fromkeys(difference for one in found for difference in one.differences))
            if any(one.built_in_differs for one in found):
                said["other built-in code"] = None
            if contradicted:
                said["a cell that both ran came out differently"] = None
            elif not vouched_for:
                said["no cell that both ran shows them to agree"] = None
            else:
                variant.append(at)
                break
        else:
            variants.append([at])
    return variants, list(said)


def _of_method(first: Results, second: Results, label: str) -> _Evidence:
    ours, theirs = (r.cells[(r.cells.method == label) & (r.cells.status == Status.OK)] for r in (first, second))
    shared = ours.merge(theirs, on="cell", suffixes=("", "_theirs"))
    agreements = [_same_predictions(first, second, row) for row in shared.itertuples()]
    # One label may use different code on different datasets, so compare within a dataset if the folders share any.
    pairs = (
        ours[["dataset", "code"]].drop_duplicates().merge(theirs[["dataset", "code"]].drop_duplicates(), on="dataset")
    )
    codes = zip(pairs.code_x, pairs.code_y, strict=True) if len(pairs) else product(set(ours.code), set(theirs.code))
    evidence = _with_code(first, second, codes, agreements)
    definitions = [json.loads(text) for text in ours.definition.unique()]
    changed = dict.fromkeys(changed_defaults(definitions, first.record["defaults"], second.record["defaults"]))
    return replace(evidence, differences=[*evidence.differences, *(f"another default for {name}" for name in changed)])


def _with_code(first: Results, second: Results, codes: Iterable[tuple[str, str]], agreements: list[bool]) -> _Evidence:
    pairs = [(Provenance(**first.record["code"][a]), Provenance(**second.record["code"][b])) for a, b in sorted(codes)]
    # A folder that is itself merged may hold several codes that are known to agree. It is enough to match one.
    matched = {side.name for pair in pairs if not any(pair[0].differences(pair[1])) for side in pair}
    unmatched = [pair for pair in pairs if matched.isdisjoint(side.name for side in pair)]
    differences = list(dict.fromkeys(found for ours, theirs in unmatched for found in ours.differences(theirs)))
    # A difference in built-in code is reported only within one release. Between releases, the note on versions says it.
    same_release = first.record["versions"].get(DISTRIBUTION) == second.record["versions"].get(DISTRIBUTION)
    built_in_differs = same_release and bool(pairs) and all(ours.built_in != theirs.built_in for ours, theirs in pairs)
    return _Evidence(differences, agreements, built_in_differs)


def _same_predictions(first: Results, second: Results, row: Any) -> bool:
    """Tell whether a cell came out the same, but for the rounding of its scores on another processor."""
    if row.predictions == row.predictions_theirs:
        return True
    has_answers = isinstance(row.answers, str) and isinstance(row.answers_theirs, str)
    if (has_answers and row.answers != row.answers_theirs) or str(row.selected) != str(row.selected_theirs):
        return False
    try:
        ours, theirs = first.outcome(row.cell), second.outcome(row.cell)
    except InputError:  # a folder was shared without its outcome files, so compare the counts instead
        name, columns = ("counts", _CLASS_COUNTS) if first.target_of(row.dataset).classes else ("groups", _COUNTS)
        tables = (getattr(results, name) for results in (first, second))
        one, other = (table[table.cell == row.cell][columns].reset_index(drop=True) for table in tables)
        return bool(one.equals(other))
    if ours.y_score is None or theirs.y_score is None:
        return ours.y_score is theirs.y_score and np.array_equal(ours.y_pred, theirs.y_pred)
    return np.array_equal(ours.y_pred, theirs.y_pred) and _close(ours.y_score, theirs.y_score)


def _of_metric(first: Results, second: Results, label: str) -> _Evidence:
    codes = product(first.record["metric_code"].get(label, ()), second.record["metric_code"].get(label, ()))
    evidence = _with_code(first, second, codes, [])
    if not evidence.differences or first.metrics[label].timed:
        return replace(evidence, built_in_differs=False)
    ours, theirs = (r.scores[r.scores.metric == label].dropna(subset="value") for r in (first, second))
    shared = ours.merge(theirs, on=["cell", "attribute"])
    return _Evidence(evidence.differences, [_close(shared.value_x, shared.value_y)] if len(shared) else [])


def _close(first: Any, second: Any) -> bool:
    return bool(np.allclose(first, second, rtol=ROUNDING, atol=ROUNDING, equal_nan=True))


def _method_renamed(results: Results, label: str, name: str) -> Results:
    cells, suffix = results.cells.copy(), name.removeprefix(label)
    own = cells.method == label
    cells.loc[own, "sweep"] += suffix
    cells.loc[own & (cells.learner == label), "learner"] = name
    renamed = cells[own].assign(method=name)
    ids = dict(zip(renamed.cell, map(cell_name, renamed[CELL_NAMES].to_dict("records")), strict=True))
    tables = {table: getattr(results, table) for table in CELL_TABLES} | {"cells": cells}
    tables = {table: _replaced(rows, method={label: name}, cell=ids) for table, rows in tables.items()}
    return replace(
        results, **tables, record=results.record | {"published": list(_published(results, "method", label, name))}
    )


def _metric_renamed(results: Results, label: str, name: str) -> Results:
    record: dict[str, Any] = results.record | {"published": list(_published(results, "metric", label, name))}
    for key in ("metrics", "metric_definitions", "metric_code"):
        record[key] = {name if own == label else own: value for own, value in record[key].items()}
    scores, curves = (_replaced(rows, metric={label: name}) for rows in (results.scores, results.curves))
    return replace(results, scores=scores, curves=curves, record=record)


def _replaced(rows: pd.DataFrame, **by_column: Mapping[str, str]) -> pd.DataFrame:
    changed = {column: rows[column].map(new).fillna(rows[column]) for column, new in by_column.items() if len(rows)}
    return rows.assign(**changed).astype(rows.dtypes)


def _published(results: Results, key: str, label: str, name: str) -> Iterator[dict[str, Any]]:
    return (row | {key: name} if row[key] == label else row for row in results.record["published"])


def short_name(sources: Sequence[Results], at: int) -> str:
    """Return a folder's name, followed by its position if another of the folders has the same name."""
    names = [source.folder.resolve().name for source in sources]
    return names[at] if names.count(names[at]) == 1 else f"{names[at]} {at + 1}"
