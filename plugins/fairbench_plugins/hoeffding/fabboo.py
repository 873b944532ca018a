"""The learner `fabboo`, and its cut-off alone as the mitigation `fabboo-threshold`."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge, Le, Lt
from sklearn.base import BaseEstimator

import fairbench
from fairbench import calls, validation
from fairbench.counts import LABEL, Array
from fairbench.kit.streams import PendingDecisions, check_same_delay, checked_probabilities
from fairbench_plugins.hoeffding import cutoff
from fairbench_plugins.hoeffding.adaptive import AdaptiveTree, Count, Criterion, Risk, Seed
from fairbench_plugins.hoeffding.base import StreamClassifier
from fairbench_plugins.hoeffding.columns import Columns
from fairbench_plugins.hoeffding.committees import Boosted
from fairbench_plugins.hoeffding.learners import run_once

Constraint = Literal["statistical_parity", "equal_opportunity"]
Tolerance = Annotated[float, Ge(0), Le(1)]


class MovingCutoff(BaseEstimator):
    """Decides from the scores of a stream learner, as `cutoff` describes. The scores are passed on unchanged."""

    citation = """@misc{iosifidis2021online,
  author = {Iosifidis, Vasileios and Zhang, Wenbin and Ntoutsi, Eirini},
  title = {Online Fairness-Aware Learning with Imbalanced Data Streams},
  eprint = {2108.06231},
  archivePrefix = {arXiv},
  year = {2021}
}"""
    fairbench_input = "frame"
    fairbench_sweep: ClassVar = {"tolerance": [1.0, 0.1, 0.05, 0.02, 0.001]}
    fairbench_reads_group = True
    fairbench_own_cutoff = True

    constraint: Constraint
    tolerance: float
    queue_size: int
    estimator_: Any
    _waiting: Array

    def _new_learner(self) -> Any:
        raise NotImplementedError

    @property
    def cutoff_(self) -> float:
        """The unprivileged group's cut-off, as it is now."""
        return float(self._cutoff.state["cutoff"][0])

    @property
    def caveat(self) -> str | None:
        """A warning for use under a batch protocol, where the cut-off cannot move on the test rows; otherwise None.

        That use shows itself in this way: frames were learned, and then rows were predicted whose labels never came.
        """
        if getattr(self, "_has_learned_blocks", False) and self._unlabelled:
            return "the cut-off stayed where the last training row left it, so the gap on test rows was not steered"
        return None

    def predict_proba_one(self, x: calls.Row, *, sensitive_features: int | None = None) -> dict[int, float]:
        self._start(sensitive_features)
        score = self._score_one(x, sensitive_features)
        return {0: 1 - score, 1: score}

    def predict_one(self, x: calls.Row, *, sensitive_features: int | None = None) -> int:
        self._start(sensitive_features)
        _, group, _ = validation.row(0, sensitive_features)
        row = self._decide_one(x, group)
        self._unlabelled.add(x, row, group)
        return int(row["granted"][0])

    def learn_one(
        self, x: calls.Row, y: int, *, sensitive_features: int | None = None, sample_weight: float | None = None
    ) -> None:
        self._start(sensitive_features, delay=0)
        label, group, weight = validation.row(y, sensitive_features, sample_weight)
        row = self._unlabelled.pop(x, group)
        if row is None:  # never predicted: decide now, so that a learner can be trained ahead of use
            row = self._decide_one(x, group)
        row["label"], row["weight"] = label, weight
        self._stream.learn_one(x, label, group, sample_weight)
        cutoff.decide_then_learn(row, 1, 0, self._cutoff)

    def test_then_train(
        self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None, delay: int = 0
    ) -> tuple[Array, Array]:
        """Predict each row, then learn the one `delay` rows before it. Returns labels and scores."""
        X, delay = pd.DataFrame(X), validation.delay(delay)
        self._start(sensitive_features, delay)
        labels, groups = validation.labels(y, X), validation.groups(sensitive_features, X)
        rows = np.zeros(len(X), cutoff.ROW)
        rows["label"], rows["group"], rows["weight"] = labels, groups, validation.weights(sample_weight, X)
        _, scores = self._stream.test_then_train(X, labels, sensitive_features=groups, sample_weight=sample_weight)
        rows["score"] = scores = checked_probabilities(scores, self.estimator_)
        start, rows = len(self._waiting), np.concatenate([self._waiting, rows], dtype=cutoff.ROW)
        cutoff.decide_then_learn(rows, start, delay, self._cutoff)
        self._waiting, self._has_learned_blocks = rows[max(len(rows) - delay, 0) :].copy(), True
        return rows["granted"][start:].astype(LABEL), scores

    def _start(self, groups: Any, delay: int | None = None) -> None:
        calls.require_groups(self, groups)
        if not hasattr(self, "estimator_"):
            fairbench.check_parameters(self)
            self._stream = calls.Stream(self._new_learner())
            self._cutoff = cutoff.new_cutoff(
                self.constraint == "equal_opportunity", self.tolerance, int(self.queue_size)
            )
            self._waiting = np.zeros(0, cutoff.ROW)  # the last rows of earlier blocks
            self._unlabelled: PendingDecisions[Array] = PendingDecisions()  # from `predict_one`
            self.estimator_ = self._stream.learner
        if delay not in (None, self._stream.delay):
            check_same_delay(self._stream.delay if len(self._waiting) else 0, delay or 0)
            self._stream = calls.Stream(self.estimator_, delay or 0)

    def _score_one(self, x: calls.Row, group: int | None) -> float:
        return float(checked_probabilities(self._stream.score_one(x, group), self.estimator_))

    def _decide_one(self, x: calls.Row, group: int | None) -> Array:
        row = np.array([(self._score_one(x, group), 0.0, group, 0, 0)], cutoff.ROW)
        self._tell_learner(x, group)
        cutoff.decide_then_learn(row, 0, 1, self._cutoff)
        return row

    def _tell_learner(self, x: calls.Row, group: int | None) -> None:
        """Let the learner predict the row, as it would in a block, since that may change its state."""
        self._stream.predict_one(x, group)


