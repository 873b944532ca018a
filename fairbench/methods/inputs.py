"""Conversion of a part's input to the form that the part declares, without encoding anything twice."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairbench import calls
from fairbench.core.errors import Unsupported
from fairbench.data.encoding import Encoder
from fairbench.data.forms import Form, FormName, form_named
from fairbench.data.running_encoding import RunningEncoder
from fairbench.methods.handover import Handover
from fairbench.methods.wrapper_input import WrapperInput, as_frame
from fairbench.methods.wrapper_row import ADVICE, RowMemory, WrapperRow

RESIDUE = 1e-10


class BatchInput:
    """A part's encoding of frames. The first rows that it encodes are the training rows, and it learns from them."""

    def __init__(self, form: FormName, outer: Handover, most_levels: int | None = None) -> None:
        self.form, self.rules, self.outer, self.most_levels = form, form_named(form), outer, most_levels
        self.encoder: Encoder | None = None
        self._is_fitted = self._shares_form = False
        self._first_given: WrapperInput | None = None
        self._array_names: list[str] | None = None

    def __deepcopy__(self, memo: Any) -> "BatchInput":
        return copy(self)  # what it has learned never changes, and holds training rows, which are slow to copy

    def encode(self, X: Any, groups: Any, wants_groups: bool = False) -> WrapperInput:
        """Encode the rows, indexed from 0, with their groups.

        Groups that a wrapper did not pass on may be looked up.
        """
        outer = self.outer.given or self._first_given
        if isinstance(outer, WrapperRow):
            if outer.encoder.form not in ("frame", self.form) and not self._can_do_with(outer.encoder.rules):
                raise Unsupported('a wrapper that takes encoded rows cannot hand on a frame; give it the form "frame"')
            outer = None
        if outer and outer.matrix is not None:
            self._first_given = self._first_given or outer
            if self.rules.container == "sparse":
                return _as_handed_on(X, groups, outer)
            if not (hasattr(X, "tocsr") and outer.is_unchanged(X)):
                raise Unsupported(f"a sparse matrix cannot be traced through a wrapper that changes it; {ADVICE}")
            X = outer.handed
        if outer and not self._is_fitted:
            self._array_names = outer.names_for(X)
        X = outer.named(X, self._array_names) if outer else as_frame(X)
        groups = _with_groups(X, groups, outer, wants_groups)
        if not self._is_fitted:
            self._fit(X, outer)
        if self._shares_form:
            assert outer
            matrix = _as_matrix(X) if self.rules.container == "sparse" else None
            return replace(outer, handed=X.reset_index(drop=True), groups=groups, matrix=matrix)
        if outer:
            X = outer.restored(X, self._restored, or_as_encoded=self._can_do_with(outer.encoder.rules)).assign(
                **self._constants
            )
        return self._encoded(X.reset_index(drop=True), groups)

    def _can_do_with(self, form: Form) -> bool:
        """Tell whether this part can accept values as a wrapper's form left them, where the originals are lost.

        It can if it takes native categories, or if the wrapper's form is its own made dense, with missing numbers
        filled and flagged.
        """
        return self.rules.categories == "native" or form.is_plain_version_of(self.rules)

    def _encoded(self, X: pd.DataFrame, groups: pd.Series | None) -> WrapperInput:
        if self.encoder is None:
            self.encoder = Encoder(self.form, self.most_levels).fit(X, self._scaling)
        encoded = self.encoder.transform(X)
        if self.rules.container == "sparse":
            return WrapperInput(X, Encoder("frame").fit(X), X, X, groups, self._scaling, matrix=encoded)
        return WrapperInput(X, self.encoder, encoded, encoded, groups, self._scaling)

    def _is_as_good_as_our_own(self, encoder: Encoder) -> bool:
        """Tell whether a wrapper's encoding gives this part the values that its own form would."""
        has_flags = len(encoder.sources) != len(encoder.outputs)  # extra outputs are flags for missing numbers
        fills_what_we_keep = self.rules.missing_numbers == "kept" and has_flags
        return encoder.rules.is_plain_version_of(self.rules) and not encoder.pooled and not fills_what_we_keep

    def _fit(self, X: pd.DataFrame, outer: WrapperInput | None) -> None:
        self._is_fitted, self._first_given = True, outer
        self._scaling: Mapping[str, tuple[float, float]] = {}
        if outer:
            is_encoded = self.form != "frame" and all(kind.kind in "biuf" for kind in X.dtypes)
            is_as_good = self._is_as_good_as_our_own(outer.encoder)
            is_whole = self.rules.missing_numbers == "kept" or not X.isna().any(axis=None)
            self._shares_form = (outer.encoder.form == self.form or is_as_good) and is_encoded and is_whole
        if outer and not self._shares_form:
            self._restored = outer.restorable(X)
            self._scaling = outer.scaling_after(X, self._restored)
            rewritten = [name for name in X.columns if outer.encoder.sources.get(name) not in self._restored]
            self._constants = _nearly_constant_columns(X[rewritten], outer.handed)


