"""Offering the options of `from_frame` and `read_table` without writing them out again."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from fairbench import Dataset, InputError

Loader = Callable[..., Dataset]
_ROLES = [
    "target",
    "sensitive",
    "drop",
    "keep",
    "categorical",
    "time",
    "unit",
    "split",
    "weight",
    "admissible",
    "domain",
]


def keywords(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return a function's keyword-only parameters."""
    parameters = inspect.signature(function).parameters
    return {name: p for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}


def with_options(options: Mapping[str, inspect.Parameter]) -> Callable[[Loader], Loader]:
    """Show these in place of a loader's `**options`, so that a suite is checked against them before a run."""

    def decorate(loader: Loader) -> Loader:
        signature = inspect.signature(loader)
        own = {name: p for name, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
        parameters = own | {name: p for name, p in options.items() if name not in own}
        signature = signature.replace(parameters=list(parameters.values()))

        @wraps(loader)
        def checked(*args: Any, **kwargs: Any) -> Dataset:
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                raise InputError(f"{loader.__name__}: {error}") from None
            return loader(*args, **kwargs)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        checked.__annotations__ = {name: p.annotation for name, p in parameters.items()}
        return checked

    return decorate


def columns(options: Mapping[str, Any], *roles: str) -> list[str]:
    """Return the columns that these options name (by default, that any option names)."""
    given = [options.get(role) or () for role in roles or _ROLES]
    return [name for names in given for name in ([names] if isinstance(names, str) else names)]
