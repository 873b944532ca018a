"""AIF360's scikit-learn interface, which reads the groups from a frame's index or from one of its columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairbench.adapters.description import GROUPS, Description, Signature, common_input, inherits
from fairbench.adapters.scikit_learn import ScikitLearnPart
from fairbench.core.errors import Unsupported
from fairbench.data.forms import FormName
from fairbench.kit.columns import comes_from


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
            raise Unsupported(f"{self.name} takes AIF360's own datasets; use its counterpart in aif360.sklearn")
        if self._is_one_of("CalibratedEqualizedOdds", "RejectOptionClassifier", "RejectOptionClassifierCV"):
            raise Unsupported(f"{self.name} takes scores, not features; give it to PostProcessingMeta")
        own = Description.read_signature(self, method)
        # No keyword carries the groups: `prepared` does.
        return replace(own, keywords={**own.keywords, GROUPS: ()})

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
