"""An edition's leaderboards as one page, which fetches nothing."""

import math
import tomllib
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np

from fairbench.report.figures.chart import Axis, Chart, Series
from fairbench.report.figures.drawing import drawn
from fairbench.report.figures.labels import Labels
from fairbench.report.figures.looks import COLOURS, Look, marker_outlines
from fairbench.report.formats.html import templates
from fairbench.report.formats.latex import as_latex
from fairbench.report.formats.records import as_csv
from fairbench.report.page.writing import Download
from fairbench.report.tables.standard import FEWEST_TASKS_FOR_INTERVALS, comparisons_of_partial, leaderboard, title_of
from fairbench.report.tables.standard_details import details_of
from fairbench.report.words import text
from fairbench.report.words.methods import parts_of
from fairbench.results.folder import Results
from fairbench.standard.board import Board
from fairbench.standard.editions import HOME, Track, tracks
from fairbench.standard.entrants import Entrant, entrants
from fairbench.standard.ranking import margin
from fairbench.standard.runs import tracks_of

REFERENCE = 50
_LOOKS = {"comes with fairbench": Look(COLOURS[0], "o"), "from a results folder": Look(COLOURS[1], "D")}


def as_page(opening: Track, gap: str, blind: bool, entered: Sequence[Results]) -> str:
    """Write one HTML page with the leaderboards of every track and gap of an edition.

    The page first shows the one that `opening`, `gap` and `blind` choose. The entries of each `entered` folder appear
    on the track that they ran on.
    """
    of_edition = list(tracks(opening.edition).values())
    boards = [
        Board(track, one, entrants(track, one, [results for results in entered if track in tracks_of(results)]))
        for track in of_edition
        for one in track.gaps
    ]
    views = [
        _view(Board(board.track, board.gap, board.every_entrant, is_blind))
        for board in boards
        for is_blind in (False, True)
    ]
    most_tasks = max(len(board.tasks) for board in boards)
    data = {
        "opening": {"track": opening.name, "gap": gap, "blind": "yes" if blind else "no"},
        "boards": list(map(_script_data, boards)),
        "t": [_t_factor(n) if n >= FEWEST_TASKS_FOR_INTERVALS else None for n in range(most_tasks + 1)],
        "colours": COLOURS[:2],
        "markers": marker_outlines(),
    }
    gaps = {name: (text.words(name), _about()["gaps"].get(name, "")) for name in opening.gaps}
    page = templates().get_template("leaderboard.html")
    return page.render(edition=opening.edition, tracks=of_edition, gaps=gaps, views=views, data=data)


def _t_factor(n_tasks: int) -> float:
    """Return the margin of a mean over so many tasks, for each unit of their standard deviation."""
    values = np.arange(n_tasks, dtype=float)
    return float(margin(values) / values.std(ddof=1))


def _view(board: Board) -> dict[str, Any]:
    stem, table = text.slug(title_of(board)), leaderboard(board)
    rows = board.standings.to_dict("records")
    widest = max(100, *(np.fmax(row["score"], row["ci_high"]) for row in rows[: len(board.ranked)]))
    return {
        "board": board,
        "table": table,
        "bars": [{name: 100 * row[name] / widest for name in ("score", "ci_low", "ci_high")} for row in rows],
        "partial": comparisons_of_partial(board),
        "absent": [board.why_absent(one) for one in board.every_entrant if one.results and one not in board.entrants],
        "details": [] if board.blind else details_of(board),
        "downloads": [
            Download("PDF", f"{stem}.pdf", _as_pdf(chart_of(board))),
            Download("LaTeX", f"{stem}.tex", as_latex(table, for_an_article=True).encode()),
            Download("CSV", f"{stem}.csv", as_csv(board.standings.drop(columns="folder")).encode()),
        ],
    }


def _script_data(board: Board) -> dict[str, Any]:
    frozen = board.track.frozen
    return {
        "track": board.track.name,
        "gap": board.gap,
        "tasks": [
            {"name": task, "gap": frozen[task]["gaps"][board.gap]["gap"]}
            | {key: frozen[task][key] for key in ("attribute", "rows", "reference", "accuracy", "commoner")}
            for task in board.tasks
        ],
        "entries": [
            {
                "label": text.visible(one.label),
                "entered": one.results is not None,
                "blind": one.reads_group == "no",
                "about": [text.visible(sentence) for sentence in _in_words(one)],
                "settings": [text.visible(setting) for setting in one.settings.values()],
                "tasks": {task: _frontier(one, task) for task in one.tasks},
            }
            for one in board.entrants
        ],
    }


def _frontier(one: Entrant, task: str) -> dict[str, Any]:
    on, methods = one.tasks[task], list(one.settings)
    points = [[round(point.gap, 4), round(point.accuracy, 4), methods.index(point.method)] for point in on.points]
    return {"area": round(on.area, 4), "points": points, "corners": on.corners}


def _in_words(one: Entrant) -> list[str]:
    """Describe each part of an entry. A folder's own record is used, so that none of its code is imported."""
    if one.results is None:
        return [f"{part}: {_about()['parts'].get(part, '')}" for part in one.label.split("+")]
    return [
        f"{part.name.rpartition(':')[2]}: {part.summary}".removesuffix(": ")
        for part in parts_of(one.results, one.definitions[0])
    ]


@cache
def _about() -> dict[str, dict[str, str]]:
    return tomllib.loads((HOME / "about.toml").read_text("utf-8"))


def chart_of(board: Board) -> Chart:
    rows, series = board.standings.dropna(subset="rank"), []
    for is_entered, (name, look) in enumerate(_LOOKS.items()):
        if len(own := rows[rows.folder.notna() == is_entered]):
            spans = list(zip(own.ci_low, own.ci_high, strict=True))
            shown = name if rows.folder.notna().any() else ""
            series.append(Series(shown, look, list(own.score), list(own.index), list(own.method), x_spans=spans))
    widest = max(100, *(high for high in rows.ci_high if not math.isnan(high)), *rows.score)
    return Chart(
        (title_of(board),),
        "Whiskers are 95% intervals over tasks. The dotted line is the reference's score.",
        Axis(f"area under the frontier, {text.words(board.gap)}", (-3, widest + 3)),
        Axis(names=list(rows.method)),
        series,
        rules=[REFERENCE],
    )


def _as_pdf(chart: Chart) -> bytes:
    content = BytesIO()
    figure: Any = drawn(chart, Labels(), 2).figure
    figure.savefig(content, format="pdf", metadata={"CreationDate": None})
    return content.getvalue()
