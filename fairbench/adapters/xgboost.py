"""XGBoost's scikit-learn interface."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import xgboost
from xgboost.callback import EarlyStopping

from fairbench.adapters.boosting import Booster
from fairbench.adapters.fit_call import FitCall
from fairbench.core.errors import InputError
from fairbench.data.forms import FormName

_ALIASES = {"eta": "learning_rate", "alpha": "reg_alpha", "lambda": "reg_lambda", "min_split_loss": "gamma"}


class XGBoostPart(Booster):
    """One of XGBoost's classifiers or regressors, such as `XGBClassifier`, `XGBRFClassifier` or `XGBRegressor`."""

    seed_names = ("random_state", "seed")
    thread_names = ("n_jobs", "nthread")
    early_stopping_names = ("early_stopping_rounds",)
    refused_in_names = r"[\[\]<]"

    def default_input(self, streaming: bool) -> FormName:
        return "categories" if self._splits_categories else "numbers"

    @property
    def _splits_categories(self) -> bool:
        given = self.parameters()
        return given.get("booster") != "gblinear" and given.get("tree_method") != "exact"

    def configure(self, seed: int) -> None:
        super().configure(seed)
        if self._splits_categories:
            self.part.set_params(enable_categorical=True)

    @property
    def needs_validation_rows(self) -> bool:
        callbacks = self.parameters().get("callbacks") or ()
        return super().needs_validation_rows or any(isinstance(one, EarlyStopping) for one in callbacks)

    def validation_keywords(self, validation: FitCall) -> dict[str, Any]:
        weights = None if validation.weights is None else [validation.weights]
        return {"eval_set": [(validation.X, validation.y)], "sample_weight_eval_set": weights, "verbose": False}

    def refuse_ignored_parameters(self) -> None:
        super().refuse_ignored_parameters()
        given = {name: value for name, value in self.part.get_xgb_params().items() if value is not None}
        for alias, name in _ALIASES.items():
            if alias in given and name in given:
                raise InputError(f"{self.name} would ignore {alias} or {name}, which are one parameter; set only one")
        for name, value in given.items() if given.get("booster") == "gblinear" else ():
            if self.ignores(name, value):
                raise InputError(f'{self.name} would ignore {name}, with booster = "gblinear"')

    def ignores(self, name: str, value: Any) -> bool:
        """Train one round on two rows, and look for XGBoost's warning. Which names it reads depends on the booster."""
        given = self.parameters()
        chosen = {key: given[key] for key in ("booster", "objective", "tree_method") if isinstance(given.get(key), str)}
        parameters = {"validate_parameters": True, "nthread": 1, name: value} | chosen
        with warnings.catch_warnings(record=True) as caught, xgboost.config_context(verbosity=1), suppress(Exception):
            warnings.simplefilter("always")
            xgboost.train(parameters, xgboost.DMatrix(np.eye(2), [0, 1], nthread=1), num_boost_round=1)
        return any(f'{{ "{name}" }} are not used' in str(warning.message) for warning in caught)

    def measured_size(self) -> float | None:
        return float(sum(tree.count("\n") for tree in self.part.get_booster().get_dump()))  # a line for each node
