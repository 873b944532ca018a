"""Small inputs on which other tools give wrong answers, through the command and through Python."""

import json

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench import InputError


@pytest.fixture(params=["python", "command"])
def score(request, cli, tmp_path):
    def through_python(y, p, g, favorable=1, privileged=None):
        table = fairbench.score(y, p, pd.Series(list(g), name="g"), favorable=favorable, privileged=privileged)
        return {row.metric: (None if np.isnan(row.value) else row.value, row.note) for row in table.itertuples()}

    def through_the_command(y, p, g, favorable=1, privileged=None):
        pd.DataFrame({"y": y, "p": p, "g": list(g)}).to_csv(tmp_path / "rows.csv", index=False)
        flags = ["--target", "y", "--prediction", "p", "--sensitive", "g", "--format", "json"]
        flags += [] if favorable is None else ["--favorable", favorable]
        done = cli("score", tmp_path / "rows.csv", *flags, *(["--privileged", privileged] if privileged else []))
        if done.status == 2:
            raise InputError(done.err)
        return {row["metric"]: (row["value"], row["note"]) for row in json.loads(done.out)}

    return through_python if request.param == "python" else through_the_command


def test_labels_that_are_not_0_and_1(score):
    labels = ["yes", "yes", "no", "no"]
    assert score(labels, labels, "aabb", "yes")["statistical_parity"][0] == 1
    assert score(labels, labels, "aabb", "yes", "b")["statistical_parity"][0] == -1
    with pytest.raises(InputError, match=r"favou?rable"):
        score(labels, labels, "aabb", None)
    with pytest.raises(InputError, match="'maybe' does not occur"):
        score(labels, labels, "aabb", "maybe")


def test_the_favourable_label_is_0(score):
    assert score([0, 0, 0, 1], [0, 0, 1, 1], "abab", 0)["f1"][0] == pytest.approx(0.8)
    assert score([0, 0, 0, 1], [0, 0, 1, 1], "abab", 1)["f1"][0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("p", [[0.9, 0.2, 0.7, 0.4], [0.5, 0.5, 0.5, 0.5], [1.0, 0.0, 0.25, 1.0]])
def test_scores_given_as_predictions(score, p):
    with pytest.raises(InputError, match="holds scores"):
        score([1, 0, 1, 0], p, "aabb")


def test_predictions_in_another_vocabulary(score):
    with pytest.raises(InputError, match="same two values"):
        score(["yes"] * 4, [1] * 4, "aabb", "yes")
    with pytest.raises(InputError, match="two values"):
        score(["yes", "no", "yes", "no"], [1, 0, 1, 0], "aabb", "yes")


def test_a_group_with_no_positives(score):
    value, note = score([1, 0, 0, 0], [1, 0, 0, 0], "aabb")["equalized_odds"]
    assert value is None
    assert "'b' has no favourable" in note


@pytest.mark.parametrize("privileged", [None, "a"])
def test_one_group_only(score, privileged):
    found = score([1, 0, 1, 0], [1, 0, 0, 0], "aaaa", privileged=privileged)
    for gap in ("statistical_parity", "equalized_odds", "equal_opportunity", "disparate_impact"):
        assert found[gap] == (None, "the rows hold one group only")


@pytest.mark.parametrize("blank", [None, "", " ", "nan"])
def test_a_missing_group_value(score, blank):
    with pytest.raises(InputError, match="'g' is missing in 1 of 4"):
        score([1, 0, 1, 0], [1, 0, 1, 0], ["a", "a", "b", blank])


def test_nobody_is_granted(score):
    found = score([1, 0, 1, 0], [0, 0, 0, 0], "aabb")
    assert found["statistical_parity"][0] == 0
    assert "constant" in found["statistical_parity"][1]
    assert found["disparate_impact"][0] is None


def test_one_label_or_group_spelt_several_ways(score):
    found = score([">50K", ">50K.", "<=50K", "<=50k."], [">50K", " >50k", "<=50K", "<=50K"], "aAbb", ">50K", "A")
    assert (found["accuracy"][0], found["statistical_parity"][0]) == (1, 1)


def test_misaligned_indexes():
    p, g = pd.Series([1, 1, 0, 0]), pd.Series(list("abab"), index=[0, 2, 1, 3])
    assert fairbench.score(p, p, g).set_index("metric").value["statistical_parity"] == 1
    with pytest.raises(InputError, match="index"):
        fairbench.score(p, p, g.set_axis([4, 5, 6, 7]))
    dataset = fairbench.Dataset(pd.DataFrame({"x": range(4)}), p, g, privileged="a")
    assert dataset.sensitive_features.tolist() == [1, 1, 0, 0]


def test_scores_weights_and_several_attributes(cli, tmp_path):
    rows = "y;p;s;w;sex;race\n1;1;0,9;2;F;x\n0;1;0,6;1;F;y\n1;0;0,4;1;M;x\n0;0;0,1;4;M;y\n"
    (tmp_path / "rows.csv").write_text(rows, encoding="utf-8-sig")
    flags = [
        "score",
        tmp_path / "rows.csv",
        "--target",
        "y",
        "--prediction",
        "p",
        "--sensitive",
        "sex",
        "race",
    ]
    flags += ["--favorable", "1", "--privileged", "M", "--score", "s", "--weight", "w"]
    values = pd.DataFrame(json.loads(cli(*flags, "--format", "json").out)).set_index(["attribute", "metric"]).value
    assert values["sex", "accuracy"] == 6 / 8
    assert values["sex", "roc_auc"] == pytest.approx(14 / 15)
    assert values["sex", "statistical_parity"] == -1
    assert values["race", "statistical_parity"] == pytest.approx(2 / 3 - 1 / 5)
    assert values["sex & race", "statistical_parity"] == 1
    assert "F & x" in cli(*flags, "--details").out


def test_groups_whose_joined_names_collide_stay_apart():
    groups = {"school": ["Arts"] * 4 + ["Arts & Law"] * 4, "track": (["Law & Policy"] * 2 + ["Policy"] * 2) * 2}
    labels, granted = [1, 0] * 4, [1, 1, 1, 0, 1, 0, 0, 0]
    scores = fairbench.score(labels, granted, groups, metrics=["statistical_parity"]).set_index("attribute")
    assert scores.value["school & track"] == 1
    assert "(Arts & Law) & Policy" in set(fairbench.score(labels, granted, groups, by_group=True).group)


def test_only_the_intersections_that_occur_are_counted():
    same = np.arange(100) % 50
    groups = fairbench.score(same % 2, same % 2, dict.fromkeys("abcd", same), metrics=["accuracy"], by_group=True)
    assert groups.groupby("attribute").size().tolist() == [50] * 15
