"""The SFCF suite's selectors, beside what an independent implementation of the same protocol gives."""

import numpy as np
import pytest

import fairbench
from helpers import outcomes

STREAMING = [{"use": name, "coding": "authors"} for name in ("osfs", "sfcf-ri", "sfcf-ad1", "sfcf-ad2")]
SELECTORS = ["none", "drop-sensitive", *STREAMING]
# For each selector: accuracy, equalized odds and, for the last four, the features kept. Then the bands' half-widths.
EXPECTED = {
    "adult": (
        [0.853, 0.853, 0.851, 0.801, 0.801, 0.802], [0.108, 0.090, 0.108, 0.018, 0.018, 0.018], [10.0, 2.9, 3.6, 3.9],
        (0.01, 0.02, 1),
    ),
    "compas": (
        [0.681, 0.682, 0.684, 0.544, 0.545, 0.536], [0.246, 0.238, 0.233, 0.093, 0.095, 0.097], [5.0, 1.8, 2.0, 3.6],
        (0.02, 0.02, 1),
    ),
    "german": (
        [0.771, 0.767, 0.744, 0.725, 0.728, 0.737], [0.215, 0.123, 0.128, 0.128, 0.131, 0.108], [4.6, 4.0, 5.9, 6.7],
        (0.02, 0.06, 1),
    ),
    "credit-default": (
        [0.807, 0.807, 0.804, 0.804, 0.804, 0.806], [0.044, 0.025, 0.045, 0.023, 0.024, 0.024], [7.5, 4.8, 6.3, 13.4],
        (0.01, 0.02, 1),
    ),
    "communities": (
        [0.857, 0.856, 0.854, 0.840, 0.854, 0.852], [0.390, 0.318, 0.444, 0.409, 0.301, 0.325], [4.5, 2.6, 14.8, 104.6],
        (0.01, 0.04, [1, 1, 2, 6]),
    ),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_bands(name, request):
    if name not in ("adult", "credit-default"):
        request.getfixturevalue("compas_file" if name == "compas" else "publishers_files")
    suite = {"protocol": {"use": "kfold", "stratify": False}, "seeds": 5, "learners": "logistic"}
    options = {"follow_up": "any"} if name == "compas" else {}
    runs = outcomes(fairbench.create(name, recipe="sfcf", **options), selectors=SELECTORS, **suite)
    *expected, bands = EXPECTED[name]
    for metric, centres, band in zip(("accuracy", "equalized_odds", "n_selected"), expected, bands, strict=True):
        means = np.reshape(list(map(fairbench.create(metric), runs)), (len(SELECTORS), 25)).mean(axis=1)
        assert (np.abs(means[-len(centres) :] - centres) <= band).all(), (metric, means)
