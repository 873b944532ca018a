"""What every streaming selector shares: taking columns as they come, and handing back the selected ones."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fairbench import InputError, check_parameters
from fairbench.counts import Array

from . import inputs
from .blocks import MOST_LEVELS
from .inputs import Coding, Features

LINEAR_ONLY = "sees only linear dependence on a number"
AUTHORS_CODING = "the authors' coding reads categories by their order, and a missing number as the median"


class StreamingSelector(TransformerMixin, BaseEstimator):
    """A scikit-learn selector that checks the arriving columns, and gives them to `_add` a few at a time."""

    fairbench_input = "frame"
    fairbench_fairness_aware = fairbench_rewrites = False
    coding: Coding

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None) -> Self:
        """Start afresh, and take the columns of X in their order."""
        if hasattr(self, "_positions"):
            del self._positions
        return self.add_features(X, y, sensitive_features=sensitive_features)

    def add_features(self, X: Any, y: Any, *, sensitive_features: Any = None) -> Self:
        """Take one or more new columns for the same rows. Columns that are refused change nothing."""
        earlier: dict[str, int] = getattr(self, "_positions", {})
        frame = inputs.as_frame(X, len(earlier))
        names = inputs.names_of(frame)
        if len(set(names)) < len(names) or not earlier.keys().isdisjoint(names):
            repeated = next(name for name, count in Counter(names).items() if count > 1 or name in earlier)
            raise InputError(f"the feature {repeated!r} arrived twice")
        if not hasattr(self, "_positions"):
            check_parameters(self)
        features = inputs.as_features(frame, self.coding, self._most_levels(len(frame)))
        targets = self._targets_from(y, sensitive_features, frame)
        if not hasattr(self, "_positions"):
            self._targets = targets
            self._positions: dict[str, int] = {}
            self._start(sensitive_features)
        for what, target in targets.items():
            if not np.array_equal(target, self._targets[what]):
                raise InputError(f"{what} is not the same as for the earlier features; fit starts afresh")
        self._positions.update(zip(names, range(len(earlier), len(earlier) + len(names)), strict=True))
        for batch in features.in_batches(ranks_outliers=self.coding == "indicators"):
            self._add(batch)
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns: a frame's by name, and an array's by their place in the stream."""
        selected = self.get_feature_names_out().tolist()
        if isinstance(X, pd.DataFrame):
            places = {name: at for at, name in enumerate(inputs.names_of(X))}
            for name in selected:
                if name not in places:
                    raise InputError(f"X lacks the selected column {name!r}")
            return X.iloc[:, [places[name] for name in selected]]
        X = np.asarray(X)
        if X.shape[1:] != (self.n_features_in_,):
            raise InputError(f"X has shape {X.shape}, and {self.n_features_in_:,} features have arrived")
        return X[:, [self._positions[name] for name in selected]]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the selection so far, in the order of the columns. It may be empty."""
        check_is_fitted(self)
        names = sorted(self._selection(), key=self._positions.__getitem__)
        if input_features is not None:
            names = [input_features[self._positions[name]] for name in names]
        return np.array(names, object)

    @property
    def n_features_in_(self) -> int:
        check_is_fitted(self)
        return len(self._positions)

    @property
    def caveat(self) -> str | None:
        facts = [self._limit_of_test(), AUTHORS_CODING if self.coding == "authors" else None]
        return "; ".join(filter(None, facts)) or None

    def _limit_of_test(self) -> str | None:
        """Return what a reader must know of the test in use."""
        return f"least squares {LINEAR_ONLY}"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_positions")

    def _most_levels(self, n_rows: int) -> int:
        """Return the most levels that a category keeps. Beyond that, the rarest are pooled."""
        return MOST_LEVELS

    def _targets_from(self, y: Any, sensitive_features: Any, X: pd.DataFrame) -> dict[str, Array]:
        return {"y": inputs.as_target(y, "y", X)}

    def _start(self, sensitive_features: Any) -> None:
        """Forget all features. `_targets` has been set."""
        raise NotImplementedError

    def _add(self, features: Features) -> None:
        raise NotImplementedError

    def _selection(self) -> Iterable[str]:
        raise NotImplementedError
