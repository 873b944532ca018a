"""Figures at their size in print."""

import subprocess
from dataclasses import replace
from io import BytesIO
from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import fairbench
import toys
from fairbench.report.figures.chart import Axis, Chart
from fairbench.report.figures.drawing import drawn
from fairbench.report.figures.kinds import Figures
from fairbench.report.figures.labels import Labels
from fairbench.report.figures.saving import saved

pytestmark = pytest.mark.filterwarnings("ignore:matplotlib's font lacks")
LONG = "a-very-long-name(with_a_setting=0.25, and_another=True)+another-part-that-goes-on"
HOLDOUT = {"dataset": "large", "protocol": "holdout"}


@pytest.fixture(autouse=True)
def closing():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Four methods with the same answers, under two levels of noise."""
    learners = [{"use": toys.Cut, "label": label} for label in ("one", "_two", LONG, "公平")]
    suite = {"seeds": 2, "datasets": {"use": toys.table(300), "label": "table"}, "learners": learners}
    suite["protocol"] = {"use": "holdout", "grid": {"label_noise": [0.0, 0.2]}}
    return fairbench.run(suite, tmp_path_factory.mktemp("twins"), debug=True)


def assert_fit_for_print(ax, inches):
    figure = ax.figure
    figure.canvas.draw()
    assert figure.get_figwidth() == pytest.approx(inches)
    ticks = [
        label
        for axis in (ax.xaxis, ax.yaxis)
        for label, place in zip(axis.get_ticklabels(), axis.get_ticklocs(), strict=True)
        if min(axis.get_view_interval()) <= place <= max(axis.get_view_interval())
    ]
    keyed = [text for legend in figure.legends for text in legend.get_texts()]
    boxes = [text.get_window_extent() for text in (*ticks, *keyed, ax.xaxis.label, ax.yaxis.label) if text.get_text()]
    assert all(figure.bbox.padded(1).contains(*corner) for box in boxes for corner in box.corners())
    assert not any(first.padded(-1).overlaps(second) for first, second in combinations(boxes, 2))
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    ("kind", "which"),
    [
        ("tradeoff", HOLDOUT),
        ("groups", HOLDOUT),
        ("selection", HOLDOUT),
        ("runtime", HOLDOUT),
        ("curves", {}),
        ("ranks", {}),
    ],
)
def test_text_is_large_enough_inside_the_figure_and_clear_of_other_text(study, kind, which, columns):
    assert_fit_for_print(fairbench.plot(study, kind, columns=columns, **which), {1: 3.3, 2: 6.9}[columns])


@pytest.mark.parametrize("kind", ["tradeoff", "conditions"])
def test_identical_points_and_long_labels_can_be_read(twins, kind):
    ax = fairbench.plot(twins, kind, protocol=twins.cells.protocol[0] if kind == "tradeoff" else None)
    assert_fit_for_print(ax, 3.3)
    markers = [line for line in ax.lines if line.get_zorder() == 3]
    assert len({line.get_xydata().tobytes() for line in markers}) == 1  # none is moved
    assert [line.get_markersize() for line in markers] == sorted({one.get_markersize() for one in markers})[::-1]
    assert len({(line.get_marker(), line.get_markerfacecolor() == "white") for line in markers}) == 4  # as in grey
    assert "_two" in [text.get_text() for text in ax.figure.legends[0].get_texts()]


@pytest.mark.parametrize("columns", [1, 2])
def test_an_axis_label_longer_than_the_figure_is_broken_and_stays_whole(study, columns):
    label = " ".join(["a metric with a long name"] * 7)
    chart = replace(next(Figures(study, study).of_kind("tradeoff")), x=Axis(label), y=Axis(label))
    ax = drawn(chart, Labels(), columns, new=pyplot.figure)
    assert_fit_for_print(ax, {1: 3.3, 2: 6.9}[columns])
    assert ax.get_xlabel().split() == ax.get_ylabel().split() == label.split()


def test_a_label_that_the_font_lacks_gets_a_stand_in_and_a_key(twins):
    with pytest.warns(UserWarning, match=r"\[1\] stands for 公平"):
        ax = fairbench.plot(twins, "conditions")
    assert "[1]" in [text.get_text() for text in ax.figure.legends[0].get_texts()]
    renamed = fairbench.plot(twins, "conditions", rename={"公平": "Fair"})
    assert "Fair" in [text.get_text() for text in renamed.figure.legends[0].get_texts()]


def test_fonts_are_embedded_and_none_is_of_type_3(study, program, tmp_path):
    fairbench.plot(study, **HOLDOUT).figure.savefig(tmp_path / "figure.pdf")
    fonts = subprocess.check_output([program("pdffonts"), tmp_path / "figure.pdf"], text=True).splitlines()[2:]
    assert fonts and all("TrueType" in font and " yes " in font for font in fonts)


def test_a_method_keeps_its_look_on_the_users_axes_whatever_else_is_shown(study):
    def look(kind, **which):
        ax = Figure().add_subplot()
        assert fairbench.plot(study, kind, ax, **which) is ax
        (key,) = ax.figure.legends
        swatch = key.legend_handles[[text.get_text() for text in key.get_texts()].index("blind")]
        return swatch.get_marker(), swatch.get_markeredgecolor(), swatch.get_markerfacecolor()

    assert look("tradeoff", **HOLDOUT) == look("groups", dataset="table", methods=["blind", "majority"])


def test_three_of_the_users_axes_share_one_legend_and_hold_their_whiskers(study):
    figure, every = pyplot.subplots(1, 3, figsize=(9, 4))
    for ax, dataset in zip(every, ["table", "large", "a_b & 50%"], strict=True):
        fairbench.plot(study, "tradeoff", ax, dataset=dataset, protocol="holdout")
    figure.canvas.draw()
    (key,) = figure.legends
    names = [text.get_text() for text in key.get_texts()]
    assert "blind" in names and len(names) == len(set(names))
    assert all(figure.bbox.contains(*corner) for corner in key.get_window_extent().corners())
    for ax in every:
        assert ax.get_legend() is None and not key.get_window_extent().overlaps(ax.get_tightbbox())
        assert all(ax.viewLim.contains(*end) for ends in ax.collections[0].get_segments() for end in ends)


def test_the_legend_the_whiskers_and_the_guides_can_be_left_out(study):
    bare = fairbench.plot(study, **HOLDOUT, methods=["plain", "blind"], legend=False, intervals=False, guides=False)
    assert (len(bare.figure.legends), len(bare.collections), len(bare.lines)) == (0, 0, 2)
    board = study.leaderboard.query("dataset == 'large' and protocol == 'holdout' and metric == 'accuracy'")
    accuracies = board.set_index("method")["mean"][["plain", "blind"]]
    assert sorted(line.get_ydata()[0] for line in bare.lines) == sorted(accuracies)
    assert all(bare.viewLim.contains(*line.get_xydata()[0]) for line in bare.lines)


@pytest.mark.parametrize("kind", ["tradeoff", "frontiers"])
def test_a_grid_over_two_parameters_has_a_curve_for_each_value_of_the_other(kind, tmp_path):
    grid = {"use": "fair-cart", "grid": {"penalty": [0.0, 0.1, 1.0], "max_depth": [2, 3]}}
    results = fairbench.run({"seeds": 2, "datasets": "german", "learners": ["logistic", grid]}, tmp_path, debug=True)
    chart = next(Figures(results, results).of_kind(kind))
    curves = [series.methods for series in chart.series if series.line and not series.is_guide]
    assert sorted({("max_depth=2" in method) for method in curve} for curve in curves) in (
        [{True}, {False}],
        [{False}, {True}],
    )


def test_the_points_are_the_leaderboards(study):
    ax = fairbench.plot(study, methods="plain", **HOLDOUT)
    runs = study.scores.query("dataset == 'large' and method == 'plain'")
    expected = [runs.value[runs.metric == name].abs().mean() for name in ("statistical_parity", "accuracy")]
    assert ax.lines[0].get_xydata()[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("tradeoff", "say which dataset"), ("transfer", "needs the transfer protocol"), ("curve", "mean 'curves'")],
)
def test_an_unclear_request_is_refused(study, kind, message):
    with pytest.raises(fairbench.InputError, match=message):
        fairbench.plot(study, kind)


def test_a_reports_png_is_the_picture_that_matplotlib_draws(study):
    for chart in (next(Figures(study, study).of_kind(kind)) for kind in ("tradeoff", "groups")):
        drawn(chart, Labels()).figure.savefig(direct := BytesIO(), format="png", dpi=200)
        ours, theirs = Image.open(BytesIO(saved(chart, []).png)), Image.open(direct)
        assert ours.size == pytest.approx(theirs.size, abs=1)
        assert ours.info["dpi"] == pytest.approx((200, 200), abs=0.1)
        # In blocks, since the two smooth their edges differently.
        ours, theirs = (np.asarray(picture.convert("RGB").resize((40, 40)), float) for picture in (ours, theirs))
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.95
        assert np.corrcoef((ours[..., 0] - ours[..., 2]).ravel(), (theirs[..., 0] - theirs[..., 2]).ravel())[0, 1] > 0.9


def bare_chart(x, y):
    return Chart(("title",), "", x, y, [])


@pytest.mark.parametrize("longest", [1.01e-4, 2.5e-4, 5.1e-4, 1.001e-3, 2.001e-3, 0.0501, 1.0, 510.0, 2.01e5])
@pytest.mark.parametrize("span", [4, 12, 29, 1e3, 1e5])
def test_ticks_of_times_fit_beside_long_names_whatever_the_machines_speed(longest, span):
    times = Axis("runtime (s)", (longest / span, longest), log=True)
    assert_fit_for_print(drawn(bare_chart(times, Axis(names=[LONG, "short"])), Labels(), 1), 3.3)


@pytest.mark.parametrize(
    "limits", [(-0.00025, 0.00025), (0.84501, 0.84506), (-999.5, -998.5), (1e9, 1.00001e9), (0, 1e-7)]
)
def test_long_ticks_fit_on_both_axes(limits):
    assert_fit_for_print(drawn(bare_chart(Axis("across", limits), Axis("up", limits)), Labels(), 1), 3.3)
