"""The records in which a compiled tree is kept, and the rows that it reads.

Indices are unsigned wherever they can be, because numba then leaves out its test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import inlined

PLAIN, FAHT, FAHT_PRODUCT, KAMIRAN = range(4)
DEPRIVED, FAVOURED, EVERYONE = range(3)
NO, YES = (EVERYONE, 0), (EVERYONE, 1)
ROOT = np.uint32(0)
NodeIndex = int | np.uint32

# Each node has one array of LEVEL records, in which each nominal column has a range of places. The first place of a
# range counts missing values, the second counts levels that have no code, and the column's own levels follow.
MISSING, UNLISTED, FIRST_LEVEL = np.arange(3, dtype=np.uint32)

Row = tuple[Array, Array]  # its numbers, with NaN for a missing one; and its codes, which are places in a node's levels
Block = tuple[Array, Array, Array, Array, Array]  # numbers[row, place], codes[row, place], labels, groups and weights

COLUMN = np.dtype(
    [
        ("place", "u4"),  # among a row's numbers, or among its codes
        ("start", "u4"),  # of its stretch of a node's levels. Both ends are 0 for a numeric column.
        ("stop", "u4"),
    ]
)
# A column that a leaf has taken.
SLOT = np.dtype(
    [
        ("column", "u4"),
        ("summary", "u4"),  # which of the leaf's summaries it has, if it is numeric
        ("ceiling", "f8"),  # during an attempt to split: no split on this column has more merit
    ]
)
# Some weighted values of a numeric column.
GAUSSIAN = np.dtype(
    [
        ("weight", "f8"),
        ("origin", "f8"),  # the first value. Sums are taken from there, so that little is lost to rounding.
        ("sum", "f8"),
        ("squares", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("mean", "f8"),  # this and the next two are set by a refresh
        ("precision", "f8"),  # 1 / variance
        ("log_precision", "f8"),
    ]
)
# A code of a nominal column at a node.
LEVEL = np.dtype(
    [
        ("weight", "f8", (2, 2)),  # by [group, label]
        ("log_ratio", "f8"),  # of its likelihoods under the labels 1 and 0; 0 until a refresh has set it
        ("child", "i8"),  # 0 if none
    ]
)
NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("column", "u4"),
        ("first_child", "u4"),  # 0 in a leaf
        ("second_child", "u4"),  # 0 where the levels hold the children
        ("default_child", "u4"),  # for a new level: the heaviest, unless the split is on missingness
        ("missing_child", "u4"),  # for a missing value: likewise
        ("alternate", "u4"),  # the root of a tree that may take this one's place; 0 if none
        ("n_slots", "u4"),  # the columns that the leaf has taken
        ("n_offered", "u4"),  # the columns that it drew them from, in a forest
        ("no", "f8"),  # the weight of the label 0, with what it inherited at its parent's split
        ("yes", "f8"),  # that of the label 1
        ("weight", "f8", (2, 2)),  # by [group, label], without what it inherited
        ("learned", "f8"),  # the sum of those
        ("since_attempt", "f8"),
        ("since_refresh", "f8"),
        ("log_odds", "f8"),  # of `yes` to `no`, at the last refresh
        ("bayes_lead", "f8"),  # how much more often naive Bayes was right here than the majority
        ("born", "i8"),  # rows that the tree had learned by then, if it never discards nodes
    ]
)


class Settings(NamedTuple):
    criterion: int
    grace_period: float
    delta: float
    tau: float
    max_nodes: int


class Arrays(NamedTuple):
    """One tree. A node of zeros is an empty leaf."""

    columns: Array
    nodes: Array
    slots: Array  # [node, slot]
    summaries: Array  # [node, summary, group, label] a Gaussian. EVERYONE's are pooled at a refresh.
    levels: Array  # [node, level]
    table: Array  # room for the widest candidate split
    seen: Array  # room to list the levels of one column
    spare: Array  # with n nodes in use, spare[n:] are the empty ones


@inlined
def by_label(level_or_node: Any) -> tuple[float, float]:
    """Return the weights of the labels 0 and 1 that a level or a node has learned, over both groups."""
    weight = level_or_node.weight
    return weight[DEPRIVED, 0] + weight[FAVOURED, 0], weight[DEPRIVED, 1] + weight[FAVOURED, 1]
