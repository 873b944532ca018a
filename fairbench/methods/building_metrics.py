"""Construction of a metric from its spec."""

import inspect
from collections.abc import Mapping
from functools import partial, update_wrapper
from typing import Any, cast

from fairbench.core.parameters import named_parameters, takes_any_keyword
from fairbench.methods.building import plain_arguments, target_of
from fairbench.methods.specs import Spec
from fairbench.metrics.declaration import Metric


def build_metric(spec: Spec) -> Metric:
    return bind_metric(target_of(spec), plain_arguments(spec.params))


def bind_metric(target: Any, arguments: Mapping[str, Any]) -> Metric:
    """Give a metric its parameters. The functions behind its intervals and curves get those that they take."""
    if inspect.isclass(target):
        return cast(Metric, target(**arguments))
    if not arguments:
        return cast(Metric, target)
    bound = update_wrapper(partial(target, **arguments), target)
    for name in ("of_counts", "curve", "limits", "square", "chance"):
        if function := getattr(target, name, None):
            taken = arguments.keys() if takes_any_keyword(function) else arguments.keys() & named_parameters(function)
            setattr(bound, name, partial(function, **{key: arguments[key] for key in taken}))
    return cast(Metric, bound)
