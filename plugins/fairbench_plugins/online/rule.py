"""The decision rule of `online-threshold`, for any number of groups, with or without reading the group."""

import numpy as np

from fairbench.counts import Array
from fairbench_plugins.online import calibration, cells, prices

STRATA = {"statistical_parity": [cells.ANY_LABEL], "equal_opportunity": [1], "equalized_odds": [0, 1]}
WAIT, SHORTEST_WAIT, LONGEST_WAIT = 0.02, 50, 250  # between refits, as a share of the rows so far and in rows


class Rule:
    """A rule that calibrates scores (`calibration`), decides at given prices (`cells`) and refits those (`prices`)."""

    def __init__(self, constraint: str, tolerance: float, blind: bool, balanced: bool, seed: int | None) -> None:
        self.tolerance, self.blind, self.balanced = tolerance, blind, balanced
        self.cells = cells.new_cells(STRATA[constraint], blind)
        self.calibration = calibration.new_calibration()
        self.errors, self._n_labelled = np.zeros_like(self.cells.prices), 0
        # A child of the seed, since the rows may have been drawn or shuffled with the seed itself.
        self.random = np.random.default_rng(seed).spawn(1)[0]

    @staticmethod
    def warm_up() -> None:
        rule = Rule("statistical_parity", 0.0, blind=False, balanced=False, seed=0)
        rows = np.zeros(2 * SHORTEST_WAIT, calibration.ROW)
        rows["weight"] = 1
        rule.decide_then_learn(rows, 0, 0)
        rule.decide(rows, np.zeros(len(rows)))

    def decide_then_learn(self, rows: Array, first: int, delay: int, beliefs: Array | None = None) -> None:
        """Fill in `granted` from row `first` on, and read each label and weight `delay` decisions later.

        beliefs: for a blind rule, `[row, stratum, group]`: each row's chance of being in the group.
        """
        beliefs = self._with_room_for(rows, beliefs)
        calibration.calibrate_then_learn(rows, first, delay, not self.blind, *self.calibration)
        draws, learned = self.random.random(len(rows) - first), 0
        while True:
            first, learned = cells.decide_then_learn(rows, beliefs, draws, first, learned, delay, *self.cells)
            if first == len(rows):
                return
            self._refit()

    def decide(self, rows: Array, draws: Array, beliefs: Array | None = None) -> None:
        """Fill in `granted` by one fixed rule, and learn nothing. `draws` has a uniform number for each row."""
        beliefs = self._with_room_for(rows, beliefs)
        calibration.calibrate_then_learn(rows, 0, len(rows), not self.blind, *self.calibration)
        fixed = prices.best_prices(self.cells, self.errors, self.tolerance, repay=False)
        cells.decide(rows, beliefs, draws, self.cells.state, self.cells.strata, fixed)

    def _with_room_for(self, rows: Array, beliefs: Array | None) -> Array:
        """Make room for these rows' groups, and return the beliefs in the shape that the kernel reads."""
        self._widen(max(rows["group"].max(initial=0) + 1, 0 if beliefs is None else beliefs.shape[2]))
        return np.zeros((0, 0, 0)) if beliefs is None else cells.widened(beliefs, self.cells.prices.shape[1], axis=2)

    def _refit(self) -> None:
        state = self.cells.state[0]
        wait = min(max(WAIT * self.cells.entered[cells.DECIDED], SHORTEST_WAIT), LONGEST_WAIT)
        state["next_refit"] = state["decided"] + int(wait)
        if self.balanced:
            state["cut"] = (state["favourable"] + 1) / (state["counted"] + 2)
        n_labelled = self.cells.entered[cells.LABELLED]
        self.errors = prices.updated_errors(self.cells, self.errors, n_labelled - self._n_labelled)
        self._n_labelled = n_labelled
        self.cells.prices[:] = prices.best_prices(self.cells, self.errors, self.tolerance, repay=True)

    def _widen(self, n_groups: int) -> None:
        """Make room for more groups. Until a group has rows, its room changes no answer."""
        if n_groups <= self.cells.prices.shape[1]:
            return
        self.errors = cells.widened(self.errors, n_groups, axis=1)
        self.cells = self.cells._replace(
            prices=cells.widened(self.cells.prices, n_groups, axis=1),
            memberships=cells.widened(self.cells.memberships, n_groups, axis=2),
        )
        if not self.blind:
            knots = calibration.new_calibration(n_groups).knots
            knots[: len(self.calibration.knots)] = self.calibration.knots
            self.calibration = self.calibration._replace(knots=knots)
