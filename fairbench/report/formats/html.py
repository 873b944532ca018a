"""Tables as HTML, for the page and for a notebook."""

from jinja2 import Environment, PackageLoader

from fairbench.report.formats.rendering import with_terms_once
from fairbench.report.tables.after_a_run import tables_after_a_run
from fairbench.report.words import text
from fairbench.results.folder import Results


def templates() -> Environment:
    loader = PackageLoader("fairbench.report.formats", "web")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["visible"] = text.visible
    return environment


def for_a_notebook(results: Results) -> str:
    tables = list(with_terms_once(tables_after_a_run(results)))
    return templates().get_template("notebook.html").render(heading=repr(results).strip("<>"), tables=tables)
