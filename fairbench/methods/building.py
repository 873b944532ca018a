"""Construction of objects from specs. Each nested learner is wrapped in the encoding that it needs."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fairbench.adapters.description import (
    ANSWERING_METHODS,
    GROUPS,
    LEARNING_METHODS,
    SEED,
    SEED_NAMES,
    WEIGHTS,
    Description,
    adapter_for,
    describe,
    is_from_library,
)
from fairbench.core.errors import Unsupported
from fairbench.core.registry import import_object
from fairbench.data.dataset import Dataset
from fairbench.data.forms import FormName
from fairbench.data.targets import BINARY, Target
from fairbench.methods.class_weights import label_settings_of, with_our_labels
from fairbench.methods.group_coding import GroupCoding, cannot_reach
from fairbench.methods.handover import Handover
from fairbench.methods.learner import EncodedLearner
from fairbench.methods.outside import Live, Location, Private
from fairbench.methods.specs import Method, Reference, Spec, contents
from fairbench.methods.targets import for_the_target, require_target

_CALLED = (*LEARNING_METHODS, *ANSWERING_METHODS, "predict_proba", "predict_proba_one")


@dataclass(frozen=True)
class Context:
    """The arguments that the harness offers to constructors, and whether rows will come as a batch or a stream.

    A constructor gets such an argument if it names it and the suite has not set it.
    """

    seed: int
    hints: Mapping[str, Any] = field(default_factory=dict)
    streaming: bool = False
    coding: GroupCoding | None = None
    rows_are_linked: bool = False
    """Whether a batch's rows are dated, or come in units."""
    swaps_labels: bool = False
    """Whether the data writes its favourable label as 0, or the other as 1."""
    target: Target = BINARY

    @classmethod
    def of(cls, dataset: Dataset, seed: int, streaming: bool = False) -> "Context":
        columns = {"dataset_columns": tuple(dataset.columns), "nominal_attributes": list(dataset.categorical)}
        columns["sensitive_columns"] = dataset.grouping_columns
        hints = deepcopy(dataset.hints) | columns | {"group_names": dataset.group_names}
        hints |= {"target_kind": dataset.target_kind, "class_names": dataset.target.classes}
        rows_are_linked = not streaming and (dataset.ordered or dataset.units is not None)
        return cls(
            seed, hints, streaming, GroupCoding.of(dataset), rows_are_linked, dataset.swaps_labels, dataset.target
        )

    def __deepcopy__(self, memo: Any) -> "Context":
        return self  # its hints may name thousands of columns

    @property
    def offers(self) -> dict[str, Any]:
        return {**self.hints, **dict.fromkeys(SEED_NAMES, self.seed)}


def build_learner(method: Method, context: Context, outer: Handover | None = None) -> EncodedLearner:
    """Build a method's learner, inside its mitigation, ready to take the dataset's original columns."""
    spec = method.outermost
    learner = _behind_encoding(spec, context, outer)
    require_target(learner.description, context.target, is_outermost=True)
    if context.streaming:
        _require_stream(learner, spec)
    return learner


def build(spec: Spec, context: Context, handover: Handover | None = None) -> Any:
    """Build a new object from a spec. Learners nested in it will look up its input in `handover`."""
    target, handover = for_the_target(target_of(spec), context.target.kind), handover or Handover()
    if not is_instance(target) and not callable(target):
        return target
    given = with_our_labels(spec.params, context.swaps_labels, context.target.classes)
    if is_instance(target):
        live = describe(target)
        given = label_settings_of(live.parameters(), given, context.swaps_labels, context.target.classes) | given
        if live.can_be_cloned and live.fresh_copy() is target:  # such as a FrozenEstimator, which stays fitted
            return target
        given = {name: value for name, value in live.parameters().items() if _holds_estimator(value)} | given
        given = live.unset(context.offers) | given
    arguments = {name: _build_argument(value, context, handover) for name, value in given.items()}

    def construct(values: Mapping[str, Any]) -> Any:
        if is_instance(target):
            return describe(target).rebuilt(values)
        return adapter_for(target).construct(target, values, context.offers)

    part = _with_learners(construct, arguments, spec, context, handover)
    describe(part).configure(context.seed)
    return part


