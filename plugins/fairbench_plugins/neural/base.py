"""What the five learners share: their parameters, their checks of the input, and predicting."""

from math import ceil, inf
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from annotated_types import Ge, Gt, Le, Lt
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import fairbench
from fairbench import calls, validation
from fairbench.counts import LABEL, Array
from fairbench.kit.columns import EXACT_INTEGERS
from fairbench_plugins.neural.inputs import BlindInputs
from fairbench_plugins.neural.network import Network
from fairbench_plugins.neural.training import Objective, Rows, draw_batches, train

Count = Annotated[int, Ge(1)]
BatchSize = Annotated[int, Ge(2)]
LearningRate = Annotated[float, Gt(0), Le(1)]
Strength = Annotated[float, Ge(0), Lt(inf)]
Seed = Annotated[int, Ge(0)]
Columns = list[str | int] | tuple[str | int, ...]

# Many more than ten passes would memorise a small table. But ten passes over a tiny one are too few steps to learn.
PASSES, FEWEST_STEPS, MOST_STEPS = 10, 50, 500
# As a share of the heaviest row's weight. Any less could round to 0, so such a row counts as having no weight.
LIGHTEST = 1e-300


class NeuralLearner(ClassifierMixin, BaseEstimator):
    """A network that is trained on the objective that a subclass gives."""

    fairbench_input = "numbers"
    fairbench_groups = "many"
    fairbench_fairness_aware = True
    _checked_labels = staticmethod(validation.labels)

    def __init__(
        self,
        *,
        hidden_units: Count = 64,
        steps: Count | None = None,
        batch_size: BatchSize = 512,
        learning_rate: LearningRate = 0.01,
        sensitive_columns: Columns = (),
        random_state: Seed | None = None,
    ) -> None:
        self.hidden_units = hidden_units
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.sensitive_columns = sensitive_columns
        self.random_state = random_state

    def _objective(self, rows: Rows) -> Objective:
        raise NotImplementedError

    def _new_network(self, rows: Rows, random: np.random.Generator) -> Network:
        return Network(rows.X.shape[1], self.hidden_units, random)

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        fairbench.check_parameters(self)
        if self.fairbench_fairness_aware:
            calls.require_groups(self, sensitive_features)
        inputs, rows = self._training_rows(X, y, sensitive_features, sample_weight)
        objective = self._objective(rows)

        random = np.random.default_rng(self.random_state)
        network = self._new_network(rows, random)
        steps = self.steps or min(max(PASSES * ceil(len(rows.y) / self.batch_size), FEWEST_STEPS), MOST_STEPS)
        train(network, rows, draw_batches(len(rows.y), self.batch_size, steps, random), objective, self.learning_rate)

        self._inputs, self.network_ = inputs, network
        self.classes_, self.ignored_columns_ = np.array([0, 1]), inputs.ignored
        self.details_ = {"steps": steps} | ({"strength": objective.strength} if objective.penalty else {})
        return self

    def _training_rows(self, X: Any, y: Any, sensitive_features: Any, sample_weight: Any) -> tuple[BlindInputs, Rows]:
        """Check the input, and return the encoding of its columns with the rows that have weight."""
        numbers = self._numbers(X, reset=True)
        y, weights = self._checked_labels(y, X), validation.weights(sample_weight, X)
        groups = validation.groups(np.zeros(len(y)) if sensitive_features is None else sensitive_features, X, many=True)
        validation.require_some_weight(weights)
        weights = weights / weights.max()  # so that their sum is finite
        is_kept = weights > LIGHTEST
        if not is_kept.all():
            numbers, y, groups, weights = numbers[is_kept], y[is_kept], groups[is_kept], weights[is_kept]

        frame = pd.DataFrame(numbers, columns=getattr(X, "columns", None), copy=False)
        inputs = BlindInputs(frame, groups, self.sensitive_columns)
        return inputs, Rows(inputs.transform(numbers), y, pd.factorize(groups)[0], weights / weights.mean())

    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self, "network_")
        # In float64, so that a row's score does not depend on the rows beside it through rounding.
        return self.network_.forward(self._inputs.transform(self._numbers(X)).astype(float))[1]

    def predict_proba(self, X: Any) -> Array:
        favourable = expit(self.decision_function(X))
        return np.column_stack([1 - favourable, favourable])

    def predict(self, X: Any) -> Array:
        return (self.decision_function(X) > 0).astype(LABEL)

    @property
    def model_size_(self) -> int:
        """The number of weights and biases."""
        return sum(tensor.size for tensor in self.network_.tensors)

    def _numbers(self, X: Any, reset: bool = False) -> Array:
        numbers: Array = validate_data(self, X, reset=reset, dtype=float, ensure_min_samples=0, ensure_all_finite=False)
        if not (is_finite := np.isfinite(numbers).all(axis=0)).all():
            name = pd.DataFrame(X).columns[is_finite.argmin()]
            raise fairbench.InputError(f"column {name!r} has missing or infinite values, which a network cannot read")
        if reset:
            _check_integers(pd.DataFrame(X, copy=False))
        return numbers

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = "classes" in getattr(self, "fairbench_targets", ())
        return tags


def _check_integers(X: pd.DataFrame) -> None:
    """Refuse a column of integers so large that floats would merge its neighbouring values."""
    for name, column in X.items():
        if column.dtype.kind in "iu" and (column.astype(float).abs() >= EXACT_INTEGERS).mean() > 0.5:
            raise fairbench.InputError(f"column {name!r} holds integers beyond 2**53; subtract its lowest value first")
