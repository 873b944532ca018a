"""fairlearn: methods that take the groups through `**kwargs`, and wrappers that hand their input on untouched."""

from contextlib import suppress
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np

from fairbench.adapters.description import (
    ANSWERING_METHODS,
    ANY_TARGET,
    BINARY_ONLY,
    GROUPS,
    LABELS,
    NUMBER_ONLY,
    Description,
    Signature,
    common_input,
    inherits,
    total_size,
)
from fairbench.adapters.fit_call import FitCall
from fairbench.adapters.scikit_learn import ScikitLearnPart
from fairbench.adapters.scikit_learn_splits import set_for_now
from fairbench.core.errors import Unsupported
from fairbench.data.forms import FormName


class _WholeSeed(np.random.RandomState):
    """A generator for fairlearn's adversarial estimators, which seed PyTorch with its `random()`.

    PyTorch rounds that fraction down, so every run would have the seed 0. This gives the run's own seed in its place.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._seed = seed

    def random(self, size: Any = None) -> Any:
        return self._seed if size is None else super().random(size)


class FairlearnPart(ScikitLearnPart):
    """One of fairlearn's estimators, or a subclass of one."""

    def _is_in(self, *packages: str) -> bool:
        modules = tuple(f"fairlearn.{package}" for package in packages)
        return any(base.__module__.startswith(modules) for base in type(self.part).__mro__)

    def read_signature(self, method: str) -> Signature:
        own = Description.read_signature(self, method)
        # Some would fit without the groups, and then do nothing for fairness.
        if method == "fit" and (GROUPS in own.keywords or self._is_in("reductions")):
            return Signature({**own.keywords, GROUPS: (GROUPS,)}, own.required | {GROUPS})
        return own

    def fit(self, call: FitCall) -> Any:
        if inherits(self.part, "fairlearn", "CorrelationRemover") and not self.part.sensitive_feature_ids:
            raise Unsupported(f'{self.name} removes nothing without sensitive_feature_ids, such as ["sex=M"]')
        if self._is_in("adversarial") and isinstance(self.part.random_state, Integral):
            with set_for_now(self.part, "random_state", _WholeSeed(int(self.part.random_state))):
                return super().fit(call)
        return super().fit(call)

    @classmethod
    def import_backend(cls, factory: Any) -> None:
        if inherits(factory, "fairlearn", "_AdversarialFairness"):
            with suppress(ImportError):  # it may use TensorFlow, or say itself that it needs one of the two
                import_module("torch")

    def default_input(self, streaming: bool) -> FormName:
        if self.members and self._is_in("reductions", "postprocessing"):
            return common_input(self.members, streaming)
        return "numbers"

    @property
    def default_targets(self) -> frozenset[str]:
        limits_a_loss = inherits(getattr(self.part, "constraints", None), "fairlearn", "LossMoment")
        if limits_a_loss or inherits(self.part, "fairlearn", "AdversarialFairnessRegressor"):
            return NUMBER_ONLY
        if inherits(self.part, "fairlearn", "CorrelationRemover"):
            return ANY_TARGET
        return LABELS if self._is_in("adversarial") else BINARY_ONLY

    @property
    def default_group_coding(self) -> str | None:
        return "many" if self.takes(GROUPS, "fit") else None

    @property
    def fairness_aware(self) -> bool:
        return bool(getattr(self.part, "fairbench_fairness_aware", True))

    @property
    def reads_group(self) -> bool:
        return self.takes(GROUPS, *ANSWERING_METHODS) or super().reads_group

    @property
    def answers_from_scores(self) -> bool:
        return self._is_in("postprocessing")

    def measured_size(self) -> float | None:
        return total_size(self.part.predictors_) if hasattr(self.part, "predictors_") else None
