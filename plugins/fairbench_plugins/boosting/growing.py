"""Boosters that grow in step, through LightGBM's custom objective."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import fairbench
from fairbench.counts import Array
from fairbench_plugins.boosting.multipliers import Multipliers

Split = tuple[Array, Array]

_FIXED = {
    "objective": "none",
    "metric": "none",
    "learning_rate": 0.1,
    "lambda_l2": 1.0,
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "feature_pre_filter": False,
    "verbosity": -1,
    # The rest are LightGBM 4's defaults. They are stated so that a new default cannot change the results.
    "boosting": "gbdt",
    "max_depth": -1,
    "max_bin": 255,
    "min_data_in_bin": 3,
    "bin_construct_sample_cnt": 200_000,
    "min_sum_hessian_in_leaf": 1e-3,
    "min_gain_to_split": 0.0,
    "lambda_l1": 0.0,
    "bagging_fraction": 1.0,
    "feature_fraction": 1.0,
    "use_missing": True,
    "zero_as_missing": False,
    "max_cat_to_onehot": 4,
    "max_cat_threshold": 32,
    "min_data_per_group": 100,
    "cat_smooth": 10.0,
    "cat_l2": 10.0,
}


def import_lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError as error:
        raise fairbench.Unsupported(
            'fair-boosting needs LightGBM: pip install "fairbench-harness[boosting]"'
        ) from error
    return lightgbm


@dataclass(frozen=True)
class Ensemble:
    """Boosters whose logits are averaged, and added to `start`."""

    start: float
    boosters: list[Any]

    def logits(self, X: Array) -> Array:
        total = np.full(len(X), self.start)
        for booster in self.boosters if len(X) else ():
            total += booster.predict(X, raw_score=True, num_threads=1) / len(self.boosters)
        return total

    @property
    def n_nodes(self) -> int:
        lines = (line for booster in self.boosters for line in booster.model_to_string().splitlines())
        leaves = (int(line.removeprefix("num_leaves=")) for line in lines if line.startswith("num_leaves="))
        return max(sum(2 * count - 1 for count in leaves), 1)


def grow(
    X: Array,
    categorical: list[int],
    y: Array,
    weights: Array,
    splits: list[Split],
    multipliers: Multipliers,
    rounds: int,
    trees: dict[str, Any],
) -> tuple[Ensemble, Array]:
    """Grow one booster for each fold. Return them, and each row's logit from the booster that held it out.

    categorical: the columns of X that hold the codes of categories.
    splits: each fold's training and held-out rows.
    trees: LightGBM's parameters for their size.
    """
    lightgbm, parameters = import_lightgbm(), _FIXED | trees
    start = float(np.log((weights[y == 1].sum() + 0.5) / (weights[y == 0].sum() + 0.5)))
    logits = np.full(len(y), start)
    binned = lightgbm.Dataset(X, categorical_feature=categorical, params=parameters).construct() if X.shape[1] else None
    if binned is None or all(binned.feature_num_bin(at) < 2 for at in range(X.shape[1])):
        return Ensemble(start, []), logits  # LightGBM refuses rows that it cannot tell apart
    folds = [_Fold(binned, parameters, split, y, weights, start) for split in splits]
    for _ in range(rounds):
        prices = multipliers.step(logits > 0)
        for fold in folds:
            logits[fold.held_out] = fold.add_tree(prices)
    return Ensemble(start, [fold.booster.free_dataset() for fold in folds]), logits


class _Fold:
    """A booster that learns from one fold's training rows. If there is only one fold, no row is held out."""

    def __init__(
        self, binned: Any, parameters: dict[str, Any], split: Split, y: Array, weights: Array, start: float
    ) -> None:
        self._rows, self.held_out = split
        # LightGBM keeps gradients in 32 bits, so more would only be slower.
        self._y, self._weights = y[self._rows].astype(np.float32), weights[self._rows].astype(np.float32)
        self._start = start
        training = binned.subset(self._rows.tolist())
        self.booster = import_lightgbm().Booster(parameters, training)
        self._evaluate = self.booster.eval_train
        if not np.array_equal(self._rows, self.held_out):
            self.booster.add_valid(binned.subset(self.held_out.tolist()), "held out")
            self._evaluate = self.booster.eval_valid

    def add_tree(self, prices: Array) -> Array:
        """Grow one more tree under each row's price, and return the held-out rows' logits."""

        def objective(sums: Array, _: Any) -> tuple[Array, Array]:
            p = (1 + np.tanh((sums.astype(np.float32) + self._start) / 2)) / 2
            curvature = p * (1 - p)
            return self._weights * (p - self._y + 4 * curvature * prices[self._rows]), self._weights * curvature

        found = []

        def keep(sums: Array, _: Any) -> list[Any]:
            """Record the held-out logits.

            This poses as a metric, because LightGBM shows its running sums only to metrics.
            """
            found.append(sums + self._start)
            return []

        self.booster.update(fobj=objective)
        self._evaluate(keep)
        return np.asarray(found[0])
