"""The leaderboard's page, in a real browser."""

import pytest
from scipy import stats

import fairbench
from fairbench.report.page.standard import as_page
from fairbench.standard.editions import find_track

pytestmark = pytest.mark.slow
OURS = "ours <b>&_1+logistic"


@pytest.fixture(scope="module")
def page(partial, tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "leaderboard.html"
    file.write_text(as_page(find_track("standard-2/batch"), "statistical_parity", False, [partial]), "utf-8")
    return file


def ranked(tab):
    return tab.locator("table.ranking:visible button.method").all_inner_texts()


@pytest.mark.parametrize("width", [1280, 375])
def test_it_opens_on_the_readers_own_entry(page, visit, width):
    tab = visit(page, width)
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert ranked(tab) == fairbench.rank().method.tolist()
    assert tab.locator("h3:visible", has_text=f"no rank for {OURS}").count() == 1
    assert tab.get_by_label("First method").input_value() == OURS
    assert "logistic" in tab.locator("#about-first").inner_text()
    assert tab.locator("#frontiers h4").all_inner_texts() == ["star", "yrbss-2013"]
    assert "So few tasks allow no test" in tab.locator("#verdict").inner_text()
    area = tab.locator("table.ranking:visible").get_by_role("button", name="area").bounding_box()
    assert area["x"] + area["width"] <= width - 10


def test_every_track_and_gap_is_there_and_back_returns(page, visit):
    tab = visit(page, 1280)
    tab.get_by_label("Track").select_option("stream")
    tab.locator("select[name=gap]").select_option("equalized_odds")
    tab.locator("select[name=blind]").select_option("yes")
    assert ranked(tab) == fairbench.rank(track="stream", metric="equalized_odds", blind=True).method.tolist()
    tab.reload()
    assert ranked(tab) == fairbench.rank(track="stream", metric="equalized_odds", blind=True).method.tolist()
    tab.go_back()
    tab.go_back()
    assert tab.locator("select[name=gap]").input_value() == "statistical_parity"
    assert ranked(tab) == fairbench.rank(track="stream").method.tolist()
    tab.locator("table.ranking:visible").get_by_role("button", name="area").click()
    assert ranked(tab)[0] in ("majority", "no-change")


def test_any_two_methods_are_compared_as_scipy_does(page, visit):
    tab = visit(page, 1280)
    tab.get_by_role("button", name="fair-cart", exact=True).click()
    tab.get_by_label("Second method").select_option("gap-mlp")
    areas = fairbench.rank(by_task=True).pivot(index="task", columns="method", values="area")
    low, high = stats.ttest_rel(areas["fair-cart"], areas["gap-mlp"]).confidence_interval()
    assert f"from {low:+.1f} to {high:+.1f}" in tab.locator("#verdict").inner_text()
    assert "Gottard" in tab.locator("#about-first").inner_text()
    assert tab.locator("#frontiers h4").count() == len(areas)
    assert tab.locator("#frontiers > div").first.locator("g[role=img]").count() == 5 + 5 + 2
