"""Post-processing: a cut-off for each group."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from sklearn.utils.validation import check_is_fitted

import fairbench
from fairbench import calls, validation
from fairbench.counts import LABEL, Array
from fairbench_plugins.mitigations.cutoffs import Constraint, Programme
from fairbench_plugins.mitigations.draws import draws_by_value
from fairbench_plugins.mitigations.ties import has_large_tie, without_optimism
from fairbench_plugins.mitigations.wrapper import Mitigation, Rows, group_in_words, scores_of


class GroupThreshold(Mitigation):
    """Gives each group the most accurate cut-off that keeps a gap within a tolerance.

    The derived predictor of Hardt, Price and Srebro (2016), for any number of groups, with the equality relaxed:
    the highest group's rate may exceed the lowest's by `tolerance`. The optimum may draw among a few cut-offs, so
    predictions are random, and repeat for one `random_state`. It reads the group when predicting. Its scores are
    the learner's own.

    A row's draw comes from a hash of its values, so it is the same in any order and beside any other rows. Exact copies
    of a row are numbered, and get separate draws.

    Departures: the paper takes the scores' distribution as known. Here it is estimated from out-of-fold
    scores, since a forest is nearly always right about its own training rows. Where many rows share a score,
    it is estimated from the learner's own scores, less the optimism that the folds show (see `ties`).

    folds: the number of folds, each scored by a learner fitted on the rest. 1 uses in-sample scores alone.
        A unit's rows stay in one fold. Dated rows are scored by a learner fitted on earlier ones.
    group_names: for messages. A suite gives them.
    """

    fairbench_groups = "many"
    fairbench_reads_group = fairbench_own_cutoff = True
    citation = """@inproceedings{hardt2016equality,
  author = {Hardt, Moritz and Price, Eric and Srebro, Nathan},
  title = {Equality of Opportunity in Supervised Learning},
  booktitle = {Advances in Neural Information Processing Systems},
  volume = {29},
  pages = {3315--3323},
  year = {2016}
}"""

    def __init__(
        self,
        estimator: Any,
        constraint: Constraint = "statistical_parity",
        tolerance: Annotated[float, Ge(0), Le(1)] = 0.0,
        folds: Annotated[int, Ge(1)] = 3,
        random_state: int | None = None,
        group_names: Sequence[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.folds = folds
        self.random_state = random_state
        self.group_names = group_names

    def _learn(self, rows: Rows) -> Any:
        generator = np.random.default_rng(self.random_state)
        self._draw_seed = int(generator.integers(2**63))
        fitted = rows.fit_copy(self.estimator)
        scores = scores_of(fitted, rows.X, rows.sensitive_features)
        y, groups, mass = rows.y, rows.groups, rows.mass
        if self.folds > 1:
            splits = rows.links.folds(rows.cells, self.folds, int(generator.integers(2**32)))
            models = (rows.take(train).fit_copy(self.estimator) for train, _ in splits)
            if has_large_tie(scores, groups, mass):
                by_fold = [scores_of(model, rows.X, rows.sensitive_features) for model in models]
                scores, y, groups, mass = without_optimism(scores, by_fold, splits, y, groups, mass)
            else:
                held_out = [rows.take(test) for _, test in splits]
                pairs = zip(models, held_out, strict=True)
                scores = np.concatenate([scores_of(model, part.X, part.sensitive_features) for model, part in pairs])
                tested = np.concatenate([test for _, test in splits])
                y, groups, mass = y[tested], groups[tested], mass[tested]
        self._programme = Programme(scores, y, groups, mass, self.constraint, self.group_names)
        self.rules_ = self._programme.solve(self.tolerance).rules
        return fitted

    def predict(self, X: Any, *, sensitive_features: Any = None, random_state: int | None = None) -> Array:
        """Predict the labels.

        Each call repeats the same draws, so if rows recur, give each call its own `random_state`.
        """
        calls.require_groups(self, sensitive_features)
        X = self._features(X)
        groups = validation.groups(sensitive_features, X, many=True).to_numpy()
        chances = self._chances(scores_of(self.estimator_, X, sensitive_features), groups)
        generator = np.random.default_rng([self._draw_seed, random_state or 0])
        granted = chances >= 1
        unsure = np.flatnonzero((chances > 0) & ~granted)
        granted[unsure] = draws_by_value(X.take(unsure, axis=0), groups[unsure], generator) < chances[unsure]
        return granted.astype(LABEL)

    def _chances(self, scores: Array, groups: Array) -> Array:
        """Return each row's chance of being granted."""
        chances = np.empty(len(scores))
        for group in np.unique(groups):
            rule = self.rules_[group] if group < len(self.rules_) else None
            if rule is None:
                raise fairbench.Unsupported(
                    f"{group_in_words(group, self.group_names)} has no training row, so it has no cut-off"
                )
            own = groups == group
            chances[own] = rule.chance_of_granting(scores[own])
        return chances

    def with_tolerance(self, tolerance: float) -> Self:
        """Return the model that fitting at another tolerance would have given. It shares this one's fitted learner."""
        check_is_fitted(self, "rules_")
        other = copy(self)
        other.tolerance = tolerance
        fairbench.check_parameters(other)
        other.rules_ = self._programme.solve(tolerance).rules
        return other

    def frontier(self, tolerances: Iterable[float] | None = None) -> pd.DataFrame:
        """Estimate the `accuracy` and `gap` at each `tolerance`, on the scores that the cut-offs are chosen on.

        tolerances: by default, all those at which the accuracy bends. It is straight between them, and flat after.
        """
        check_is_fitted(self, "rules_")
        if tolerances is None:
            optima = self._programme.frontier()
        else:
            optima = [self._programme.solve(tolerance) for tolerance in tolerances]
        points = [(optimum.tolerance, optimum.accuracy, optimum.gap) for optimum in optima]
        return pd.DataFrame(points, columns=["tolerance", "accuracy", "gap"])