class FABBOOThreshold(MovingCutoff):
    """FABBOO's moving cut-off around any stream learner that gives probabilities.

    Iosifidis, Zhang and Ntoutsi (2021), as the authors' program has it; `cutoff` has the rule. It reads the group when
    predicting. Only the unprivileged group's cut-off moves, and never above 1/2, so a gap in that group's favour stays.

    constraint: the gap to close, over all the rows so far.
    tolerance: the cut-off stays where it is while the gap is smaller than this.
    queue_size: how many scores of wrongly refused rows the cut-off is chosen from.

    Departures: when exactly as many grants are owed as the queue holds, the cut-off is its lowest score, where the
    program goes back to 1/2. The program has no delayed labels and no weights. Here, statistical parity counts a row as
    soon as it is predicted, and every other update waits for the row's label. The counts use the rows' weights, and the
    queue does not.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        constraint: Constraint = "statistical_parity",
        tolerance: Tolerance = 0.001,
        queue_size: Count = 2000,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.queue_size = queue_size

    @staticmethod
    def warm_up() -> None:
        cutoff.decide_then_learn(np.zeros(1, cutoff.ROW), 0, 0, cutoff.new_cutoff(False, 0.0, 1))

    def _new_learner(self) -> Any:
        return calls.fresh_copy(self.estimator)


class FABBOO(MovingCutoff):
    """Online boosting of adaptive trees that favours the rarer label, with a moving cut-off for the unprivileged.

    Iosifidis, Zhang and Ntoutsi (2021), as the authors' program has it. It reads the group when predicting.
    The score is the mean over `n_members` of `adaptive-tree`. They learn a row in turn, each adding 1 - theta to its
    margin z if right and -1 - theta if wrong, where theta = `gamma` / (2 + `gamma`). The next one's weight is
    min((1 - `gamma`)^(z / 2), 1) / (1 + I), where I is the lead of the row's label in shares that fade by `decay`.

    `constraint`, `tolerance`, `queue_size` and the departures are those of `FABBOOThreshold`. The other parameters
    are those of `AdaptiveTree`.
    """

    fairbench_column_parameters = ("ignore",)

    def __init__(
        self,
        *,
        constraint: Constraint = "statistical_parity",
        tolerance: Tolerance = 0.001,
        queue_size: Count = 2000,
        n_members: Count = 20,
        gamma: Annotated[float, Ge(0), Lt(1)] = 0.1,
        decay: Annotated[float, Ge(0), Le(1)] = 0.8,
        criterion: Criterion = "information-gain",
        drift_delta: Risk = 0.002,
        grace_period: Count = 200,
        delta: Risk = 1e-7,
        tau: Annotated[float, Ge(0)] = 0.05,
        max_nodes: Count = 10_000,
        max_levels: Annotated[int, Ge(2)] = 1000,
        ignore: Sequence[str | int] = (),
        random_state: Seed = None,
    ) -> None:
        self.constraint = constraint
        self.tolerance = tolerance
        self.queue_size = queue_size
        self.n_members = n_members
        self.gamma = gamma
        self.decay = decay
        self.criterion = criterion
        self.drift_delta = drift_delta
        self.grace_period = grace_period
        self.delta = delta
        self.tau = tau
        self.max_nodes = max_nodes
        self.max_levels = max_levels
        self.ignore = ignore
        self.random_state = random_state

    @staticmethod
    def warm_up() -> None:
        run_once(FABBOO())

    def _new_learner(self) -> "BoostedTrees":
        of_trees = {name: getattr(self, name) for name in AdaptiveTree().get_params()}
        return BoostedTrees(AdaptiveTree(**of_trees), int(self.n_members), self.gamma, self.decay)

    def _tell_learner(self, x: calls.Row, group: int | None) -> None:
        """Do nothing, since predicting changes nothing in the trees."""


class BoostedTrees(StreamClassifier):
    """FABBOO without its cut-off: `n_members` trees with the parameters of `tree`."""

    def __init__(self, tree: AdaptiveTree, n_members: int, gamma: float, decay: float) -> None:
        self.tree = tree
        self.n_members = n_members
        self.gamma = gamma
        self.decay = decay

    def _build(self) -> tuple[Columns, Boosted]:
        columns = Columns(self.tree.ignore, self.tree.max_levels)
        return columns, Boosted(self.tree._trees(columns, self.n_members), float(self.gamma), float(self.decay))

    def _needs_groups(self) -> bool:
        return self.tree._needs_groups()

    def _withheld(self) -> Sequence[Any]:
        return self.tree.ignore
