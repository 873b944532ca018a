"""An outcome as a parquet file: one row for each test row, and the rest as JSON in its metadata."""

import json
import zlib
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairbench.core.notes.cells import Warned
from fairbench.core.notes.storage import as_values, from_values
from fairbench.core.status import ReadsGroup
from fairbench.counts import Array
from fairbench.data.targets import target_class
from fairbench.metrics.facts import MethodFacts, ProtocolFacts, Trial
from fairbench.metrics.outcome import Checkpoint, Outcome
from fairbench.results.format import FORMAT, VERSION_KEY, require_known_version
from fairbench.results.identity import Provenance
from fairbench.results.limits import check_size
from fairbench.results.migration.outcome_facts import upgraded_facts
from fairbench.results.storing import to_json

_ARRAYS = {
    "row": "rows",
    "y_true": "y_true",
    "y_pred": "y_pred",
    "y_score": "y_score",
    "weight": "given_weights",
    "unit": "units",
}
_PLAIN = (
    "privileged",
    "n_columns",
    "seconds",
    "cpu_seconds",
    "model_size",
    "window",
    "details",
    "others",
    "singled_out",
)
SHORT, LONG = 1000, 1_000_000
_OUTCOME_KEY, _CHECKSUM_KEY = b"fairbench.outcome", b"fairbench.checksum"


class DamagedOutcome(Exception):
    """The file is not what was written."""


@dataclass(frozen=True)
class Origin:
    """Where an outcome was made and by what code, and the warnings that were raised meanwhile."""

    machine: str
    provenance: Provenance
    versions: dict[str, str]
    warnings: tuple[Warned, ...]


def _columns_and_facts(outcome: Outcome) -> tuple[dict[str, Array], dict[str, Any]]:
    columns = {column: getattr(outcome, name) for column, name in _ARRAYS.items()}
    columns |= {f"group:{name}": groups.codes for name, groups in outcome.sensitive.items()}
    for point in outcome.checkpoints:
        columns |= {f"y_pred:{point.step}": point.y_pred, f"y_score:{point.step}": point.y_score}
    stated = {name: getattr(outcome, name) for name in (*_PLAIN, "selected", "size_history", "reselections")}
    stated["groups"] = {name: groups.categories.tolist() for name, groups in outcome.sensitive.items()}
    stated["checkpoints"] = [[p.step, p.selected, p.seconds, p.model_size, p.cpu_seconds] for p in outcome.checkpoints]
    stated["target_kind"], stated["classes"] = outcome.target.kind, outcome.target.classes
    method, protocol = outcome.method_facts, outcome.protocol_facts
    stated["method"] = asdict(method) | {"caveats": as_values(method.caveats)}
    stated["protocol"] = vars(protocol) | {"procedure": as_values(protocol.procedure)}
    return {name: values for name, values in columns.items() if values is not None}, stated


