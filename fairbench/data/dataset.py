"""The dataset type."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, Unsupported, listing, unknown
from fairbench.core.status import TargetKind
from fairbench.counts import LABEL, MAX_GROUPS, ROWS_TO_JUDGE, ROWS_TO_SINGLE_OUT, Array, Others
from fairbench.data import values
from fairbench.data.blocks import ColumnBlocks, RowBlocks, only_rows
from fairbench.data.groups import as_groups, intersection, privileged_groups, with_intersections
from fairbench.data.labels import as_labels, swaps_labels
from fairbench.data.targets import target_class

MAX_VALUES_IN_MEMORY = 250_000_000


class Dataset:
    """Features, labels and the groups to which each row belongs.

    X: a frame of numeric and categorical columns (text becomes categories), or `RowBlocks` or `ColumnBlocks`.
    y: the labels. Unless they are 0 and 1, `favorable` names the favourable one.
    sensitive: the names of columns of X; or the groups themselves, as a Series or a frame. Methods are
        given the first attribute. All are scored, and so are their intersections.
    privileged: the first attribute's privileged group, or `{attribute: group}`.
    weights: how much each row counts, in training and in scoring. A row of weight 0 is left out altogether.
    ordered: the rows are in time order, so a stream is not shuffled, and a split is by time.
    units: rows with the same value (one person's records) stay on one side of every split.
    test_rows: True for the rows of a given test set, which `holdout` then uses.
    domain: where each row comes from, such as a state or a year. `transfer` trains on some and tests on others.
    hints: default arguments for any part whose constructor names them, such as `admissible`.
    facts: plain values that describe the data, for metrics and the report. The report knows `dropped`
        (rows left out, by group) and `change_points` (rows at which a stream changes).
    target_kind: "binary"; "classes", which are numbered from 0 and named in `target.classes`; or "number". Only a
        binary target has a favourable label.

    >>> fairbench.Dataset(X.assign(sex=["F", "M"]), ["no", "yes"], "sex", favorable="yes", privileged="M")
    <Dataset of 2 rows x 2 columns, by 'sex'>
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        sensitive: Any,
        *,
        favorable: object = None,
        privileged: object = None,
        weights: Any = None,
        ordered: bool = False,
        units: Any = None,
        test_rows: Any = None,
        domain: Any = None,
        hints: Mapping[str, Any] | None = None,
        facts: Mapping[str, Any] | None = None,
        target_kind: TargetKind = "binary",
    ) -> None:
        self.blocks = X if isinstance(X, RowBlocks | ColumnBlocks) else None
        frame = None if self.blocks else pd.DataFrame(X).rename(columns=str)
        groups = _sensitive_columns(sensitive, frame)
        given = {"y": y, "weights": weights, "units": units, "test_rows": test_rows, "domain": domain}
        given |= {f"sensitive {name!r}": column for name, column in groups.items()}
        index = X.index if isinstance(X, pd.DataFrame) else None
        row = values.aligned({name: column for name, column in given.items() if column is not None}, index)
        if len(row["y"]) == 0:
            raise InputError("the dataset has no rows")
        if frame is not None and len(frame) != len(row["y"]):
            raise InputError(f"X has {len(frame):,} rows, and y has {len(row['y']):,}")
        target = f"the target {y.name!r}" if getattr(y, "name", None) else "y"
        if frame is not None and getattr(y, "name", None) in frame and frame[y.name].equals(y):
            raise InputError(f"{target} is also a column of X, so every method could read the answer; drop it from X")
        if weights is not None and not (has_weight := values.rows_with_weight(row["weights"])).all():
            row = {name: values.numbered_rows(column)[has_weight] for name, column in row.items()}
            frame = None if frame is None else frame[has_weight]
            self.blocks = self.blocks and only_rows(self.blocks, has_weight)

        self.X: pd.DataFrame = None if frame is None else _tidy(frame)
        self.columns: list[str] = list((X if frame is None else frame).columns)
        self.target, (self.y,) = target_class(target_kind).read({target: row["y"]}, favorable)
        self.swaps_labels = target_kind == "binary" and swaps_labels(row["y"], self.y)
        """Whether the data writes its favourable label as 0, or an unfavourable one as 1."""
        named = {name: as_groups(row[f"sensitive {name!r}"], f"the sensitive column {name!r}") for name in groups}
        self.sensitive = pd.DataFrame(named)
        self.privileged = privileged_groups(named, privileged)
        self.weights = None if weights is None else values.as_numbers(row["weights"], "weights", lowest=0)
        self.units = None if units is None else values.as_units(row["units"], "units")
        self.test_rows = None if test_rows is None else as_labels({"test_rows": row["test_rows"]})[0] == 1
        self.domain = None if domain is None else as_groups(row["domain"], "the domain")
        self.grouped_by: tuple[str, ...] = ()
        """The attributes that `by_groups` was given."""
        self.others: Others = "each"
        """The suite's `others` option: whether the privileged group is compared only with all the rest together
        ("pooled"), or also with each large group ("each")."""
        self.singled_out: dict[str, list[str]] | None = None
        """For each attribute, the groups that are large enough to be compared with the privileged group one by one.
        It is None until a protocol has chosen its test rows."""
        self.missing_markers: tuple[str, ...] = ()
        """Further values that meant "missing" in the file from which it was read."""
        self._first_privileged = self.privileged.get(self.sensitive.columns[0])
        self.ordered = ordered
        self.hints = dict(hints or {})
        self.facts = dict(facts or {})

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} rows x {len(self.columns):,} columns, by {listing(self.sensitive)}>"

    @property
    def target_kind(self) -> TargetKind:
        return self.target.kind

    @cached_property
    def categorical(self) -> tuple[str, ...]:
        """The columns that hold categories. A table too wide for memory is taken to hold numbers."""
        if isinstance(self.blocks, ColumnBlocks):
            return ()
        frame = next(iter(self.blocks.read())) if self.blocks else self.X
        return tuple(name for name, kind in frame.dtypes.items() if kind.kind not in "biuf")

    @cached_property
    def attributes(self) -> dict[str, pd.Categorical]:
        """Everything that is scored: the sensitive attributes and their intersections."""
        sensitive = {name: self.sensitive[name].array for name in self.sensitive}
        found = with_intersections(sensitive)
        if len(self.grouped_by) > 1:
            asked_for = intersection([sensitive[name] for name in self.grouped_by])
            return {" & ".join(self.grouped_by): asked_for} | found
        return found

    @cached_property
    def sensitive_features(self) -> pd.Series | None:
        """What a method for two groups is given: 1 for the first attribute's privileged group. None if it has none."""
        first = self.sensitive[self.sensitive.columns[0]]
        return None if self._first_privileged is None else (first == self._first_privileged).astype(LABEL)

    @cached_property
    def group_codes(self) -> pd.Series:
        """What a method for many groups is given: a number from 0 for each group that gaps compare."""
        if self._is_two_sided and self.sensitive_features is not None:
            return self.sensitive_features
        name, groups = next(iter(self.attributes.items()))
        return pd.Series(groups.codes, name=name, dtype=LABEL)

    @property
    def _is_two_sided(self) -> bool:
        name, groups = next(iter(self.attributes.items()))
        return name in self.privileged or (len(groups.categories) == 2 and len(self.grouped_by) == 1)

    @property
    def group_names(self) -> tuple[str, ...]:
        """The name of the group behind each of the `group_codes`."""
        if self._is_two_sided and self.sensitive_features is not None:
            others = [group for group in self.sensitive.iloc[:, 0].cat.categories if group != self._first_privileged]
            return others[0] if len(others) == 1 else f"not {self._first_privileged}", str(self._first_privileged)
        return tuple(next(iter(self.attributes.values())).categories)

    def by_groups(self, *names: str) -> Self:
        """Return this dataset with every group of these attributes (or columns) compared with every other.

        names: one attribute, or several for their intersection. It becomes the first, and has no privileged group.

        >>> fairbench.create("adult", sensitive="race").by_groups("race").group_codes.nunique()
        5
        """
        for name in names:
            if name not in self.sensitive and name not in self.columns:
                raise InputError("groups: " + unknown("attribute or column", name, [*self.sensitive, *self.columns]))
        named = {
            name: self.sensitive[name] if name in self.sensitive else as_groups(self.take([name])[name], repr(name))
            for name in names
        }
        other = self.replacing(sensitive=pd.DataFrame(named | dict(self.sensitive.items()) | named), grouped_by=names)
        other._first_privileged = self.privileged.get(names[0])
        other.privileged = {name: group for name, group in self.privileged.items() if (name,) != names}
        name, groups = next(iter(other.attributes.items()))
        if len(groups.categories) > MAX_GROUPS:
            raise InputError(f"groups: {name} has {len(groups.categories):,} groups, and the limit is {MAX_GROUPS}")
        return other

    def replacing(self, **changes: Any) -> Self:
        """Return a copy with new values for some attributes. The new values are not checked.

        changes: by the attribute's name.

        >>> fairbench.create("german").replacing(ordered=True).ordered
        True
        """
        other = copy(self)
        for name in ("attributes", "sensitive_features", "group_codes", "fingerprint"):
            vars(other).pop(name, None)
        vars(other).update(changes)
        return other

    def take(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return these columns (by default, all) as a frame, however the dataset is stored."""
        names = self.columns if columns is None else list(columns)
        if self.blocks is None:
            return values.own_copy(self.X) if names == self.columns else self.X[names]
        if len(names) * len(self) > MAX_VALUES_IN_MEMORY:
            raise Unsupported(
                f"this method needs {len(self):,} rows x {len(names):,} columns at once, "
                f"and the limit is {MAX_VALUES_IN_MEMORY:,} values"
            )
        if isinstance(self.blocks, RowBlocks):
            return pd.concat((block[names] for block in self.blocks.read()), ignore_index=True)
        return self.blocks.read(names) if names else pd.DataFrame(index=pd.RangeIndex(len(self)))

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        """The sensitive columns that make the groups which methods get: the first, unless a suite chose others."""
        return self.grouped_by or tuple(self.sensitive.columns[:1])

    def guarded(self) -> Self:
        """Return a copy that a plugin can modify without changing this dataset."""
        other = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                view = value.view()
                view.flags.writeable = False
                setattr(other, name, view)
            elif isinstance(value, pd.DataFrame | pd.Series):
                setattr(other, name, values.own_copy(value))
            elif isinstance(value, pd.Categorical):
                setattr(other, name, value.copy())
            elif isinstance(value, list | dict):
                setattr(other, name, deepcopy(value) if name in ("facts", "hints", "attributes") else copy(value))
        return other

    @property
    def _compares_each_group(self) -> bool:
        return self.others == "each" and any(len(self.sensitive[name].cat.categories) > 2 for name in self.privileged)

    def singling_out(self, tested: Array, folds: int = 1) -> Self:
        """Return a copy that records which groups are large enough to be compared with the privileged one alone.

        tested: the positions of all the rows that the protocol tests on.
        folds: the number of folds among which those rows are divided.

        The groups are chosen once, here, and kept in `singled_out`. Every fold, and every split inside a fold, then
        compares the same groups, even though it has fewer rows.
        """
        if not self._compares_each_group:
            return self
        fewest = max(ROWS_TO_SINGLE_OUT, ROWS_TO_JUDGE * folds)
        sizes = {name: self.sensitive[name].take(tested).value_counts() for name in self.privileged}
        return self.replacing(singled_out={name: list(rows.index[rows >= fewest]) for name, rows in sizes.items()})

    @property
    def stored_hash(self) -> str:
        """The hash that is stored with results. It is the `fingerprint`, unless gaps also compare single groups.

        Then it is a different hash, since such results cannot be compared with ones that pool the unprivileged groups.
        """
        if not self._compares_each_group:
            return self.fingerprint
        return hashlib.sha256(f"{self.fingerprint} each".encode()).hexdigest()[:32]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that can change an outcome."""
        stated: list[Any] = [
            self.columns,
            self.privileged,
            self.ordered,
            self.hints,
            self.blocks and self.blocks.fingerprint,
        ]
        if self.target_kind != "binary":
            stated += [self.target_kind, self.target.classes]
        if self.grouped_by:
            stated += [self.grouped_by, self._first_privileged]
        digest = hashlib.sha256(json.dumps(stated, sort_keys=True, default=str).encode())
        frames = [self.sensitive] if self.blocks else [self.sensitive, self.X]
        if self.domain is not None:
            frames.append(pd.DataFrame({"domain": self.domain}))
        arrays = [self.y, self.weights, self.units, self.test_rows]
        for name, column in (item for frame in frames for item in frame.items()):
            categorical = isinstance(column.dtype, pd.CategoricalDtype)
            digest.update(json.dumps([name, list(column.cat.categories) if categorical else None]).encode())
            arrays.append(column.array.codes if categorical else column.to_numpy())
        for array in arrays:
            digest.update(b"none" if array is None else array.dtype.str.encode() + array.tobytes())
        return digest.hexdigest()[:32]


def _sensitive_columns(sensitive: Any, frame: pd.DataFrame | None) -> dict[str, Any]:
    if isinstance(sensitive, pd.DataFrame | Mapping):
        return values.columns_by_name(sensitive)
    names = [sensitive] if isinstance(sensitive, str) else sensitive
    if frame is None or not isinstance(names, list | tuple) or len(names) >= max(len(frame), 2):
        return {str(getattr(sensitive, "name", None) or "group"): sensitive}
    if not names:
        raise InputError("name at least one sensitive column")
    for name in names:
        if name not in frame:
            raise InputError(unknown("sensitive column", name, frame.columns))
    return {name: frame[name] for name in names}


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert every column to int64, float64 or categories of text."""
    if frame.columns.has_duplicates:
        raise InputError(f"X has more than one column named {listing(frame.columns[frame.columns.duplicated()])}")
    columns = {}
    for name, column in frame.reset_index(drop=True).items():
        if column.dtype == object:
            column = column.infer_objects()
        if column.dtype.kind in "mM":
            raise InputError(f"the column {name!r} holds dates or times; turn it into numbers, or drop it")
        if column.dtype.kind in "biuf":
            if column.dtype.kind == "u" and column.notna().any() and column.max() >= 2**63:
                raise InputError(f"the column {name!r} holds {column.max()}, which is too large; scale it, or drop it")
            whole = column.dtype.kind != "f" and not column.hasnans
            columns[name] = column.to_numpy(np.int64) if whole else column.to_numpy(float, na_value=np.nan)
            if np.isinf(columns[name]).any():
                raise InputError(f"the column {name!r} holds an infinite value")
        else:
            levels = column.astype("category").array
            codes, names = pd.factorize(pd.Index([values.spelling(v) for v in levels.categories], dtype=str))
            columns[name] = pd.Categorical.from_codes(np.append(codes, -1)[levels.codes], names)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))
