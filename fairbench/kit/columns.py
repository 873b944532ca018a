"""Facts about columns that many methods need."""

__all__ = ["EXACT_INTEGERS", "comes_from"]

EXACT_INTEGERS = 2**53
"""A float holds every integer up to this one. Beyond it, neighbouring integers are read as equal."""


def comes_from(name: object, column: object) -> bool:
    """Tell whether an input column is one of the dataset's own, or one of its one-hot columns, named `column=level`.

    name: the name of a column that a method was given.
    column: the name of a column of the dataset.

    >>> comes_from("sex=F", "sex"), comes_from("sex", "sex"), comes_from("sexual_orientation", "sex")
    (True, True, False)
    """
    return name == column or str(name).startswith(f"{column}=")
