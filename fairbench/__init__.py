"""Benchmark fairness-aware machine learning.

Names load on first use, so that registering a plugin or printing help imports nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairbench.errors import InputError, Unsupported
from fairbench.hookspecs import hookimpl

if TYPE_CHECKING:
    from fairbench.api import compare, create, fetch, merge, refit, run
    from fairbench.compiling import compiled
    from fairbench.counts import Counts
    from fairbench.data.dataset import ColumnBlocks, Dataset, RowBlocks
    from fairbench.data.encoding import Encoder
    from fairbench.data.splits import holdout_rows
    from fairbench.methods.tuning import choose_setting
    from fairbench.metrics import Undefined, count_metric, metric
    from fairbench.outcome import Outcome
    from fairbench.parameters import check_parameters
    from fairbench.predictions import score
    from fairbench.protocols.base import Fit
    from fairbench.ranking.board import rank
    from fairbench.reading.frames import from_frame
    from fairbench.reading.reader import read_table
    from fairbench.report.output import plot, table
    from fairbench.report.page import write_report
    from fairbench.results.folder import Results
    from fairbench.status import Status
    from fairbench.stored import load

__version__ = "0.3.0"

__all__ = [
    "ColumnBlocks",
    "Counts",
    "Dataset",
    "Encoder",
    "Fit",
    "InputError",
    "Outcome",
    "Results",
    "RowBlocks",
    "Status",
    "Undefined",
    "Unsupported",
    "check_parameters",
    "choose_setting",
    "compare",
    "compiled",
    "count_metric",
    "create",
    "fetch",
    "from_frame",
    "holdout_rows",
    "hookimpl",
    "load",
    "merge",
    "metric",
    "plot",
    "rank",
    "read_table",
    "refit",
    "run",
    "score",
    "table",
    "write_report",
]

_HOMES = {
    "api": ["compare", "create", "fetch", "merge", "refit", "run"],
    "compiling": ["compiled"],
    "counts": ["Counts"],
    "data.dataset": ["ColumnBlocks", "Dataset", "RowBlocks"],
    "data.encoding": ["Encoder"],
    "data.splits": ["holdout_rows"],
    "methods.tuning": ["choose_setting"],
    "metrics": ["Undefined", "count_metric", "metric"],
    "outcome": ["Outcome"],
    "parameters": ["check_parameters"],
    "predictions": ["score"],
    "protocols.base": ["Fit"],
    "ranking.board": ["rank"],
    "reading.frames": ["from_frame"],
    "reading.reader": ["read_table"],
    "report.output": ["plot", "table"],
    "report.page": ["write_report"],
    "results.folder": ["Results"],
    "status": ["Status"],
    "stored": ["load"],
}
_MODULES = ("calls", "counts", "testing", "validation")


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"fairbench.{name}")
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"fairbench.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'fairbench' has no attribute {name!r}")
