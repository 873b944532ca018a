"""What `score` prints."""

import pandas as pd

from fairbench.report.tables.table import Table, table_of


def scorecard_tables(scores: pd.DataFrame, groups: pd.DataFrame) -> list[Table]:
    tables = []
    for attribute, rows in scores.groupby("attribute", sort=False):
        own = groups[groups.attribute == attribute]
        rates = own[["group", "rows", "privileged", "granted", "true_positive_rate", "false_positive_rate", "accuracy"]]
        tables.append(table_of(rates, f"Groups by {attribute}"))
        notes = [f"{', '.join(same.metric)}: {note}." for note, same in rows.groupby("note", sort=False)]
        notes += [f"{', '.join(same.metric)}: {note}." for note, same in rows.groupby("small_groups", sort=False)]
        headings = {"ci_low": "95% from", "ci_high": "to", "chance_gap": "chance alone gives up to"}
        shown = rows[["metric", "value", "ci_low", "ci_high", "interval", "chance_gap"]].rename(columns=headings)
        sides = "the highest group with the lowest"
        if rows.gap_to.notna().any():
            shown.insert(2, "gap to", rows.gap_to)
            sides = "the privileged group with the rest, or with any large group that is farther, and keep their sign"
        elif own.privileged.any():
            sides = "the privileged group with the rest, and keep their sign"
        tables.append(table_of(shown, f"Metrics by {attribute}", notes, f"Gaps compare {sides}."))
    return tables
