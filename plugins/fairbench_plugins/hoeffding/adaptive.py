"""The learners whose trees adapt to drift."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from fairbench_plugins.hoeffding import nodes
from fairbench_plugins.hoeffding.columns import Columns
from fairbench_plugins.hoeffding.committees import Adaptive, Alone, Committee, Forest, ForestMember
from fairbench_plugins.hoeffding.learners import HoeffdingTree, run_once

Criterion = Literal["information-gain", "faht", "faht-product", "kamiran"]
Count = Annotated[int, Gt(0)]
Risk = Annotated[float, Gt(0), Lt(1)]
Seed = Annotated[int, Ge(0)] | None

_CRITERIA = {
    "information-gain": nodes.PLAIN,
    "faht": nodes.FAHT,
    "faht-product": nodes.FAHT_PRODUCT,
    "kamiran": nodes.KAMIRAN,
}


class AdaptiveTree(HoeffdingTree):
    """The Hoeffding adaptive tree, which regrows any subtree whose error rises.

    Bifet and Gavaldà (2009), as MOA's program has it. Each node watches its subtree's errors with ADWIN, at
    `drift_delta`. When they rise, an inner node starts an alternate tree. Once both have seen 300 rows, with errors
    e and e' over n and n' of them, the worse one goes if |e - e'| > sqrt(2 e (1 - e) ln(40) (1 / n + 1 / n')).
    A leaf multiplies a row's weight by max(Poisson(1), 1). The score is the mean over the leaves that a row reaches,
    each weighted by 1 / error^2; an alternate has no vote until it has split.

    `criterion` is the merit of a split: that of `hoeffding-tree`, of either form of `faht`, or of `kamiran-hoeffding`.

    Departures: a node adapts after the row has been learned below it, so a new alternate starts with the next row.
    A leaf with no mistake in n rows has the error 1 / (n + 2). Those of `HoeffdingTree` hold too.
    """

    citation = """@inproceedings{bifet2009adaptive,
  author = {Bifet, Albert and Gavald{\\`a}, Ricard},
  title = {Adaptive Learning from Evolving Data Streams},
  booktitle = {International Symposium on Intelligent Data Analysis},
  pages = {249--260},
  year = {2009}
}"""

    def __init__(
        self,
        *,
        criterion: Criterion = "information-gain",
        drift_delta: Risk = 0.002,
        grace_period: Count = 200,
        delta: Risk = 1e-7,
        tau: Annotated[float, Ge(0)] = 0.05,
        max_nodes: Count = 10_000,
        max_levels: Annotated[int, Ge(2)] = 1000,
        ignore: Sequence[str | int] = (),
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            grace_period=grace_period, delta=delta, tau=tau, max_nodes=max_nodes, max_levels=max_levels, ignore=ignore
        )
        self.criterion = criterion
        self.drift_delta = drift_delta
        self.random_state = random_state

    @staticmethod
    def warm_up() -> None:
        run_once(AdaptiveTree())

    @property
    def n_replaced_(self) -> int:
        """How often an alternate or a background tree has taken over."""
        return int(self._model.n_replaced)

    def _criterion(self) -> int:
        return _CRITERIA[self.criterion]

    def _build(self) -> tuple[Columns, Committee]:
        columns = Columns(self.ignore, self.max_levels)
        return columns, self._committee(columns)

    def _committee(self, columns: Columns) -> Committee:
        return Alone(self._trees(columns, 1))

    def _trees(self, columns: Columns, n_trees: int) -> list[Any]:
        return [Adaptive(self._settings(), columns, seed, float(self.drift_delta)) for seed in self._seeds(n_trees)]

    def _seeds(self, n_trees: int) -> list[int]:
        return list(np.random.SeedSequence(self.random_state).generate_state(n_trees, np.uint64))


class AdaptiveForest(AdaptiveTree):
    """The adaptive random forest, which replaces any tree whose error changes.

    Gomes and others (2017), as river's program has it, with its defaults. Each of `n_members` Hoeffding trees learns
    a row with a Poisson(`mean_weight`) weight. Each leaf reads `max_features` random columns: a number, a share, or
    the square root of how many there are. Two ADWINs watch a tree's errors. A change at `warning_delta` starts a
    background tree, and at `drift_delta` that tree takes over, even if the error fell. The score is the mean of the
    trees' scores, weighted by their accuracy since they took over.

    Departures: a column that first has a value after a leaf drew its own may displace one of them. Those of
    `HoeffdingTree` hold too.
    """

    citation = """@article{gomes2017adaptive,
  author = {Gomes, Heitor M. and Bifet, Albert and Read, Jesse and Barddal, Jean Paul and Enembreck,
    Fabr{\\'i}cio and Pfahringer, Bernhard and Holmes, Geoff and Abdessalem, Talel},
  title = {Adaptive Random Forests for Evolving Data Stream Classification},
  journal = {Machine Learning},
  volume = {106},
  pages = {1469--1495},
  year = {2017},
  doi = {10.1007/s10994-017-5642-8}
}"""

    def __init__(
        self,
        *,
        n_members: Count = 10,
        max_features: Literal["sqrt"] | Count | Annotated[float, Gt(0), Le(1)] = "sqrt",
        mean_weight: Annotated[float, Gt(0), Le(100)] = 6.0,
        criterion: Criterion = "information-gain",
        warning_delta: Risk = 0.01,
        drift_delta: Risk = 0.001,
        grace_period: Count = 50,
        delta: Risk = 0.01,
        tau: Annotated[float, Ge(0)] = 0.05,
        max_nodes: Count = 10_000,
        max_levels: Annotated[int, Ge(2)] = 1000,
        ignore: Sequence[str | int] = (),
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            criterion=criterion,
            drift_delta=drift_delta,
            grace_period=grace_period,
            delta=delta,
            tau=tau,
            max_nodes=max_nodes,
            max_levels=max_levels,
            ignore=ignore,
            random_state=random_state,
        )
        self.n_members = n_members
        self.max_features = max_features
        self.mean_weight = mean_weight
        self.warning_delta = warning_delta

    @staticmethod
    def warm_up() -> None:
        run_once(AdaptiveForest())

    def _committee(self, columns: Columns) -> Committee:
        n_wanted, deltas = partial(_n_wanted, self.max_features), (float(self.warning_delta), float(self.drift_delta))
        settings, seeds = self._settings(), self._seeds(int(self.n_members))
        return Forest([ForestMember(settings, columns, seed, n_wanted, self.mean_weight, deltas) for seed in seeds])


def _n_wanted(max_features: Any, n_columns: int) -> int:
    if max_features == "sqrt":
        return round(math.sqrt(n_columns))
    return int(max_features) if isinstance(max_features, int | np.integer) else max(round(max_features * n_columns), 1)
