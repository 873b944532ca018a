"""The marks that warn of a method whose figures look better than it is."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress

import pandas as pd

from fairbench.analysis.constant_answers import below_a_constant
from fairbench.core.status import Status
from fairbench.report.tables.table import Remark, Table
from fairbench.results.folder import Results

CONSTANT, EMPTY, INCOMPLETE, BELOW_CONSTANT = "*", "†", "!", "<"
MARKS = {
    CONSTANT: "predicts the same for everyone in some or all runs, so its small gap is no achievement",
    EMPTY: "selected no feature in some runs, and predicted a constant there",
    INCOMPLETE: "lacks runs that failed or were skipped, so it is ranked after the methods that have them",
    BELOW_CONSTANT: "is less accurate than a constant answer, so it is never shown as the fairest",
}


def method_marks(results: Results) -> dict[tuple[str, str, str], str]:
    """Return each method's marks, by dataset, protocol and method."""
    cells, below = results.cells, below_a_constant(results)
    flags = {CONSTANT: cells.constant.eq(True), EMPTY: cells.empty_selection.eq(True)}
    flags[INCOMPLETE] = cells.status != Status.OK
    by_method = pd.DataFrame(flags).groupby([cells.dataset, cells.protocol, cells.method], sort=False).any()
    marks = {key: "".join(compress(flags, raised)) for key, *raised in by_method.itertuples(name=None)}
    return {key: own + BELOW_CONSTANT * (key in below and CONSTANT not in own) for key, own in marks.items()}


def united(marks: Iterable[str]) -> str:
    """Join the marks that a method has in several places."""
    found = "".join(marks)
    return "".join(mark for mark in MARKS if mark in found)


def key_to(marks: Iterable[str]) -> list[Remark]:
    return [Remark(f"{mark} {MARKS[mark]}.") for mark in united(marks)]


def marked(table: Table, marks: Mapping[str, str]) -> Table:
    """Put each method's marks beside its name, in the table's first column."""
    rows = [[replace(method, mark=marks.get(method.text, "")), *others] for method, *others in table.rows]
    return replace(table, rows=rows)
