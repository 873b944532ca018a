"""Post-processing: a cut-off for each group."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from annotated_types import Ge
from sklearn.utils.validation import check_is_fitted

import fairbench
from fairbench import calls, validation
from fairbench.counts import LABEL, Array
from fairbench.kit.columns import revealing_columns
from fairbench_plugins.mitigations.blind import BlindProgramme
from fairbench_plugins.mitigations.cutoffs import Constraint, Programme
from fairbench_plugins.mitigations.draws import draws_by_value
from fairbench_plugins.mitigations.held_out import Splits, fold_models, held_out_scores, offered_scores
from fairbench_plugins.mitigations.ties import has_large_tie, without_optimism
from fairbench_plugins.mitigations.wrapper import Mitigation, Rows, Share, group_in_words, scores_of


class GroupThreshold(Mitigation):
    """Gives each group the most accurate cut-off that keeps a gap within a tolerance.

    The derived predictor of Hardt, Price and Srebro (2016), for any number of groups, with the equality relaxed:
    the highest group's rate may exceed the lowest's by `tolerance`. The optimum may draw among a few cut-offs, so
    predictions are random, and repeat for one `random_state`. It reads the group when predicting, unless it is
    `blind`. Its scores are the learner's own.

    A row's draw comes from a hash of its values, so it is the same in any order and beside any other rows. Exact copies
    of a row are numbered, and get separate draws.

    Departures: the paper takes the scores' distribution as known. Here it is estimated from out-of-fold
    scores, since a forest is nearly always right about its own training rows. Where many rows share a score,
    it is estimated from the learner's own scores, less the optimism that the folds show (see `ties`).

    With many classes, each group gets a price for each class in place of a cut-off (see `class_threshold`).

    folds: the number of folds, each scored by a learner fitted on the rest. 1 uses in-sample scores alone.
        A unit's rows stay in one fold. Dated rows are scored by a learner fitted on earlier ones.
    group_names: for messages. A suite gives them.
    blind: decide without the row's group or its sensitive columns. Copies of the learner estimate the group from the
        other columns, and a row's score must clear a price for each group, times its probability of being in it. This
        is LinearPost (Xian and Zhao, 2024), as solved in `prices`. Our departures: all scores are calibrated first, and
        the prices are corrected for the real groups' rates on the held-out rows. The tolerance is then a target.
    sensitive_columns: the columns that a blind rule withholds. A suite gives them. It also withholds the one that
        `sensitive_features` is named after, and any whose value follows from the group.
    group_estimator: the learner that estimates the groups for a blind rule, in place of `estimator`.
    """

    fairbench_sweep: ClassVar = {"tolerance": [1.0, 0.1, 0.05, 0.02, 0.0]}
    fairbench_groups = "many"
    fairbench_variants: ClassVar = {"classes": "fairbench_plugins.mitigations.class_threshold:ClassThreshold"}
    fairbench_own_cutoff = True
    fairbench_learner_parameters = ("group_estimator",)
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
        tolerance: Share = 0.0,
        folds: Annotated[int, Ge(1)] = 3,
        random_state: int | None = None,
        group_names: Sequence[str] | None = None,
        blind: bool = False,
        sensitive_columns: Sequence[str | int] | None = None,
        group_estimator: Any = None,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.folds = folds
        self.random_state = random_state
        self.group_names = group_names
        self.blind = blind
        self.sensitive_columns = sensitive_columns
        self.group_estimator = group_estimator

    @property
    def fairbench_reads_group(self) -> bool:  # type: ignore[override]
        return not self.blind

    def _learn(self, rows: Rows) -> Any:
        if self.group_estimator is not None and not self.blind:
            raise fairbench.InputError("group_estimator is of no use unless blind is set")
        generator = np.random.default_rng(self.random_state)
        self._draw_seed = int(generator.integers(2**63))
        folds = min(self.folds, len(rows.y))
        splits = rows.links.folds(rows.cells, folds, int(generator.integers(2**32))) if folds > 1 else []
        self._programme: Programme | BlindProgramme
        self.ignored_columns_: list[Any] = []
        fitted, self._programme = (
            self._learn_blindly(rows, splits) if self.blind else self._learn_by_group(rows, splits)
        )
        self.rules_: Any = self._programme.solve(self.tolerance).rules
        return fitted

    def _learn_by_group(self, rows: Rows, splits: Splits) -> tuple[Any, Programme]:
        fitted = rows.fit_copy(self.estimator)
        scores = offered_scores(fitted) if splits else None
        y, groups, mass = rows.y, rows.groups, rows.mass
        if scores is None:
            scores = scores_of(fitted, rows.X, rows.sensitive_features)
            models = fold_models(self.estimator, rows, splits)
            if splits and has_large_tie(scores, groups, mass):
                by_fold = [scores_of(model, rows.X, rows.sensitive_features) for model in models]
                scores, y, groups, mass = without_optimism(scores, by_fold, splits, y, groups, mass)
            elif splits:
                scores = held_out_scores(models, rows, splits)
        at = ~np.isnan(scores)
        return fitted, Programme(scores[at], y[at], groups[at], mass[at], self.constraint, self.group_names)

    def _learn_blindly(self, rows: Rows, splits: Splits) -> tuple[Any, BlindProgramme]:
        rows, for_groups = self._blinded(rows)
        programme = BlindProgramme(self.estimator, for_groups, rows, splits, self.constraint, self.group_names)
        return programme.learner, programme

    def _blinded(self, rows: Rows) -> tuple[Rows, Any]:
        """Return the rows without the columns that tell the group, and the learner that is to estimate it."""
        for_groups = self.estimator if self.group_estimator is None else self.group_estimator
        if any(getattr(learner, "fairbench_reads_group", False) for learner in (self.estimator, for_groups)):
            raise fairbench.Unsupported("blind cannot hold: the learner inside reads the group when predicting")
        if getattr(for_groups, "fairbench_fairness_aware", False):
            raise fairbench.Unsupported(
                'a fairness-aware learner cannot estimate the groups; name a plain one, as in group_estimator = "blend"'
            )
        frame = pd.DataFrame(rows.X)
        self._is_withheld = revealing_columns(frame, rows.sensitive_features, self.sensitive_columns)
        if self._is_withheld.all():
            raise fairbench.Unsupported("blind leaves no column to learn from")
        self.ignored_columns_ = frame.columns[self._is_withheld].tolist()
        return replace(rows, X=self._readable(rows.X)), for_groups

    def _readable(self, X: Any) -> Any:
        return X.take(np.flatnonzero(~self._is_withheld), axis=1) if self.blind else X

    def _scores(self, X: Any, sensitive_features: Any) -> Array:
        X = self._readable(self._features(X))
        return scores_of(self.estimator_, X, None if self.blind else sensitive_features)

    def predict(self, X: Any, *, sensitive_features: Any = None, random_state: int | None = None) -> Array:
        """Predict the labels.

        Each call repeats the same draws, so if rows recur, give each call its own `random_state`.
        """
        X = self._readable(self._features(X))
        if isinstance(self._programme, BlindProgramme):
            groups, chances = np.zeros(len(X), int), self._programme.chances(self.rules_, X)
        else:
            groups = validation.groups(calls.require_groups(self, sensitive_features), X, many=True).to_numpy()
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
            A blind rule's has no bends, so it is taken at eleven even steps.
        """
        check_is_fitted(self, "rules_")
        programme = self._programme
        optima: Sequence[Any] = programme.frontier() if tolerances is None else [*map(programme.solve, tolerances)]
        points = [(optimum.tolerance, optimum.accuracy, optimum.gap) for optimum in optima]
        return pd.DataFrame(points, columns=["tolerance", "accuracy", "gap"])
