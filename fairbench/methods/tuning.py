"""Choosing a method's setting on its training rows, before it is fitted on all of them."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, cast

import numpy as np

from fairbench.core import defaults
from fairbench.core.errors import InputError, Unsupported, message_of
from fairbench.core.registry import DISTRIBUTION, Registry
from fairbench.data.targets import Target
from fairbench.methods.building_metrics import build_metric
from fairbench.methods.cost import Cost
from fairbench.methods.fitting import Fitted, fit_untuned
from fairbench.methods.sample import Sample
from fairbench.methods.specs import Method, Range, Tune, definition
from fairbench.metrics.declaration import Declaration, Metric, evaluate
from fairbench.metrics.facts import Trial

ROUNDING, DRAWS_FOR_A_TRIAL = 1e-12, 50


@dataclass(frozen=True)
class Search:
    """The result of tuning: the method at its chosen setting, and what it took to choose."""

    method: Method
    setting: dict[str, Any] | None = None
    trials: tuple[Trial, ...] = ()
    cost: Cost = Cost()  # noqa: RUF009 - it is frozen

    def added_to(self, fitted: Fitted) -> Fitted:
        facts = replace(fitted.facts, tuned=self.setting, trials=self.trials)
        return replace(fitted, cost=fitted.cost + self.cost, facts=facts)


def fit_and_predict(method: Method, train: Sample, test: Sample, columns: Sequence[str], seed: int) -> Fitted:
    """Fit the whole method on these columns, after tuning it if it asks, and predict the test rows."""
    search = tune(method, train, columns, seed)
    return search.added_to(fit_untuned(search.method, train, test, columns, seed))


def tune(method: Method, train: Sample, columns: Sequence[str], seed: int) -> Search:
    """Choose the method's setting on a validation split of the training rows."""
    if not method.tunes:
        return Search(method)
    rule = next(iter(method.tunes.values()))
    metric = _metric_to_tune_for(rule, train.dataset.target)
    inner, validation = train.holdout(rule.validation_size, seed)
    candidates, cost = _candidates(method, rule.trials, seed), Cost()
    trials: list[Trial] = []
    failures: list[tuple[dict[str, Any], Exception]] = []
    for candidate, setting in candidates:
        try:
            fitted = fit_untuned(candidate, inner, validation, columns, seed)
        except (InputError, MemoryError):  # a mistake in the suite, or a limit that another machine would not meet
            raise
        except Exception as error:
            failures.append((setting, error))
            trials.append(Trial(setting, math.nan, math.nan, type(error).__name__))
            continue
        cost += fitted.cost
        outcome = replace(fitted.outcome(validation), dataset=train.dataset.guarded())
        accuracy = outcome.target.performance(outcome.y_true, outcome.y_pred, outcome.weights)
        trials.append(Trial(setting, accuracy, evaluate(metric, outcome)[0]))
    _report_failures(failures, len(trials))
    distances = Declaration.of(metric).distance([trial.value for trial in trials]).tolist()
    best = choose_setting([t.accuracy for t in trials], distances, rule.accuracy_tolerance, max_gap=rule.max_gap)
    if rule.max_gap is not None and distances[best] > rule.max_gap + ROUNDING:
        warnings.warn(f"no setting was within max_gap = {rule.max_gap:g}, so the nearest was taken", stacklevel=1)
    chosen, setting = candidates[best]
    return Search(chosen, setting, tuple(trials), cost)


def _metric_to_tune_for(rule: Tune, target: Target) -> Metric:
    """Build the metric to tune for.

    The two metrics that `tune` defaults to cannot score a numeric target. There, accuracy is replaced by R², and the
    default gap by the gap in distributions.
    """
    metric = build_metric(rule.metric)
    if Declaration.of(metric).takes(target.kind):
        return metric
    for usual in (defaults.PERFORMANCE_OF, defaults.GAP_OF):
        if rule.metric.use == f"{DISTRIBUTION}/{usual['binary']}":
            return cast(Metric, Registry().load(f"{DISTRIBUTION}/{usual[target.kind]}", "metric"))
    raise Unsupported(f"it is tuned for {rule.metric.label}, which does not take {target.in_words} as the target")


def _report_failures(failures: list[tuple[dict[str, Any], Exception]], n_trials: int) -> None:
    """Raise the first failure if every setting failed. Otherwise say that the choice was among the others."""
    if not failures:
        return
    setting, error = failures[0]
    if len(failures) == n_trials:
        raise error
    warnings.warn(
        f"tuning passed over {len(failures)} of {n_trials} settings that could not be fitted, "
        f"such as {setting}: {message_of(error)}",
        stacklevel=1,
    )


def _candidates(method: Method, trials: int | None, seed: int) -> list[tuple[Method, dict[str, Any]]]:
    """Give the method at each candidate setting, together with that setting as plain values."""
    axes = {(kind, name): values for kind, rule in method.tunes.items() for name, values in rule.over.items()}
    untuned = replace(method, **{kind: replace(method.parts[kind], tune=None) for kind in method.tunes})
    candidates = []
    for values in _settings(list(axes.values()), trials, np.random.default_rng([seed, 5])):
        candidate, setting = untuned, {}
        for (kind, name), value in zip(axes, values, strict=True):
            candidate = replace(candidate, **{kind: candidate.parts[kind].with_setting(name, value)})
            setting[name if len(method.tunes) == 1 else f"{kind}.{name}"] = definition(value)
        candidates.append((candidate, setting))
    return candidates


def _settings(axes: list[Any], trials: int | None, random: np.random.Generator) -> list[tuple[Any, ...]]:
    """Give every combination of values, or else the requested number of distinct combinations, drawn at random."""
    if trials is None or (not any(isinstance(axis, Range) for axis in axes) and math.prod(map(len, axes)) <= trials):
        return list(product(*axes))
    drawn: dict[tuple[float, ...], None] = {}
    for _ in range(DRAWS_FOR_A_TRIAL * trials):  # a range of whole numbers may hold fewer
        drawn[tuple(_draw(axis, random) for axis in axes)] = None
        if len(drawn) == trials:
            break
    return [
        tuple(value if isinstance(axis, Range) else axis[value] for axis, value in zip(axes, point, strict=True))
        for point in drawn
    ]


def _draw(axis: Any, random: np.random.Generator) -> Any:
    """Draw a value from a range, or a position in a list."""
    if not isinstance(axis, Range):
        return int(random.integers(len(axis)))
    is_whole = isinstance(axis.low, int) and isinstance(axis.high, int)
    ends = np.array([axis.low, axis.high + 1 if is_whole else axis.high], float)
    value = np.exp(random.uniform(*np.log(ends))) if axis.log else random.uniform(*ends)
    rounded = math.floor(value) if is_whole else float(f"{value:.4g}")
    return min(max(rounded, axis.low), axis.high)


def choose_setting(
    accuracy: Sequence[float],
    distance: Sequence[float],
    accuracy_tolerance: float | None = None,
    reference: float | None = None,
    *,
    max_gap: float | None = None,
) -> int:
    """Return the position of the setting that is nearest a metric's ideal. This is the rule that `tune` follows.

    accuracy, distance: each setting's validation accuracy, and its distance from the ideal. A NaN distance never wins.
        Ties go to the more accurate setting, then to the earlier.
    accuracy_tolerance: only settings at most this far below the `reference` compete; if none does, the most accurate.
    reference: an accuracy. By default, the best.
    max_gap: take the most accurate setting whose distance is at most this; if there is none, the nearest.

    >>> fairbench.choose_setting([0.90, 0.89, 0.70], [0.30, 0.10, 0.00], accuracy_tolerance=0.02)
    1
    """
    accuracies, distances = np.asarray(accuracy, float), np.asarray(distance, float)
    competing = ~np.isnan(distances)
    if not competing.any():
        raise Unsupported("the metric to tune for is undefined on the validation rows, for every setting")
    if max_gap is not None and (within := np.flatnonzero(distances <= max_gap + ROUNDING)).size:
        return int(min(within, key=lambda at: (-accuracies[at], distances[at])))
    if accuracy_tolerance is not None:
        best = accuracies[competing].max()
        floor = min(best, (best if reference is None else reference) - accuracy_tolerance)
        competing &= accuracies >= floor - ROUNDING
    return int(min(np.flatnonzero(competing), key=lambda at: (distances[at], -accuracies[at])))
