"""The rule that, in a batch, a method's answer for a row may not depend on the other test rows.

Some test rows are replaced by copies of others, so that the batch has another mix of people. The rest keep their
places, and should keep their answers.
A method that draws random numbers changes some anyway, in one of two ways:

- If it draws for each row, the changes go up and down alike. So they count only if a sign test finds them lopsided.
- If it draws once for each call, they may all go one way. So the same finding must recur in many trials.
"""

from collections import Counter

import numpy as np

from fairbench.adapters.randomness import seed_globals
from fairbench.core.errors import Refused
from fairbench.core.notes.refusals import AnswersDependOnBatch
from fairbench.counts import Array
from fairbench.methods.sample import Sample
from fairbench.standard.fair_play.asking import Copies, answers, chance_of, widens_the_gap

LARGE_SHARE, SMALL_SHARE = 0.5, 0.1
"""The shares of rows that are replaced. A large share reveals even a weak dependence on the other rows. A small share
leaves a batch that still looks like an ordinary one."""
LOPSIDED = 1e-4
TRIALS = 25
"""A method is refused only if one finding recurs in every trial. For an honest method, a finding recurs at most half of
the time, so the chance of refusing it is below `FALSE_ALARM`, even with ten groups."""
Finding = tuple[int, int] | None
"""Evidence from one trial: a group, and the direction (1 or -1) in which its predictions moved. None is the finding
that predictions changed when other rows were replaced, but not when the rows were only reordered."""


def require_independent_answers(copies: Copies, test: Sample, given: Array, fold: int) -> None:
    """Refuse a method whose prediction for a row depends on the other test rows. `given` are its predictions."""
    seen = Counter[Finding]()
    for trial in range(1, TRIALS + 1):
        generator = np.random.default_rng(trial)
        if trial > 1:
            test = test.subset(generator.permutation(len(given)))
            given = _predicted(copies, test, trial)
        batch, is_judged = _with_another_mix(test, given, fold, generator)
        moves = (_predicted(copies, test.subset(batch), trial) - given) * is_judged
        changed, reordered = int((moves != 0).sum()), 0
        seen.update(_lopsided(moves, test.groups.to_numpy()))
        if chance_of(changed, 0) < LOPSIDED:
            order = generator.permutation(len(given))
            reordered = int((_predicted(copies, test.subset(order), trial) != given[order]).sum())
            seen[None] += not reordered
        if trial not in seen.values():
            return
    raise Refused(AnswersDependOnBatch(int(is_judged.sum()), changed, reordered))


def _predicted(copies: Copies, rows: Sample, seed: int) -> Array:
    model = copies()
    seed_globals(seed)
    return answers(model, rows)[1]


def _with_another_mix(test: Sample, given: Array, fold: int, generator: np.random.Generator) -> tuple[Array, Array]:
    """Replace some rows by copies of others. The folds take turns with three kinds of batch.

    They get a much wider gap, a slightly wider one, or many more positive predictions. Return the new batch, as
    positions in the old one, and which rows were neither replaced nor copied.
    """
    widens, lots = widens_the_gap(test, given), generator.random(len(given))
    is_wanted, share = [(widens, LARGE_SHARE), (widens, SMALL_SHARE), (given == 1, LARGE_SHARE)][fold % 3]
    is_replaced, is_copied = ~is_wanted & (lots < share), is_wanted & (lots < share)
    batch = np.arange(len(given))
    if is_copied.any():
        batch[is_replaced] = generator.choice(np.flatnonzero(is_copied), is_replaced.sum())
    return batch, lots >= share


def _lopsided(moves: Array, groups: Array) -> list[Finding]:
    """List the groups in which far more answers moved one way than the other."""
    moved = Counter(zip(groups[moves != 0].tolist(), moves[moves != 0].tolist(), strict=True))
    return [(group, way) for (group, way), rows in moved.items() if chance_of(rows, moved[group, -way]) < LOPSIDED]
