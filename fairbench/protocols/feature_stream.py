"""The rows are fixed, and features arrive one after another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from fairbench.core.errors import InputError, Unsupported, listing
from fairbench.core.notes.procedure import FeaturesArrive, Step
from fairbench.core.status import Kind
from fairbench.data.dataset import Dataset
from fairbench.methods.building import Context
from fairbench.methods.cost import Clock
from fairbench.methods.fitting import Fitted, learn_after, select
from fairbench.methods.sample import Sample
from fairbench.methods.selection import Selection
from fairbench.methods.specs import Method
from fairbench.methods.tuning import fit_and_predict
from fairbench.metrics.facts import ProtocolFacts
from fairbench.metrics.outcome import Checkpoint
from fairbench.protocols.base import Fit, Protocol, as_fit
from fairbench.protocols.batch import BY_IS_NEEDED, By, Folds, Holdout, KFold, Share


@dataclass(frozen=True)
class FeatureStream(Protocol):
    """The selector sees training rows only. The learner is scored at each checkpoint, and at the end.

    The rows are split as by `kfold` (5 folds by default), or as by `holdout` if `test_size` is given.
    Dated rows need `by`.
    `checkpoints` is how many, evenly spaced, or the numbers of features at which they fall. `orders` above 1
    repeats the selection alone under further random orders, off the clock, to measure its stability.
    """

    name = "feature-stream"
    kind = Kind.FEATURE_STREAM
    folds: Folds | None = None
    test_size: Share | None = None
    order: Literal["columns", "reversed", "random"] | list[str] = "columns"
    checkpoints: Annotated[int, Ge(1), Le(1000)] | list[Annotated[int, Ge(1)]] = 4
    orders: Annotated[int, Ge(1), Le(100)] = 1
    stratify: bool = True
    by: By = None

    def __post_init__(self) -> None:
        if self.folds and self.test_size:
            raise InputError("give folds or test_size, not both")

    @property
    def splitter(self) -> Holdout | KFold:
        if self.test_size:
            return Holdout(self.test_size, self.stratify, by=self.by)
        return KFold(self.folds or 5, self.stratify, by=self.by)

    @property
    def n_folds(self) -> int:
        return self.splitter.n_folds

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        if dataset.ordered and self.by is None:
            raise Unsupported(BY_IS_NEEDED)
        available, tested = self.splitter.samples(dataset, seed, fold)
        seen = self.splitter.as_split(tested.dataset)
        train, test = Sample(seen, available.rows), Sample(seen, tested.rows)
        arrivals = self.arrivals(dataset.columns, seed)
        columns = next(arrivals)
        steps = self._steps(len(columns))
        extra = Clock()
        *earlier, final = _states(method, train, test, columns, steps, seed, extra)
        facts = ProtocolFacts(self.procedure(dataset), checkpoint_seconds=extra.cost.seconds)
        checkpoints = tuple(
            Checkpoint(
                step,
                state.y_pred,
                state.y_score,
                state.selected,
                state.cost.seconds,
                state.model_size,
                state.cost.cpu_seconds,
            )
            for step, state in zip(steps, earlier, strict=False)
        )
        reselections = tuple(_reselected(method, train, test, order, seed) for order in arrivals)
        return as_fit(final, available, tested, facts, checkpoints=checkpoints, reselections=reselections)

    def procedure(self, dataset: Dataset) -> tuple[Step, ...]:
        return *self.splitter.procedure(dataset), FeaturesArrive()

    def arrivals(self, columns: list[str], seed: int) -> Iterator[list[str]]:
        """Yield the order in which the columns arrive, and then each of the further random `orders`."""
        random = np.random.default_rng([seed, 2])
        first = self._first_order(columns, random)
        yield first
        yield from (_shuffled(first, random) for _ in range(self.orders - 1))

    def _first_order(self, columns: list[str], random: np.random.Generator) -> list[str]:
        if self.order == "random":
            return _shuffled(columns, random)
        if isinstance(self.order, str):
            return columns[::-1] if self.order == "reversed" else columns
        if sorted(self.order) != sorted(columns):
            raise InputError(f"order should name each column once; check {listing(set(self.order) ^ set(columns))}")
        return self.order

    def _steps(self, n_columns: int) -> list[int]:
        wanted = self.checkpoints
        if isinstance(wanted, int):
            wanted = [round(n_columns * point / wanted) for point in range(1, wanted)]
        return [*sorted({step for step in wanted if 0 < step < n_columns}), n_columns]


def _states(
    method: Method, train: Sample, test: Sample, columns: Sequence[str], steps: list[int], seed: int, extra: Clock
) -> Iterator[Fitted]:
    """Yield the method's state at each step. A selector that is not incremental is refitted on the features so far.

    `extra` records the time of the fits that only a checkpoint needed, which is not part of the final runtime.
    """
    selection = Selection(None if method.tunes else method.selector, Context.of(train.dataset, seed), Clock())
    state = None
    for start, end in pairwise([0, *steps]):
        is_last = end == steps[-1]
        if method.tunes or not selection.is_incremental:
            state = fit_and_predict(method, train, test, columns[:end], seed)
        else:
            before = selection.clock.cost
            selection.add(train, columns[start:end])
            if state and state.selected == selection.selected and not selection.transforms and not is_last:
                state = replace(state, cost=state.cost + selection.clock.cost - before)
                yield state
                continue
            state = learn_after(selection, method, train, test, seed)
        if not is_last:
            extra.cost += state.cost - selection.clock.cost
        yield state if is_last else replace(state, model=None)  # an earlier model is dropped, to free its memory


def _reselected(method: Method, train: Sample, test: Sample, columns: list[str], seed: int) -> tuple[str, ...]:
    if method.tunes:
        return fit_and_predict(method, train, test, columns, seed).selected
    return select(method, train, columns, seed).selected


def _shuffled(columns: Sequence[str], random: np.random.Generator) -> list[str]:
    return [columns[at] for at in random.permutation(len(columns))]
