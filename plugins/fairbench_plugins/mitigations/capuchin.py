"""Capuchin: a repair that leaves the label depending on admissible columns alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge

import fairbench
from fairbench.counts import LABEL, Array
from fairbench.kit.columns import check_known
from fairbench_plugins.mitigations.wrapper import Mitigation, Rows


class Capuchin(Mitigation):
    """Makes the training label independent of the inadmissible columns, given the admissible ones.

    Salimi et al. (2019). Each combination of admissible values is a stratum, with a table N[i, y] of
    inadmissible values by label. The repair replaces that table with one of rank one:

    - `coupling` (independent coupling): row total x column total / stratum total.
    - `factorization`: the nearest in the Frobenius norm.

    Departures: counts are not rounded, since each row is given once with each label, under weights. Numbers
    are cut into `bins` quantiles to form strata, but the learner gets every column unchanged. There is no
    MaxSAT repair.

    A row that is alone in its stratum cannot be repaired. If most are, the cell is skipped.

    admissible: the columns on which the label may depend. A run supplies the dataset's. With none, the cell is skipped.
    inadmissible: the group always is, whatever else is named.
    dataset_columns: the columns before any selection. A name among them that a selector dropped is passed over.
    """

    citation = """@inproceedings{salimi2019interventional,
  author = {Salimi, Babak and Rodriguez, Luke and Howe, Bill and Suciu, Dan},
  title = {Interventional Fairness: Causal Database Repair for Algorithmic Fairness},
  booktitle = {Proceedings of the 2019 International Conference on Management of Data},
  pages = {793--810},
  year = {2019},
  doi = {10.1145/3299869.3319901}
}"""
    fairbench_column_parameters = ("admissible", "inadmissible")

    def __init__(
        self,
        estimator: Any,
        repair: Literal["coupling", "factorization"] = "coupling",
        admissible: Sequence[str] | None = None,
        inadmissible: Sequence[str] | None = None,
        bins: Annotated[int, Ge(2)] = 4,
        dataset_columns: Sequence[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.repair = repair
        self.admissible = admissible
        self.inadmissible = inadmissible
        self.bins = bins
        self.dataset_columns = dataset_columns

    def _learn(self, rows: Rows) -> Any:
        return self._repaired(rows).fit_copy(self.estimator)

    def _repaired(self, rows: Rows) -> Rows:
        if not rows.mass.all():
            rows = rows.take(np.flatnonzero(rows.mass))
        frame, mass = pd.DataFrame(rows.X).rename(columns=str).infer_objects(), rows.mass
        admissible, inadmissible = self._roles(list(frame.columns), str(rows.group_column))
        stratum = _crossed(np.zeros(len(frame), int), (_codes(frame[c], self.bins, mass) for c in admissible))
        line = _crossed(stratum, [rows.groups, *(_codes(frame[c], self.bins, mass) for c in inadmissible)])

        # Every stratum's table, stacked: a line for each of its inadmissible values, a column for each label.
        tables = np.column_stack([np.bincount(line, mass * (rows.y == label)) for label in (0, 1)])
        stratum_of_line = np.empty(len(tables), int)
        stratum_of_line[line] = stratum
        repaired = (_coupled if self.repair == "coupling" else _factorized)(tables, stratum_of_line)
        weights = mass[:, None] * (repaired / tables.sum(axis=1, keepdims=True))[line]

        sizes = np.bincount(stratum)
        alone = float(np.average(sizes[stratum] == 1, weights=mass))
        if alone > 0.5:
            raise fairbench.Unsupported(
                f"{alone:.0%} of the rows are alone in their stratum, and would stay unrepaired; "
                "name fewer columns under admissible, or lower bins"
            )
        self.details_ = {"admissible": admissible, "strata": len(sizes), "share_alone": alone}
        at, labels = np.nonzero(weights)
        return replace(rows.take(at), y=labels.astype(LABEL), weights=weights[at, labels])

    def _roles(self, columns: list[str], group_column: str) -> tuple[list[str], list[str]]:
        """Return the admissible and the inadmissible columns among those at hand."""
        if not self.admissible:
            raise fairbench.Unsupported("capuchin needs admissible: the columns on which the label may depend")
        known = {*columns, *(self.dataset_columns or ()), group_column}
        for role in ("admissible", "inadmissible"):
            for name in getattr(self, role) or ():
                check_known(name, known, role)
        banned = {group_column, *(self.inadmissible or ())}
        allowed = set(self.admissible)
        if both := allowed & banned:
            raise fairbench.InputError(
                f"{min(both)!r} cannot be admissible: it is the sensitive column, or listed as inadmissible"
            )
        # A column that a selector dropped plays no part. One that it built new columns from still should.
        has_new_columns = self.dataset_columns is not None and not set(columns) <= set(self.dataset_columns)
        absent = allowed - set(columns)
        if absent == allowed or (absent and has_new_columns):
            raise fairbench.Unsupported(
                f"the selector did not pass on the columns {sorted(absent)}; name under admissible some that it keeps"
            )
        return [name for name in columns if name in allowed], [name for name in columns if name in banned]


def _coupled(tables: Array, stratum: Array) -> Array:
    totals = np.column_stack([np.bincount(stratum, column) for column in tables.T])
    shares = totals / totals.sum(axis=1, keepdims=True)
    return np.asarray(tables.sum(axis=1, keepdims=True) * shares[stratum])


def _factorized(tables: Array, stratum: Array) -> Array:
    """Project each table N on the leading eigenvector of N'N = [[a, b], [b, c]], which is not negative."""
    totals = np.bincount(stratum, tables.sum(axis=1))
    # Squares must stay in range. Scaling by a power of two breaks no tie.
    negative, positive = np.ldexp(tables.T, -np.frexp(totals)[1][stratum])
    a, b, c = (np.bincount(stratum, product) for product in (negative**2, negative * positive, positive**2))
    half = (a - c) / 2
    radius = np.hypot(half, b)
    leading = np.column_stack([radius + half + b, radius - half + b])
    leading[radius == 0] = 1  # every direction is as near, so favour neither label
    direction = (leading / np.linalg.norm(leading, axis=1, keepdims=True))[stratum]
    return np.asarray((tables * direction).sum(axis=1, keepdims=True) * direction)


def _codes(column: pd.Series, bins: int, mass: Array) -> Array:
    """Return a code for each category, or for each right-closed quantile bin. Missing values have their own."""
    is_numeric = column.dtype.kind in "iuf"
    codes, distinct = pd.factorize(column, sort=is_numeric)  # ranks, which are exact for integers of any size
    if not is_numeric or len(distinct) <= bins:
        return np.asarray(codes + 1)
    present = codes >= 0
    edges = np.quantile(codes[present], np.arange(1, bins) / bins, weights=mass[present], method="inverted_cdf")
    edges = np.minimum(edges, len(distinct) - 2)  # an edge at the maximum would separate nothing
    return np.where(present, np.searchsorted(edges, codes) + 1, 0)


def _crossed(start: Array, columns: Iterable[Array]) -> Array:
    """Number the combinations of codes that occur."""
    for codes in columns:
        start = pd.factorize(start * (int(codes.max()) + 1) + codes)[0]
    return start
