"""Every part gets the same information, whatever the levels are called and whatever rows have no weight."""

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.core.registry import Registry
from fairbench.data import levels
from fairbench.data.running_encoding import RunningEncoder
from helpers import outcomes

pytestmark = pytest.mark.filterwarnings("ignore")
N = 1500


def table(respelt=False, with_weightless_rows=False, kind="binary"):
    """The label follows two categories, in no order of theirs. The other spelling sorts the levels differently."""
    random = np.random.default_rng(0)
    sex, job, town = random.integers(2, size=N), random.integers(6, size=N), random.zipf(1.3, N) % 300
    job[(sex == 1) & (random.random(N) < 0.4)] = 2
    effects = np.array([1, -1, 1.5, -1.5, 0, -0.5])[job] + random.normal(size=300)[town]
    x = random.normal(size=N)
    y = x + effects + 0.5 * sex + random.logistic(size=N) > 0.5
    names = np.random.default_rng(1).permutation if respelt else np.arange
    frame = pd.DataFrame(
        {"x": np.where(random.random(N) < 0.1, np.nan, x), "sex": np.array(["F", "M"])[sex], "y": y, "w": 1.0}
    )
    frame["job"], frame["town"] = [f"job {n}" for n in names(6)[job]], [f"town {n:03}" for n in names(300)[town]]
    if with_weightless_rows:
        unlike = frame[::3].assign(x=lambda rows: 1000 * rows.x, y=lambda rows: ~rows.y, job="a job of its own", w=0.0)
        frame = pd.concat([frame, unlike]).sort_index(kind="stable")
    frame["y"] = frame.y + frame.index % 5 / 10 if kind == "number" else frame.y
    return fairbench.from_frame(
        frame, target="y", sensitive="sex", privileged="M", weight="w", admissible="job", target_kind=kind
    )


def methods():
    for entry in Registry().entries:
        kind = "number" if entry.name in ("linear", "fair-linear", "quantile-repair") else "binary"
        if entry.kind == "learner":
            yield pytest.param({"learners": entry.name}, kind, id=entry.name)
        elif entry.kind in ("selector", "mitigation"):
            learner = "linear" if kind == "number" else "logistic"
            yield pytest.param({f"{entry.kind}s": entry.name, "learners": learner}, kind, id=entry.name)


def accuracy_and_gap(dataset, method):
    on_a_stream = {"protocol": "prequential", "learners": method["learners"].replace("logistic", "hoeffding-tree")}
    try:
        runs = outcomes(dataset.replacing(weights=None), seeds=3, **method)
    except fairbench.Unsupported:
        runs = outcomes(dataset.replacing(weights=None), seeds=3, **method | on_a_stream)
    metrics = ("r2", "distribution_gap") if dataset.target_kind == "number" else ("accuracy", "statistical_parity")
    return np.array([[fairbench.create(name)(run) for name in metrics] for run in runs])


@pytest.mark.slow
@pytest.mark.parametrize(("method", "kind"), list(methods()))
def test_no_built_in_depends_on_the_names_of_levels_or_on_rows_of_no_weight(method, kind):
    plain = accuracy_and_gap(table(kind=kind), method)
    changed = accuracy_and_gap(table(respelt=True, with_weightless_rows=True, kind=kind), method)
    assert (np.abs((changed - plain).mean(axis=0)) <= plain.std(axis=0, ddof=1) / 2 + 1e-12).all()


def test_rows_of_no_weight_are_absent_however_the_table_is_held():
    assert table(with_weightless_rows=True).take().astype(str).equals(table().take().astype(str))
    X, options = pd.DataFrame({"x": [1.0, 2, 3, 4]}), {"weights": [1, 0, 2, 1], "units": list("abca")}
    for features in (
        X,
        fairbench.RowBlocks(["x"], lambda: [X[:2], X[2:]], ""),
        fairbench.ColumnBlocks(["x"], X.get, ""),
    ):
        data = fairbench.Dataset(features, [0, None, 1, 1], np.array(["F", "other", "M", "F"]), **options)
        assert (data.take().x.tolist(), data.y.tolist(), data.group_names) == ([1, 3, 4], [0, 1, 1], ("F", "M"))


@pytest.mark.parametrize("form", ["numbers", "non-negative", "codes", "lossless", "sparse", "categories"])
def test_no_form_makes_two_different_rows_alike(form):
    rows = pd.DataFrame({"n": [1, np.nan, 1, 1] * 150, "c": pd.Categorical(np.arange(600) // 4).astype(str)})
    rows.loc[0, "c"] = None
    encoded = fairbench.Encoder(form).fit(rows).transform(rows)
    encoded = pd.DataFrame(encoded.toarray()) if form == "sparse" else encoded
    assert encoded.duplicated().tolist() == rows.duplicated().tolist()


def test_past_a_limit_the_rarest_levels_are_pooled(monkeypatch):
    rows = pd.DataFrame({"c": pd.Categorical([*"aabzzzzccy", None, None, None])})
    native = fairbench.Encoder("categories", most_levels=4).fit(rows).transform(rows).c
    assert native.value_counts(sort=False).to_dict() == {"z": 4, "(missing)": 3, "a": 2, "(rare)": 4}
    monkeypatch.setattr(levels, "MAX_ONE_HOT_VALUES", 3 * len(rows))
    monkeypatch.setattr(levels, "LEVELS_ALWAYS_KEPT", 2)
    encoder = fairbench.Encoder("numbers").fit(rows)
    assert (encoder.transform(rows).sum().to_dict(), encoder.pooled) == (
        {"c=z": 4, "c=(missing)": 3, "c=(rare)": 6},
        ["c"],
    )


def test_on_a_stream_a_missing_number_is_filled_and_flagged_apart():
    encoder = RunningEncoder("codes")
    encoder.update({"age": 40.0})
    assert encoder.transform({"age": np.nan}) == {"age": 40.0, "age=(missing)": 1.0}


def test_a_guarded_dataset_names_its_groups_alike():
    data = fairbench.Dataset(pd.DataFrame({"x": [0, 1]}), [0, 1], ["F", "M"], privileged="F")
    assert (data.group_codes.tolist(), data.group_names) == ([1, 0], ("M", "F"))
    assert data.guarded().group_names == ("M", "F")
