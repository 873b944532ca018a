"""What `score` prints."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fairbench.report.tables.frontiers import estimates
from fairbench.report.tables.table import Entry, Remark, Table, table_of
from fairbench.report.words import text

WITHIN_CHANCE = "~"
_NOT_SHOWN = ["tp", "fp", "tn", "fn", "effective_rows", "singled_out", "sd_prediction"]


def scorecard_tables(scores: pd.DataFrame, groups: pd.DataFrame, details: bool) -> list[Table]:
    attributes = list(scores.attribute.unique())
    rates = groups.drop(columns=_NOT_SHOWN, errors="ignore")
    if details:
        return [
            table
            for name in attributes
            for table in (
                _in_full(scores[scores.attribute == name], groups[groups.attribute == name]),
                table_of(rates[rates.attribute == name].drop(columns="attribute"), f"Groups by {name}"),
            )
        ]
    named = [name for name in attributes if name not in text.intersections_among(attributes)]
    rest = ["--details adds the intersections of the attributes."] if named != attributes else []
    return [
        _side_by_side(scores[scores.attribute.isin(named)], groups),
        table_of(rates[rates.attribute.isin(named)], "Groups", rest),
    ]


def _side_by_side(scores: pd.DataFrame, groups: pd.DataFrame) -> Table:
    """Tabulate each metric with its interval, in one column for each attribute."""
    columns = {"metric": [Entry(name) for name in scores.metric.unique()]}
    notes: list[str | Remark] = ["± gives a 95% interval."]
    if _is_within_chance(scores).any():
        notes.append(f"{WITHIN_CHANCE} marks a gap that chance alone could give.")
    sides: dict[str, list[str]] = {}
    for name, rows in scores.groupby("attribute", sort=False):
        entries = [_with_interval(row, has_units="mean_prediction" in groups) for row in rows.itertuples()]
        marks = [WITHIN_CHANCE if is_within else "" for is_within in _is_within_chance(rows)]
        columns[f"by {name}"] = [entry.marked(mark) for entry, mark in zip(entries, marks, strict=True)]
        sides.setdefault(_sides_in_words(groups[groups.attribute == name]), []).append(name)
    notes += [f"By {text.joined(names)}, gaps compare {said}." for said, names in sides.items()]
    body = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table("Metrics", list(columns), body, [*notes, *_notes(scores, with_farthest=True)])


def _with_interval(row: Any, has_units: bool) -> Entry:
    value, low, high = pd.Series([row.value, row.ci_low, row.ci_high], dtype=float)
    return estimates([value], [low], [high], text.decimals_for(max(abs(value), high - low), has_units))[0]


def _is_within_chance(scores: pd.DataFrame) -> Any:
    return scores.value.abs() <= scores.chance_gap


def _in_full(rows: pd.DataFrame, groups: pd.DataFrame) -> Table:
    headings = {"gap_to": "gap to", "ci_low": "95% from", "ci_high": "to", "chance_gap": "chance alone gives up to"}
    shown = rows[["metric", "value", "gap_to", "ci_low", "ci_high", "interval", "chance_gap"]].rename(columns=headings)
    title = f"Metrics by {rows.attribute.iloc[0]}"
    return table_of(shown, title, list(_notes(rows, with_farthest=False)), f"Gaps compare {_sides_in_words(groups)}.")


def _sides_in_words(groups: pd.DataFrame) -> str:
    if not groups.privileged.any():
        return "the highest group with the lowest"
    farther = ", or with any large group that is farther" if groups.singled_out.any() else ""
    signs = ", and keep their sign" if "granted" in groups else ""
    return f"the privileged group with the rest{farther}{signs}"


def _notes(scores: pd.DataFrame, with_farthest: bool) -> Iterator[str]:
    """Yield each note once, with the metrics that it is about. It names the attributes, unless it holds for all."""
    columns = [scores.note, scores.small_groups]
    if with_farthest:
        columns.append(scores.gap_to.map("the gap is widest to {}".format, na_action="ignore"))
    for column in columns:
        for note, rows in scores.groupby(column, sort=False):
            is_everywhere = rows.attribute.nunique() == scores.attribute.nunique()
            where = "" if is_everywhere else f", by {text.joined(rows.attribute)}"
            yield f"{', '.join(rows.metric.unique())}{where}: {note}."