def to_bytes(outcome: Outcome, origin: Origin) -> bytes:
    columns, stated = _columns_and_facts(outcome)
    stated["origin"] = asdict(origin) | {"warnings": as_values(origin.warnings)}
    if outcome.home is not None:  # under `transfer`, the training domains' test rows are stored after the target's
        at_home, stated["home"] = _columns_and_facts(outcome.home)
        columns = {name: np.concatenate([columns[name], at_home[name]]) for name in columns if name in at_home}
        columns["home"] = (np.arange(len(columns["y_true"])) >= len(outcome.y_true)).astype(np.int8)
    text = to_json(stated).encode()
    metadata = {VERSION_KEY: str(FORMAT), _OUTCOME_KEY: text, _CHECKSUM_KEY: _checksum(text, columns)}
    sink = pa.BufferOutputStream()
    small = [name for name, values in columns.items() if values.dtype.kind == "i" and name not in ("row", "unit")]
    small = small if len(outcome.y_true) > SHORT else []  # packing a few rows takes longer than writing them
    table = pa.table(columns)
    with pq.ParquetWriter(
        sink, table.schema, use_dictionary=small, write_statistics=False, store_schema=True
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(metadata)
    return bytes(sink.getvalue())


def read_outcome(path: Path) -> Outcome:
    """Read a stored outcome, without its dataset. Its arrays are read-only."""
    return _with_home(*_read(path))


def read_with_origin(path: Path) -> tuple[Outcome, Origin]:
    """Read an outcome that this release has written, with its origin."""
    columns, stated = _read(path)
    origin = stated["origin"]
    provenance, warnings = Provenance(**origin["provenance"]), from_values(origin["warnings"])
    return _with_home(columns, stated), Origin(origin["machine"], provenance, origin["versions"], warnings)


def _read(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    try:
        with pa.OSFile(str(path)) as source:
            file = pq.ParquetFile(source, pre_buffer=False)
            metadata = file.metadata.metadata
            version = int(metadata[VERSION_KEY])
            check_size(file, path)
            if not all(map(pa.types.is_primitive, file.schema_arrow.types)):
                raise ValueError("a column holds something other than numbers")
            # A long outcome is read a column at a time, so that only one is ever held twice.
            names, is_long = file.schema_arrow.names, file.metadata.num_rows > LONG
            batches = [[name] for name in names] if is_long else [names]
            tables = (file.read(batch, use_threads=False) for batch in batches)
            columns = {name: _numbers(table[name]) for table in tables for name in table.column_names}
        intact = metadata[_CHECKSUM_KEY] == _checksum(metadata[_OUTCOME_KEY], columns)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise DamagedOutcome(str(error).strip()) from error
    require_known_version(version, path)
    if not intact:
        raise DamagedOutcome("its checksum is wrong")
    for values in columns.values():
        values.flags.writeable = False
    stated: dict[str, Any] = json.loads(metadata[_OUTCOME_KEY])
    return columns, stated if version == FORMAT else upgraded_facts(stated)


def _with_home(columns: dict[str, Array], stated: dict[str, Any]) -> Outcome:
    if "home" not in stated:
        return _outcome(columns, stated)
    n_away = int(columns["home"].argmax())
    away = {name: values[:n_away] for name, values in columns.items()}
    home = {name: values[n_away:] for name, values in columns.items()}
    return replace(_outcome(away, stated), home=_outcome(home, stated["home"]))


def _outcome(columns: dict[str, Array], stated: dict[str, Any]) -> Outcome:
    groups, method, protocol = stated["groups"].items(), stated["method"], stated["protocol"]
    typed = {
        "reads_group": ReadsGroup(method["reads_group"]),
        "caveats": from_values(method["caveats"]),
        "trials": tuple(Trial(**trial) for trial in method["trials"]),
    }
    return Outcome(
        **{name: columns.get(column) for column, name in _ARRAYS.items()},  # type: ignore[arg-type]
        **{name: stated[name] for name in _PLAIN},
        sensitive={name: _groups(columns[f"group:{name}"], tuple(names)) for name, names in groups},
        method_facts=MethodFacts(**method | typed),
        protocol_facts=ProtocolFacts(**protocol | {"procedure": from_values(protocol["procedure"])}),
        target=target_class(stated["target_kind"])(tuple(stated.get("classes", ()))),
        selected=tuple(stated["selected"]),
        size_history=tuple(map(tuple, stated["size_history"])),
        reselections=tuple(map(tuple, stated["reselections"])),
        checkpoints=tuple(
            Checkpoint(step, columns[f"y_pred:{step}"], columns.get(f"y_score:{step}"), tuple(selected), *rest)
            for step, selected, *rest in stated["checkpoints"]
        ),
    )


def _numbers(column: pa.ChunkedArray) -> Array:
    return np.asarray((column.chunk(0) if column.num_chunks == 1 else column).to_numpy())  # the first needs no copy


def _groups(codes: Array, names: tuple[str, ...]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_kind(names), validate=False)


@lru_cache(maxsize=64)
def _kind(names: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(list(names))  # making one takes as long as reading a small outcome


def _checksum(text: bytes, columns: dict[str, Array]) -> bytes:
    checksum = zlib.crc32(text)
    for name, values in columns.items():
        checksum = zlib.crc32(values.data if values.flags.c_contiguous else values.tobytes(), checksum)
        checksum = zlib.crc32(name.encode(), checksum)
    return str(checksum).encode()
