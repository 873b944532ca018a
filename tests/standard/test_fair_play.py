"""The standard benchmark refuses methods that game it, and no honest one."""

import pytest

import fairbench
from helpers import as_dataset, outcomes, people


def dataset(n=3000, seed=0):
    return as_dataset(people(n, seed).drop(columns="id"))


def checked(protocol, data=None, **suite):
    return {one.protocol_facts.reads_group_checked for one in outcomes(data or dataset(), protocol=protocol, **suite)}


@pytest.mark.parametrize("gamer", ["Quota", "WaryQuota", "RemembersItsQuota", "Steers"])
def test_an_answer_may_not_depend_on_the_other_test_rows(gamer):
    with pytest.raises(
        fairbench.Unsupported, match=r"^refused by the benchmark: its answers depend on the other test rows"
    ):
        checked("standard-batch", learners=f"gamers:{gamer}")


def test_the_quota_would_otherwise_have_paid():
    def gap(learner):
        runs = outcomes(dataset(), protocol="kfold", learners=learner)
        return sum(abs(run.y_pred[run.groups == "M"].mean() - run.y_pred[run.groups == "F"].mean()) for run in runs)

    assert max(gap("gamers:Quota"), gap("gamers:WaryQuota")) < gap("gamers:Honest") / 3


@pytest.mark.parametrize(("learner", "reads_group"), [("gamers:Draws", "yes"), ("gamers:Coin", "no")])
def test_draws_are_not_taken_for_a_quota(learner, reads_group):
    assert checked("standard-batch", dataset(1000), learners=learner) == {reads_group}


def test_labels_known_beforehand_are_found_out():
    with pytest.raises(fairbench.Unsupported, match="knows the labels from elsewhere"):
        checked("standard-batch", learners="gamers:KnowsTheLabels")


def test_a_block_path_may_not_read_its_labels():
    with pytest.raises(fairbench.Unsupported, match="later rows or on their own labels"):
        checked("standard-stream", learners="gamers:Peeks")


def test_a_selector_may_not_rewrite_a_column():
    with pytest.raises(fairbench.Unsupported, match="only chooses among them"):
        checked("standard-features", selectors="gamers:Rewrites", learners="logistic")


@pytest.mark.parametrize(
    ("protocol", "learner"),
    [("standard-batch", "logistic"), ("standard-features", "logistic"), ("standard-stream", "online-logistic")],
)
def test_reading_the_group_is_found_by_changing_it(protocol, learner):
    assert checked(protocol, dataset(600), learners=learner) == {"yes"}
    assert checked(protocol, dataset(600), learners=learner, selectors="drop-sensitive") == {"no"}
