import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

import fairbench
from fairbench.metrics.declaration import Declaration
from fairbench.metrics.facts import ProtocolFacts
from fairbench.scoring import intervals
from fairbench.scoring.chance import chance_gap
from fairbench.scoring.rates import gap_interval, newcombe

SIZES = np.array([243, 57])
NAMES = ("accuracy", "statistical_parity", "equalized_odds", "disparate_impact")
ACCURACY, PARITY, ODDS, RATIO = map(fairbench.create, NAMES)


def counts_of(granted, sizes=SIZES, privileged=0):
    """Counts in which every label is favourable."""
    table = np.zeros((len(sizes), 2, 2))
    table[:, 1, 1], table[:, 1, 0] = granted, sizes - granted
    return fairbench.Counts(table, tuple("abcd"[: len(sizes)]), privileged)


def interval_of(metric, outcome):
    return intervals.interval_of(metric, intervals.TestSet(outcome))


def outcome_of(y, p, groups, **more):
    return fairbench.Outcome(y, p, {"g": pd.Categorical.from_codes(groups, ["a", "b"])}, {"g": "a"}, **more)


@given(st.integers(0, 243), st.integers(0, 57))
def test_newcombe_equals_statsmodels(first, second):
    low, high = newcombe(np.array([first, second]), SIZES)
    expected = confint_proportions_2indep(first, 243, second, 57, method="newcomb")
    assert (low[0, 1], high[0, 1]) == pytest.approx(expected)


RATES = [(rate, rate) for rate in (0.05, 0.25, 0.5, 0.75, 0.95)] + [(0.3, 0.05), (0.95, 0.8), (0.4, 0.6), (0.05, 0.95)]


@pytest.mark.parametrize("rates", RATES, ids=str)
@pytest.mark.parametrize("kind", ["signed", "highest minus lowest", "ratio"])
def test_a_gaps_interval_covers_the_truth(kind, rates):
    metric, privileged = RATIO if kind == "ratio" else PARITY, None if kind == "highest minus lowest" else 0
    truth = {"signed": rates[0] - rates[1], "highest minus lowest": np.ptp(rates), "ratio": rates[1] / rates[0]}[kind]
    draws, times = np.unique(np.random.default_rng(0).binomial(SIZES, rates, (4000, 2)), axis=0, return_counts=True)
    limits = np.array([gap_interval(counts_of(k, privileged=privileged), Declaration.of(metric)) for k in draws])
    assert 0.93 <= np.average((limits[:, 0] <= truth) & (truth <= limits[:, 1]), weights=times) <= 0.99


@pytest.mark.parametrize("lead", [0, 0.2])
def test_the_interval_of_equalized_odds_is_valid_at_zero_and_away_from_it(lead):
    random, covered = np.random.default_rng(0), []
    for _ in range(1500):
        favorable = random.binomial(SIZES, 0.5)
        totals = np.column_stack([SIZES - favorable, favorable])
        granted = random.binomial(totals, [[0.25, 0.7 + lead], [0.25, 0.7]])
        counts = fairbench.Counts(np.stack([totals - granted, granted], axis=-1), ("a", "b"), 0)
        low, high = gap_interval(counts, Declaration.of(ODDS))
        covered.append(low <= lead <= high)
    assert 0.93 <= np.mean(covered) <= 0.99


def test_resampling_counts_agrees_with_resampling_rows():
    random = np.random.default_rng(1)
    y, groups = random.integers(2, size=(2, 2000))
    p = np.where(random.random(2000) < 0.8, y, 1 - y)
    rows = stats.bootstrap((y == p,), np.mean, method="percentile", n_resamples=2000, rng=random).confidence_interval
    found = interval_of(ACCURACY, outcome_of(y, p, groups))
    assert found == (pytest.approx(rows.low, abs=0.003), pytest.approx(rows.high, abs=0.003), "resampled counts")


@pytest.mark.parametrize("metric", [ACCURACY, PARITY])
def test_the_scale_of_weights_does_not_pass_for_more_rows(metric):
    y, p, groups = np.random.default_rng(2).integers(2, size=(3, 300))
    plain = interval_of(metric, outcome_of(y, p, groups))
    heavy = interval_of(metric, outcome_of(y, p, groups, given_weights=np.full(300, 1024.0)))
    assert heavy[:2] == pytest.approx(plain[:2])


def test_an_ordered_stream_is_resampled_in_blocks():
    y, groups = np.random.default_rng(3).integers(2, size=(2, 20_000))
    p = np.where(np.arange(20_000) // 2500 % 2, y, 1 - y)  # long spells of being right, then wrong
    ordered, shuffled = (
        interval_of(ACCURACY, outcome_of(y, p, groups, window=1000, protocol_facts=ProtocolFacts(shuffled=flag)))
        for flag in (False, True)
    )
    assert ordered.interval == "resampled blocks"
    assert ordered.ci_high - ordered.ci_low > 10 * (shuffled.ci_high - shuffled.ci_low)


@pytest.mark.parametrize("sizes", [SIZES, np.array([300, 100, 60, 200])], ids=len)
def test_the_gap_of_chance_is_passed_one_time_in_twenty(sizes):
    bound = chance_gap(counts_of(0.4 * sizes, sizes, None), Declaration.of(PARITY))
    rates = np.random.default_rng(4).binomial(sizes, 0.4, (20_000, len(sizes))) / sizes
    assert np.mean(np.ptp(rates, axis=1) > bound) == pytest.approx(0.05, abs=0.015)
