"""skorch: arrays of the types that PyTorch needs, the module's input width, and a validation split that cannot leak."""

from typing import Any

import numpy as np
from skorch.dataset import ValidSplit

from fairbench.adapters.description import Description, Signature, inherits
from fairbench.adapters.fit_call import FitCall
from fairbench.adapters.pytorch import size_of
from fairbench.adapters.scikit_learn import ScikitLearnPart
from fairbench.adapters.scikit_learn_splits import set_for_now
from fairbench.core.parameters import named_parameters

WIDTH = "n_features"


class SkorchPart(ScikitLearnPart):
    """One of skorch's nets, or a subclass of one."""

    prepares_input = True

    def read_signature(self, method: str) -> Signature:
        return Description.read_signature(self, method)  # it would hand any other keyword to the module

    def prepared(self, X: Any, groups: Any) -> Any:
        is_table = hasattr(X, "columns") and all(kind.kind in "biuf" for kind in X.dtypes)
        return np.array(X, np.float32, order="C") if is_table or isinstance(X, np.ndarray) else X

    def prepared_labels(self, y: Any) -> Any:
        if inherits(self.part, "skorch", "NeuralNetRegressor"):
            return np.array(y, np.float32).reshape(-1, 1)
        return np.array(y, np.float32 if inherits(self.part, "skorch", "NeuralNetBinaryClassifier") else np.int64)

    @property
    def splits_its_rows(self) -> bool:
        return isinstance(self.part.train_split, ValidSplit)

    def fit(self, call: FitCall) -> Any:
        module = self.part.module
        if (
            isinstance(module, type)
            and WIDTH in named_parameters(module)
            and not hasattr(self.part, f"module__{WIDTH}")
        ):
            self.part.set_params(**{f"module__{WIDTH}": call.X.shape[1]})
        if not (call.links and self.splits_its_rows):
            return Description.fit(self, call)
        size = self.part.train_split.cv
        share = size if isinstance(size, float) else 1 / getattr(size, "n_splits", size if isinstance(size, int) else 5)
        with set_for_now(self.part, "train_split", ValidSplit([call.holdout(share)])):
            return Description.fit(self, call)

    def measured_size(self) -> float | None:
        return size_of(self.part.module_) if hasattr(self.part, "module_") else None
