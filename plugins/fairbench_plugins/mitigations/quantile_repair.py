"""Post-processing for a number: each group's predictions are moved onto one common distribution."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from annotated_types import Ge
from sklearn.base import RegressorMixin

import fairbench
from fairbench import calls, validation
from fairbench.counts import Array
from fairbench_plugins.mitigations.draws import draws_by_value
from fairbench_plugins.mitigations.held_out import fold_models, held_out_answers
from fairbench_plugins.mitigations.ties import is_mostly_ties
from fairbench_plugins.mitigations.wrapper import Rows, Share, Wrapper, group_in_words


class QuantileRepair(RegressorMixin, Wrapper):
    """Moves each prediction to the value that its rank within its group has, on average over the groups.

    The barycentre of Chzhen, Denis, Hebiri, Oneto and Pontil (2020), and of Le Gouic, Loubes and Rigollet (2020). With
    F_g the distribution function of group g's predictions, Q_h the quantile function of group h's, and w_h its share:

        fair(x, g) = sum over h of w_h Q_h(F_g(f(x)))

    The answer is (1 - strength) f + strength * fair. It reads the group, and takes any number of groups. Equal
    predictions are spread over their ranks by a draw, which follows a row's values and `random_state`.

    Departures: the distributions are those of out-of-fold predictions, since a forest is nearly exact on its own
    training rows. Where most rows share a few predictions, as in a small tree, they are the learner's own.

    folds: the number of folds, each predicted by a learner fitted on the rest. 1 uses the learner's own predictions.
    group_names: for messages. A suite gives them.
    """

    fairbench_targets = ("number",)
    fairbench_groups = "many"
    fairbench_reads_group = True
    fairbench_sweep: ClassVar = {"strength": [0.0, 0.25, 0.5, 0.75, 1.0]}
    _n_classes = 0
    citation = """@inproceedings{chzhen2020fair,
  author = {Chzhen, Evgenii and Denis, Christophe and Hebiri, Mohamed and Oneto, Luca and Pontil, Massimiliano},
  title = {Fair Regression with {W}asserstein Barycenters},
  booktitle = {Advances in Neural Information Processing Systems},
  volume = {33},
  year = {2020}
}"""

    def __init__(
        self,
        estimator: Any,
        strength: Share = 1.0,
        folds: Annotated[int, Ge(1)] = 3,
        random_state: int | None = None,
        group_names: Sequence[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.strength = strength
        self.folds = folds
        self.random_state = random_state
        self.group_names = group_names

    def _learn(self, rows: Rows) -> Any:
        generator = np.random.default_rng(self.random_state)
        self._draw_seed, fitted = int(generator.integers(2**63)), rows.fit_copy(self.estimator)
        predicted = _predicted(fitted, rows.X, rows.sensitive_features)
        if self.folds > 1 and not is_mostly_ties(predicted, rows.mass):
            splits = rows.links.folds(rows.cells, self.folds, int(generator.integers(2**32)))
            models = fold_models(self.estimator, rows, splits)
            predicted = held_out_answers(
                models, rows, splits, lambda model, own: _predicted(model, own.X, own.sensitive_features)
            )
        is_used, mass = ~np.isnan(predicted) & (rows.mass > 0), rows.mass / rows.mass.max()
        members = {int(group): is_used & (rows.groups == group) for group in np.unique(rows.groups[is_used])}
        self._distributions = {
            group: _Distribution.of(predicted[own], mass[own], mass[is_used].sum()) for group, own in members.items()
        }
        return fitted

    def predict(self, X: Any, *, sensitive_features: Any = None, random_state: int | None = None) -> Array:
        """Predict numbers. Each call repeats the same draws, so if rows recur, give each its own `random_state`."""
        X = self._features(X)
        groups = validation.groups(calls.require_groups(self, sensitive_features), X, many=True).to_numpy()
        plain, ranks = _predicted(self.estimator_, X, sensitive_features), np.empty(len(groups))
        draws = draws_by_value(X, groups, np.random.default_rng([self._draw_seed, random_state or 0]))
        for group in np.unique(groups).tolist():
            if group not in self._distributions:
                name = group_in_words(group, self.group_names)
                raise fairbench.Unsupported(f"{name} has no training row, so its predictions cannot be ranked")
            own = groups == group
            ranks[own] = self._distributions[group].ranks(plain[own], draws[own])
        fair = sum(one.share * one.quantiles(ranks) for one in self._distributions.values())
        return np.asarray(plain + self.strength * (fair - plain))


def _predicted(model: Any, X: Any, groups: Any) -> Array:
    return calls.predict(model, X, sensitive_features=groups, target_kind="number")


class _Distribution(NamedTuple):
    """One group's predictions, in ascending order."""

    values: Array
    below: Array
    """The weight before each of them, and then that of all. A row weighs 1 on average."""
    share: float
    """The group's share of all the weight."""

    @classmethod
    def of(cls, values: Array, weights: Array, of_everyone: float) -> Self:
        order = np.lexsort([weights, values])
        return cls(values[order], np.append(0, (weights[order] / weights.mean()).cumsum()), weights.sum() / of_everyone)

    def ranks(self, predicted: Array, draws: Array) -> Array:
        """Return (a + U (b + 1)) / (n + 1), where a of the n values lie below a prediction and b are equal to it."""
        under, up_to = (self.below[self.values.searchsorted(predicted, side)] for side in ("left", "right"))
        return np.asarray((under + draws * (up_to - under + 1)) / (self.below[-1] + 1))

    def quantiles(self, ranks: Array) -> Array:
        return np.asarray(np.interp(ranks, (self.below[:-1] + self.below[1:]) / 2 / self.below[-1], self.values))
