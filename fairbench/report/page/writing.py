"""Writing the report: one page that holds all of it, and beside it the figures, LaTeX tables and references."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairbench.analysis.loading import loaded
from fairbench.analysis.narrowing import Names
from fairbench.core.errors import InputError
from fairbench.report.figures.chart import Chart, Saved
from fairbench.report.figures.looks import marker_outlines
from fairbench.report.formats.html import templates
from fairbench.report.formats.latex import as_latex
from fairbench.report.formats.records import as_csv, records_of
from fairbench.report.page.files import ReportFiles
from fairbench.report.page.script_data import page_data
from fairbench.report.page.sections import Alternatives, Contents, Folded, Item
from fairbench.report.words.citations import bibtex_entries
from fairbench.results.folder import Results
from fairbench.results.layout import REPORT
from fairbench.results.reading import stored_record
from fairbench.results.stored_suites import stored_suites
from fairbench.results.storing import to_json
from fairbench.results.writing import locked

_DOCUMENT = r"""% Every table of the report. To use one in a paper, \input its file and load booktabs.
\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern,booktabs}
\usepackage[margin=2cm]{geometry}
\begin{document}
TABLES
\end{document}
"""


@dataclass(frozen=True)
class Download:
    """A file that the page holds inside itself."""

    label: str
    name: str
    content: bytes

    @property
    def address(self) -> str:
        kind = "application/pdf" if self.name.endswith(".pdf") else "text/plain;charset=utf-8"
        return f"data:{kind};base64,{b64encode(self.content).decode()}"


def write_report(
    results: Results | str | Path,
    baseline: str | None = None,
    gap: float = 0.05,
    *,
    methods: Names = None,
    datasets: Names = None,
) -> Path:
    """Write `report/` in the results folder, in place of an earlier one, and return the path of its page.

    results: results, or their folder.
    baseline: the method that others are tested against. By default, the most accurate plain learner.
    gap: the limit on the gap at which methods and grids are compared. The page's reader can change it.
    methods, datasets: labels. Only these are shown and tested.

    >>> fairbench.write_report(results).as_posix()
    'results/example/report/index.html'
    """
    if not gap >= 0:
        raise InputError(f"gap should be 0 or more, not {gap}")
    results = loaded(results)
    with locked(results.folder):  # so that no run replaces the tables meanwhile
        stored = stored_record(results.folder)
        if any(stored.get(key) != results.record.get(key) for key in ("id", "written")):
            raise InputError(
                f"the tables in {results.folder} have been replaced since they were loaded; load them again"
            )
        return _write(Contents(results, baseline, gap, methods, datasets))


def _write(contents: Contents) -> Path:
    from fairbench.report.figures.saving import saved  # matplotlib is slow to import

    labels, record = list(contents.whole.cells.method.unique()), contents.results.record
    charts = list(contents.charts())
    data, found = page_data(contents), contents.sections(charts)
    writer = Writer(contents.results.folder / REPORT, {id(chart): saved(chart, labels) for _, chart in charts})
    summaries = [writer.placed(summary.table) for summary in contents.summaries]
    sections = [(section, [writer.placed(item) for item in section.items]) for section in found]
    inputs = [f"\\input{{{name}}}\\clearpage" for name in writer.files.names if name.startswith("tables/")]
    writer.saved("LaTeX", "tables.tex", _DOCUMENT.replace("TABLES", "\n".join(inputs) or "No tables."))
    entries = {entry.partition(",")[0]: entry for cited in record["citations"] for entry in bibtex_entries(cited)}
    stated = [
        (suite, Download(suite.file_name, suite.file_name, suite.text.encode()))
        for suite in stored_suites(contents.whole)
    ]
    page = templates().get_template("page.html")
    text = page.render(
        contents=contents,
        summaries=summaries,
        sections=sections,
        suites=stated,
        references=writer.saved("references.bib", "references.bib", "\n\n".join(entries.values()) + "\n"),
        leaderboard=Download("every number as CSV", "leaderboard.csv", as_csv(contents.results.leaderboard).encode()),
        data=writer.as_script(data),
    )
    writer.saved("the page", "index.html", text)
    writer.files.replace_the_old()
    return writer.files.folder / "index.html"


class Writer:
    """A writer of the files of each table and figure, which also gathers what the page needs to show them."""

    def __init__(self, folder: Path, drawn: dict[int, Saved]) -> None:
        """Start a report in `folder`. `drawn` holds each chart's files, keyed by the chart's `id`."""
        self.files, self.drawn = ReportFiles(folder), drawn
        self.charts: list[Chart] = []

    def placed(self, item: Item) -> dict[str, Any]:
        match item:
            case Folded():
                return {"folded": item.title, "inside": [self.placed(inner) for inner in item.items]}
            case Alternatives():
                return {"options": item.names(), "inside": [self.placed(chart) for chart in item.charts]}
            case Chart():
                return self._figure(item)
        if not item.rows or not item.for_a_paper:
            return {"table": item}
        stem = self.files.stem("tables", item.title)
        csv = Download("CSV", f"{Path(stem).name}.csv", as_csv(records_of(item)).encode())
        return {"table": item, "downloads": [self.saved("LaTeX", f"{stem}.tex", as_latex(item) + "\n"), csv]}

    def saved(self, label: str, name: str, text: str) -> Download:
        content = text.encode()
        self.files.new(name).write_bytes(content)
        return Download(label, Path(name).name, content)

    def as_script(self, data: dict[str, Any]) -> str:
        """Encode the data and the charts as JSON, escaped so that no label can close the page's script element."""
        charts = list(map(_as_plain_values, self.charts))
        return to_json(data | {"charts": charts, "markers": marker_outlines()}).replace("<", "\\u003c")

    def _figure(self, chart: Chart) -> dict[str, Any]:
        stem, saved = self.files.stem("figures", chart.title), self.drawn[id(chart)]
        self.files.new(f"{stem}.pdf").write_bytes(saved.pdf)
        self.files.new(f"{stem}.png").write_bytes(saved.png)
        self.charts.append(chart)
        downloads = [Download("PDF", f"{Path(stem).name}.pdf", saved.pdf)]
        return {"chart": chart, "number": len(self.charts) - 1, "downloads": downloads, "key": saved.key}


def _as_plain_values(chart: Chart) -> dict[str, Any]:
    series = [vars(one) | vars(one.look) | {"look": None} for one in chart.series]
    parts = {"x": vars(chart.x), "y": vars(chart.y), "series": series, "panels": [*map(_as_plain_values, chart.panels)]}
    return vars(chart) | parts | {"title": chart.title, "band_opacity": chart.band_opacity}
