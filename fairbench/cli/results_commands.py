"""The commands that read stored results."""

import logging
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fairbench.cli.options import Baseline, Datasets, Folder, Format, Methods
from fairbench.cli.printing import print_answer
from fairbench.core.errors import InputError
from fairbench.report import formats

log = logging.getLogger("fairbench")


def show(folder: Folder, form: Format = "table") -> None:
    """Print a stored leaderboard."""
    from fairbench.analysis.loading import loaded
    from fairbench.report.formats.rendering import render
    from fairbench.report.tables.after_a_run import tables_after_a_run

    results = loaded(folder)
    print_answer(render(tables_after_a_run(results), results.leaderboard, form))


def compare(
    folder: Folder,
    baseline: Baseline = None,
    metric: Annotated[
        list[str] | None, Option(metavar="M", help="May be repeated. By default, every ranked metric but times.")
    ] = None,
    analysis: Annotated[
        Literal["tests", "wins", "mcnemar", "correlations", "ranks", "tradeoffs", "levelling-down", "groups"],
        Option(help="The first three need --baseline."),
    ] = "tests",
    plain: Annotated[bool, Option("--plain", help="Use the plain t-test, which finds too much.")] = False,
    gap: Annotated[float | None, Option(min=0, help="With tradeoffs: give accuracy at this gap or less.")] = None,
    methods: Methods = None,
    datasets: Datasets = None,
    form: Format = "table",
) -> None:
    """Test methods against a baseline, rank them across datasets, or weigh accuracy against gaps."""
    from fairbench.analysis.loading import loaded
    from fairbench.analysis.narrowing import narrowed
    from fairbench.report.formats.rendering import render
    from fairbench.report.tables.comparisons import Question, analyse

    if gap is not None and analysis != "tradeoffs":
        raise InputError("--gap goes with --analysis tradeoffs")
    results = narrowed(loaded(folder), methods, datasets, baseline)
    print_answer(render(*analyse(analysis, Question(results, baseline, metric, not plain, gap)), form))


def report(
    folder: Folder,
    baseline: Baseline = None,
    gap: Annotated[float, Option(min=0, help="Give each sweep's accuracy at this gap or less.")] = 0.05,
    methods: Methods = None,
    datasets: Datasets = None,
) -> None:
    """Write an HTML page, figures, LaTeX tables and a .bib file into DIR/report."""
    from fairbench.analysis.loading import loaded
    from fairbench.report.page.writing import write_report

    results = loaded(folder)
    log.info("Drawing the report, which takes about a second for each dataset")
    print_answer(str(write_report(results, baseline, gap, methods=methods, datasets=datasets)))


def table(
    folder: Folder,
    methods: Methods = None,
    datasets: Datasets = None,
    metric: Annotated[list[str] | None, Option(metavar="M", help="By default, accuracy and one gap.")] = None,
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="For a method, dataset or metric.")] = None,
    baseline: Baseline = None,
    protocol: Annotated[list[str] | None, Option(metavar="P", help="Only this protocol; may be repeated.")] = None,
    attribute: Annotated[list[str] | None, Option(metavar="A", help="By default, each dataset's first.")] = None,
    columns: Annotated[int | None, Option(metavar="1|2", min=1, max=2, help="Of the article, to span.")] = None,
    decimals: Annotated[int | None, Option(metavar="N", help="By default 3, or fewer for large numbers.")] = None,
    form: Format = "latex",
) -> None:
    """Print a paper's main table. Methods, datasets and metrics stand in the order in which they are named."""
    from fairbench.analysis.loading import loaded
    from fairbench.report import paper

    results = loaded(folder)
    labels = {*results.cells.method, *results.cells.dataset, *results.cells.protocol, *results.metrics}
    chosen: dict[str, Any] = {"methods": methods, "datasets": datasets, "metrics": metric, "protocols": protocol}
    chosen |= {"attributes": attribute, "baseline": baseline, "columns": columns, "decimals": decimals}
    print_answer(
        paper.table(results, rename=dict(_old_and_new(pair, labels) for pair in rename or ()), format=form, **chosen)
    )


def _old_and_new(pair: str, labels: set[str]) -> tuple[str, str]:
    """Split OLD=NEW into its two names. Either may hold an equals sign of its own, as in cart(depth=3)."""
    old = max((label for label in labels if pair.startswith(f"{label}=")), key=len, default=pair.rpartition("=")[0])
    if not old or not pair[len(old) + 1 :]:
        raise InputError(f"--rename takes OLD=NEW, not {pair!r}")
    return old, pair[len(old) + 1 :]


def rank(
    folders: Annotated[list[Path] | None, Argument(metavar="[DIR...]", help="Results of the benchmark.")] = None,
    track: Annotated[
        str | None, Option(metavar="batch|stream|features", help="By default that of the results, or batch.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="statistical_parity|equalized_odds", help="By default the first; a page has both.")
    ] = None,
    edition: Annotated[
        str | None, Option(metavar="NAME", help="By default that of the results, or the newest.")
    ] = None,
    form: Annotated[Literal[formats.Format, "html"], Option("--format", help="How to print.")] = "table",
) -> None:
    """Print the standard leaderboard, with the methods of any results placed among the rest."""
    from fairbench.report.formats.latex import as_latex
    from fairbench.report.formats.rendering import render
    from fairbench.report.page.standard import as_page
    from fairbench.report.tables.standard import tables_of
    from fairbench.standard.board import Board

    board = Board.of(folders or [], track, metric, edition)
    if form == "html":
        boards = [board] if metric else [Board(board.track, gap, board.entered) for gap in board.track.gaps]
        sys.stdout.buffer.write(as_page(boards).encode())  # the page says that it is UTF-8, whatever the terminal is
    elif form == "latex":
        print_answer(
            "\n\n".join(as_latex(table, for_an_article=True) for table in tables_of(board) if table.for_a_paper)
        )
    else:
        print_answer(render(tables_of(board), board.standings, form))


COMMANDS = (show, compare, table, report, rank)
