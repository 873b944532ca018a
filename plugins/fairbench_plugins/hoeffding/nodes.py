"""The records in which a compiled tree is kept."""

from typing import Any, NamedTuple

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import inlined

PLAIN, FAHT, FAHT_PRODUCT, KAMIRAN = range(4)
DEPRIVED, FAVOURED, EVERYONE = range(3)
NO, YES = (EVERYONE, 0), (EVERYONE, 1)
ROOT = np.uint32(0)  # unsigned, as the links between nodes are
NodeIndex = int | np.uint32

# A column at a leaf: a Gaussian for each [group, label]. A nominal one uses only the weights, of which the two
# groups' count UNLISTED levels, and EVERYONE's does not.
SUMMARY = np.dtype(
    [("column", "u4"), ("n_levels", "i4")]
    + [(name, "f8", (3, 2)) for name in ("weight", "mean", "squares", "precision", "low", "high")]
    + [("ceiling", "f8")]  # during an attempt to split: no split on this column has more merit
)
# A level at a node: its weight by [group, label], and the child that it leads to (0 if none).
LEVEL = np.dtype([("weight", "f8", (2, 2)), ("child", "i8")])
NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("column", "u4"),
        ("first_child", "u4"),  # 0 in a leaf
        ("second_child", "u4"),  # 0 where the levels hold the children
        ("default_child", "u4"),  # for a new level: the heaviest, unless the split is on missingness
        ("missing_child", "u4"),  # for a missing value: likewise
        ("alternate", "u4"),  # the root of a tree that may take this one's place; 0 if none
        ("n_summaries", "i4"),  # the columns that the leaf has taken
        ("n_offered", "i4"),  # the columns that it drew them from, in a forest
        ("weight", "f8", 2),  # by label, with what it inherited at its parent's split
        ("learned", "f8", 2),  # by label, without
        ("cells", "f8", (2, 2)),  # the same by [group, label]
        ("since_attempt", "f8"),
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

    nodes: Array
    summaries: Array  # [node, slot]; a leaf has a slot for each column that it has taken
    levels: Array  # [node, level]
    starts: Array  # a column's levels are starts[column]:starts[column + 1]; a numeric one has none
    table: Array  # room for the widest candidate split
    spare: Array  # with n nodes in use, spare[n:] are the empty ones


@inlined
def level_weight(level: Any, label: int) -> Any:
    return level.weight[DEPRIVED, label] + level.weight[FAVOURED, label]


@inlined
def is_nominal(tree: Arrays, column: int) -> Any:
    return tree.starts[column + 1] > tree.starts[column]
