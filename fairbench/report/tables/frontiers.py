"""Tables of sweeps: each one's area, its accuracy at chosen gaps, and its test against a baseline."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from fairbench.analysis.sweep_comparison import NAMES, Frontiers, accuracy_column
from fairbench.core.errors import InputError
from fairbench.report.tables.contests import title_of
from fairbench.report.tables.footnotes import caveats
from fairbench.report.tables.table import Entry, Remark, Table
from fairbench.report.words import text
from fairbench.report.words.intervals import MEANINGS
from fairbench.results.folder import Results

AREA = (
    "The area is the percentage of the reference's lead over a constant answer that a sweep keeps, averaged over every "
    "limit on the gap up to the reference's own. A constant scores 0, and the reference 50."
)
HONEST = "Settings are chosen on one half of the people and runs and read on the other, so a long sweep gains no luck."
AREA_DECIMALS = 1


def frontier_tables(found: Sequence[Frontiers], records: pd.DataFrame, limits: Sequence[float]) -> Iterator[Table]:
    """Lay out the records of `areas_and_accuracies`, as a table for each dataset, with the largest area first."""
    for frontiers in found:
        performance = frontiers.measured.performance
        rows = records[(records[NAMES] == list(frontiers.names.values())).all(axis=1)]
        rows = rows.sort_values(["area", *map(accuracy_column, limits)], ascending=False, kind="stable")
        columns = {"method": list(map(Entry, rows.method)), "settings": [Entry(str(n), n) for n in rows.n_settings]}
        if not frontiers.why_no_area:
            columns["area"] = estimates(rows.area, rows.ci_low, rows.ci_high, AREA_DECIMALS)
        for limit in limits:
            name = accuracy_column(limit)
            columns[f"{performance} at {limit:g}"] = estimates(rows[name], rows[f"{name}_low"], rows[f"{name}_high"], 3)
        if rows.difference.notna().any():
            columns["difference"] = estimates(rows.difference, rows.difference_low, rows.difference_high, AREA_DECIMALS)
        if rows.p_value.notna().any():
            columns["p adjusted"] = [Entry(text.p_value(p), p) for p in rows.p_adjusted]
            columns["verdict"] = [Entry(verdict if isinstance(verdict, str) else "") for verdict in rows.verdict]
        dataset, protocol, attribute, metric = frontiers.names.values()
        on_limits = [Remark(at_a_gap(frontiers))] if limits and frontiers.measured.is_ratio else []  # easily misread
        yield Table(
            f"{title_of((dataset, protocol, attribute))} · frontiers of {performance} against {text.words(metric)}",
            list(columns),
            [list(row) for row in zip(*columns.values(), strict=True)],
            [*_how_to_read(frontiers, rows, int(records.p_value.count())), *on_limits, *notes_on(frontiers)],
            " ".join(_subtitle(frontiers)),
            terms=[*([] if on_limits else [at_a_gap(frontiers)]), HONEST, *_kind_of_interval(frontiers)],
            spread_name="margin",
        )


def at_a_gap(frontiers: Frontiers) -> str:
    """Say how a sweep meets a limit on this gap."""
    if frontiers.measured.can_mix:
        return "To meet a limit on the gap, a sweep may mix two of its settings, or one with a constant answer."
    of_a_ratio = " A limit of 0.2 means a ratio of at least 0.8." if frontiers.measured.is_ratio else ""
    return f"To meet a limit on {text.words(frontiers.measured.metric)}, a sweep takes its best setting.{of_a_ratio}"


def estimates(values: Iterable[float], lows: Iterable[float], highs: Iterable[float], decimals: int) -> list[Entry]:
    """Show each value with a ± margin. If its interval is not symmetric, the margin is that of the wider side."""
    entries = []
    for value, low, high in zip(values, lows, highs, strict=True):
        entry = Entry(text.number(value, decimals), value)
        if not math.isnan(low):
            spread = text.number(max(value - low, high - value), decimals)
            entry = Entry(entry.text, value, spread, hint=text.interval(low, high, decimals))
        entries.append(entry)
    return entries


def _subtitle(frontiers: Frontiers) -> Iterator[str]:
    measured = frontiers.measured
    if not frontiers.why_no_area:
        accuracy, gap = measured.mean_of(str(frontiers.reference))
        size = text.number(gap, text.decimals_for(gap, has_units=True))
        yield f"The reference is {frontiers.reference}: {measured.performance} {accuracy:.3f} at a gap of {size}."
    yield f"A constant answer has {measured.performance} {measured.constant_accuracy:.3f}."


def _how_to_read(frontiers: Frontiers, rows: pd.DataFrame, n_tests: int) -> Iterator[str | Remark]:
    if not frontiers.why_no_area:
        yield Remark(AREA)
    if rows.difference.notna().any():
        yield f"Differences in area are from {rows.baseline.iloc[0]}."
    if frontiers.measured.design is None:
        yield "One run has no interval and cannot be tested; add seeds."
    elif rows.p_value.notna().any():
        yield Remark(f"± gives a 95% interval. Tests are Holm-adjusted over {text.counted(n_tests, 'comparison')}.")
    else:
        yield Remark("± gives a 95% interval.")


def _kind_of_interval(frontiers: Frontiers) -> Iterator[str]:
    if design := frontiers.measured.design:
        yield f"Intervals and tests: {MEANINGS[design.name]}."


def notes_on(frontiers: Frontiers, with_area: bool = True) -> Iterator[str]:
    if with_area and frontiers.why_no_area:
        yield f"No area: {frontiers.why_no_area}."
    elif with_area and frontiers.is_gap_by_chance:
        yield f"The gap of {frontiers.reference} is no wider than chance gives, so the areas say little about fairness."
    yield from (f"{name}: {sweep.note}." for name, sweep in frontiers.sweeps.items() if sweep.note)


def caveats_of(results: Results, frontiers: Frontiers, name: Callable[[str], str] = str) -> list[str | Remark]:
    """Collect the caveats of the sweeps that are shown, under the sweeps' names. `name` renames those."""
    sweep_of = {setting: sweep.name for sweep in frontiers.sweeps.values() for setting in sweep.settings}
    shown = replace(results, cells=results.cells[results.cells.method.isin(list(sweep_of))])
    found = caveats(shown, name=lambda setting: name(sweep_of[setting]))
    return found[frontiers.measured.dataset, frontiers.measured.protocol]


def require_something_to_show(found: Sequence[Frontiers], limits: Sequence[float]) -> None:
    """Refuse a table of areas if no dataset has one."""
    if not limits and found and all(one.why_no_area for one in found):
        raise InputError(f"there is no area: {found[0].why_no_area}. With --gap, it gives the accuracy at that gap")
