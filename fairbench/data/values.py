"""Conversion of the values that users write into labels, groups and weights, with errors for invalid ones."""

import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing, unknown
from fairbench.counts import LABEL, MAX_CLASSES, MAX_GROUPS, Array

MissingGroup = Literal["error", "drop", "keep"]
MISSING_GROUP = "(missing)"
MAX_GROUP_NAME = 1_000
BLANK = ("", "nan", "NaN", "<NA>")
_WRITTEN_AS_MISSING = ("na", "n/a", "n.a.", "null", r"\n", "#n/a", ".", "?")
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
_OTHER_KINDS = 'target_kind = "classes" or "number"'


def own_copy(table: Any) -> Any:
    """Copy a frame or Series so that writing to the copy leaves it unchanged. This is cheap under copy-on-write."""
    return table.copy(deep=not _COPIES_ON_WRITE)


def spelling(value: object) -> str:
    """Return a value as text, with 1.0 written as 1 and stray spaces removed."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(str(value).split())


def normalize_label(value: object) -> str:
    """Normalise a label or group, so that case, width, spaces, a closing dot and number format do not matter."""
    text = unicodedata.normalize("NFKC", spelling(value)).casefold().removesuffix(".")
    try:
        return spelling(float(text)) if "." in text else {"true": "1", "false": "0"}.get(text, text)
    except ValueError:
        return text


def aligned(columns: Mapping[str, Any], index: pd.Index | None = None) -> dict[str, pd.Series]:
    """Return columns of equal length as Series indexed 0..n-1. Series are matched by index, never by position."""
    if index is None:
        index = next((values.index for values in columns.values() if isinstance(values, pd.Series)), None)
    result = {}
    for name, values in columns.items():
        if np.ndim(values) != 1:
            raise InputError(f"{name} should be one column of values, but has shape {np.shape(values)}")
        if index is None:
            index = pd.RangeIndex(len(values))
        if len(values) != len(index):
            raise InputError(f"{name} has {len(values):,} rows, where {len(index):,} were expected")
        if isinstance(values, pd.Series) and not values.index.equals(index):
            if not (index.is_unique and index.isin(values.index).all()):
                raise InputError(f"the index of {name} does not match the others; align them, or pass arrays")
            values = values.loc[index]
        result[name] = pd.Series(values).reset_index(drop=True)
    return result


def data_row(values: pd.Series, wrong: Array) -> int:
    """Return the number of the first wrong row, from 1. Dropped rows still count if the index holds row numbers."""
    first = int(wrong.argmax())
    return int(values.index[first]) if values.index.name == "data row" else first + 1


def levels_of(values: pd.Series, name: str) -> tuple[Array, list[Any]]:
    """Return each row's position among the distinct values, and a list of those values. No value may be missing."""
    codes, distinct = pd.factorize(values, sort=isinstance(values.dtype, pd.CategoricalDtype))
    blank = np.array([spelling(value) in BLANK for value in distinct] + [True])[codes]
    if blank.any():
        raise InputError(
            f"{name} is missing in {blank.sum():,} of {len(values):,} rows, first in data row "
            f"{data_row(values, blank):,}; fill or remove those rows"
        )
    return codes, distinct.tolist()


