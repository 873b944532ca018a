"""What happened in one cell. It is stored, and every metric is a function of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fairbench.counts import ROWS_TO_SINGLE_OUT, Array, Counts, Others
from fairbench.data.dataset import Dataset
from fairbench.data.targets import BINARY, Target
from fairbench.metrics.facts import MethodFacts, ProtocolFacts

HOME_TEST_SIZE = 0.3
ROWS_AT_ONCE = 2**20
"""A long outcome is counted in pieces of this size, to spare memory."""


@dataclass(frozen=True)
class Checkpoint:
    """The method as it stood when `step` features had arrived."""

    step: int
    y_pred: Array
    y_score: Array | None
    selected: tuple[str, ...]
    seconds: float
    model_size: float | None
    cpu_seconds: float | None = None


@dataclass(frozen=True)
class Outcome:
    """One method's predictions on its test rows, in the order in which they were made.

    A metric is called once for each sensitive attribute; `attribute`, `groups` and `counts` are that one's.

    y_true, y_pred: labels and predictions, as 0 and 1 (favourable); or as the classes' numbers; or as numbers.
    sensitive: each row's group, under every attribute.
    privileged: the privileged group of each attribute that has one.
    y_score: higher where the favourable label is likelier. None if the method gives no scores, or the target is
        not binary.
    given_weights: the dataset's weights, if it has any. `weights` is never None.
    rows: where each of these rows stands in the `dataset`.
    selected, n_columns: the original columns that the learner drew on, and how many there were.
    seconds, cpu_seconds, model_size: the method's cost.
    window, size_history: for a stream of rows, the rows in a window, and pairs of rows seen and model size.
    checkpoints, reselections: for a stream of features, the states before the final one, and what was selected under
        other arrival orders.
    details: under `parts`, the `details_` that each part reported.
    attribute: the attribute in view. By default, the first.
    units: a number for each row, which one person's rows share. None if every row is a person of their own.
    home: under `transfer`, the outcome of a further fit, on rows held out from the training domains.
    method_facts, protocol_facts: what the method says of itself, and what the protocol did.
    target: the kind of label, which builds the counts.
    others: "each" compares the privileged group with each other group of 100 rows or more, as well as with all the
        rest together. "pooled" does only the latter.
    singled_out: for each attribute, the groups that are compared with the privileged one by themselves. A protocol
        sets it, so that all its splits compare the same groups. With None, they are chosen from these rows.

    >>> outcome = results.outcome(results.cells.cell[0])
    >>> outcome.attribute, int(outcome.counts.table.sum())
    ('age', 300)
    """

    y_true: Array
    y_pred: Array
    sensitive: Mapping[str, pd.Categorical]
    privileged: Mapping[str, str] = field(default_factory=dict)
    y_score: Array | None = None
    given_weights: Array | None = None
    rows: Array | None = None
    selected: tuple[str, ...] | None = None
    n_columns: int | None = None
    seconds: float | None = None
    model_size: float | None = None
    dataset: Dataset | None = None
    window: int | None = None
    size_history: tuple[tuple[int, float], ...] = ()
    checkpoints: tuple[Checkpoint, ...] = ()
    reselections: tuple[tuple[str, ...], ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    attribute: str = ""
    units: Array | None = None
    home: "Outcome | None" = None
    cpu_seconds: float | None = None
    method_facts: MethodFacts = field(default_factory=MethodFacts)
    protocol_facts: ProtocolFacts = field(default_factory=ProtocolFacts)
    target: Target = BINARY
    others: Others = "each"
    singled_out: Mapping[str, Sequence[str]] | None = None

    def __post_init__(self) -> None:
        if not self.attribute:
            object.__setattr__(self, "attribute", next(iter(self.sensitive)))

    @property
    def groups(self) -> pd.Categorical:
        """Each row's group, by name."""
        return self.sensitive[self.attribute]

    @property
    def weights(self) -> Array:
        """Each row's weight: ones, unless the data has weights."""
        return np.broadcast_to(1.0, len(self.y_true)) if self.given_weights is None else self.given_weights

    @cached_property
    def counts(self) -> Counts:
        names = tuple(self.groups.categories)
        privileged = self.privileged.get(self.attribute)
        table = sum(self._table(slice(at, at + ROWS_AT_ONCE)) for at in range(0, len(self.y_true), ROWS_AT_ONCE))
        at = None if privileged is None else names.index(privileged)
        return Counts(np.asarray(table), names, at, () if at is None else self._singled_out(at), self.target.classes)

    def _singled_out(self, privileged: int) -> tuple[int, ...]:
        if self.others == "pooled" or len(self.groups.categories) < 3:
            return ()
        if self.singled_out is None:
            large = np.flatnonzero(np.bincount(self.groups.codes) >= ROWS_TO_SINGLE_OUT)
        else:
            large = np.flatnonzero(self.groups.categories.isin(self.singled_out[self.attribute]))
        return tuple(large[large != privileged].tolist())

    @property
    def in_time_order(self) -> bool:
        """Whether neighbouring rows may be alike, since they came one after another."""
        return self.protocol_facts.tests_the_future or bool(self.window and not self.protocol_facts.shuffled)

    def take(self, rows: Array | slice) -> Self:
        """Return the outcome restricted to these test rows."""
        names = ("y_true", "y_pred", "y_score", "given_weights", "rows", "units")
        taken = {name: values[rows] for name in names if (values := getattr(self, name)) is not None}
        sensitive = {name: groups[rows] for name, groups in self.sensitive.items()}
        return replace(self, **taken, sensitive=sensitive, checkpoints=())

    def counts_by_block(self, ends: Array) -> Counts:
        """Return a table of counts for each block of rows: up to `ends[0]`, from there up to `ends[1]`, and so on."""
        starts = np.concatenate([[0], ends[:-1]])
        return self.counts.holding(np.stack([self._table(slice(*run)) for run in zip(starts, ends, strict=True)]))

    def counts_in_stretches(self, stretches: int) -> Counts:
        """Cut the rows into so many stretches of equal length, and return a table of counts for each."""
        return self.counts_by_block(np.arange(1, stretches + 1) * len(self.y_true) // stretches)

    def by_attribute(self) -> Iterator[Self]:
        return (replace(self, attribute=attribute) for attribute in self.sensitive)

    def at(self, checkpoint: Checkpoint) -> Self:
        """Return the outcome as it would be if no more features had arrived after `checkpoint`."""
        then = {name: value for name, value in vars(checkpoint).items() if name != "step"}
        return replace(self, **then, n_columns=checkpoint.step, checkpoints=(), reselections=())

    def places(self, rows: slice) -> Array:
        """Return the position at which each of these rows is counted in the flattened table of counts."""
        return self.target.places(self.groups.codes[rows], self.y_true[rows], self.y_pred[rows])

    def _table(self, rows: slice) -> Array:
        weights = None if self.given_weights is None else self.given_weights[rows]
        return self.target.count(self.places(rows), weights, len(self.groups.categories))
