"""Renaming and reordering the levels of a frame's categories."""

import numpy as np
import pandas as pd


def respelt(X, seed):
    """The frame with each category's levels under new names, in a new order."""
    rng, X = np.random.default_rng(seed), X.copy()
    for name in X.select_dtypes(exclude=["number", "bool"]):
        codes, levels = pd.factorize(X[name])
        moved = np.append(rng.permutation(len(levels)), -1)[codes]
        X[name] = pd.Categorical.from_codes(moved, [f"level {at:04}" for at in range(len(levels))])
    return X
