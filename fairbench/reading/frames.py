"""Construction of a dataset from a user's table, given the role of each column."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing, unknown
from fairbench.core.status import TargetKind
from fairbench.counts import LABEL, Array
from fairbench.data import values
from fairbench.data.dataset import Dataset
from fairbench.data.groups import (
    MISSING_GROUP,
    MissingGroup,
    as_groups,
    is_written_as_missing,
    rows_with_groups,
    with_missing_named,
)
from fairbench.data.labels import as_labels, swaps_labels
from fairbench.data.targets import Target, target_class
from fairbench.reading.columns import typed
from fairbench.reading.features import honest_features
from fairbench.reading.numbers import Notation
from fairbench.reading.raw_table import RawTable
from fairbench.reading.times import time_order, with_ties_unsorted

Value = str | bool | int | float
_MANY_GROUPS = 10
RARE_CLASS = 10


def from_frame(
    frame: pd.DataFrame,
    *,
    target: str,
    sensitive: str | Sequence[str],
    favorable: Value | Sequence[Value] | None = None,
    privileged: Value | Sequence[Value] | Mapping[str, Value] | None = None,
    cutoffs: Mapping[str, float | Sequence[float]] | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    time: str | None = None,
    time_format: str | None = None,
    unit: str | None = None,
    split: str | None = None,
    test_value: Value | None = None,
    weight: str | None = None,
    admissible: str | Sequence[str] | None = None,
    domain: str | None = None,
    missing_group: MissingGroup | None = None,
    target_kind: TargetKind = "binary",
) -> Dataset:
    """Make a dataset from one table.

    Columns given as target, drop, time, unit, split, weight or domain are not features. Nor are identifiers, and a
    column that gives the target away is refused.

    frame: the table.
    target, favorable: the labels, and which is favourable (1 by default; a list for several).
    sensitive, privileged: the group columns, and the first one's privileged group or `{column: group}`.
    cutoffs: `{"age": 25}` makes the groups "25 or under" and "over 25"; a list makes more. As privileged
        groups, "low" and "high" stand for the first and the last. The feature stays numeric. A numeric target
        takes one cut-off, and `favorable` is then "low" or "high".
    keep: columns that are features although they look like identifiers, or give the target away.
    categorical: numeric columns that are codes.
    time, time_format: a column to order the rows by, and its `strptime` format if that is in doubt.
    unit: rows with the same value here (one person's records) stay on one side of every split.
    split, test_value: a column of "train" and "test", or one in which `test_value` marks the test rows.
    weight: how much each row counts. A row of weight 0 is left out altogether.
    admissible: features through which the group may fairly act, for the methods that ask.
    domain: where each row comes from, such as a state or a year, for the `transfer` protocol.
    missing_group: for rows whose group is empty, or written NA or NULL: "error" (the default), "drop" them, or
        "keep" them as a group of their own.
    target_kind: "binary", "classes" or "number". The last two have no favourable label. With "classes", cut-offs
        on the target make the classes.

    >>> table = pd.DataFrame({"age": [20, 30, 40, 50], "loan": ["no", "yes", "yes", "no"]})
    >>> fairbench.from_frame(table, target="loan", favorable="yes", sensitive="age", cutoffs={"age": 35})
    <Dataset of 4 rows x 1 columns, by 'age'>
    """
    attributes, cutoffs = _names(sensitive), cutoffs or {}
    roles = {"target": target, "time": time, "unit": unit, "split": split, "weight": weight, "domain": domain}
    named = {role: _names(name) for role, name in roles.items()}
    named |= {"sensitive": attributes, "drop": _names(drop), "categorical": _names(categorical), "keep": _names(keep)}
    frame = pd.DataFrame(frame).rename(columns=str)
    _check_names(frame, named, cutoffs)
    if time_format is not None and time is None:
        raise InputError("time_format needs time, the column to order by")
    if test_value is not None and split is None:
        raise InputError("test_value needs split, the column that holds it")

    set_aside = {*roles.values(), *named["drop"]}
    features = [name for name in frame if name not in set_aside]
    for option, names in (("admissible", _names(admissible)), ("keep", named["keep"])):
        for name in names:
            if name not in features:
                raise InputError(f"{option}: " + unknown("feature", name, features))
    needed = list(dict.fromkeys([*features, *attributes, *filter(None, roles.values())]))
    codes = named["unit"] + (named["time"] if time_format else [])
    as_text = named["categorical"] + [name for name in codes if frame[name].dtype.kind == "O"]
    columns = {at: (name, frame[name]) for at, name in enumerate(needed)}
    table = typed(RawTable(columns, values.data_rows(len(frame))), as_text, Notation())
    if weight is not None:
        table = table[values.rows_with_weight(table[weight], f"the weight {weight!r}")]
    has_group, dropped = rows_with_groups({name: table[name] for name in attributes}, missing_group)
    if dropped:
        table = table[has_group]
    for role in ("time", "unit"):
        for name in named[role]:
            _require_filled(table[name], role)

    groups = {
        name: _cut_groups(table[name], cutoffs[name], missing_group)
        if name in cutoffs
        else _groups(table[name], missing_group)
        for name in attributes
    }
    kind, y = _target(table[target], target_kind, favorable, cutoffs.get(target))
    if y.min() == y.max():
        alike = "has one value" if target_kind == "number" else "is in one class"
        raise InputError(f"every row of the target {target!r} {alike}; there is nothing to learn")
    _warn_of_rare_classes(kind.classes, y)
    weights = None if weight is None else values.as_numbers(table[weight], f"the weight {weight!r}", lowest=0)
    test_rows = None if split is None else _test_rows(table[split], test_value)
    if unit is not None and test_rows is not None:
        _require_one_side(table[unit], test_rows)
    features = honest_features(table, features, kind, y, {*named["keep"], *attributes}, named["categorical"])

    order: Any = slice(None)
    if time is not None:
        order = with_ties_unsorted(table[time], time_order(table[time], time_format), kind.as_two_labels(y)[0])
    dataset = Dataset(
        table[features].iloc[order].reset_index(drop=True),
        pd.Categorical.from_codes(y[order], kind.classes, ordered=True) if kind.classes else y[order],
        {name: pd.Series(column[order]) for name, column in groups.items()},
        privileged=_privileged(privileged, groups, cutoffs),
        weights=None if weights is None else weights[order],
        ordered=time is not None,
        units=None if unit is None else pd.factorize(table[unit])[0][order],
        test_rows=None if test_rows is None else test_rows[order],
        domain=None if domain is None else table[domain].array[order],
        hints=None if admissible is None else {"admissible": [name for name in _names(admissible) if name in features]},
        facts={"dropped": {"no group": dropped}} if dropped else None,
        target_kind=target_kind,
    )
    dataset.swaps_labels = target_kind == "binary" and target not in cutoffs and swaps_labels(table[target], y)
    return dataset


def _warn_of_rare_classes(classes: Sequence[str], y: Array) -> None:
    sizes = np.bincount(y) if classes else np.empty(0)
    if rare := [name for name, size in zip(classes, sizes, strict=True) if size < min(RARE_CLASS, len(y) / 100)]:
        warnings.warn(
            f"under {RARE_CLASS} rows are of the class {listing(rare)}, yet balanced accuracy, F1 and equalized odds "
            "give every class the same say; join it with another class, or remove those rows",
            stacklevel=3,
        )


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))


def _check_names(frame: pd.DataFrame, named: Mapping[str, list[str]], cutoffs: Mapping[str, object]) -> None:
    if frame.columns.has_duplicates:
        raise InputError(f"more than one column is named {listing(frame.columns[frame.columns.duplicated()])}")
    for role, names in named.items():
        for name in names:
            if name not in frame:
                raise InputError(f"{role}: " + unknown("column", name, frame.columns))
            if [name] == named["target"] and role not in ("target", "categorical"):
                raise InputError(f"{name!r} is the target, so it cannot also be given as {role}")
    if not named["sensitive"]:
        raise InputError("name at least one sensitive column")
    for name in cutoffs:
        if name not in named["sensitive"] + named["target"]:
            raise InputError("cutoffs: " + unknown("sensitive column", name, named["sensitive"] + named["target"]))
    if frame.empty:
        raise InputError("the dataset has no rows")


def _require_filled(column: pd.Series, role: str) -> None:
    absent = column.isna()
    if isinstance(column.dtype, pd.CategoricalDtype):
        absent |= column.isin([level for level in column.cat.categories if is_written_as_missing(level)])
    if absent.any():
        raise InputError(
            f"the {role} column {column.name!r} is missing in {absent.sum():,} of {len(column):,} rows, "
            f"first in data row {absent.idxmax():,}; fill or remove those rows"
        )


def _target(
    column: pd.Series, kind: TargetKind, favorable: object, cutoffs: float | Sequence[float] | None
) -> tuple[Target, Array]:
    if kind == "binary":
        return target_class(kind)(), _labels(column, favorable, cutoffs)
    if cutoffs is not None and kind == "number":
        raise InputError(f'cut-offs make classes of the target {column.name!r}; set target_kind = "classes"')
    _require_filled(column, "target")
    labels = column if cutoffs is None else pd.Series(_cut(column, cutoffs).as_ordered())
    target, (y,) = target_class(kind).read({f"the target {column.name!r}": labels}, favorable)
    if kind == "number" and len(np.unique(y)) == 2:
        raise InputError(f'the target {column.name!r} has only two values; leave out target_kind = "number"')
    return target, y


def _labels(column: pd.Series, favorable: object, cutoff: float | Sequence[float] | None) -> Array:
    if cutoff is None:
        if isinstance(favorable, list | tuple):  # or NA would count among the unfavourable values
            _require_filled(column, "target")
        return as_labels({f"the target {column.name!r}": column}, favorable)[0]
    if np.size(cutoff) != 1 or values.normalize_label(favorable) not in ("low", "high"):
        raise InputError(
            f'the target {column.name!r} takes one cut-off, and favorable = "high" or "low"; '
            'for more, set target_kind = "classes"'
        )
    _require_filled(column, "target")
    return np.asarray(_cut(column, cutoff).codes == (values.normalize_label(favorable) == "high"), LABEL)


def _cut_groups(column: pd.Series, cutoffs: float | Sequence[float], missing_group: str | None) -> pd.Categorical:
    absent = column.isna().to_numpy()
    if missing_group != "keep" or not absent.any():
        return _cut(column, cutoffs)
    groups = _cut(column[~absent], cutoffs)
    codes = np.full(len(column), len(groups.categories))
    codes[~absent] = groups.codes
    return pd.Categorical.from_codes(codes, [*groups.categories, MISSING_GROUP])


def _groups(column: pd.Series, missing_group: str | None) -> pd.Categorical:
    column = with_missing_named(column) if missing_group == "keep" else column
    groups = as_groups(column, f"the sensitive column {column.name!r}")
    if column.dtype.kind in "iuf" and len(groups.categories) > _MANY_GROUPS:
        raise InputError(
            f"each of the {len(groups.categories)} numbers in {column.name!r} would be a group; "
            "give cutoffs to join them, or list the column under categorical if they are codes"
        )
    return groups


def _cut(column: pd.Series, cutoffs: float | Sequence[float]) -> pd.Categorical:
    """Bin numbers into groups at the cut-offs. A value on a cut-off belongs to the lower group."""
    numbers = values.as_numbers(column, f"the column {column.name!r} has cut-offs, so it")
    edges = np.unique(np.asarray(cutoffs, float))
    if not len(edges):
        raise InputError(f"give at least one cut-off for {column.name!r}")
    spelt = [values.spelling(edge) for edge in edges]
    between = [f"over {low} up to {high}" for low, high in pairwise(spelt)]
    names = [f"{spelt[0]} or under", *between, f"over {spelt[-1]}"]
    codes = np.searchsorted(edges, numbers, side="left")
    if not (sizes := np.bincount(codes, minlength=len(names))).all():
        raise InputError(
            f"cutoffs: no row has {column.name!r} {names[sizes.argmin()]}; "
            f"its values run from {numbers.min():g} to {numbers.max():g}"
        )
    return pd.Categorical.from_codes(codes, names)


def _privileged(privileged: object, groups: Mapping[str, pd.Categorical], cutoffs: Mapping[str, object]) -> object:
    """Replace "low" and "high" by the groups that they stand for."""

    def resolved(name: str, value: object) -> object:
        end = {"low": 0, "high": -1}.get(values.normalize_label(value))
        if name not in cutoffs or name not in groups or end is None:
            return value
        return groups[name].categories.drop(MISSING_GROUP, errors="ignore")[end]

    if privileged is None:
        return None
    if isinstance(privileged, Mapping):
        return {name: resolved(name, value) for name, value in privileged.items()}
    given = list(privileged) if isinstance(privileged, list | tuple) else [privileged]
    return [*map(resolved, groups, given), *given[len(groups) :]]


def _test_rows(column: pd.Series, test_value: Value | None) -> Array:
    _require_filled(column, "split")
    codes, distinct = pd.factorize(column)
    sides = np.array([values.normalize_label(value) for value in distinct])
    where = f"the split column {column.name!r} holds {listing(distinct.tolist())}"
    if test_value is None and not set(sides) <= {"train", "training", "test", "testing"}:
        raise InputError(f"{where}; set test_value to the one that marks the test rows")
    tested = np.isin(sides, ["test", "testing"] if test_value is None else [values.normalize_label(test_value)])
    if tested.all() or not tested.any():
        raise InputError(f"{where}, which leaves no {'training' if tested.all() else 'test'} rows")
    return np.asarray(tested[codes])


def _require_one_side(units: pd.Series, test_rows: Array) -> None:
    both = units[test_rows & units.isin(units[~test_rows])].unique().tolist()
    if both:
        raise InputError(
            f"the given split has rows of {units.name!r} {listing(both, most=3)} on both sides; "
            "mend it, or leave out split or unit"
        )
