"""Columns that give the target away, such as an interest rate that only granted loans have."""

import math

import numpy as np
import pandas as pd

from fairbench.counts import Array

# How many rows a rule on one column may get wrong, as a share of the rarer label's rows. Real leaks have a few errors.
ERRORS_BY_VALUE, ERRORS_BY_BLANKS = 0.02, 0.1
FEW_VALUES = 20
BY_CHANCE = 1e-6
ROWS_TRIED_FIRST = 2000


def leak_reason(column: pd.Series, y: Array) -> str | None:
    """Say how a column gives the target away, if it does."""
    is_blank = column.isna().to_numpy()
    if is_blank.any() and _tells_the_label(_errors_by_level(is_blank.astype(np.intp), y), y, ERRORS_BY_BLANKS):
        return "is blank for one label, and filled for the other"
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    if len(distinct) <= len(y) / 10 and _tells_the_label(_errors_by_level(codes, y), y, ERRORS_BY_VALUE):
        return "has one label for each of its values"
    is_commonest = codes == np.bincount(codes).argmax()  # among many values, one such as 0 or NA may stand for a blank
    if len(distinct) > FEW_VALUES and _tells_the_label(_errors_by_level(1 * is_commonest, y), y, ERRORS_BY_BLANKS):
        return "has one value for one label, and many for the other"
    if column.dtype.kind in "iuf" and is_blank.mean() <= 0.5:
        numbers, labels = column.to_numpy(float, na_value=np.nan)[~is_blank], y[~is_blank]
        step = max(len(labels) // ROWS_TRIED_FIRST, 1)  # sorting every row of every column would take long
        is_worth_sorting = _errors_by_cutoff(numbers[::step], labels[::step]) <= 0.05 * len(labels[::step])
        if is_worth_sorting and _tells_the_label(_errors_by_cutoff(numbers, labels), labels, ERRORS_BY_VALUE):
            return "is low for one label, and high for the other"
    return None


def _tells_the_label(errors: int, y: Array, share_allowed: float) -> bool:
    """Tell whether a rule makes few enough errors, on enough rows that it cannot have come about by chance."""
    rows, rarer = len(y), min(int(y.sum()), int((y == 0).sum()))
    log_of_labellings = math.lgamma(rows + 1) - math.lgamma(rarer + 1) - math.lgamma(rows - rarer + 1)
    return errors <= share_allowed * rarer and log_of_labellings > -math.log(BY_CHANCE)


def _errors_by_level(codes: Array, y: Array) -> int:
    """Count the errors of giving each level its commoner label. A level of one row gets the commoner of all."""
    table = np.bincount(2 * codes + y, minlength=2 * (codes.max() + 1)).reshape(-1, 2)
    is_alone = table.sum(axis=1) == 1
    return int(table[~is_alone].min(axis=1).sum() + table[is_alone, table.sum(axis=0).argmin()].sum())


def _errors_by_cutoff(numbers: Array, y: Array) -> int:
    """Count the errors of the best rule that gives one label up to some value, and the other above it."""
    _, ranks = np.unique(numbers, return_inverse=True)
    errors_if_high_is_one = np.bincount(ranks, 2.0 * y - 1).cumsum() + (y == 0).sum()
    return int(min(errors_if_high_is_one.min(), len(y) - errors_if_high_is_one.max()))
