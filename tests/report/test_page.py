"""The report's page in a real browser, from a copy of index.html alone."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import fairbench
from fairbench.analysis.constant_answers import below_a_constant
from helpers import numbers, people, write_suite

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:too few runs", "ignore:not compared")]
DESKTOP, PHONE = 1280, 390
at_both_widths = pytest.mark.parametrize("width", [DESKTOP, PHONE])
MARKUP = "</script><img src=x onerror=alert(1)>"
SUITE = f"""
name = "field"
seeds = 9
metrics = ["accuracy", "statistical_parity", "equalized_odds", "runtime"]

[[cross]]
datasets = [{{ use = "file", path = "people.csv", label = "people", target = "approved", favorable = "yes", sensitive = ["sex", "job"] }}]
learners = ["logistic", "majority", "toys:Raises", {{ use = "cart", max_depth = 2, label = "{MARKUP}" }}]

[[cross]]
datasets = [{{ use = "drift-stream", label = "drifting", change = "concept", pattern = "abrupt", n_rows = 20000 }}]
protocol = {{ use = "prequential", window = 500 }}
learners = ["majority", "faht", "online-logistic"]
"""  # noqa: E501
ROWS_UNDER = """title => {
  const heading = [...document.querySelectorAll("h3")].find(h => h.firstChild.textContent.trim() === title);
  let box = heading;
  while (!box.matches(".scroll")) box = box.nextElementSibling;
  box.id = "wanted";
  return [...box.querySelectorAll("tr")].map(row => [...row.cells].map(cell => cell.textContent.trim()));
}"""


@pytest.fixture(scope="module")
def studied(study, tmp_path_factory):
    """The page of a study with a sweep, a constant, a failure and odd labels."""
    return fairbench.write_report(
        replace(study, folder=shutil.copytree(study.folder, tmp_path_factory.mktemp("page") / "out"))
    )


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """The page of merged results, with several attributes, a stream that changes, failures and markup."""
    folder = tmp_path_factory.mktemp("merged")
    people().drop(columns="id").to_csv(folder / "people.csv", index=False)
    parts = [fairbench.run(write_suite(folder, SUITE), folder / f"{n}", seeds=n, jobs=1).folder for n in (1, 2)]
    return fairbench.write_report(fairbench.merge(*parts, out=folder / "both"))


def table_under(tab, title):
    headings, *rows = tab.evaluate(ROWS_UNDER, title)
    return pd.DataFrame(rows, columns=headings)


def pick(tab, *methods):
    tab.click("#picker summary")
    tab.click("#picker [data-show=none]")
    for method in methods:
        tab.get_by_label(method, exact=True).check()
    tab.click("h1", position={"x": 900, "y": 1}, force=True)


def downloaded(tab, link):
    with tab.expect_download() as download:
        link.click()
    return download.value.path().read_bytes()


@at_both_widths
@pytest.mark.parametrize("name", ["studied", "merged"])
def test_the_numbers_are_those_of_show(name, width, visit, cli, request):
    page = request.getfixturevalue(name)
    tab, compared = visit(page, width), 0
    for section in cli("show", page.parents[1], "--format", "markdown", "--details").out.split("### "):
        title, *lines = re.sub(r"\\(.)", r"\1", section).splitlines() or [""]
        if " · by " in title:
            shown = [re.findall(r"\d+\.\d+", line.split("|", 2)[2]) for line in lines if line.startswith("| ")][1:]
            rows = table_under(tab, title).iloc[:, 1:].itertuples(index=False)
            assert [re.findall(r"\d+\.\d+", " ".join(row)) for row in rows] == shown
            compared += 1
    assert compared >= 4
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


@at_both_widths
def test_every_figure_draws_and_markup_stays_text(merged, visit, width):
    tab = visit(merged, width)
    for select in tab.locator(".alternatives select").all():
        for at in range(select.locator("option").count()):
            select.select_option(index=at)
    assert tab.locator("figure").count() == tab.locator(".drawing > svg").count() > 10
    assert not re.search(
        "NaN|Infinity|undefined", "".join(tab.eval_on_selector_all("svg", "s => s.map(x => x.outerHTML)"))
    )
    assert (tab.locator("img").count(), MARKUP in tab.locator("#answer").inner_text()) == (0, True)
    assert "merged from" in tab.locator("main").inner_text()
    assert (
        "ZeroDivisionError: no luck" in tab.locator("section", has=tab.locator("h2:text-is('Failures')")).inner_text()
    )
    assert table_under(tab, "people · holdout · by sex").iloc[-1, :2].tolist() == ["Raises !", "–"]


def test_the_page_alone_holds_its_files(merged, visit):
    tab = visit(merged)
    heading = tab.locator("h3", has_text=re.compile("^people · holdout · by sex +LaTeX"))
    latex = downloaded(tab, heading.get_by_text("LaTeX"))
    assert latex == (merged.parent / "tables/people-holdout-by-sex.tex").read_bytes()
    assert "logistic" in set(pd.read_csv(io.BytesIO(downloaded(tab, heading.get_by_text("CSV")))).method)
    assert downloaded(tab, tab.locator("figure:visible a").first).startswith(b"%PDF")
    assert b"@inproceedings" in downloaded(tab, tab.get_by_role("link", name="references.bib"))
    assert downloaded(tab, tab.locator("#suite a").first).decode() == SUITE


def test_it_opens_with_the_answer_and_a_constant_does_not_win(studied, study, visit):
    answer = visit(studied).locator("#answer .summary").first
    board = study.leaderboard.query("protocol == 'holdout' and metric == 'statistical_parity' and constant == 0")
    board = board[~board.method.isin([method for *_, method in below_a_constant(study)])]
    gaps = board.groupby("method").distance.agg(["mean", "count"]).query("count == 3")["mean"]
    assert f"the best absolute statistical parity: {gaps.min():.3f}" in answer.inner_text()
    assert "majority *" in answer.inner_text() and "majority" not in answer.locator(".findings").inner_text()


@at_both_widths
def test_the_methods_within_a_gap(studied, study, visit, width):
    tab = visit(studied, width)
    board = study.leaderboard.query("dataset == 'table' and metric == 'statistical_parity' and constant == 0")
    board = board[[("table", "holdout", method) not in below_a_constant(study) for method in board.method]]
    limit = round(board.distance.median() + 0.001, 3)
    tab.fill("#within [name=limit]", str(limit))
    left = tab.locator("#within tbody tr").first.locator("[data-left]")
    methods = tab.evaluate("JSON.parse(document.getElementById('data').textContent).methods")
    found = {methods[int(one.get_attribute("data-left"))] for one in left.all()}
    assert found == set(board.method[board.distance <= limit]) != set(board.method)


@pytest.mark.parametrize(("ours", "theirs"), [("cut(cut=1.5)", "plain"), ("plain", "cut(cut=1.5)")])
def test_two_methods_compare_as_in_the_command(studied, study, visit, ours, theirs):
    tab = visit(studied)
    tab.select_option("[name=first]", label=ours)
    tab.select_option("[name=second]", label=theirs)
    rows = [row.locator("td").all_inner_texts()[2:] for row in tab.locator("#compare tbody tr").all()]
    tests = fairbench.compare(study, baseline=theirs, methods=ours)
    expected = [["< 0.001" if p < 0.001 else f"{p:.3f}", said] for p, said in tests[["p_adjusted", "verdict"]].values]
    assert rows == expected and len(set(tests.verdict)) > 1


def test_by_keyboard_a_gap_sorts_by_its_size_and_a_number_gives_its_interval(studied, study, visit):
    tab, gap = visit(studied), "absolute statistical parity"
    before = table_under(tab, "large · holdout · by sex")[gap].tolist()
    tab.locator("#wanted").get_by_role("button", name=gap).press("Enter")
    after = table_under(tab, "large · holdout · by sex")[gap].tolist()
    assert before != after and [text[:5] for text in after] == sorted(text[:5] for text in before)
    tab.locator("#wanted").get_by_role("link", name="plain", exact=True).press("Tab")
    row = study.leaderboard.query("dataset == 'large' and method == 'plain' and metric == 'accuracy'").iloc[0]
    assert re.search(f"{row.ci_low:.3f}.*{row.ci_high:.3f}", tab.locator("#tip").inner_text())


def test_on_a_phone_a_name_stays_beside_its_number_and_a_tap_gives_the_interval(studied, visit):
    tab = visit(studied, PHONE)
    table_under(tab, "large · holdout · by sex")
    row = tab.locator("#wanted tbody tr").first
    row.locator("td[data-says]").last.tap()
    name, number = row.locator("th").bounding_box(), row.locator("td[data-says]").last.bounding_box()
    assert 0 <= name["x"] < name["x"] + name["width"] <= number["x"] < number["x"] + number["width"] <= PHONE
    assert "from 6 runs" in tab.locator("#tip").inner_text()


def test_chosen_methods_share_one_pair_of_axes_with_the_change_marked(merged, visit):
    tab = visit(merged)
    figure = tab.locator("figure:visible", has_text="along the stream")
    pick(tab, "faht", "online-logistic")
    drawn = [line.get_attribute("data-says") for line in figure.locator("polyline[data-says]").all()]
    assert drawn == ["faht", "online-logistic", "change point"]
    assert figure.locator(".drawing > svg > line[stroke-dasharray]").count() == 1
    assert tab.locator("tr[data-method]:visible", has_text="majority").count() == 0
    figure.get_by_role("button", name="faht").press("Enter")
    assert figure.locator("polyline[data-says=faht]").count() == 0


def test_a_label_is_explained_with_its_defaults_and_citation(merged, visit):
    said = visit(merged).locator("#methods dl > div", has_text="faht").inner_text()
    assert all(part in said for part in ("fairness-aware Hoeffding tree", "grace_period=200", "Zhang and Ntoutsi"))
    assert "{" not in said


def test_on_paper_nothing_is_cut_or_folded_away(merged, visit, program, tmp_path):
    tab = visit(merged)
    folded = tab.locator("section details:not([open]) h3").evaluate_all("all => all.map(h => h.firstChild.textContent)")
    tab.pdf(path=tmp_path / "page.pdf", format="A4", margin=dict.fromkeys(("left", "right"), "1cm"))
    text = subprocess.check_output([program("pdftotext"), "-raw", tmp_path / "page.pdf", "-"], text=True)
    assert folded and all("".join(title.split()) in "".join(text.split()) for title in folded)
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 718, "height": 1000})  # 19 cm
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 718


def test_a_report_on_some_methods_shows_only_those(study, tmp_path, cli, visit):
    folder = shutil.copytree(study.folder, tmp_path / "out")
    assert cli("report", folder, "--method", "blind", "--baseline", "plain", "--dataset", "table").status == 0
    tab = visit(folder / "report/index.html")
    data = json.loads(tab.locator("#data").text_content())
    assert (sorted(data["methods"]), len(data["tasks"])) == (["blind", "plain"], 1)


@at_both_widths
def test_frontiers_have_a_panel_for_each_dataset_with_a_band_and_one_key(studied, visit, width):
    figure = visit(studied, width).locator("figure.chosen:has(.panels)")
    assert figure.locator(".panels h4").all_text_contents() == [
        f"{name}, by sex" for name in ("table", "large", "a_b & 50%")
    ]
    assert (figure.locator(".band").count(), figure.locator(".key").count()) == (3, 1)
    figure.get_by_role("button", name="cut", exact=True).click()
    assert figure.locator(".band").count() == 0


def state_of(tab):
    return {
        "controls": tab.eval_on_selector_all("select, input", "all => all.map(one => [one.value, one.checked])"),
        "text": tab.locator("main").inner_text(),
        "downloads": tab.eval_on_selector_all("h3 .download:visible", "all => all.map(link => link.href)"),
    }


def test_back_and_a_link_give_the_view_with_its_answers(studied, visit):
    tab = visit(studied)
    opening = state_of(tab)
    tab.select_option("[name=first]", "blind")
    after_one_step = state_of(tab)
    tab.select_option("#answer [name=gap]", "equalized_odds")
    tab.go_back()
    assert state_of(tab) == after_one_step != opening
    tab.go_forward()
    tab.fill("#answer [name=limit]", "0.31")
    tab.check("#intervals")
    tab.locator(".alternatives select").first.select_option(index=1)
    tab.locator("thead button:visible", has_text="accuracy").first.click()
    pick(tab, "plain", "blind")
    tab.click("nav a[href='#compare']")
    chosen, link = state_of(tab), tab.url
    assert "equalized odds within 0.31" in chosen["text"]
    tab.goto("about:blank")
    tab.go_back()
    assert state_of(tab) == chosen
    sent = visit(studied)
    copy = sent.url
    sent.goto("about:blank")
    sent.goto(f"{copy}#{link.partition('#')[2]}")
    assert state_of(sent) == chosen and abs(sent.locator("#compare").bounding_box()["y"]) < 150


def test_the_downloads_hold_the_methods_that_are_picked_in_their_order(studied, visit, program, tmp_path):
    tab = visit(studied)
    pick(tab, "plain", "blind")  # and not drop-sensitive+plain
    box = tab.locator(".tabular", has=tab.locator("h3", has_text=re.compile("^large · holdout · by sex +LaTeX")))
    for order in (["blind", "plain"], ["plain", "blind"]):
        box.get_by_role("button", name="method").click()
        assert box.locator("tbody th:visible").all_inner_texts() == order
        assert pd.read_csv(io.BytesIO(downloaded(tab, box.get_by_text("CSV", exact=True)))).method.tolist() == order
        latex = downloaded(tab, box.get_by_text("LaTeX", exact=True)).decode()
        for body in re.findall(r"\\midrule\n(.*?)\n\\bottomrule", latex, re.DOTALL):
            assert [line.split()[0] for line in body.splitlines()] == order
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "table.tex").write_text(f"{start}\n{latex}\\end{{document}}")
    subprocess.run([program("pdflatex"), "-halt-on-error", "table.tex"], cwd=tmp_path, check=True, capture_output=True)
    for title in ("holdout · by sex · accuracy against", "frontiers of", "ranks over"):
        drawing = downloaded(tab, tab.locator("figure:visible", has_text=title).first.locator("a"))
        names = " ".join(ElementTree.fromstring(drawing).itertext())
        assert "blind" in names and "plain" in names and "majority" not in names and "drop-sensitive" not in names


def test_hidden_methods_are_owned_up_to_on_the_screen_and_on_paper(studied, visit, program, tmp_path):
    tab = visit(studied)
    tab.fill("#answer [name=limit]", "0.9")
    pick(tab, "majority")
    assert re.search(r"only \d+ hidden methods", tab.locator("#within tbody tr").first.inner_text())
    assert "Hidden methods that keep it" in tab.locator(".findings").first.inner_text()
    tab.pdf(path=tmp_path / "page.pdf", page_ranges="1")
    assert "Hidden: plain" in subprocess.check_output([program("pdftotext"), tmp_path / "page.pdf", "-"], text=True)


def test_the_opening_has_intervals_names_the_attribute_and_praises_nothing_useless(merged, studied, visit):
    tab = visit(merged)
    tab.fill("#answer [name=limit]", "0.9")
    summary = tab.locator(".summary").first
    assert re.match(
        r"By sex, .* within 0.9 .* (reads the group|not read the group)", summary.locator(".findings").inner_text()
    )
    assert "±" in summary.locator("tbody tr").first.inner_text()
    streams = visit(studied).locator(".summary", has_text="on streams of rows")
    assert "no-change <" in streams.inner_text() and "no-change" not in streams.locator(".findings").inner_text()
    assert streams.locator("b").count() == 0


def test_a_limit_that_holds_by_one_attribute_only_says_so(merged, visit):
    board = fairbench.load(merged.parents[1]).leaderboard.query(
        "metric == 'statistical_parity' and method == 'logistic'"
    )
    gaps = board.set_index("attribute").distance
    tab = visit(merged)
    pick(tab, "logistic")
    tab.fill("#answer [name=limit]", str(round(gaps["sex"] + 0.001, 3)))
    assert gaps["sex & job"] > gaps["sex"] + 0.002
    assert re.search("It does not keep that limit by .*sex & job", tab.locator(".findings").first.inner_text())


def test_two_suites_of_one_name_are_rerun_by_the_pages_steps_and_one_label_shows_both_settings(visit, tmp_path):
    for name, dataset, depth in ("one", "german", 2), ("other", "proxy-synthetic", 3):
        (tmp_path / name).mkdir()
        suite = f'datasets = "{dataset}"\nlearners = {{ use = "cart", label = "tree", max_depth = {depth} }}'
        (tmp_path / name / "study.toml").write_text(suite)
        fairbench.run(tmp_path / name / "study.toml", tmp_path / name / "out", seeds=depth, jobs=1)
    both = fairbench.merge(tmp_path / "one/out", tmp_path / "other/out", out=tmp_path / "both")
    tab = visit(fairbench.write_report(both))
    assert re.search("On german.*max_depth=2.*On proxy-synthetic.*max_depth=3", tab.inner_text("#methods"), re.DOTALL)
    for link in tab.locator("#suite a").all():
        (tmp_path / link.get_attribute("download")).write_bytes(downloaded(tab, link))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", tab.inner_text("#steps")], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert numbers(fairbench.load(tmp_path / "rerun")).equals(numbers(both))


BROKEN_WORDS = r"""names => names.flatMap(name => {
  const walker = document.createTreeWalker(name, NodeFilter.SHOW_TEXT), broken = [];
  for (let node; node = walker.nextNode();) {
    for (const word of node.data.matchAll(/[a-z]+/gi)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
})"""


def test_on_a_phone_names_are_whole_and_ranks_have_a_scale(studied, visit):
    tab = visit(studied, PHONE)
    tab.click("#picker summary")
    assert tab.eval_on_selector_all("tbody th:visible, #picker label", BROKEN_WORDS) == []
    box = tab.locator("#picker > div").bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE
    labels = tab.locator("figure:visible", has_text="ranks over").locator(".drawing > svg > text").all_text_contents()
    assert sum(label.isdigit() for label in labels) >= 3


def test_on_paper_a_long_tables_headings_repeat(studied, visit, program, tmp_path):
    tab = visit(studied)
    tab.evaluate("""() => {
      const body = document.querySelector("#answer tbody");
      for (let n = 0; n < 150; n++) body.append(body.rows[0].cloneNode(true));
    }""")
    tab.pdf(path=tmp_path / "page.pdf", format="A4", page_ranges="2")
    assert "reads the group" in subprocess.check_output([program("pdftotext"), tmp_path / "page.pdf", "-"], text=True)
