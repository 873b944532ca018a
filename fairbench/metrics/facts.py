"""What a method and a protocol say of one cell, beside its predictions. These facts are stored with its outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fairbench.core.notes.cells import Caveat
from fairbench.core.notes.procedure import Step
from fairbench.core.status import ReadsGroup


@dataclass(frozen=True)
class Trial:
    """One setting that tuning tried, with its figures on the validation rows."""

    setting: Mapping[str, Any]
    accuracy: float
    value: float
    """That of the metric which it is tuned for."""
    failure: str | None = None
    """The type of the exception, if the setting could not be fitted. Both figures are then NaN."""


@dataclass(frozen=True)
class MethodFacts:
    """What the fitted parts say of themselves."""

    fairness_aware: bool = False
    reads_group: ReadsGroup = ReadsGroup.NO
    caveats: tuple[Caveat, ...] = ()
    empty_selection: bool = False
    tuned: Mapping[str, Any] | None = None
    """The setting that tuning chose."""
    trials: tuple[Trial, ...] = ()


@dataclass(frozen=True)
class ProtocolFacts:
    """What the protocol did and found."""

    procedure: tuple[Step, ...] = ()
    n_train: int | None = None
    n_available: int | None = None
    """The rows that the training rows were drawn from."""
    shuffled: bool | None = None
    """Whether a stream's rows were shuffled. None for any other protocol."""
    tests_the_future: bool = False
    """Whether the rows are dated, and every test row is later than every training row."""
    trains_on_later_rows: bool = False
    checkpoint_seconds: float | None = None
    """The time of the fits that only the checkpoints of a stream of features needed."""
    reads_group_checked: Literal["yes", "no", "unknown"] | None = None
    """Whether the method reads the group, as the standard benchmark found by changing the groups of the test rows."""
    fifths: list[Any] | None = None
    """On the benchmark's streams: counts by fifth of the stream, side of the gap, label and prediction."""
