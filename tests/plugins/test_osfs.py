import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fairbench import InputError, Unsupported
from fairbench_plugins.osfs import fisher_z, g_squared, inputs
from fairbench_plugins.osfs.selectors import OSFS, FastOSFS
from fairbench_plugins.osfs.sfcf import SFCFAD1, SFCFAD2, SFCFRI
from osfs_by_the_book import by_the_book

SFCF = {"RI": SFCFRI, "AD1": SFCFAD1, "AD2": SFCFAD2}
SELECTORS = [OSFS, FastOSFS, *SFCF.values()]
TESTS = {"fisher-z": "fisherz", "g-squared": "gsq"}
REFERENCE_FILES = ["german.csv", "adult_5000.csv", "credit_5000.csv", "communities.csv"]


def tangled(seed, n_rows=600, n_features=14):
    """Columns of three levels that depend on each other and on the group `s`, which is the sixth."""
    rng = np.random.default_rng(seed)
    s = rng.integers(2, size=n_rows)
    values = rng.normal(size=(n_features, n_rows))
    values[1::4] += s - 0.5
    for at in range(3, n_features):
        values[at] += values[rng.choice(at, 2)].T @ rng.choice([0, 0.8], 2)
    y = values[:6].sum(axis=0) + rng.normal(size=n_rows) > 0
    X = pd.DataFrame(np.digitize(rng.permutation(values), [-0.6, 0.6]).T).add_prefix("f")
    X.insert(5, "s", s)
    return X, y.astype(np.int8), X["s"].astype(np.int8)


def parts(graph):
    return graph.selected, list(graph.redundant.items()), graph.irrelevant


def chosen(selector, X, y, s):
    return list(selector.fit(X, y, sensitive_features=s).get_feature_names_out())


def reference(shared, file):
    folder = shared / "reference" / "osfs"
    return pd.read_csv(folder / file), json.loads((folder / "expected.json").read_text())["cases"][file]


@pytest.mark.parametrize("file", REFERENCE_FILES)
def test_the_sets_are_those_of_the_authors_program(shared, file):
    table, case = reference(shared, file)
    X, y, s = table.drop(columns="y"), table["y"], table[case["protected"]]
    for run in case["runs"]:
        setting = {"alpha": run["alpha"], "max_k": run["max_k"]}
        authors, prototype = run["authors"], run.get("prototype_only")
        assert chosen(OSFS(**setting), X, y, s) == authors["label_graph"]["selected"]
        for variant, kind in SFCF.items():
            selector = kind(**setting)
            assert chosen(selector, X, y, s) == authors["sfcf"][variant]
            if prototype:
                as_printed = kind(**setting, rule="equations")
                assert chosen(as_printed, X, y, s) == prototype["sfcf_equations"][variant]
        graphs = {"label_graph": selector.label_graph_, "protected_graph": selector.group_graph_}
        for name, graph in graphs.items():
            assert {part: list(getattr(graph, part)) for part in authors[name]} == authors[name]
        separating = {name: list(given) for name, given in selector.label_graph_.redundant.items()}
        assert not prototype or separating == prototype["separating_sets"]


def p_value(table, test, x, y, given, **_):
    (features,) = inputs.as_features(table[[x, *given]], "authors", len(table)).in_batches(ranks_outliers=False)
    columns = features.values if test == "fisherz" else features
    target, k = inputs.as_target(table[y], y, table), len(given)
    tester = fisher_z.FisherZ(target) if test == "fisherz" else g_squared.GSquared(target, len(table))
    if not given:
        return tester.marginal_p_values(columns)[0]
    for at in range(k + 1):
        tester.append(columns[at])
    if test == "gsq":
        return tester.p_value(0, range(1, k + 1))
    rows, factor = np.arange(2, k + 2), np.empty((k + 2, k))
    r_squared = fisher_z.squared_partial_correlation(tester._correlations, 1, rows, k, factor, 0)
    return fisher_z.p_value(np.sqrt(r_squared), len(table), k)


@pytest.mark.parametrize("file", REFERENCE_FILES)
def test_the_p_values_are_causal_learns(shared, file):
    table, case = reference(shared, file)
    found = [p_value(table, **test) for test in case["ci_tests"]]
    assert found
    assert found == pytest.approx([test["p"] for test in case["ci_tests"]], rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("kind", [OSFS, FastOSFS])
@pytest.mark.parametrize("seed", range(6))
def test_the_graph_is_that_of_a_search_of_every_subset(seed, kind, test):
    X, y, _ = tangled(seed)
    setting = {"alpha": (0.01, 0.2)[seed % 2], "max_k": (1, 3, 5)[seed % 3]}
    selected, redundant, irrelevant = by_the_book(X, y, **setting, test=TESTS[test], fast=kind is FastOSFS)
    assert redundant
    graph = kind(**setting, test=test).fit(X, y).label_graph_
    assert parts(graph) == (selected, list(redundant.items()), irrelevant)


def test_many_members_outgrow_the_first_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 40))).add_prefix("f")
    y = X.sum(axis=1) > 0
    X.iloc[:, ::5] = X.iloc[:, 1::5].to_numpy() + rng.normal(size=(3000, 8))
    selected, redundant, _ = by_the_book(X, y, max_k=1)
    graph = OSFS(max_k=1).fit(X, y).label_graph_
    assert len(selected) > fisher_z.FIRST_CAPACITY
    assert (graph.selected, graph.redundant) == (selected, redundant)