def as_labels(columns: Mapping[str, pd.Series], favorable: object = None) -> list[Array]:
    """Convert columns that share two classes to 0 and 1 (favourable). A list makes several values favourable."""
    levels = {name: levels_of(values, name) for name, values in columns.items()}
    several = isinstance(favorable, list | tuple | set)
    seen: dict[str, Any] = {}
    for name, (_, distinct) in levels.items():
        fractions = [value for value in distinct if is_fraction(value) and normalize_label(value) not in seen]
        if fractions and (seen or len(distinct) > 2) and not several:
            raise InputError(
                f"{name} holds scores such as {fractions[0]}, not labels; cut them at a threshold first, "
                'or set target_kind = "number"'
            )
        seen |= {normalize_label(value): value for value in distinct if normalize_label(value) not in seen}
    where = " or ".join(columns)
    are_binary = [all(normalize_label(value) in ("0", "1") for value in distinct) for _, distinct in levels.values()]
    has_words = any(not key.lstrip("-").isdigit() for key in seen)
    if has_words and any(are_binary) and not all(are_binary):
        raise InputError(f"{' and '.join(columns)} must use the same two values, but hold {listing(seen.values())}")
    if favorable is None:
        if not seen.keys() <= {"0", "1"}:
            if len(seen) > MAX_CLASSES:
                raise InputError(
                    f'{where} has {len(seen):,} values; set target_kind = "number", or cut it with cutoffs'
                )
            otherwise = f"; or set {_OTHER_KINDS}" if len(seen) > 2 else ""
            raise InputError(f"say which value of {where} is favourable: one of {listing(seen.values())}{otherwise}")
        wanted = {"1"}
    else:
        given = list(favorable) if isinstance(favorable, list | tuple | set) else [favorable]
        wanted = {normalize_label(value) for value in given}
        for value in given:
            if normalize_label(value) not in seen:
                raise InputError(
                    f"the favourable value {value!r} does not occur in {where}: found {listing(seen.values())}"
                )
    if len(seen) > 2 and not several:
        raise InputError(
            f"labels must have two values, but {where} holds {listing(seen.values())}; "
            f"mend the data, give a list of the favourable ones, or set {_OTHER_KINDS}"
        )
    return [
        np.array([normalize_label(value) in wanted for value in distinct], LABEL)[codes]
        for codes, distinct in levels.values()
    ]


def is_fraction(value: object) -> bool:
    try:
        return bool(float(normalize_label(value).replace(",", ".")) % 1 > 0)
    except ValueError:
        return False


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


def position_among(names: Iterable[object], value: object) -> int | None:
    """Find a value among the names of groups, however it is spelt. Failing that, 6 and "06" find each other."""
    wanted, known = normalize_label(value), [normalize_label(name) for name in names]
    if wanted not in known and wanted.isdigit():
        wanted, known = wanted.lstrip("0"), [name.lstrip("0") if name.isdigit() else name for name in known]
    return known.index(wanted) if wanted in known else None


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


def as_numbers(values: pd.Series, name: str, lowest: float = -np.inf) -> Array:
    """Convert a column to finite numbers, and refuse any below `lowest`."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    bad = ~(np.isfinite(numbers) & (numbers >= lowest))
    if bad.any():
        wanted = "numbers" if lowest == -np.inf else f"numbers of at least {lowest:g}"
        row = int(bad.argmax())
        found = "is empty" if pd.isna(values.iloc[row]) else f"has {str(values.iloc[row])!r}"
        raise InputError(f"{name} should hold {wanted}, but data row {data_row(values, bad):,} {found}")
    return np.asarray(numbers)


def as_units(values: pd.Series, name: str) -> Array:
    """Number the units, such as people, and return the number of each row's unit."""
    units: Array = pd.factorize(values)[0]
    if (units < 0).any():
        raise InputError(f"{name} is missing in data row {data_row(values, units < 0):,}")
    return units


def rows_with_weight(weights: pd.Series, name: str = "weights") -> Array:
    """Mark the rows whose weight is above 0. Callers drop the rest, so their labels and categories are never seen."""
    has_weight = as_numbers(weights, name, lowest=0) > 0
    if not has_weight.any():
        raise InputError("every row has the weight 0")
    return np.asarray(has_weight)


def data_rows(n_rows: int) -> pd.Index:
    """Number the rows of a table that has no line numbers."""
    return pd.RangeIndex(1, n_rows + 1, name="data row")


def numbered_rows(column: pd.Series) -> pd.Series:
    """Index a column by its row numbers, which messages then give even if rows are dropped."""
    return column.set_axis(data_rows(len(column)))


def swaps_labels(written: pd.Series, labels: Array) -> bool:
    """Tell whether a value that is written as 0 or 1 has become the other label."""
    first_rows = np.flatnonzero(~written.duplicated().to_numpy())
    return any(normalize_label(written.iloc[row]) == str(1 - labels[row]) for row in first_rows)


def columns_by_name(sensitive: pd.DataFrame | Mapping[Any, Any]) -> dict[str, Any]:
    """Return the sensitive columns by their names as text. Refuse two of one name, since one would be lost."""
    names = pd.Index([str(name) for name in sensitive])
    if names.has_duplicates:
        raise InputError(f"more than one sensitive column is named {listing(names[names.duplicated()])}; rename one")
    return {str(name): column for name, column in sensitive.items()}
