"""Train on some rows and test on the others."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from fairbench.core.errors import Unsupported
from fairbench.core.notes.procedure import (
    CrossValidation,
    FewerTrainingRows,
    FoldsByTime,
    GivenSplit,
    HoldoutByTime,
    RandomHoldout,
    Step,
)
from fairbench.core.status import Kind
from fairbench.counts import Array
from fairbench.data.dataset import Dataset
from fairbench.data.splits import Split, fold_in_time, holdout_rows, kfold_rows, last_rows
from fairbench.methods.sample import Sample
from fairbench.methods.specs import Method
from fairbench.methods.tuning import fit_and_predict
from fairbench.metrics.facts import ProtocolFacts
from fairbench.protocols.base import Fit, as_fit
from fairbench.protocols.noise import Noisy

Share = Annotated[float, Gt(0), Lt(1)]
Folds = Annotated[int, Ge(2)]
By = Literal["random", "time"] | None
BY_IS_NEEDED = (
    'the rows are dated, so the protocol needs `by`: "time" tests on the future, and "random" lets a method train on '
    "later rows than it is tested on"
)


@dataclass(frozen=True, kw_only=True)
class _Batch(Noisy):
    """A protocol with a train/test split.

    `train_size` limits the training rows to a share or a number. The test rows stay the same.
    `by` says whether dated rows are split by time or at random. The splits inside a method follow it.
    """

    kind = Kind.BATCH
    always_shown = ("train_size", *Noisy.always_shown)
    train_size: Annotated[int, Ge(2)] | Annotated[float, Gt(0), Le(1)] | None = None
    by: By = None

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        available, test = self.samples(dataset, seed, fold)
        train, seen = self._subsample(available, seed, fold), self.as_seen(test.dataset, seed, fold)
        seen = self.as_split(seen)
        fitted = fit_and_predict(method, Sample(seen, train.rows), Sample(seen, test.rows), dataset.columns, seed)
        return as_fit(fitted, train, test, ProtocolFacts(self.procedure(dataset), n_available=len(available.rows)))

    def procedure(self, dataset: Dataset) -> tuple[Step, ...]:
        fewer_rows = [] if self.train_size is None else [FewerTrainingRows(self.train_size)]
        return self._split_step(dataset), *fewer_rows, *self.noise_steps()

    def as_split(self, dataset: Dataset) -> Dataset:
        """Return the dataset as methods see it: with no time order, if the suite asks for a random split."""
        return dataset.replacing(ordered=False) if dataset.ordered and self.by == "random" else dataset

    def samples(self, dataset: Dataset, seed: int, fold: int) -> tuple[Sample, Sample]:
        """Return the training rows and the test rows."""
        if self.by == "time" and not dataset.ordered:
            raise Unsupported('by = "time" needs rows in time order; give the dataset its `time` column')
        whole = Sample(dataset, np.arange(len(dataset)))
        strata = whole.strata if vars(self)["stratify"] else np.zeros(len(dataset), np.int8)
        train, test = self._split(dataset, strata, seed, fold)
        whole = Sample(dataset.singling_out(self._rows_of_all_folds(dataset, test), self.n_folds), whole.rows)
        is_given = dataset.test_rows is not None
        return whole.subset(train if is_given else in_training_order(dataset, train, seed, fold)), whole.subset(test)

    def _rows_of_all_folds(self, dataset: Dataset, test: Array) -> Array:
        if self.n_folds == 1:
            return test
        return np.arange(len(dataset) // (self.n_folds + 1) if self.by == "time" else 0, len(dataset))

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
    """One split for each seed: the dataset's own if it gives one, by time if its rows are dated, or else at random."""

    name = "holdout"
    test_size: Share = 0.3
    stratify: bool = True

    def _split(self, dataset: Dataset, strata: Array, seed: int, fold: int) -> Split:
        if dataset.test_rows is not None:
            return self._given_split(dataset, dataset.test_rows)
        if self._is_by_time(dataset):
            return last_rows(len(dataset), self.test_size, dataset.units)
        return holdout_rows(strata, self.test_size, seed, dataset.units)

    def _is_by_time(self, dataset: Dataset) -> bool:
        return dataset.ordered and self.by != "random"

    def _given_split(self, dataset: Dataset, is_tested: Array) -> Split:
        if self.by == "time":
            raise Unsupported('the dataset gives its own test rows, so it cannot be split by = "time"')
        if is_tested.all() or not is_tested.any():
            raise ValueError("the dataset's given split leaves one side empty")
        train, test = np.flatnonzero(~is_tested), np.flatnonzero(is_tested)
        if self._is_by_time(dataset) and train.max() > test.min():
            raise Unsupported(
                "the rows are dated, and the dataset's own split trains on later rows than it tests; leave out its "
                '`split` to test on the future, or state by = "random" to disregard the dates'
            )
        return train, test

    def _split_step(self, dataset: Dataset) -> Step:
        if dataset.test_rows is not None:
            return GivenSplit()
        return HoldoutByTime(self.test_size) if self._is_by_time(dataset) else RandomHoldout(self.test_size)


@dataclass(frozen=True)
class KFold(_Batch):
    """For each seed, `folds` splits that test every row once.

    By time, the rows are cut into `folds` + 1 periods. Each but the first is tested, after training on those before.
    """

    name = "kfold"
    folds: Folds = 5
    stratify: bool = True

    @property
    def n_folds(self) -> int:
        return self.folds

    def _split(self, dataset: Dataset, strata: Array, seed: int, fold: int) -> Split:
        if dataset.test_rows is not None:
            raise Unsupported("the dataset gives its own test rows, and folds would train on them; use holdout")
        if dataset.ordered and self.by is None:
            raise Unsupported(BY_IS_NEEDED)
        if self.by == "time":
            return fold_in_time(len(dataset), self.folds, fold, dataset.units)
        return kfold_rows(strata, self.folds, fold, seed, dataset.units)

    def _split_step(self, dataset: Dataset) -> Step:
        return FoldsByTime(self.folds) if self.by == "time" else CrossValidation(self.folds)


def in_training_order(dataset: Dataset, rows: Array, seed: int, fold: int) -> Array:
    """Shuffle the rows, since files often come sorted. Rows that are in time order are not shuffled."""
    return rows if dataset.ordered else np.random.default_rng([seed, fold, 1]).permutation(rows)
