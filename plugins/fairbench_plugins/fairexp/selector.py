"""FairExp as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from annotated_types import Ge
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import fairbench
from fairbench import calls, validation
from fairbench.counts import Array
from fairbench.kit.columns import check_known
from fairbench_plugins.fairexp.features import MAX_LEVELS, construct
from fairbench_plugins.fairexp.scoring import Scorer, find_contexts
from fairbench_plugins.fairexp.search import Search


class FairExp(TransformerMixin, BaseEstimator):
    """Constructs features and selects them for accuracy and fairness (an approximation of FairExp).

    Salazar, Neutatz and Abedjan (2021). A subset is scored by the F1 of class-balanced logistic regression,
    and by -|sum of w_c OR_c - 1|, where OR_c is the ratio of the groups' predicted odds in context c, and w_c
    is that context's share of the rows.

    Departures: a sample of the rows and one holdout replace five folds on all of them; there are fewer
    operators; only the features most correlated with the label are candidates; F1 is the rarer label's; and
    contexts come from two admissible columns, not from the prediction's Markov blanket.

    budget: the most subsets to score.
    max_candidates: the most features to search among.
    max_rows: the size of the sample.
    max_levels: the most levels of a category that become features. The rarest share the absence of them all.
    admissible: the columns that may define contexts. By default, all but the sensitive one.
    dataset_columns: all the columns, of which X may hold only some. One that X lacks is passed over.
    """

    fairbench_input = "frame"
    caveat = "fairexp is an approximation, whose results and times are not those of its authors' program"
    fairbench_column_parameters = ("admissible",)
    citation = """@article{salazar2021automated,
  author = {Salazar, Ricardo and Neutatz, Felix and Abedjan, Ziawasch},
  title = {Automated Feature Engineering for Algorithmic Fairness},
  journal = {Proceedings of the VLDB Endowment},
  volume = {14},
  year = {2021},
  doi = {10.14778/3461535.3463474}
}"""

    def __init__(
        self,
        budget: Annotated[int, Ge(1)] = 1000,
        max_candidates: Annotated[int, Ge(1)] = 200,
        max_rows: Annotated[int, Ge(30)] = 5000,
        admissible: Sequence[str] | None = None,
        dataset_columns: Sequence[str] | None = None,
        random_state: int | None = None,
        max_levels: Annotated[int, Ge(1)] = MAX_LEVELS,
    ) -> None:
        self.budget = budget
        self.max_candidates = max_candidates
        self.max_rows = max_rows
        self.admissible = admissible
        self.dataset_columns = dataset_columns
        self.random_state = random_state
        self.max_levels = max_levels

    def fit(
        self, X: Any, y: Any, *, sensitive_features: Any = None, row_units: Any = None, row_order: Any = None
    ) -> Self:
        fairbench.check_parameters(self)
        calls.require_groups(self, sensitive_features)
        given, X = X, self._frame(X, reset=True)
        if not isinstance(given, pd.DataFrame):  # it has no index to compare, and may have no length
            given = X.to_numpy()
        y, groups = validation.labels(y, given), validation.groups(sensitive_features, given).to_numpy()
        admissible = self._admissible(list(X.columns), getattr(sensitive_features, "name", None))
        links = fairbench.RowLinks(row_units, row_order)
        if len(X) > self.max_rows:
            _, at = fairbench.holdout_rows(2 * groups + y, self.max_rows / len(X), self.random_state)
            X, y, groups, links = X.take(at), y[at], groups[at], links.take(at)
        fitted, scored = links.holdout(2 * groups + y, 1 / 3, self.random_state)
        if np.ptp(y[fitted]) == 0 or np.ptp(groups[scored]) == 0:
            raise fairbench.Unsupported("FairExp has too few rows of one class or one group to score subsets")

        self.features_, self.details_ = [], {}
        if candidates := construct(X.take(fitted), y[fitted], self.max_candidates, self.max_levels):
            context_columns, contexts = find_contexts(X[admissible], y)
            values = np.column_stack([feature.values(X) for feature in candidates])
            search = Search(Scorer(values, y, groups, contexts, fitted, scored), len(candidates), self.budget)
            self.features_ = [candidates[at] for at in sorted(search.run())]
            self.details_ = {
                "features": [feature.name for feature in self.features_],
                "contexts": context_columns,
                "subsets_scored": len(search.scores),
            }
        sources = {name for feature in self.features_ for name in feature.sources}
        self.source_columns_ = [name for name in X.columns if name in sources]
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "features_")
        X = self._frame(X, reset=False)
        return pd.DataFrame({feature.name: feature.values(X) for feature in self.features_}, index=X.index)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self, "features_")
        return np.array([feature.name for feature in self.features_], dtype=object)

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame)
        X = validate_data(self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite="allow-nan")
        return pd.DataFrame(X).rename(columns=str)

    def _admissible(self, columns: list[str], group_column: Any) -> list[str]:
        known = {*columns, *(self.dataset_columns or ())}
        for name in self.admissible or ():
            check_known(name, known, "admissible")
            if name == group_column:
                raise fairbench.InputError(f"{name!r} cannot be admissible: it is the sensitive column")
        allowed = set(columns) - {group_column} if self.admissible is None else set(self.admissible)
        return [name for name in columns if name in allowed]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags
