"""Making an exception's or a warning's text fit to store: with no secret, absolute path or value of the user's data."""

import re
from dataclasses import dataclass

from fairbench.core.privacy import Redactor
from fairbench.core.registry import BUILT_IN_PACKAGE
from fairbench.data.dataset import Dataset
from fairbench.data.quoted_values import without_quoted_values
from fairbench.methods.outside import Live, Location
from fairbench.methods.specs import Spec, contents, modules_of

_EXCEPTION = re.compile(r"(\w+): ")
_ABOUT_A_FILE = ("FileNotFoundError", "PermissionError", "ConnectionError", "TimeoutError")


@dataclass(frozen=True)
class MessageFilter:
    """What must be taken out of the messages about one dataset's cells."""

    redactor: Redactor
    is_users_data: bool

    @classmethod
    def for_dataset(cls, spec: Spec, redactor: Redactor) -> "MessageFilter":
        is_built_in = all(module.partition(".")[0] in ("fairbench", BUILT_IN_PACKAGE) for module in modules_of(spec))
        return cls(redactor, not is_built_in or any(isinstance(item, Live | Location) for item in contents(spec)))

    def shareable(self, message: str, dataset: Dataset | None) -> str:
        """Filter a message. If the data is not at hand to compare with, only an exception's type is kept."""
        message = self.redactor.shareable(message)
        if not self.is_users_data:
            return message
        if dataset is not None and dataset.blocks is None:
            return _without_quoted_values(message, dataset)
        exception = _EXCEPTION.match(message)
        if exception and exception[1] not in _ABOUT_A_FILE:
            return f"{exception[1]}, whose text is left out since it may quote the data"
        return message


def _without_quoted_values(message: str, dataset: Dataset) -> str:
    exception = _EXCEPTION.match(message)
    name = exception[0] if exception else ""
    return name + without_quoted_values(message.removeprefix(name), dataset)
