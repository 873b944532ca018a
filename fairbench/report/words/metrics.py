"""How a metric is shown, so that no number reads as better than it is."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from fairbench.core.status import GapBetween
from fairbench.counts import ROWS_TO_SINGLE_OUT
from fairbench.metrics.declaration import Declaration
from fairbench.report.words import text
from fairbench.report.words.methods import described
from fairbench.results.folder import Results

_FARTHEST = f"of all the rest together, or of any one group with {ROWS_TO_SINGLE_OUT} test rows, whichever is farthest"
_GAPS = {
    GapBetween.PRIVILEGED_AND_REST: (
        "the privileged group's rate less the rest's",
        "the rest's rate over the privileged group's",
    ),
    GapBetween.PRIVILEGED_AND_FARTHEST: (
        f"the privileged group's rate less that {_FARTHEST}",
        f"the rate {_FARTHEST}, over the privileged group's",
    ),
    GapBetween.HIGHEST_AND_LOWEST: (
        "the highest group's rate less the lowest",
        "the lowest group's rate over the highest",
    ),
}
"""Each kind of gap in words: as a difference, and as a ratio."""
_SIDES = {
    GapBetween.PRIVILEGED_AND_REST: "between the privileged group and the rest",
    GapBetween.PRIVILEGED_AND_FARTHEST: "between the privileged group and the rest, or any large group that is farther",
    GapBetween.HIGHEST_AND_LOWEST: "between the two groups that differ most",
}
"""The same, for a gap that is no single difference of rates."""
_CLASS_RATES: dict[frozenset[object], str] = {
    frozenset({None}): "the share of a group that is predicted to be of any one class",
    frozenset({1}): "the share of any one class that is predicted correctly",
    frozenset({0}): "the share of any one class that is mistaken for any one other",
    frozenset({0, 1}): "the share of any one true class that is predicted to be of any one class",
}
"""The rates that a gap compares for many classes, by the labels among which it compares them for two."""


@dataclass(frozen=True, eq=False)
class MetricDisplay:
    """How one metric is shown.

    If values on both sides of the ideal would cancel in a mean, the metric is `folded`: each run's value is first
    turned into its distance from the ideal.
    """

    metric: str
    declared: Declaration
    folded: bool
    summary: str
    """The first paragraph of the metric's docstring."""
    higher_is_better: bool
    gaps_between: tuple[GapBetween, ...] = ()
    """The rates that it compared in these results, if it is a gap."""
    of_classes: frozenset[str] = frozenset()
    """The datasets that have many classes."""
    class_gaps_between: tuple[GapBetween, ...] = ()
    """The same as `gaps_between`, on those datasets, where a gap between rates has another definition."""

    def among(self, rows: Iterable[Any]) -> "MetricDisplay":
        """Return a copy whose definition names only the kinds of gap that these rows of the leaderboard used."""
        own = [row for row in rows if row.metric == self.metric]
        taken = {(row.gap_between, self.declared.compares_rates and row.dataset in self.of_classes) for row in own}
        return replace(
            self,
            gaps_between=tuple(between for between in GapBetween if (between, False) in taken),
            class_gaps_between=tuple(between for between in GapBetween if (between, True) in taken),
        )

    @property
    def summary_that_applies(self) -> str:
        """The `summary`, unless it speaks of two labels and all these datasets have many classes."""
        return "" if self.class_gaps_between and not self.gaps_between else self.summary

    def class_gap_in_words(self, between: GapBetween) -> str:
        rates = _CLASS_RATES.get(frozenset(self.declared.among), "any one class's rates")
        return f"the widest gap, {_SIDES[between]}, in {rates}"

    def gap_in_words(self, between: GapBetween) -> str:
        if not self.declared.compares_rates:
            return _SIDES[between]
        difference, ratio = _GAPS[between]
        return ratio if self.declared.is_ratio else difference

    @property
    def is_absolute_value(self) -> bool:
        return self.folded and not self.declared.is_ratio and not self.declared.ideal

    @property
    def heading(self) -> str:
        name = text.words(self.metric)
        if not self.folded:
            return f"{name} ({self.declared.unit})" if self.declared.unit else name
        if self.declared.is_ratio:
            return f"symmetric {name}"
        return f"absolute {name}" if self.is_absolute_value else f"{name} away from {self.declared.ideal:g}"

    @property
    def notes(self) -> list[str]:
        """What a reader must know so as not to misread it."""
        said = ["each run's ratio or its inverse, whichever is smaller"] if self.declared.is_ratio else []
        if self.declared.caveat:
            said.append(self.declared.caveat)
        return [f"{self.heading}: {note}." for note in said]

    @property
    def definition(self) -> str:
        said = [self.summary] if self.summary_that_applies else []
        if self.gaps_between:
            first, *others = self.gaps_between
            ways = self.gap_in_words(first)
            for between in others:
                where = (
                    "no group is privileged"
                    if between is GapBetween.HIGHEST_AND_LOWEST
                    else "the groups are not pooled"
                )
                ways += f"; or, where {where}, {self.gap_in_words(between)}"
            said.append(f"{'The ratio' if self.declared.is_ratio else 'A gap'} is {ways}.")
        if self.class_gaps_between:
            said.append(
                f"With many classes, it is {'; or '.join(map(self.class_gap_in_words, self.class_gaps_between))}."
            )
        if self.folded and not self.declared.is_ratio:
            said.append(f"Shown as each run's distance from {self.declared.ideal:g}, so lower is better.")
        elif self.declared.ideal is not None:
            said.append(f"{'Higher' if self.higher_is_better else 'Lower'} is better.")
        return f"{self.heading}: {' '.join(said) or 'Its author gives no description.'}"

    def decimals_for(self, largest: float) -> int:
        """Choose how many decimals suit values up to this size. An unbounded metric may be in very small units."""
        return text.decimals_for(
            largest, has_units=self.declared.bounds[1] is None and "number" in self.declared.targets
        )

    @property
    def arrow(self) -> str:
        if self.declared.ideal is None:
            return ""
        return "↑" if self.higher_is_better else "↓"

    def of_values(self, values: Any) -> Any:
        return self._of_distance(self.declared.distance(values)) if self.folded else values

    def of_row(self, row: Any) -> tuple[float, float, float, float]:
        """Return the mean, standard deviation and two confidence limits to show for a row of the leaderboard."""
        if not self.folded:
            return row.mean, row.std, row.ci_low, row.ci_high
        low, high = sorted(map(self._of_distance, (row.distance_low, row.distance_high)))
        return self._of_distance(row.distance), row.distance_std, low, high

    def at_home(self, row: Any) -> float:
        """Return the figure in the training domains, from a row of the leaderboard under `transfer`."""
        return float(self._of_distance(row.home_distance) if self.folded else row.home_mean)

    def difference(self, row: Any) -> float:
        """Return how far the method's value is above the baseline's, for a row of a comparison."""
        if not self.folded:
            return float(row.difference)
        return float(-row.distance_difference if self.declared.is_ratio else row.distance_difference)

    def _of_distance(self, distance: Any) -> Any:
        return 1 - distance if self.declared.is_ratio else distance


def metric_displays(results: Results) -> dict[str, MetricDisplay]:
    values = results.scores.groupby("metric").value
    lowest, highest, found = values.min(), values.max(), {}
    gaps = list(results.leaderboard[["dataset", "metric", "gap_between"]].drop_duplicates().itertuples())
    of_classes = frozenset(name for name in results.record["datasets"] if results.target_of(name).classes)
    for name, declared in results.metrics.items():
        ideal = declared.ideal
        straddles = ideal is not None and lowest.get(name, ideal) < ideal < highest.get(name, ideal)
        low, high = declared.bounds
        straddles |= ideal is not None and low is not None and high is not None and low < ideal < high
        is_two_sided = declared.gap == "signed" or declared.is_ratio or straddles
        folded = ideal is not None and is_two_sided
        rises = (
            declared.is_ratio
            if folded
            else ideal is not None and (lowest.get(name, 0) < ideal or highest.get(name) == ideal > 0)
        )
        rises |= not folded and ideal is not None and ideal == high
        summary = described(results, results.record["metric_definitions"].get(name, {}))["summary"]
        found[name] = MetricDisplay(name, declared, folded, summary, rises, of_classes=of_classes).among(gaps)
    return found
