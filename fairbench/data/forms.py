"""The input forms that a part can ask for. Each name stands for one preset `Form`."""

from dataclasses import dataclass, replace
from typing import Literal

from fairbench.core.errors import InputError, unknown

FormName = Literal["frame", "codes", "numbers", "non-negative", "lossless", "sparse"]
MAX_ONE_HOT_LEVELS = 100
"""So that an identifier cannot exhaust memory."""


@dataclass(frozen=True)
class Form:
    """How rows are encoded for a part."""

    categories: Literal["unchanged", "codes", "one-hot"]
    missing_numbers: Literal["kept", "filled", "filled and flagged"]
    numbers: Literal["unchanged", "standardised", "non-negative"] = "unchanged"
    container: Literal["frame", "sparse"] = "frame"
    most_levels: int | None = None
    """Only so many levels of a column, the commonest, get one-hot columns."""

    @property
    def is_encoded(self) -> bool:
        return self.categories != "unchanged"

    @property
    def has_lossy_version(self) -> bool:
        """Whether it is a lossless encoding, which a library's wrapper may not let through."""
        return self.is_encoded and self.missing_numbers != "filled"

    def is_lossy_version_of(self, other: "Form") -> bool:
        """Tell whether it holds the same values as `other`, wherever no number is missing and no level is rare."""
        most_levels = MAX_ONE_HOT_LEVELS if other.categories == "one-hot" else None
        lossy = replace(other, missing_numbers="filled", container="frame", most_levels=most_levels)
        return other.has_lossy_version and self == lossy


FORMS: dict[FormName, Form] = {
    "frame": Form("unchanged", "kept"),
    "codes": Form("codes", "filled"),
    "lossless": Form("codes", "kept"),
    "numbers": Form("one-hot", "filled", "standardised", most_levels=MAX_ONE_HOT_LEVELS),
    "non-negative": Form("one-hot", "filled", "non-negative", most_levels=MAX_ONE_HOT_LEVELS),
    "sparse": Form("one-hot", "filled and flagged", "standardised", "sparse"),
}


def form_named(name: FormName) -> Form:
    if name not in FORMS:
        raise InputError(unknown("input form", name, FORMS))
    return FORMS[name]
