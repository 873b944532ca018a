"""Fitting a method on training rows, and predicting test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fairbench import calls
from fairbench.adapters.randomness import seed_pytorch
from fairbench.counts import Array
from fairbench.data.blocks import ColumnBlocks
from fairbench.methods import sharing
from fairbench.methods.building import Context
from fairbench.methods.cost import Clock, Cost
from fairbench.methods.facts import method_facts, part_details
from fairbench.methods.fitted_method import FittedMethod
from fairbench.methods.sample import Sample
from fairbench.methods.selection import Selection
from fairbench.methods.specs import Method
from fairbench.metrics.facts import MethodFacts
from fairbench.metrics.outcome import Outcome


@dataclass(frozen=True)
class Fitted:
    """A fitted method and its predictions."""

    model: FittedMethod | None
    """None if nothing was selected."""
    y_pred: Array
    y_score: Array | None
    selected: tuple[str, ...]
    cost: Cost
    model_size: float | None
    facts: MethodFacts
    details: dict[str, Any]

    def outcome(self, test: Sample, **more: Any) -> Outcome:
        return test.outcome(
            y_pred=self.y_pred,
            y_score=self.y_score,
            selected=self.selected,
            seconds=self.cost.seconds,
            cpu_seconds=self.cost.cpu_seconds,
            model_size=self.model_size,
            method_facts=self.facts,
            details=self.details,
            **more,
        )


def fit_untuned(method: Method, train: Sample, test: Sample, columns: Sequence[str], seed: int) -> Fitted:
    """Fit the whole method on these columns at its given settings, without tuning, and predict the test rows."""
    return learn_after(select(method, train, columns, seed), method, train, test, seed)


def select(method: Method, train: Sample, columns: Sequence[str], seed: int) -> Selection:
    selection = Selection(method.selector, Context.of(train.dataset, seed), Clock())
    if isinstance(train.dataset.blocks, ColumnBlocks) and selection.is_incremental:
        selection.add(train, columns)
    else:
        selection.fit(train, columns)
    return selection


def learn_after(selection: Selection, method: Method, train: Sample, test: Sample, seed: int) -> Fitted:
    """Fit the learner on the selected features, and predict the test rows. The cost includes the selection so far."""
    if not selection.selected:
        y_pred, constant = train.dataset.target.constant_answers(train.y, train.relative_weights, len(test.rows))
        facts = replace(method_facts(selection, None, train.dataset), empty_selection=True)
        return Fitted(None, y_pred, constant, (), selection.clock.cost, None, facts, part_details(selection, None))
    clock, context = Clock(), Context.of(train.dataset, seed)
    X, y, groups, weights = train.X(selection.needed), train.y, train.groups, train.relative_weights
    links = train.links
    seed_pytorch(seed)  # so that a network starts as it would by hand, whatever was tuned or selected before it
    sharing.start_a_method()
    with clock.running():
        model = FittedMethod(selection, method, context)
        model.fit(X, y, groups, weights, links)
    X, groups = test.X(selection.needed), test.groups
    with clock.running():
        y_score, y_pred = model.scores_and_predictions(X, groups)
    cost, size = selection.clock.cost + clock.cost, calls.model_size(model.estimator_)
    facts, details = method_facts(selection, model, train.dataset), part_details(selection, model)
    return Fitted(model, y_pred, y_score, selection.selected, cost, size, facts, details)
