"""The package that `fairbench new-plugin` writes."""

import keyword
import re
import sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from fairbench.core.errors import InputError
from fairbench.core.registry import Registry

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "suite.toml": "suite.toml",
    "standard.toml": "standard.toml",
    "plugin.py": "src/$module/__init__.py",
    "learner.py": "src/$module/learner.py",
    "test_plugin.py": "tests/test_plugin.py",
}


def write_plugin(name: str) -> Path:
    """Write the package into a new folder. `name` may be a path, whose last part names the package."""
    folder = Path(name)
    module = folder.name.lower().replace("-", "_")
    if not re.fullmatch(r"[A-Za-z]([\w-]*[A-Za-z0-9])?", folder.name, re.ASCII) or keyword.iskeyword(module):
        raise InputError(f"{folder.name!r} cannot name a package: use letters, digits and dashes, as in my-fair-tree")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists already")
    installed = (spec := find_spec(module)) is not None and spec.origin is not None
    if installed or module in sys.stdlib_module_names or any(e.name == folder.name for e in Registry().entries):
        raise InputError(f"the name {folder.name!r} is taken by an installed module or plugin; choose another")
    values = {"name": folder.name, "module": module}
    for template, target in _FILES.items():
        path = folder / Template(target).substitute(values)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template((files(__name__) / f"{template}.in").read_text("utf-8")).substitute(values), "utf-8")
    return folder
