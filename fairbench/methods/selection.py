"""Feature selection: running a selector, and preparing the features that the learner then gets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairbench import calls
from fairbench.adapters.description import describe
from fairbench.core.errors import Unsupported
from fairbench.counts import LABEL
from fairbench.data.dataset import MAX_VALUES_IN_MEMORY
from fairbench.data.splits import RowLinks
from fairbench.data.values import own_copy
from fairbench.methods.building import Context, build
from fairbench.methods.cost import Clock
from fairbench.methods.handover import Handover
from fairbench.methods.inputs import BatchInput
from fairbench.methods.sample import Sample
from fairbench.methods.specs import Spec
from fairbench.methods.targets import require_target
from fairbench.methods.wrapper_input import WrapperInput, as_frame, same_values

VALUES_IN_A_BLOCK = 2_000_000


class Selection:
    """The state of one selector as columns arrive. With no selector, every column is kept.

    If the selector only picks columns, the learner gets the original columns that the picked ones came from. If it
    `constructs` new features, the learner gets its output, much as it would get a wrapper's.
    """

    def __init__(self, spec: Spec | None, context: Context, clock: Clock) -> None:
        self.clock, self._seed, self._inner = clock, context.seed, Handover()
        self.selector: Any = None if spec is None else build(spec, context, self._inner)
        part = describe(self.selector)
        if part.has("fit_resample"):
            raise Unsupported(f"{part.name} resamples rows, and selects no columns; put it in an imblearn Pipeline")
        if spec is not None and part.reads_rows:
            require_target(part, context.target)
        self.is_incremental = spec is None or part.has("add_features")
        self.reads_rows = spec is not None and part.reads_rows
        self._form = (spec.input or part.input(streaming=False)) if spec and self.reads_rows else "frame"
        if self._form == "sparse":
            raise Unsupported('a selector keeps columns by name, so it cannot take the input form "sparse"')
        self._coding = context.coding
        if self._coding:
            self._coding.admit(part, self._inner)
        self._most_levels, self._may_rewrite = part.most_levels, part.may_rewrite
        self._sources: dict[str, str] = {}
        self.columns: list[str] = []
        """The columns that have arrived."""
        self.selected: tuple[str, ...] = ()
        """The original columns that the learner draws on."""
        self.names: list[str] = []
        """The names of the selector's output columns."""
        self.needed: Sequence[str] = ()
        """The columns that `features` takes."""
        self.constructs = self.transforms = False

    def fit(self, train: Sample, columns: Sequence[str]) -> None:
        """Select from all of `columns` at once."""
        if self.selector is not None:
            self._feed("fit", train, columns)
        self._settle(train, columns)

    def add(self, train: Sample, columns: Sequence[str]) -> None:
        """Give the selector more columns, a block at a time."""
        width = max(1, VALUES_IN_A_BLOCK // len(train.dataset))
        if self.selector is not None:
            for start in range(0, len(columns), width):
                self._feed("add_features", train, columns[start : start + width])
        self._settle(train, columns)

    def features(self, X: pd.DataFrame, groups: Any) -> tuple[pd.DataFrame, WrapperInput | None]:
        """Turn the `needed` columns into the learner's features.

        If the selector `constructs` features, also return its input, from which the learner can recover the original
        columns. Otherwise the second result is None.
        """
        if not self.transforms:
            return X, None
        given = replace(self._input.encode(X, self._coded(groups)), by_selector=True)
        built = self._transformed(given)
        if self.constructs:
            return built, given
        if self._only_picked(built, given):
            return given.frame[list(self.selected)], None
        # The selector changes these rows but not the training rows, as when it clips to the training range.
        outputs = [output for name in self.selected for output in given.encoder.outputs[name]]
        changed = given.encoded[outputs].assign(**built)
        return given.restored(changed, [] if self._form == "frame" else list(self.selected)), None

    def stream_features(self, X: pd.DataFrame, groups: pd.Series | None) -> pd.DataFrame:
        """Return a stream learner's features for a block of rows. Refuse a transform that depends on later rows."""
        features, _ = self.features(X, groups)
        if self.transforms and (half := len(X) // 2):
            early, _ = self.features(X[:half], None if groups is None else groups[:half])
            if not all(same_values(early[name], features[name][:half]) for name in features.columns):
                raise Unsupported("the selector's transform of a row depends on other rows, so it would look ahead")
        return features

    @property
    def is_two_sided(self) -> bool:
        return self._inner.is_two_sided

    def _coded(self, groups: Any) -> Any:
        return self._coding.for_part(groups, self._inner) if self._coding else groups

    def _feed(self, method: str, train: Sample, columns: Sequence[str]) -> None:
        X, y, groups, weights = self._training_rows(train, columns)
        links = train.links if self.reads_rows else RowLinks()
        with self.clock.running():
            self._input = BatchInput(self._form, Handover(), self._most_levels)
            given = replace(self._input.encode(X, groups), links=links)
            optional = {"sensitive_features": groups, "sample_weight": weights, "random_state": self._seed}
            handed = given.handed.copy() if self._inner.is_read else own_copy(given.handed)
            with self._inner.providing(given):
                calls.call(self.selector, method, handed, y, **optional, row_units=links.units, row_order=links.order)
        self._sources |= given.encoder.sources

    def _training_rows(self, train: Sample, columns: Sequence[str]) -> tuple[Any, ...]:
        if self.reads_rows:
            return train.X(columns), train.y, self._coded(train.groups), train.relative_weights
        name = train.dataset.sensitive.columns[0] if self._inner.has_two_groups else train.dataset.group_codes.name
        no_groups = pd.Series([], dtype=LABEL, name=name)
        return pd.DataFrame(np.empty((0, len(columns))), columns=list(columns)), train.y[:0], no_groups, None

    def _settle(self, train: Sample, arrived: Sequence[str]) -> None:
        self.columns += arrived
        if self.selector is None:
            self.needed = self.selected = tuple(self.columns)
            return
        with self.clock.running():
            names = [str(name) for name in self.selector.get_feature_names_out()]
        positional = {f"x{at}": name for at, name in enumerate(self._sources)}
        if not self._sources.keys() & positional.keys():  # scikit-learn's names for the columns of an array
            names = [positional.get(name, name) for name in names]
        self.names = names
        declared = getattr(self.selector, "source_columns_", None)
        self.constructs = declared is not None or not self._sources.keys() >= set(names)
        if names and self.constructs:
            names = list(self._sources if declared is None else declared)
        kept = {self._sources.get(name, name) for name in names}
        self.needed = self.selected = tuple(name for name in self.columns if name in kept)
        self.transforms = bool(names) and (self.constructs or self._may_rewrite)
        if self.transforms:
            self._prepare_to_transform(train)

    def _prepare_to_transform(self, train: Sample) -> None:
        """Encode all the columns so far together, and check whether `transform` changes any training value."""
        if len(self.columns) * len(train.dataset) <= MAX_VALUES_IN_MEMORY:
            self.needed = tuple(self.columns)
        if not self.is_incremental and (self.constructs or not self.reads_rows):
            return
        X, _, groups, _ = self._training_rows(train, self.needed)
        self._input = BatchInput(self._form, Handover(), self._most_levels)
        given = self._input.encode(X, groups)
        if self.reads_rows and not self.constructs:
            self.constructs = not self._only_picked(self._transformed(given), given)

    def _only_picked(self, built: pd.DataFrame, given: WrapperInput) -> bool:
        return all(same_values(built[name], given.encoded[name]) for name in self.names)

    def _transformed(self, given: WrapperInput) -> pd.DataFrame:
        optional = {"sensitive_features": given.groups, "random_state": self._seed}
        with self._inner.providing(given):
            built = as_frame(calls.call(self.selector, "transform", given.handed.copy(), **optional))
        if len(built) != len(given.handed):
            raise ValueError(f"transform gave {len(built):,} rows for {len(given.handed):,}")
        if not built.columns.is_unique or set(built.columns) != set(self.names):
            built = built.set_axis(self.names, axis=1)
        return given.named(built.reset_index(drop=True))