def _with_learners(
    construct: Callable[[Mapping[str, Any]], Any],
    arguments: dict[str, Any],
    spec: Spec,
    context: Context,
    handover: Handover,
) -> Any:
    """Construct a part whose arguments may hold learners, each already wrapped in its encoding.

    A learner is passed unwrapped if the part would give it everything that it needs anyway, since a wrapper may check
    its class. What a part passes on is known only once the part exists, so it may be constructed twice.
    """
    inner: Any = arguments["estimator"] if spec.wraps_learner else None
    if isinstance(inner, EncodedLearner):
        require_target(inner.description, context.target)
    elif inner is not None:
        require_target(describe(inner), context.target)
    if inner is not None and context.streaming:
        _require_stream(inner, spec.params["estimator"])
    # `fairbench.hookspecs` promises a batch mitigation a learner that can be cloned and takes groups and weights. So
    # its learner stays wrapped in an `EncodedLearner`. A library's own wrapper is given no such promise.
    is_promised = inner is not None and not context.streaming and not is_from_library(target_of(spec))
    learners = [item for item in contents(arguments) if isinstance(item, EncodedLearner)]
    adapter = adapter_for(target_of(spec))
    kept = [one for one in learners if (is_promised and one is inner) or not adapter.can_hold(one.description)]
    part = construct(_unwrapped(arguments, kept))
    if not learners:
        return _with_one_coding(part, arguments, context)
    wrapper = describe(part)
    if inner is not None and not wrapper.is_batch:
        _require_stream(inner, spec.params["estimator"])
    wanted = []
    for name, value in arguments.items():
        for learner in (item for item in contents(value) if isinstance(item, EncodedLearner)):
            if spec.input and learner is not inner:
                learner.inherit(spec.input)
            if not wrapper.predicts(context.target.kind):  # a selector may read its learner's weights, column by column
                learner.settle_for(spec.input or wrapper.input(streaming=False))
            if wrapper.hands_input_to(name) and _needs_encoding(learner, wrapper, spec.input, context):
                wanted.append(learner)
    if any(learner not in kept for learner in wanted):
        kept += wanted
        for learner in wanted:
            learner.fairbench_input = spec.input or wrapper.input(context.streaming or not wrapper.is_batch)
        part = construct(_unwrapped(arguments, kept))
    elif is_promised and not wrapper.is_batch:
        inner.fairbench_input = spec.input or wrapper.input(streaming=True)
    if kept:
        handover.mark_as_read()
    return _with_one_coding(part, _unwrapped(arguments, kept), context)


def _with_one_coding(part: Any, arguments: dict[str, Any], context: Context) -> Any:
    """Refuse a part that would pass its groups to an unwrapped inner part that expects another group coding."""
    if context.coding and (inside := [describe(item) for item in contents(arguments) if is_instance(item)]):
        coding = describe(part).group_coding
        for other in inside:
            if coding and other.group_coding not in (None, coding):
                raise cannot_reach(other)
    return part


def _needs_encoding(learner: EncodedLearner, wrapper: Description, chosen: FormName | None, context: Context) -> bool:
    """Tell whether a learner asks for anything that this wrapper cannot be relied on to give it."""
    part = learner.description
    if _needs_its_groups_recoded(part, wrapper, context) or _needs_more_than_rows(part):
        return True
    if part.splits_its_rows and context.rows_are_linked:
        return True
    if part.leaves_out_missing and not wrapper.leaves_out_missing:
        return True
    if wrapper.is_stream and part.is_stream and learner.form(streaming=True) != (chosen or wrapper.input(True)):
        return True
    if context.streaming or not wrapper.is_batch:
        return not part.is_stream
    takes_the_same_form = learner.form(streaming=False) == (chosen or wrapper.input(streaming=False))
    return not (part.is_batch and takes_the_same_form and _can_be_called_by(part, wrapper))


def _needs_its_groups_recoded(part: Description, wrapper: Description, context: Context) -> bool:
    # A stream wrapper that takes two groups already passes 0 and 1 on, so its two-group learner needs no recoding.
    # But the results must carry the caveat that only two groups were seen. That is recorded for the wrapper if it is
    # fairness-aware. If only the learner acts on the groups, the learner must stay wrapped, so that it is recorded.
    shares_coding = wrapper.is_stream and wrapper.group_coding == part.group_coding == "two"
    is_named = wrapper.fairness_aware or not (part.fairness_aware or part.reads_group)
    return bool(context.coding and part.group_coding) and not (shares_coding and is_named)


