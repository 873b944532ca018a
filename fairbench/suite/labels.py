"""How an entry's parameters are shown: in its label, and as its grid values."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairbench.methods.outside import Live, Location, Private
from fairbench.methods.specs import Reference, Spec


def grid_values(varied: Mapping[str, Any]) -> dict[str, Any]:
    """Return one point of a grid as plain values. The values of a nested entry's own grid get dotted names."""
    values: dict[str, Any] = {}
    for key, value in varied.items():
        if isinstance(value, Spec) and value.grid:
            values |= {f"{key}.{name}": inner for name, inner in value.grid.items()}
        else:
            values[key] = value if value is None or isinstance(value, str | int | float) else _shown(value)
    return values


def label_with(name: str, params: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(_pairs(params))})" if params else name


def _pairs(params: Mapping[str, Any]) -> Iterator[str]:
    return (f"{key}={_shown(params[key])}" for key in sorted(params, key=str))


def _shown(value: Any) -> str:
    match value:
        case Spec():
            return value.label
        case Live():
            return value.name
        case Reference():
            return value.target
        case Private():
            return value.shown
        case Location():
            return value.written
        case Mapping():
            return f"{{{', '.join(_pairs(value))}}}"
        case list() | tuple():
            return f"[{', '.join(map(_shown, value))}]"
    return str(value)
