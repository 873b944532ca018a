"""Train in some of a dataset's domains, and test in others."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from annotated_types import MinLen

from fairbench.core.errors import InputError, Unsupported, listing, unknown
from fairbench.core.notes.procedure import AcrossDomains, Step
from fairbench.core.status import Kind
from fairbench.counts import Array
from fairbench.data.dataset import Dataset
from fairbench.data.values import normalize_label, position_among
from fairbench.methods.sample import Sample
from fairbench.methods.specs import Method
from fairbench.methods.tuning import fit_and_predict
from fairbench.metrics.facts import ProtocolFacts
from fairbench.metrics.outcome import HOME_TEST_SIZE
from fairbench.protocols.base import Fit, Protocol, as_fit
from fairbench.protocols.batch import in_training_order

Domains = str | int | Annotated[list[str | int], MinLen(1)]


@dataclass(frozen=True)
class Transfer(Protocol):
    """Every row of the `train` domains is learned, and every row of the `test` domains tested.

    The in-domain score, called "at home", comes from a further fit, on a holdout split of the training rows.
    Dated training rows must all precede the test rows, unless `by` is "domain", which disregards the dates.
    """

    name = "transfer"
    kind = Kind.BATCH
    always_shown = ("train", "test")
    train: Domains
    test: Domains
    by: Literal["domain"] | None = None

    def __post_init__(self) -> None:
        if both := [
            name for name in _listed(self.test) if normalize_label(name) in map(normalize_label, _listed(self.train))
        ]:
            raise InputError(f"{listing(both)} is in both train and test; the figure at home is given anyway")

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        source, target = _rows_in(dataset, self.train), _rows_in(dataset, self.test)
        if np.isin(source, target).any():
            raise InputError("a domain is in both train and test; the figure at home is given anyway")
        units = dataset.units
        is_shared = np.zeros(len(source), bool) if units is None else np.isin(units[source], units[target])
        if is_shared.any():
            if is_shared.all():
                raise Unsupported("everyone in the training domains is in the test domains too")
            message = f"{is_shared.sum():,} training rows are left out, since their people are among the test rows"
            warnings.warn(message, stacklevel=1)
            source = source[~is_shared]
        if dataset.ordered and self.by is None and source.max() > target.min():
            raise Unsupported(
                "the rows are dated, and the training domains hold later rows than some that are tested; "
                'state by = "domain" to disregard the dates'
            )
        dataset = dataset.singling_out(target)
        train, test = Sample(dataset, in_training_order(dataset, source, seed, fold)), Sample(dataset, target)
        seen = dataset.replacing(ordered=False) if dataset.ordered and self.by == "domain" else dataset
        fitted = fit_and_predict(method, Sample(seen, train.rows), Sample(seen, test.rows), dataset.columns, seed)
        inner, held_out = Sample(seen, train.rows).holdout(HOME_TEST_SIZE, seed)
        home = fit_and_predict(method, inner, held_out, dataset.columns, seed).outcome(held_out)
        return as_fit(fitted, train, test, ProtocolFacts(self.procedure(dataset)), home=home)

    def procedure(self, dataset: Dataset) -> tuple[Step, ...]:
        return (AcrossDomains(*(tuple(map(str, _listed(side))) for side in (self.train, self.test))),)


def _listed(domains: Domains) -> list[str | int]:
    return domains if isinstance(domains, list) else [domains]


def _rows_in(dataset: Dataset, domains: Domains) -> Array:
    if dataset.domain is None:
        raise Unsupported("transfer needs a dataset with domains; give it a `domain`")
    wanted = {name: position_among(dataset.domain.categories, name) for name in _listed(domains)}
    for name, position in wanted.items():
        if position is None:
            raise InputError(unknown("domain", name, dataset.domain.categories))
    return np.flatnonzero(pd.Series(dataset.domain.codes).isin(wanted.values()))
