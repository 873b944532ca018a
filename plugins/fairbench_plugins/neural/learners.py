"""The plain network, and four that add a penalty for unfairness to its loss."""

from typing import ClassVar

import numpy as np

import fairbench
from fairbench_plugins.neural import citations
from fairbench_plugins.neural.adversary import Adversary
from fairbench_plugins.neural.base import BatchSize, Columns, Count, LearningRate, NeuralLearner, Seed, Strength
from fairbench_plugins.neural.penalties import COMPARED_LABELS, Constraint, Gap, KernelDependence, MutualInformation
from fairbench_plugins.neural.training import Objective, Rows

Sweep = dict[str, list[float]]


class MLP(NeuralLearner):
    """A small neural network with no regard for fairness, which does not read the group.

    It has one hidden layer of ReLU units, and Adam minimises its mean cross-entropy. It is the baseline of `gap-mlp`,
    `prejudice-remover`, `hsic` and `adversarial-debiasing`, which give its very predictions at a strength of 0.

    hidden_units: the width of the hidden layer.
    steps: how many batches it learns from. None means ten passes over the rows, but from 50 to 500 steps.
    batch_size: the most rows in a batch.
    learning_rate: Adam's at the first step. It falls in a line towards 0.
    sensitive_columns: columns that it must not read, by name, or by position in an array. If it is given the groups,
        nor does it read the column that they are named after, or any whose value follows from the group.
    """

    fairbench_fairness_aware = False
    fairbench_variants: ClassVar = {"classes": "fairbench_plugins.neural.classes:ClassMLP"}

    def _objective(self, rows: Rows) -> Objective:
        return Objective()


class GapMLP(NeuralLearner):
    """A neural network that is penalised for the gap between the groups' mean probabilities.

    These are DiffDP, DiffEopp and DiffEodd of the FFB benchmark (Han et al., 2024). With r_g the mean probability of
    group g in a batch, the loss is

        cross-entropy + strength * |r_1 - r_0|

    Equal opportunity takes the means among the rows with y = 1. Equalized odds adds the gaps among both labels.
    A group with no such row in the batch is left out. Unlike FFB's, the network is `mlp`'s small one, and it takes
    weights and any number of groups. Their gap is the mean over all pairs, weighted by the product of the two sizes.

    constraint: the rates that should be equal.
    strength: the penalty's weight. None means 0.5 for statistical parity, and 0.1 for the other constraints.
    The other parameters are those of `mlp`.
    """

    citation = citations.FFB
    fairbench_sweep: ClassVar[Sweep] = {"strength": [0.0, 0.1, 0.3, 0.5, 1.0]}

    def __init__(
        self,
        constraint: Constraint = "statistical_parity",
        strength: Strength | None = None,
        *,
        hidden_units: Count = 64,
        steps: Count | None = None,
        batch_size: BatchSize = 512,
        learning_rate: LearningRate = 0.01,
        sensitive_columns: Columns = (),
        random_state: Seed | None = None,
    ) -> None:
        self.constraint = constraint
        self.strength = strength
        self.hidden_units = hidden_units
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.sensitive_columns = sensitive_columns
        self.random_state = random_state

    def _objective(self, rows: Rows) -> Objective:
        _require_two_groups(rows, self.constraint)
        default = 0.5 if self.constraint == "statistical_parity" else 0.1
        return Objective(Gap(self.constraint), default if self.strength is None else self.strength)


class PrejudiceRemover(NeuralLearner):
    """A neural network that is penalised for the mutual information between its decision and the group.

    This is the prejudice index of Kamishima et al. (2012). With r_g the mean probability of group g in a batch, s_g
    the group's share of the batch, and r the mean of all rows, the loss is

        cross-entropy + strength * sum_g s_g (r_g log(r_g / r) + (1 - r_g) log((1 - r_g) / (1 - r)))

    The paper fits a logistic model for each group, with an L2 penalty, and so reads the group when predicting. This
    is one network for all groups, as in the FFB benchmark (Han et al., 2024), with no L2 penalty.

    strength: the penalty's weight. FFB sums the penalty over a batch's rows, so its weight is ours over the batch size.
    The other parameters are those of `mlp`.
    """

    citation = f"{citations.KAMISHIMA}\n{citations.FFB}"
    fairbench_sweep: ClassVar[Sweep] = {"strength": [0.0, 0.3, 3.0, 10.0, 30.0]}

    def __init__(
        self,
        strength: Strength = 10.0,
        *,
        hidden_units: Count = 64,
        steps: Count | None = None,
        batch_size: BatchSize = 512,
        learning_rate: LearningRate = 0.01,
        sensitive_columns: Columns = (),
        random_state: Seed | None = None,
    ) -> None:
        self.strength = strength
        self.hidden_units = hidden_units
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.sensitive_columns = sensitive_columns
        self.random_state = random_state

    def _objective(self, rows: Rows) -> Objective:
        _require_two_groups(rows, "statistical_parity")
        return Objective(MutualInformation(), self.strength)