@pytest.mark.parametrize("seed", range(3))
def test_alpha_spending_tests_each_feature_at_its_own_share(seed):
    X, y, _ = tangled(seed)
    shares = -np.diff(1 / np.log(np.e + np.arange(X.shape[1] + 1)))
    selected, redundant, irrelevant = by_the_book(X, y, alpha=0.05 * shares)
    graph = OSFS(alpha=0.05, correction="alpha-spending").fit(X, y).label_graph_
    assert parts(graph) == (selected, list(redundant.items()), irrelevant)


def test_alpha_spending_bounds_the_chance_of_any_false_feature():
    rng = np.random.default_rng(0)
    streams = [(rng.normal(size=(100, 200)), rng.integers(2, size=100)) for _ in range(100)]

    def share_with_any(correction):
        return np.mean([bool(chosen(OSFS(alpha=0.1, correction=correction), *s, None)) for s in streams])

    assert share_with_any("alpha-spending") <= 0.1 + 2 * np.sqrt(0.1 * 0.9 / len(streams))
    assert share_with_any("none") > 0.9


@pytest.mark.parametrize("correction", ["none", "alpha-spending"])
@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("kind", SELECTORS)
def test_any_blocking_gives_the_result_of_fit(kind, test, correction):
    X, y, s = tangled(1)
    for width in (1, 4):
        streamed = kind(alpha=0.05, test=test, correction=correction)
        for start in range(0, X.shape[1], width):
            streamed.add_features(X.iloc[:, start : start + width], y, sensitive_features=s)
            streamed = pickle.loads(pickle.dumps(streamed))
            whole = clone(streamed)
            assert list(streamed.get_feature_names_out()) == chosen(whole, X.iloc[:, : start + width], y, s)
        assert parts(streamed.label_graph_) == parts(whole.label_graph_)
        assert streamed.details_ == whole.details_


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("kind", SELECTORS)
@pytest.mark.parametrize("seed", range(3))
def test_constants_and_duplicates_change_nothing(seed, kind, test):
    X, y, s = tangled(seed)
    columns = {"constant": 0.1, "empty": np.nan}
    for name in X:
        columns |= {name: X[name], f"{name} again": X[name]}
    padded = pd.DataFrame(columns).join((7 - 0.3 * X).add_suffix(" rescaled"))
    assert chosen(kind(test=test), padded, y, s) == chosen(kind(test=test), X, y, s)


def test_a_sum_of_members_is_not_kept_beside_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["a", "b", "c"])
    y = X @ [1, -1, 1] > 0
    X.insert(2, "sum", X["a"] + 3 * X["b"])
    selector = OSFS().fit(X, y)
    assert selector.label_graph_.selected == ["b", "sum", "c"]
    assert selector.label_graph_.redundant == {"a": ("b", "sum")}


@pytest.mark.parametrize("rule", ["authors", "equations"])
@pytest.mark.parametrize("kind", SFCF.values())
def test_sfcf_never_returns_the_sensitive_column_or_its_duplicate(kind, rule):
    rng = np.random.default_rng(0)
    age, merit = rng.normal(size=(2, 2000))
    s, y = pd.Series(age > 0, name="age"), age + merit > 0
    for X in (
        {"age": age, "merit": merit},
        {"months": 12 * age, "merit": merit, "age": age},
        {"age": age, "months": 12 * age, "merit": merit},
        {"age=young": ~s, "merit": merit},
    ):
        assert len(chosen(OSFS(), pd.DataFrame(X), y, s)) == 2
        assert chosen(kind(rule=rule), pd.DataFrame(X), y, s) == ["merit"]


def test_the_sensitive_column_may_be_absent():
    X, y, s = tangled(0)
    present = SFCFRI().fit(X, y, sensitive_features=s)
    absent = SFCFRI().fit(X.drop(columns="s"), y, sensitive_features=s)
    assert present.group_graph_.selected
    assert parts(absent.group_graph_) == parts(present.group_graph_)


def test_g_squared_bins_continuous_columns_and_keeps_a_rare_tail():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["noise", "curved", "tail"])
    X["tail"] = X["tail"].clip(upper=-1)
    y = (X["curved"].abs() > 1) | (X["tail"] < -1)
    assert chosen(OSFS(test="g-squared"), X, y, None) == ["curved", "tail"]


