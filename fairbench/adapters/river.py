"""river: which of its models read text and give scores, and how it copies one."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from river import base

from fairbench.adapters.description import (
    LABELS,
    NUMBER_ONLY,
    Description,
    common_input,
    describe,
    inherits,
    total_size,
)
from fairbench.data.forms import FormName

_READS_TEXT = (
    "river.dummy",
    "river.compose",
    "river.feature_extraction",
    "river.preprocessing.one_hot",
    "river.preprocessing.ordinal",
    "river.preprocessing.feature_hasher",
)


class RiverPart(Description):
    """One of river's estimators, or a subclass of one."""

    leaves_out_missing = True
    can_be_cloned = True

    def _is_in(self, *modules: str) -> bool:
        return any(ancestor.__module__.startswith(modules) for ancestor in type(self.part).__mro__)

    @cached_property
    def members(self) -> list[Description]:
        if inherits(self.part, "river", "Pipeline"):
            return [describe(step) for step in self.part.steps.values()]
        given = self.parameters()
        inside = given.get("models") or [given.get("model", given.get("classifier", given.get("regressor")))]
        return [describe(member) for member in inside if hasattr(member, "learn_one")]

    def has(self, method: str) -> bool:
        # The base class has the method, whether or not it works.
        if method == "predict_proba_one" and inherits(self.part, "river", "Pipeline"):
            return self.members[-1].has(method)
        if (
            method == "predict_proba_one"
            and getattr(type(self.part), method, None) is base.Classifier.predict_proba_one
        ):
            return False
        return super().has(method)

    @property
    def is_learner(self) -> bool:
        return super().is_learner and not isinstance(self.part, base.Regressor | base.Clusterer)

    @property
    def default_targets(self) -> frozenset[str]:
        if inherits(self.part, "river", "Pipeline"):
            return self.members[-1].targets
        if isinstance(self.part, base.Regressor):
            return NUMBER_ONLY
        # river has no public way to ask whether a classifier takes many classes, so its private flag is read.
        # A binary classifier must not get them, since it would treat every class except 0 as the favourable one.
        is_for_many = self.is_from_library and getattr(self.part, "_multiclass", False)
        return LABELS if is_for_many else super().default_targets

    def hands_input_to(self, parameter: str) -> bool:
        return parameter != "meta_classifier" or bool(getattr(self.part, "include_features", False))

    def default_input(self, streaming: bool) -> FormName:
        if not streaming:
            return "numbers"
        if self.members:
            is_pipeline = inherits(self.part, "river", "Pipeline")
            return common_input(self.members[:1] if is_pipeline else self.members, streaming)
        if self._is_in("river.tree", "river.forest"):
            if isinstance(self.part, base.Regressor):
                return "numbers"  # its leaves hold linear models
            # A tree fails on text unless told which columns are categorical. One-hot keys would change as it grows.
            return "codes" if getattr(self.part, "nominal_attributes", None) is None else "frame"
        if inherits(self.part, "river", "MultinomialNB", "ComplementNB"):
            return "non-negative"
        return "numbers" if self._is_a_model_of_rivers and not self._is_in(*_READS_TEXT) else "frame"

    @property
    def _is_a_model_of_rivers(self) -> bool:
        """Whether it builds on one of river's own models, and not only on the interfaces in `river.base`."""
        modules = (ancestor.__module__ for ancestor in type(self.part).__mro__)
        return any(module.startswith("river.") and not module.startswith("river.base") for module in modules)

    def measured_size(self) -> float | None:
        if inherits(self.part, "river", "Pipeline"):
            return self.members[-1].model_size
        if self._is_in("river.tree"):
            return float(getattr(self.part, "n_nodes", None) or 0)
        if self._is_in("river.linear_model") and hasattr(self.part, "intercept"):
            return float(len(self.part.weights) + 1)
        return total_size(self.part.models) if hasattr(self.part, "models") else None

    @classmethod
    def can_hold(cls, learner: Description) -> bool:
        return learner.has("clone")

    def fresh_copy(self) -> Any:
        return super().fresh_copy() if self.has("get_params") else self.part.clone()

    def rebuilt(self, changes: Mapping[str, Any]) -> Any:
        return super().rebuilt(changes) if self.has("get_params") else self.part.clone(dict(changes))
