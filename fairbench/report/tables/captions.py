"""The names, headings and caption of a paper's table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fairbench.analysis.leaderboard import KEYS
from fairbench.core import defaults
from fairbench.core.errors import InputError, listing
from fairbench.report.tables.contests import Contest
from fairbench.report.tables.significance import BETTER, WORSE
from fairbench.report.words import text
from fairbench.report.words.metrics import MetricDisplay
from fairbench.report.words.protocols import protocol_in_words
from fairbench.results.folder import Results

_TESTS = {
    "corrected t": "paired t-test with the Nadeau-Bengio correction",
    "shuffles and rows": "paired t-test over shuffles and rows",
    "seeds and rows": "paired t-test over seeds and rows",
    "blocks of rows": "paired t-test over blocks of rows",
    "order only": "paired t-test over shuffles",
    "seed only": "paired t-test over seeds",
    "fresh data": "paired t-test over independent draws of the data",
}


@dataclass(frozen=True)
class Renaming:
    """The names to print: the user's new name for a label if there is one, and otherwise the label."""

    rename: Mapping[str, str]

    def of(self, label: str) -> str:
        return self.rename.get(label, label)

    def require_distinct(self, methods: Sequence[str]) -> None:
        if len(set(map(self.of, methods))) < len(methods):
            raise InputError(f"two methods would have one name: {listing(map(self.of, methods))}")

    def of_metric(self, display: MetricDisplay) -> str:
        name = text.words(display.metric) if display.is_absolute_value else display.heading  # the caption says so
        return self.rename.get(display.metric, name)


def headings_of(contests: list[Contest], names: Renaming) -> dict[Contest, str]:
    """Name each dataset, adding its protocol and attribute where the table has it under several."""
    headings = {}
    for dataset, protocol, attribute in contests:
        _, protocols, attributes = map(set, zip(*(other for other in contests if other[0] == dataset), strict=True))
        said = [names.of(dataset)]
        if len(protocols) > 1:
            said.append(names.of(protocol))
        if len(attributes) > 1:
            said.append(f"by {attribute}")
        headings[dataset, protocol, attribute] = ", ".join(said)
    return headings


def runs_in_words(results: Results, headings: Mapping[Contest, str], rows: Sequence[Any]) -> str:
    """Write the caption's sentences on the protocols, the number of runs and the attributes."""
    cells = results.cells.groupby(KEYS[:2])
    ways: dict[str, list[str]] = {}
    attributes: dict[str, list[str]] = {}
    for contest, heading in headings.items():
        runs = max((row.n for row in rows if (row.dataset, row.protocol) == contest[:2]), default=0)
        way = f"{text.counted(runs, 'run')} of {protocol_in_words(cells.get_group(contest[:2]))}"
        ways.setdefault(way, []).append(heading)
        attributes.setdefault(contest[2], []).append(heading)
    return f"Means over {by_heading(ways)}. Groups are by {by_heading(attributes)}."


def by_heading(said: Mapping[str, list[str]]) -> str:
    if len(said) == 1:
        return next(iter(said))
    return "; ".join(f"{words} for {text.joined(headings)}" for words, headings in said.items())


def meaning_of(display: MetricDisplay, names: Renaming, headings: Mapping[Contest, str], rows: Sequence[Any]) -> str:
    """Write the caption's sentence on one metric, saying which groups its gap compares under each heading."""
    if display.metric == defaults.PERFORMANCE:
        return ""
    summary = display.among(rows).summary_that_applies
    said = [summary[0].lower() + summary[1:].rstrip(".")] if summary else []
    gaps: dict[str, list[str]] = {}
    for contest, heading in headings.items():
        own = display.among(row for row in rows if (row.dataset, row.protocol, row.attribute) == contest)
        for between in own.gaps_between:
            gaps.setdefault(display.gap_in_words(between), []).append(heading)
        for between in own.class_gaps_between:
            gaps.setdefault(display.class_gap_in_words(between), []).append(heading)
    if gaps:
        said.append(f"taken as {by_heading(gaps)}" if said else by_heading(gaps))
    is_absolute = display.folded and not display.declared.is_ratio
    absolute = f"; each run's distance from {display.declared.ideal:g}" if is_absolute else ""
    name = names.of_metric(display)
    return f"{name[:1].upper()}{name[1:]}: {', '.join(said)}{absolute}." if said else ""


def test_in_words(tests: pd.DataFrame, baseline: str | None) -> str:
    count = int(tests.p_value.count()) if len(tests) else 0
    if not count:
        return "No difference was tested."
    test = text.joined(_TESTS[design] for design in tests.design.dropna())
    untested = f" {len(tests) - count} more could not be tested." if count < len(tests) else ""
    adjustment = f"Holm-adjusted over {text.counted(count, 'comparison')}"
    return f"{BETTER} is better and {WORSE} is worse than {baseline} at the 5% level ({test}, {adjustment}).{untested}"


def placed_notes(notes: Mapping[str, list[str]], n_headings: int) -> Iterator[str]:
    """Yield each note, with the headings that it is about unless it is about all of them."""
    for note, found_under in notes.items():
        where = list(dict.fromkeys(found_under))
        yield note if len(where) == n_headings else f"{note.rstrip('.')} ({', '.join(where)})."
