"""AIF360's scikit-learn interface, which reads the groups from a frame's index or from one of its columns."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from fairbench.adapters.description import GROUPS, Description, Signature, common_input, inherits
from fairbench.adapters.fit_call import FitCall
from fairbench.adapters.scikit_learn import ScikitLearnPart
from fairbench.core.errors import Unsupported
from fairbench.data.forms import FormName
from fairbench.kit.columns import comes_from

_POST_PROCESSORS = ("CalibratedEqualizedOdds", "RejectOptionClassifier", "RejectOptionClassifierCV")
_USE_THRESHOLDS = "the mitigation group-threshold is a post-processor that runs"
_INSTEAD = {
    "Reweighing": "use the mitigation reweighing",
    "ExponentiatedGradientReduction": "use aif360.sklearn.inprocessing:ExponentiatedGradientReduction",
    "GridSearchReduction": "use aif360.sklearn.inprocessing:GridSearchReduction",
    "EqOddsPostprocessing": _USE_THRESHOLDS,
    "CalibratedEqOddsPostprocessing": _USE_THRESHOLDS,
    "RejectOptionClassification": _USE_THRESHOLDS,
}


class AIF360Part(ScikitLearnPart):
    """An estimator of `aif360.sklearn`."""

    prepares_input = True
    default_group_coding = "two"

    def _is_one_of(self, *names: str) -> bool:
        return inherits(self.part, "aif360", *names)

    def has(self, method: str) -> bool:
        # Its wrappers offer `predict` only once they are fitted.
        return super().has(method) or (method == "predict" and hasattr(type(self.part), method))

    @property
    def is_learner(self) -> bool:
        return self.is_batch and self.has("predict")

    def default_input(self, streaming: bool) -> FormName:
        if self.members and self._is_one_of("ReweighingMeta", "PostProcessingMeta"):
            return common_input(self.members, streaming)
        return "numbers"

    def read_signature(self, method: str) -> Signature:
        if not any(base.__module__.startswith("aif360.sklearn") for base in type(self.part).__mro__):
            instead = _INSTEAD.get(self.name, "only those in aif360.sklearn can run here")
            raise Unsupported(f"{self.name} takes AIF360's own datasets; {instead}")
        is_post_processor = self._is_one_of(*_POST_PROCESSORS)
        if (is_post_processor or self._is_one_of("PostProcessingMeta")) and _post_processing_is_broken():
            raise Unsupported(f"{self.name} fails with this AIF360 on scikit-learn 1.7 or later; {_USE_THRESHOLDS}")
        if is_post_processor:
            raise Unsupported(f"{self.name} takes scores, not features; give it to PostProcessingMeta")
        own = Description.read_signature(self, method)
        # It takes the groups, but under no keyword: `prepared` puts them in the frame's index or in a column.
        return replace(own, keywords={**own.keywords, GROUPS: ()})

    def fit(self, call: FitCall) -> Any:
        if call.links and self._is_one_of("PostProcessingMeta"):
            raise Unsupported(
                f"{self.name} splits its rows at random, and these are dated or in units; {_USE_THRESHOLDS}"
            )
        return super().fit(call)

    @property
    def fairness_aware(self) -> bool:
        return True

    @property
    def reads_group(self) -> bool:
        return self._is_one_of("PostProcessingMeta") or any(member.reads_group for member in self.members)

    def prepared(self, X: Any, groups: Any) -> Any:
        X = pd.DataFrame(X)
        if groups is None:
            if X.index.names == [None]:  # AIF360 would take each row for a group
                raise Unsupported(f"{self.name} needs the groups, and no privileged value is declared")
            return X
        name, codes = getattr(groups, "name", None) or "group", np.asarray(groups)
        is_reduction = self._is_one_of("ExponentiatedGradientReduction", "GridSearchReduction")
        if not is_reduction:
            return X.set_axis(pd.Index(codes, name=name), axis=0)
        if self.part.prot_attr not in (name, [name]):
            return X
        # A reduction looks for one column by this name, and drops it unless told not to.
        others = [column for column in X.columns if not comes_from(column, name)]
        return X[others].assign(**{name: codes})

    def measured_size(self) -> float | None:
        return None


def _post_processing_is_broken() -> bool:
    """Tell whether AIF360's `PostProcessingMeta` still calls a method that scikit-learn 1.7 removed."""
    ours, theirs = (tuple(map(int, version(name).split(".")[:2])) for name in ("aif360", "scikit-learn"))
    return ours <= (0, 6) and theirs >= (1, 7)
