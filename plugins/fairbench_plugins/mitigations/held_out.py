"""A learner's scores for training rows that it has not learned from."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from fairbench.counts import Array
from fairbench_plugins.mitigations.wrapper import Rows, scores_of

Splits = list[tuple[Array, Array]]


def offered_scores(fitted: Any) -> Array | None:
    """Return the out-of-fold scores that a learner has kept from its own fitting, if it has any."""
    offered = getattr(fitted, "out_of_fold_proba_", None)
    return None if offered is None or offered.shape[1] != 2 else np.asarray(offered[:, 1])


def fold_models(estimator: Any, rows: Rows, splits: Splits) -> Iterator[Any]:
    """Fit a copy of the learner without each fold."""
    return (rows.take(train).fit_copy(estimator) for train, _ in splits)


def held_out_answers(
    models: Iterable[Any], rows: Rows, splits: Splits, ask: Callable[[Any, Rows], Array], shape: tuple[int, ...] = ()
) -> Array:
    """Ask each fold's model about that fold's rows. The earliest of dated rows are in no fold, and get NaN.

    shape: that of the answer for one row.
    """
    answers = np.full((len(rows.y), *shape), np.nan)
    for model, (_, test) in zip(models, splits, strict=True):
        answers[test] = ask(model, rows.take(test))
    return answers


def held_out_scores(models: Iterable[Any], rows: Rows, splits: Splits) -> Array:
    return held_out_answers(models, rows, splits, lambda model, own: scores_of(model, own.X, own.sensitive_features))
