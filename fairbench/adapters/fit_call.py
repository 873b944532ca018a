"""One call of a part's `fit`, which an adapter may amend before it is made."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairbench.counts import Array
from fairbench.data.splits import RowLinks, Split

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class FitCall:
    """The rows, labels and keyword arguments for `fit`, and what a split of those rows needs to know."""

    X: Any
    y: Any
    keywords: dict[str, Any]
    links: RowLinks
    seed: int | None

    def holdout(self, share: float = VALIDATION_SHARE) -> Split:
        return self.links.holdout(np.asarray(self.y), share, self.seed)

    def folds(self, n_folds: int) -> list[Split]:
        return self.links.folds(np.asarray(self.y), n_folds, self.seed)

    def with_keywords(self, **more: Any) -> "FitCall":
        return replace(self, keywords=self.keywords | more)

    def without_validation_rows(self, share: float = VALIDATION_SHARE) -> tuple["FitCall", "FitCall"]:
        """Divide the call in two: one for the rows to fit on, and one for the rows to stop early on."""
        training, validation = self.holdout(share)
        return self._take(training), self._take(validation)

    @property
    def weights(self) -> Array | None:
        return self.keywords.get("sample_weight")

    def _take(self, rows: Array) -> "FitCall":
        X = self.X.take(rows) if isinstance(self.X, pd.DataFrame) else self.X[rows]
        taken = replace(self, X=X, y=np.asarray(self.y)[rows], links=self.links.take(rows))
        return taken if self.weights is None else taken.with_keywords(sample_weight=self.weights[rows])
