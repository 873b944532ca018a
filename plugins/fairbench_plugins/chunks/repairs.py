"""The mitigations `chunk-reweighing` and `chunk-massaging`."""

import numpy as np

from fairbench.counts import Array
from fairbench_plugins.chunks.backlog import Chunk
from fairbench_plugins.chunks.ranker import log_odds
from fairbench_plugins.chunks.wrapper import ChunkRepair


class ChunkReweighing(ChunkRepair):
    """Teaches a stream learner by chunks, and reweighs each chunk on which its decisions favoured a group.

    Iosifidis, Tran and Ntoutsi (2019), as the first author's later program runs it. The rows of a chunk are predicted
    and held back. Once all their labels have come, the gap in those decisions, with k grants among n rows, is

        k_1 / (n_1 + 1) - k_0 / (n_0 + 1)

    If its size exceeds `tolerance`, a row of group s with label y gets the weight n_s n_y / (n n_sy), counted in the
    chunk. The chunk is then learned either way. Nothing steers the gap to 0. It needs the groups only to learn.

    Departures: each row is learned exactly once. Under sample weights, counts are of weight.
    """

    _gives_weights = True

    def _repaired(self, chunk: Chunk, mass: Array) -> Chunk:
        table, cell = _table(chunk, mass), (chunk.groups, chunk.labels)
        if_independent = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
        # The row's share of its cell comes first, since the cell's factor alone can overflow.
        shares = np.divide(mass, table[cell], out=np.zeros(len(mass)), where=mass > 0)
        unit = chunk.weights.max() / mass.max()
        return chunk._replace(weights=shares * if_independent[cell] * unit)


class ChunkMassaging(ChunkRepair):
    """Teaches a stream learner by chunks, and relabels each chunk on which its decisions favoured a group.

    Iosifidis, Tran and Ntoutsi (2019). Chunks are chosen for repair as by `chunk-reweighing`. With n_s rows in group
    s, of which n_s1 are positive,

        M = (n_0 n_11 - n_1 n_01) / n, rounded up.

    Naive Bayes is fitted to the chunk. Its M best-ranked negatives of the worse-off group are promoted, and its M
    worst-ranked positives of the other are demoted. Equal scores go by row order. It needs the groups only to learn.

    Departures from the first author's later program: labels really change; the ranker sees no later row; each row is
    learned exactly once; and either group may be the worse off, as in the earlier program. Under sample weights, M is
    a weight.
    """

    def _repaired(self, chunk: Chunk, mass: Array) -> Chunk:
        table = _table(chunk, mass)
        for_privileged, for_others = table[0, 0] * table[1, 1], table[0, 1] * table[1, 0]
        # This is n times M, less a margin so that rounding cannot add a flip.
        excess = abs(for_privileged - for_others) - 1e-12 * (for_privileged + for_others)
        if excess <= 0:
            return chunk
        scores, labels = log_odds(chunk.frame(), chunk.labels, mass), chunk.labels.copy()
        better_off = int(for_privileged > for_others)
        for group, label, priority in (1 - better_off, 0, -scores), (better_off, 1, scores):
            queue = np.flatnonzero((chunk.groups == group) & (chunk.labels == label) & (mass > 0))
            queue = queue[np.argsort(priority[queue], kind="stable")]
            n_flips = np.searchsorted(table.sum() * mass[queue].cumsum(), excess) + 1
            labels[queue[:n_flips]] = 1 - label
        self.details_["relabelled"] = self.details_.get("relabelled", 0) + int((labels != chunk.labels).sum())
        return chunk._replace(labels=labels)


def _table(chunk: Chunk, mass: Array) -> Array:
    """Return the weight by group and label."""
    return np.bincount(2 * chunk.groups + chunk.labels, mass, minlength=4).reshape(2, 2)
