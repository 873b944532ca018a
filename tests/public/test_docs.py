"""The examples in the docs work and print what is shown, and the links lead somewhere."""

import re

import pytest

from helpers import ROOT
from manual import Reader, blocks, first_difference

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {"README.md": ["publishers_files", "compas_file"], "pytorch.md": ["torch"]}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, request):
    monkeypatch.delenv("FAIRBENCH_DATA", raising=False)
    for fixture in NEEDS.get(page.name, []):
        request.getfixturevalue(fixture)
    monkeypatch.syspath_prepend(tmp_path)
    Reader(tmp_path).follow(page)


@pytest.mark.parametrize(
    ("shown", "difference"),
    [
        ("a .500\nb\nc", None),
        ("a   .501\n...\nc", None),
        ("...\nb\n...", None),
        ("a .510\n...", "not printed: a .510"),
        ("a .500\nc", "not printed: c"),
        ("a .500\nb", "not shown: c"),
        ("", "not shown: a .500"),
    ],
)
def test_output_that_a_page_shows_is_compared_line_by_line(shown, difference):
    assert first_difference(shown, "a .500\n\nb\nc\n") == difference


def test_the_readme_shows_todays_leaderboard(cli):
    shown = re.findall(r"^(\S+ +\d+ +[\d–]+ +[\d.±]+) +(yes|no)$", PAGES[0].read_text(), re.MULTILINE)
    printed = [line.replace("†", "").split() for line in cli("rank").out.splitlines()]
    assert len(shown) >= 8
    for leading, reads_group in shown:
        assert any(line[:4] == leading.split() and line[-1] == reads_group for line in printed), leading


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
