"""The checks. Each raises if the plugin breaks the promise in its name."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from fairbench import calls
from fairbench.adapters.description import describe
from fairbench.core.errors import Unsupported
from fairbench.data.dataset import Dataset
from fairbench.methods.building_metrics import build_metric
from fairbench.methods.sample import Sample
from fairbench.metrics.declaration import evaluate
from fairbench.metrics.outcome import Outcome
from fairbench.scoring.cell import score_outcome
from fairbench.testing.subject import N_ROWS, Rows, Subject, Trained, in_many_groups

CheckFunction = Callable[[Subject], None]
BLOCK_EDGES = (0, 1, 2, 61, 700, 1001, N_ROWS)
DELAY = 37


def checks_for(subject: Subject) -> Iterator[tuple[str, CheckFunction, Subject]]:
    """Yield each check's name, its function and its subject, for every kind of target that the plugin takes."""
    for one in subject.for_each_target():
        suffix = "" if one.target_kind == "binary" else f" ({one.target_kind})"
        yield from ((name + suffix, check, form) for name, check, form in _checks_on_one_target(one))


def _checks_on_one_target(subject: Subject) -> Iterator[tuple[str, CheckFunction, Subject]]:
    found: list[CheckFunction] = []
    if subject.kind == "dataset":
        found = [dataset_is_seeded, dataset_can_be_sent_to_workers]
    elif subject.kind == "metric":
        found = [metric_is_repeatable, metric_survives_one_group_and_one_class, metric_gives_curves_and_intervals]
    elif hasattr(bare := subject.bare(), "fit"):
        found = [seeding, pickling, inputs_unchanged, unseen_categories, missing_values]
        if hasattr(bare, "add_features"):
            found.append(features_in_blocks_equal_fit)
        if describe(bare).group_coding == "many":
            found += [many_groups, group_first_met_when_predicting]
    yield from ((check.__name__, check, subject) for check in found)
    subject = subject.on_a_stream()
    has_a_stream_inside = subject.kind == "mitigation" and subject.target_kind == "binary"
    if (subject.kind == "learner" or has_a_stream_inside) and calls.is_stream_learner(subject.bare()):
        found = [stream_seeding, stream_pickling, stream_inputs_unchanged, stream_unseen_categories]
        found += [stream_missing_values, predicting_before_learning, no_label_before_its_prediction]
        if subject.stream().takes_blocks:
            found.append(block_path_equals_row_path)
        if describe(subject.bare()).group_coding == "many":
            found.append(stream_of_many_groups)
        yield from ((check.__name__, check, subject) for check in found)


def _require_equal(first: Any, second: Any, failure: str, tolerance: float = 0) -> None:
    for one, other in zip(first, second, strict=True):
        a, b = np.asarray(one), np.asarray(other)
        if a.dtype.kind == b.dtype.kind == "f" and a.shape == b.shape:
            same = np.allclose(a, b, rtol=0, atol=tolerance, equal_nan=True)
        else:
            same = np.array_equal(a, b)
        if not same:
            raise AssertionError(failure)


def _require_untouched(given: Rows, original: Rows, by: str) -> None:
    has_same_rows = given.X.equals(original.X) if hasattr(given.X, "equals") else not (given.X != original.X).nnz
    if not (has_same_rows and given.groups.equals(original.groups) and (given.y == original.y).all()):
        raise AssertionError(f"{by} changed its input in place")


def _answers(subject: Subject, train: Rows, test: Rows) -> list[Any]:
    trained = Trained(subject, train)
    return trained.answers(trained.encoded(test))


def _require_finite(answers: Any) -> None:
    if any(np.asarray(answer).dtype.kind == "f" and np.isnan(answer).any() for answer in answers):
        raise AssertionError("some scores are NaN")


_UNSEEDED = "two runs with one seed differ: take `random_state`, and draw every random number from it"


def seeding(subject: Subject) -> None:
    _require_equal(
        _answers(subject, subject.table(), subject.table(1)),
        _answers(subject, subject.table(), subject.table(1)),
        _UNSEEDED,
    )


def pickling(subject: Subject) -> None:
    trained = Trained(subject, subject.table())
    restored, test = pickle.loads(pickle.dumps(trained)), trained.encoded(subject.table(1))
    _require_equal(trained.answers(test), restored.answers(test), "it answers differently after pickling")


