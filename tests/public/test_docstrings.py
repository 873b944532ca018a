"""Every public name says what it is, explains its parameters, has an example that works, and is in docs/api.md."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairbench
from helpers import ROOT

SUBMODULES = ["calls", "counts", "hookspecs", "testing", "validation"]
SUBMODULES += ["kit.columns", "kit.compiling", "kit.download", "kit.estimators", "kit.stream_columns", "kit.streams"]
MODULES = ["fairbench", *(f"fairbench.{name}" for name in SUBMODULES)]
NOT_OURS = {"Array", "Row", "hookimpl", "EXACT_INTEGERS", "UNLISTED"}  # type aliases, pluggy's object, and numbers
PUBLIC = [
    (module, name)
    for module in MODULES
    for name in import_module(module).__all__
    if name not in NOT_OURS and not inspect.ismodule(getattr(import_module(module), name))
]


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    fairbench.run({"seeds": 2, "datasets": "german", "learners": ["logistic", "majority"]}, folder / "results/example")
    return folder


@pytest.mark.filterwarnings("ignore:too few runs")
@pytest.mark.parametrize(("module", "name"), PUBLIC)
def test_the_example_works(module, name, workplace, monkeypatch):
    monkeypatch.chdir(workplace)
    known = {"fairbench": fairbench, "np": np, "pd": pd, "Path": Path, "results": fairbench.load("results/example")}
    known = vars(import_module(module)) | known | {"X": pd.DataFrame({"income": [1.0, 9.0]}), "y": [0, 1]}
    text = getattr(import_module(module), name).__doc__
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, known, name, module, 0))
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


@pytest.mark.parametrize(("module", "name"), PUBLIC)
def test_the_parameters_are_explained_and_the_name_is_listed(module, name):
    thing = getattr(import_module(module), name)
    if inspect.isfunction(thing) or (inspect.isclass(thing) and not issubclass(thing, Exception | str)):
        prose = thing.__doc__.partition(">>>")[0]
        assert [one for one in inspect.signature(thing).parameters if not re.search(rf"\b{one}\b", prose)] == []
    assert re.search(rf"`{name}\b", (ROOT / "docs/api.md").read_text())
