"""scikit-learn: its tags, and which arguments its pipelines, searches and ensembles pass on.

Metadata routing is used if the user has turned it on. Otherwise it stays off, since it breaks a Pipeline that ends in a
fairlearn reduction, and each wrapper passes on the arguments that it does without routing.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from itertools import compress
from typing import Any

import sklearn
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from fairbench.adapters import scikit_learn_splits as splits
from fairbench.adapters.description import (
    ANY_TARGET,
    BINARY_ONLY,
    GROUPS,
    LABELS,
    NUMBER_ONLY,
    UNITS,
    VALIDATION,
    WEIGHTS,
    Description,
    Signature,
    common_input,
    describe,
    inherits,
    total_size,
)
from fairbench.adapters.fit_call import FitCall
from fairbench.core.errors import Unsupported
from fairbench.core.parameters import named_parameters, takes_any_keyword
from fairbench.data.forms import FormName

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_COMMITTEES = ("VotingClassifier", "StackingClassifier", "VotingRegressor", "StackingRegressor")
_HISTOGRAM_BOOSTING = ("HistGradientBoostingClassifier", "HistGradientBoostingRegressor")
_RESCORERS = ("CalibratedClassifierCV", "FixedThresholdClassifier", "TunedThresholdClassifierCV")
_ENCODERS = ("ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder")


class ScikitLearnPart(Description):
    """An estimator that inherits from scikit-learn's base classes."""

    def _is(self, *names: str) -> bool:
        return inherits(self.part, "sklearn", *names)

    @cached_property
    def _tags(self) -> Any:
        try:
            return get_tags(self.part)
        except (AttributeError, TypeError, ValueError):  # a wrapper asks its members, which may have no tags
            return None

    @cached_property
    def members(self) -> list[Description]:
        inside: list[Any] = []
        if self._is("Pipeline"):
            inside = [step for _, step in self.part.steps]
        elif self._is(*_COMMITTEES):
            inside = [member for _, member in self.part.estimators]
        elif self.is_from_library:
            inside = [getattr(self.part, "estimator", None)]
        return [describe(member) for member in inside if hasattr(member, "fit") or hasattr(member, "learn_one")]

    @property
    def name(self) -> str:
        return self.members[-1].name if self._is("Pipeline") and self.members else super().name

    @property
    def is_learner(self) -> bool:
        kind = self._tags and self._tags.estimator_type
        return kind == "classifier" if kind else super().is_learner

    @property
    def default_targets(self) -> frozenset[str]:
        """The kinds of target that its scikit-learn tags name.

        A user's own classifier counts as binary only, since it inherits the tag for many classes whether or not it
        can take them.
        """
        kind = self._tags and self._tags.estimator_type
        if self._is("Pipeline", *_SEARCHES) and self.members:
            is_at_the_end = [step is self.members[-1] or step.is_from_library for step in self.members]
            return ANY_TARGET.intersection(*(step.targets for step in compress(self.members, is_at_the_end)))
        if kind == "regressor":
            return NUMBER_ONLY
        if not self.is_from_library:
            return BINARY_ONLY
        if kind == "classifier":
            return LABELS if self._tags.classifier_tags.multi_class else BINARY_ONLY
        scored_by = getattr(getattr(self.part, "score_func", None), "__name__", "")
        if scored_by.endswith(("_classif", "chi2", "_regression")):  # a selector's tags do not tell
            return NUMBER_ONLY if scored_by.endswith("_regression") else LABELS
        return ANY_TARGET.intersection(*(member.targets for member in self.members))

    @property
    def answers_from_scores(self) -> bool:
        is_soft = getattr(self.part, "voting", None) == "soft" and self._is("VotingClassifier")
        rescores = self._is("BaggingClassifier", "StackingClassifier", *_RESCORERS)
        return is_soft or rescores or super().answers_from_scores

    @property
    def may_rewrite(self) -> bool:
        return super().may_rewrite and not (self.is_from_library and self._is("SelectorMixin"))

    def hands_input_to(self, parameter: str) -> bool:
        return parameter in ("estimator", "estimators") or not (self.is_from_library or self._is("Pipeline"))

    def default_input(self, streaming: bool) -> FormName:
        if streaming:
            return "frame"
        if self._is("Pipeline") and self.members:
            first = self.members[0]
            after_samplers = next((step for step in self.members if not step.has("fit_resample")), first)
            if inherits(after_samplers.part, "sklearn", *_ENCODERS):
                return "frame"
            # Only a library's adapter can name the categorical columns to it, and a pipeline calls its steps itself.
            return (
                "numbers"
                if first.is_from_library and first.input(streaming) == "categories"
                else first.input(streaming)
            )
        if self._is(*_HISTOGRAM_BOOSTING):
            return self._histogram_input()
        hands_on_untouched = self._is(*_SEARCHES, *_COMMITTEES, *_RESCORERS)
        if self.members and hands_on_untouched and not getattr(self.part, "passthrough", False):
            return common_input(self.members, streaming)
        wants = self._tags and self._tags.input_tags
        if wants and wants.positive_only:
            return "codes" if wants.categorical else "non-negative"
        scores_by_chi2 = getattr(getattr(self.part, "score_func", None), "__name__", "") == "chi2"  # not in its tags
        return "non-negative" if scores_by_chi2 else "numbers"

    def _histogram_input(self) -> FormName:
        """Choose the form for histogram boosting, which finds the categorical columns itself unless it is told."""
        named = self.part.categorical_features
        if named is None:
            return "numbers"
        return "categories" if isinstance(named, str) else "lossless"

    @property
    def most_levels(self) -> int | None:
        return int(self.part.max_bins) if self._is(*_HISTOGRAM_BOOSTING) else super().most_levels

    @property
    def _steps(self) -> list[Description]:
        """The parts to which it hands all its rows: a pipeline's steps, or the transformers beside each other."""
        if self._is("ColumnTransformer", "FeatureUnion"):
            listed = self.part.transformers if self._is("ColumnTransformer") else self.part.transformer_list
            return [describe(transformer) for _, transformer, *_ in listed if hasattr(transformer, "fit")]
        return self.members if self._is("Pipeline") else []

    @property
    def _resampler(self) -> Description | None:
        """The first step that adds, drops or reorders rows, as those of imbalanced-learn do."""
        return next((step for step in self._steps if step.has("fit_resample")), None)

    @property
    def why_no_weights(self) -> str:
        if self._resampler is None:
            return super().why_no_weights
        return f"{self._resampler.name} resamples the rows, and would part them from their sample weights"

    @property
    def splits_its_rows(self) -> bool:
        in_a_step = any(step.splits_its_rows for step in self._steps)
        return in_a_step or splits.has_own_split(self.part) or super().splits_its_rows

    def fit(self, call: FitCall) -> Any:
        for step in self._steps:
            if step.needs_validation_rows and not step.takes(VALIDATION, "fit"):
                raise Unsupported(
                    f"{step.name} stops early, and a Pipeline cannot give it rows to stop on; use it alone"
                )
        if not call.links:
            return super().fit(call)
        if splits.stops_early(self.part, len(call.y)):
            return splits.fit_stopping_early(self.part, call)
        with ExitStack() as stack:
            for estimator in [self.part, *self._steps_with_folds(call)]:
                stack.enter_context(splits.with_our_folds(estimator, call))
            return super().fit(call)

    def _steps_with_folds(self, call: FitCall) -> Iterator[Any]:
        """Yield a pipeline's steps that cross-validate. Skip the cell if a step would split the rows in another way."""
        for step in self._steps:
            if splits.stops_early(step.part, len(call.y)):
                raise splits.cannot_stop_early(step.part)
            if step.splits_its_rows and self._resampler and hasattr(step.part, "cv"):
                raise self._rows_are_lost(step, "units and dates")
            if isinstance(step, ScikitLearnPart):
                yield step.part
                yield from step._steps_with_folds(call)

    def _rows_are_lost(self, step: Description, what: str) -> Unsupported:
        assert self._resampler
        return Unsupported(
            f"{step.name} needs the rows' {what}, and {self._resampler.name} resamples the rows before it"
        )

    @property
    def prepares_input(self) -> bool:  # type: ignore[override]
        return self._is("Pipeline") and any(step.prepares_input for step in self.members)

    def prepared(self, X: Any, groups: Any) -> Any:
        for at, step in enumerate(self.members if self._is("Pipeline") else ()):
            # Column names can survive to a later step, so any step may adjust them. But if the pipeline starts by
            # encoding a frame, that step needs the user's own names. A later step then prepares the input only if it
            # takes the groups.
            if not at or self.input(streaming=False) != "frame" or step.takes(GROUPS, "fit"):
                X = step.prepared(X, groups)
        return X

    def prepared_labels(self, y: Any) -> Any:
        return self.members[-1].prepared_labels(y) if self._is("Pipeline") and self.members else y

    def read_signature(self, method: str) -> Signature:
        own = super().read_signature(method)
        if not self.is_from_library and not self._is("Pipeline"):
            return self._with_requests(own, method)
        if self._resampler:
            return self._through_steps(method)
        if sklearn.get_config()["enable_metadata_routing"] and self.members:
            return self._with_requests(own, method)
        if self._is("Pipeline"):
            return self._through_steps(method)
        if method != "fit":
            return own
        takers = list(self.members)
        if self._is("StackingClassifier", "StackingRegressor") and self.part.final_estimator is not None:
            takers.append(describe(self.part.final_estimator))
        taken = [name for name in (WEIGHTS, GROUPS) if all(member.takes(name, "fit", "learn_one") for member in takers)]
        if self._is(*_SEARCHES, "SelectFromModel") or type(self.part).__name__ == "RFE":
            return Signature({name: (name,) for name in taken})
        if self._is(*_COMMITTEES, "CalibratedClassifierCV"):  # the last would drop the weights with a warning
            return Signature({WEIGHTS: (WEIGHTS,)} if WEIGHTS in taken else {})
        return own

    def _with_requests(self, own: Signature, method: str) -> Signature:
        """Add the arguments that metadata routing says the method consumes, which it may take through `**params`."""
        if method not in ("fit", "predict", "predict_proba", "decision_function", "transform"):
            return own
        bound = getattr(self.part, method)
        if not takes_any_keyword(getattr(bound, "__func__", bound)):  # asking is slow, and could add nothing
            return own
        try:
            routing = get_routing_for_object(self.part)
        except NotImplementedError:
            return own
        if isinstance(routing, MetadataRouter) and not sklearn.get_config()["enable_metadata_routing"]:
            return own
        consumed = routing.consumes(method, [GROUPS, WEIGHTS])
        return Signature({name: (name,) for name in consumed} | dict(own.keywords), own.required)

    def _through_steps(self, method: str) -> Signature:
        """Return a pipeline's signature. Any step may be fitted with the groups; all else goes to the last step."""
        steps = [(name, describe(step)) for name, step in self.part.steps if hasattr(step, "fit")]
        for _, step in steps[:-1]:
            if step.has("transform") and GROUPS in step.signature("transform").required:
                raise Unsupported(f"{step.name} needs the groups to transform, and a Pipeline cannot pass them")
        if method != "fit":
            return steps[-1][1].signature(method) if steps[-1][1].has(method) else Signature()
        keywords: dict[str, tuple[str, ...]] = {}
        required: set[str] = set()
        is_resampled = False
        for name, step in steps:
            signature = step.signature("fit")
            if is_resampled and (signature.required or GROUPS in signature.keywords or step.takes(UNITS, "fit")):
                raise self._rows_are_lost(step, "groups or units")
            if is_resampled:
                continue  # a step after a resampler gets no keywords, so the pipeline takes no weights
            is_resampled = step.has("fit_resample")
            required |= signature.required
            for ours, theirs in signature.keywords.items():
                if ours != WEIGHTS or name == steps[-1][0]:
                    keywords[ours] = (*keywords.get(ours, ()), *(f"{name}__{keyword}" for keyword in theirs))
        return Signature(keywords, frozenset(required & keywords.keys()))

    def parameters(self, deep: bool = False) -> dict[str, Any]:
        """Return its parameters. Only a `deep` listing names the members of a voting or stacking ensemble."""
        return dict(self.part.get_params(deep=deep)) if self.is_from_library else super().parameters(deep)

    def measured_size(self) -> float | None:
        if self._is("Pipeline"):
            return describe(self.part.steps[-1][1]).model_size
        if hasattr(self.part, "best_estimator_"):
            return describe(self.part.best_estimator_).model_size
        if hasattr(getattr(self.part, "tree_", None), "node_count"):
            return float(self.part.tree_.node_count)
        if (coefficients := super().measured_size()) is not None or not hasattr(self.part, "estimators_"):
            return coefficients
        return total_size(getattr(self.part.estimators_, "flat", self.part.estimators_))

    @classmethod
    def construct(cls, factory: Any, arguments: Mapping[str, Any], offers: Mapping[str, Any]) -> Any:
        if inherits(factory, "sklearn", "Pipeline", *_COMMITTEES):  # TOML has no tuples
            pairs = {key: list(map(tuple, arguments[key])) for key in ("steps", "estimators") if key in arguments}
            arguments = {**arguments, **pairs}
        if inherits(factory, "sklearn", "BaseCrossValidator") and "shuffle" in named_parameters(factory):
            offers = offers if arguments.get("shuffle") else {}  # it refuses a seed that it would not use
        return super().construct(factory, arguments, offers)

    def configure(self, seed: int) -> None:
        for member in self.members:
            member.configure(seed)


def learner_tags(is_regressor: bool) -> Any:
    """Return the tags that scikit-learn needs from a learner that does not inherit from its base classes."""
    from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

    target, accepted = TargetTags(required=True), InputTags(allow_nan=True)
    if is_regressor:
        return Tags("regressor", target, regressor_tags=RegressorTags(), input_tags=accepted)
    return Tags("classifier", target, classifier_tags=ClassifierTags(), input_tags=accepted)