def _as_handed_on(X: Any, groups: Any, outer: WrapperInput) -> WrapperInput:
    """Wrap the sparse matrix that a wrapper passes on, for a learner that also takes a sparse matrix."""
    matrix = _as_matrix(X)
    rows = pd.DataFrame(index=pd.RangeIndex(matrix.shape[0]))
    if outer.is_unchanged(matrix):
        return outer if groups is None else replace(outer, groups=_with_groups(rows, groups, outer, False))
    return WrapperInput(
        rows, Encoder("frame").fit(rows), rows, rows, _with_groups(rows, groups, outer, False), matrix=matrix
    )


def _as_matrix(X: Any) -> Any:
    from scipy.sparse import csr_array  # slow to import

    return csr_array(X.to_numpy(float) if isinstance(X, pd.DataFrame) else X)


def _with_groups(X: pd.DataFrame, groups: Any, outer: WrapperInput | None, wanted: bool) -> pd.Series | None:
    if groups is None:
        groups = outer.groups_of(X) if outer and wanted else None
        return None if groups is None else groups.reset_index(drop=True)
    if isinstance(groups, pd.Series) and X.index.is_unique and not groups.index.equals(X.index):
        # Match groups to rows by position, as for labels, unless the wrapper reordered the rows but not the groups.
        known = outer.groups_of(X) if outer and groups.index.sort_values().equals(X.index.sort_values()) else None
        if known is not None and np.array_equal(known, groups.loc[X.index]):
            groups = known
    name = getattr(groups, "name", None) or (outer and getattr(outer.groups, "name", None))
    return pd.Series(np.asarray(groups), name=name) if np.ndim(groups) == 1 else groups


def _nearly_constant_columns(built: pd.DataFrame, source: pd.DataFrame) -> dict[str, float]:
    """Find the columns that a part has made constant up to rounding error, and return the mean of each.

    The rounding error would otherwise still reveal the information that the part removed.
    """
    built, source = (frame.select_dtypes("floating") for frame in (built, source))
    if built.empty:
        return {}
    spread, spread_before = built.max() - built.min(), source.max() - source.min()
    narrowest = spread_before[spread_before > 0].to_numpy().min(initial=1.0)
    limit = RESIDUE * spread_before.reindex(spread.index, fill_value=narrowest)
    return dict(built.loc[:, (spread > 0) & (spread < limit) & built.notna().all()].mean())


class RowInput:
    """A part's encoding of rows, learned from those that it has been taught so far."""

    def __init__(self, form: FormName, outer: Handover) -> None:
        self.form, self.outer = form, outer
        self.encoder, self.memory = RunningEncoder(form), RowMemory()

    def encode(self, x: calls.Row, learning: bool) -> tuple[calls.Row, WrapperRow | None]:
        """Encode a row. Also return what nested parts need to undo the encoding, or None if this part adds nothing."""
        outer = self.outer.given
        if isinstance(outer, WrapperInput) and outer.matrix is not None:
            raise Unsupported(f"a sparse matrix cannot be traced row by row; {ADVICE}")
        if outer and outer.encoder.form != "frame":
            if outer.encoder.form == self.form:
                return x, None
            x = outer.restored(x) if isinstance(outer, WrapperRow) else _restored_row(x, outer)
        if self.form == "frame":
            return x, WrapperRow(x, self.encoder, x, self.memory) if outer else None
        if learning:
            self.encoder.update(x)
        encoded = self.encoder.transform(x)
        return encoded, WrapperRow(x, self.encoder, encoded, self.memory)


def _restored_row(x: calls.Row, outer: WrapperInput) -> calls.Row:
    """Restore one row's original values, for a batch wrapper that trains its learner a row at a time."""
    X = pd.DataFrame([x], index=[-1])
    return next(calls.rows(outer.restored(X, outer.restorable(X))))
