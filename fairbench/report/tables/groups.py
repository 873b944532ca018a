"""Tables by group: each group's rates, and which groups a method leaves worse off (levelling down)."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fairbench.analysis.eligibility import by_first_attribute
from fairbench.analysis.group_rates import figures_in
from fairbench.counts import ROWS_TO_JUDGE
from fairbench.report.tables.contests import title_of
from fairbench.report.tables.table import Entry, Remark, Table
from fairbench.report.words import text
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST
from fairbench.scoring.group_rates import share_of

MOST_GROUPS_SHOWN = 100
RATE_NAMES = {"granted": "share granted", "true_positive_rate": "true-positive rate"}
RATE_NAMES |= {"false_positive_rate": "false-positive rate", "accuracy": "accuracy"}
RATE_NAMES |= {"mean_prediction": "mean prediction", "rmse": "RMSE"}


def rate_tables(rates: pd.DataFrame, names: Sequence[str] | None = None) -> Iterator[Table]:
    """Yield a table of methods by groups, for each dataset, protocol, attribute and rate."""
    for contest, rows in rates.groupby(CONTEST, sort=False):
        sizes = rows.groupby("group", sort=False).rows.mean()
        if len(sizes) > MOST_GROUPS_SHOWN:
            continue
        found = {(row["method"], row["group"]): row for row in rows.to_dict("records")}
        headings = ["method", *(text.sized(group, size) for group, size in sizes.items())]
        for name in (one for one in figures_in(rows) if names is None or one in names):
            body = [
                [Entry(method), *(_rate(found.get((method, group)), name) for group in sizes.index)]
                for method in rows.method.unique()
            ]
            is_small = any(entry.mark for row in body for entry in row)
            notes = [Remark("Means over runs; n is the number of a group's test rows.")]
            notes += [Remark(f"? rests on under {ROWS_TO_JUDGE} rows, too few to judge.")] if is_small else []
            title = f"{title_of(contest)} · each group's {figure_in_words(name)}"
            yield Table(title, headings, body, notes)


def figure_in_words(name: str) -> str:
    if name.startswith(share_of("")):
        return f"share predicted as {name.removeprefix(share_of(''))}"
    return RATE_NAMES[name]


def class_tables(results: Results) -> dict[tuple[str, str], Table]:
    """Tabulate each class's share of each method's predictions, by dataset and protocol, where there are many."""
    counts, tables = by_first_attribute(results.counts), {}
    for (dataset, protocol), rows in counts.groupby(["dataset", "protocol"], sort=False):
        if classes := results.target_of(dataset).classes:
            weights = {"the labels": rows.groupby("label").weight.sum()}
            weights |= {
                method: own.groupby("prediction").weight.sum() for method, own in rows.groupby("method", sort=False)
            }
            shares = {
                name: (own / own.sum()).reindex(range(len(classes)), fill_value=0) for name, own in weights.items()
            }
            body = [[Entry(name), *(Entry(text.number(share), share) for share in own)] for name, own in shares.items()]
            note = Remark("A method can have a small gap on a class just by hardly predicting it.")
            title = f"{dataset} · {protocol} · each class's share"
            tables[dataset, protocol] = Table(title, ["method", *classes], body, [note])
    return tables


def _rate(row: Any, name: str) -> Entry:
    value = float("nan") if row is None else row[name]
    if pd.isna(value):
        return Entry(text.MISSING, value)
    hint = f"{text.interval(row[f'{name}_low'], row[f'{name}_high'])} for one test set"
    is_small = row[f"{name}_rows"] < ROWS_TO_JUDGE - 0.5
    return Entry(text.number(value), value, mark="?" if is_small else "", hint=hint)


def levelling_tables(falls: pd.DataFrame) -> Iterator[Table]:
    note = (
        "Levelling down is the largest fall of any group's rate from the reference, which is the method's own learner "
        "alone where that ran. The 95% limits allow for the number of groups."
    )
    headings = ["method", "reference", "rate", "largest fall", "95% limits", "group", "from", "to"]
    for contest, rows in falls.groupby(CONTEST, sort=False):
        body = [
            [
                *map(Entry, (row.method, row.reference, row.rate)),
                Entry(text.number(row.fall), row.fall),
                Entry(f"{text.number(row.ci_low)} to {text.number(row.ci_high)}"),
                Entry(row.group if row.fall else "none"),
                *(Entry(text.number(rate), rate) for rate in (row.before, row.after)),
            ]
            for row in rows.itertuples()
        ]
        yield Table(f"{title_of(contest)} · levelling down", headings, body, [note], together=[2])
