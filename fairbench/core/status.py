"""The words that the cells table uses for how a cell ended, and for its kind of protocol."""

from enum import StrEnum


class Status(StrEnum):
    """How a cell ended. Each member equals its text in the `status` column.

    >>> bool((results.cells.status == fairbench.Status.OK).all())
    True
    """

    OK = "ok"
    SKIPPED = "skipped"
    ERROR = "error"
    TIMEOUT = "timeout"
    CRASHED = "crashed"


FAILURES = (Status.ERROR, Status.TIMEOUT, Status.CRASHED)


class Kind(StrEnum):
    """What a protocol shows a method: all its training rows, one row after another, or one feature after another."""

    BATCH = "batch"
    ROW_STREAM = "row-stream"
    FEATURE_STREAM = "feature-stream"


REFUSED = "refused by the benchmark: "
"""It opens the message of a skipped cell in which a method broke a rule of the standard benchmark."""
