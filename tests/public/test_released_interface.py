"""What the last release's docs show keeps working.

tests/stored/interface.json is what `python tests/interface.py` printed then. Take a line out of it only for a break
that CHANGELOG.md names.
"""

import json

import pytest

import interface
from helpers import ROOT

RELEASE = json.loads((ROOT / "tests/stored/interface.json").read_text())
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def breaks(released, now):
    """How a call that was valid could now fail, or mean something else."""
    by_name = {name: (at, kind, default) for at, (name, kind, default) in enumerate(now)}
    for at, (name, kind, default) in enumerate(released):
        if name not in by_name:
            yield f"{name} is gone"
            continue
        new_at, new_kind, new_default = by_name.pop(name)
        if kind in BY_POSITION and (new_at, new_kind) != (at, kind):
            yield f"{name} has moved"
        if default not in ("required", new_default):
            yield f"{name} has another default"
    for name, (_, kind, default) in by_name.items():
        if default == "required" and not kind.startswith("VAR_"):
            yield f"{name} is new and required"


def test_every_released_name_takes_its_released_parameters():
    now = interface.python_names()
    assert not RELEASE["names"].keys() - now.keys()
    assert not [(name, fault) for name, then in RELEASE["names"].items() for fault in breaks(then, now[name])]


def test_every_released_command_flag_and_suite_key_remains():
    assert not set(RELEASE["words"]) - set(interface.words())


@pytest.mark.parametrize(
    ("now", "faults"),
    [
        (lambda a, b=1, c=2: 0, []),
        (lambda a: 0, ["b is gone"]),
        (lambda a, *, b=1: 0, ["b has moved"]),
        (lambda a, b=2: 0, ["b has another default"]),
        (lambda a, b=1, *, c: 0, ["c is new and required"]),
    ],
)
def test_the_guard_sees_each_kind_of_break(now, faults):
    assert list(breaks(interface.parameters(lambda a, b=1: 0), interface.parameters(now))) == faults
