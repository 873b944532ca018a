"""Results format 2: its version, its tables' columns, and how a file is written."""

import json
import math
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from fairbench.core.errors import InputError, storable
from fairbench.core.status import Kind, Status

FORMAT = 2
VERSION_KEY = b"fairbench.format"
NOT_RUN = "not run: the run was stopped first"
EMPTY_SELECTION = "the selection is empty, so the majority class is predicted"
LATER_ROWS = (
    "the rows are dated, and training includes later rows than those tested: to test on the future, use holdout with "
    'by = "time", or a stream that is not shuffled'
)


@dataclass(kw_only=True)
class Findings:
    """The columns of the cells table that come from a cell's outcome."""

    message: str | None = NOT_RUN
    constant: bool | None = None
    empty_selection: bool | None = None
    fairness_aware: bool | None = None
    reads_group: str | None = None
    caveat: str | None = None
    selected: str | None = None
    tuned: str | None = None
    trials: int | None = None
    details: str | None = None
    n_train: int | None = None
    n_available: int | None = None
    n_test: int | None = None
    shuffled: bool | None = None
    trains_on_later_rows: bool | None = None
    code: str | None = None
    split: str | None = None
    predictions: str | None = None
    answers: str | None = None
    machine: str | None = None


@dataclass(kw_only=True)
class _Planned:
    cell: str
    dataset: str
    protocol: str
    method: str
    selector: str = "none"
    mitigation: str = "none"
    learner: str
    seed: int
    fold: int
    status: Status = Status.SKIPPED


@dataclass(kw_only=True)
class CellRow(Findings, _Planned):
    """One row of the cells table. docs/results.md explains the columns."""

    kind: Kind
    sweep: str
    grid: str | None
    definition: str
    settings: str
    data: str | None = None
    outcome: str | None = None
    log: str | None = None

    def finish(self, findings: Findings, log: str | None) -> None:
        vars(self).update(vars(findings), status=Status.OK, log=log)


def _type_name(annotation: Any) -> str:
    """The name of a field's type, which is "int" for both `int` and `int | None`."""
    first = (get_args(annotation) or [annotation])[0]
    return getattr(first, "__name__", "")


_TYPES = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
_CELL = "cell dataset protocol method seed:int fold:int"
_COLUMNS = {
    "leaderboard": "dataset protocol method attribute metric mean:float std:float ci_low:float ci_high:float "
    "n:int distance:float rank:int interval chance_gap:float n_missing:int constant:float note "
    "distance_std:float distance_low:float distance_high:float shared_distance:float complete:bool "
    "same_as worst_of_rest small_groups home_mean:float home_distance:float loss:float loss_low:float loss_high:float",
    "scores": f"{_CELL} attribute metric value:float note failed:bool ci_low:float ci_high:float interval jackknife "
    "square:float home_value:float home_margin:float",
    "cells": " ".join(f"{f.name}:{_type_name(f.type)}" for f in fields(CellRow)),
    "groups": f"{_CELL} attribute group tp:float fp:float tn:float fn:float rows:int "
    "effective_rows:float privileged:bool",
    "curves": f"{_CELL} attribute metric step:int scope value:float",
}
SCHEMAS = {
    table: pa.schema(
        [(name, _TYPES.get(kind, pa.string())) for name, _, kind in (c.partition(":") for c in columns.split())],
        metadata={VERSION_KEY: str(FORMAT)},
    )
    for table, columns in _COLUMNS.items()
}


def require_known_version(version: int, path: Path) -> None:
    if version > FORMAT:
        raise InputError(f"{path} is in results format {version}, and this fairbench reads up to {FORMAT}; upgrade it")


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write a file so that it appears whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.fairbench-partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, whatever a plugin has put in `value`."""
    return json.dumps(_plain(value), indent=indent, ensure_ascii=False)


def _plain(value: Any) -> Any:
    if type(value) is str:  # the commonest by far
        return storable(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {storable(str(key)): _plain(item) for key, item in value.items()}
    return storable(str(value))
