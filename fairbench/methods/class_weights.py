"""Parameters that give each class a weight. A method's labels are always 1 for favourable, whatever the data writes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fairbench.core.errors import InputError, unknown
from fairbench.data.values import normalize_label
from fairbench.methods.outside import Live

_FROM_WEIGHTS: dict[str, Callable[[Any, Any], Any]] = {
    "class_weight": lambda unfavorable, favorable: {0: unfavorable, 1: favorable},
    "sampling_strategy": lambda unfavorable, favorable: {0: unfavorable, 1: favorable},
    "desired_dist": lambda unfavorable, favorable: {0: unfavorable, 1: favorable},
    "class_weights": lambda unfavorable, favorable: [unfavorable, favorable],
    "class_prior": lambda unfavorable, favorable: [unfavorable, favorable],
    "priors": lambda unfavorable, favorable: [unfavorable, favorable],
    "scale_pos_weight": lambda unfavorable, favorable: favorable / unfavorable,
    "weight_pos": lambda unfavorable, favorable: favorable / unfavorable,
}
"""How each such parameter of the libraries that we know is written."""
_GRIDS = ("param_grid", "param_distributions")


def with_our_labels(parameters: Mapping[str, Any], swaps_labels: bool, classes: Sequence[str] = ()) -> dict[str, Any]:
    """Translate tables such as `{ favorable = 1, unfavorable = 8 }` into what each parameter takes.

    A value that goes by the labels 0 and 1 is refused if the data `swaps_labels`, since it could mean either class.
    With many `classes`, a table goes by their names.
    """
    if classes:
        return {name: _by_class_number(name, value, classes) for name, value in parameters.items()}
    return {name: _translated(name, value, swaps_labels) for name, value in parameters.items()}


def _by_class_number(name: str, value: Any, classes: Sequence[str]) -> Any:
    if name in _GRIDS and _sets_weights(value):
        raise InputError(f"{name} cannot set class weights for many classes; use the entry's own `tune` or `grid`")
    if name not in _FROM_WEIGHTS or not isinstance(value, Mapping):
        return value
    numbers = {normalize_label(label): number for number, label in enumerate(classes)}
    for label in value:
        if normalize_label(label) not in numbers:
            raise InputError(f"{name}: " + unknown("class", str(label), classes))
    by_number = {numbers[normalize_label(label)]: weight for label, weight in value.items()}
    is_a_list = isinstance(_FROM_WEIGHTS[name](1, 1), list)
    return [by_number.get(number, 1) for number in range(len(classes))] if is_a_list else by_number


def _translated(name: str, value: Any, swaps_labels: bool) -> Any:
    if name in _GRIDS and _sets_weights(value):
        if isinstance(value, list):
            return [_translated(name, grid, swaps_labels) for grid in value]
        return {
            key: [_translated(key.rpartition("__")[2], one, swaps_labels) for one in values]
            if isinstance(values, list | tuple)
            else values
            for key, values in value.items()
        }
    if name not in _FROM_WEIGHTS:
        return value
    if isinstance(value, Live):  # such as a NumPy array
        value = value.thaw()
    if isinstance(value, Mapping) and value.keys() == {"favorable", "unfavorable"}:
        if name.endswith(("pos_weight", "weight_pos")) and not value["unfavorable"]:
            raise InputError(f"{name} is a ratio, so its unfavorable weight cannot be 0")
        return _FROM_WEIGHTS[name](value["unfavorable"], value["favorable"])
    if isinstance(value, Mapping) and value.keys() & {"0", "1"}:  # TOML's keys are always text
        value = {int(label) if label in ("0", "1") else label: weight for label, weight in value.items()}
    if _tells_classes_apart(name, value) and (swaps_labels or _names_other_labels(value)):
        raise InputError(
            f"{name} goes by the labels, and a method is given 1 for the favourable one, whatever the data writes; "
            f"say which class is meant, as in {name} = {{ favorable = 1, unfavorable = 8 }}"
        )
    return value


def _sets_weights(grid: Any) -> bool:
    if isinstance(grid, list):
        return any(map(_sets_weights, grid))
    return isinstance(grid, Mapping) and any(str(key).rpartition("__")[2] in _FROM_WEIGHTS for key in grid)


def label_settings_of(
    own: Mapping[str, Any], stated: Mapping[str, Any], swaps_labels: bool, classes: Sequence[str] = ()
) -> dict[str, Any]:
    """Translate an estimator object's `own` parameters likewise, except those that the suite has `stated`."""
    translated = with_our_labels(
        {name: value for name, value in own.items() if name not in stated}, swaps_labels, classes
    )
    return {name: value for name, value in translated.items() if value is not own[name]}


def _tells_classes_apart(name: str, value: Any) -> bool:
    if name in ("scale_pos_weight", "weight_pos"):
        return isinstance(value, int | float) and value != 1
    if isinstance(value, Mapping):
        return len(value) == 1 or len(set(value.values())) > 1
    return hasattr(value, "__len__") and not isinstance(value, str) and len(set(value)) > 1


def _names_other_labels(value: Any) -> bool:
    return isinstance(value, Mapping) and not value.keys() <= {0, 1}
