import io
import json
import re
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from rich.cells import cell_len
from statsmodels.stats.multitest import multipletests

from fairbench.report.page.writing import write_report

ODD = "=1+1 <b>$x^2$ \\ ~#{é} 公平\x1b[31m"
ANALYSES = ["tests", "wins", "mcnemar", "correlations", "ranks", "tradeoffs"]


@pytest.fixture(scope="module")
def page(study, tmp_path_factory):
    return write_report(replace(study, folder=shutil.copytree(study.folder, tmp_path_factory.mktemp("report") / "out")))


def test_the_leaderboard_fits_and_marks_constant_predictors(study, cli):
    printed = cli("show", study.folder).out
    assert max(map(cell_len, printed.splitlines())) <= 100
    assert "majority *" in printed
    assert "plain *" not in printed
    assert "\x1b" not in printed
    assert "error, 18 cells (Raises on table, large and a_b & 50%, under holdout, in every run)" in printed
    groups = study.groups.query("dataset == 'table' and method == 'plain'")
    rates = ((groups.tp + groups.fp) / groups.rows).groupby(groups.group).mean()
    assert re.search(rf"^plain .* {rates['M']:.3f} +{rates['F']:.3f} ", printed, re.MULTILINE)


def test_text_stays_text_in_every_format(study, cli):
    show = {form: cli("show", study.folder, "--format", form).out for form in ("json", "csv", "markdown")}
    records = json.loads(show["json"], parse_constant=pytest.fail)
    assert len(records) == len(study.leaderboard)
    assert ODD in {record["method"] for record in records}
    table = pd.read_csv(io.StringIO(show["csv"]))
    assert f"'{ODD}" in set(table.method)
    assert table["mean"].to_numpy() == pytest.approx(study.leaderboard["mean"].to_numpy(), nan_ok=True)
    assert r"\<b\>\$x^2\$" in show["markdown"]


@pytest.mark.parametrize("analysis", ANALYSES)
def test_every_analysis_prints_in_every_format(study, cli, analysis):
    for form in ("table", "markdown", "latex", "csv", "json"):
        done = cli("compare", study.folder, "--baseline", "plain", "--analysis", analysis, "--format", form)
        assert (done.status, "majority" in done.out) == (0, True)


@pytest.mark.slow
def test_the_latex_compiles_and_reads_as_the_labels_do(page, program):
    arguments = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    done = subprocess.run(arguments, cwd=page.parent, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull \\hbox" not in done.stdout
    text = subprocess.check_output([program("pdftotext"), "tables.pdf", "-"], cwd=page.parent, text=True)
    assert "a_b & 50%" in text
    assert "=1+1 <b>$x^2$" in text
    table = (page.parent / "tables" / "large-holdout-by-sex.tex").read_text()
    assert "add seeds" not in table and "add seeds" in page.read_text()
    assert re.search(r"^Raises.*! *}? & --", table, re.MULTILINE)
    assert all(part in table for part in (r"\toprule", r"\textbf{0.", r"$\pm$", r"\textsuperscript{$\bullet$}"))


@pytest.mark.slow
def test_each_figure_is_a_pdf_and_a_png_and_a_new_report_keeps_other_files(page, study, cli):
    pictures = {path.stem for path in page.parent.glob("figures/*.png")}
    assert pictures == {path.stem for path in page.parent.glob("figures/*.pdf")}
    for kind in (
        "accuracy-against-statistical-parity",
        "along-the-stream",
        "features-selected",
        "runtime",
        "ranks-over",
    ):
        assert any(kind in name for name in pictures)
    (page.parent / "figures" / "mine.png").write_text("mine")
    assert cli("report", page.parents[1], "--baseline", "majority").status == 0
    assert (page.parent / "figures" / "mine.png").read_text() == "mine"
    assert "worse than majority" in page.read_text()


def test_the_adjustment_covers_the_chosen_methods_and_datasets_and_no_more(study, cli):
    asked = ("compare", study.folder, "--baseline", "plain", "--metric", "accuracy", "--format", "json")
    whole = pd.DataFrame(json.loads(cli(*asked).out)).set_index(["dataset", "protocol", "method"])
    chosen = cli(*asked, "--method", "blind", "--method", "majority", "--dataset", "table")
    chosen = pd.DataFrame(json.loads(chosen.out)).set_index(["dataset", "protocol", "method"])
    assert sorted(chosen.index) == [("table", "holdout", "blind"), ("table", "holdout", "majority")]
    assert chosen.p_value.to_numpy() == pytest.approx(whole.p_value[chosen.index].to_numpy())
    assert chosen.p_adjusted.to_numpy() == pytest.approx(multipletests(chosen.p_value, method="holm")[1])
    refused = cli(*asked, "--method", "blnd")
    assert (refused.status, "did you mean 'blind'" in refused.err) == (2, True)


def test_a_notebook_shows_the_leaderboards_with_labels_as_text(study):
    shown = study._repr_html_()
    accuracy = study.leaderboard.query("dataset == 'table' and method == 'plain' and metric == 'accuracy'")["mean"]
    assert f"{accuracy.item():.3f} ±" in shown
    assert "&lt;b&gt;$x^2$" in shown and "<b>$x" not in shown


def test_a_dry_run_is_printed_in_the_format_asked_for(cli):
    first = json.loads(cli("run", "streaming", "--dry-run", "--format", "json").out)[0]
    assert first == {"dataset": "adult", "protocol": "prequential", "method": "majority", "cells": 5}
