"""Sphinx's settings for `make docs`. The source folder is the whole checkout, so that links work there and here."""

import re
from importlib import metadata

project, copyright = "fairbench", "The fairbench contributors"
release = metadata.version("fairbench-harness")
extensions = ["myst_parser", "sphinx.ext.autodoc"]
root_doc = "docs/site/index"
include_patterns = ["*.md", "docs/*.md", "docs/site/*.rst"]
exclude_patterns = [".*", "build", "results"]
default_role = "code"
myst_heading_anchors = 4
autodoc_typehints = "none"
autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
html_theme = "furo"
html_extra_path = ["redirect"]
html_static_path, html_css_files = ["static"], ["wide.css"]
html_title = f"fairbench {release}"
html_show_sourcelink = html_copy_source = False

PARAMETERS = re.compile(r"([a-zA-Z_]\w*(?:, \w+)*): (.*)")


def list_the_parameters(app, kind, name, thing, options, lines):
    """Turn a docstring's `name: what it is` lines into a list."""
    is_in_list, starts_a_paragraph = False, False
    for at, line in enumerate(lines):
        if (is_in_list or starts_a_paragraph) and (found := PARAMETERS.fullmatch(line)):
            names = ", ".join(f"``{one}``" for one in found[1].split(", "))
            lines[at], is_in_list = f"- {names}: {found[2]}", True
        elif is_in_list and line:
            lines[at] = f"  {line.strip()}"
        else:
            is_in_list = False
        starts_a_paragraph = not line


def setup(app):
    app.connect("autodoc-process-docstring", list_the_parameters)
