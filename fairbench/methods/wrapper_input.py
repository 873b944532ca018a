"""The rows that a wrapper was given, and how the rows that it passes on are traced back to them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.errors import Unsupported
from fairbench.counts import Array
from fairbench.data.encoding import Encoder, Scaling
from fairbench.data.splits import RowLinks
from fairbench.data.values import own_copy
from fairbench.methods.wrapper_row import ADVICE

_NOT_FOUND, _AMBIGUOUS = -1, -2


@dataclass(frozen=True)
class WrapperInput:
    """The original and encoded rows that were passed to a wrapper."""

    frame: pd.DataFrame
    encoder: Encoder
    encoded: pd.DataFrame
    handed: pd.DataFrame
    """The rows that the part is actually given. Usually these are `encoded`. If the part takes the same form as the
    wrapper around it, they are that wrapper's rows, with any resampling or rewriting that it has done."""
    groups: pd.Series | None
    scaling: Scaling = field(default_factory=dict)
    """The centre and scale of each column that an enclosing part has standardised, so that it is not done twice."""
    by_selector: bool = False
    matrix: Any = None
    """The sparse matrix, if the part takes the `sparse` form. The three frames above then hold unencoded rows."""
    links: RowLinks = field(default_factory=RowLinks)

    def for_the_part(self, deep: bool) -> Any:
        """Return the input for the wrapper.

        With `deep` it is a full copy, so the wrapper cannot change the values that its learners' input is compared
        with.
        """
        if self.matrix is None:
            return self.handed.copy() if deep and self.encoder.form != "frame" else own_copy(self.handed)
        return self.matrix.copy() if deep else self.matrix

    def is_unchanged(self, matrix: Any) -> bool:
        return self.matrix is not None and matrix.shape == self.matrix.shape and not (matrix != self.matrix).nnz

    def names_for(self, X: Any) -> list[str] | None:
        """Return the names of an array's columns if its values show that the wrapper reordered them, or else None."""
        if isinstance(X, pd.DataFrame) or np.ndim(X) != 2 or np.shape(X)[1] != self.handed.shape[1]:
            return None
        frame = as_frame(X)
        theirs = [_distinct(column) for _, column in frame.items()]
        ours = {name: _distinct(column) for name, column in self.handed.items()}
        moved: dict[int, str] = {}
        for at, (values, own_name) in enumerate(zip(theirs, ours, strict=True)):
            sources = [] if values <= ours[own_name] else [name for name in ours if values and values <= ours[name]]
            if len(sources) == 1 and len(values) > 1:
                moved[at] = sources[0]
        if not moved or all(len(theirs[at]) <= 2 for at in moved):  # a rewritten column may well be 0 and 1
            return None
        for rows in _alignments(frame, len(self.handed)):
            known = {name: column.take(rows) for name, column in self.handed.items()}
            names = []
            for _, column in frame.items():
                name = next((name for name in known if same_values(column, known[name])), None)
                if name:
                    names.append(name)
                    del known[name]
            if not known:
                return names
        raise Unsupported(f"a wrapper hands on an array whose columns are in another order; {ADVICE}")

    def named(self, X: Any, names: list[str] | None = None) -> pd.DataFrame:
        """Turn what the wrapper passes on into a frame, restoring any names and categories that it lost as an array."""
        if not isinstance(X, pd.DataFrame) or isinstance(X.columns, pd.RangeIndex):
            X = as_frame(X)
            X = X.set_axis(names or self.handed.columns, axis=1) if X.shape[1] == self.handed.shape[1] else X
        lost = {
            name: kind
            for name, kind in self.handed.dtypes.items()
            if isinstance(kind, pd.CategoricalDtype) and name in X and X[name].dtype.name != "category"
        }
        kinds = {name: kind for name, kind in lost.items() if X[name].dropna().isin(kind.categories).all()}
        return as_frame(X.astype(kinds) if kinds else X)

    def groups_of(self, X: pd.DataFrame) -> pd.Series | None:
        """Return the groups of the rows of `X`, or None if they cannot be matched exactly to the wrapper's input."""
        if self.groups is None or (rows := self._positions_of(X)) is None:
            return None
        return self.groups.take(rows).set_axis(X.index)

    def links_of(self, X: Any) -> RowLinks:
        """Return the units and the order of the rows of `X`. They are empty if the rows cannot be matched."""
        if not self.links or self.matrix is not None:
            return self.links if hasattr(X, "tocsr") and self.is_unchanged(X) else RowLinks()
        rows = self._positions_of(self.named(X))
        return RowLinks() if rows is None else self.links.take(rows)

    def _positions_of(self, X: pd.DataFrame) -> Array | None:
        """Find the rows of `X` in the wrapper's input, by value, since it may have resampled or rewritten them."""
        if not X.columns.equals(self.handed.columns):
            return None
        for rows in _alignments(X, len(self.handed)):
            if all(same_values(X[name], self.handed[name].take(rows)) for name in X.columns):
                return rows
        return None

    def restorable(self, X: pd.DataFrame) -> list[str]:
        """List the original columns that can be recovered from `X`.

        Numbers that a wrapper changed are converted back to their original units. Numbers that a selector changed are
        new features, and are left as they are.
        """
        if self.encoder.form == "frame":
            return []
        numeric = {name for name, kind in X.dtypes.items() if kind.kind in "biuf"}
        whole = [name for name, outputs in self.encoder.outputs.items() if numeric.issuperset(outputs)]
        if self.by_selector:
            return [name for name in whole if self._source_rows(name, X) is not None]
        return [name for name in whole if self.encoder.keys(name, X) is not None]

    def restored(self, X: pd.DataFrame, names: list[str], or_as_encoded: bool = False) -> pd.DataFrame:
        """Return `X` with these original columns in place of their encodings.

        If a value cannot be traced to its original, the cell is skipped. With `or_as_encoded` the value is instead kept
        as the encoding left it: imputed, or with no category.
        """
        if not names:
            return X
        columns, wanted = {}, set(names)
        for output in X.columns:
            name = self.encoder.sources.get(output)
            if name not in wanted:
                columns[output] = X[output].array
            elif name not in columns:
                columns[name] = self._original(name, X, or_as_encoded)
        return pd.DataFrame(columns, index=X.index)

    def scaling_after(self, X: pd.DataFrame, restored: list[str]) -> Scaling:
        """Return the scaling for the columns of `X`, so that none is standardised twice.

        A column that was not restored to its original values is left as it is.
        """
        if self.encoder.rules.numbers != "standardised":
            return self.scaling
        own = self.encoder.scaling
        return dict.fromkeys(X.columns, (0.0, 1.0)) | {name: own[name] for name in restored if name in own}

    def _source_rows(self, name: str, X: pd.DataFrame) -> Array | None:
        """Find the input row that each row of `X` came from, if this column's values are all unchanged.

        Else return None.
        """
        handed_on, known = self._passed_and_received(self.encoder.outputs[name], X)
        fitting = (rows for rows in _alignments(X, len(known)) if np.array_equal(handed_on, known.to_numpy()[rows]))
        return next(fitting, None)

    def _aligned_rows(self, X: pd.DataFrame) -> Array | None:
        """Find the input row that each row of `X` came from, using any varied column that is unchanged.

        Else return None.
        """
        varied = [name for name, outputs in self.encoder.outputs.items() if set(outputs) <= set(X.columns)]
        found = (self._source_rows(name, X) for name in varied if _is_varied(self.frame[name]))
        return next((rows for rows in found if rows is not None), None)

    def _original(self, name: str, X: pd.DataFrame, or_as_encoded: bool) -> Any:
        original, outputs = self.frame[name].array, self.encoder.outputs[name]
        if (rows := self._source_rows(name, X)) is not None:
            return original.take(rows)
        handed_on, known = self._passed_and_received(outputs, X)
        keys = self.encoder.keys(name, handed_on)
        if keys is None:
            raise Unsupported(f"{name!r} was rewritten to values that are no categories of it; {ADVICE}")
        rows = _matches(keys, np.asarray(self.encoder.keys(name, known)), original)
        # Two original values can have the same encoding. A missing number is filled with the median, and gets no flag
        # if no training row lacked it. Rare levels are pooled. Such rows are told apart first by their position, and
        # failing that by the values of their other columns.
        if self.frame[name].dtype.kind == "f" and len(outputs) == 1:
            rows[(rows >= 0) & pd.isna(original)[np.maximum(rows, 0)]] = _AMBIGUOUS
        if (aligned := self._aligned_rows(X)) is not None:
            is_unchanged = (handed_on.to_numpy() == known.to_numpy()[aligned]).all(axis=1)
            rows = np.where(is_unchanged, aligned, np.maximum(rows, _NOT_FOUND))
        if (unclear := rows == _AMBIGUOUS).any():
            shared = [output for output in X.columns if output in self.encoder.sources]
            theirs, ours = (
                pd.util.hash_pandas_object(part, index=False).to_numpy()
                for part in self._passed_and_received(shared, X)
            )
            rows[unclear] = _matches(theirs[unclear], ours, original)
            if (rows[unclear] < 0).any() and not or_as_encoded:
                raise Unsupported(
                    f"the missing or rare values of {name!r} cannot be traced through a wrapper; {ADVICE}"
                )
        found = pd.Series(original.take(np.maximum(rows, 0)))
        if (rows >= 0).all():
            return found.array
        decoded = pd.Series(self.encoder.decoded(name, keys))
        return found.astype(decoded.dtype).where(rows >= 0, decoded).array

    def _passed_and_received(self, outputs: list[str], X: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return these columns as the wrapper passed them on and as it received them, at the same precision."""
        handed_on, known = X[outputs], self.encoded[outputs]
        if (handed_on.dtypes == np.float32).all():
            known = known.astype(np.float32)
        return handed_on.astype(float), known.astype(float)


def as_frame(X: Any) -> pd.DataFrame:
    """Convert `X` to a frame whose column names are strings."""
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X).infer_objects()
    return X if X.columns.inferred_type == "string" else X.rename(columns=str)


def same_values(first: pd.Series, second: pd.Series) -> bool:
    """Tell whether two columns hold the same values in the same order, whatever their types."""
    ours, theirs = first.to_numpy(), second.to_numpy()
    known = ~pd.isna(ours)
    return np.array_equal(known, ~pd.isna(theirs)) and bool((ours[known] == theirs[known]).all())


def _distinct(column: pd.Series) -> set[Any]:
    return set(column.dropna().unique().tolist())


def _is_varied(column: pd.Series) -> bool:
    """Tell whether a column varies enough that reordering its rows would almost surely change it."""
    return bool(len(column) - column.value_counts(dropna=False).max() >= min(10, len(column) / 3))


def _alignments(X: pd.DataFrame, n_rows: int) -> Iterator[Array]:
    """Yield the possible positions of the rows of `X` among `n_rows` input rows: by index, or in the same order."""
    if X.index.dtype.kind in "iu" and len(X) and 0 <= X.index.min() <= X.index.max() < n_rows:
        yield X.index.to_numpy()
    if len(X) == n_rows:
        yield np.arange(n_rows)


def _matches(keys: Array, known_keys: Array, originals: Any) -> Array:
    """Find a known row with each key. The result is `_AMBIGUOUS` where such rows differ in their original value."""
    pairs = pd.DataFrame({"key": known_keys, "original": pd.Series(originals).factorize()[0]}).drop_duplicates()
    rows = pd.Series(np.where(pairs.key.duplicated(keep=False), _AMBIGUOUS, pairs.index), pairs.key)
    return np.array(rows[~rows.index.duplicated()].reindex(keys, fill_value=_NOT_FOUND), np.intp)
