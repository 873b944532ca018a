"""Turning the values that users write into groups and their intersections, with errors for invalid ones."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal, get_args

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing, unknown
from fairbench.counts import MAX_GROUPS, Array
from fairbench.data.values import BLANK, data_row, levels_of, normalize_label, position_among, spelling

MissingGroup = Literal["error", "drop", "keep"]
MISSING_GROUP = "(missing)"
MAX_GROUP_NAME = 1_000
_WRITTEN_AS_MISSING = ("na", "n/a", "n.a.", "null", r"\n", "#n/a", ".", "?")


def rows_with_groups(sensitive: Mapping[str, pd.Series], missing_group: str | None) -> tuple[Array, int]:
    """Apply the `missing_group` option. Return which rows are kept, and how many are dropped."""
    if missing_group not in (None, *get_args(MissingGroup)):
        raise InputError(unknown("missing_group", missing_group, get_args(MissingGroup)))
    lacks_group = np.zeros(len(next(iter(sensitive.values()))), bool)
    faults = []
    for name, column in sensitive.items():
        is_empty, is_written = _missing_groups(column)
        absent = is_empty | is_written
        lacks_group |= absent
        if absent.any():
            written = f" (written {listing(column[is_written].unique())})" if is_written.any() else ""
            faults.append(
                f"the sensitive column {name!r} is missing{written} in {absent.sum():,} of {len(column):,} rows, "
                f"first in data row {data_row(column, absent):,}"
            )
    if faults and missing_group in (None, "error"):
        raise InputError(
            f'{"; ".join(faults)}; fill or remove those rows, or set missing_group to "drop" to leave those rows out, '
            'or to "keep" to make them a group'
        )
    if missing_group != "drop":
        return np.ones(len(lacks_group), bool), 0
    if lacks_group.all():
        raise InputError("no row has a group in every sensitive column")
    if lacks_group.any():
        warnings.warn(
            f"{lacks_group.sum():,} of {len(lacks_group):,} rows have no group, and are left out", stacklevel=3
        )
    return ~lacks_group, int(lacks_group.sum())


def with_missing_named(column: pd.Series) -> pd.Series:
    """Make the rows with no group into a group of their own. A value written NA or NULL keeps that name."""
    is_empty = _missing_groups(column)[0]
    return column.astype(object).mask(is_empty, MISSING_GROUP) if is_empty.any() else column


def is_written_as_missing(value: object) -> bool:
    return str(value).casefold() in _WRITTEN_AS_MISSING


def _missing_groups(column: pd.Series) -> tuple[Array, Array]:
    """Find the rows whose group is empty, and those whose group is written like a missing value."""
    codes, distinct = pd.factorize(column)
    spelt = [spelling(value) for value in distinct]
    is_empty = np.array([*(text in BLANK for text in spelt), True])
    is_written = np.array([*(is_written_as_missing(text) for text in spelt), False])
    return is_empty[codes], is_written[codes]


def as_groups(values: pd.Series, name: str) -> pd.Categorical:
    """Convert a column to named groups. Different spellings of one group are merged under the commonest."""
    codes, distinct = levels_of(values, name)
    names: dict[str, str] = {}
    for position in np.argsort(-np.bincount(codes), kind="stable"):
        names.setdefault(normalize_label(distinct[position]), spelling(distinct[position]))
        if len(names) > MAX_GROUPS:
            raise InputError(
                f"{name} has {len(distinct):,} values, and the limit is {MAX_GROUPS} "
                "groups; give cut-offs for a numeric column"
            )
    if (longest := max(map(len, names.values()))) > MAX_GROUP_NAME:
        raise InputError(f"{name} has a value of {longest:,} characters, and the limit is {MAX_GROUP_NAME:,}")
    order = list(dict.fromkeys(names[normalize_label(value)] for value in distinct))
    if not isinstance(values.dtype, pd.CategoricalDtype):
        order.sort(key=str.casefold)
    recode = np.array([order.index(names[normalize_label(value)]) for value in distinct], np.int8)
    return pd.Categorical.from_codes(recode[codes], order)


def privileged_groups(sensitive: Mapping[str, pd.Categorical], privileged: object) -> dict[str, str]:
    """Return each attribute's privileged group. A single value is the first attribute's; a list gives one for each."""
    if privileged is None:
        return {}
    if not isinstance(privileged, Mapping):
        values = privileged if isinstance(privileged, list | tuple) else [privileged]
        if len(values) > len(sensitive):
            raise InputError(f"give at most one privileged value for each of {listing(sensitive)}")
        privileged = dict(zip(sensitive, values, strict=False))
    result = {}
    for attribute, value in privileged.items():
        if attribute not in sensitive:
            raise InputError("privileged: " + unknown("sensitive column", attribute, sensitive))
        groups = sensitive[attribute].categories
        if (position := position_among(groups, value)) is None:
            raise InputError(f"the privileged value {value!r} does not occur in {attribute!r}: found {listing(groups)}")
        result[attribute] = groups[position]
    return result


def with_intersections(sensitive: Mapping[str, pd.Categorical]) -> dict[str, pd.Categorical]:
    """Return the attributes and their intersections: each pair, then each triple (if there are four), then all."""
    sizes = range(2, len(sensitive) + 1) if len(sensitive) <= 4 else (2, len(sensitive))
    result = dict(sensitive)
    for joined in (names for size in sizes for names in combinations(sensitive, size)):
        name = " & ".join(joined)
        if name in result:
            raise InputError(f"{name!r} is the name of two attributes or intersections; rename a sensitive column")
        result[name] = intersection([sensitive[name] for name in joined])
    return result


def intersection(attributes: Sequence[pd.Categorical]) -> pd.Categorical:
    """Combine attributes into one, whose groups are the combinations that occur.

    If two combinations would share a name, the names that contain an & are put in brackets.
    """
    codes = np.zeros(len(attributes[0]), np.int64)
    for groups in attributes:
        codes = pd.factorize(codes * len(groups.categories) + groups.codes, sort=True)[0]
    example = np.empty(codes.max() + 1, np.intp)
    example[codes] = np.arange(len(codes))
    parts = list(zip(*(groups[example].tolist() for groups in attributes), strict=True))
    names = [" & ".join(groups) for groups in parts]
    if len(set(names)) < len(names):
        names = [" & ".join(f"({group})" if "&" in group else group for group in groups) for groups in parts]
    return pd.Categorical.from_codes(codes, names)
