"""Keeping secrets and this machine's paths out of what is stored and shared."""

import hmac
import json
import os
import re
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, quote_plus

SECRET_ENDINGS = "api[_-]?key|token|secret|password"
SHORTEST_SECRET = 4
"""A shorter value is not looked for in text, where it would match by chance."""

_HOME_ROOTS = ("home", "Users")  # they mark a path even on a machine that lacks them
_PART = r"""[^\s"'`,;:()\[\]<>]"""
_PATH = re.compile(
    r"""(?<=["'])/[^/"'\n]+/[^"'\n]+(?=["'])"""  # in quotes, where it may hold anything
    rf"""|(?:file://|(?<=:///)|(?<![\w./~$)\]}}-]))/[\w.-]+/"""
    # A folder's name may hold a few spaces, commas and brackets, if a slash follows with no space before it.
    r"""(?:[^\s/"'`;:=<>]++(?: (?![(\[]/)[^\s/"'`;:=<>]++){0,3}/)*"""
    rf"""{_PART}*(?<!\.)"""
)


def is_secret_name(name: object) -> bool:
    """Tell whether a parameter or variable with this name holds a secret."""
    return bool(re.search(f"({SECRET_ENDINGS})$", str(name), re.IGNORECASE))


def is_absolute_path(text: str) -> bool:
    """Tell whether text is a path from the root of a disk, and not a pattern or the path of a web address."""
    top = text.split("/")[1] if text.startswith("/") else ""
    return bool(top.strip(".")) and (top in _HOME_ROOTS or os.path.isdir(f"/{top}"))  # noqa: PTH112


def last_part(path: str) -> str:
    """Shorten a path to its last part, except for a home folder, whose last part would reveal its owner's name."""
    parts = PurePosixPath(path).parts
    return "~" if path == os.environ.get("HOME") or (len(parts) == 3 and parts[1] in _HOME_ROOTS) else parts[-1]


@dataclass(frozen=True)
class Redactor:
    """Takes known secrets, and any absolute path, out of text."""

    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What to show in place of each secret."""
    folders: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What to show in place of some folders."""

    @classmethod
    def here(cls, secrets: Mapping[str, str], paths: Iterable[str | Path] = ()) -> "Redactor":
        """Make a redactor that also knows this process's secret environment variables and its data folders.

        paths: paths that the text is likely to quote. The end of a path with spaces can be found only if it is known.
        """
        variables = {
            value: f"${name}" for name, value in os.environ.items() if is_secret_name(name) and len(value) >= 8
        }
        folders = {str(Path("~/.cache").expanduser()): "~/.cache"}
        for name in ("XDG_CACHE_HOME", "FAIRBENCH_DATA"):
            folders |= {value: f"${name}" for value in os.environ.get(name, "").split(os.pathsep) if len(value) > 1}
        for path in map(Path, (*paths, Path.cwd(), Path("~").expanduser())):
            spaced = (str(one) for one in (path, *path.parents) if " " in str(one) and one.is_absolute())
            folders |= {one: re.sub(r"\s", "_", one) for one in spaced}
        known = {value: shown for value, shown in (variables | dict(secrets)).items() if len(value) >= SHORTEST_SECRET}
        return cls(known, {folder: shown for folder, shown in folders.items() if folder.startswith("/")})

    def without_secrets(self, text: str) -> str:
        for value in sorted(self.secrets, key=len, reverse=True):
            for spelling in {
                value,
                repr(value)[1:-1],
                json.dumps(value)[1:-1],
                quote(value),
                quote(value, ""),
                quote_plus(value),
            }:
                text = text.replace(spelling, self.secrets[value])
        return text

    def shareable(self, text: str) -> str:
        """Take out the secrets, and cut each absolute path down to its last part."""
        text = self.without_secrets(text)
        for folder in sorted(self.folders, key=len, reverse=True):
            text = re.sub(rf"(?<![\w.]){re.escape(folder)}(?![\w-])", self.folders[folder].replace("\\", r"\\"), text)
        return _PATH.sub(_shortened, text)

    def shareable_values(self, value: Any, name: object = "") -> Any:
        """Apply `shareable` to all the text inside lists and dicts."""
        if isinstance(value, str | os.PathLike):
            return "…" if is_secret_name(name) and not str(value).startswith("$") else self.shareable(str(value))
        if isinstance(value, Mapping):
            return {self.shareable_values(key): self.shareable_values(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.shareable_values(item, name) for item in value]
        return value


def _shortened(match: re.Match[str]) -> str:
    path = match[0].removeprefix("file://")
    return last_part(path) if is_absolute_path(path) else match[0]


def cache_folder() -> Path:
    """Return the folder in which fairbench keeps downloads and other files of this user's."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "fairbench"


def private_digest(value: Any) -> str:
    """Hash plain values with a key that only this user has, so that nobody else can guess or forge them."""
    return hmac.new(_key(cache_folder() / "key"), json.dumps(value, sort_keys=True).encode(), "sha256").hexdigest()[:16]


@cache
def _key(path: Path) -> bytes:
    """Read the user's key, or create it. If it cannot be saved, the next run just cannot reuse what it signed."""
    key = secrets.token_bytes(32)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(key)
    with suppress(OSError):
        key = path.read_bytes() or key
    return key
