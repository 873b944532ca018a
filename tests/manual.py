"""Run the examples of one page of the manual, as a reader would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from fairbench.api import plan
from helpers import ROOT, without_an_index

BLOCK = re.compile(r"^```(python|toml|sh|bash|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(\d+e-\d+|\d*\.\d+)")


def blocks(page):
    return BLOCK.findall(page.read_text())


def is_same_line(shown, printed):
    """Say whether two lines agree, apart from spacing and the last digits, which vary between machines."""
    ours, theirs = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    if ours[::2] != theirs[::2]:
        return False
    pairs = [(float(a), float(b)) for a, b in zip(ours[1::2], theirs[1::2], strict=True)]
    return all(abs(a - b) <= max(0.002, 0.01 * a) for a, b in pairs)


def first_difference(shown, printed):
    """Describe where the printed text departs from the shown, in which `...` stands for any lines."""
    remaining = [line for line in printed.splitlines() if line.strip()]
    may_skip = False
    for line in filter(str.strip, shown.splitlines()):
        if line == "...":
            may_skip = True
            continue
        candidates = remaining if may_skip else remaining[:1]
        place = next((place for place, other in enumerate(candidates) if is_same_line(line, other)), None)
        if place is None:
            return f"not printed: {line}"
        remaining, may_skip = remaining[place + 1 :], False
    return f"not shown: {remaining[0]}" if remaining and not may_skip else None


class Reader:
    """Someone who follows a page from its top, in an empty folder."""

    def __init__(self, folder):
        self.folder = folder
        self.program = ""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = os.environ | {"PATH": path, "PYTHONPATH": str(folder), "COLUMNS": "100"}

    def follow(self, page):
        for language, code in blocks(page):
            if language == "console":
                self.compare_output(page, code)
            elif language == "sh":
                self.shell(code)
            elif language == "bash":
                self.install(code)
            else:
                self.save(language, code)
        subprocess.run([sys.executable, "-c", self.program], check=True, cwd=self.folder, env=self.variables)

    def shell(self, code, folder=None, variables=None):
        done = subprocess.run(
            ["bash", "-e", "-c", code],
            cwd=folder or self.folder,
            env=variables or self.variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, code + done.stdout + done.stderr
        return done.stdout

    def save(self, language, code):
        """Save a block that opens with a file's name. Other Python is run at the end, as one program."""
        named = re.match(r"# (\w+\.\w+)\n", code)
        file = self.folder / (named[1] if named else f"example.{language}")
        file.write_text(code[named.end() :] if named else code)
        if "@fairbench.hookimpl" in code:  # what pip would record for a package with this module
            (info := self.folder / f"{file.stem}-0.1.dist-info").mkdir()
            (info / "METADATA").write_text(f"Name: {file.stem}\nVersion: 0.1\n")
            (info / "entry_points.txt").write_text(f"[fairbench]\n{file.stem} = {file.stem}\n")
        if language == "toml":
            assert plan(file).cells
        elif not named:
            self.program += code

    def install(self, code):
        """Run a block that installs something, in a copy of the checkout and a new environment."""
        clone = self.folder / "clone"
        for name in ("fairbench", "plugins", "suites"):
            shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, clone)
        as_in_the_readme = next(code for language, code in blocks(ROOT / "README.md") if language == "bash")
        steps = code if code == as_in_the_readme else as_in_the_readme + code
        # The borrowed pytest has no script in the new environment.
        script = f'pytest() {{ python -m pytest "$@"; }}\n{steps}.venv/bin/fairbench --version'
        self.shell(script, clone, without_an_index(self.folder))

    def compare_output(self, page, block):
        command, _, shown = block.removeprefix("$ ").partition("\n")
        printed = self.shell(f"{command} || [ $? = 1 ]")  # 1 says that a cell failed, which a page may show
        assert printed, f"`{command}` printed nothing"
        if os.environ.get("FAIRBENCH_UPDATE_DOCS") and "..." not in shown.splitlines():
            page.write_text(page.read_text().replace(f"console\n{block}```", f"console\n$ {command}\n{printed}```"))
        else:
            assert first_difference(shown, printed) is None, f"$ {command}\n{printed}"
