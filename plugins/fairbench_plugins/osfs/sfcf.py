"""SFCF: OSFS for the label, less what OSFS finds for the group."""

from typing import Any, Literal

import pandas as pd

from fairbench import calls
from fairbench.counts import Array

from . import inputs
from .inputs import Coding, Feature, Features
from .selectors import OSFS, Alpha, Correction, MaxK, MaxLevels, TestName


class SFCFRI(OSFS):
    """SFCF-RI: the features that OSFS selects for the label, less those that carry the group.

    Zhang et al. (2024). One graph is grown for the label Y and one for the group S, which is
    `sensitive_features`. The column of that name, and any duplicate of it, is never selected.

    The paper's equations and its authors' program differ, and its tables follow the program:

    - `rule="authors"`: RI = MB(Y) − MB(S).
    - `rule="equations"`: RI = MB(Y) − IA, where IA = MB(S) + Red(S) (Eqs. 3, 5 and 6). Eq. 5 is printed
      with a union, which would leave nothing; we take the intersection that its text describes.

    The other parameters and our departures are those of OSFS.

    After fitting, `label_graph_` and `group_graph_` tell what became of each feature.
    """

    citation = """@inproceedings{zhang2024fairness,
  title = {Fairness-Aware Streaming Feature Selection with Causal Graphs},
  author = {Zhang, Leizhen and Li, Lusi and Wu, Di and Chen, Sheng and He, Yi},
  booktitle = {IEEE International Conference on Systems, Man, and Cybernetics (SMC)},
  year = {2024},
  doi = {10.1109/SMC54092.2024.11169728}
}"""
    fairbench_fairness_aware = True

    def __init__(
        self,
        alpha: Alpha = 0.01,
        max_k: MaxK = 3,
        test: TestName = "fisher-z",
        correction: Correction = "none",
        max_levels: MaxLevels = 50,
        rule: Literal["authors", "equations"] = "authors",
        coding: Coding = "indicators",
    ) -> None:
        super().__init__(alpha, max_k, test, correction, max_levels, coding)
        self.rule = rule

    @property
    def details_(self) -> dict[str, Any]:
        return super().details_ | {"group_graph": self.group_graph_.summary()}

    def _targets_from(self, y: Any, sensitive_features: Any, X: pd.DataFrame) -> dict[str, Array]:
        groups = inputs.as_target(calls.require_groups(self, sensitive_features), "sensitive_features", X)
        return super()._targets_from(y, sensitive_features, X) | {"sensitive_features": groups}

    def _start(self, sensitive_features: Any) -> None:
        super()._start(sensitive_features)
        name = getattr(sensitive_features, "name", None)
        self._sensitive = "sensitive_features" if name is None else str(name)
        groups = self._targets["sensitive_features"]
        self.group_graph_ = self._new_graph(groups)
        self.group_graph_.recognise(self._sensitive, Feature(groups))

    def _add(self, features: Features) -> None:
        super()._add(features)
        self.group_graph_.add(features, target_name=self._sensitive)

    def _selection(self) -> set[str]:
        label, group = self.label_graph_, self.group_graph_
        # If a duplicate of the sensitive column came first, it stands for that column in the label's graph.
        protected = {
            self._sensitive,
            label.duplicates.get(self._sensitive, self._sensitive),
            *group.duplicates,
        }
        if self.rule == "authors":
            removed = set(label.selected) & set(group.selected)
            candidates = set(label.redundant) if removed else set()
        else:
            removed = set(label.selected) & {*group.selected, *group.redundant, *protected}  # MI
            candidates = {name for name, given in label.redundant.items() if removed & set(given)}  # ICRF
        return (set(label.selected) - removed | self._replacements(candidates)) - protected

    def _replacements(self, candidates: set[str]) -> set[str]:
        """Choose which of these features, redundant for the label, make up for the removed ones."""
        return set()


class SFCFAD1(SFCFRI):
    """SFCF-AD1: SFCF-RI, plus redundant features that are independent of the group.

    - `rule="authors"`: those of Red(Y) that are in Irr(S), unless MB(Y) and MB(S) are disjoint.
    - `rule="equations"`: those of ICRF that are in Irr(S) (Eqs. 7 and 8). We take ICRF to be the features
      of Red(Y) whose separating set holds a removed feature. Eq. 8 prints AD2 where it means AD1.
    """

    def _replacements(self, candidates: set[str]) -> set[str]:
        return candidates.intersection(self.group_graph_.irrelevant)


class SFCFAD2(SFCFRI):
    """SFCF-AD2: SFCF-RI, plus redundant features that may depend on the group through others.

    - `rule="authors"`: those of Red(Y) that are not in MB(S), unless MB(Y) and MB(S) are disjoint.
    - `rule="equations"`: those of ICRF (see SFCF-AD1) that are in Red(S) (Eqs. 9 and 10).
    """

    def _replacements(self, candidates: set[str]) -> set[str]:
        if self.rule == "authors":
            return candidates.difference(self.group_graph_.selected)
        return candidates.intersection(self.group_graph_.redundant)