def test_rejected_features_leave_only_their_names():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=2000)
    y, selector, sizes = cause + rng.normal(size=2000) > 0, OSFS(correction="alpha-spending"), []
    selector.add_features(cause, y)
    for _ in range(3):
        block = rng.normal(size=(2000, 300))
        block[:, ::2] += cause[:, None]
        sizes.append(len(pickle.dumps(selector.add_features(block, y))))
    assert len(selector.label_graph_.redundant) == 450
    assert (sizes[-1] - sizes[0]) / 600 < 100  # bytes; a column holds 16,000
    assert len(json.dumps(selector.details_)) < 200


@pytest.mark.parametrize("n_rows", [1, 3, 200])
def test_an_empty_selection_is_empty(n_rows):
    X = pd.DataFrame({"a": np.arange(n_rows) // 2 % 2})
    selector = OSFS().fit(X, np.arange(n_rows) % 2)
    assert selector.transform(X).shape == (n_rows, 0)
    assert selector.label_graph_.irrelevant == ["a"]


def test_arrays_series_and_pipelines():
    X, y, _ = tangled(0)
    selector = OSFS().fit(X, y)
    names = list(selector.get_feature_names_out())
    pd.testing.assert_frame_equal(selector.transform(X.iloc[:, ::-1]), X[names])
    by_series = OSFS()
    for name in X:
        by_series.add_features(X[name], y)
    assert list(by_series.get_feature_names_out()) == names
    pipeline = make_pipeline(OSFS(), LogisticRegression()).fit(X.to_numpy(), np.where(y, "yes", "no"))
    assert list(pipeline[0].get_feature_names_out(X.columns)) == names
    assert np.array_equal(pipeline[0].transform(X.to_numpy()), X[names])
    assert {len(k.signatures) for k in (fisher_z.normalise, fisher_z.marginal_p_values, fisher_z.search)} == {1}


def test_the_authors_coding_reads_positions_and_medians():
    X, y, s = tangled(0)
    X = X.astype(float)
    X.iloc[:20, 0] = np.nan
    raw = X.assign(f1=pd.Categorical.from_codes(X["f1"].astype(int), ["low", "middle", "high"]))
    before = raw.copy()
    assert parts(OSFS(coding="authors").fit(raw, y).label_graph_) == parts(
        OSFS().fit(X.fillna(X.median()), y).label_graph_
    )
    assert chosen(SFCFAD2(coding="authors"), raw, y, s) == chosen(SFCFAD2(), X.fillna(X.median()), y, s)
    pd.testing.assert_frame_equal(raw, before)


def test_bad_input_is_named_and_changes_nothing():
    X, y, s = tangled(0)
    selector = SFCFAD1().add_features(X.iloc[:, :7], y, sensitive_features=s)
    rest = X.iloc[:, 7:]
    for message, (features, labels, groups) in {
        "'f0' arrived twice": (X, y, s),
        "'f9' holds an infinite": (rest.assign(f9=np.inf), y, s),
        "y is not the same": (rest, np.roll(y, 1), s),
        "sensitive_features is not the same": (rest, y, y),
        "X has 599 rows": (rest[1:], y, s),
        "y has 3 classes": (rest, X["f0"], s),
        "y has missing": (rest, np.where(y, 1, np.nan), s),
    }.items():
        with pytest.raises(InputError, match=message):
            selector.add_features(features, labels, sensitive_features=groups)
    selector.add_features(rest, y, sensitive_features=s)
    assert list(selector.get_feature_names_out()) == chosen(SFCFAD1(), X, y, s)
    with pytest.raises(InputError, match="lacks the selected column"):
        selector.transform(X[["s"]])
    with pytest.raises(InputError, match="did you mean 'fisher-z'"):
        OSFS(test="fisherz").fit(X, y)
    with pytest.raises(Unsupported, match="needs the groups"):
        SFCFRI().fit(X, y)
    with pytest.raises(NotFittedError):
        OSFS().transform(X)


@pytest.mark.parametrize(
    ("test", "kernels"),
    [("fisher-z", ["search", "marginal_p_values"]), ("g-squared", ["crossed", "statistic"])],
)
def test_warm_up_runs_the_kernels_of_its_own_test_only(test, kernels, monkeypatch):
    ran = set()
    for module, names in {
        fisher_z: ["search", "marginal_p_values"],
        g_squared: ["crossed", "statistic"],
    }.items():
        for name in names:
            kernel = getattr(module, name)
            monkeypatch.setattr(module, name, lambda *given, n=name, k=kernel: ran.add(n) or k(*given))
    SFCFAD1.warm_up(test)
    assert ran == set(kernels)
