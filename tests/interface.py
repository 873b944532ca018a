"""The public interface as plain values. `python tests/interface.py` prints what the docs show of it."""

import inspect
import json
import pkgutil
import re
from enum import EnumType
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer

import fairbench
from fairbench.cli.commands import app
from fairbench.core.registry import DISTRIBUTION, Registry
from fairbench.suite import schema
from fairbench.suite.benchmark import PROTOCOLS

KIT = [module.name for module in pkgutil.iter_modules(fairbench.kit.__path__)]
MODULES = ["calls", "counts", "hookspecs", "testing", "validation", *(f"kit.{name}" for name in KIT)]
TREES = ["fairbench_plugins.cart.classifiers", "fairbench_plugins.cart.kamiran"]


def parameters(function):
    """Each parameter as [name, kind, default]."""
    if isinstance(function, EnumType):  # its signature is Python's own, and changes between versions
        return []
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)] for p in found]


def with_members(name, thing):
    """A public name, and for a class each public member that fairbench defines."""
    yield name, parameters(thing) if callable(thing) else []
    ours = [base for base in getattr(thing, "__mro__", ()) if base.__module__.startswith("fairbench")]
    members = {member for base in ours for member in vars(base) if not member.startswith("_")}
    for member in sorted(name for name in members if not name.endswith("_request")):  # scikit-learn adds those
        value = inspect.getattr_static(thing, member)
        yield f"{name}.{member}", parameters(value) if inspect.isfunction(value) else []


def python_names():
    found = {}
    for name in fairbench.__all__:
        found.update(with_members(f"fairbench.{name}", getattr(fairbench, name)))
    for module in map(import_module, [*(f"fairbench.{name}" for name in MODULES), *TREES]):
        defined = [name for name, thing in vars(module).items() if getattr(thing, "__module__", "") == module.__name__]
        for name in {*getattr(module, "__all__", ()), *defined}:
            if not name.startswith("_"):
                found.update(with_members(f"{module.__name__}.{name}", getattr(module, name)))
    for entry in Registry().entries:
        if entry.package == DISTRIBUTION:
            found.update(with_members(f"{entry.kind} {entry.name}", entry.load()))
    found.update({f"protocol {name}": parameters(protocol) for name, protocol in PROTOCOLS.items()})
    return dict(sorted(found.items()))


def words():
    """Commands, flags, their choices and suite keys."""
    found = []
    group = typer.main.get_command(app)
    for name, command in {"": group, **group.commands}.items():
        found += [f"fairbench {name} {flag}" for parameter in command.params for flag in parameter.opts]
    for command in app.registered_commands:
        for name, annotation in get_type_hints(command.callback).items():
            choices = get_args(annotation) if get_origin(annotation) is Literal else ()
            found += [f"fairbench {command.callback.__name__}: {name} {choice}" for choice in choices]
    for table in ("Suite", "Cross", "Entry", "Options", "TuneTable", "Published", "PublishedRow"):
        found += [f"{table} key {key}" for key in getattr(schema, table).model_fields]
    return sorted(found)


def as_documented(names, words, root):
    """Keep the names, flags and keys that the user docs show, and those of a built-in's parameters that they show."""
    pages = [root / "README.md", *(path for path in root.glob("docs/*.md") if path.stem != "architecture")]
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", "\n".join(page.read_text() for page in pages), re.DOTALL))
    shown = {*re.findall(r"[\w-]+", code), *re.findall(r"\w+", code)}
    kept = {}
    for name, found in names.items():
        parts = [part for part in re.split("[ .]", name)[1:] if part not in ("classifiers", "kamiran")]
        if " " not in name and shown.issuperset(parts):
            kept[name] = found
        elif " " in name and "." not in name and shown.issuperset(parts):  # a built-in, whose parameters go by name
            kept[name] = [[one, "KEYWORD_ONLY", default] for one, _, default in found if one in shown]
    return kept, [word for word in words if word.split()[-1] in shown]


def as_json(names, words):
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(found)}" for name, found in names.items())
    return f'{{"names": {{\n{lines}\n}},\n"words": {json.dumps(words, indent=2)}}}'


if __name__ == "__main__":
    print(as_json(*as_documented(python_names(), words(), Path(__file__).parents[1])))
