"""`{ env = "NAME" }`: a parameter's value from an environment variable."""

import os
import tomllib
from contextlib import suppress
from typing import Any

from fairbench.core.errors import InputError
from fairbench.core.parameters import expects_text
from fairbench.core.privacy import is_secret_name


def from_environment(variable: object, parameter: str, target: Any) -> Any:
    """Read a variable as the value of one of `target`'s parameters.

    It is text, unless it spells a number, true or false and the parameter does not expect text.
    """
    if not isinstance(variable, str) or not variable:
        raise InputError(f"env should be the name of an environment variable, not {variable!r}")
    if variable not in os.environ:
        raise InputError(f"the environment variable {variable} is not set")
    text = os.environ[variable]
    if not is_secret_name(parameter) and not expects_text(target, parameter):
        with suppress(tomllib.TOMLDecodeError):
            if isinstance(value := tomllib.loads(f"value = {text}")["value"], int | float):
                return value
    return text