def inputs_unchanged(subject: Subject) -> None:
    trained = Trained(subject, subject.table(missing=True))
    _require_untouched(trained.rows, trained.encoded(subject.table(missing=True)), "fit")
    test = trained.encoded(subject.table(1))
    trained.answers(test)
    _require_untouched(test, trained.encoded(subject.table(1)), "predicting")


def unseen_categories(subject: Subject) -> None:
    _require_finite(_answers(subject, subject.table(), subject.table(1, unseen=True)))


def missing_values(subject: Subject) -> None:
    for in_training in (True, False):
        _require_finite(_answers(subject, subject.table(missing=in_training), subject.table(1, missing=True)))


def features_in_blocks_equal_fit(subject: Subject) -> None:
    trained, selector = Trained(subject, subject.table()), subject.bare()
    X, y, groups = trained.rows
    for name in X.columns:
        calls.call(selector, "add_features", X[[name]], y, sensitive_features=groups)
    if set(selector.get_feature_names_out()) != set(trained.estimator.get_feature_names_out()):
        raise AssertionError("adding the features one at a time selects other ones than fit does")


def many_groups(subject: Subject) -> None:
    train, test = in_many_groups(subject.table()), in_many_groups(subject.table(1))
    answers = _answers(subject, train, test)
    _require_finite(answers)
    _require_equal(answers, _answers(subject, train, test), _UNSEEDED)


def group_first_met_when_predicting(subject: Subject) -> None:
    """Check a group that was absent in training: the plugin may predict for it, or skip the cell with a reason."""
    for absent in (1, 3):
        with suppress(Unsupported):
            _require_finite(
                _answers(subject, in_many_groups(subject.table(), absent), in_many_groups(subject.table(1)))
            )


def _run(stream: calls.Stream, rows: Rows, by_row: bool = False) -> Any:
    return (stream.row_by_row if by_row else stream.test_then_train)(rows.X, rows.y, sensitive_features=rows.groups)


def stream_seeding(subject: Subject) -> None:
    _require_equal(_run(subject.stream(), subject.table()), _run(subject.stream(), subject.table()), _UNSEEDED)


def stream_pickling(subject: Subject) -> None:
    stream = subject.stream()
    _run(stream, subject.table())
    restored = pickle.loads(pickle.dumps(stream))
    _require_equal(
        _run(stream, subject.table(1)), _run(restored, subject.table(1)), "it answers differently after pickling"
    )


def stream_inputs_unchanged(subject: Subject) -> None:
    stream, rows = subject.stream(), subject.table(missing=True)
    _run(stream, rows)
    _require_untouched(rows, subject.table(missing=True), "test_then_train")
    x = next(calls.rows(subject.table().X))
    given = dict(x)
    calls.call(stream.learner, "predict_one", given, sensitive_features=1)
    calls.call(stream.learner, "learn_one", given, 1, sensitive_features=1)
    if given != x:
        raise AssertionError("predict_one or learn_one changed its row in place")


def stream_unseen_categories(subject: Subject) -> None:
    stream = subject.stream()
    _run(stream, subject.table())
    _require_finite(_run(stream, subject.table(1, unseen=True)))


def stream_missing_values(subject: Subject) -> None:
    _require_finite(_run(subject.stream(), subject.table(missing=True)))


def predicting_before_learning(subject: Subject) -> None:
    _require_finite(_run(subject.stream(), subject.table().part(0, 1), by_row=True))


def stream_of_many_groups(subject: Subject) -> None:
    """Check that learning in blocks matches learning row by row, when the group with the highest code arrives late."""
    early, late = in_many_groups(subject.table(), absent=3), in_many_groups(subject.table(1))
    answers = []
    for by_row in (False, True):
        stream = subject.stream()
        _run(stream, early, by_row)
        found = _run(stream, late, by_row)
        _require_finite(found)
        answers.append(found)
    _require_equal(answers[0], answers[1], "with many groups, blocks and rows give other answers", tolerance=1e-9)


