"""The steps that a protocol took in a cell.

Every caption is made from these steps. Each is worded so that it can follow the word "under".
"""

from collections.abc import Iterable
from dataclasses import dataclass

from fairbench.core.notes.base import Note


@dataclass(frozen=True)
class Step(Note):
    """One thing that a protocol did. The first step of a procedure says how the rows were tested."""


def procedure_in_words(steps: Iterable[Step]) -> str:
    return ", ".join(map(str, steps))


@dataclass(frozen=True)
class RandomHoldout(Step):
    share: float

    def __str__(self) -> str:
        return f"holdout of a random {_percent(self.share)} of the rows"


@dataclass(frozen=True)
class HoldoutByTime(Step):
    share: float

    def __str__(self) -> str:
        return f"holdout of the last {_percent(self.share)} of the rows"


@dataclass(frozen=True)
class GivenSplit(Step):
    def __str__(self) -> str:
        return "the dataset's own split into training and test rows"


@dataclass(frozen=True)
class UnrecordedHoldout(Step):
    """A holdout whose stored results do not say whether the split was random or the dataset's own."""

    share: float

    def __str__(self) -> str:
        return f"holdout of {_percent(self.share)} of the rows"


@dataclass(frozen=True)
class CrossValidation(Step):
    folds: int

    def __str__(self) -> str:
        return f"{self.folds}-fold cross-validation"


@dataclass(frozen=True)
class FoldsByTime(Step):
    folds: int

    def __str__(self) -> str:
        return f"tests on {self.folds} consecutive periods, each after training on the rows before it"


@dataclass(frozen=True)
class PredictThenLearn(Step):
    delay: int = 0

    def __str__(self) -> str:
        late = f", with labels {self.delay:,} row{'' if self.delay == 1 else 's'} late" if self.delay else ""
        return f"prequential evaluation (each row is predicted, then learned){late}"


@dataclass(frozen=True)
class AcrossDomains(Step):
    train: tuple[str, ...]
    test: tuple[str, ...]

    def __str__(self) -> str:
        return f"transfer (training on {', '.join(self.train)}, testing on {', '.join(self.test)})"


@dataclass(frozen=True)
class FeaturesArrive(Step):
    def __str__(self) -> str:
        return "with the features arriving one at a time"


@dataclass(frozen=True)
class FewerTrainingRows(Step):
    size: int | float
    """A number of rows; or, up to 1, a share of those that are not tested."""

    def __str__(self) -> str:
        return f"training on {self.size:.0%} of the rest" if self.size <= 1 else f"training on {self.size:,} rows"


@dataclass(frozen=True)
class LabelNoise(Step):
    chance: float | dict[str, float]
    """That a label is flipped: for every row, or by group."""

    def __str__(self) -> str:
        by_group = self.chance if isinstance(self.chance, dict) else {"the rows": self.chance}
        shares = " and ".join(f"{_percent(chance)} of {group}" for group, chance in by_group.items())
        return f"with the labels of {shares} flipped for learning"


@dataclass(frozen=True)
class GroupNoise(Step):
    chance: float

    def __str__(self) -> str:
        return f"with {_percent(self.chance)} of the groups redrawn for the methods"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