class HSIC(NeuralLearner):
    """A neural network that is penalised for any dependence between its probability and the group.

    The measure is the Hilbert-Schmidt independence criterion (Gretton et al., 2005), used as a penalty as in the FFB
    benchmark (Han et al., 2024). For a batch of B rows, the loss is

        cross-entropy + strength * trace(K H L H) / (B - 1)^2

    where H centres, and K is exp(-(p - p')^2) for each pair of probabilities. L is 1 for two rows of the same group and
    1/e otherwise, which for groups 0 and 1 is the same kernel. We sum six terms of K's series in place of the B by B
    matrices, and take weights and any number of groups.

    strength: the penalty's weight.
    The other parameters are those of `mlp`.
    """

    citation = f"{citations.GRETTON}\n{citations.FFB}"
    fairbench_sweep: ClassVar[Sweep] = {"strength": [0.0, 3.0, 30.0, 100.0, 300.0]}

    def __init__(
        self,
        strength: Strength = 100.0,
        *,
        hidden_units: Count = 64,
        steps: Count | None = None,
        batch_size: BatchSize = 512,
        learning_rate: LearningRate = 0.01,
        sensitive_columns: Columns = (),
        random_state: Seed | None = None,
    ) -> None:
        self.strength = strength
        self.hidden_units = hidden_units
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.sensitive_columns = sensitive_columns
        self.random_state = random_state

    def _objective(self, rows: Rows) -> Objective:
        _require_two_groups(rows, "statistical_parity")
        return Objective(KernelDependence(), self.strength)


class AdversarialDebiasing(NeuralLearner):
    """A neural network that learns to keep an adversary from guessing the group from its probability.

    In Zhang et al. (2018), with L the network's cross-entropy and A the adversary's, each tensor moves against

        grad L - (the projection of grad L on grad A) - strength * grad A

    We leave the projection out by default, and keep the strength constant. Our adversary is a softmax model of the
    probability itself, without the paper's learned sharpening of it. It starts at zero, and for two groups it is a
    logistic model that learns at ten times the network's rate.

    constraint: for equalized odds, the adversary also reads the label. For equal opportunity, it sees only the rows
        with y = 1.
    strength: the weight of the adversary's loss. None means 3 for statistical parity, 0.3 for the other constraints,
        and 0.1 with the projection. Training becomes unstable by 10, or by 1 with the projection.
    projection: whether to subtract the projection. It acts even at a strength of 0.
    The other parameters are those of `mlp`.
    """

    citation = citations.ZHANG
    fairbench_sweep: ClassVar[Sweep] = {"strength": [0.0, 0.1, 0.3, 1.0, 3.0]}

    def __init__(
        self,
        constraint: Constraint = "statistical_parity",
        strength: Strength | None = None,
        projection: bool = False,
        *,
        hidden_units: Count = 64,
        steps: Count | None = None,
        batch_size: BatchSize = 512,
        learning_rate: LearningRate = 0.01,
        sensitive_columns: Columns = (),
        random_state: Seed | None = None,
    ) -> None:
        self.constraint = constraint
        self.strength = strength
        self.projection = projection
        self.hidden_units = hidden_units
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.sensitive_columns = sensitive_columns
        self.random_state = random_state

    def _objective(self, rows: Rows) -> Objective:
        _require_two_groups(rows, self.constraint)
        adversary = Adversary(self.constraint, n_groups=rows.groups.max() + 1)
        return Objective(adversary, self._default_strength if self.strength is None else self.strength, self.projection)

    @property
    def _default_strength(self) -> float:
        if self.projection:
            return 0.1
        return 3.0 if self.constraint == "statistical_parity" else 0.3


def _require_two_groups(rows: Rows, constraint: Constraint) -> None:
    """Skip the cell if the penalty would have nothing to compare, and so would silently do nothing."""
    for label in COMPARED_LABELS[constraint]:
        groups = rows.groups if label is None else rows.groups[rows.y == label]
        if np.count_nonzero(np.bincount(groups)) < 2:
            which = "training rows" if label is None else f"training rows with label {label}"
            raise fairbench.Unsupported(f"{constraint} is undefined: fewer than two groups have {which}")
