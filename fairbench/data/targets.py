"""The kinds of target: two labels, many classes, or a number.

Each kind has a class that says how its labels and predictions are read, counted and compared.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing, unknown
from fairbench.core.status import TargetKind
from fairbench.counts import LABEL, MAX_CLASSES, Array
from fairbench.data import values
from fairbench.data.groups import is_written_as_missing
from fairbench.data.labels import as_labels, is_fraction

LARGEST_NUMBER = 1e100  # so that sums of squares cannot overflow


@dataclass(frozen=True)
class Target:
    """What a dataset's rows are labelled with. Its defaults suit labels that are classes, numbered from 0.

    classes: for a target of many classes, the name behind each number. Otherwise it is empty.
    """

    kind: ClassVar[TargetKind]
    dtype: ClassVar[type] = LABEL
    in_words: ClassVar[str]
    classes: tuple[str, ...] = ()

    @classmethod
    def read(cls, columns: Mapping[str, pd.Series], favorable: object) -> tuple[Self, list[Array]]:
        """Convert a column of labels, and any of predictions, into what methods get. Messages use their names."""
        raise NotImplementedError

    @property
    def n_classes(self) -> int:
        """The length of a table of counts, along its labels and along its predictions."""
        return len(self.classes)

    def classes_of(self, labels: Array) -> Array:
        """Return the class under which each label or prediction is counted, and by which a split is stratified."""
        return labels

    def as_numbers(self, labels: Array) -> list[Array]:
        """Turn labels or predictions into columns of numbers that can be averaged."""
        return [(labels == number).astype(LABEL) for number in range(self.n_classes)]

    def as_two_labels(self, labels: Array) -> list[Array]:
        """Turn labels into columns of 0 and 1, for the checks on a dataset that can handle only binary labels."""
        return self.as_numbers(labels)

    def losses(self, y_true: Array, y_pred: Array) -> Array:
        """Return how wrong each prediction is."""
        return np.asarray(y_true != y_pred)

    def performance(self, y_true: Array, y_pred: Array, weights: Array | None) -> float:
        """Return the figure that is traded against a gap: accuracy, or R² for a number."""
        return float(np.average(y_true == y_pred, weights=weights))

    def constant_answers(self, labels: Array, weights: Array | None, n_rows: int) -> tuple[Array, Array | None]:
        """Return the predictions and the scores of the best constant answer, for so many rows."""
        return np.full(n_rows, np.bincount(labels, weights).argmax(), LABEL), None

    def check_predictions(self, y_pred: Array) -> None:
        """Raise an error if a method has predicted a class that does not exist."""
        if len(y_pred) and y_pred.max() >= self.n_classes:
            raise ValueError(
                f"it predicted {y_pred.max()}, and the classes are numbered from 0 to {self.n_classes - 1}"
            )

    def places(self, group_codes: Array, y_true: Array, y_pred: Array) -> Array:
        """Find where each row is counted in a flattened table, which is indexed by group, label and prediction."""
        place = group_codes.astype(np.intp)
        for labels in (y_true, y_pred):
            place *= self.n_classes
            place += self.classes_of(labels)
        return np.asarray(place)

    def count(self, places: Array, weights: Array | None, n_groups: int) -> Array:
        """Build the table from the rows' `places`."""
        shape = n_groups, self.n_classes, self.n_classes
        return np.bincount(places, weights, int(np.prod(shape))).reshape(shape).astype(float)


class BinaryTarget(Target):
    """Two classes, of which 1 is the favourable one."""

    kind = "binary"
    in_words = "two labels"

    @classmethod
    def read(cls, columns: Mapping[str, pd.Series], favorable: object) -> tuple[Self, list[Array]]:
        return cls(), as_labels(columns, favorable)

    @property
    def n_classes(self) -> int:
        return 2

    def as_numbers(self, labels: Array) -> list[Array]:
        return [labels]

    def constant_answers(self, labels: Array, weights: Array | None, n_rows: int) -> tuple[Array, Array | None]:
        share = float(np.average(labels, weights=weights))
        return np.full(n_rows, share > 0.5, LABEL), np.full(n_rows, share)