def _delays(subject: Subject) -> list[int]:
    stream = subject.stream()
    names_it = describe(stream.learner).takes("delay", "test_then_train")
    return [0, DELAY] if names_it else [0]


def block_path_equals_row_path(subject: Subject) -> None:
    rows = subject.table(missing=True)
    for delay in _delays(subject):
        stream = subject.stream(delay)
        blocks = [_run(stream, rows.part(start, stop)) for start, stop in pairwise(BLOCK_EDGES)]
        joined = [None if pieces[0] is None else np.concatenate(pieces) for pieces in zip(*blocks, strict=True)]
        failure = "test_then_train differs from predict_one and learn_one" + (f" under delay={delay}" if delay else "")
        _require_equal(joined, _run(subject.stream(delay), rows, by_row=True), failure, tolerance=1e-9)


def no_label_before_its_prediction(subject: Subject) -> None:
    """Check that no prediction up to some row changes when later rows, and labels not yet revealed, are changed."""
    rows, other = subject.table(), subject.table(1)
    for delay in _delays(subject):
        honest = _run(subject.stream(delay), rows)
        for row in (0, 40, 333, 334, 1000, 1400):
            later, arrived = row + 1, max(row - delay, 0)
            X, groups = (
                pd.concat([ours[:later], theirs[later:]])
                for ours, theirs in ((rows.X, other.X), (rows.groups, other.groups))
            )
            changed = _run(
                subject.stream(delay), Rows(X, np.append(rows.y[:arrived], rows.y.max() - rows.y[arrived:]), groups)
            )
            before, after = ([None if part is None else part[:later] for part in run] for run in (honest, changed))
            failure = f"a prediction up to row {row} depends on its own label or on later rows, or is unseeded"
            _require_equal(before, after, failure)


def _value_on(subject: Subject, rows: Rows, y_pred: Any) -> float:
    return evaluate(build_metric(subject.part), _outcome(subject, rows, y_pred))[0]


def _outcome(subject: Subject, rows: Rows, y_pred: Any) -> Outcome:
    dataset = Dataset(rows.X, rows.y, rows.groups, privileged=rows.groups.max(), target_kind=subject.target_kind)
    happened = {
        "y_pred": y_pred,
        "y_score": y_pred / 2 if subject.target_kind == "binary" else None,
        "selected": ("income",),
        "seconds": 1.0,
        "model_size": 3,
    }
    return Sample(dataset, np.arange(len(dataset))).outcome(**happened)


def metric_is_repeatable(subject: Subject) -> None:
    first, second = (_value_on(subject, subject.table(), subject.table(1).y) for _ in range(2))
    _require_equal([first], [second], "it gives two values for one outcome")


def metric_survives_one_group_and_one_class(subject: Subject) -> None:
    X, y, groups = subject.table()
    _value_on(subject, Rows(X, y, groups * 0), y)
    _value_on(subject, Rows(X, y * 0, groups), y * 0)


def metric_gives_curves_and_intervals(subject: Subject) -> None:
    """Check that a metric gives a curve along a stream.

    For a metric of the counts, it must end at the overall value.
    """
    metric, stream = (
        build_metric(subject.part),
        replace(_outcome(subject, subject.table(), subject.table(1).y), window=N_ROWS // 5),
    )
    scored = score_outcome(stream, {"metric": metric}, strict=True)
    ends = [curve.values[-1] for curve in scored.curves if curve.scope == "cumulative" and hasattr(metric, "of_counts")]
    failure = "its value for several tables at once is not that for each alone: it must keep the leading axes apart"
    _require_equal(ends, [scored.scores[0]["value"]] * len(ends), failure, tolerance=1e-9)


def dataset_is_seeded(subject: Subject) -> None:
    first, second = subject.bare(), subject.bare()
    if not isinstance(first, Dataset):
        raise AssertionError(f"it gave a {type(first).__name__}, not a fairbench.Dataset")
    _require_equal([first.fingerprint], [second.fingerprint], _UNSEEDED)


def dataset_can_be_sent_to_workers(subject: Subject) -> None:
    dataset = subject.bare()
    first = dataset.columns[:1]
    if not pickle.loads(cloudpickle.dumps(dataset)).take(first).equals(dataset.take(first)):
        raise AssertionError("it holds other values after pickling")
