"""CatBoost."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from catboost import Pool

from fairbench.adapters.boosting import Booster
from fairbench.adapters.description import Signature
from fairbench.adapters.fit_call import FitCall
from fairbench.core.parameters import named_parameters

MOST_SINGLE_LEVELS = 65_535


class CatBoostPart(Booster):
    """`CatBoostClassifier` or `CatBoostRegressor`."""

    seed_names = ("random_state", "random_seed")
    thread_names = ("thread_count",)
    early_stopping_names = ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model")

    def parameters(self, deep: bool = False) -> dict[str, object]:
        """Return every parameter, with None for the unset ones, which CatBoost itself leaves out."""
        return dict.fromkeys(named_parameters(type(self.part))) | super().parameters(deep)  # type: ignore[arg-type]

    @classmethod
    def construct(cls, factory: Any, arguments: Mapping[str, Any], offers: Mapping[str, Any]) -> Any:
        return super().construct(factory, arguments, _without_class_names(offers))

    def unset(self, offers: Mapping[str, Any]) -> dict[str, Any]:
        return super().unset(_without_class_names(offers))

    def configure(self, seed: int) -> None:
        super().configure(seed)
        self.set_unless_given(("allow_writing_files", "train_dir"), False)  # or workers would share catboost_info/
        self.set_unless_given(("verbose", "silent", "logging_level", "verbose_eval"), False)

    def fit(self, call: FitCall) -> Any:
        if self.parameters()["cat_features"] is None:
            call = call.with_keywords(cat_features=_categorical_columns(call.X))
        if call.links.units is not None:  # its target statistics would learn a row's label from the unit's other rows
            self.set_unless_given(("one_hot_max_size",), MOST_SINGLE_LEVELS)
        if call.links.order is not None:
            self.set_unless_given(("has_time",), True)
        return super().fit(call)

    def validation_keywords(self, validation: FitCall) -> dict[str, Any]:
        categorical = self.parameters()["cat_features"] or _categorical_columns(validation.X)
        return {"eval_set": Pool(validation.X, validation.y, categorical, weight=validation.weights, thread_count=1)}

    def read_signature(self, method: str) -> Signature:
        own = super().read_signature(method)
        if method not in ("predict", "predict_proba"):
            return own
        # These two methods ignore the estimator's `thread_count` and use every core, so it is passed to each call.
        return replace(own, fixed={"thread_count": self.parameters()["thread_count"] or -1})

    def measured_size(self) -> float | None:
        return float(sum(2 * int(leaves) - 1 for leaves in self.part.get_tree_leaf_counts()))


def _without_class_names(offers: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out `class_names`, by which CatBoost means the labels themselves."""
    return {name: value for name, value in offers.items() if name != "class_names"}


def _categorical_columns(X: Any) -> list[str] | None:
    return list(X.select_dtypes("category").columns) or None if isinstance(X, pd.DataFrame) else None
