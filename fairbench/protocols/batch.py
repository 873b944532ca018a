"""Train on some rows and test on the others."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from fairbench.core.errors import Unsupported
from fairbench.core.notes.procedure import (
    CrossValidation,
    FewerTrainingRows,
    GivenSplit,
    HoldoutByTime,
    RandomHoldout,
    Step,
)
from fairbench.core.status import Kind
from fairbench.counts import Array
from fairbench.data.dataset import Dataset
from fairbench.data.splits import Split, holdout_rows, kfold_rows, last_rows
from fairbench.methods.sample import Sample
from fairbench.methods.specs import Method
from fairbench.methods.tuning import fit_and_predict
from fairbench.metrics.facts import ProtocolFacts
from fairbench.protocols.base import Fit, as_fit
from fairbench.protocols.noise import Noisy

Share = Annotated[float, Gt(0), Lt(1)]
Folds = Annotated[int, Ge(2)]


@dataclass(frozen=True, kw_only=True)
class _Batch(Noisy):
    """A protocol with a train/test split.

    `train_size` limits the training rows to a share or a number. The test rows stay the same.
    """

    kind = Kind.BATCH
    always_shown = ("train_size", *Noisy.always_shown)
    train_size: Annotated[int, Ge(2)] | Annotated[float, Gt(0), Le(1)] | None = None

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        available, test = self.samples(dataset, seed, fold)
        train, seen = self._subsample(available, seed, fold), self.as_seen(dataset, seed, fold)
        fitted = fit_and_predict(method, Sample(seen, train.rows), Sample(seen, test.rows), dataset.columns, seed)
        return as_fit(fitted, train, test, ProtocolFacts(self.procedure(dataset), n_available=len(available.rows)))

    def procedure(self, dataset: Dataset) -> tuple[Step, ...]:
        fewer_rows = [] if self.train_size is None else [FewerTrainingRows(self.train_size)]
        return self._split_step(dataset), *fewer_rows, *self.noise_steps()

    def samples(self, dataset: Dataset, seed: int, fold: int) -> tuple[Sample, Sample]:
        """Return the training rows and the test rows."""
        whole = Sample(dataset, np.arange(len(dataset)))
        strata = whole.strata if vars(self)["stratify"] else np.zeros(len(dataset), np.int8)
        train, test = self._split(dataset, strata, seed, fold)
        is_given = dataset.test_rows is not None
        return whole.subset(train if is_given else in_training_order(dataset, train, seed, fold)), whole.subset(test)

    def _subsample(self, train: Sample, seed: int, fold: int) -> Sample:
        """Subsample the training rows to `train_size`. A larger size includes all the rows of a smaller one."""
        if self.train_size is None:
            return train
        is_share = self.train_size <= 1
        n_rows = max(round(self.train_size * len(train.rows)), 2) if is_share else int(self.train_size)
        if n_rows > len(train.rows):
            raise Unsupported(f"train_size is {n_rows:,}, and there are only {len(train.rows):,} training rows")
        return train.subset(np.sort(np.random.default_rng([seed, fold, 6]).permutation(len(train.rows))[:n_rows]))

    def _split(self, dataset: Dataset, strata: Array, seed: int, fold: int) -> Split:
        raise NotImplementedError

    def _split_step(self, dataset: Dataset) -> Step:
        raise NotImplementedError


@dataclass(frozen=True)
class Holdout(_Batch):
    """One random split for each seed; or the dataset's own, if it gives one. By time, the last rows are tested."""

    name = "holdout"
    test_size: Share = 0.3
    stratify: bool = True
    by: Literal["random", "time"] = "random"

    def _split(self, dataset: Dataset, strata: Array, seed: int, fold: int) -> Split:
        if self.by == "time":
            if not dataset.ordered:
                raise Unsupported('by = "time" needs rows in time order; give the dataset its `time` column')
            if dataset.test_rows is not None:
                raise Unsupported('the dataset gives its own test rows, so it cannot be split by = "time"')
            return last_rows(len(dataset), self.test_size, dataset.units)
        if dataset.test_rows is None:
            return holdout_rows(strata, self.test_size, seed, dataset.units)
        if dataset.test_rows.all() or not dataset.test_rows.any():
            raise ValueError("the dataset's given split leaves one side empty")
        return np.flatnonzero(~dataset.test_rows), np.flatnonzero(dataset.test_rows)

    def _split_step(self, dataset: Dataset) -> Step:
        if dataset.test_rows is not None:
            return GivenSplit()
        return HoldoutByTime(self.test_size) if self.by == "time" else RandomHoldout(self.test_size)


@dataclass(frozen=True)
class KFold(_Batch):
    """For each seed, `folds` splits that test every row once."""

    name = "kfold"
    folds: Folds = 5
    stratify: bool = True

    @property
    def n_folds(self) -> int:
        return self.folds

    def _split(self, dataset: Dataset, strata: Array, seed: int, fold: int) -> Split:
        if dataset.test_rows is not None:
            raise Unsupported("the dataset gives its own test rows, and folds would train on them; use holdout")
        return kfold_rows(strata, self.folds, fold, seed, dataset.units)

    def _split_step(self, dataset: Dataset) -> Step:
        return CrossValidation(self.folds)


def in_training_order(dataset: Dataset, rows: Array, seed: int, fold: int) -> Array:
    """Shuffle the rows, since files often come sorted. Rows that are in time order are not shuffled."""
    return rows if dataset.ordered else np.random.default_rng([seed, fold, 1]).permutation(rows)
