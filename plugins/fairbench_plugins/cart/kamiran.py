"""The discrimination-aware tree, and its relabelling of leaves."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

from fairbench_plugins.cart import criteria
from fairbench_plugins.cart.base import TreeClassifier
from fairbench_plugins.cart.growing import Grower
from fairbench_plugins.cart.inputs import Sample
from fairbench_plugins.cart.tree import Tree

_CRITERIA = {
    "igc+igs": criteria.IGC_PLUS_IGS,
    "igc-igs": criteria.IGC_MINUS_IGS,
    "igc/igs": criteria.IGC_OVER_IGS,
    "igc": criteria.IGC,
}
_SCORE_MARGIN = 1e-6


class KamiranTree(TreeClassifier):
    """A tree whose splits weigh the class against the group, and whose leaves are relabelled for parity.

    Kamiran, Calders and Pechenizkiy (2010). IGC and IGS are a split's entropy gains for the class and for
    the sensitive attribute. Their difference and their ratio avoid splits that separate the groups; their
    sum seeks them, which makes relabelling cheap. Relabelling flips the leaves that remove the most
    discrimination for the accuracy lost, until training parity is at most `epsilon`.

    Our choices: splits are binary, with one category against the rest; IGC and the score must be positive;
    the divisor IGS is at least 1e-6; and relabelling closes the gap whichever group it favours.
    """

    citation = """@inproceedings{kamiran2010discrimination,
  author = {Kamiran, Faisal and Calders, Toon and Pechenizkiy, Mykola},
  title = {Discrimination Aware Decision Tree Learning},
  booktitle = {2010 IEEE International Conference on Data Mining},
  pages = {869--874},
  year = {2010},
  doi = {10.1109/ICDM.2010.50}
}"""

    def __init__(
        self,
        max_depth: Annotated[int, Ge(1)] | None = 8,
        *,
        criterion: Literal["igc+igs", "igc-igs", "igc/igs", "igc"] = "igc+igs",
        relabel: bool = True,
        epsilon: Annotated[float, Ge(0), Le(1)] = 0.01,
        use_sensitive: bool = False,
        min_samples_leaf: Annotated[int, Ge(1)] = 20,
    ) -> None:
        self.max_depth = max_depth
        self.criterion = criterion
        self.relabel = relabel
        self.epsilon = epsilon
        self.use_sensitive = use_sensitive
        self.min_samples_leaf = min_samples_leaf

    def _grow(self, sample: Sample) -> tuple[Tree, dict[str, Any]]:
        rule = criteria.Rule(_CRITERIA[self.criterion], int(self.min_samples_leaf))
        grown = Grower(sample, 2 * rule.min_samples_leaf).grow(rule, self.max_depth)
        tree = relabelled(grown, self.epsilon) if self.relabel else grown
        return tree, {
            "relabelled_leaves": int((tree.labels != grown.labels).sum()),
            "training_statistical_parity": tree.accuracy_and_parity(tree.counts)[1],
        }


def relabelled(tree: Tree, epsilon: float) -> Tree:
    """Flip leaves greedily. The exact problem is a knapsack, and the last flip may overshoot zero."""
    leaves = tree.leaves
    by_group, by_label = tree.counts[leaves].sum(axis=2), tree.counts[leaves].sum(axis=1)
    labels = tree.labels[leaves]
    shares = by_group / by_group.sum(axis=0)
    effect = shares[:, 1] - shares[:, 0]  # what a leaf adds to parity if it predicts 1
    parity = effect[labels == 1].sum()
    removed = np.sign(parity) * np.where(labels == 1, effect, -effect)
    lost = np.abs(by_label[:, 1] - by_label[:, 0])
    helpful = np.flatnonzero(removed > criteria.TIE)
    gap, scores = abs(parity), tree.scores.copy()
    for at in helpful[np.argsort(lost[helpful] / removed[helpful], kind="stable")]:
        if gap <= epsilon + criteria.TIE:
            break
        gap -= removed[at]
        # The probability must agree with the new label, and claims no more than that.
        scores[leaves[at]] = 0.5 - _SCORE_MARGIN if labels[at] else 0.5 + _SCORE_MARGIN
    return replace(tree, scores=scores)
