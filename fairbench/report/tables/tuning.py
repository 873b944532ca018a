"""The settings that tuning chose."""

import json
from collections.abc import Iterator

from fairbench.report.tables.table import Entry, Table
from fairbench.report.words import text
from fairbench.results.folder import Results


def tuning_tables(results: Results) -> Iterator[Table]:
    note = "Each run chose on a validation split of its own training rows."
    for (dataset, protocol), cells in results.cells.dropna(subset="tuned").groupby(["dataset", "protocol"], sort=False):
        body = []
        for method, runs in cells.groupby("method", sort=False):
            times = runs.tuned.value_counts()
            chosen = (text.settings(json.loads(one)) + (f" ({n} runs)" if n > 1 else "") for one, n in times.items())
            budget = int(runs.trials.max())
            body.append([Entry(method), Entry(f"{budget:,}", budget), Entry(text.few(chosen, 5, "; "))])
        notes = [note]
        if len({row[1].value for row in body}) > 1:
            notes.append("The budgets differ, which favours the larger.")
        yield Table(
            f"{dataset} · {protocol} · tuning", ["method", "settings tried", "chosen"], body, notes, together=[2]
        )
