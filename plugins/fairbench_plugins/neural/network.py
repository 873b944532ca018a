"""A network with one hidden layer, and its gradients."""

import numpy as np
from scipy.special import expit

from fairbench.counts import Array


class Network:
    """One layer of ReLU units, and one logit for the favourable label.

    `tensors` holds the hidden weights, the hidden biases, the output weights and the output bias, in float32.
    """

    def __init__(
        self, n_inputs: int, n_hidden: int, random: np.random.Generator, outputs: tuple[int, ...] = ()
    ) -> None:
        def uniform(fan_in: int, *shape: int) -> Array:
            bound = 1 / np.sqrt(max(fan_in, 1))
            return random.uniform(-bound, bound, shape).astype(np.float32)

        self.tensors = [
            uniform(n_inputs, n_inputs, n_hidden),
            uniform(n_inputs, n_hidden),
            uniform(n_hidden, n_hidden, *outputs),
            uniform(n_hidden, *outputs or (1,)),
        ]

    def forward(self, X: Array) -> tuple[Array, Array]:
        """Return the hidden units' values and the logits, for these rows."""
        hidden_weights, hidden_biases, output_weights, output_bias = self.tensors
        hidden = X @ hidden_weights
        hidden += hidden_biases
        np.maximum(hidden, 0, out=hidden)
        return hidden, hidden @ output_weights + output_bias

    def errors(self, logits: Array, y: Array, shares: Array) -> Array:
        """Return the derivative of the cross-entropy by each row's logit. The rows count by their `shares`."""
        return np.asarray(shares * (expit(logits.astype(float)) - y))

    def backward(self, X: Array, hidden: Array, slopes: Array) -> list[Array]:
        """Return a loss's gradient for each tensor. `slopes` holds its derivative by each row's logit."""
        output_weights = self.tensors[2]
        slopes = slopes.astype(X.dtype)
        is_active = (hidden > 0).astype(X.dtype)
        # The output weights are the same for every row, so they are multiplied in after the sum over rows.
        by_hidden_bias = (slopes @ is_active) * output_weights
        is_active *= slopes[:, None]
        return [(X.T @ is_active) * output_weights, by_hidden_bias, slopes @ hidden, slopes.sum(keepdims=True)]
