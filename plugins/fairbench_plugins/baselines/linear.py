"""Linear regression, plain and with the groups' mean predictions drawn together."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from annotated_types import Ge, Gt, Le
from scipy.linalg import solve
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import fairbench
from fairbench import calls, validation
from fairbench.counts import Array
from fairbench.kit.columns import revealing_columns

Penalty = Annotated[float, Gt(0)]


class _Ridge(RegressorMixin, BaseEstimator):
    fairbench_targets = ("number",)
    fairbench_shareable = True
    alpha: float

    def _fit(self, X: Array, y: Array, weights: Array, groups: Array | None = None, strength: float = 0) -> None:
        """Fit the coefficients. With `groups`, close that share of the gaps between their mean predictions."""
        validation.require_some_weight(weights)
        shares = weights / weights.max()
        shares /= shares.sum()
        centre, mean = shares @ X, shares @ y
        centred = X - centre
        hessian = centred.T @ (centred * shares[:, None]) + self.alpha * np.eye(X.shape[1])
        self.coef_ = solve(hessian, centred.T @ (shares * (y - mean)), assume_a="pos")
        if groups is not None:
            members = (groups == np.unique(groups[shares > 0])[:, None]) * shares
            means = (members @ centred) / members.sum(axis=1, keepdims=True)
            gaps = (means[1:] - means[0]).T
            moves = solve(hessian, gaps, assume_a="pos")
            self.coef_ -= strength * moves @ np.linalg.pinv(gaps.T @ moves, hermitian=True) @ (gaps.T @ self.coef_)
        self.intercept_ = mean - centre @ self.coef_

    def predict(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        return np.asarray(validate_data(self, X, reset=False, dtype=float) @ self.coef_ + self.intercept_)


class Linear(_Ridge):
    """Linear regression with an L2 penalty, for a number.

    alpha: it minimises the mean squared error, plus this times the sum of the squared coefficients.
    """

    def __init__(self, alpha: Penalty = 0.01) -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        fairbench.check_parameters(self)
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        self._fit(X, y, validation.weights(sample_weight, X))
        return self


class FairLinear(_Ridge):
    """Linear regression in which the groups' mean predictions are drawn together. It does not read the group.

    Calders, Karim, Kamiran, Ali and Zhang (2013), the constraint of equal means. With w the coefficients of `linear`,
    H its penalised covariance of the columns, and D the differences between the groups' mean rows, it takes

        w - strength * inv(H) D inv(D' inv(H) D) D' w

    Departures: the paper has two groups and a strength of 1, with no L2 penalty. Only the means are equalised, so the
    groups' predictions may still differ in their spread.

    strength: the share of the gaps on the training rows that is closed.
    sensitive_columns: the columns to withhold, which a suite gives. It also withholds any that follow from the group.
    """

    fairbench_groups = "many"
    fairbench_sweep: ClassVar = {"strength": [0.0, 0.25, 0.5, 0.75, 1.0]}
    citation = """@inproceedings{calders2013controlling,
  author = {Calders, Toon and Karim, Asim and Kamiran, Faisal and Ali, Wasif and Zhang, Xiangliang},
  title = {Controlling Attribute Effect in Linear Regression},
  booktitle = {IEEE International Conference on Data Mining},
  pages = {71--80},
  year = {2013}
}"""

    def __init__(
        self,
        strength: Annotated[float, Ge(0), Le(1)] = 1.0,
        alpha: Penalty = 0.01,
        sensitive_columns: Sequence[str | int] | None = None,
    ) -> None:
        self.strength = strength
        self.alpha = alpha
        self.sensitive_columns = sensitive_columns

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        fairbench.check_parameters(self)
        groups = validation.groups(calls.require_groups(self, sensitive_features), X, many=True)
        frame = pd.DataFrame(X)
        is_withheld = revealing_columns(frame, groups, self.sensitive_columns)
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        # A column of zeros gets the coefficient 0.
        self._fit(X * ~is_withheld, y, validation.weights(sample_weight, X), groups.to_numpy(), self.strength)
        self.ignored_columns_ = frame.columns[is_withheld].tolist()
        return self
