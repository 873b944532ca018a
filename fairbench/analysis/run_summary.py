"""One row of the leaderboard: the mean of a metric over a method's runs, its interval, and the gap by chance."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis.runs import Design, share_of_spread, surest_gap
from fairbench.core.notes.figures import NoInterval
from fairbench.counts import Array, Counts
from fairbench.metrics.declaration import Declaration
from fairbench.scoring import jackknife
from fairbench.scoring.chance import chance_gap
from fairbench.scoring.hidden_groups import small_groups, worst_of_rest
from fairbench.scoring.intervals import OWN_LIMITS


def summary_of_runs(scores: list[Any], runs: list[Any], tables: Counts | None, declared: Declaration) -> dict[str, Any]:
    values = np.array([score.value for score in scores])
    declared = declared.on(tables) if tables else declared
    row: dict[str, Any] = {"mean": float(values.mean())}
    if len(values) > 1:
        row |= {"std": float(values.std(ddof=1))} | _interval(values, scores, runs, tables, declared)
    elif not pd.isna(scores[0].interval):
        row |= {"ci_low": scores[0].ci_low, "ci_high": scores[0].ci_high, "interval": scores[0].interval}
    if declared.ideal is not None:
        row |= _distances(values, row.get("ci_low", math.nan), row.get("ci_high", math.nan), declared)
        if tables and tables.singled_out and "ci_low" in row and len(values) > 1:
            row |= _limits_of_widest_gap(values, scores, runs, tables, declared)
    if not math.isnan(square := np.array([score.square for score in scores], float).mean()):
        row["mean"] = math.sqrt(max(square, 0))
        row["distance"] = None if declared.ideal is None else float(declared.distance(row["mean"]))
    return row


def what_chance_gives(scores: list[Any], runs: list[Any], tables: Counts, declared: Declaration) -> dict[str, Any]:
    """Find the gap that chance alone would give over these runs.

    Also find the groups that are too small to judge, and any whose low rate is hidden by pooling it with the rest.
    """
    typical, share = tables.holding(tables.table.mean(axis=0)), share_of_spread(runs)
    row: dict[str, Any] = {"small_groups": small_groups(typical, declared.among or (None,))}
    if declared.compares_rates:
        row["worst_of_rest"] = worst_of_rest(typical, declared.among)
        row["chance_gap"] = None if declared.is_ratio else chance_gap(typical, declared, share)
    else:
        usual, limit = np.array([[score.usual_chance, score.chance_gap] for score in scores], float).mean(axis=0)
        row["chance_gap"] = usual + share * (limit - usual)
    return row


def _interval(
    values: Array, scores: list[Any], runs: list[Any], tables: Counts | None, declared: Declaration
) -> dict[str, Any]:
    design, mean = Design.of(runs, declared.depends_on_rows), float(values.mean())
    margins = _margins_of_one_test_set(scores, design)
    if design.share_rows and np.isnan(margins).any():
        return {"note": NoInterval()}
    below, above = design.margin(values, margins).tolist()
    low, high, has_privileged = mean - below, mean + above, tables is None or tables.privileged is not None
    if tables and tables.singled_out and declared.gap != "absolute":
        if _surest(tables, declared, design) == 0:
            parity = declared.ideal or 0.0
            low, high = min(low, parity), max(high, parity)
    elif tables and (declared.gap == "absolute" or not has_privileged):
        surest = _surest(tables, declared, design)
        if not declared.is_ratio:
            low = min(surest, mean)
        elif surest == 0:
            high = 1.0
    is_biased = scores[0].interval == OWN_LIMITS
    if is_biased:
        low, high = np.fmin(low, mean - margins[0]), np.fmax(high, mean + margins[1])
    low, high = declared.within_range(low, high, has_privileged)
    return {"ci_low": low, "ci_high": high, "interval": OWN_LIMITS if is_biased else design.name}


def _surest(tables: Counts, declared: Declaration, design: Design) -> float:
    parts = [(label,) for label in declared.among] if declared.averaged else [declared.among]
    return float(np.mean([surest_gap(tables, among, design) for among in parts]))


def _limits_of_widest_gap(
    values: Array, scores: list[Any], runs: list[Any], tables: Counts, declared: Declaration
) -> dict[str, float]:
    """Compute the interval of the mean distance, for a gap that is the widest of several.

    The signed mean cannot give it, since one run's widest gap may favour the privileged group and another's harm it.
    """
    design, distances = Design.of(runs), declared.distance(values)
    reach = np.mean([declared.distance([score.ci_low, score.ci_high]).max() for score in scores]) - distances.mean()
    margin, surest = float(design.margin(distances, reach)), _surest(tables, declared, design)
    nearest = distances.mean() - margin if declared.is_ratio and surest else surest
    return {
        "distance_low": float(np.clip(nearest, 0, distances.mean())),
        "distance_high": min(distances.mean() + margin, 1),
    }


def _margins_of_one_test_set(scores: list[Any], design: Design) -> Array:
    """Return how far the mean run's interval reaches below and above its value, or NaN if that is not known."""
    margins = np.array([[score.value - score.ci_low, score.ci_high - score.value] for score in scores]).mean(axis=0)
    if design.share_rows and np.isnan(margins).any():
        without_blocks = jackknife.from_texts(score.jackknife for score in scores)
        if without_blocks is not None:
            return np.full(2, jackknife.T_QUANTILE * math.sqrt(jackknife.variance(without_blocks.mean(axis=0))))
    return np.asarray(margins)


def _distances(values: Array, low: float, high: float, declared: Declaration) -> dict[str, float]:
    """Compute the mean distance from the metric's ideal value, with its standard deviation and interval.

    The interval is that of the signed mean, converted to distances and widened if need be to hold the mean distance.
    """
    distances, at_limits = declared.distance(values), declared.distance([low, high])
    distance = float(distances.mean())
    nearest = 0.0 if low <= (declared.ideal or 0.0) <= high else at_limits.min()
    return {
        "distance": distance,
        "distance_std": float(distances.std(ddof=1)) if len(values) > 1 else math.nan,
        "distance_low": float(np.minimum(nearest, distance)),
        "distance_high": float(np.maximum(at_limits.max(), distance)),
    }
