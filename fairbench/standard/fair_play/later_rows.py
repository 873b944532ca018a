"""The rule that, on a stream, an answer may depend on earlier rows only.

Only a method that takes blocks of rows, with their labels, could break it.
"""

from collections.abc import Callable

import numpy as np

from fairbench.adapters.randomness import seed_globals
from fairbench.core.errors import Refused
from fairbench.core.notes.refusals import ReadsAhead
from fairbench.counts import Array
from fairbench.methods.building import Context
from fairbench.methods.cost import Clock
from fairbench.methods.fitted_method import FittedMethod
from fairbench.methods.sample import Sample
from fairbench.methods.specs import Method
from fairbench.protocols.prequential import stream_selection
from fairbench.standard.fair_play.asking import FALSE_ALARM, chance_of, widens_the_gap
from fairbench.standard.sampling import with_rows

ROWS_ONE_BY_ONE = 300
TRIALS = 10
"""How often `_follows_the_future` repeats its test. An honest method that draws random numbers looks guilty in one
trial at most a quarter of the time, so the chance that it does in all of them is below `FALSE_ALARM`."""
Run = Callable[[Sample], Array]
"""Gives a new model's predictions along a stream."""


def require_no_look_ahead(method: Method, stream: Sample, given: Array, seed: int, run: Run) -> bool:
    """Refuse a method that reads ahead in a block. `given` are its predictions.

    A cut is drawn at random, with the method's own predictions as the seed. A new model gets the rows before the cut as
    one block, and some rows after it one at a time. Random draws and rounding may change some answers. So the method is
    refused only if it is now far less accurate, or if the changes can be traced to later rows.

    Return whether it gave exactly the same answers for blocks as for single rows.
    """
    cut = 1 + int(np.random.default_rng(np.packbits(given == 1)).integers(len(given) - 1))
    again = _without_blocks_after(cut, method, stream, seed)
    if again is None or not len(changed := np.flatnonzero(again != given[: len(again)])):
        return True
    was_right = (given == stream.y)[changed[changed >= cut]]
    has_lost_accuracy = chance_of(int(was_right.sum()), int((~was_right).sum())) < FALSE_ALARM
    if has_lost_accuracy or _follows_the_future(int(changed[len(changed) // 2]), stream, given, run):
        raise Refused(ReadsAhead(len(again), len(changed)))
    return False


def _without_blocks_after(cut: int, method: Method, stream: Sample, seed: int) -> Array | None:
    """Predict the rows before `cut` as a block, and some more one by one. Return None if it takes no blocks."""
    seed_globals(seed)
    context = Context.of(stream.dataset, seed, streaming=True)
    selection = stream_selection(method, stream, context, Clock())
    learner = FittedMethod(selection, method, context).learner
    driver = learner.stream(0)
    if not driver.takes_blocks:
        return None
    predicted = []
    for rows, drive in ((slice(cut), driver.test_then_train), (slice(cut, cut + ROWS_ONE_BY_ONE), driver.row_by_row)):
        block = stream.subset(rows)
        features = selection.stream_features(block.X(selection.needed), block.groups)
        predicted.append(drive(features, block.y, sensitive_features=learner.coded(block.groups))[0])
    return np.concatenate(predicted)


def _follows_the_future(row: int, stream: Sample, given: Array, run: Run) -> bool:
    """Tell whether the predictions up to and including `row` depend on that row's label or on later rows.

    In every trial, they must change when that label and the later rows are altered, and stay the same when the
    original stream is run again.
    """
    positions, others = np.arange(len(given)), np.flatnonzero(widens_the_gap(stream, given))
    positions[row + 1 :] = np.resize(others, len(given) - row - 1)
    data = with_rows(stream.dataset, stream.rows[positions])
    altered = Sample(data.replacing(y=np.concatenate([data.y[:row], 1 - data.y[row:]])), np.arange(len(given)))

    def repeats(rows: Sample) -> bool:
        return np.array_equal(run(rows)[: row + 1], given[: row + 1])

    return all(not repeats(altered) and repeats(stream) for _ in range(TRIALS))
