"""Checking an entry's parameters against the thing that it names, before anything runs."""

import inspect
from collections.abc import Mapping
from typing import Any

from fairbench.adapters.description import SEED_NAMES, describe
from fairbench.core.errors import InputError, unknown
from fairbench.core.parameters import check_arguments, named_parameters
from fairbench.methods.building import is_instance
from fairbench.methods.outside import Live, Location, Private
from fairbench.methods.specs import Reference, Spec, contents
from fairbench.suite.schema import place


def check_spec(spec: Spec, kind: str | None, targets: Mapping[str | Live, Any]) -> None:
    """Check a spec's parameters, and those of the specs inside it. `targets` has the object behind each `use`."""
    target = targets[spec.use]
    if target is None:
        return
    if kind == "mitigation" and "estimator" in spec.params:
        raise InputError("a mitigation's estimator comes from `learners`; remove it here")
    named = named_parameters(target) if callable(target) else None
    if kind == "mitigation" and named and "estimator" not in named:
        raise InputError(f"a mitigation gets its learner as `estimator`, and {spec.label} has no such parameter")
    if kind == "metric" and named and "y_true" in named:
        raise InputError(f"a metric is a function of one fairbench.Outcome; wrap {spec.label} in one")
    if is_instance(target) or not callable(target):
        for name in spec.params:
            known = describe(target).parameters(deep=True) if is_instance(target) else {}
            if name not in known:
                raise InputError(unknown("parameter", name, known))
        return
    if kind == "protocol" and any(isinstance(item, Private) for item in contents(spec.params)):
        raise InputError("a protocol's settings are stored with the results, so they cannot be private values")
    values = {key: _as_given(item) for key, item in spec.params.items()}
    unbuilt = (Spec, Live, Reference, Location, Private)
    literal = {k: v for k, v in values.items() if not any(isinstance(item, unbuilt) for item in contents(v))}
    supplied = [*(values.keys() - literal.keys()), *(["estimator"] if kind == "mitigation" else [])]
    takes_outcome = kind == "metric" and not inspect.isclass(target)
    check_arguments(target, literal, supplied, positional=int(takes_outcome), offered=SEED_NAMES)
    for key, inner in spec.params.items():
        if isinstance(inner, Spec):
            with place(key):
                check_spec(inner, None, targets)


def _as_given(value: Any) -> Any:
    """Return what a part will get for a path or a private value."""
    return value.found if isinstance(value, Location) else value.value if isinstance(value, Private) else value
