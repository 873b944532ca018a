"""From format 1 to format 2, which states what format 1 left inside its text, or in its outcomes."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.registry import DISTRIBUTION, Registry, about
from fairbench.core.status import Kind, Status
from fairbench.results.folder import Results
from fairbench.results.format import as_frame
from fairbench.results.identity import Provenance, array_digest, digest
from fairbench.results.migration.format_1_scores import with_uncertainty

_KINDS = {"Prequential": Kind.ROW_STREAM, "FeatureStream": Kind.FEATURE_STREAM}
_NO_SOURCES = digest({}, length=16)
"""Format 1's `code` for a method that has only libraries behind it."""


def to_format_2(results: Results) -> Results:
    record, cells, scores = results.record, results.cells, results.scores
    definitions = {text: _with_live_objects(json.loads(text)) for text in cells.definition.unique()}
    cells["kind"] = [_KINDS.get(json.loads(text)["use"], Kind.BATCH).value for text in cells.settings]
    cells["shuffled"] = [json.loads(text).get("shuffled") for text in cells.details.fillna("{}")]
    cells["machine"] = cells.machine.str.replace(r" \([0-9a-f]{6}\)$", "", regex=True)  # the host's name
    cells["grid"] = _grids(cells, definitions)
    cells["trials"] = [len(json.loads(text).get("trials", ())) or None for text in cells.details.fillna("{}")]
    cells["trains_on_later_rows"] = [_trains_on_later_rows(cell, record) for cell in cells.itertuples()]
    scores["failed"] = scores.note.str.startswith("the metric failed", na=False)
    record["code"] = {
        code: asdict(_provenance(definitions[text], code, record["versions"]))
        for code, text in zip(cells.code, cells.definition, strict=True)
    }
    cells["definition"] = [json.dumps(definitions[text], ensure_ascii=False) for text in cells.definition]
    record["metric_definitions"] = _with_live_objects(record["metric_definitions"])
    record["metric_code"], record["defaults"] = {}, {}
    for label, definition in record["metric_definitions"].items():
        # Format 1 did not record the code of a third party's metric. So a merge can tell that two folders used the same
        # metric only from a cell that both ran.
        if _has_third_party(definition):
            unknown = Provenance({f"{label}, as of {record['written']}": ""})
            record["code"][unknown.name], record["metric_code"][label] = asdict(unknown), [unknown.name]
    record["about"] = _built_in_descriptions(record, cells)
    _add_dataset_entries(record)
    return with_uncertainty(replace(results, cells=as_frame("cells", cells)))


def _built_in_descriptions(record: dict[str, Any], cells: pd.DataFrame) -> dict[str, dict[str, str]]:
    named = json.dumps([record["metric_definitions"], *map(json.loads, cells.definition.unique())])
    built_in = [entry for entry in Registry().entries if entry.package == DISTRIBUTION]
    return {entry.full_name: about(entry.load()) for entry in built_in if f'"{entry.full_name}"' in named}


def _add_dataset_entries(record: dict[str, Any]) -> None:
    """Copy each dataset's entry from the suite, so that a rerun can recognise its cells without the data."""
    for suite in record["suites"]:
        content = tomllib.loads(suite["text"])
        for listed in (block.get("datasets", []) for block in (content, *content.get("cross", ()))):
            for raw in listed if isinstance(listed, list) else [listed]:
                params: dict[str, Any] = {"use": raw} if isinstance(raw, str) else dict(raw)
                use, label = params.pop("use"), params.pop("label", None)
                params = dict(sorted((params.pop("params", {}) | params).items()))
                stated = ", ".join(f"{name}={value}" for name, value in params.items()).replace("'", "")
                label = label or use.rpartition(":")[2] + (f"({stated})" if stated else "")
                if label in record["datasets"]:
                    entry = {"use": use if ":" in use or "/" in use else f"{DISTRIBUTION}/{use}"}
                    record["datasets"][label]["entry"] = entry | ({"params": params} if params else {})


def _trains_on_later_rows(cell: Any, record: dict[str, Any]) -> bool | None:
    if cell.status != Status.OK:
        return None
    dataset = record["datasets"][cell.dataset]
    if not dataset["ordered"] or cell.kind == Kind.ROW_STREAM:
        return bool(dataset["ordered"] and cell.shuffled)
    return bool(cell.split != array_digest(np.arange(dataset["rows"] - int(cell.n_test), dataset["rows"])))


def _with_live_objects(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_live_objects(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_live_objects(item, key) for item in value]
    is_path = key.rpartition("_")[2] in ("path", "file")
    live = isinstance(value, str) and not is_path and re.fullmatch(r"([\w<>]+) ([0-9a-f]{16})", value)
    return {"object": live[1], "digest": live[2]} if live else value


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, (*path, name))
    else:
        yield path, value


def _has_third_party(definition: Any) -> bool:
    named = (value for path, value in _leaves(definition) if path[-1] in ("use", "object", "target"))
    return any(not str(use).startswith(f"{DISTRIBUTION}/") for use in named)


def _provenance(definition: Any, code: str, versions: dict[str, str]) -> Provenance:
    if not _has_third_party(definition):
        return Provenance(built_in=code)
    live = {"/".join(path): value for path, value in _leaves(definition) if path[-1] == "digest"}
    sources = live | ({} if code == _NO_SOURCES else {"its modules": code})
    return Provenance(
        sources, {name: found for name, found in versions.items() if name not in (DISTRIBUTION, "python")}
    )


def _grids(cells: pd.DataFrame, definitions: dict[str, Any]) -> pd.Series:
    """Recover each cell's grid values as JSON, from what differs between the definitions of its sweep."""
    grids = pd.Series(None, cells.index, object)
    for _, sweep in cells[cells.method != cells.sweep].groupby(["dataset", "protocol", "sweep"]):
        points = {text: dict(_leaves(definitions[text])) for text in sweep.definition.unique()}
        paths = dict.fromkeys(path for point in points.values() for path in point)
        varied = [path for path in paths if len({repr(point.get(path)) for point in points.values()}) > 1]
        names = {path: ".".join(step for step in path[1:] if step not in ("params", "use")) for path in varied}
        for at, text in sweep.definition.items():
            grids[at] = json.dumps({name: points[text].get(path) for path, name in names.items()})
    return grids
