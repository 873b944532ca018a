"""Results format 3: its version and its tables' columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import pyarrow as pa

from fairbench.core.errors import InputError
from fairbench.core.notes.base import Note, in_words
from fairbench.core.notes.cells import Caveat, NotRun
from fairbench.core.notes.storage import as_text
from fairbench.core.status import Kind, Status

FORMAT = 3
VERSION_KEY = b"fairbench.format"


@dataclass(kw_only=True)
class Findings:
    """The columns of the cells table that come from a cell's outcome."""

    constant: bool | None = None
    empty_selection: bool | None = None
    fairness_aware: bool | None = None
    reads_group: str | None = None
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
    target_kind: str | None = None
    procedure: str | None = None
    seconds: float | None = None
    cpu_seconds: float | None = None
    reads_group_checked: str | None = None
    fifths: str | None = None
    label_jackknife: str | None = None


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
    message: str | None = str(NotRun())
    caveat: str | None = None
    notes: str | None = as_text([NotRun()])


@dataclass(kw_only=True)
class CellRow(Findings, _Planned):
    """One row of the cells table. docs/results.md explains the columns."""

    kind: Kind
    sweep: str
    grid: str | None
    swept: str | None = None
    definition: str
    settings: str
    edition: str | None = None
    track: str | None = None
    data: str | None = None
    outcome: str | None = None
    log: str | None = None

    def finish(self, findings: Findings, log: str | None) -> None:
        vars(self).update(vars(findings), status=Status.OK, log=log)

    def set_notes(self, notes: Sequence[Note]) -> None:
        vars(self).update(columns_of_notes(notes))


def columns_of_notes(notes: Sequence[Note]) -> dict[str, str | None]:
    """Give a cell's notes as records, and in words for people who open the table themselves."""
    return {
        "message": in_words(note for note in notes if not isinstance(note, Caveat)),
        "caveat": in_words(note for note in notes if isinstance(note, Caveat)),
        "notes": as_text(notes),
    }


def _type_name(annotation: Any) -> str:
    """Return the name of a field's type, whether or not the field may also be None."""
    first = (get_args(annotation) or [annotation])[0]
    return getattr(first, "__name__", "")


_TYPES = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
_CELL = "cell dataset protocol method seed:int fold:int"
_COLUMNS = {
    "leaderboard": "dataset protocol method attribute metric mean:float std:float ci_low:float ci_high:float "
    "n:int distance:float rank:int interval chance_gap:float n_missing:int constant:float note "
    "distance_std:float distance_low:float distance_high:float shared_distance:float complete:bool "
    "same_as worst_of_rest small_groups home_mean:float home_distance:float loss:float loss_low:float loss_high:float "
    "gap_between gap_to notes",
    "scores": f"{_CELL} attribute metric value:float note failed:bool ci_low:float ci_high:float interval jackknife "
    "square:float home_value:float home_margin:float gap_between gap_to usual_chance:float chance_gap:float",
    "cells": " ".join(f"{f.name}:{_type_name(f.type)}" for f in fields(CellRow)),
    "groups": f"{_CELL} attribute group tp:float fp:float tn:float fn:float rows:int "
    "effective_rows:float privileged:bool singled_out:bool mean_label:float mean_prediction:float "
    "sd_prediction:float mean_squared_error:float sd_squared_error:float",
    "curves": f"{_CELL} attribute metric step:int scope value:float",
    "counts": f"{_CELL} attribute group label:int prediction:int rows:int weight:float",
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


def as_frame(name: str, rows: pd.DataFrame | list[dict[str, Any]]) -> pd.DataFrame:
    """Convert rows to a DataFrame with the columns and types of the table called `name`."""
    if isinstance(rows, list):
        return pa.Table.from_pylist(rows, SCHEMAS[name]).to_pandas()
    typed = pa.Table.from_pandas(rows, SCHEMAS[name], preserve_index=False, nthreads=1)
    return typed.replace_schema_metadata().to_pandas()
