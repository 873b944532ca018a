"""Making someone else's text fit to store: with no secret, absolute path or value of the user's data."""

from dataclasses import dataclass, replace
from typing import TypeVar

from fairbench.core.notes.base import Note
from fairbench.core.notes.cells import Failure, Quotation
from fairbench.core.privacy import Redactor
from fairbench.core.registry import BUILT_IN_PACKAGE
from fairbench.data.dataset import Dataset
from fairbench.data.quoted_values import without_quoted_values
from fairbench.methods.outside import Live, Location
from fairbench.methods.specs import Spec, contents, modules_of

AnyNote = TypeVar("AnyNote", bound=Note)
_QUOTE_NO_DATA = ("", "FileNotFoundError", "PermissionError", "ConnectionError", "TimeoutError", "DownloadError")
"""The exceptions whose messages cannot quote the data: fairbench's own (""), and those about a file or a download."""


@dataclass(frozen=True)
class MessageFilter:
    """What must be taken out of the notes on one dataset's cells."""

    redactor: Redactor
    is_users_data: bool

    @classmethod
    def for_dataset(cls, spec: Spec, redactor: Redactor) -> "MessageFilter":
        is_built_in = all(module.partition(".")[0] in ("fairbench", BUILT_IN_PACKAGE) for module in modules_of(spec))
        return cls(redactor, not is_built_in or any(isinstance(item, Live | Location) for item in contents(spec)))

    def shareable(self, note: AnyNote, dataset: Dataset | None) -> AnyNote:
        """Remove what is private from a note. With no dataset to compare with, only an exception's type is kept."""
        if not isinstance(note, Quotation):
            return note
        text = self.redactor.shareable(note.text)
        if self.is_users_data and dataset is not None and dataset.blocks is None:
            text = without_quoted_values(text, dataset)
        elif self.is_users_data and isinstance(note, Failure) and note.exception not in _QUOTE_NO_DATA:
            return replace(note, text="", is_withheld=True)
        return replace(note, text=text)
