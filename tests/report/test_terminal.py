"""What the commands print: the answer, in few lines, and each note once."""

import re
from collections import Counter

import numpy as np
import pytest

import fairbench
import toys
from helpers import people


def repeated_notes(printed):
    """The lines of prose that stand twice. Those under a title describe its own table."""
    lines = [
        line
        for line in printed.replace("\n  ", " ").splitlines()
        if line.endswith(".") and not line.startswith(("Mean ±", "Chance"))
    ]
    return [line for line, times in Counter(lines).items() if times > 1]


@pytest.mark.parametrize("track", ["batch", "groups", "stream", "features"])
@pytest.mark.parametrize("gap", ["statistical_parity", "equalized_odds"])
def test_a_ranking_fits_on_a_screen(cli, track, gap):
    assert len(cli("rank", "--track", track, "--metric", gap).out.splitlines()) <= 50


@pytest.mark.parametrize(
    "arguments",
    [["show"], ["show", "--details"], ["compare", "--baseline", "plain"], ["compare", "--analysis", "frontiers"]],
    ids=" ".join,
)
def test_no_note_is_printed_twice(study, cli, arguments):
    done = cli(arguments[0], study.folder, *arguments[1:])
    assert done.status == 0 and repeated_notes(done.out) == []
    assert done.out.count("predicts the same for everyone") <= 1


def test_definitions_and_other_analyses_wait_for_details(study, cli):
    for arguments, extra in (["show"], "Higher is better"), (["compare", "--baseline", "plain"], "levelling down"):
        short, long = (cli(arguments[0], study.folder, *arguments[1:], *more).out for more in ([], ["--details"]))
        assert extra not in short and extra in long


def test_side_by_side_the_marks_are_the_tests_verdicts(study, cli):
    printed = cli("compare", study.folder, "--baseline", "plain", "--dataset", "large").out
    with pytest.warns(UserWarning):
        tests = fairbench.compare(study, "plain", datasets="large")
    for method in "majority", "cut(cut=1.5)":
        line = next(line for line in printed.splitlines() if line.startswith(f"{method} "))
        marks = [{"better": "◦", "worse": "•"}.get(verdict, "") for verdict in tests.verdict[tests.method == method]]
        assert re.findall(r"±[\d.]+ ?([◦•]?)", line) == marks and any(marks)


def test_a_table_takes_the_width_that_is_asked_for(study, cli, monkeypatch):
    def widths(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        return [len(line) for line in cli("show", study.folder).out.splitlines() if line.startswith("─")]

    wide = widths(200)
    assert max(wide) > 100 and widths(max(wide)) == wide
    assert max(widths(80)) <= 80 and len(widths(80)) > len(wide)


class FailsOnOneSeed(toys.Cut):
    def __init__(self, random_state=None):
        super().__init__()
        self.random_state = random_state

    def fit(self, X, y):
        return self if self.random_state != 1 else toys.Raises().fit(X, y)


@pytest.mark.slow
def test_every_failed_cell_is_named(tmp_path, cli):
    learners = [{"use": toys.Raises, "label": f"broken-{n}"} for n in range(5)] + [FailsOnOneSeed]
    suite = {"seeds": 3, "datasets": "toys:table", "learners": learners}
    printed = " ".join(cli("show", fairbench.run(suite, tmp_path, jobs=1).folder).out.split()).replace("- ", "-")
    assert "broken-0, broken-1, broken-2, broken-3 and broken-4 on table, under holdout, in every run" in printed
    assert "FailsOnOneSeed on table, under holdout, for seed 1)" in printed


def test_the_highest_and_the_lowest_rate_name_their_groups(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    data = fairbench.Dataset(people(900)[["income", "job"]], people(900).approved, "job", favorable="yes")
    results = fairbench.run({"seeds": 2, "datasets": data, "learners": "logistic"}, tmp_path, jobs=1)
    groups = results.groups
    rates = ((groups.tp + groups.fp) / groups.rows).groupby(groups.group).mean()
    expected = f"{rates.max():.3f} +{rates.idxmax()} +{rates.min():.3f} +{rates.idxmin()} "
    assert re.search(expected, cli("show", tmp_path).out)


def test_a_method_that_a_constant_beats_is_not_the_fairest(tmp_path):
    learners = ["majority", "no-change", "hoeffding-tree", "online-logistic"]
    suite = {"seeds": 1, "datasets": "adult", "protocol": "prequential", "learners": learners}
    results = fairbench.run(suite, tmp_path, debug=True)
    gaps = results.leaderboard.query("metric == 'statistical_parity'").set_index("method").distance
    table = fairbench.table(results, metrics="statistical_parity", format="markdown")
    assert gaps["no-change"] < gaps[learners[2:]].min()
    assert re.findall(r"^\| (\S+) .*\*\*", table, re.MULTILINE) == [gaps[learners[2:]].idxmin()]
    assert "no-change \\<" in table and "less accurate than a constant answer" in table


def test_three_attributes_are_scored_on_one_screen(tmp_path, cli):
    rows = people(2000).assign(region=np.resize(["north", "south"], 2000))
    rows.assign(said=np.where(rows.income > 0.6, "yes", "no")).to_csv(tmp_path / "p.csv", index=False)
    arguments = "score", tmp_path / "p.csv", "--target", "approved", "--prediction", "said", "--favorable", "yes"
    short, long = (cli(*arguments, "--sensitive", "sex", "job", "region", *more).out for more in ([], ["--details"]))
    assert len(short.splitlines()) <= 45 and repeated_notes(short) == []
    by_sex = rows.income.gt(0.6).groupby(rows.sex).mean()
    assert re.search(rf"^statistical_parity +{by_sex.M - by_sex.F:.3f}±\S+ +\S+( ~)? +\S+ ~$", short, re.MULTILINE)
    assert "sex & job & region" in long and "sex & job" not in short


@pytest.mark.parametrize("options", [["groups", "--metric", "accuracy"], ["ranks", "--plain"]], ids=" ".join)
def test_an_option_that_an_analysis_would_ignore_is_refused(study, cli, options):
    assert f"leave out {options[1]}" in cli("compare", study.folder, "--analysis", *options).err


def test_compare_does_not_mark_a_constant_as_the_fairer(tmp_path, cli):
    suite = {"seeds": 5, "learners": ["logistic", "majority"]}
    suite |= {"datasets": {"use": toys.table(4000), "label": "table"}, "metrics": ["accuracy", "statistical_parity"]}
    tests = fairbench.compare(fairbench.run(suite, tmp_path, debug=True), "logistic")
    assert tests.verdict.tolist() == ["worse", "better"]
    lines = cli("compare", tmp_path, "--baseline", "logistic").out.splitlines()
    row = next(line for line in lines if line.startswith("majority "))
    assert ("•" in row, "◦" in row) == (True, False)
