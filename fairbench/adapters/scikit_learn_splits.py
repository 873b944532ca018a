"""The splits that scikit-learn's estimators make inside `fit`, mended for rows that are dated or come in units.

Left alone, they would draw rows at random, and so validate on a person or a day that they had trained on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fairbench.adapters.description import inherits
from fairbench.adapters.fit_call import FitCall
from fairbench.core.errors import Unsupported
from fairbench.core.parameters import named_parameters

USUAL_FOLDS = 5
STOPS_EARLY_ABOVE = 10_000  # rows, under histogram boosting's early_stopping = "auto"


def has_own_split(estimator: Any) -> bool:
    """Tell whether an estimator cross-validates, or might stop early."""
    return hasattr(estimator, "cv") or stops_early(estimator, STOPS_EARLY_ABOVE + 1)


def stops_early(estimator: Any, n_rows: int) -> bool:
    """Tell whether an estimator would hold out some of so many rows, to stop on."""
    if getattr(estimator, "validation_fraction", None) is None:
        return False
    setting = getattr(estimator, "early_stopping", getattr(estimator, "n_iter_no_change", None))
    return n_rows > STOPS_EARLY_ABOVE if setting == "auto" else bool(setting)


def cannot_stop_early(estimator: Any) -> Unsupported:
    remedy = "set early_stopping = false" if hasattr(estimator, "early_stopping") else "leave out n_iter_no_change"
    return Unsupported(
        f"{type(estimator).__name__} stops early on rows that it draws at random, which would leak, since these rows "
        f"are dated or come in units; {remedy}"
    )


def fit_stopping_early(estimator: Any, call: FitCall) -> Any:
    """Fit an estimator that stops early, on validation rows of our choosing."""
    if "X_val" not in named_parameters(type(estimator).fit):
        raise cannot_stop_early(estimator)
    size = estimator.validation_fraction
    training, validation = call.without_validation_rows(size if size < 1 else size / len(call.y))
    held_out = {"X_val": validation.X, "y_val": validation.y, "sample_weight_val": validation.weights}
    with set_for_now(estimator, "early_stopping", True):
        return estimator.fit(training.X, training.y, **training.keywords, **held_out)


@contextmanager
def with_our_folds(estimator: Any, call: FitCall) -> Iterator[None]:
    """Replace an estimator's random folds with as many of ours. A splitter that respects the rows' links is kept."""
    cv: Any = getattr(estimator, "cv", "none")
    if inherits(cv, "sklearn", "GroupsConsumerMixin") and call.links.order is None:
        splits = list(cv.split(call.X, call.y, call.links.units))
    elif isinstance(cv, float):
        splits = [call.holdout(cv)]
    elif cv is None or isinstance(cv, int) or _would_leak(cv, call):
        _require_folds_in_time_to_work(estimator, call)
        splits = call.folds(max(int(getattr(cv, "n_splits", cv if isinstance(cv, int) else USUAL_FOLDS)), 2))
    else:
        yield
        return
    with set_for_now(estimator, "cv", splits):
        yield


def _would_leak(splitter: Any, call: FitCall) -> bool:
    """Tell whether this is one of scikit-learn's splitters that draw or deal out rows with no regard to their links."""
    if inherits(splitter, "sklearn", "TimeSeriesSplit"):
        return call.links.units is not None
    is_scikit_learns = type(splitter).__module__.startswith("sklearn.model_selection")
    return is_scikit_learns and not inherits(splitter, "sklearn", "PredefinedSplit")


def _require_folds_in_time_to_work(estimator: Any, call: FitCall) -> None:
    predicts_every_row = inherits(estimator, "sklearn", "StackingClassifier", "StackingRegressor", "TargetEncoder")
    if call.links.order is not None and (predicts_every_row or getattr(estimator, "ensemble", None) is False):
        raise Unsupported(
            f"{type(estimator).__name__} predicts every training row from the others, so on dated rows it would learn "
            'from later ones; state the protocol\'s by = "random" to disregard the dates'
        )


@contextmanager
def set_for_now(estimator: Any, name: str, value: Any) -> Iterator[None]:
    """Change one of an estimator's parameters, and put it back afterwards."""
    before = getattr(estimator, name)
    setattr(estimator, name, value)
    try:
        yield
    finally:
        setattr(estimator, name, before)
