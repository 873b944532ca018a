"""Fairness through unawareness."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

import fairbench
from fairbench.counts import Array


class DropSensitive(TransformerMixin, BaseEstimator):
    """Drops the sensitive column, and keeps its proxies.

    sensitive_columns: those to drop, which a suite gives. By default, the one that `sensitive_features` is named
        after. If X has none such, all are kept.
    """

    fairbench_input = "frame"
    fairbench_reads_rows = fairbench_rewrites = False
    fairbench_groups = "many"
    fairbench_targets = ("binary", "classes", "number")

    def __init__(self, sensitive_columns: Sequence[str] | None = None) -> None:
        self.sensitive_columns = sensitive_columns

    def fit(self, X: pd.DataFrame, y: Any = None, *, sensitive_features: Any = None) -> Self:
        name = getattr(sensitive_features, "name", None)
        if name is None or not isinstance(X, pd.DataFrame):
            raise fairbench.Unsupported(
                "DropSensitive needs a DataFrame, and sensitive_features as a Series named after its column"
            )
        self.selected_ = [column for column in X.columns if column not in (self.sensitive_columns or [name])]
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        check_is_fitted(self)
        return X[self.selected_]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.selected_, dtype=object)
