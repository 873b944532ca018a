"""Refusing to bundle code that holds a key or a password."""

import ast
from collections.abc import Iterator

from fairbench.core.errors import InputError
from fairbench.core.privacy import Redactor, is_secret_name

SHORTEST_KEY = 8


def refuse_secrets(name: str, source: bytes) -> None:
    """Raise an error if a module spells out a secret variable's value, or gives text to a name such as `api_key`."""
    redactor = Redactor.here({})
    lines = source.decode(errors="replace").splitlines()
    found = [number for number, line in enumerate(lines, 1) if redactor.without_secrets(line) != line]
    found += [value.lineno for key, value in _named_values(parsed(name, source)) if _is_secret(key, value)]
    if found:
        raise InputError(
            f"line {min(found)} of {name} seems to hold a secret. Read it from an environment variable and run the "
            "suite again; or, if it may be shared, give --with-secrets"
        )


def parsed(name: str, source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{name} is not valid Python: {error}") from None


def _is_secret(key: object, value: ast.expr) -> bool:
    text = value.value if isinstance(value, ast.Constant) else None
    return is_secret_name(key) and isinstance(text, str) and len(text) >= SHORTEST_KEY


def _named_values(module: ast.Module) -> Iterator[tuple[object, ast.expr]]:
    """Yield what is assigned, passed by keyword, put in a dict or given as a default, each with its name."""
    for node in ast.walk(module):
        match node:
            case ast.Assign(targets=targets, value=value):
                yield from ((_name_of(target), value) for target in targets)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                yield _name_of(target), value
            case ast.keyword(arg=name, value=value):
                yield name, value
            case ast.Dict(keys=keys, values=values):
                yield from zip(map(_name_of, keys), values, strict=True)
            case ast.arguments():
                pairs = [
                    *zip(reversed([*node.posonlyargs, *node.args]), reversed(node.defaults), strict=False),
                    *zip(node.kwonlyargs, node.kw_defaults, strict=True),
                ]
                yield from ((argument.arg, default) for argument, default in pairs if default)


def _name_of(node: ast.expr | None) -> str:
    return "" if node is None else ast.unparse(node).rstrip("'\"]")
