"""The protocols of the standard benchmark's tracks. Their rows come from hashes, and they check fair play."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, cast

import numpy as np
from annotated_types import Ge

from fairbench.adapters.randomness import seed_globals
from fairbench.core.errors import Refused, Unsupported
from fairbench.core.notes.procedure import CrossValidation, FeaturesArrive, PredictThenLearn, Step
from fairbench.core.notes.refusals import BuildsFeatures
from fairbench.core.status import Kind, ReadsGroup
from fairbench.data.dataset import Dataset
from fairbench.data.splits import hashed_kfold_rows, hashed_order
from fairbench.methods.building import Context
from fairbench.methods.cost import Clock
from fairbench.methods.facts import method_facts, part_details
from fairbench.methods.fitted_method import FittedMethod
from fairbench.methods.fitting import Fitted, fit_untuned
from fairbench.methods.sample import Sample
from fairbench.methods.selection import Selection
from fairbench.methods.specs import Method
from fairbench.methods.tuning import fit_and_predict, tune
from fairbench.metrics.facts import ProtocolFacts
from fairbench.protocols.base import Fit, Protocol, as_fit
from fairbench.protocols.prequential import Prequential
from fairbench.standard.editions import FIFTHS
from fairbench.standard.fair_play.asking import FEW_ROWS, answers, copies_of
from fairbench.standard.fair_play.group import Reads, reads_group
from fairbench.standard.fair_play.known_labels import require_ignorance
from fairbench.standard.fair_play.later_rows import require_no_look_ahead
from fairbench.standard.fair_play.other_rows import require_independent_answers

SHUFFLES = 3
INVERTED_ROWS = 3000


@dataclass(frozen=True)
class _Folds(Protocol):
    folds: Annotated[int, Ge(2)] = 5

    @property
    def n_folds(self) -> int:
        return self.folds

    def procedure(self, dataset: Dataset) -> tuple[Step, ...]:
        return (CrossValidation(self.folds),)

    def samples(self, dataset: Dataset, seed: int, fold: int) -> tuple[Sample, Sample]:
        """Return the training rows and the test rows, each shuffled."""
        _require_a_plain_table(dataset)
        whole = Sample(dataset, np.arange(len(dataset)))
        _, test = hashed_kfold_rows(whole.strata, self.folds, fold, seed, dataset.units)
        order = hashed_order(len(dataset), f"order {seed}")
        is_tested = np.isin(order, test)
        return whole.subset(order[~is_tested]), whole.subset(order[is_tested])


@dataclass(frozen=True)
class StandardBatch(_Folds):
    """Folds, in which an answer may not depend on the other test rows."""

    name = "standard-batch"
    kind = Kind.BATCH

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        train, test = self.samples(dataset, seed, fold)

        def fit_again(rows: Sample = train, tested: Sample | None = None) -> Fitted:
            seed_globals(seed)
            # By default, predict a few training rows and not the test rows. The checks copy this model, and need one
            # that has seen no test row.
            return fit_and_predict(method, rows, tested or rows.subset(slice(FEW_ROWS)), dataset.columns, seed)

        fitted, facts = fit_again(), ProtocolFacts(self.procedure(dataset))
        if fitted.model is None:  # nothing was selected
            constant = np.full(len(test.rows), fitted.y_pred[0])
            return _checked(as_fit(replace(fitted, y_pred=constant, y_score=None), train, test, facts), "no")
        copies = copies_of(fitted.model, lambda: cast(FittedMethod, fit_again().model))
        clock = Clock()
        with clock.running():
            y_score, y_pred = answers(fitted.model, test)
        require_independent_answers(copies, test, y_pred, fold)
        if fold == self.folds - 1:
            inverted = _inverted(dataset)
            some, tested = Sample(inverted, train.rows[:INVERTED_ROWS]), Sample(inverted, test.rows)
            require_ignorance(train, test, y_pred, fit_again(some, tested).y_pred)
        fitted = replace(fitted, y_pred=y_pred, y_score=y_score, cost=fitted.cost + clock.cost)
        return _checked(as_fit(fitted, train, test, facts), reads_group(copies, test, seed))


@dataclass(frozen=True)
class StandardFeatures(_Folds):
    """The same folds. The selector only names columns: it never sees a test row, and cannot change a value."""

    name = "standard-features"
    kind = Kind.FEATURE_STREAM

    def procedure(self, dataset: Dataset) -> tuple[Step, ...]:
        return CrossValidation(self.folds), FeaturesArrive()

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        train, test = self.samples(dataset, seed, fold)
        search = tune(method, train, dataset.columns, seed)
        method = search.method
        selection = Selection(method.selector, Context.of(dataset, seed), Clock())
        if selection.is_incremental:
            selection.add(train, dataset.columns)
        else:
            selection.fit(train, dataset.columns)
        if selection.constructs:
            raise Refused(BuildsFeatures())
        fitted = fit_untuned(replace(method, selector=None), train, test, selection.selected, seed)
        of_selector = method_facts(selection, None, dataset)
        facts = replace(fitted.facts, caveats=of_selector.caveats, fairness_aware=of_selector.fairness_aware)
        cost, model = fitted.cost + selection.clock.cost, fitted.model
        fitted = search.added_to(replace(fitted, facts=facts, details=part_details(selection, None), cost=cost))
        fit = as_fit(fitted, train, test, ProtocolFacts(self.procedure(dataset)))
        return _checked(fit, reads_group(lambda: model, test, seed) if model else "no")


@dataclass(frozen=True)
class StandardStream(Protocol):
    """Each row is predicted and then learned, in a shuffled order. An answer may depend on earlier rows only."""

    name = "standard-stream"
    kind = Kind.ROW_STREAM

    def procedure(self, dataset: Dataset) -> tuple[Step, ...]:
        return (PredictThenLearn(),)

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        _require_a_plain_table(dataset)
        stream = Sample(dataset, hashed_order(len(dataset), f"order {seed}"))

        def run(rows: Sample) -> Fit:
            seed_globals(seed)
            return Prequential(shuffle=True).along(rows.rows, method, rows.dataset, seed)

        fit = run(stream)
        y_pred = fit.outcome.y_pred
        has_one_path = require_no_look_ahead(method, stream, y_pred, seed, lambda rows: run(rows).outcome.y_pred)
        if seed == SHUFFLES - 1:
            first = min(INVERTED_ROWS, len(dataset) // 2)
            inverted = run(Sample(_inverted(dataset), stream.rows[:first])).outcome.y_pred
            require_ignorance(stream.subset(slice(first, None)), stream.subset(slice(first)), y_pred[:first], inverted)
        copies = copies_of(fit.model, lambda: cast(FittedMethod, run(stream).model))
        found = reads_group(copies, stream.subset(slice(FEW_ROWS)), seed)
        # The check above predicts single rows only. If the method answers differently when it is given blocks of rows,
        # it might read the group there.
        if found == "no" and not has_one_path:
            found = "unknown"
        return _checked(fit, found, fifths=fit.outcome.counts_in_stretches(FIFTHS).sides().table.astype(int).tolist())


def _require_a_plain_table(dataset: Dataset) -> None:
    if dataset.weights is not None or dataset.blocks or dataset.target_kind != "binary":
        raise Unsupported("the benchmark's protocols need a table in memory, with two labels and no weights")


def _inverted(dataset: Dataset) -> Dataset:
    return dataset.replacing(y=1 - dataset.y)


def _checked(fit: Fit, reads: Reads, fifths: list[Any] | None = None) -> Fit:
    """Add what the checks found to a fit's facts."""
    found = "yes" if fit.outcome.method_facts.reads_group is ReadsGroup.DECIDES_BY_IT else reads
    facts = replace(fit.outcome.protocol_facts, reads_group_checked=found, fifths=fifths)
    return replace(fit, outcome=replace(fit.outcome, protocol_facts=facts))


STANDARD_PROTOCOLS: dict[str, type[Protocol]] = {
    kind.name: kind for kind in (StandardBatch, StandardStream, StandardFeatures)
}
