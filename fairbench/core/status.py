"""The choices that the tables store as words: how a cell ended, its kind of protocol, and so on."""

from enum import StrEnum
from typing import Literal, get_args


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


class ReadsGroup(StrEnum):
    """How a method uses a person's group when it predicts, from the least to the most."""

    NO = "no"
    AS_A_FEATURE = "as a feature"
    DECIDES_BY_IT = "decides by it"


class GapBetween(StrEnum):
    """Which two rates a gap compared."""

    PRIVILEGED_AND_REST = "privileged and rest"
    PRIVILEGED_AND_FARTHEST = "privileged and farthest"
    """Of all the rest together, and of each group that is large enough, whichever gives the widest gap."""
    HIGHEST_AND_LOWEST = "highest and lowest"


TargetKind = Literal["binary", "classes", "number"]
TARGET_KINDS: tuple[TargetKind, ...] = get_args(TargetKind)