class ClassesTarget(Target):
    """Any number of classes, of which none is the favourable one.

    They are numbered in the order of an ordered categorical's levels; otherwise in numerical or alphabetical order.
    """

    kind = "classes"
    in_words = "many classes"

    @classmethod
    def read(cls, columns: Mapping[str, pd.Series], favorable: object) -> tuple[Self, list[Array]]:
        _refuse_favorable(cls.kind, favorable)
        (first, labels), *others = columns.items()
        levels = {name: values.levels_of(column, name) for name, column in columns.items()}
        names: dict[str, str] = {}
        for name, (_, distinct) in levels.items():
            if fraction := next(filter(is_fraction, distinct), None):
                raise InputError(f'{name} holds numbers such as {fraction}, not classes; set target_kind = "number"')
            if missing := next(filter(is_written_as_missing, map(values.spelling, distinct)), None):
                raise InputError(f"{name} is missing in some rows, where it is {missing!r}; fill or remove those rows")
            names = {values.normalize_label(value): values.spelling(value) for value in reversed(distinct)} | names
        if len(names) > MAX_CLASSES:
            raise InputError(
                f"{' or '.join(columns)} holds {len(names):,} values, and the limit is {MAX_CLASSES} classes; "
                'join some of them, or set target_kind = "number"'
            )
        stated = [values.normalize_label(value) for value in levels[first][1]]
        for name, _ in others:
            if not {*stated} & {*map(values.normalize_label, levels[name][1])}:
                raise InputError(f"{first} and {name} have no class in common: they hold {listing(names.values())}")
        is_ordered = isinstance(labels.dtype, pd.CategoricalDtype) and labels.cat.ordered
        order = list(dict.fromkeys([*(stated if is_ordered else []), *sorted(names, key=_size_or_spelling)]))
        numbers = [
            np.array([order.index(values.normalize_label(value)) for value in distinct], LABEL)[codes]
            for codes, distinct in levels.values()
        ]
        return cls(tuple(names[key] for key in order)), numbers


class NumberTarget(Target):
    """A number. Its table of counts holds only the groups' sizes."""

    kind = "number"
    dtype = float
    in_words = "a number"

    @classmethod
    def read(cls, columns: Mapping[str, pd.Series], favorable: object) -> tuple[Self, list[Array]]:
        _refuse_favorable(cls.kind, favorable)
        found = [values.as_numbers(column, f'with target_kind = "number", {name}') for name, column in columns.items()]
        for name, numbers in zip(columns, found, strict=True):
            if np.abs(numbers).max() > LARGEST_NUMBER:
                raise InputError(f"{name} holds {numbers[np.abs(numbers).argmax()]:g}, which is too large; scale it")
        return cls(), found

    @property
    def n_classes(self) -> int:
        return 1

    def classes_of(self, labels: Array) -> Array:
        return np.zeros(len(labels), LABEL)

    def as_numbers(self, labels: Array) -> list[Array]:
        return [labels]

    def as_two_labels(self, labels: Array) -> list[Array]:
        middle = np.median(labels)
        return [(labels > middle if middle < labels.max() else labels == middle).astype(LABEL)]

    def losses(self, y_true: Array, y_pred: Array) -> Array:
        return np.asarray((y_true - y_pred) ** 2)

    def performance(self, y_true: Array, y_pred: Array, weights: Array | None) -> float:
        spread = np.average(self.losses(y_true, np.average(y_true, weights=weights)), weights=weights)
        return float(1 - np.average(self.losses(y_true, y_pred), weights=weights) / spread) if spread else np.nan

    def constant_answers(self, labels: Array, weights: Array | None, n_rows: int) -> tuple[Array, Array | None]:
        return np.full(n_rows, np.average(labels, weights=weights)), None

    def check_predictions(self, y_pred: Array) -> None:
        if len(y_pred) and np.abs(y_pred).max() > LARGEST_NUMBER:
            raise ValueError(f"it predicted {np.abs(y_pred).max():g}, which is too large to score")


BINARY = BinaryTarget()
_TARGETS = {kind.kind: kind for kind in (BinaryTarget, ClassesTarget, NumberTarget)}


def target_class(kind: Any) -> type[Target]:
    if not isinstance(kind, str) or kind not in _TARGETS:
        raise InputError(unknown("target_kind", kind, _TARGETS))
    return _TARGETS[kind]


def kinds_in_words(kinds: Sequence[str]) -> str:
    """Write kinds of target as in "two labels or a number"."""
    return " or ".join(target.in_words for kind, target in _TARGETS.items() if kind in kinds) or "no kind of target"


def _refuse_favorable(kind: str, favorable: object) -> None:
    if favorable is not None:
        raise InputError(f'with target_kind = "{kind}", no value is the favourable one; leave out one of the two')


def _size_or_spelling(key: str) -> tuple[bool, Any]:
    is_number = key.removeprefix("-").isdecimal()
    return not is_number, int(key) if is_number else key
