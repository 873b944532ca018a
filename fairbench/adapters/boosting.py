"""What the boosting libraries share: several names for the seed and the threads, and strict column names."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from fairbench.adapters.description import Description


class Booster(Description):
    """A boosting library's estimator.

    Where one setting has several names, the first name is used, unless the user has already set one of them.
    """

    seed_names: ClassVar[tuple[str, ...]]
    thread_names: ClassVar[tuple[str, ...]]
    refused_in_names: ClassVar[str | None] = None
    """A regular expression for the characters that the library refuses in a column's name."""

    @classmethod
    def construct(cls, factory: Any, arguments: Mapping[str, Any], offers: Mapping[str, Any]) -> Any:
        # The seed is left to `configure`, since the suite may have given it under another name.
        others = {name: value for name, value in offers.items() if name not in cls.seed_names}
        return super().construct(factory, arguments, others)

    def unset(self, offers: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in super().unset(offers).items() if name not in self.seed_names}

    @property
    def is_learner(self) -> bool:
        return self.has("predict_proba")

    def configure(self, seed: int) -> None:
        self.set_unless_given(self.seed_names, seed)
        self.set_unless_given(self.thread_names, 1)

    def set_unless_given(self, names: tuple[str, ...], value: Any) -> None:
        given = self.parameters()
        if all(given.get(name) is None for name in names):
            self.part.set_params(**{names[0]: value})

    @property
    def prepares_input(self) -> bool:  # type: ignore[override]
        return self.refused_in_names is not None

    def prepared(self, X: Any, groups: Any) -> Any:
        if self.refused_in_names is None or not isinstance(X, pd.DataFrame):
            return X
        given, names = set(X.columns), dict[str, None]()
        for column in X.columns:
            name = re.sub(self.refused_in_names, "_", str(column))
            while name in names or (name != column and name in given):
                name += "_"
            names[name] = None
        return X.set_axis(list(names), axis=1)
