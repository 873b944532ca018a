"""Parameters that give each class a weight. A method's labels are always 1 for favourable, whatever the data writes."""

from collections.abc import Callable, Mapping
from typing import Any

from fairbench.core.errors import InputError

_FROM_WEIGHTS: dict[str, Callable[[Any, Any], Any]] = {
    "class_weight": lambda unfavorable, favorable: {0: unfavorable, 1: favorable},
    "sampling_strategy": lambda unfavorable, favorable: {0: unfavorable, 1: favorable},
    "class_weights": lambda unfavorable, favorable: [unfavorable, favorable],
    "class_prior": lambda unfavorable, favorable: [unfavorable, favorable],
    "priors": lambda unfavorable, favorable: [unfavorable, favorable],
    "scale_pos_weight": lambda unfavorable, favorable: favorable / unfavorable,
}
"""How each such parameter of the libraries that we know is written."""


def with_our_labels(parameters: Mapping[str, Any], swaps_labels: bool) -> dict[str, Any]:
    """Translate tables such as `{ favorable = 1, unfavorable = 8 }` into what each parameter takes.

    A value that goes by the labels 0 and 1 is refused if the data `swaps_labels`, since it could mean either class.
    """
    translated = dict(parameters)
    for name in parameters.keys() & _FROM_WEIGHTS.keys():
        value = parameters[name]
        if isinstance(value, Mapping) and value.keys() == {"favorable", "unfavorable"}:
            translated[name] = _FROM_WEIGHTS[name](value["unfavorable"], value["favorable"])
        elif _tells_classes_apart(name, value) and (swaps_labels or _names_other_labels(value)):
            raise InputError(
                f"{name} goes by the labels, and a method is given 1 for the favourable one, whatever the data writes; "
                f"say which class is meant, as in {name} = {{ favorable = 1, unfavorable = 8 }}"
            )
    return translated


def label_settings_of(own: Mapping[str, Any], stated: Mapping[str, Any], swaps_labels: bool) -> dict[str, Any]:
    """Translate an estimator object's `own` parameters likewise, except those that the suite has `stated`."""
    weights = {name: own[name] for name in (own.keys() & _FROM_WEIGHTS.keys()) - stated.keys()}
    return {name: value for name, value in with_our_labels(weights, swaps_labels).items() if value is not own[name]}


def _tells_classes_apart(name: str, value: Any) -> bool:
    if name == "scale_pos_weight":
        return isinstance(value, int | float) and value != 1
    if isinstance(value, Mapping):
        return len(value) == 1 or len(set(value.values())) > 1
    return hasattr(value, "__len__") and not isinstance(value, str) and len(set(value)) > 1


def _names_other_labels(value: Any) -> bool:
    return isinstance(value, Mapping) and not value.keys() <= {0, 1}
