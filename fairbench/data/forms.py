"""The input forms that a part can ask for. Each name stands for one preset `Form`."""

from dataclasses import dataclass, replace
from typing import Literal

from fairbench.core.errors import InputError, unknown

FormName = Literal["frame", "categories", "codes", "numbers", "non-negative", "lossless", "sparse"]


@dataclass(frozen=True)
class Form:
    """How rows are encoded for a part."""

    categories: Literal["unchanged", "native", "codes", "one-hot"]
    missing_numbers: Literal["kept", "filled and flagged"]
    numbers: Literal["unchanged", "standardised", "non-negative"] = "unchanged"
    container: Literal["frame", "sparse"] = "frame"

    @property
    def is_encoded(self) -> bool:
        return self.categories != "unchanged"

    @property
    def is_plain(self) -> bool:
        """Whether every library's wrappers accept this form: the unencoded frame, or dense numbers with no NaN."""
        return not self.is_encoded or (self.missing_numbers != "kept" and self.container == "frame")

    def is_plain_version_of(self, other: "Form") -> bool:
        """Tell whether it is `other` made dense, and with missing numbers filled and flagged."""
        return not other.is_plain and self == replace(other, missing_numbers="filled and flagged", container="frame")


FORMS: dict[FormName, Form] = {
    "frame": Form("unchanged", "kept"),
    "categories": Form("native", "kept"),
    "codes": Form("codes", "filled and flagged"),
    "lossless": Form("codes", "kept"),
    "numbers": Form("one-hot", "filled and flagged", "standardised"),
    "non-negative": Form("one-hot", "filled and flagged", "non-negative"),
    "sparse": Form("one-hot", "filled and flagged", "standardised", "sparse"),
}


def form_named(name: FormName) -> Form:
    if name not in FORMS:
        raise InputError(unknown("input form", name, FORMS))
    return FORMS[name]
