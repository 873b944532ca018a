"""What the boosting libraries share: native categories, early stopping, aliases, and strict column names."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from fairbench.adapters.description import LABELS, NUMBER_ONLY, Description
from fairbench.adapters.fit_call import FitCall
from fairbench.core.errors import InputError, unknown
from fairbench.core.parameters import named_parameters
from fairbench.data.forms import FormName


class Booster(Description):
    """A boosting library's estimator.

    Where one setting has several names, the first name is used, unless the user has already set one of them.
    """

    prepares_input = True
    seed_names: ClassVar[tuple[str, ...]]
    thread_names: ClassVar[tuple[str, ...]]
    early_stopping_names: ClassVar[tuple[str, ...]]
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

    @property
    def default_targets(self) -> frozenset[str]:
        if not self.is_learner:
            return NUMBER_ONLY
        return LABELS if self.is_from_library else super().default_targets

    def configure(self, seed: int) -> None:
        self.set_unless_given(self.seed_names, seed)
        self.set_unless_given(self.thread_names, 1)
        self.refuse_ignored_parameters()

    def default_input(self, streaming: bool) -> FormName:
        return "categories"

    @property
    def needs_validation_rows(self) -> bool:
        given = self.parameters()
        return any(given.get(name) for name in self.early_stopping_names)

    @property
    def splits_its_rows(self) -> bool:
        return self.needs_validation_rows or super().splits_its_rows

    def fit(self, call: FitCall) -> Any:
        self.refuse_ignored_parameters()  # again, since a search may have set some
        if self.needs_validation_rows:
            training, validation = call.without_validation_rows()
            call = training.with_keywords(**self.validation_keywords(validation))
        return super().fit(call)

    def validation_keywords(self, validation: FitCall) -> dict[str, Any]:
        """Return the arguments of `fit` that give it these rows to stop early on."""
        raise NotImplementedError

    def refuse_ignored_parameters(self) -> None:
        """Refuse a parameter that the constructor has accepted through `**kwargs`, and that the library never reads."""
        named = {name for kind in type(self.part).__mro__[:-1] for name in named_parameters(kind)}
        for name, value in self.parameters().items():
            if name not in named and value is not None and self.ignores(name, value):
                raise InputError(f"{self.name} would ignore an " + unknown("parameter", name, sorted(named)))

    def ignores(self, name: str, value: Any) -> bool:
        """Ask the library whether it would ignore this parameter."""
        return False

    def set_unless_given(self, names: tuple[str, ...], value: Any) -> None:
        given = self.parameters()
        if all(given.get(name) is None for name in names):
            self.part.set_params(**{names[0]: value})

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
