"""The type of all notes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """A fact. A subclass is a frozen dataclass of plain values, whose `__str__` says it in words."""

    @classmethod
    def kind(cls) -> str:
        """Return the name under which it is stored, such as "empty-selection". Renaming a class changes the format."""
        return re.sub(r"(?<=.)(?=[A-Z])", "-", cls.__name__).lower()


def in_words(notes: Iterable[Note]) -> str | None:
    """Join some notes into one text. Return None if there are none."""
    return "; ".join(dict.fromkeys(map(str, notes))) or None
