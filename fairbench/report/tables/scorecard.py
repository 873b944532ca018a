"""What `score` prints."""

import pandas as pd

from fairbench.report.tables.table import Table, table_of

_NOT_SHOWN = ["attribute", "tp", "fp", "tn", "fn", "effective_rows", "singled_out", "sd_prediction"]


def scorecard_tables(scores: pd.DataFrame, groups: pd.DataFrame) -> list[Table]:
    tables = []
    for attribute, rows in scores.groupby("attribute", sort=False):
        own = groups[groups.attribute == attribute]
        rates = own.drop(columns=_NOT_SHOWN, errors="ignore")
        tables.append(table_of(rates, f"Groups by {attribute}"))
        notes = [f"{', '.join(same.metric)}: {note}." for note, same in rows.groupby("note", sort=False)]
        notes += [f"{', '.join(same.metric)}: {note}." for note, same in rows.groupby("small_groups", sort=False)]
        headings = {"ci_low": "95% from", "ci_high": "to", "chance_gap": "chance alone gives up to"}
        shown = rows[["metric", "value", "ci_low", "ci_high", "interval", "chance_gap"]].rename(columns=headings)
        sides = "the highest group with the lowest"
        signs = ", and keep their sign" if "granted" in own else ""
        if rows.gap_to.notna().any() or own.singled_out.any():
            shown.insert(2, "gap to", rows.gap_to)
            sides = "the privileged group with the rest, or with any large group that is farther" + signs
        elif own.privileged.any():
            sides = "the privileged group with the rest" + signs
        tables.append(table_of(shown, f"Metrics by {attribute}", notes, f"Gaps compare {sides}."))
    return tables
