"""A track's leaderboards as one page, which fetches nothing."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from fairbench.core.registry import about
from fairbench.report.figures.chart import Axis, Chart, Series
from fairbench.report.figures.looks import COLOURS, Look
from fairbench.report.formats.html import templates
from fairbench.report.formats.latex import as_latex
from fairbench.report.formats.records import as_csv
from fairbench.report.page.writing import Download
from fairbench.report.tables.standard import leaderboard, tables_of, title_of
from fairbench.report.words import text
from fairbench.standard.area import built_in
from fairbench.standard.board import Board

REFERENCE = 50
_KINDS = {
    (False, True): ("tied with the first", Look(COLOURS[0], "o")),
    (False, False): ("behind the first", Look(COLOURS[0], "o", hollow=True)),
    (True, True): ("entered, tied with the first", Look(COLOURS[1], "D")),
    (True, False): ("entered, behind the first", Look(COLOURS[1], "D", hollow=True)),
}
"""By whether it is from a results folder, and whether it ties with the first."""


def as_page(boards: list[Board]) -> str:
    return templates().get_template("leaderboard.html").render(track=boards[0].track, parts=list(map(_part, boards)))


def chart_of(board: Board) -> Chart:
    rows, series = board.standings.dropna(subset="rank"), []
    for (is_entered, is_tied), (name, look) in _KINDS.items():
        own = rows[(rows.folder.notna() == is_entered) & (rows.tied_with_first == is_tied)]
        if len(own):
            spans = list(zip(own.ci_low, own.ci_high, strict=True))
            series.append(Series(name, look, list(own.score), list(own.index), list(own.method), x_spans=spans))
    return Chart(
        (str(board.track), text.words(board.gap)),
        "Whiskers are 95% intervals over tasks. The dotted line is the reference's score.",
        Axis(f"trade-off area, {text.words(board.gap)}", (-3, max(rows.ci_high.max(), 100) + 3)),
        Axis(names=list(rows.method)),
        series,
        rules=[REFERENCE],
    )


def _part(board: Board) -> dict[str, Any]:
    from fairbench.report.figures.drawing import drawn  # matplotlib is slow to import
    from fairbench.report.figures.labels import Labels

    chart, labels, stem = chart_of(board), Labels(), text.slug(title_of(board))
    narrow, wide = (drawn(chart, labels, columns).figure for columns in (1, 2))
    return {
        "heading": text.words(board.gap).capitalize(),
        "meaning": about(built_in(board.gap))["summary"],
        "chart": chart,
        "narrow": _as_address(narrow),
        "wide": _as_address(wide),
        "key": labels.key(),
        "tables": tables_of(board),
        "downloads": [
            Download("PDF", f"{stem}.pdf", _saved(wide, "pdf", {"CreationDate": None})),
            Download("LaTeX", f"{stem}.tex", as_latex(leaderboard(board), for_an_article=True).encode()),
            Download("CSV", f"{stem}.csv", as_csv(board.standings.drop(columns="folder")).encode()),
        ],
    }


def _as_address(figure: Any) -> str:
    return "data:image/svg+xml;base64," + b64encode(_saved(figure, "svg", {"Date": None})).decode()


def _saved(figure: Any, kind: str, metadata: dict[str, None]) -> bytes:
    content = BytesIO()
    figure.savefig(content, format=kind, metadata=metadata)
    return content.getvalue()
