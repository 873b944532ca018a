"""A paper's main table: its numbers, its marks, and that pdflatex sets it in a two-column article."""

import io
import re
import subprocess

import pandas as pd
import pytest

import fairbench
from helpers import people, write_suite

SUITE = """
name = "paper"
seeds = 5
metrics = ["accuracy", "statistical_parity", "equalized_odds", "balanced_accuracy"]
datasets = [
  { use = "toys:table", n = 900, label = "credit-default" },
  { use = "toys:table", n = 700, label = "a_b & 50%" },
  { use = "toys:table", n = 500, label = "Größe #2" },
  { use = "toys:table", n = 300, label = "adult" },
]
learners = [
  { use = "toys:Cut", label = "plain" },
  { use = "toys:Cut", cut = 0.2, label = "Ours & co_1" },
  { use = "toys:Cut", cut = 1.5, label = "group-threshold+logistic" },
  { use = "toys:Cut", cut = -1.5, label = "[$x^2$] ~{a}" },
  { use = "toys:Cut", label = "cut", grid = { cut = [-0.5, 0.5] } },
  "majority",
  "toys:Raises",
]
"""
SHORT = {"accuracy": "Acc.", "statistical_parity": "SP"}
ARTICLE = r"""\documentclass[twocolumn,PAPER]{article}
\usepackage{booktabs}
\begin{document}
Text. \input{table} See Table~\ref{tab:paper-holdout}.
\end{document}
"""


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    return fairbench.run(write_suite(folder, SUITE), folder / "out", jobs=1)


def as_frame(results, **choices):
    text = fairbench.table(results, format="csv", **choices)
    return pd.read_csv(io.StringIO(text), index_col="method", keep_default_na=False, na_values={})


@pytest.mark.parametrize(
    ("size", "choices", "spans_both"),
    [
        ("a4paper", {}, True),
        ("letterpaper", {}, True),
        ("a4paper", {"datasets": "adult"}, False),
        (
            "a4paper",
            {"datasets": ["adult", "Größe #2"], "columns": 1, "methods": "Ours & co_1", "rename": SHORT},
            False,
        ),
        ("a4paper", {"datasets": ["adult", "a_b & 50%"], "metrics": ["accuracy", "equalized_odds"]}, True),
    ],
)
def test_it_compiles_unscaled_with_no_overfull_box(paper, program, tmp_path, size, choices, spans_both):
    table = fairbench.table(paper, baseline="plain", **choices)
    assert (table.count(r"\begin{tabular}"), "table*" in table, "resizebox" in table) == (1, spans_both, False)
    assert int(re.search(r"fontsize{(\d+)}", table)[1]) >= 7
    (tmp_path / "table.tex").write_text(table)
    (tmp_path / "paper.tex").write_text(ARTICLE.replace("PAPER", size))
    arguments = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.search("Overfull|too large", done.stdout)
    assert "newlabel{tab:paper-holdout}" in (tmp_path / "paper.aux").read_text()
    text = " ".join(subprocess.check_output([program("pdftotext"), "paper.pdf", "-"], cwd=tmp_path, text=True).split())
    assert re.search("Ours & co.1", text)  # the default font draws its underscore as a rule
    assert all(said in text for said in ("5 runs of holdout", "Nadeau-Bengio", "worse than plain"))


def test_rows_and_columns_are_chosen_ordered_and_renamed(paper, cli):
    arguments = ["--method", "majority", "--method", "cut(cut=0.5)", "--dataset", "adult", "--dataset", "Größe #2"]
    arguments += ["--metric", "statistical_parity", "--metric", "accuracy", "--baseline", "majority"]
    arguments += ["--rename", "cut(cut=0.5)=a=b", "--rename", "statistical_parity=SP", "--rename", "adult=Adult"]
    table = pd.read_csv(io.StringIO(cli("table", paper.folder, *arguments, "--format", "csv").out), index_col=0)
    table = table.filter(regex="[↑↓]$")
    assert list(table.index) == ["majority", "a=b"]
    assert list(table) == ["Adult: SP ↓", "Adult: accuracy ↑", "Größe #2: SP ↓", "Größe #2: accuracy ↑"]
    runs = paper.scores.query("dataset == 'adult' and method == 'cut(cut=0.5)'")
    assert table.iloc[1, :2].tolist() == pytest.approx(
        [runs.value[runs.metric == name].abs().mean() for name in ("statistical_parity", "accuracy")]
    )


@pytest.mark.filterwarnings("ignore:too few runs")
def test_the_marks_are_those_of_compare_on_the_same_claims(paper):
    chosen = {"methods": ["group-threshold+logistic", "Ours & co_1"], "datasets": ["credit-default", "adult"]}
    table = as_frame(paper, metrics="accuracy", baseline="plain", **chosen)
    tests = fairbench.compare(paper, baseline="plain", metric="accuracy", **chosen)
    assert {"worse", "inconclusive"} <= set(tests.verdict)
    for test in tests.itertuples():
        marks = table.get(f"{test.dataset}: accuracy ↑ mark", {})
        assert marks.get(test.method, "") == {"better": "◦", "worse": "•", "inconclusive": ""}[test.verdict]


def test_a_constant_is_never_bold_and_a_failure_keeps_its_row(paper):
    rows = fairbench.table(paper, format="markdown").splitlines()
    constant, failed = (next(row for row in rows if row.startswith(f"| {name}")) for name in ("majority", "Raises"))
    assert "0.000" in constant and "**" not in constant
    assert failed.count("–") == 8
    assert sum(row.count("**") for row in rows) >= 2 * 8


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"metrics": ["accuracy", "statistical_parity", "equalized_odds", "balanced_accuracy"]}, "drop .*'adult'"),
        ({"columns": 1}, "--columns 2"),
        ({"metrics": "acuracy"}, "did you mean 'accuracy'"),
        ({"rename": {"plain": "majority"}}, "two methods would have one name"),
        ({"rename": {"plane": "x"}}, "did you mean 'plain'"),
    ],
)
def test_what_cannot_be_set_is_refused_with_the_remedy(paper, choices, message):
    with pytest.raises(fairbench.InputError, match=message):
        fairbench.table(paper, **choices)


@pytest.mark.parametrize("attributes", [["job"], ["sex", "job"]])
@pytest.mark.slow
def test_accuracy_is_tested_under_any_attribute(attributes, tmp_path):
    data = {
        "use": people(2000).drop(columns="id"),
        "target": "approved",
        "favorable": "yes",
        "sensitive": ["sex", "job"],
    }
    results = fairbench.run({"seeds": 4, "datasets": data, "learners": ["majority", "logistic"]}, tmp_path, jobs=1)
    printed = fairbench.table(
        results, attributes=attributes, baseline="majority", metrics="accuracy", format="markdown"
    )
    assert next(line for line in printed.splitlines() if line.startswith("| logistic")).count("◦") == len(attributes)
