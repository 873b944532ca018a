"""The learner `aranyani`."""

from itertools import compress
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from annotated_types import Ge, Gt, Le
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import fairbench
from fairbench import InputError, calls, validation
from fairbench.counts import LABEL, Array
from fairbench.kit.stream_columns import StreamColumns
from fairbench.kit.streams import check_same_delay
from fairbench_plugins.aranyani import kernel

ENOUGH_TRAVEL = 10  # steps times learning rate. Well below this, the random starting weights still show.
MOST_PASSES = 100


class Rows(NamedTuple):
    """Rows that have been read. Those that are only to be scored have no labels, groups or weights."""

    values: Array
    """`[row, column]`."""
    labels: Array = np.empty(0, LABEL)
    groups: Array = np.empty(0, LABEL)
    weights: Array = np.empty(0)


class Aranyani(ClassifierMixin, BaseEstimator):
    """Aranyani: a forest of soft oblique trees, whose every node is pushed to treat the two groups alike.

    Basu Roy Chowdhury et al. (2024), as their program runs it. A node sends a row left with the chance
    n = sigmoid(w · x), and the score is the trees' mean of the leaves' values, weighted by the chance of reaching them.
    Each row makes one step of Adam on the log loss. To the gradient of each w is added

        penalty × h(F) × (J[1] - J[0]),  with F = A[1] - A[0]

    where A and J are a group's means so far of n and of n (1 - n) x. h(F) is F within ±0.01 and its sign beyond: the
    program's jump is kept, so that `penalty` is its λ. No step is made until both groups have been seen. It needs the
    groups only to learn.

    Departures: the program standardises by the whole file, and numbers the categories. Here numbers are standardised by
    the rows learned so far, and categories and missing values are one-hot. A sample weight, over the mean so far,
    multiplies the row's loss and its part in A and J. At penalty 0 it neither needs the groups nor waits for them.

    scale: whether to standardise. Turn it off for numbers that are standardised already.
    max_levels: the most levels of a column that get weights. Later ones get none, with a warning.
    """

    citation = """@inproceedings{chowdhury2024enhancing,
  title = {Enhancing Group Fairness in Online Settings Using Oblique Decision Forests},
  author = {Basu Roy Chowdhury, Somnath and Monath, Nicholas and Beirami, Ahmad and Kidambi, Rahul
    and Dubey, Avinava and Ahmed, Amr and Chaturvedi, Snigdha},
  booktitle = {International Conference on Learning Representations},
  year = {2024},
  eprint = {2310.11401}
}"""
    fairbench_input = "frame"
    fairbench_sweep: ClassVar = {"penalty": [0.0, 0.1, 0.3, 1.0, 10.0]}
    fairbench_reads_group = False

    model_: kernel.Model
    _waiting: Rows | None  # those whose labels earlier blocks still hold back

    def __init__(
        self,
        penalty: Annotated[float, Ge(0), Le(1e6)] = 0.1,
        *,
        n_trees: Annotated[int, Ge(1)] = 3,
        depth: Annotated[int, Ge(1), Le(10)] = 4,
        learning_rate: Annotated[float, Gt(0), Le(1)] = 0.002,
        scale: bool = True,
        max_levels: Annotated[int, Ge(1)] = 1000,
        random_state: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.n_trees = n_trees
        self.depth = depth
        self.learning_rate = learning_rate
        self.scale = scale
        self.max_levels = max_levels
        self.random_state = random_state

    @staticmethod
    def warm_up() -> None:
        StreamColumns.warm_up()
        Aranyani().learn_one({"x": 0.0}, 0, sensitive_features=0)

    @property
    def fairbench_fairness_aware(self) -> bool:
        return self.penalty > 0

    @property
    def caveat(self) -> str | None:
        if not hasattr(self, "model_"):
            return None
        totals = self.model_.totals[0]
        if totals["steps"] < 0.9 * totals["rows"][kernel.BOTH]:
            return "Aranyani learns nothing until it has seen both groups, and over a tenth of the rows came before"
        if totals["steps"] * self.learning_rate < ENOUGH_TRAVEL:
            return "the rows are too few for Aranyani to leave its random start behind; try a higher learning_rate"
        return None

    @property
    def model_size_(self) -> int:
        """The weights of the inner nodes, and one for each leaf."""
        return int(self.model_.totals["inputs"][0] * self.model_.gates.shape[2] + self.model_.leaves[0].size)

    def learn_one(
        self, x: calls.Row, y: int, *, sensitive_features: int | None = None, sample_weight: float | None = None
    ) -> None:
        label, group, weight = validation.row(y, self._required_groups(sensitive_features), sample_weight)
        self._prepare(delay=0)
        facts = np.array([label], LABEL), np.array([group or 0], LABEL), np.array([weight])
        self._run(Rows(self._read(x, learn=True), *facts), n_scored=0, delay=0)

    def predict_proba_one(self, x: calls.Row) -> dict[int, float]:
        score = 0.5
        if hasattr(self, "model_"):
            score = float(self._run(Rows(self._read(x, learn=False)), n_scored=1, delay=1)[0])
        return {0: 1 - score, 1: score}

    def predict_one(self, x: calls.Row) -> int:
        return int(self.predict_proba_one(x)[1] > 0.5)

    def test_then_train(
        self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None, delay: int = 0
    ) -> tuple[Array, Array]:
        """Predict each row, and learn it once `delay` more have been predicted."""
        X, delay = _as_frame(X), validation.delay(delay)
        facts = self._labels_groups_weights(X, y, sensitive_features, sample_weight)
        self._prepare(delay)
        rows = Rows(self._read(X, learn=True), *facts)
        if self._waiting:
            waiting = self._waiting._replace(values=self._columns.padded(self._waiting.values.T).T)
            rows = Rows(*map(np.concatenate, zip(waiting, rows, strict=True)))
        if delay:
            self._delay, self._waiting = delay, Rows(*(part[-delay:].copy() for part in rows))
        scores = self._run(rows, len(X), delay)
        return (scores > 0.5).astype(LABEL), scores

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh and learn the rows in a shuffled order, since tables are often sorted.

        A table that is too small for one pass to leave the random start behind is learned in several.
        """
        X = _as_frame(X)
        labels, groups, weights = self._labels_groups_weights(X, y, sensitive_features, sample_weight)
        validation.require_some_weight(weights)
        if self.penalty != 0 and np.ptp(groups[weights > 0]) == 0:
            raise fairbench.Unsupported("the training rows hold one group only")
        self.__dict__.pop("model_", None)
        self._prepare(delay=0)
        rows = Rows(self._read(X, learn=True), labels, groups, weights)
        random, learned = np.random.default_rng(0), np.flatnonzero(weights)
        for _ in range(MOST_PASSES):
            order = random.permutation(learned)
            self._run(Rows(*(part[order] for part in rows)), n_scored=0, delay=0)
            if self.model_.totals["steps"][0] * self.learning_rate >= ENOUGH_TRAVEL:
                break
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        X = _as_frame(X)
        scores = self._run(Rows(self._read(X, learn=False)), n_scored=len(X), delay=len(X))
        return np.column_stack([1 - scores, scores])

    def predict(self, X: Any) -> Array:
        return (self.predict_proba(X)[:, 1] > 0.5).astype(LABEL)

    def _required_groups(self, groups: Any) -> Any:
        return groups if self.penalty == 0 else calls.require_groups(self, groups)

    def _labels_groups_weights(self, X: pd.DataFrame, y: Any, groups: Any, weights: Any) -> tuple[Array, Array, Array]:
        groups = np.zeros(len(X)) if self._required_groups(groups) is None else validation.groups(groups, X)
        return validation.labels(y, X), np.array(groups, LABEL), validation.weights(weights, X)

    def _prepare(self, delay: int) -> None:
        if not hasattr(self, "model_"):
            fairbench.check_parameters(self)
            self._columns = StreamColumns(max_levels=self.max_levels, missing_is_a_value=True)
            self._version = -1
            self._random = np.random.default_rng(self.random_state)
            self._delay, self._waiting = 0, None
            self.classes_ = np.array([0, 1])
            self.model_ = kernel.new_model(self.n_trees, self.depth, self._random)
        check_same_delay(self._delay, delay)

    def _read(self, given: calls.Row | pd.DataFrame, learn: bool) -> Array:
        """Return a row or a frame as `values[row, column]`, and make room for it, since the kernel checks no bounds."""
        if isinstance(given, pd.DataFrame):
            values = self._columns.read_frame(given, learn=learn)
        else:
            values = self._columns.read_row(given, learn=learn)
        if self._version != self._columns.version:
            columns, self._version = list(self._columns.by_name.values()), self._columns.version
            self.model_ = kernel.with_room(self.model_, columns, self._random)
            self._is_numeric = np.array([bool(column.is_numeric) for column in columns], bool)
        if not self.scale and (too_large := (np.abs(values) > kernel.LARGEST_INPUT).any(axis=1)).any():
            at = int(too_large.argmax())
            name, size = list(self._columns.by_name)[at], np.nanmax(np.abs(values[at]))
            raise InputError(f"the column {name!r} reaches {size:g}; standardise it, or leave scale on")
        return values.T

    def _run(self, rows: Rows, n_scored: int, delay: int) -> Array:
        values = np.ascontiguousarray(rows.values)
        cells = values, kernel.cell_codes(values, self._is_numeric), rows.labels, rows.groups, rows.weights
        scores = np.empty(n_scored)
        settings = float(self.penalty), float(self.learning_rate), bool(self.scale)
        if kernel.score_then_learn(*cells, scores, delay, *settings, *self.model_) and self.scale:
            names = list(compress(self._columns.by_name, self.model_.scales["swamped"]))
            raise fairbench.Unsupported(
                f"a far outlier in {names} would scale the other values to nearly one; make it a missing value if it "
                "stands for one, take logarithms, or leave the column out with the dataset's `drop`"
            )
        return scores


def _as_frame(X: Any) -> pd.DataFrame:
    if hasattr(X, "toarray") or np.ndim(X) != 2:
        raise InputError("X should be a DataFrame or a dense array of rows by columns")
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
