"""The cells that have no result, and why."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fairbench.core.status import Status
from fairbench.report.tables.table import Table
from fairbench.report.words import text
from fairbench.results.folder import Results


def failure_tables(results: Results, is_for_sharing: bool = False) -> Iterator[Table]:
    """List every cell that did not finish and every metric that raised, by cause.

    With `is_for_sharing`, the paths of logs leave out the results folder.
    """
    folder = Path() if is_for_sharing else results.folder
    if (results.cells.status == Status.OK).all() and not results.failed:
        return
    unfinished = results.cells[results.cells.status != Status.OK]
    broken = results.scores[results.scores.failed]
    broken = broken.assign(
        status=Status.ERROR.value, message=broken.metric + ": " + broken.note, log=None
    ).drop_duplicates(["cell", "message"])
    trouble = pd.concat([unfinished, broken])
    notes = []
    for (status, message), cells in trouble.groupby(["status", "message"], sort=False):
        where = "; ".join(text.few(cells[key]) for key in ("method", "dataset", "protocol"))
        logs = cells.log.dropna()
        see = f" See {folder / logs.iloc[0]}" if len(logs) else ""
        cause = textwrap.shorten(message, 600).rstrip(".") + "."
        notes.append(f"{status}, {text.counted(len(cells), 'cell')} ({where}): {cause}{see}")
    yield Table("Cells without a result", [], [], notes)
