"""Checking arguments against a callable's signature and annotations."""

import inspect
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from fairbench.core.errors import InputError, MissingParameter, unknown
from fairbench.core.privacy import Redactor


@cache
def named_parameters(function: Any) -> dict[str, inspect.Parameter]:
    """Return the parameters that can be passed by name."""
    by_name = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {p.name: p for p in _parameters(function) or () if p.kind in by_name}


@cache
def takes_any_keyword(function: Any) -> bool:
    return any(p.kind == p.VAR_KEYWORD for p in _parameters(function) or ())


@cache
def required_after(function: Any, positional: int) -> frozenset[str]:
    """Return the parameters that still need a value after the first `positional` are passed by position."""
    later = list(named_parameters(function).values())
    by_position = [p for p in _parameters(function) or () if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return frozenset(p.name for p in later if p.default is p.empty and p not in by_position[:positional])


def learner_parameters(target: Any) -> tuple[str, ...]:
    """Return the parameters whose value, if it is a bare name, is read as the name of a learner."""
    return ("estimator", *getattr(target, "fairbench_learner_parameters", ()))


def plain_defaults(function: Any) -> dict[str, Any]:
    """List the defaults that JSON can hold, except for secrets and absolute paths."""
    named = named_parameters(function) if isinstance(function, Hashable) and callable(function) else {}
    plain = {name: p.default for name, p in named.items() if isinstance(p.default, str | int | float | None)}
    return {name: value for name, value in plain.items() if Redactor().shareable_values(value, name) == value}


def expects_text(function: Any, name: str) -> bool:
    """Tell whether a parameter's annotation, or else its default, says that it takes text and no number."""
    if not (isinstance(function, Hashable) and callable(function)) or name not in named_parameters(function):
        return False
    if name in _validators(function):
        annotation = _validators(function)[name][0]
        kinds = [annotation, *get_args(annotation)]
        return str in kinds and not any(kind in kinds for kind in (int, float, bool))
    return isinstance(named_parameters(function)[name].default, str)


def check_arguments(
    function: Any,
    arguments: Mapping[str, Any],
    supplied: Collection[str] = (),
    *,
    positional: int = 0,
    offered: Collection[str] = (),
) -> None:
    """Refuse a wrong name, type or value, or a missing argument.

    `supplied` arguments are checked by name only. The first `positional` parameters, and any that are
    `offered`, will be filled by the caller.
    """
    every = _parameters(function)
    named = dict(list(named_parameters(function).items())[positional:])
    if every is not None and not any(p.kind is p.VAR_KEYWORD for p in every):
        for name in (*arguments, *supplied):
            if name not in named:
                raise InputError(unknown("parameter", name, named))
    for name, parameter in named.items():
        if name in arguments:
            _check_value(function, name, arguments[name])
        elif parameter.default is parameter.empty and name not in (*supplied, *offered):
            raise MissingParameter(f"the parameter {name!r} is required")


def check_parameters(estimator: object) -> None:
    """Check an estimator's stored arguments against its constructor's annotations, as a suite's are.

    Call it when fitting. State choices with `Literal`, and ranges with `Annotated[float, Gt(0)]`.

    estimator: an object that keeps each argument of its constructor under the same name.

    >>> class Stump:
    ...     def __init__(self, depth: int = 1):
    ...         self.depth = depth
    >>> fairbench.check_parameters(Stump("deep"))
    Traceback (most recent call last):
    fairbench.core.errors.InputError: depth should be a valid integer, not 'deep'
    """
    kind: Any = type(estimator)
    for name in named_parameters(kind):
        _check_value(kind, name, getattr(estimator, name))


@cache
def _parameters(function: Any) -> list[inspect.Parameter] | None:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # compiled, with no signature to read
        return None


def _check_value(function: Any, name: str, value: Any) -> None:
    if name not in _validators(function):
        return
    from pydantic import ValidationError

    annotation, validator = _validators(function)[name]
    if getattr(value, "shape", None) == ():  # a NumPy scalar
        value = value.item()
    try:
        # Strict, so that "0.05" is no number; but TOML has only lists to give for a tuple or a set.
        validator.validate_python(value, strict=not isinstance(value, list | tuple))
    except ValidationError as error:
        if any(problem["type"] == "is_instance_of" for problem in error.errors()) and isinstance(value, str):
            with suppress(ValidationError):  # nor has it paths or enumerations
                validator.validate_python(value)
                return
        choices = list(_literals(annotation))
        for item in value if isinstance(value, list) else [value]:
            if choices and isinstance(item, str) and item not in choices:
                raise InputError(unknown(name, item, choices)) from None
        wanted = dict.fromkeys(problem["msg"].removeprefix("Input should be ") for problem in error.errors())
        raise InputError(f"{name} should be {' or '.join(wanted)}, not {value!r}") from None


@cache
def _validators(function: Any) -> dict[str, tuple[Any, Any]]:
    """Build a validator for each annotation that pydantic understands. Others are left for the callable to check."""
    from pydantic import PydanticUserError, TypeAdapter  # slow to import, and many workers never need it

    annotated = function.__init__ if inspect.isclass(function) else function
    names = getattr(inspect.unwrap(annotated), "__globals__", {})
    validators = {}
    # One at a time, since a name that was imported only for type checkers spoils its own annotation alone.
    for name, written in getattr(annotated, "__annotations__", {}).items():
        holder = SimpleNamespace(__annotations__={name: written})
        with suppress(NameError, TypeError, AttributeError, SyntaxError, PydanticUserError):
            annotation = get_type_hints(holder, names, include_extras=True)[name]
            validators[name] = annotation, TypeAdapter(annotation)
    return validators


def _literals(annotation: Any) -> Iterator[str]:
    if get_origin(annotation) is Literal:
        yield from (choice for choice in get_args(annotation) if isinstance(choice, str))
    else:
        for inner in get_args(annotation):
            yield from _literals(inner)


def allowed_values(function: Any, name: str) -> str:
    """Describe a parameter's annotation in a few words. Return empty text if it has none that is checked."""
    return _in_words(_validators(function)[name][0]) if name in _validators(function) else ""


def _in_words(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        signs = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
        bounds = [f"{signs[key]} {getattr(b, key)}" for b in inner[1:] for key in signs if hasattr(b, key)]
        return f"{_in_words(inner[0])} {', '.join(bounds)}".strip()
    if origin is Literal:
        return " or ".join(map(repr, inner))
    if origin in (Union, UnionType):
        return " or ".join(map(_in_words, inner))
    if origin in (list, tuple, Sequence):
        return f"a list of {_in_words(inner[0])}"
    return "None" if annotation is type(None) else str(getattr(origin or annotation, "__name__", annotation))
