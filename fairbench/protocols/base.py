"""What every protocol states about itself, and what it gives."""

import random
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, cast

import numpy as np

from fairbench.core.status import Kind
from fairbench.counts import Array
from fairbench.data.dataset import Dataset
from fairbench.methods.specs import Method
from fairbench.metrics.outcome import Outcome


@dataclass(frozen=True)
class Fit:
    """One cell's fitted model, with what it learned from and what it then did.

    model: it has `predict(X)` and, if the method gives probabilities, `predict_proba(X)`, for rows of the dataset as
        they stand. Its `selector` and `estimator_` are the parts' own objects, whose attributes it passes on.
        It is None if the selector kept nothing.
    train_rows: the positions in the dataset of the rows that it learned, in the order in which it was given them.
    outcome: its predictions on the test rows. `outcome.dataset` is the dataset.

    >>> fit = fairbench.refit(results, results.cells.cell[0])
    >>> len(fit.train_rows), len(fit.outcome.rows)
    (700, 300)
    """

    model: Any
    train_rows: Array
    outcome: Outcome


class Protocol:
    """A way to test a method on a dataset. A subclass is a frozen dataclass, whose fields are its settings."""

    name: ClassVar[str]
    kind: ClassVar[Kind]
    always_shown: ClassVar[tuple[str, ...]] = ()
    """The settings that its label shows whenever they are set."""

    @classmethod
    def usual_settings(cls) -> dict[str, Any]:
        return {field.name: None if field.default is MISSING else field.default for field in fields(cast(Any, cls))}

    @property
    def n_folds(self) -> int:
        return 1

    @property
    def settings(self) -> dict[str, Any]:
        return {"use": type(self).__name__, **vars(self)}

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        raise NotImplementedError

    def run(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Outcome:
        return self.fit(method, dataset, seed, fold).outcome


def seed_globals(seed: int) -> None:
    """For code that draws from the global generators."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
