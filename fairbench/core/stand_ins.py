"""The placeholders that are stored and shown instead of a suite's secrets and absolute paths."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from fairbench.core.privacy import SECRET_ENDINGS, Redactor, is_absolute_path, is_secret_name, last_part

_TOML_TEXT = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*\''''
_TOML_TOKEN = re.compile(
    rf"(?P<comment>#[^\n]*)|(?P<key>{_TOML_TEXT}|[\w-]++)(?=[ \t]*=)|(?P<text>{_TOML_TEXT})|[\w-]++|[{{}}]", re.DOTALL
)
_SECRET_IN_A_COMMENT = re.compile(
    rf"""((?:{SECRET_ENDINGS})["']?[ \t]*[=:][ \t]*)("[^"]*"|'[^']*'|\S+)""", re.IGNORECASE
)


class StandIns:
    """One suite's stand-ins: `$NAME` for a secret, and the last part for a path. No two values share one."""

    def __init__(self, content: Mapping[str, Any], folder: Path) -> None:
        self._value_of: dict[str, str] = {}
        texts = list(_named_texts(content))
        self._paths = list(dict.fromkeys(text for _, text in texts if is_absolute_path(text)))
        self._secrets: dict[str, str] = {}
        for key, text in texts:
            if _is_secret(key, text) and text not in self._secrets:
                self._secrets[text] = self._distinct(_variable_for(key), text, "_{}")
        variables = {os.environ[text]: f"${text}" for key, text in texts if key == "env" and text in os.environ}
        # A number would be found by chance in any message.
        hidden = {value: shown for value, shown in variables.items() if not re.fullmatch(r"[\d.e+-]{,7}", value)}
        self.redactor = Redactor.here(hidden | self._secrets, [folder, *self._paths])
        for path in self._paths:  # now, so that they are numbered in the suite's order
            self.shown("", path)

    def shown(self, key: object, text: str) -> str:
        """Return the placeholder for a parameter's text, or the text itself if it holds nothing private."""
        if _is_secret(key, text):
            return self._secrets.get(text, _variable_for(key))
        shown = (
            last_part(self.redactor.without_secrets(text)) if is_absolute_path(text) else self.redactor.shareable(text)
        )
        return text if shown == text else self._distinct(shown, text, " ({})")

    def in_sentence(self, text: str) -> str:
        """Replace the suite's private values by their placeholders in a label or a message."""
        for path in sorted(self._paths, key=len, reverse=True):
            text = text.replace(path, self.shown("", path))
        return self.redactor.shareable(text)

    def in_content(self, value: Any, key: object = "", keep_paths: bool = False) -> Any:
        """Rewrite a suite that was given as a dict. Each secret becomes `{"env": NAME}`."""
        if isinstance(value, Mapping):
            return {
                self.in_content(name, "", keep_paths): self.in_content(item, name, keep_paths)
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [self.in_content(item, key, keep_paths) for item in value]
        if not isinstance(value, str):
            return value
        if _is_secret(key, value):
            return {"env": self.shown(key, value).removeprefix("$")}
        return self.redactor.without_secrets(value) if keep_paths else self.shown(key, value)

    def in_toml(self, text: str, keep_paths: bool = False) -> str:
        """Rewrite a suite file as `in_content` rewrites a dict, keeping its layout and comments."""
        keys = [""]  # the last key of each table that is open

        def rewritten(token: re.Match[str]) -> str:
            if token["comment"]:
                return self.redactor.shareable(_SECRET_IN_A_COMMENT.sub(r'\1"…"', token[0]))
            if token["key"]:
                keys[-1] = token[0].strip("\"'")
            elif token[0] == "{":
                keys.append("")
            elif token[0] == "}":
                keys.pop()
            if token[0][0] not in "\"'":
                return token[0]
            value = tomllib.loads(f"value = {token[0]}")["value"]
            match self.in_content(value, "" if token["key"] else keys[-1], keep_paths):
                case {"env": name}:
                    return f'{{ env = "{name}" }}'
                case shown:
                    return token[0] if shown == value else _as_toml(shown)

        return _TOML_TOKEN.sub(rewritten, text)

    def _distinct(self, shown: str, value: str, suffix: str) -> str:
        numbered = (shown if number == 1 else shown + suffix.format(number) for number in count(1))
        return next(one for one in numbered if self._value_of.setdefault(one, value) == value)


def _is_secret(key: object, text: str) -> bool:
    return bool(text) and is_secret_name(key)


def _variable_for(key: object) -> str:
    return "$" + re.sub(r"\W", "_", str(key)).upper()


def _named_texts(value: Any, key: object = "") -> Iterator[tuple[object, str]]:
    """Yield each string in a suite with its key, including those that an estimator holds under a secret's name."""
    if isinstance(value, str | Path):
        yield key, str(value)
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from _named_texts(name)
            yield from _named_texts(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _named_texts(item, key)
    elif not isinstance(value, type) and (hasattr(value, "fit") or hasattr(value, "learn_one")):
        held = getattr(value, "__dict__", {}).items()
        yield from ((name, item) for name, item in held if isinstance(item, str) and is_secret_name(name))


def _as_toml(text: str) -> str:
    escaped = (f"\\U{ord(c):08x}" if c in '"\\' or not c.isprintable() else c for c in text)
    return f'"{"".join(escaped)}"'
