"""Tables as HTML, for the page and for a notebook."""

import re

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from fairbench.report.tables.after_a_run import tables_after_a_run
from fairbench.report.tables.remarks import with_each_note_once
from fairbench.report.words import text
from fairbench.results.folder import Results


def templates() -> Environment:
    loader = PackageLoader("fairbench.report.formats", "web")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["visible"] = text.visible
    environment.filters["breakable"] = _breakable
    return environment


def _breakable(label: str) -> Markup:
    """Let a label wrap between its parts, so that a narrow column need not break a word."""
    return Markup("<wbr>").join(re.split("(?<=[+(=_:/])", text.visible(label)))


def for_a_notebook(results: Results) -> str:
    tables = with_each_note_once(tables_after_a_run(results), details=False)
    return templates().get_template("notebook.html").render(heading=repr(results).strip("<>"), tables=tables)
