"""Importing and compiling what a method needs, before its time is measured."""

from functools import partial
from typing import Any

from fairbench.adapters.description import (
    adapter_for,
)
from fairbench.core.parameters import named_parameters
from fairbench.core.registry import import_object
from fairbench.methods.building import plain_arguments, target_of
from fairbench.methods.specs import Reference, Spec, contents
from fairbench.methods.targets import for_the_target


def warm_ups(specs: Any, n_rows: int | None = None, kind: str = "binary") -> list[partial[None]]:
    """Import everything that the specs name, and return the warm-up functions that compile it.

    n_rows: the size of the dataset, if it is known. It is offered to the functions beside the specs' parameters.
    kind: the dataset's kind of target, which picks each part's variant.
    """
    calls = []
    for item in contents(specs):
        if isinstance(item, Reference):
            import_object(item.target)
        elif isinstance(item, Spec):
            if item.plugin:
                import_object(f"{item.plugin}:")
            target = for_the_target(target_of(item), kind)
            adapter_for(target).import_backend(target)  # so that these are imported off the clock
            if warm_up := getattr(target, "warm_up", None):
                offered = {"n_rows": n_rows, **item.params}
                named = {name: value for name, value in offered.items() if name in named_parameters(warm_up)}
                calls.append(partial(warm_up, **plain_arguments(named)))
    return calls
