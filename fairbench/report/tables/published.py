"""Published values beside ours."""

import math
from collections.abc import Iterator
from typing import Any

from fairbench.analysis.published import DIFFERS, INCONCLUSIVE, published
from fairbench.report.tables.table import Entry, Table
from fairbench.report.words import text
from fairbench.results.folder import Results

_INCONCLUSIVE = (
    "inconclusive: our runs cannot tell this figure from the paper's for another method, or noise may explain the "
    "difference, or some runs are missing."
)


def published_tables(results: Results) -> Iterator[Table]:
    if not results.record["published"]:
        return
    for (dataset, protocol), rows in published(results).groupby(["dataset", "protocol"], sort=False):
        methods, headings = list(rows.method.unique()), ["method"]
        body = [[Entry(method)] for method in methods]
        for metric, of_metric in rows.groupby("metric", sort=False):
            is_signed = results.metrics[metric].gap == "signed"
            headings += [f"{text.words(metric)} published", "ours, signed" if is_signed else "ours", "verdict"]
            decimals = text.decimals_for(of_metric.value.abs().max())
            ours = 3 if results.metrics[metric].timed else max(decimals, 1)
            found = {row.method: row for row in of_metric.itertuples()}
            for method, line in zip(methods, body, strict=True):
                row = found.get(method)
                line += [Entry("")] * 3 if row is None else _published_entries(row, decimals, ours)
        together = [column for column in range(len(headings)) if column % 3 != 1]
        sources = "; ".join(rows.source.unique())
        notes = [_INCONCLUSIVE] if (rows.verdict == INCONCLUSIVE).any() else []
        if "ours, signed" in headings:
            notes.append("A signed gap is the privileged group's rate minus that of the rest.")
        yield Table(f"{dataset} · {protocol} · beside published values", headings, body, notes, sources, together[1:])


def _published_entries(row: Any, decimals: int, ours: int) -> list[Entry]:
    stated = Entry(
        text.number(row.value, decimals),
        row.value,
        "" if math.isnan(row.sd) else text.number(row.sd, decimals),
    )
    return [
        stated,
        Entry(text.number(row.mean, ours), row.mean),
        Entry(row.verdict, bold=row.verdict == DIFFERS),
    ]
