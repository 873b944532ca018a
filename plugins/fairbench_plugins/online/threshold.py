"""The mitigation `online-threshold`."""

import inspect
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import fairbench
from fairbench import calls, validation
from fairbench.counts import LABEL, Array
from fairbench.kit.columns import comes_from
from fairbench.kit.streams import PendingDecisions, check_same_delay, checked_probabilities
from fairbench_plugins.online import calibration
from fairbench_plugins.online.beliefs import GroupModels
from fairbench_plugins.online.logistic import OnlineLogistic
from fairbench_plugins.online.rule import STRATA, Rule


class Decision(NamedTuple):
    """What must be known of a predicted row when its label arrives."""

    score: float
    chance: float
    granted: int
    beliefs: Array | None


class OnlineThreshold(ClassifierMixin, BaseEstimator):
    """Moves each group's cut-off as rows arrive, to hold a gap at the least cost in accuracy.

    The gap is the highest group's rate minus the lowest's, over the last few thousand rows, among rows that came at
    about the same time. An older gap is not made up for. Scores are calibrated, so only their order needs to be sound;
    the learner's own are passed on unchanged. In a batch, the cut-offs stay fixed once it is fitted.

    The method is our own. It puts a price on each group's rate: `cells` and `prices` have the equations.

    constraint: the gap to hold. Equalized odds holds those in true-positive and in false-positive rates.
    tolerance: the largest gap to allow.
    blind: decide without the row's group or its sensitive columns, by estimating the group from the other columns.
        The learner is not shown those columns either. Groups are still needed with the labels.
    objective: what to keep as high as the constraint allows.
    sensitive_columns: the columns that a blind rule withholds. A run supplies them.
    dataset_columns: the columns before any selection. A run supplies them, and checks the names above. Without them,
        a sensitive column that the first rows lack is an error.
    random_state: seeds the random draws, which decide the rows that are close to a cut-off.
    """

    fairbench_input = "frame"
    fairbench_sweep: ClassVar = {"tolerance": [1.0, 0.1, 0.05, 0.02, 0.01]}
    fairbench_groups = "many"
    fairbench_own_cutoff = True

    estimator_: Any
    rule_: Rule
    ignored_columns_: list[Any]
    _models: GroupModels  # only a blind rule uses them
    _stream: calls.Stream
    _waiting: Array  # the last rows of earlier blocks, whose labels are still held back

    def __init__(
        self,
        estimator: Any,
        constraint: Literal["statistical_parity", "equal_opportunity", "equalized_odds"] = "statistical_parity",
        tolerance: Annotated[float, Ge(0), Le(1)] = 0.01,
        blind: bool = False,
        objective: Literal["accuracy", "balanced_accuracy"] = "accuracy",
        sensitive_columns: Sequence[str | int] | None = None,
        random_state: Annotated[int, Ge(0)] | None = 0,
        dataset_columns: Sequence[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.blind = blind
        self.objective = objective
        self.sensitive_columns = sensitive_columns
        self.random_state = random_state
        self.dataset_columns = dataset_columns

    @property
    def fairbench_reads_group(self) -> bool:
        return not self.blind

    @property
    def caveat(self) -> str | None:
        return "blind works through proxies of the group, so it may be no more lawful" if self.blind else None

    @staticmethod
    def warm_up(blind: bool = False) -> None:
        Rule.warm_up()
        if blind:
            OnlineLogistic.warm_up()  # whose kernel estimates the groups

    def predict_proba_one(self, x: calls.Row, *, sensitive_features: int | None = None) -> dict[int, float]:
        self._start()
        score = self._score_one(self._visible_row(x), sensitive_features)
        return {0: 1 - score, 1: score}

    def predict_one(self, x: calls.Row, *, sensitive_features: int | None = None) -> int:
        self._start()
        x = self._visible_row(x)
        score = self._score_one(x, sensitive_features)
        _, group, _ = validation.row(0, sensitive_features, many=True)
        row = self._rows(1, score, 0, 0 if self.blind else group, 1.0)
        beliefs = self._beliefs(x, row, 0, 1)
        self._stream.predict_one(x, sensitive_features)  # the learner may change state here
        self.rule_.decide_then_learn(row, 0, 1, beliefs)
        _, _, chance, _, _, granted = row.item()
        self._unlabelled.add(x, Decision(score, chance, granted, beliefs), None if self.blind else group)
        return int(granted)

    def learn_one(
        self,
        x: calls.Row,
        y: int,
        *,
        sensitive_features: int | None = None,
        sample_weight: float | None = None,
    ) -> None:
        self._start()
        calls.require_groups(self, sensitive_features)
        x = self._visible_row(x)
        label, group, weight = validation.row(y, sensitive_features, sample_weight, many=True)
        if decision := self._unlabelled.pop(x, None if self.blind else group):
            row = np.array([(decision.score, weight, decision.chance, group, label, decision.granted)], calibration.ROW)
            self._beliefs(x, row, 1, 0)
            self.rule_.decide_then_learn(row, 1, 0, decision.beliefs)
        else:  # never predicted: decide now, so that a learner can be trained ahead of use
            row = self._rows(1, self._score_one(x, sensitive_features), label, group, weight)
            self.rule_.decide_then_learn(row, 0, 0, self._beliefs(x, row, 0, 0))
        self._stream.learn_one(x, y, sensitive_features, sample_weight)

    def test_then_train(
        self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None, delay: int = 0
    ) -> tuple[Array, Array]:
        """Predict each row, and learn it once `delay` more have been predicted."""
        self._start()
        calls.require_groups(self, sensitive_features)
        X, delay = pd.DataFrame(X), validation.delay(delay)
        labels, groups = validation.labels(y, X), validation.groups(sensitive_features, X, many=True)
        rows = self._rows(len(X), 0.0, labels, groups, validation.weights(sample_weight, X))
        if delay != self._stream.delay:
            check_same_delay(self._stream.delay if len(self._waiting) else 0, delay)
            self._stream = calls.Stream(self.estimator_, delay)
        X = self._visible_frame(X)
        _, scores = self._stream.test_then_train(
            X, np.asarray(y), sensitive_features=sensitive_features, sample_weight=sample_weight
        )
        rows["score"] = scores = self._probabilities(scores)
        first, beliefs = len(self._waiting), None
        if first:
            rows = np.concatenate([self._waiting, rows])
        if self.blind:
            beliefs = self._models.of_block(X, rows, delay)
        self.rule_.decide_then_learn(rows, first, delay, beliefs)
        self._waiting = rows[max(len(rows) - delay, 0) :].copy()
        return rows["granted"][first:].astype(LABEL), scores

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh and take the rows as a stream, in a fixed shuffled order, since tables are often sorted."""
        X = pd.DataFrame(X)
        groups = validation.groups(calls.require_groups(self, sensitive_features), X, many=True)
        labels, weights = validation.labels(y, X), validation.weights(sample_weight, X)
        order = np.random.default_rng(0).permutation(np.flatnonzero(weights))
        validation.require_some_weight(weights)
        for learned in ("estimator_", "ignored_columns_"):
            self.__dict__.pop(learned, None)
        given = None if sample_weight is None else weights[order]
        self.test_then_train(X.iloc[order], labels[order], sensitive_features=groups.iloc[order], sample_weight=given)
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None, random_state: int | None = None) -> Array:
        """Decide by fixed cut-offs, and change nothing. `random_state` replaces the seed of the draws."""
        X, rows = self._scored_batch(X, sensitive_features)
        draws = _draws_by_value(X, rows["group"], self.random_state if random_state is None else random_state)
        self.rule_.decide(rows, draws, self._models.of_batch(X, rows) if self.blind else None)
        return rows["granted"].astype(LABEL)

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Array:
        scores = self._scored_batch(X, sensitive_features)[1]["score"]
        return np.column_stack([1 - scores, scores])

    def _scored_batch(self, X: Any, sensitive_features: Any) -> tuple[pd.DataFrame, Array]:
        """Return the columns that may be read, and the rows with their scores."""
        check_is_fitted(self, "estimator_")
        X = self._visible_frame(pd.DataFrame(X))
        groups: list[Any] = [None] * len(X)
        if sensitive_features is not None:
            groups = validation.groups(sensitive_features, X, many=True).tolist()
        scores = [self._score_one(x, group) for x, group in zip(calls.rows(X), groups, strict=True)]
        return X, self._rows(len(X), scores, 0, 0 if self.blind else groups, 1.0)

    def _start(self) -> None:
        if hasattr(self, "estimator_"):
            return
        fairbench.check_parameters(self)
        self._stream = calls.Stream(calls.fresh_copy(self.estimator))
        if not self._stream.gives_scores:
            raise fairbench.Unsupported(f"{type(self.estimator).__name__} gives no scores to cut")
        if self.blind:
            self._check_blindness()
        self._waiting = np.zeros(0, calibration.ROW)
        self._unlabelled: PendingDecisions[Decision] = PendingDecisions()
        self._models = GroupModels(STRATA[self.constraint])
        balanced = self.objective == "balanced_accuracy"
        self.rule_ = Rule(self.constraint, self.tolerance, bool(self.blind), balanced, self.random_state)
        self.classes_ = np.array([0, 1])
        self.estimator_ = self._stream.learner

    def _beliefs(self, x: calls.Row, row: Array, first: int, delay: int) -> Array | None:
        """Estimate one row's group for a blind rule. With no delay, also learn the group."""
        if not self.blind:
            return None
        return self._models.of_row(x, row, first, delay)

    def _check_blindness(self) -> None:
        if self.sensitive_columns is None:
            raise fairbench.InputError(
                "blind needs sensitive_columns: the columns to withhold, or [] if there are none"
            )
        part = self.estimator
        while part is not None:
            if _decides_by_group(part):
                raise fairbench.Unsupported("blind cannot hold: the learner inside reads the group when predicting")
            part = getattr(part, "estimator", None)

    def _visible_row(self, x: calls.Row) -> calls.Row:
        if not self.blind:
            return x
        withheld = self._withheld(x)
        return {name: value for name, value in x.items() if name not in withheld}

    def _visible_frame(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.drop(columns=self._withheld(X.columns)) if self.blind else X

    def _withheld(self, columns: Iterable[Any]) -> list[Any]:
        """Return the sensitive columns among these, with their one-hot forms."""
        found = {
            wanted: [name for name in columns if comes_from(name, wanted)] for wanted in self.sensitive_columns or ()
        }
        withheld = [name for names in found.values() for name in names]
        if not hasattr(self, "ignored_columns_"):
            absent = [wanted for wanted, names in found.items() if not names]
            if absent and self.dataset_columns is None:
                raise fairbench.InputError(f"sensitive_columns names {absent}, which the rows lack")
            self.ignored_columns_ = withheld
        return withheld

    def _score_one(self, x: calls.Row, group: int | None) -> float:
        if not self.blind:
            calls.require_groups(self, group)
        score = self._stream.score_one(x, group)
        return score if score is not None and 0 <= score <= 1 else float(self._probabilities(score))

    @staticmethod
    def _rows(n_rows: int, scores: Any, labels: Any, groups: Any, weights: Any) -> Array:
        rows = np.zeros(n_rows, calibration.ROW)
        rows["score"], rows["label"], rows["group"], rows["weight"] = scores, labels, groups, weights
        return rows

    def _probabilities(self, scores: Any) -> Array:
        return checked_probabilities(scores, self.estimator_).clip(0, 1)


def _draws_by_value(X: pd.DataFrame, groups: Array, seed: int | None) -> Array:
    """Return a uniform number for each row: a seeded hash of its values, whatever its place among the other rows.

    Copies of one row are counted off, and the count is hashed too, so that they are divided in the right shares.
    """
    key = np.random.default_rng(seed).bytes(16)
    draws, copies = np.empty(len(X)), Counter[str]()
    for at, (x, group) in enumerate(zip(calls.rows(X), groups.tolist(), strict=True)):
        # One missing value turns a column of integers into floats.
        text = str([group, *(float(value) if isinstance(value, int) else value for value in x.values())])
        copies[text] += 1
        draws[at] = int.from_bytes(blake2b(f"{copies[text]} {text}".encode(), digest_size=6, key=key).digest()) / 2**48
    return draws


def _decides_by_group(part: Any) -> bool:
    """Tell whether a learner reads the group to predict: as it declares, or else by its row methods' signatures."""
    methods = [getattr(part, name) for name in ("predict_one", "predict_proba_one") if hasattr(part, name)]
    takes_it = any("sensitive_features" in inspect.signature(method).parameters for method in methods)
    return bool(getattr(part, "fairbench_reads_group", takes_it))
