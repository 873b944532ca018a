"""CART and Fair-CART."""

from statistics import NormalDist
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from annotated_types import Ge, Gt, Le, Lt
from sklearn.utils.validation import check_is_fitted

from fairbench import InputError
from fairbench_plugins.cart import tuning
from fairbench_plugins.cart.base import TreeClassifier
from fairbench_plugins.cart.criteria import FAIR_GINI, GINI, Rule
from fairbench_plugins.cart.growing import Grower
from fairbench_plugins.cart.inputs import Sample
from fairbench_plugins.cart.penalty_search import choose_penalty
from fairbench_plugins.cart.tree import Tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Depth = Annotated[int, Ge(1)] | Literal["auto"] | None
Share = Annotated[float, Ge(0), Le(1)]
SHALLOWEST, DEEPEST = 3, 12


class Cart(TreeClassifier):
    """A classification tree with Gini splits, native categories and missing values.

    It is Fair-CART without the penalty. Groups are optional, and serve only for the leaves' counts.
    `max_depth="auto"` takes the pruned tree's depth, within 3 to 12; the tree itself is not pruned.
    A positive weight counts as at least 2**-200 of the heaviest.
    """

    citation = """@book{breiman1984cart,
  author = {Breiman, Leo and Friedman, Jerome H. and Olshen, Richard A. and Stone, Charles J.},
  title = {Classification and Regression Trees},
  publisher = {Wadsworth},
  year = {1984}
}"""
    fairbench_fairness_aware = False
    fairbench_variants: ClassVar = {"classes": "fairbench_plugins.cart.classes:ClassCart"}

    def __init__(
        self,
        max_depth: Depth = "auto",
        *,
        min_samples_split: Annotated[int, Ge(2)] = 20,
        min_samples_leaf: Annotated[int, Ge(1)] = 7,
        random_state: int | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _grow(self, sample: Sample) -> tuple[Tree, dict[str, Any]]:
        grower = Grower(sample, self.min_samples_split)
        details = _choose_depth(self, grower)
        return grower.grow(Rule(GINI, int(self.min_samples_leaf)), details["max_depth"]), details


class FairCart(TreeClassifier):
    """A classification tree that penalises splits which significantly favour one group.

    Gottard, Verrina and Giordano (2024), equation 3: if the interval for a split's statistical parity stays
    phi away from zero, its Gini gain is multiplied by lambda (1 - phi). `penalty` is lambda, so 0 is the
    harshest. `"auto"` chooses it by Algorithm 2.

    Our choices, where the paper leaves room or we depart from it:

    - Parity is that of "the predictions after the split". `reading="majority"` takes that literally, so
      children with the same majority class escape the penalty. The default, `"indicator"`, counts one child
      as 1 and the other as 0, and is the reading that comes close to the paper's Table 2.
    - Algorithm 2 takes the fairest penalty within `accuracy_tolerance` of CART's validation accuracy.
    - The pruned depth behind `max_depth="auto"` is kept within 3 to 12.
    - A node that holds one group is not penalised. Under weights, the interval uses effective sample sizes.
    """

    fairbench_sweep: ClassVar = {"penalty": [1.0, 0.2, 0.05, 0.01, 0.0]}
    citation = """@misc{gottard2024uncertainty,
  author = {Gottard, Anna and Verrina, Vanessa and Giordano, Sabrina},
  title = {Uncertainty-Aware Fairness-Adaptive Classification Trees},
  year = {2024},
  eprint = {2410.05810},
  archivePrefix = {arXiv},
  primaryClass = {stat.ML}
}"""

    def __init__(
        self,
        max_depth: Depth = "auto",
        *,
        penalty: Share | Literal["auto"] = "auto",
        reading: Literal["indicator", "majority"] = "indicator",
        interval: Literal["wald", "newcombe"] = "wald",
        confidence: Annotated[float, Gt(0), Lt(1)] = 0.95,
        accuracy_tolerance: Share = 0.02,
        use_sensitive: bool = False,
        min_samples_split: Annotated[int, Ge(2)] = 20,
        min_samples_leaf: Annotated[int, Ge(1)] = 7,
        random_state: int | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.penalty = penalty
        self.reading = reading
        self.interval = interval
        self.confidence = confidence
        self.accuracy_tolerance = accuracy_tolerance
        self.use_sensitive = use_sensitive
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def draw_trade_off(self) -> "Figure":
        """Draw parity and accuracy against the penalty, as in the paper's Figure 1."""
        from fairbench_plugins.cart.figures import draw_trade_off

        check_is_fitted(self)
        if "trade_off" not in self.details_:
            raise InputError('there is no trade-off curve: fit with penalty="auto"')
        return draw_trade_off(self.details_)

    def _grow(self, sample: Sample) -> tuple[Tree, dict[str, Any]]:
        rule = Rule(
            FAIR_GINI,
            int(self.min_samples_leaf),
            z=NormalDist().inv_cdf((1 + float(self.confidence)) / 2),
            newcombe=self.interval == "newcombe",
            majority=self.reading == "majority",
        )
        grower = Grower(sample, self.min_samples_split)
        details = _choose_depth(self, grower)
        depth = details["max_depth"]
        if self.penalty == "auto":
            details |= choose_penalty(grower, rule, depth, self.accuracy_tolerance, self.random_state)
        else:
            details["penalty"] = float(self.penalty)
        return grower.grow(rule._replace(penalty=details["penalty"]), depth), details


def _choose_depth(model: Cart | FairCart, grower: Grower) -> dict[str, Any]:
    if model.max_depth != "auto":
        return {"max_depth": None if model.max_depth is None else int(model.max_depth)}
    depth = tuning.pruned_depth(grower, int(model.min_samples_leaf), model.random_state)
    return {"max_depth": min(max(depth, SHALLOWEST), DEEPEST), "pruned_depth": depth}
