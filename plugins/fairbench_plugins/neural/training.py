"""The one training loop, which minimises cross-entropy + strength * penalty."""

from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fairbench.counts import Array
from fairbench_plugins.neural.adam import Adam
from fairbench_plugins.neural.network import Network
from fairbench_plugins.neural.penalties import Batch, Penalty


class Rows(NamedTuple):
    """The training rows. Groups are numbered from 0. Weights are positive, and their mean is 1."""

    X: Array
    y: Array
    groups: Array
    weights: Array

    def take(self, at: Array) -> "Rows":
        return Rows(*(values.take(at, axis=0) for values in self))


@dataclass(frozen=True)
class Objective:
    """What is added to the cross-entropy. With `projects`, its gradient also loses its part along the penalty's."""

    penalty: Penalty | None = None
    strength: float = 0.0
    projects: bool = False


def draw_batches(n_rows: int, batch_size: int, steps: int, random: np.random.Generator) -> list[Array]:
    """Return the row numbers of each step's batch. The rows are shuffled anew for each pass."""
    batches: list[Array] = []
    while len(batches) < steps:
        # Equal parts, because a few rows left over at the end would give very noisy rates.
        batches += np.array_split(random.permutation(n_rows), ceil(n_rows / batch_size))
    return batches[:steps]


def train(network: Network, rows: Rows, batches: list[Array], objective: Objective, learning_rate: float) -> None:
    """Take one step of Adam for each batch, at a rate that falls in a line from `learning_rate` towards 0."""
    adam = Adam(network.tensors)
    with np.errstate(all="ignore"):  # an overflow is reported below
        for step, at in enumerate(batches):
            rate = learning_rate * (1 - step / len(batches))
            adam.step(_gradients(network, rows.take(at), objective, rate), rate)
    if not adam.is_finite():
        raise FloatingPointError("training diverged, and its numbers overflowed; lower strength or learning_rate")


def _gradients(network: Network, rows: Rows, objective: Objective, rate: float) -> list[Array]:
    """Return the network's gradients on one batch, and let an adversary learn from that batch too."""
    batch = Batch(rows.y, rows.groups, rows.weights / rows.weights.sum())
    hidden, logits = network.forward(rows.X)
    backward = partial(network.backward, rows.X, hidden)

    # A batch counts as much as its rows weigh, or a batch of light rows would undo one of heavy rows.
    batch_weight = rows.weights.mean()
    loss_slopes = network.errors(logits, batch.y, batch_weight * batch.shares)
    if objective.penalty is None:
        return backward(loss_slopes)

    p = expit(logits.astype(float))
    penalty_slopes = batch_weight * objective.penalty.slopes(p, batch) * p * (1 - p)
    objective.penalty.learn(p, batch, batch_weight, rate)
    if not objective.projects:
        return backward(loss_slopes + objective.strength * penalty_slopes)
    pairs = zip(backward(loss_slopes), backward(penalty_slopes), strict=True)
    return [_without(loss, penalty) + objective.strength * penalty for loss, penalty in pairs]


def _without(gradient: Array, direction: Array) -> Array:
    """Return the gradient less its component along a direction."""
    direction = direction.astype(float)  # in float32, the squares of a small gradient would round to 0
    squared_length = np.vdot(direction, direction)
    if not squared_length:
        return gradient
    return np.asarray(gradient - np.vdot(gradient, direction) / squared_length * direction, gradient.dtype)
