"""Detecting that a folder's tables are already what this run would write, so that nothing need be scored."""

import json
import zlib
from contextlib import suppress
from pathlib import Path

from fairbench.cache.code import whole_harness_digest
from fairbench.cache.store import Store
from fairbench.execution.state import RunState
from fairbench.methods.outside import Private
from fairbench.methods.specs import contents, definition
from fairbench.results.format import SCHEMAS
from fairbench.results.identity import digest
from fairbench.results.layout import RECORD
from fairbench.results.storing import to_json, write_atomically

FILE = ".fairbench-seal"


def tables_are_current(run: RunState, store: Store) -> bool:
    try:
        mark = json.loads((store.folder / FILE).read_bytes())
        return all(map(store.is_current, mark["metric_code"])) and mark["digest"] == _digest(run, store.folder)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False


def mark_tables_current(run: RunState, store: Store) -> None:
    codes = [code for some in run.metric_code.values() for code in some.values()]
    with suppress(OSError):  # without the mark, the next run only takes longer
        if not any(code.edited or code.unseen for code in codes):
            mark = {"digest": _digest(run, store.folder), "metric_code": [store.keep(code) for code in codes]}
            write_atomically(store.folder / FILE, json.dumps(mark))


def _digest(run: RunState, folder: Path) -> str:
    """Hash the tables, and the suite, harness and outcomes behind them. The metrics' code is checked separately."""
    plan = run.plan
    specs = list({id(spec): spec for cell in plan.cells for spec in (cell.dataset, *cell.metrics)}.values())
    cells = [(s.row.cell, s.row.outcome, s.row.sweep, [spec.label for spec in s.cell.metrics]) for s in run.cells]
    suite = [plan.name, plan.description, plan.published, plan.source.stored(keep_paths=True), str(plan.source.folder)]
    private = [item.digest for item in contents(specs) if isinstance(item, Private)]
    names = [RECORD, *(f"{name}.parquet" for name in SCHEMAS), *(str(state.row.outcome) for state in run.cells)]
    checksums = [zlib.crc32((folder / name).read_bytes()) for name in names]
    described = [definition(specs), definition([spec.target for spec in specs]), to_json(sorted(run.datasets.items()))]
    return digest(cells, suite, private, described, checksums, whole_harness_digest())
