"""The commands that read stored results."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from fairbench.cli.options import Baseline, Datasets, Details, Folder, Format, Gaps, Methods, Reference
from fairbench.cli.printing import print_answer
from fairbench.core.errors import InputError
from fairbench.report import formats

if TYPE_CHECKING:
    from fairbench.results.folder import Results

log = logging.getLogger("fairbench")


def show(folder: Folder, details: Details = False, form: Format = "table") -> None:
    """Print a stored leaderboard."""
    from fairbench.analysis.loading import loaded

    print_results(loaded(folder), form, details)


def print_results(results: "Results", form: str, details: bool) -> None:
    from fairbench.report.formats.rendering import render
    from fairbench.report.tables.after_a_run import tables_after_a_run

    tables = [] if form in ("csv", "json") else tables_after_a_run(results, details)
    print_answer(render(tables, results.leaderboard, form, details))


def compare(
    folder: Folder,
    baseline: Baseline = None,
    metric: Annotated[
        list[str] | None, Option(metavar="M", help="May be repeated. By default, every ranked metric but times.")
    ] = None,
    analysis: Annotated[
        Literal[
            "tests", "wins", "mcnemar", "correlations", "ranks", "tradeoffs", "frontiers", "levelling-down", "groups"
        ],
        Option(help="The first three need --baseline."),
    ] = "tests",
    plain: Annotated[bool, Option("--plain", help="Use the plain t-test, which finds too much.")] = False,
    gap: Gaps = None,
    reference: Reference = None,
    methods: Methods = None,
    datasets: Datasets = None,
    details: Details = False,
    form: Format = "table",
) -> None:
    """Test methods against a baseline, rank them across datasets, or compare their frontiers."""
    from fairbench.analysis.loading import loaded
    from fairbench.analysis.narrowing import narrowed
    from fairbench.report.formats.rendering import render
    from fairbench.report.tables.comparisons import Question, analyse

    if gap and analysis not in ("tradeoffs", "frontiers"):
        raise InputError("--gap goes with --analysis frontiers, or tradeoffs")
    if reference and analysis != "frontiers":
        raise InputError("--reference goes with --analysis frontiers")
    if plain and analysis not in ("tests", "wins"):
        raise InputError(f"--analysis {analysis} has no plain test; leave out --plain")
    if metric and analysis in ("mcnemar", "correlations", "levelling-down", "groups"):
        raise InputError(f"--analysis {analysis} has figures of its own; leave out --metric")
    if analysis == "frontiers":  # all the methods stay, so that choosing some does not change the reference
        results = narrowed(loaded(folder), None, datasets)
    else:
        results = narrowed(loaded(folder), methods, datasets, baseline)
    question = Question(results, baseline, metric, not plain, gap or (), reference, methods, details)
    print_answer(render(*analyse(analysis, question), form, details))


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
    frontiers: Annotated[bool, Option("--frontiers", help="One row for each sweep, with its area.")] = False,
    gap: Gaps = None,
    reference: Reference = None,
    form: Format = "latex",
) -> None:
    """Print a paper's main table. Methods, datasets and metrics stand in the order in which they are named."""
    from fairbench.analysis.loading import loaded
    from fairbench.analysis.sweeps import sweeps_of
    from fairbench.report import paper

    results = loaded(folder)
    labels = {*results.cells.method, *results.cells.dataset, *results.cells.protocol, *results.metrics}
    labels |= sweeps_of(results.cells).keys()
    chosen: dict[str, Any] = {"methods": methods, "datasets": datasets, "metrics": metric, "protocols": protocol}
    chosen |= {"attributes": attribute, "baseline": baseline, "columns": columns, "decimals": decimals}
    chosen |= {"frontiers": frontiers, "gaps": gap, "reference": reference}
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
        str | None, Option(metavar="batch|groups|stream|features", help="By default that of the results, or batch.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="statistical_parity|equalized_odds", help="By default the first.")
    ] = None,
    edition: Annotated[
        str | None, Option(metavar="NAME", help="By default that of the results, or the newest.")
    ] = None,
    blind: Annotated[bool, Option("--blind", help="Rank only the methods that do not read the group.")] = False,
    details: Details = False,
    form: Annotated[Literal[formats.Format, "html"], Option("--format", help="How to print.")] = "table",
) -> None:
    """Print the standard leaderboard, with the methods of any results placed among the rest."""
    from fairbench.report.formats.latex import as_latex
    from fairbench.report.formats.rendering import render
    from fairbench.report.tables.standard import answers_of
    from fairbench.report.tables.standard_details import details_of
    from fairbench.standard.board import Board
    from fairbench.standard.choosing import gap_of, opened, opening_track

    if form == "html":
        from fairbench.report.page.standard import as_page  # matplotlib is slow to import

        entered = opened(folders or [])
        opening = opening_track(entered, track, edition)
        page = as_page(opening, gap_of(opening, metric), blind, entered)
        sys.stdout.buffer.write(page.encode())  # the page says that it is UTF-8, whatever the terminal is
        return
    board = Board.of(folders or [], track, metric, edition, blind)
    tables = [*answers_of(board), *(details_of(board) if details else [])]
    if form == "latex":
        print_answer("\n\n".join(as_latex(table, for_an_article=True) for table in tables if table.for_a_paper))
    else:
        print_answer(render(tables, board.standings, form, details))


COMMANDS = (show, compare, table, report, rank)