def _needs_more_than_rows(part: Description) -> bool:
    """Tell whether a learner needs anything that only `fairbench.calls` supplies.

    That is: input prepared by its adapter, validation rows, a seed in its calls, or weights even if the data has none.
    """
    requires_weights = any(
        WEIGHTS in part.signature(method).required for method in LEARNING_METHODS if part.has(method)
    )
    return part.prepares_input or part.needs_validation_rows or part.takes(SEED, *_CALLED) or requires_weights


def _can_be_called_by(part: Description, wrapper: Description) -> bool:
    """Tell whether a batch wrapper would pass the weights and groups as this learner takes them."""
    has_own_keywords = part.signature("fit").keywords.get(WEIGHTS, (WEIGHTS,)) != (WEIGHTS,)
    is_foreign = wrapper.is_from_library and not part.has("__sklearn_tags__")
    would_miss_groups = not wrapper.is_stream and part.takes(GROUPS, *_CALLED)
    return not (has_own_keywords or is_foreign or would_miss_groups)


def _behind_encoding(spec: Spec, context: Context, outer: Handover | None) -> EncodedLearner:
    inner = Handover(outer, context.rows_are_linked)
    return EncodedLearner(
        partial(build, spec, context, inner), spec.input, context.seed, inner, context.coding, context.target
    )


def _build_argument(value: Any, context: Context, outer: Handover) -> Any:
    """Build the value of one argument. A learner is wrapped in its encoding."""
    if isinstance(value, Live):
        value = value.thaw()
        if not is_instance(value):
            return value
    elif is_instance(value) and not describe(value).can_be_cloned:
        learner = EncodedLearner(
            partial(deepcopy, value),
            None,
            context.seed,
            Handover(outer, context.rows_are_linked),
            context.coding,
            context.target,
        )
        return _if_a_learner(learner, context)
    match Spec.of_object(value) if is_instance(value) else value:
        case Spec() as spec:
            return _if_a_learner(_behind_encoding(spec, context, outer), context)
        case Reference():
            return import_object(value.target)
        case Private():
            return value.value
        case Location():
            return value.found
    return _map_items(value, partial(_build_argument, context=context, outer=outer))


def _if_a_learner(nested: EncodedLearner, context: Context) -> Any:
    """Keep a nested part behind its encoding if it is a learner, and else return the part itself."""
    part = nested.description
    is_learner = part.predicts(context.target.kind)
    # A library's plain learner is not checked against the dataset's target, since its wrapper may fit it on other
    # labels. One-against-the-rest, for example, fits binary learners on a target of many classes.
    if (is_learner and not part.is_from_library) or part.fairness_aware:
        require_target(part, context.target)
    return nested if is_learner else nested.bare


def _unwrapped(value: Any, kept: list[EncodedLearner]) -> Any:
    if isinstance(value, EncodedLearner):
        return value if value in kept else value.bare
    return _map_items(value, partial(_unwrapped, kept=kept))


def _map_items(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply a function to each item of a dict, list or tuple. Return any other value unchanged."""
    if type(value) is dict:
        return {key.value if isinstance(key, Private) else key: change(item) for key, item in value.items()}
    return type(value)(map(change, value)) if type(value) in (list, tuple) else value


def _holds_estimator(value: Any) -> bool:
    return any(map(is_instance, contents(value)))


def _require_stream(learner: EncodedLearner, spec: Spec) -> None:
    if not learner.description.is_stream:
        raise Unsupported(f"{spec.label} needs all its rows at once, so on a stream it would look ahead")


def target_of(spec: Spec) -> Any:
    """Return the class, function or existing object that a spec names."""
    if isinstance(spec.target, Live):
        return spec.target.thaw()
    return import_object(spec.target) if isinstance(spec.target, str) else spec.target


def is_instance(target: Any) -> bool:
    """Tell whether this is an estimator object, rather than a class or function that makes one."""
    return not inspect.isclass(target) and any(callable(getattr(target, name, None)) for name in ("fit", "learn_one"))


def plain_arguments(params: Mapping[str, Any]) -> Any:
    """Build the values of some parameters, with no learner wrapped in an encoding."""
    return _unwrapped(_build_argument(dict(params), Context(0), Handover()), [])
