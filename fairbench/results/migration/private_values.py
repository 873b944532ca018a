"""Taking secrets and absolute paths out of results of formats 1 and 2, which stored them.

Labels and definitions become what a run of the same suite gives today, so the old cells and the new ones merge.
"""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fairbench.core.stand_ins import StandIns
from fairbench.results.folder import Results
from fairbench.results.identity import cell_name
from fairbench.results.layout import CELL_NAMES, CELL_TABLES

_LABELS = (
    "dataset",
    "protocol",
    "method",
    "selector",
    "mitigation",
    "learner",
    "sweep",
    "metric",
    "message",
    "caveat",
    "note",
)
_JSON = ("definition", "grid", "tuned", "details", "notes")
_CONTENT_DIGEST = re.compile(r" [0-9a-f]{16}$")


def without_private_values(results: Results) -> Results:
    record = results.record
    contents = [tomllib.loads(suite["text"]) if "text" in suite else suite["content"] for suite in record["suites"]]
    # A suite that held live objects was not stored, but its parameters were.
    stored = [*map(json.loads, results.cells.definition.unique()), record["datasets"], record["defaults"]]
    stand_ins = StandIns(
        {"suites": contents, "stored": _mapped(stored, lambda text: _CONTENT_DIGEST.sub("", text))}, results.folder
    )

    def in_json(text: str) -> str:
        value = json.loads(text)
        rewritten = _mapped(value, stand_ins.in_sentence)
        return text if rewritten == value else json.dumps(rewritten, ensure_ascii=False)

    rules = dict.fromkeys(_LABELS, stand_ins.in_sentence) | dict.fromkeys(_JSON, in_json)
    tables = {name: _rewritten(getattr(results, name), rules) for name in ("leaderboard", *CELL_TABLES)}
    relabelled = tables["cells"][(tables["cells"][CELL_NAMES] != results.cells[CELL_NAMES]).any(axis=1)]
    ids = dict(zip(relabelled.cell, map(cell_name, relabelled[CELL_NAMES].to_dict("records")), strict=True))
    tables = {name: _rewritten(table, {"cell": lambda cell: ids.get(cell, cell)}) for name, table in tables.items()}
    shareable = _mapped(record | {"suites": []}, stand_ins.in_sentence)
    shareable["suites"] = [_suite(suite, stand_ins, keep_paths=False) for suite in record["suites"]]
    local_suites = [suite | _suite(suite, stand_ins, keep_paths=True) for suite in record["suites"]]
    return replace(results, **tables, record=shareable, local_suites=local_suites)


def _suite(suite: dict[str, Any], stand_ins: StandIns, keep_paths: bool) -> dict[str, Any]:
    if "text" in suite:
        return {"name": suite["name"], "text": stand_ins.in_toml(suite["text"], keep_paths)}
    return {"name": suite["name"], "content": stand_ins.in_content(suite["content"], keep_paths=keep_paths)}


def _rewritten(table: pd.DataFrame, rules: Mapping[str, Callable[[str], str]]) -> pd.DataFrame:
    for column in rules.keys() & set(table.columns):
        new = {text: rules[column](text) for text in table[column].dropna().unique()}
        if any(before != after for before, after in new.items()):
            table = table.assign(**{column: table[column].map(new).astype(table[column].dtype)})
    return table


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
