"""The decision rule of `online-threshold`, for any number of groups, with or without reading the group."""

import numpy as np

from fairbench.counts import Array
from fairbench_plugins.online import calibration, cells, prices

STRATA = {"statistical_parity": [cells.ANY_LABEL], "equal_opportunity": [1], "equalized_odds": [0, 1]}
WAIT, SHORTEST_WAIT, LONGEST_WAIT = 0.02, 50, 500  # between refits, as a share of the rows so far and in rows


class Rule:
    """A rule that calibrates scores (`calibration`), decides at given prices (`cells`) and refits those (`prices`)."""

    def __init__(self, constraint: str, tolerance: float, blind: bool, balanced: bool, seed: int | None) -> None:
        self.tolerance, self.blind, self.balanced = tolerance, blind, balanced
        self.cells = cells.new_cells(STRATA[constraint], blind)
        self.calibration = calibration.new_calibration()
        # A child of the seed, since the rows may have been drawn or shuffled with the seed itself.
        self.random = np.random.default_rng(seed).spawn(1)[0]

    @staticmethod
    def warm_up() -> None:
        rule = Rule("statistical_parity", 0.0, blind=False, balanced=False, seed=0)
        rows = np.zeros(2 * SHORTEST_WAIT, calibration.ROW)
        rows["weight"] = 1
        rule.decide_then_learn(rows, 0, 0)

    def decide_then_learn(self, rows: Array, first: int, delay: int, beliefs: Array | None = None) -> None:
        """Fill in `granted` from row `first` on, and read each label and weight `delay` decisions later.

        beliefs: for a blind rule, `[row, stratum, group]`: each row's chance of being in the group.
        """
        self._widen(max(rows["group"].max(initial=0) + 1, 0 if beliefs is None else beliefs.shape[2]))
        beliefs = np.zeros((0, 0, 0)) if beliefs is None else cells.widened(beliefs, self.cells.prices.shape[1], axis=2)
        calibration.calibrate_then_learn(rows, first, delay, not self.blind, *self.calibration)
        draws, learned = self.random.random(len(rows) - first), 0
        while True:
            first, learned = cells.decide_then_learn(rows, beliefs, draws, first, learned, delay, *self.cells)
            if first == len(rows):
                return
            self._refit()

    def _refit(self) -> None:
        state = self.cells.state[0]
        wait = int(min(max(WAIT * state["remembered"], SHORTEST_WAIT), LONGEST_WAIT))
        state["next_refit"] = state["decided"] + wait
        if self.balanced:
            state["cut"] = (state["favourable"] + 1) / (state["counted"] + 2)
        prices.refit(self.cells, self.tolerance, wait)

    def _widen(self, n_groups: int) -> None:
        """Make room for more groups. Until a group has rows, its room changes no answer."""
        if n_groups <= self.cells.prices.shape[1]:
            return
        names = ("prices", "known", "awaited", "memberships")
        wider = {name: cells.widened(getattr(self.cells, name), n_groups, axis=1) for name in names}
        self.cells = self.cells._replace(**wider)
        if not self.blind:
            knots = calibration.new_calibration(n_groups).knots
            knots[: len(self.calibration.knots)] = self.calibration.knots
            self.calibration = self.calibration._replace(knots=knots)
