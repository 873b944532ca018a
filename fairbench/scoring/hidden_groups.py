"""Groups that a gap misrepresents: those too small to judge, and those whose low rate is hidden among the rest."""

import math

import numpy as np

from fairbench.core.notes.figures import SmallGroups, WorstOfRest
from fairbench.counts import ROWS_TO_JUDGE, Among, ClassRate, Counts
from fairbench.scoring.rates import ALPHA, newcombe

CLEAR_DIFFERENCE = 0.05
MOST_GROUPS_NAMED = 6


def worst_of_rest(counts: Counts, among: tuple[Among, ...]) -> WorstOfRest | None:
    """Find the unprivileged group with the lowest rate, among those clearly below another unprivileged group.

    Pooling those groups as "the rest" would hide it. A group that is singled out is not hidden.
    """
    if counts.privileged is None or len(counts.groups) < 3 or counts.classes:
        return None
    for label in among:
        granted, total = counts.trials(label)
        rest = np.flatnonzero((total > 0) & (np.arange(len(total)) != counts.privileged))
        if len(rest) < 2:
            continue
        rates = granted[rest] / total[rest]
        surely_above, _ = newcombe(granted[rest], total[rest], ALPHA / math.comb(len(rest), 2))
        is_below = ((surely_above > 0) & (np.subtract.outer(rates, rates) >= CLEAR_DIFFERENCE)).any(axis=0)
        if is_below.any():
            worst = np.where(is_below, rates, np.inf).argmin()
            if rest[worst] in counts.singled_out:
                return None
            return WorstOfRest(counts.groups[rest[worst]], float(rates[worst]), label)
    return None


def small_groups(counts: Counts, among: tuple[Among, ...]) -> SmallGroups | None:
    """Find the groups whose rates rest on too few rows to judge. The counts are in effective rows."""
    sides = counts.sides()
    if counts.singled_out:
        alone = list(counts.singled_out)
        names = (*sides.groups, *(counts.groups[at] for at in alone))
        sides = Counts(np.concatenate([sides.table, counts.table[alone]]), names)
    present = sides.trials()[1] > 0
    label = min(among, key=lambda label: sides.trials(label)[1][present].min(initial=math.inf))
    total = sides.trials(label)[1]
    small = [at for at in np.argsort(total, kind="stable") if present[at] and total[at] < ROWS_TO_JUDGE - 0.5]
    if not small:
        return None
    named = {sides.groups[at]: round(float(total[at])) for at in small[:MOST_GROUPS_NAMED]}
    label = label.label if isinstance(label, ClassRate) else label
    of_class = counts.classes[label] if counts.classes and isinstance(label, int) else None
    return SmallGroups(named, len(small) - len(named), ROWS_TO_JUDGE, None if of_class else label, of_class)
