"""The metrics for many classes and for a number, against scikit-learn, SciPy and brute force."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import fairbench

N = 900
GROUPINGS = {
    "two": (2, "g0", "pooled"),
    "pooled": (4, "g0", "pooled"),
    "each": (4, "g0", "each"),
    "many": (4, None, "each"),
}


@pytest.fixture(params=product(GROUPINGS, [False, True]), ids=str)
def case(request):
    """Groups, whole weights or none, options for `score`, and the pairs of row sets that a gap compares."""
    (n_groups, privileged, others), is_weighted = GROUPINGS[request.param[0]], request.param[1]
    random = np.random.default_rng(n_groups)
    codes = random.integers(n_groups, size=N)
    members = [codes == group for group in range(n_groups)]
    pairs = [(members[0], ~members[0]), *((members[0], other) for other in members[1:] if others == "each")]
    weights = random.integers(1, 4, N) if is_weighted else np.ones(N, int)
    options = {"privileged": privileged, "others": others, "sample_weight": weights if is_weighted else None}
    return random, codes, weights, options, pairs if privileged else list(combinations(members, 2))


def scored(y_true, y_pred, codes, **options):
    table = fairbench.score(y_true, y_pred, [f"g{code}" for code in codes], **options).set_index("metric")
    defined = table.dropna(subset=["value", "ci_low"])
    assert ((defined.ci_low <= defined.value + 1e-12) & (defined.value <= defined.ci_high + 1e-12)).all()
    return table


def test_numbers(case):
    random, codes, weights, options, pairs = case
    y_true = random.normal(codes / 3, 1)
    y_pred = (y_true + random.normal(0, 1 + codes / 4)).round(1)  # with ties

    def rmse(rows):
        return metrics.root_mean_squared_error(y_true[rows], y_pred[rows], sample_weight=weights[rows])

    def widest(figure):
        gap = max((figure(one) - figure(other) for one, other in pairs), key=abs)
        return gap if options["privileged"] else abs(gap)

    copies = [[y_pred[rows].repeat(weights[rows]) for rows in pair] for pair in pairs]
    expected = {
        "r2": metrics.r2_score(y_true, y_pred, sample_weight=weights),
        "rmse": rmse(slice(None)),
        "mae": metrics.mean_absolute_error(y_true, y_pred, sample_weight=weights),
        "distribution_gap": max(stats.ks_2samp(*pair, method="asymp").statistic for pair in copies),
        "wasserstein_gap": max(stats.wasserstein_distance(*pair) for pair in copies),
        "mean_gap": widest(lambda rows: np.average(y_pred[rows], weights=weights[rows])),
        "error_gap": widest(rmse),
        "worst_group_error": max(rmse(codes == group) for group in set(codes)),
    }
    table = scored(y_true, y_pred, codes, target_kind="number", **options)
    assert table.value.to_dict() == pytest.approx(expected)
    assert table.ci_low.notna().all()
    assert set(table.index[table.chance_gap > 0]) == {name for name in expected if name.endswith("_gap")}


def test_classes(case):
    random, codes, weights, options, pairs = case
    y_true = random.integers(4, size=N)
    y_pred = np.where(random.random(N) < 0.6, y_true, np.minimum(random.integers(4, size=N), codes + 1))

    def widest(cells):
        def rate(rows, label, prediction):
            rows = rows if label is None else rows & (y_true == label)
            return np.average(y_pred[rows] == prediction, weights=weights[rows])

        return max(abs(rate(one, *cell) - rate(other, *cell)) for cell in cells for one, other in pairs)

    given = {"sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred, **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred, **given),
        "f1": metrics.f1_score(y_true, y_pred, average="macro", **given),
        "statistical_parity": widest([(None, k) for k in range(4)]),
        "equalized_odds": widest(list(product(range(4), repeat=2))),
        "equal_opportunity": widest([(k, k) for k in range(4)]),
        "worst_group_accuracy": min(
            np.average((y_true == y_pred)[codes == group], weights=weights[codes == group]) for group in set(codes)
        ),
    }
    names = np.array(["w", "x", "y", "z"])
    table = scored(names[y_true], names[y_pred], codes, target_kind="classes", **options)
    assert table.value.to_dict() == pytest.approx(expected)
    assert table.ci_low.notna().all()
    assert table.chance_gap.count() == 3


def test_with_two_classes_each_gap_is_the_binary_ones_absolute_value(case):
    random, codes, _, options, _ = case
    y_true, y_pred = random.integers(2, size=N), (random.random(N) < 0.3 + 0.1 * codes).astype(int)
    names = ["accuracy", "balanced_accuracy", "statistical_parity", "equalized_odds", "equal_opportunity"]
    binary, classes = (
        scored(y_true, y_pred, codes, metrics=names, target_kind=kind, **options) for kind in ("binary", "classes")
    )
    assert classes.value.tolist() == pytest.approx(binary.value.abs().tolist())
    assert classes.chance_gap.tolist() == pytest.approx(binary.chance_gap.tolist(), nan_ok=True)


def test_a_classifiers_scores_give_parity_at_every_cut_off():
    random = np.random.default_rng(0)
    codes = random.integers(2, size=N)
    scores = (random.beta(2 + codes, 2)).round(2)
    labels, names = (scores > 0.5).astype(int), ["distribution_gap", "wasserstein_gap"]
    found = scored(labels, labels, codes, y_score=scores, metrics=names).value
    gaps = [
        abs((scores[codes == 0] > cut).mean() - (scores[codes == 1] > cut).mean()) for cut in np.arange(0.005, 1, 0.01)
    ]
    assert found.tolist() == pytest.approx([max(gaps), np.sum(gaps) / 100])
    assert "gives no scores" in scored(labels, labels, codes, metrics=names).note.iloc[0]


def test_a_group_that_lacks_a_class_has_no_rate_for_it():
    table = scored(list("abcab"), list("abcbb"), [0, 0, 0, 1, 1], target_kind="classes")
    assert np.isnan(table.value["equalized_odds"])
    assert "has no rows of the class 'c'" in table.note["equalized_odds"]
    assert table.value["statistical_parity"] == pytest.approx(2 / 3)


def test_each_groups_own_figures():
    groups = ["g", "g", "h", "h"]
    shares = fairbench.score(list("abca"), list("aacb"), groups, target_kind="classes", by_group=True)
    assert shares[["accuracy", "share a", "share b", "share c"]].to_numpy().tolist() == [
        [0.5, 1, 0, 0],
        [0.5, 0, 0.5, 0.5],
    ]
    means = fairbench.score([1, 2, 3, 4], [1, 4, 3, 4], groups, target_kind="number", by_group=True)
    assert means[["mean_label", "mean_prediction", "rmse"]].to_numpy().ravel() == pytest.approx(
        [1.5, 2.5, 2**0.5, 3.5, 3.5, 0]
    )


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 1, 2, 1], {}, 'target_kind = "classes"'),
        ([0.5, 1.5, 2.5, 1], {}, 'target_kind = "number"'),
        ([0.5, 1.5, 2.5, 1], {"target_kind": "classes"}, 'target_kind = "number"'),
        (list("abca"), {"target_kind": "number"}, 'target_kind = "number", the target should hold numbers'),
        (["a", "NA", "c", "a"], {"target_kind": "classes"}, "is missing"),
        (list("abca"), {"target_kind": "classes", "favorable": "a"}, "no value is the favourable one"),
        ([1, 2, 3, 4], {"target_kind": "number", "metrics": ["accuracy"]}, "accuracy takes two labels or many classes"),
        ([1, 2, 3, 4], {"target_kind": "number", "y_score": [1, 2, 3, 4]}, "only with two labels"),
        ([1, 2, 3, 4], {"target_kind": "numeric"}, "unknown target_kind"),
    ],
)
def test_a_target_that_does_not_fit_its_kind_names_the_option(labels, options, message):
    with pytest.raises(fairbench.InputError, match=message):
        fairbench.score(labels, labels, list("gghh"), **options)


def test_the_command(cli, tmp_path):
    (tmp_path / "p.csv").write_text("y,p,g\n" + "".join(f"{n},{n + n % 3},{'ab'[n % 2]}\n" for n in range(40)))
    arguments = "score", tmp_path / "p.csv", "--target", "y", "--prediction", "p", "--sensitive", "g"
    assert "wasserstein_gap" in cli(*arguments, "--target-kind", "number").out
    assert "--target-kind" in cli(*arguments).err
