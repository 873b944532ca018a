"""Finding and reading a suite."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

from fairbench.core.errors import InputError, unknown
from fairbench.core.stand_ins import StandIns

MAX_SUITE_BYTES = 1_000_000
MAX_DEPTH = 50
# A key of many parts takes tomllib quadratic time, so it is looked for beforehand.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*){{{MAX_DEPTH}}}""")


@dataclass(frozen=True)
class Source:
    """A suite's content, and the folder beside which its paths and modules are found."""

    content: Mapping[str, Any]
    folder: Path
    file_name: str = "suite"
    text: str | None = None

    @cached_property
    def stand_ins(self) -> StandIns:
        return StandIns(self.content, self.folder)

    @cached_property
    def shareable_text(self) -> str | None:
        """The file's text, without its secrets and absolute paths."""
        return None if self.text is None else self.stand_ins.in_toml(self.text)

    def stored(self, keep_paths: bool = False) -> list[dict[str, Any]]:
        """Give the suite for a results folder, without its secrets. Give nothing if it holds live objects."""
        if self.text is not None:
            return [{"name": self.file_name, "text": self.stand_ins.in_toml(self.text, keep_paths)}]
        with suppress(TypeError, ValueError):
            if json.loads(json.dumps(self.content, allow_nan=False)) == self.content:
                return [{"name": self.file_name, "content": self.stand_ins.in_content(self.content, "", keep_paths)}]
        return []

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], results_folder: Path) -> "Source":
        """Rebuild the suite that `stored` recorded.

        If its folder is gone, as on another machine, use the working folder.
        """
        try:
            folder = (results_folder.resolve() / stored.get("folder", Path.cwd())).resolve()
            content = tomllib.loads(stored["text"]) if "text" in stored else stored["content"]
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(
                f"the copy of the suite {stored['name']} in {results_folder} is damaged: {error}"
            ) from None
        return cls(content, folder if folder.is_dir() else Path.cwd(), stored["name"], stored.get("text"))


def shipped_suites() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    folder = package / "suites" if (package / "suites").is_dir() else package.parent / "suites"  # a checkout
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_suite(suite: str | Path | Mapping[str, Any] | Source) -> Source:
    """Read a suite from a path, the name of a shipped suite, or a dict with the same keys as a file."""
    if isinstance(suite, Source):
        return suite
    if isinstance(suite, Mapping):
        _check_depth(suite, "the suite")
        return Source(suite, Path.cwd())
    path = Path(suite).expanduser()
    if not path.is_file():
        shipped = shipped_suites()
        if str(suite) not in shipped:
            nearby = [*shipped, *(str(other) for other in path.parent.glob("*.toml"))]
            raise InputError(f"no such file, and {unknown('suite', str(suite), nearby)}")
        path = shipped[str(suite)]
    if path.stat().st_size > MAX_SUITE_BYTES:
        raise InputError(f"{path} is larger than the limit for a suite, {MAX_SUITE_BYTES:,} bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = None if _DEEP_KEY.search(text) else tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {str(error).partition(';')[0]}") from None
    if content is None:
        raise _too_deep(str(path))
    _check_depth(content, str(path))
    return Source(content, path.resolve().parent, path.name, text)


def _check_depth(value: object, name: str, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise _too_deep(name)
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            _check_depth(item, name, depth + 1)


def _too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels")


@contextmanager
def modules_beside(folder: Path) -> Iterator[None]:
    """Make the folder's modules importable, and forget them afterwards: the next suite may have its own."""
    before, wrote_bytecode, search_path = set(sys.modules), sys.dont_write_bytecode, list(sys.path)
    sys.path.append(str(folder))
    # Bytecode is checked by size and whole seconds, so it can outlive a quick edit.
    sys.dont_write_bytecode = True
    invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        # A module may have added folders of its own beside the suite.
        added = {str(folder), *(p for p in sys.path if p not in search_path and Path(p).is_relative_to(folder))}
        sys.path[:] = [place for place in sys.path if place in search_path or place not in added]
        for name in set(sys.modules) - before:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            homes = [f"{place}{os.sep}{name.partition('.')[0]}" for place in added]
            if file and not name.startswith("fairbench") and any(_is_at(file, home) for home in homes):
                del sys.modules[name]


def _is_at(file: str, home: str) -> bool:
    return file == f"{home}.py" or file.startswith(f"{home}{os.sep}")
